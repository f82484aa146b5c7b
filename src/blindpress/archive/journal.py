"""What this machine has seen in one folder, and which version of an archive each file there stood for.

It is the third side of a backup, as the index is git's. Without it, a backup could not tell an edit from a stale copy,
or a deletion from a picture that was never here.
"""

import hashlib
import struct
import time
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple, Protocol, Self

from blindpress.archive.facts import VersionKey
from blindpress.archive.notebook import Notebook
from blindpress.archive.times import SECOND
from blindpress.batch import Place, Stat
from blindpress.format.marks import BEST_QUALITY
from blindpress.system import decode_name, encode_name

_LAYOUT = 1
_ROW = struct.Struct("<qqq8s16sBB")  # The version's path follows, unless it is the file's own name.
_COARSEST_TICK = 2 * SECOND  # of a file's time: FAT's
_RACY = bytes(8)


class Standing(IntEnum):
    """How a file stands to its version."""

    COPY = 0  # It has that version's content.
    GOING_BACK = 1  # It was restored from an earlier time, to take that version's place.
    DELETED = 2  # It was deleted here, and that version has ended.
    MOUNT_POINT = 3  # It is a folder on which a disk was mounted.


class Listed(Protocol):
    """A file, as a listing of its folder gave it."""

    @property
    def size(self) -> int: ...
    @property
    def modified_ns(self) -> int: ...
    @property
    def fingerprint(self) -> str: ...
    @property
    def placeholder(self) -> bool: ...


class Stamp(NamedTuple):
    """What shows, without reading a file, that it has not changed."""

    size: int = 0
    modified: int = 0
    fingerprint: bytes = _RACY  # a hash of the disk's own

    @classmethod
    def of(cls, stat: Stat) -> Self:
        """Just after the file was read. Its time is *racy*, in git's word, if a further change might not move it."""
        in_whole_seconds = stat.modified_ns % SECOND == 0
        is_racy = not stat.modified_ns or (in_whole_seconds and stat.modified_ns > time.time_ns() - _COARSEST_TICK)
        return cls(stat.size, stat.modified_ns, _RACY if is_racy else _hashed(stat.fingerprint))

    def vouches_for(self, stat: Listed) -> bool:
        if self.size != stat.size or self.modified != stat.modified_ns or self.fingerprint == _RACY:
            return False
        # Taking a file's content off the disk changes its fingerprint, and reading it would fetch it again.
        return stat.placeholder or self.fingerprint == _hashed(stat.fingerprint)


class JournalEntry(NamedTuple):
    version: VersionKey
    stamp: Stamp = Stamp()
    digest: bytes = b""  # of the file's own bytes. For a restore, that need not be its version's digest.
    quality: int = BEST_QUALITY  # lower for a shrunk restore
    standing: Standing = Standing.COPY


class Journal:
    """`root` is the folder in which the archive's paths start."""

    def __init__(self, store: Place, archive: bytes, root: Place) -> None:
        self._notebook = Notebook(store, archive, kind="journal", layout=_LAYOUT, subject=str(root.resolved()))

    @property
    def existed(self) -> bool:
        return self._notebook.existed

    def names(self) -> Iterable[str]:
        return self._notebook.names()

    def get(self, name: str) -> JournalEntry | None:
        row = self._notebook.get(name)
        if row is None:
            return None
        serial, size, modified, fingerprint, digest, quality, standing = _ROW.unpack_from(row)
        path = decode_name(row[_ROW.size :]) or name
        return JournalEntry((path, serial), Stamp(size, modified, fingerprint), digest, quality, Standing(standing))

    def put(self, name: str, entry: JournalEntry) -> None:
        path, serial = entry.version
        modified = min(max(entry.stamp.modified, -(2**63)), 2**63 - 1)
        stamp = entry.stamp._replace(modified=modified)
        row = _ROW.pack(serial, *stamp, entry.digest, entry.quality, entry.standing)
        self._notebook.put(name, row if path == name else row + encode_name(path))

    def remove(self, name: str) -> None:
        self._notebook.remove(name)

    def save(self) -> None:
        self._notebook.save(even_if_empty=True)


def _hashed(fingerprint: str) -> bytes:
    return hashlib.blake2b(fingerprint.encode(), digest_size=8).digest()
