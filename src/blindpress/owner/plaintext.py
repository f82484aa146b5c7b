"""The source of a file that is stored verbatim, as a seekable file. Only the segments that are read are fetched."""

import io
import os
from collections.abc import Iterator
from typing import BinaryIO

from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import SEGMENT_BYTES, STORED_SEGMENT_BYTES, seal_of
from blindpress.errors import DamagedError
from blindpress.format.container import Index
from blindpress.format.marks import WHOLE_GRADE
from blindpress.format.wire import Buffer, Reader
from blindpress.owner import original
from blindpress.owner.preamble import Kind, Preamble


class Plaintext(io.RawIOBase):
    """Every byte is authenticated before it is given out. Closing it leaves the encrypted `file` open."""

    def __init__(self, file: BinaryIO, index: Index, key: Key) -> None:
        self._file = file
        self._index = index
        self._seal = seal_of(index.header, key)
        self._segments = -(-index.lengths[0] // STORED_SEGMENT_BYTES)
        self._first = self._segment(0)
        reader = Reader(self._first)
        self.preamble = Preamble.read(reader, index.header.version)
        if self.preamble.kind != Kind.KEPT_BYTES:
            raise DamagedError("the file has neither samples nor its source's bytes")
        self._preamble_bytes = reader.position
        self._size = self.preamble.size or 0
        self._position = 0
        self._held: Buffer = b""  # a piece of the source
        self._held_from = 0
        self._inflated = self._inflating()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise ValueError("a position can't be negative")
        self._position = position
        return position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._held_from < len(self._held):
            hold = self._hold_inflated if self.preamble.deflated else self._hold_segment
            hold()
        start = self._position - self._held_from
        part = memoryview(self._held)[start : start + min(len(buffer), self._size - self._position)]
        if not part:
            raise DamagedError("the source's bytes don't have their stated size")
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _hold_segment(self) -> None:
        number = (self._position + self._preamble_bytes) // SEGMENT_BYTES
        self._held = self._segment(number) if number else self._first
        self._held_from = number * SEGMENT_BYTES - self._preamble_bytes

    def _hold_inflated(self) -> None:
        """Deflate can't be entered in the middle, so going back starts again."""
        if self._position < self._held_from:
            self._inflated = self._inflating()
            self._held = b""
            self._held_from = 0
        while self._position >= self._held_from + len(self._held):
            self._held_from += len(self._held)
            self._held = next(self._inflated)

    def _inflating(self) -> Iterator[Buffer]:
        def contents() -> Iterator[Buffer]:
            yield memoryview(self._first)[self._preamble_bytes :]
            yield from map(self._segment, range(1, self._segments))

        return original.unpack(self.preamble, contents())

    def _segment(self, number: int) -> bytes:
        self._file.seek(self._index.offset + number * STORED_SEGMENT_BYTES)
        sealed = self._file.read(STORED_SEGMENT_BYTES)
        return self._seal.open_segment(sealed, 0, WHOLE_GRADE, number=number, last=number == self._segments - 1)
