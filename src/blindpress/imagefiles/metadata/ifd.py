"""TIFF's directories of tags, which also make up EXIF and a JPEG's index of further images."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.errors import DamagedImageError
from blindpress.format import limits
from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import cut_off

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SIGNED_RATIONAL, IFD = 1, 2, 3, 4, 5, 7, 10, 13
LONG8, IFD8 = 16, 18  # BigTIFF's
EXIF, GPS, INTEROPERABILITY = 34665, 34853, 40965  # tags that point to a directory

_KINDS = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "i4", 11: "f4"}
_KINDS |= {12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8"}
_CHILDREN = {0: (EXIF, GPS), EXIF: (INTEROPERABILITY,)}


@dataclass(frozen=True)
class Tag:
    kind: int
    values: NDArray[Any]  # a rational is two of them
    position: int = 0  # of its entry, in what it was read from
    children: "Directory | None" = None

    @classmethod
    def of(cls, kind: int, values: Sequence[int] | bytes) -> "Tag":
        return cls(kind, np.frombuffer(values, "u1") if isinstance(values, bytes) else np.array(values, _KINDS[kind]))


Directory = dict[int, Tag]


def number(directory: Directory, code: int, default: int = 0) -> int:
    """The first value of a tag of whole numbers."""
    tag = directory.get(code)
    return int(tag.values[0]) if tag and tag.values.size and tag.values.dtype.kind != "f" else default


def children(directory: Directory, code: int) -> Directory:
    """The directory that a tag points to; empty if there is none."""
    return (directory[code].children or {}) if code in directory else {}


class Structure:
    """A classic TIFF or a BigTIFF. `spans` grows by every part that is read; `complete` falls if a tag is skipped."""

    def __init__(self, data: Buffer) -> None:
        self.data = memoryview(data)
        self.spans: list[tuple[int, int]] = []
        self.found: dict[int, tuple[Directory, int]] = {}  # what `directory` has given, by offset
        self.complete = True
        start = bytes(self._take(0, 4))
        if start not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            raise DamagedImageError("its tags have no TIFF header")
        self.order = "<" if start[:2] == b"II" else ">"
        self.big = b"+" in start
        self._offset = "Q" if self.big else "I"
        self._entries_left = len(data) // 12  # only directories that overlap or loop can hold more
        self.first: int = self._unpack("4xQ" if self.big else "I", 4)[0]

    def directories(self, offset: int) -> Iterator[Directory]:
        """The chain that starts at `offset`."""
        count = 0
        while offset:
            count = limits.check("frames", count + 1, limits.FRAMES)
            directory, link = self.directory(offset)
            offset = self._unpack(self._offset, link)[0]
            yield directory

    def directory(self, offset: int, parent: int = 0) -> tuple[Directory, int]:
        """The tags at `offset`, and the position of the link to the next directory."""
        (count,) = self._unpack("Q" if self.big else "H", offset)
        first, size = (offset + 8, 20) if self.big else (offset + 2, 12)
        self._entries_left -= count + 1
        if self._entries_left < -4:
            raise DamagedImageError("its directories of tags overlap or are cut off")
        self._take(first, count * size)
        directory: Directory = {}
        for position in range(first, first + count * size, size):
            code, tag = self._tag(position, parent)
            if tag is None or directory.setdefault(code, tag) is not tag:
                self.complete = False
        self.found[offset] = directory, first + count * size
        return self.found[offset]

    def _tag(self, position: int, parent: int) -> tuple[int, Tag | None]:
        entry = struct.Struct(f"{self.order}HH{self._offset * 2}")
        code, kind, count, offset = entry.unpack_from(self.data, position)
        if kind not in _KINDS:
            return code, None
        dtype, room = np.dtype(self.order + _KINDS[kind]), 8 if self.big else 4
        length = count * dtype.itemsize * (2 if kind in (RATIONAL, SIGNED_RATIONAL) else 1)
        start = position + entry.size - room if length <= room else offset
        try:
            tag = Tag(kind, np.frombuffer(self._take(start, length), dtype), position)
            if code in _CHILDREN.get(parent, ()):
                children, link = self.directory(number({code: tag}, code), code)
                self.spans.append((link, link + room))
                return code, Tag(kind, tag.values, position, children)
        except DamagedImageError:  # cameras write bad tags, and the rest are still of use
            return code, None
        return code, tag

    def _take(self, start: int, length: int) -> memoryview:
        if not 0 <= start <= len(self.data) - length:
            raise cut_off()
        self.spans.append((start, start + length))
        return self.data[start : start + length]

    def _unpack(self, fields: str, position: int) -> tuple[Any, ...]:
        layout = struct.Struct(self.order + fields)
        return layout.unpack(self._take(position, layout.size))


def header(order: str, first: int = 8) -> bytes:
    return (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(order + "I", first)


def big_header(order: str) -> bytes:
    """Of a BigTIFF whose first directory follows it."""
    return (b"II+\0" if order == "<" else b"MM\0+") + struct.pack(order + "HHQ", 8, 0, 16)


def serialise(directory: Directory, order: str, offset: int = 8, following: int = 0, *, big: bool = False) -> bytes:
    """A directory and its values, of even length, to be placed at `offset`."""
    word = struct.Struct(order + ("Q" if big else "I"))
    entries = bytearray(struct.pack(order + ("Q" if big else "H"), len(directory)))
    values = bytearray()
    start = offset + len(entries) + (4 + 2 * word.size) * len(directory) + word.size
    for code, tag in sorted(directory.items()):
        here = word.pack(start + len(values))
        if tag.children is not None:
            kind = IFD8 if big else IFD if tag.kind == IFD else LONG
            entries += struct.pack(order + "HH", code, kind) + word.pack(1) + here
            values += serialise(tag.children, order, start + len(values), big=big)
            continue
        limits.check("bytes of tags", len(values) + tag.values.nbytes, limits.METADATA_BYTES)
        data = tag.values.astype(order + _KINDS[tag.kind]).tobytes()
        count = tag.values.size // (2 if tag.kind in (RATIONAL, SIGNED_RATIONAL) else 1)
        entries += struct.pack(order + "HH", code, tag.kind) + word.pack(count)
        if len(data) <= word.size:
            entries += data.ljust(word.size, b"\0")
        else:
            entries += here
            values += data + bytes(len(data) % 2)
    return bytes(entries + word.pack(following) + values)
