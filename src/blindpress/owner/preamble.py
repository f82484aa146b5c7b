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
    HEIC = auto()

    @property
    def is_rebuilt(self) -> bool:
        """Whether the source may come back with other bytes."""
        return self in (Kind.SAMPLES, Kind.REBUILT_WRAPPER)


# What each code stands for: a kind, and whether the source's own bytes are deflated.
_CODES = (
    (Kind.SAMPLES, False),
    (Kind.KEPT_BYTES, False),
    (Kind.KEPT_BYTES, True),
    (Kind.JPEG, False),
    (Kind.WRAPPER, False),
    (Kind.REBUILT_WRAPPER, False),
    (Kind.HEIC, False),
)
_CODES_IN_FORMAT = {1: 4, 2: 6}  # how many of them an earlier format has
_ESCAPE = 7  # in the flags' lowest three bits: a varint follows, which is added to the code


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
        code = _CODES.index((self.kind, self.deflated))
        escape = varint(code - _ESCAPE) if code >= _ESCAPE else b""
        return bytes([min(code, _ESCAPE) | sum(fields)]) + escape + b"".join(fields.values())

    @classmethod
    def read(cls, reader: Reader, version: int) -> Self:
        flags = reader.byte()
        code = flags & _CODE
        if code == _ESCAPE and version >= 3:
            code += reader.varint()
        if code >= _CODES_IN_FORMAT.get(version, len(_CODES)) or (flags & _PEAK and version == 1):
            raise Error("the file holds something that this version doesn't know", "upgrade blindpress")
        metadata = reader.counted() if flags & _METADATA else b""
        limits.check("bytes of metadata", len(metadata), limits.METADATA_BYTES)
        size = reader.varint() if flags & _SIZE else None
        time = _signed(reader.varint()) if flags & _TIME else None
        name, _, identity = bytes(reader.counted() if flags & _NAME else b"").partition(b"\0")
        peak = reader.varint() if flags & _PEAK else _USUAL_PEAK
        return cls(*_CODES[code], bytes(metadata), size, time, name, identity, peak)


Relabel = Callable[[Preamble], Preamble]  # gives a file another name or identity while it is sealed again


def relabelled(content: Buffer, version: int, relabel: Relabel) -> bytes:
    """Of content that starts with a preamble."""
    reader = Reader(content)
    return relabel(Preamble.read(reader, version)).to_bytes() + reader.rest()


def _signed(stored: int) -> int:
    return -(stored >> 1) if stored & 1 else stored >> 1
