"""Part of a seekable file, read only where it is sliced."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from blindpress.imagefiles.metadata import boxes


@dataclass(frozen=True)
class Window:
    file: BinaryIO
    start: int  # in the file
    end: int

    @classmethod
    def of(cls, file: BinaryIO) -> "Window":
        return cls(file, 0, file.seek(0, io.SEEK_END))

    @classmethod
    def of_bytes(cls, data: bytes) -> "Window":
        return cls.of(io.BytesIO(data))

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, wanted: slice) -> bytes:
        part = self.part(wanted.start, wanted.stop)
        self.file.seek(part.start)
        return self.file.read(len(part))

    def part(self, start: int | None, end: int | None = None) -> "Window":
        """As a slice, but with nothing read."""
        start, end, _ = slice(start, end).indices(len(self))
        return Window(self.file, self.start + start, self.start + max(start, end))

    def boxes(self) -> Iterator[tuple[bytes, "Window"]]:
        """The name and the content of each box in it."""
        for name, _, content, end in boxes.spans(self):
            yield name, self.part(content, end)
