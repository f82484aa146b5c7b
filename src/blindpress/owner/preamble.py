"""What the owner seals at the start of the first layer, where no shrinking reaches it. Its bytes are frozen."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from blindpress.errors import Error
from blindpress.format import limits
from blindpress.format.wire import Buffer, Reader, counted, varint

_CODE, _METADATA, _SIZE, _TIME, _NAME, _PEAK = 0x07, 0x08, 0x10, 0x20, 0x40, 0x80
_LATEST = 2**62 - 1  # ns: the year 2116
_USUAL_PEAK = 255


class Kind(Enum):
    """Of source: which module of `sources` coded it."""

    SAMPLES = auto()
    KEPT_BYTES = auto()
    JPEG = auto()
    WRAPPER = auto()
    REBUILT_WRAPPER = auto()  # a compressed TIFF with thumbnails

    @property
    def is_rebuilt(self) -> bool:
        """Whether the source may come back with other bytes."""
        return self in (Kind.SAMPLES, Kind.REBUILT_WRAPPER)


# What each value of the lowest three bits stands for: a kind, and whether the source's own bytes are deflated.
_CODES = (
    (Kind.SAMPLES, False),
    (Kind.KEPT_BYTES, False),
    (Kind.KEPT_BYTES, True),
    (Kind.JPEG, False),
    (Kind.WRAPPER, False),
    (Kind.REBUILT_WRAPPER, False),
)
_CODES_IN_FORMAT_1 = 4


@dataclass(frozen=True)
class Preamble:
    kind: Kind = Kind.SAMPLES
    deflated: bool = False
    metadata: bytes = b""  # as `imagefiles` wrote it
    size: int | None = None  # of the source file
    time: int | None = None  # when the source was modified, in ns since 1970
    name: bytes = b""  # the source's path, when the stored name doesn't give it
    identity: bytes = b""  # what an archive knows the file by; `archive` writes and reads it
    peak: int = _USUAL_PEAK  # of the marks' PSNR, rounded down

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
        if self.peak != _USUAL_PEAK:
            fields[_PEAK] = varint(self.peak)
        return bytes([_CODES.index((self.kind, self.deflated)) | sum(fields)]) + b"".join(fields.values())

    @classmethod
    def read(cls, reader: Reader, version: int) -> Self:
        flags = reader.byte()
        if flags & _CODE >= (len(_CODES) if version > 1 else _CODES_IN_FORMAT_1) or (flags & _PEAK and version == 1):
            raise Error("the file holds something that this version doesn't know", "upgrade blindpress")
        metadata = reader.counted() if flags & _METADATA else b""
        limits.check("bytes of metadata", len(metadata), limits.METADATA_BYTES)
        size = reader.varint() if flags & _SIZE else None
        time = _signed(reader.varint()) if flags & _TIME else None
        name, _, identity = bytes(reader.counted() if flags & _NAME else b"").partition(b"\0")
        peak = reader.varint() if flags & _PEAK else _USUAL_PEAK
        return cls(*_CODES[flags & _CODE], bytes(metadata), size, time, name, identity, peak)


Relabel = Callable[[Preamble], Preamble]  # gives a file another name or identity while it is sealed again


def relabelled(content: Buffer, version: int, relabel: Relabel) -> bytes:
    """Of content that starts with a preamble."""
    reader = Reader(content)
    return relabel(Preamble.read(reader, version)).to_bytes() + reader.rest()


def _signed(stored: int) -> int:
    return -(stored >> 1) if stored & 1 else stored >> 1
