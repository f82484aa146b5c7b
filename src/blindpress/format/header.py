"""The fixed header: the part of a file that shrinking never changes, and that every seal covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from blindpress.errors import DamagedError, Error
from blindpress.format import limits
from blindpress.format.shape import Shape
from blindpress.format.wire import Reader, counted, varint

MAGIC = b"\xb1P"
VERSION = 1
SCHEMES = ("sealed", "unitary", "projection", "dct-sign")
DEPTHS = ((0, False), (8, False), (8, True), (16, False), (16, True))  # bits, signed

OWNER_SLOT = 1
PUBLIC_KEY_SLOT = 2
POST_QUANTUM_SLOT = 3
SLOT_BYTES = {OWNER_SLOT: 16, PUBLIC_KEY_SLOT: 80, POST_QUANTUM_SLOT: 1168}  # after the type byte
MOST_SLOT_BYTES = 5900  # of all slots with their types, so that a provider gets any index in one small read
COMMITMENT_BYTES = 32
MODEL_ID_BYTES = (0, 1, 8)  # none, built in, trained

_NEWER = "upgrade blindpress; if it is up to date, the file is damaged"


@dataclass(frozen=True)
class Header:
    scheme: str
    shape: Shape
    model_id: bytes
    floor: int  # a mark
    slots: tuple[bytes, ...] = ()  # each starts with its type
    commitment: bytes = b""  # present when there are several slots

    @property
    def scrambled(self) -> bool:
        """Whether the provider does the coding."""
        return self.scheme != SCHEMES[0]

    @property
    def holds_model(self) -> bool:
        """A sealed model has no shape, and its own id."""
        return bool(self.model_id) and not self.shape.pixels

    def to_bytes(self) -> bytes:
        shape = self.shape
        kinds = SCHEMES.index(self.scheme) << 4 | DEPTHS.index((shape.bits, shape.signed))
        dimensions = b"".join(map(varint, shape.dimensions)) if shape.bits else b""
        keys = bytes([len(self.slots)]) + b"".join(self.slots) + self.commitment
        return MAGIC + bytes([VERSION, kinds]) + dimensions + counted(self.model_id) + bytes([self.floor]) + keys

    @classmethod
    def read(cls, reader: Reader) -> Self:
        if reader.remaining < len(MAGIC) or reader.take(len(MAGIC)) != MAGIC:
            raise DamagedError("not a blindpress file", "give a file that blindpress encrypt wrote")
        if (version := reader.byte()) != VERSION:
            raise Error(f"format version {version} is unknown", _NEWER)
        scheme, depth = divmod(reader.byte(), 16)
        if scheme >= len(SCHEMES) or depth >= len(DEPTHS):
            raise Error("the file's scheme or sample type is unknown", _NEWER)
        shape = _read_shape(reader, *DEPTHS[depth]) if depth else Shape()
        model_id, floor = bytes(reader.counted()), reader.byte()
        count = limits.check("recipients", reader.byte(), limits.RECIPIENTS)
        if not count or len(model_id) not in MODEL_ID_BYTES or (scheme and not depth):
            raise DamagedError("the header is damaged")
        slots = tuple(_read_slots(reader, count))
        commitment = bytes(reader.take(COMMITMENT_BYTES if count > 1 else 0))
        return cls(SCHEMES[scheme], shape, model_id, floor, slots, commitment)


def _read_shape(reader: Reader, bits: int, signed: bool) -> Shape:
    frames, height, width, channels = (reader.varint() for _ in range(4))
    if not (frames and height and width and channels):
        raise DamagedError("the header is damaged")
    return Shape(frames, height, width, channels, bits, signed)


def _read_slots(reader: Reader, count: int) -> Iterator[bytes]:
    start = reader.position
    for _ in range(count):
        if (kind := reader.byte()) not in SLOT_BYTES:
            raise Error(f"key slot type {kind} is unknown", _NEWER)
        limits.check("bytes of key slots", reader.position - start + SLOT_BYTES[kind], MOST_SLOT_BYTES)
        yield bytes([kind]) + reader.take(SLOT_BYTES[kind])
