"""The layers of a scrambled file, before and after the provider codes it. docs/format/scrambled.md specifies them."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Self

import numpy as np

from blindpress.codec.models.model import Model
from blindpress.codec.patchwise import coder_named
from blindpress.codec.patchwise.coder import LONGEST_SIGNAL, Array, Curve, SignalCoder
from blindpress.codec.patchwise.interleaving import PIECES
from blindpress.codec.patchwise.patches import Tiling
from blindpress.errors import DamagedError, ModelError, UsageError
from blindpress.format.container import Index
from blindpress.format.wire import Buffer, Reader, counted

CRC_BYTES = 4
MAC_BYTES = 16
STANDS_FOR = "stands_for"  # the setting in which a provider's model names the owner's
_MALFORMED = "the scrambled file is malformed"
_GET_MODEL = "give compress the model that its owner wrote with blindpress share"


@dataclass(frozen=True)
class Ciphertext:
    """What follows the sealed part in a file that is not yet coded."""

    tiling: Tiling
    peak: float
    thumbnail: Curve  # encrypted
    signals: Array  # int16 or int32, in the shape of the tiling's grid
    model: Buffer  # the provider's; empty if it was given apart
    ending: Buffer  # encrypted: the exact means, or the source's bytes

    def to_bytes(self) -> bytes:
        numbers = np.r_[self.peak, self.thumbnail.errors].astype("<f8").tobytes()
        sizes = bytes([self.tiling.side, self.signals.itemsize, len(self.thumbnail.errors) - 1])
        signals = self.signals.astype(self.signals.dtype.newbyteorder("<"), order="C", copy=False).data
        parts = sizes, numbers, self.thumbnail.stream, signals, counted(self.model), counted(self.ending)
        return b"".join(parts)

    @classmethod
    def parse(cls, index: Index, content: Buffer) -> Self:
        """From what `split_layers` gives."""
        reader = Reader(content)
        side, width, pieces = reader.take(3)
        if not 4 <= side**2 <= LONGEST_SIGNAL or width not in (2, 4) or pieces >= len(PIECES):
            raise DamagedError(_MALFORMED)
        numbers = np.frombuffer(reader.take(8 * (pieces + 2)), "<f8")
        if not (1 <= numbers[0] <= 1 << 16 and ((numbers >= 0) & (numbers < 1e30)).all()):
            raise DamagedError(_MALFORMED)
        thumbnail = Curve(bytes(reader.take(PIECES[pieces])), np.array(PIECES[: pieces + 1]), numbers[1:])
        tiling = Tiling(index.header.shape, side)
        signals = np.frombuffer(reader.take(width * math.prod(tiling.grid)), f"<i{width}").reshape(tiling.grid)
        found = cls(tiling, float(numbers[0]), thumbnail, signals, reader.counted(), reader.counted())
        if reader.remaining != MAC_BYTES:
            raise DamagedError(_MALFORMED)
        return found

    def model_for(self, index: Index, given: Model | bytes | None) -> Model:
        """The file's own model or else the one `given`, which may be the provider's or the owner's."""
        model = check_model(index, bytes(self.model) or given)
        if coder_of(model).signal_length(model) != self.tiling.side**2:
            raise ModelError("the model is for patches of another size", _GET_MODEL)
        return model


def check_model(index: Index, model: Model | bytes | None) -> Model:
    """`model`, if it is the file's, or the provider's part of that."""
    needed = index.header.model_id.hex()
    if model is None:
        raise ModelError(f"the file embeds no model, and needs the provider's model for {needed}", _GET_MODEL)
    if isinstance(model, bytes):
        model = _parsed(model)
    if not isinstance(model, Model):
        raise UsageError(f"expected a Model or its bytes, not {type(model).__name__}", "read the model's file first")
    if (found := model.settings.get(STANDS_FOR) or model.id.hex()) != needed:
        raise ModelError(f"the file needs the provider's model for {needed}, not for {found!r:.18}", _GET_MODEL)
    return model


def coder_of(model: Model) -> SignalCoder:
    """A scrambled scheme's chain has one stage."""
    return coder_named(",".join(model.stages))


def join_layers(sealed: Buffer, contents: Sequence[Buffer], marks: Sequence[int]) -> list[bytes]:
    """The first layer starts with the owner's sealed part, and each ends with a CRC of the rest."""
    return [
        b"".join([b"" if number else counted(sealed), content, _crc(content, number, mark)])
        for number, mark, content in zip(count(), marks, contents)
    ]


def sealed_part(first_layer: Buffer) -> memoryview:
    return Reader(first_layer).counted()


def split_layers(index: Index, layers: Sequence[Buffer]) -> list[memoryview]:
    """Each layer's content, checked against its CRC."""
    contents = []
    for number, layer in enumerate(layers):
        reader = Reader(layer)
        if number == 0:
            reader.counted()
        contents.append(reader.take(max(reader.remaining - CRC_BYTES, 0)))
        if reader.rest() != _crc(contents[-1], number, index.marks[number]):
            salvage = ", or keep its earlier layers with decrypt --salvage" * (number > 0)
            raise DamagedError(f"layer {number + 1} is damaged", f"restore the file from another copy{salvage}")
    return contents


def _crc(content: Buffer, number: int, mark: int) -> bytes:
    return zlib.crc32(content, zlib.crc32(bytes([number, mark]))).to_bytes(CRC_BYTES, "little")


@lru_cache(maxsize=2)
def _parsed(data: bytes) -> Model:
    """The files of a folder share a model, and so its Gram matrix."""
    try:
        return Model.from_bytes(data)
    except ModelError:
        raise ModelError("the provider's model is damaged, or is not one", _GET_MODEL) from None
