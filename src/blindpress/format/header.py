"""The fixed header: the part of a file that shrinking never changes, and that every seal covers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from blindpress.errors import DamagedError, Error
from blindpress.format import limits
from blindpress.format.floors import Floor, Measure
from blindpress.format.ladder import TAG_BYTES
from blindpress.format.shape import Shape
from blindpress.format.wire import Reader, varint

MAGIC = b"\xb1P"
VERSION = 3  # that is written. Every earlier one is read
SEALED = "sealed"
SCRAMBLED = ("unitary", "projection", "dct-sign")
SCHEMES = (SEALED, *SCRAMBLED)
DEPTHS = ((0, False), (8, False), (8, True), (16, False), (16, True))  # bits, signed

OWNER_SLOT = 1
PUBLIC_KEY_SLOT = 2
POST_QUANTUM_SLOT = 3
SLOT_BYTES = {OWNER_SLOT: 16, PUBLIC_KEY_SLOT: 80, POST_QUANTUM_SLOT: 1168}  # after the type byte
MOST_SLOT_BYTES = 5900  # of all slots with their types, so that a provider gets any index in one small read
COMMITMENT_BYTES = 32
MODEL_ID_BYTES = (0, 1, 8)  # none, built in, trained

_NEWER = "upgrade blindpress; if it is up to date, the file is damaged"


_ESTIMATES, _KEPT = 0x40, 0x80  # beside the floor's measure, above the length of the model's id
_ATTACHMENTS = 0x04  # from format 3. No model's id has a length with this bit


class Kept(NamedTuple):
    """Of a file that ends with its source's own bytes: how many layers may come before those."""

    thumbnail: int
    lossy: int


@dataclass(frozen=True)
class Header:
    scheme: str
    shape: Shape
    model_id: bytes
    floor: Floor
    slots: tuple[bytes, ...] = ()  # each starts with its type
    commitment: bytes = b""  # present when there are several slots
    version: int = VERSION
    estimates: bool = False  # whether each lossy layer has a quality and a side
    kept: Kept | None = None
    attachments: int = 0  # their sealed length, if the source had any

    @property
    def scrambled(self) -> bool:
        """Whether the provider does the coding."""
        return self.scheme != SEALED

    @property
    def holds_model(self) -> bool:
        """A sealed model has no shape, and its own id."""
        return bool(self.model_id) and not self.shape.pixels

    def to_bytes(self) -> bytes:
        shape = self.shape
        kinds = SCHEMES.index(self.scheme) << 4 | DEPTHS.index((shape.bits, shape.signed))
        dimensions = b"".join(map(varint, shape.dimensions)) if shape.bits else b""
        keys = bytes([len(self.slots)]) + b"".join(self.slots) + self.commitment
        flags = len(self.model_id) | self.floor.measure << 4 | _ESTIMATES * self.estimates | _KEPT * bool(self.kept)
        if self.attachments:
            flags |= _ATTACHMENTS
        fields = bytes([flags]) + self.model_id + bytes([int(self.floor.value), *(self.kept or ())])
        if self.attachments:
            fields += varint(self.attachments)
        return MAGIC + bytes([self.version, kinds]) + dimensions + fields + keys

    @classmethod
    def read(cls, reader: Reader) -> Self:
        if reader.remaining < len(MAGIC) or reader.take(len(MAGIC)) != MAGIC:
            raise DamagedError("not a blindpress file", "give a file that blindpress encrypt wrote")
        if not 1 <= (version := reader.byte()) <= VERSION:
            raise Error(f"format version {version} is unknown", _NEWER)
        scheme, depth = divmod(reader.byte(), 16)
        if scheme >= len(SCHEMES) or depth >= len(DEPTHS):
            raise Error("the file's scheme or sample type is unknown", _NEWER)
        shape = _read_shape(reader, *DEPTHS[depth]) if depth else Shape()
        flags = reader.byte()
        if (flags >> 4 and version == 1) or flags >> 4 & 3 > max(Measure):
            raise DamagedError("the header is damaged")
        has_attachments = version >= 3 and bool(flags & _ATTACHMENTS)
        if has_attachments:
            flags -= _ATTACHMENTS
        model_id = bytes(reader.take(flags & 15))
        floor = Floor(reader.byte(), Measure(flags >> 4 & 3))
        kept = Kept(*reader.take(2)) if flags & _KEPT else None
        attachments = reader.varint() if has_attachments else 0
        count = limits.check("recipients", reader.byte(), limits.RECIPIENTS)
        if (
            not count
            or len(model_id) not in MODEL_ID_BYTES
            or (scheme and not depth)
            or (flags >= _ESTIMATES and (scheme or not depth))
            or (kept and kept.thumbnail > kept.lossy)
            or (has_attachments and (scheme or not depth or attachments < TAG_BYTES))
        ):
            raise DamagedError("the header is damaged")
        slots = tuple(_read_slots(reader, count))
        commitment = bytes(reader.take(COMMITMENT_BYTES if count > 1 else 0))
        estimates = bool(flags & _ESTIMATES)
        return cls(SCHEMES[scheme], shape, model_id, floor, slots, commitment, version, estimates, kept, attachments)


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
