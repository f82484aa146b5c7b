"""A record of the catalogue, to and from its bytes. Frozen: see docs/format/archive.md."""

import io
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from blindpress.archive.facts import Facts, File, PruneState, Terms, Version
from blindpress.archive.identity import DIGEST_BYTES, ID_BYTES, fingerprints_in
from blindpress.crypto.archive_keys import AUTHOR_BYTES, SIGNATURE_BYTES, author_of, is_signed, sign
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers, seal_of
from blindpress.errors import DamagedError, Error
from blindpress.format import limits
from blindpress.format.container import RECORD_ID, Index
from blindpress.format.floors import Floor, Measure
from blindpress.format.wire import Buffer, Reader, counted, varint
from blindpress.owner import stored
from blindpress.owner.preamble import Preamble

RECORD_BYTES = 256 << 20

_VERSION = 1
_PLAIN, _SNAPSHOT = 1, 2
_FILE = struct.Struct("<12s12s16s12s12sQQqqbBII")
_VERSION_ROW = struct.Struct("<12sqqqq16sI")
_CLAIM = struct.Struct("<12sq?")
_NO_ID, _NO_DIGEST, _NO_NUMBER, _NO_RATING = bytes(ID_BYTES), bytes(DIGEST_BYTES), -(2**63), -128


class NewerRecordError(Error):
    """A later release wrote it, so it is no damage, and can't be waived, if its author is the owner."""

    author = archive = b""


@dataclass(frozen=True)
class Record:
    archive: bytes
    name: str
    time: int
    plain: bool
    snapshot: bool
    parents: tuple[str, ...]
    waived: tuple[str, ...]
    recipients: tuple[Recipient, ...]
    facts: Buffer  # as `pack` gives them. Most records are read only to be checked, or passed over.
    author: bytes = b""

    def signed(self, key: Key) -> bytes:
        head = bytes([_VERSION, _PLAIN * self.plain | _SNAPSHOT * self.snapshot]) + self.archive
        names = counted(self.name.encode()) + varint(self.time) + _list(self.parents) + _list(self.waived)
        recipients = varint(len(self.recipients)) + b"".join(counted(each.public) for each in self.recipients)
        body = head + names + recipients + self.facts
        return author_of(key, self.archive) + sign(key, self.archive, body) + body

    @classmethod
    def parse(cls, content: Buffer) -> Self:
        """Its signature is checked. Whether its author may write this archive is for the caller to say."""
        reader = Reader(content)
        author, signature = bytes(reader.take(AUTHOR_BYTES)), bytes(reader.take(SIGNATURE_BYTES))
        if not is_signed(author, signature, reader.data[reader.position :]):
            raise DamagedError("its signature is wrong")
        version, flags = reader.take(2)
        archive = bytes(reader.take(ID_BYTES))
        if version != _VERSION or flags > _PLAIN | _SNAPSHOT:
            error = NewerRecordError("it holds something that this version doesn't know", "upgrade blindpress")
            error.author, error.archive = author, archive
            raise error
        name, time = os.fsdecode(bytes(reader.counted())), reader.varint()
        parents, waived = tuple(_read_list(reader)), tuple(_read_list(reader))
        count = limits.check("recipients", reader.varint(), limits.RECIPIENTS)
        recipients = tuple(Recipient(bytes(reader.counted())) for _ in range(count))
        plain, snapshot = bool(flags & _PLAIN), bool(flags & _SNAPSHOT)
        return cls(archive, name, time, plain, snapshot, parents, waived, recipients, reader.rest(), author)


def seal(record: Record, signer: Key, owner: Key | None) -> bytes:
    """The stored file, which `owner` and the record's recipients can open."""
    content = record.signed(signer)
    limits.check("bytes of catalogue", len(content), RECORD_BYTES)
    return b"".join(stored.store(io.BytesIO(content), Preamble(), Readers(owner, record.recipients), RECORD_ID))


def unseal(blob: bytes, key: Key) -> Record:
    index = Index.of(file := io.BytesIO(blob))
    if not index.header.holds_model or index.header.model_id != RECORD_ID:
        raise DamagedError("it is not a record")
    content = stored.recover(file, index, seal_of(index.header, key))
    limits.check("bytes of catalogue", content.preamble.size or 0, RECORD_BYTES)
    return Record.parse(b"".join(content.original or ()))


def pack(facts: Facts) -> bytes:
    files, versions = facts.files.values(), facts.versions.values()
    terms = {each: place for place, each in enumerate(dict.fromkeys(file.terms for file in files))}
    return b"".join(
        [
            varint(len(terms)),
            *map(_terms_to_bytes, terms),
            counted(b"".join(_file_to_bytes(file, terms[file.terms]) for file in files)),
            _list(file.stored for file in files),
            counted(b"".join(map(_version_to_bytes, versions))),
            _list(version.path for version in versions),
            counted(b"".join(_CLAIM.pack(*claim, released) for claim, released in facts.claims.items())),
        ]
    )


def unpack(data: Buffer) -> Facts:
    try:
        reader = Reader(data)
        terms = [_read_terms(reader) for _ in range(reader.varint())]
        files = {file.id: file for file in _read_files(reader, terms)}
        versions = {version[:2]: version for version in _read_versions(reader, files)}
        claims = {(file, time): released for file, time, released in _CLAIM.iter_unpack(reader.counted())}
    except (struct.error, ValueError, LookupError):
        raise DamagedError("its facts are malformed") from None
    if reader.remaining:
        raise DamagedError("its facts are malformed")
    return Facts(files, versions, claims)


def _terms_to_bytes(terms: Terms) -> bytes:
    floor = bytes([int(terms.floor.value), terms.floor.measure])
    readers = counted(terms.slots) + counted(b"".join(sorted(terms.readers)))
    return counted(terms.scheme.encode()) + floor + readers + bytes([terms.rebuilt])


def _read_terms(reader: Reader) -> Terms:
    scheme, floor = bytes(reader.counted()).decode(), Floor(reader.byte(), Measure(reader.byte()))
    return Terms(scheme, floor, bytes(reader.counted()), fingerprints_in(reader.counted()), bool(reader.byte()))


def _file_to_bytes(file: File, terms: int) -> bytes:
    rating = _NO_RATING if file.rating is None else file.rating
    return _FILE.pack(*file[:8], _number(file.taken), rating, file.stage, terms, file.revision)


def _read_files(reader: Reader, terms: list[Terms]) -> Iterator[File]:
    for row, name in _named_rows(reader, _FILE):
        id, pin, digest, sender, origin, size, stored_size, made, taken, rating, stage, place, revision = row
        if stage > PruneState.DELETED:
            raise ValueError
        digest = b"" if digest == _NO_DIGEST else digest
        sender, origin = b"" if sender == _NO_ID else sender, b"" if origin == _NO_ID else origin
        taken, rating = None if taken == _NO_NUMBER else taken, None if rating == _NO_RATING else rating
        yield File(
            id, pin, digest, sender, origin, size, stored_size, made, taken, rating, stage, terms[place], revision, name
        )


def _version_to_bytes(version: Version) -> bytes:
    times = version.added, version.ended, _number(version.modified)
    return _VERSION_ROW.pack(version.file, *times, _number(version.size), version.digest, version.revision)


def _read_versions(reader: Reader, files: dict[bytes, File]) -> Iterator[Version]:
    for (file, added, ended, modified, size, digest, revision), path in _named_rows(reader, _VERSION_ROW):
        modified, size = None if modified == _NO_NUMBER else modified, None if size == _NO_NUMBER else size
        digest = b"" if digest == _NO_DIGEST else digest
        yield Version(path, added, files[file].id, ended, modified, size, digest, revision)


def _named_rows(reader: Reader, row: struct.Struct) -> Iterator[tuple[tuple[Any, ...], str]]:
    return zip(row.iter_unpack(reader.counted()), _read_list(reader), strict=True)


def _number(value: int | None) -> int:
    return _NO_NUMBER if value is None else min(max(value, _NO_NUMBER + 1), -_NO_NUMBER - 1)


def _list(names: Iterable[str]) -> bytes:
    return counted(os.fsencode("".join(f"{name}\0" for name in names)))


def _read_list(reader: Reader) -> list[str]:
    return os.fsdecode(bytes(reader.counted())).split("\0")[:-1]
