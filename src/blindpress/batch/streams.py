"""File objects over a store's requests."""

import io
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from blindpress.format.wire import Buffer

CHUNK_BYTES = 1 << 20  # the most of a stream that is copied at once
MOST_CONNECTIONS = 1024  # to one server. Each is opened only when a thread needs it.


class RangeReader(io.RawIOBase):
    """A file over ranged reads. It fetches no more than was asked for at first, and more as reading goes on."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int, read_ahead: int) -> None:
        self.fetch, self.size, self.read_ahead = fetch, size, read_ahead
        self.position = self.start = 0
        self.held = b""

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.size:
            return 0
        if not 0 <= self.position - self.start < len(self.held):
            self._hold(max(len(buffer), min(2 * len(self.held), self.read_ahead) if self.start else 0))
        part = memoryview(self.held)[self.position - self.start :][: len(buffer)]
        buffer[: len(part)] = part
        self.position += len(part)
        if not self.read_ahead:
            self.held = b""
        return len(part)

    def readall(self) -> bytes:
        if self.position >= self.size:
            return b""
        self._hold(self.size)
        self.position += len(self.held)
        return self.held

    def _hold(self, length: int) -> None:
        self.start, self.held = self.position, self.fetch(self.position, min(length, self.size - self.position))


class Writer(io.RawIOBase):
    """Sends within `trying`, which turns what a store raises into our error. The caller's own errors are left alone."""

    def __init__(self, send: Callable[[Buffer], object], trying: Callable[[], AbstractContextManager[None]]) -> None:
        self.send, self.trying, self.written = send, trying, 0

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:  # type: ignore[override]
        with self.trying():
            self.send(data)
        self.written += len(data)
        return len(data)

    def tell(self) -> int:
        return self.written
