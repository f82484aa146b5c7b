"""Facts, to and from the bytes of a record. Frozen: see docs/format/archive.md.

Rows have fixed sizes, so that a large catalogue is read quickly. Release 0.2.0 wrote layout 1.
"""

import struct
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from blindpress.archive.facts import Claim, Facts, File, PolicyText, PruneState, Terms, Version, VersionKey
from blindpress.archive.identity import DIGEST_BYTES, ID_BYTES, fingerprints_in
from blindpress.crypto.keys import Recipient
from blindpress.errors import DamagedError, UsageError, WrongKeyError
from blindpress.format.floors import Floor, Measure
from blindpress.format.marks import BEST_QUALITY
from blindpress.format.wire import Buffer, Reader, counted, varint
from blindpress.system import decode_name, encode_name

LAYOUT = 2

_FILE_IN_LAYOUT_1 = struct.Struct("<12s12s16s12s12sQQqqbBII")
_FILE = struct.Struct("<12s12s16s12s12sQQqqbBIIBB")
_VERSION = struct.Struct("<12sqqqq16sI")
_CLAIM = struct.Struct("<12sq?")

# What stands for "none".
_NO_ID = bytes(ID_BYTES)
_NO_DIGEST = bytes(DIGEST_BYTES)
_NO_NUMBER = -(2**63)
_NO_RATING = -128

# The flags of terms, and those of a file.
_REBUILT, _PICTURELESS, _OWN_FLOOR = 1, 2, 4
_DATED, _DAY_ONLY, _DAMAGED = 1, 2, 4


def pack(facts: Facts) -> bytes:
    files = facts.files.values()
    versions = facts.versions.values()
    all_terms = dict.fromkeys(file.terms for file in files)
    places = {terms: place for place, terms in enumerate(all_terms)}
    return b"".join(
        [
            varint(len(places)),
            *map(_pack_terms, places),
            counted(b"".join(_pack_file(file, places[file.terms]) for file in files)),
            pack_names(file.stored for file in files),
            counted(b"".join(map(_pack_version, versions))),
            pack_names(version.path for version in versions),
            counted(b"".join(_CLAIM.pack(*claim, released) for claim, released in facts.claims.items())),
            pack_recipients(sorted(facts.recipients, key=lambda recipient: recipient.public)),
            varint(facts.policy.revision),
            counted(facts.policy.text.encode()),
        ]
    )


def unpack(data: Buffer, layout: int = LAYOUT) -> Facts:
    reader = Reader(data)
    facts = Facts()
    try:
        terms = [_unpack_terms(reader) for _ in range(reader.varint())]
        facts.files = _unpack_files(reader, terms, layout)
        facts.versions = _unpack_versions(reader, facts.files, layout)
        for file, time, released in _rows(_CLAIM, reader):
            facts.claims[Claim(file, time)] = released
        if layout > 1:
            facts.recipients = set(unpack_recipients(reader))
            facts.policy = PolicyText(revision=reader.varint(), text=bytes(reader.counted()).decode())
    except (struct.error, ValueError, LookupError):
        raise DamagedError("its facts are malformed") from None
    if reader.remaining:
        raise DamagedError("its facts are malformed")
    return facts


def pack_names(names: Iterable[str]) -> bytes:
    return counted(encode_name("".join(f"{name}\0" for name in names)))


def unpack_names(reader: Reader) -> list[str]:
    """Interned, since a catalogue, a journal and a listing hold much the same names."""
    return list(map(sys.intern, decode_name(bytes(reader.counted())).split("\0")[:-1]))


def pack_recipients(recipients: Collection[Recipient]) -> bytes:
    return varint(len(recipients)) + b"".join(counted(recipient.public) for recipient in recipients)


def unpack_recipients(reader: Reader) -> tuple[Recipient, ...]:
    try:
        return tuple(Recipient(bytes(reader.counted())) for _ in range(reader.varint()))
    except (UsageError, WrongKeyError):
        raise DamagedError("it names a recipient that is no public key") from None


def _pack_terms(terms: Terms) -> bytes:
    flags = _flags({_REBUILT: terms.rebuilt, _PICTURELESS: terms.pictureless, _OWN_FLOOR: terms.own_floor})
    return b"".join(
        [
            counted(terms.scheme.encode()),
            bytes([int(terms.floor.value), terms.floor.measure]),
            counted(terms.slots),
            counted(b"".join(sorted(terms.readers))),
            bytes([flags]),
        ]
    )


def _unpack_terms(reader: Reader) -> Terms:
    scheme = bytes(reader.counted()).decode()
    floor = Floor(value=reader.byte(), measure=Measure(reader.byte()))
    slots = bytes(reader.counted())
    readers = fingerprints_in(reader.counted())
    flags = reader.byte()
    return Terms(
        scheme=scheme,
        floor=floor,
        slots=slots,
        readers=readers,
        rebuilt=bool(flags & _REBUILT),
        pictureless=bool(flags & _PICTURELESS),
        own_floor=bool(flags & _OWN_FLOOR),
    )


def _pack_file(file: File, terms: int) -> bytes:
    return _FILE.pack(
        file.id,
        file.pin,
        file.digest,
        file.sender,
        file.restored_from,
        file.size,
        file.stored_size,
        _number(file.made),
        _number(file.taken),
        _NO_RATING if file.rating is None else file.rating,
        file.stage,
        terms,
        file.revision,
        _flags({_DATED: file.dated, _DAY_ONLY: file.day_only, _DAMAGED: file.damaged}),
        file.accepted,
    )


def _unpack_files(reader: Reader, terms: list[Terms], layout: int) -> dict[bytes, File]:
    rows = _rows(_FILE_IN_LAYOUT_1 if layout == 1 else _FILE, reader)
    files = {}
    for row, stored in zip(rows, unpack_names(reader), strict=True):
        id, pin, digest, sender, origin, size, stored_size, made, taken, rating, stage, place, revision = row[:13]
        flags, accepted = row[13:] or (0, BEST_QUALITY)
        if stage > PruneState.DELETED:
            raise ValueError
        # In the order of File's fields: keywords would take twice as long, which shows with 100,000 files.
        files[id] = File(
            id,
            pin,
            stored,
            terms[place],
            size,
            b"" if digest == _NO_DIGEST else digest,
            stored_size,
            made,
            b"" if sender == _NO_ID else sender,
            b"" if origin == _NO_ID else origin,
            None if taken == _NO_NUMBER else taken,
            flags & _DAY_ONLY != 0,
            None if rating == _NO_RATING else rating,
            flags & _DATED != 0,
            flags & _DAMAGED != 0,
            accepted,
            stage,
            revision,
        )
    return files


def _pack_version(version: Version) -> bytes:
    return _VERSION.pack(
        version.file,
        version.added,
        version.ended,
        _number(version.modified),
        version.serial,
        version.digest,
        version.revision,
    )


def _unpack_versions(reader: Reader, files: dict[bytes, File], layout: int) -> dict[VersionKey, Version]:
    rows = _rows(_VERSION, reader)
    versions = {}
    for row, path in zip(rows, unpack_names(reader), strict=True):
        file, added, ended, modified, serial, digest, revision = row
        if layout == 1:  # It has a size in that place, and knows a version by when it was added.
            serial = added
        versions[path, serial] = Version(
            path,
            serial,
            files[file].id,
            added,
            ended,
            None if modified == _NO_NUMBER else modified,
            b"" if digest == _NO_DIGEST else digest,
            revision,
        )
    return versions


def _rows(row: struct.Struct, reader: Reader) -> Iterator[tuple[Any, ...]]:
    """From a copy: CPython's collector crashes on a memoryview that an unfinished iterator holds in a traceback."""
    return row.iter_unpack(bytes(reader.counted()))


def _flags(bits: dict[int, bool]) -> int:
    return sum(bit for bit, is_set in bits.items() if is_set)


def _number(value: int | None) -> int:
    if value is None:
        return _NO_NUMBER
    return min(max(value, _NO_NUMBER + 1), -_NO_NUMBER - 1)
