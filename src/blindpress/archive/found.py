"""What a stored file says of itself."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from blindpress.archive.facts import File, Terms, Version
from blindpress.archive.identity import DIGEST_BYTES, Identity, digest_of, is_owners_alone, pin_of, slot_types
from blindpress.archive.names import source_name
from blindpress.archive.times import camera_seconds
from blindpress.crypto.keys import Key
from blindpress.format.container import Index
from blindpress.format.header import OWNER_SLOT
from blindpress.owner.opening import read_preamble
from blindpress.owner.plaintext import Plaintext
from blindpress.owner.preamble import Preamble

if TYPE_CHECKING:
    from blindpress.imagefiles.metadata.dating import Dated


class Found(NamedTuple):
    file: File  # as its own archive would record it
    path: str
    modified: int | None  # its source's time
    identity: Identity | None
    owners: bool  # whether this key's owner made it
    is_model: bool

    def is_of(self, archive: bytes) -> bool:
        return self.owners and self.identity is not None and self.identity.archive == archive

    @property
    def predates_archives(self) -> bool:
        """As the owner's files of the first release do."""
        return self.identity is None and OWNER_SLOT in self.file.terms.slots

    def joining(self, archive: bytes) -> Found:
        """As that archive records it. The id and digest in a file that isn't its own mean nothing there."""
        if self.is_of(archive) or self.predates_archives:
            return self
        sha256 = self.identity.digest if self.identity else b""
        file = self.file._replace(
            id=self.file.pin,
            digest=digest_of(archive, sha256) if len(sha256) > DIGEST_BYTES else b"",
            sender=self.identity.archive if self.identity else self.file.pin,
        )
        return self._replace(file=file)

    def version(self, added: int) -> Version:
        return Version.beginning(self.path, self.file.id, added, self.modified)


def inspect(file: BinaryIO, name: str, key: Key) -> Found:
    """The file that is stored under `name`. Only its start is read, and wherever its source has a date."""
    from blindpress.imagefiles.metadata import dating  # A listing alone needs no image code.

    index = Index.of(file)
    if index.has_picture:
        preamble = read_preamble(file, key)
        dated = dating.of_sealed(preamble.metadata, index.header.shape.dimensions)
    else:
        source = Plaintext(file, index, key)
        preamble = source.preamble
        dated = dating.Dated() if index.header.holds_model else dating.of_file(io.BufferedReader(source))
    found = described(index, preamble, name, key)
    return found._replace(file=with_date(found.file, dated))


def described(index: Index, preamble: Preamble, name: str, key: Key | None) -> Found:
    """All but its date and rating."""
    header = index.header
    pin = pin_of(header)
    identity = Identity.parse(preamble.identity) if preamble.identity else None
    said = identity or Identity(archive=b"", file=pin, made=0, digest=b"")
    recipients = sum(slot[0] != OWNER_SLOT for slot in header.slots)
    terms = Terms(
        scheme=header.scheme,
        floor=header.floor,
        slots=slot_types(header),
        # The library's `rekey` doesn't update the sealed list, so it counts only if its length fits the slots.
        readers=said.readers if len(said.readers) == recipients else frozenset(),
        rebuilt=index.has_picture and preamble.kind.is_rebuilt,
        pictureless=not index.has_picture,
    )
    file = File(
        id=said.file,
        pin=pin,
        stored=name,
        terms=terms,
        size=preamble.size or 0,
        digest=said.digest if len(said.digest) == DIGEST_BYTES else b"",
        stored_size=index.size if index.whole else 0,
        made=said.made,
    )
    is_proven = key is not None and identity is not None and identity.is_proven(key, preamble.name)
    return Found(
        file=file,
        path=source_name(name, preamble.name),
        modified=preamble.time,
        identity=identity,
        owners=is_owners_alone(header) or is_proven,
        is_model=header.holds_model,
    )


def with_date(file: File, dated: Dated) -> File:
    taken = None if dated.taken is None else camera_seconds(dated.taken)
    return file._replace(taken=taken, day_only=dated.day_only, rating=dated.rating, dated=True)


def have_other_dates(one: File, other: File) -> bool:
    """Whether both say when they were taken, and disagree."""
    return one.taken is not None and other.taken is not None and one.taken != other.taken
