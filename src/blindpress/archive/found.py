"""What a stored file says of itself, and making it part of a catalogue."""

from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from blindpress.archive.facts import Facts, File, PruneState, Terms, Version, by_path, telling_size
from blindpress.archive.identity import DIGEST_BYTES, Identity, digest_of, is_owners_alone, pin_of, slot_types
from blindpress.archive.listing import SIDECAR, seconds
from blindpress.archive.names import source_name
from blindpress.batch.place import OpenFile
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import seal_of
from blindpress.format.container import Index
from blindpress.format.header import OWNER_SLOT
from blindpress.owner import stored
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Preamble

START_BYTES = 1 << 18  # of a source, in which its date and rating are sought if none are sealed


class Found(NamedTuple):
    file: File  # as its own archive would record it
    version: Version
    identity: Identity | None
    owners: bool  # whether this key's owner made it
    is_model: bool

    def is_of(self, archive: bytes) -> bool:
        return bool(self.owners and self.identity and self.identity.archive == archive)

    @property
    def predates_archives(self) -> bool:
        """As the owner's files of the first release do."""
        return self.identity is None and OWNER_SLOT in self.file.terms.slots

    def joining(self, archive: bytes) -> "Found":
        """As that archive records it. The id and digest in a file that isn't its own mean nothing there."""
        if self.is_of(archive) or self.predates_archives:
            return self
        given = self.identity.digest if self.identity else b""
        digest = digest_of(archive, given) if len(given) > DIGEST_BYTES else b""
        sender = self.identity.archive if self.identity else self.file.pin
        return self._replace(file=self.file._replace(digest=digest, sender=sender)).with_id(self.file.pin)

    def with_id(self, id: bytes) -> "Found":
        return self._replace(file=self.file._replace(id=id), version=self.version._replace(file=id))


def inspect(file: OpenFile, name: str, key: Key) -> Found:
    """From the start of the file that is stored under `name`."""
    index = Index.of(file)
    if index.has_picture:
        preamble, start = read_preamble(file, key), b""
    else:
        content = stored.recover(file, index, seal_of(index.header, key))
        preamble, start = content.preamble, bytes(next(iter(content.original or ()), b"")[:START_BYTES])
    return described(index, preamble, start, name, key, file.stat.modified_ns)


def start_of(source: BinaryIO) -> bytes:
    source.seek(0)
    return source.read(START_BYTES)


def described(index: Index, preamble: Preamble, start: bytes, name: str, key: Key | None, written: int) -> Found:
    """`start` is that of its source, and `written` the time of the stored file."""
    header, path, pin = index.header, source_name(name, preamble.name), pin_of(index.header)
    identity = Identity.parse(preamble.identity) if preamble.identity else None
    known = identity or Identity(b"", pin, 0, b"")
    owners = is_owners_alone(header) or bool(key and identity and identity.is_proven(key, preamble.name))
    recipients = sum(slot[0] != OWNER_SLOT for slot in header.slots)
    # The library's `rekey` doesn't update the sealed list of readers, so it counts only if its length fits the slots.
    readers = known.readers if len(known.readers) == recipients else frozenset()
    rebuilt = index.has_picture and preamble.kind.is_rebuilt
    terms = Terms(header.scheme, header.floor, slot_types(header), readers, rebuilt)
    size, stored_size = preamble.size or 0, index.size if index.whole else 0
    taken, rating = _dating(index, preamble, start, path)
    digest = known.digest if len(known.digest) == DIGEST_BYTES else b""
    file = File(
        known.file, pin, digest, b"", b"", size, stored_size, known.made, taken, rating, PruneState.KEPT, terms, 0, name
    )
    version = Version(
        path, known.made, file.id, 0, preamble.time, telling_size(size, preamble.time, known.made or written)
    )
    return Found(file, version, identity, owners, header.holds_model)


def _dating(index: Index, preamble: Preamble, start: bytes, path: str) -> tuple[int | None, int | None]:
    from blindpress import imagefiles  # A listing alone needs no image code.
    from blindpress.imagefiles.metadata import dating

    if preamble.metadata:
        taken, rating = dating.of_metadata(preamble.metadata, index.header.shape.dimensions)
    elif imagefiles.format_of(start) or path.lower().endswith(SIDECAR):
        taken, rating = dating.of_start(start)
    else:
        return None, None
    return None if taken is None else seconds(taken), rating


def adoption(facts: Facts, found: Iterable[Found], now: int = 0) -> Facts:
    """The facts that make these files versions of their paths: from `now`, or else from when each was made.

    Each ends the earlier versions by the same maker. Those of another stay current beside it.
    """
    new = [each for each in found if each.file.id not in facts.files]
    paths, added = {each.version.path for each in new}, Facts()
    versions = by_path(each for each in facts.versions.values() if each.path in paths) if new else {}
    for file, version, *_ in sorted(new, key=lambda each: (each.file.made, each.version.modified or 0, each.file.id)):
        if file.id in added.files:  # It is there twice.
            continue
        others, version = versions.setdefault(version.path, []), version._replace(added=now or file.made)
        while any(other.added == version.added for other in others):
            version = version._replace(added=version.added + 1)
        for at, other in enumerate(others):
            rival = added.files.get(other.file) or facts.files[other.file]
            if not file.made or rival.sender != file.sender:
                continue
            if (rival.made if now else other.added) > file.made:
                version = version.until(min(other.added, version.ended or other.added))
            elif not other.ended:
                others[at] = other.until(version.added)
                added.add(others[at], rival)
        others.append(version)
        added.add(file, version)
    return added
