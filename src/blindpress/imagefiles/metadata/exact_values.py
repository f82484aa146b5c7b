"""Samples that must keep their value however far a picture is shrunk: clear and opaque areas, and padding.

Setting a sample to its true value only lowers the error, so the quality marks stay sure.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from blindpress.format.deflate import inflate
from blindpress.format.wire import Reader, counted, varint
from blindpress.imagefiles.frame import Pixels
from blindpress.imagefiles.metadata.pages import SAMPLE_OFFSET, deflate, malformed

MOST_PINS = 4


def find(pixels: Pixels, channel: int, values: Iterable[int]) -> bytes:
    """Pins for the samples of `channel` that have one of `values`."""
    masks = ((value, pixels[..., channel] == value) for value in values)
    return b"".join(
        varint(channel) + varint(value + SAMPLE_OFFSET) + _coded(mask) for value, mask in masks if mask.any()
    )


def apply(pins: bytes, pixels: Pixels) -> None:
    """Set the pinned samples, in place."""
    height, width, channels = pixels.shape
    kind, reader = np.iinfo(pixels.dtype), Reader(pins)
    for _ in range(MOST_PINS):
        if not reader.remaining:
            break
        channel, value, halvings = reader.varint(), reader.varint() - SAMPLE_OFFSET, reader.byte()
        if channel >= channels or not kind.min <= value <= kind.max or halvings > 30:
            raise malformed("pins")
        rows, columns = np.arange(height) >> halvings, np.arange(width) >> halvings
        mask = _decoded(reader.counted(), int(rows[-1]) + 1, int(columns[-1]) + 1)
        np.copyto(pixels[..., channel], value, where=mask[np.ix_(rows, columns)] if halvings else mask)
    if reader.remaining:
        raise malformed("too many pins")


def _coded(mask: NDArray[np.bool_]) -> bytes:
    """A speckled mask would crowd the first layer, so it is coarsened until it is small: that keeps its areas."""
    budget, halvings = max(4096, mask.size // 64), 0
    while True:
        rows = np.packbits(mask, axis=1)
        rows[1:] ^= rows[:-1].copy()
        coded = deflate(rows.tobytes())
        if len(coded) <= budget:
            return bytes([halvings]) + counted(coded)
        mask = np.pad(mask, [(0, side % 2) for side in mask.shape], constant_values=True)
        mask = mask[::2, ::2] & mask[1::2, ::2] & mask[::2, 1::2] & mask[1::2, 1::2]
        halvings += 1


def _decoded(coded: memoryview, height: int, width: int) -> NDArray[np.bool_]:
    size = height * -(-width // 8)
    plain = b"".join(inflate([coded], size, "a mask in the image's metadata"))
    if len(plain) != size:
        raise malformed("a mask of the wrong size")
    rows = np.bitwise_xor.accumulate(np.frombuffer(plain, np.uint8).reshape(height, -1))
    return np.unpackbits(rows, axis=1, count=width).view(bool)
