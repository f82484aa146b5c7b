"""Exact-value masks: samples that keep their value however far a picture is shrunk, as clear areas and padding do.

Setting a sample to its true value only lowers the error, so the quality marks stay sure.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from blindpress.format.deflate import inflate
from blindpress.format.wire import Reader, counted, varint
from blindpress.imagefiles.frame import Pixels
from blindpress.imagefiles.metadata.pages import SAMPLE_OFFSET, Page, deflate, malformed

MOST_MASKS = 4


def find(pixels: Pixels, channel: int, values: Iterable[int]) -> bytes:
    """Masks of the samples of `channel` that have one of `values`."""
    masks = ((value, pixels[..., channel] == value) for value in values)
    return b"".join(
        varint(channel) + varint(value + SAMPLE_OFFSET) + _coded(mask) for value, mask in masks if mask.any()
    )


def apply(page: Page, pixels: Pixels, edges: Sequence[NDArray[np.float64]]) -> None:
    """Set the masked samples, in place. `edges` are those of the rows and the columns of `pixels`, on the page.

    A resized pixel is set only if all that it covers is masked.
    """
    kind, reader = np.iinfo(pixels.dtype), Reader(page.masks)
    for _ in range(MOST_MASKS):
        if not reader.remaining:
            break
        channel, value, halvings = reader.varint(), reader.varint() - SAMPLE_OFFSET, reader.byte()
        if channel >= pixels.shape[2] or not kind.min <= value <= kind.max or halvings > 30:
            raise malformed("an exact-value mask")
        height, width = (-(-side >> halvings) for side in (page.height, page.width))
        rows = _covered(_decoded(reader.counted(), height, width), edges[0] / 2**halvings, axis=0)
        mask = _covered(np.unpackbits(rows, axis=1), edges[1] / 2**halvings, axis=1)
        np.copyto(pixels[..., channel], value, where=mask.view(bool))
    if reader.remaining:
        raise malformed("too many exact-value masks")


def _coded(mask: NDArray[np.bool_]) -> bytes:
    """A speckled mask would make the first layer large. It is halved until it is small, which keeps its solid areas."""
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


def _decoded(coded: memoryview, height: int, width: int) -> NDArray[np.uint8]:
    """Rows of packed bits."""
    size = height * -(-width // 8)
    plain = b"".join(inflate([coded], size, "a mask in the image's metadata"))
    if len(plain) != size:
        raise malformed("a mask of the wrong size")
    return np.bitwise_xor.accumulate(np.frombuffer(plain, np.uint8).reshape(height, -1))


def _covered(mask: NDArray[np.uint8], edges: NDArray[np.float64], axis: int) -> NDArray[np.uint8]:
    """Along `axis`, the AND of all that lies between each edge and the next."""
    firsts, lasts = np.floor(edges[:-1]).astype(np.intp), np.ceil(edges[1:]).astype(np.intp) - 1
    if np.array_equal(firsts, lasts):
        return mask.take(firsts, axis)
    reached = mask[: lasts[-1] + 1] if axis == 0 else mask[:, : lasts[-1] + 1]
    return np.bitwise_and.reduceat(reached, firsts, axis) & mask.take(lasts, axis)
