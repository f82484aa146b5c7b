"""A file is a fixed header, a table of its layers, and the layers. To shrink it is to keep fewer."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, Self

from blindpress.errors import DamagedError
from blindpress.format import ladder, limits
from blindpress.format.header import Header
from blindpress.format.marks import WHOLE
from blindpress.format.wire import Buffer, Reader, varint

INDEX_BYTES = 6144  # no index is longer, so one read of this much always holds it


@dataclass(frozen=True)
class Index:
    """All that precedes the layers, which is all that is public."""

    header: Header
    marks: tuple[int, ...]
    lengths: tuple[int, ...]

    @classmethod
    def parse(cls, start: Buffer) -> Self:
        """From the first `INDEX_BYTES` of a file, or all of it."""
        reader = Reader(start)
        header = Header.read(reader)
        count = limits.check("layers", reader.byte(), limits.LAYERS)
        marks = tuple(reader.take(count))
        if not marks or WHOLE in marks[:-1] or sorted(marks) != list(marks):
            raise DamagedError("the table of layers is damaged")
        if not header.shape.pixels and marks != (WHOLE,):
            raise DamagedError("the table of layers is damaged")
        lengths = [reader.varint()]
        if count > 1:
            lengths += [*ladder.layer_sizes(header.shape.pixels)[1 : count - 1], reader.varint()]
        return cls(header, marks, tuple(lengths))

    @classmethod
    def read(cls, file: BinaryIO) -> Self:
        """From the start of a seekable file, which is left at its first layer."""
        file.seek(0)
        index = cls.parse(file.read(INDEX_BYTES))
        file.seek(index.offset)
        return index

    @classmethod
    def of(cls, file: BinaryIO) -> Self:
        """As `read`, and the file must be as long as it says."""
        size = file.seek(0, os.SEEK_END)
        index = cls.read(file)
        index.check_size(size)
        return index

    def to_bytes(self) -> bytes:
        return self._fixed + self._table(len(self.marks))

    @cached_property
    def _fixed(self) -> bytes:
        return self.header.to_bytes()

    def _table(self, count: int) -> bytes:
        last = varint(self.lengths[count - 1]) if count > 1 else b""
        return bytes([count, *self.marks[:count]]) + varint(self.lengths[0]) + last

    @property
    def offset(self) -> int:
        """Where the first layer starts."""
        return len(self.to_bytes())

    @property
    def size(self) -> int:
        """Of the whole file."""
        return self.size_with(len(self.marks))

    @property
    def whole(self) -> bool:
        return self.marks[-1] == WHOLE

    @property
    def needs_coding(self) -> bool:
        """A scrambled file has no layers to drop until the provider has coded it."""
        return self.header.scrambled and self.whole

    def size_with(self, count: int) -> int:
        """The file's size if it kept `count` layers."""
        return len(self._fixed) + len(self._table(count)) + sum(self.lengths[:count])

    def keeping(self, count: int) -> "Index":
        return Index(self.header, self.marks[:count], self.lengths[:count])

    def check_size(self, size: int) -> None:
        """Tell a file that was cut, or added to, from one that was shrunk."""
        if size < self.size:
            raise DamagedError(
                f"the file is cut short: it has {size:,} of {self.size:,} bytes",
                "copy it again, or recover its intact layers with decrypt --salvage",
            )
        if size > self.size:
            raise DamagedError(
                f"the file has {size - self.size:,} bytes after its last layer",
                "copy it again, or recover its layers with decrypt --salvage",
            )


def join(header: Header, marks: Iterable[int], layers: Sequence[Buffer]) -> bytes:
    """A file of these layers. All but the first and last must have the ladder's lengths."""
    return b"".join([Index(header, tuple(marks), tuple(map(len, layers))).to_bytes(), *layers])


def split(blob: Buffer) -> tuple[Index, list[memoryview]]:
    """A file's index, and a view of each layer."""
    index = Index.parse(blob)
    index.check_size(len(blob))
    reader = Reader(memoryview(blob)[index.offset :])
    return index, [reader.take(length) for length in index.lengths]


def truncate(blob: Buffer, count: int) -> bytes:
    """The file with its first `count` layers."""
    index, layers = split(blob)
    return join(index.header, index.marks[:count], layers[:count])
