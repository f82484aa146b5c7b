"""What the owner seals at the start of the first layer, where no shrinking reaches it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

from blindpress.errors import Error
from blindpress.format import limits
from blindpress.format.wire import Buffer, Reader, counted, varint

_ENDING, _METADATA, _SIZE, _TIME, _NAME = 0x07, 0x08, 0x10, 0x20, 0x40
_LATEST = 2**62 - 1  # ns: the year 2116


class Ending(IntEnum):
    """How a whole file gives its source back."""

    SAMPLES = 0  # rebuilt from the exact samples and the metadata
    BYTES = 1  # the source's bytes
    DEFLATED = 2  # the same, deflated
    JPEG = 3  # a JPEG's own coefficients, and what writes its bytes again


@dataclass(frozen=True)
class Preamble:
    ending: Ending = Ending.SAMPLES
    metadata: bytes = b""  # as `images` wrote it
    size: int | None = None  # of the source file
    time: int | None = None  # when the source was modified, in ns since 1970
    name: bytes = b""  # the source's path, when the stored name doesn't give it
    identity: bytes = b""  # what an archive knows the file by; `archive` writes and reads it

    def to_bytes(self) -> bytes:
        fields = {}
        if self.metadata:
            limits.check("bytes of metadata", len(self.metadata), limits.METADATA_BYTES)
            fields[_METADATA] = counted(self.metadata)
        if self.size is not None:
            fields[_SIZE] = varint(self.size)
        if self.time is not None:
            fields[_TIME] = varint(2 * min(abs(self.time), _LATEST) + (self.time < 0))
        if self.name or self.identity:  # No path has a zero byte.
            fields[_NAME] = counted(self.name + (self.identity and b"\0" + self.identity))
        return bytes([self.ending | sum(fields)]) + b"".join(fields.values())

    @classmethod
    def read(cls, reader: Reader) -> Self:
        flags = reader.byte()
        if flags & 0x80 or flags & _ENDING > max(Ending):
            raise Error("the file holds something that this version doesn't know", "upgrade blindpress")
        metadata = reader.counted() if flags & _METADATA else b""
        limits.check("bytes of metadata", len(metadata), limits.METADATA_BYTES)
        size = reader.varint() if flags & _SIZE else None
        time = _signed(reader.varint()) if flags & _TIME else None
        name, _, identity = bytes(reader.counted() if flags & _NAME else b"").partition(b"\0")
        return cls(Ending(flags & _ENDING), bytes(metadata), size, time, name, identity)


Relabel = Callable[[Preamble], Preamble]  # gives a file another name or identity while it is sealed again


def relabelled(content: Buffer, relabel: Relabel) -> bytes:
    """Of content that starts with a preamble."""
    reader = Reader(content)
    return relabel(Preamble.read(reader)).to_bytes() + reader.rest()


def _signed(stored: int) -> int:
    return -(stored >> 1) if stored & 1 else stored >> 1
