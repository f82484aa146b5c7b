"""The boxes that make up HEIC, AVIF, JPEG 2000 and JPEG XL files."""

import re
from collections.abc import Iterator
from typing import Protocol

from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import cut_off

_PRINTABLE = re.compile(rb"[ -~\xa9]{4}")  # QuickTime's names may start with a copyright sign.


class Sliceable(Protocol):
    """Bytes, or a view of a file that reads only the parts that are asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Buffer: ...


def spans(data: Sliceable) -> Iterator[tuple[bytes, int, int, int]]:
    """Each box's name, start, content's start and end, as far as the end or a maker's trailer that is no box."""
    start = 0
    while start + 8 <= len(data):
        head = bytes(data[start : start + 16])
        name = head[4:8]
        if not _PRINTABLE.fullmatch(name):
            return
        header = 8
        length = int.from_bytes(head[:4]) or len(data) - start
        if length == 1:
            header = 16
            length = int.from_bytes(head[8:16])
        if not header <= length <= len(data) - start:
            if name.replace(b" ", b"").isalnum():
                raise cut_off()
            return
        yield name, start, start + header, start + length
        start += length


def walk(data: Buffer) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's name and content."""
    return ((name, memoryview(data)[content:end]) for name, _, content, end in spans(data))


def inside(data: Buffer, *path: bytes) -> memoryview:
    """The content of the first box with the first name, of the first box in that with the next name, and so on."""
    for wanted in path:
        if (found := next((content for name, content in walk(data) if name == wanted), None)) is None:
            raise ValueError(f"it has no {wanted.decode()} box")
        data = found
    return memoryview(data)
