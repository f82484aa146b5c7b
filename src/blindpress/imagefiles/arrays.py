"""NumPy arrays as pictures."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.errors import ImageError
from blindpress.imagefiles.frame import Document, Frame, check_size
from blindpress.imagefiles.metadata.pages import Page, malformed
from blindpress.imagefiles.picture import Picture, assemble

_DTYPE = re.compile(rb"\|b1|\|[iu]1|[<>][iu][248]")
_NARROW = (np.uint8, np.int8, np.uint16, np.int16)


def picture_of(array: NDArray[Any]) -> Picture:
    if array.ndim not in (2, 3):
        raise ImageError(f"an image has the shape (H, W) or (H, W, C), not {array.shape}")
    check_size(*array.shape)
    pixels = _narrowed(array)
    dtype = b"" if array.dtype == pixels.dtype else array.dtype.str.encode()
    frame = Frame.of(pixels, dtype=dtype, channel_axis=int(array.shape[2:] == (1,)))
    picture = assemble(Document([frame], rebuildable=True), source=0)
    # An error of half the range flips a bool, and then counts as one of the whole range.
    return replace(picture, peak=picture.peak / 2) if array.dtype == bool else picture


def array_of(frames: list[Frame]) -> NDArray[Any]:
    """(H, W) or (H, W, C), after an axis of frames if there are several. Smaller pages are padded with zeros."""
    stack = frames[0].pixels[None]
    if len(frames) > 1:
        height, width, channels = map(max, zip(*(frame.pixels.shape for frame in frames), strict=True))
        check_size(height, width, channels, len(frames))
        stack = np.zeros((len(frames), height, width, channels), np.result_type(*{f.pixels.dtype for f in frames}))
        for padded, frame in zip(stack, frames, strict=True):
            rows, columns, filled = frame.pixels.shape
            padded[:rows, :columns, : filled if filled > 1 else channels] = frame.pixels
    page = frames[0].page
    if stack.shape[3] == 1 and not page.channel_axis:
        stack = stack[..., 0]
    return _widened(stack if len(frames) > 1 else stack[0], page)


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype == bool:
        return np.where(array, np.uint8(255), np.uint8(0))
    if array.dtype.kind not in "iu":
        raise ImageError(f"the samples are {array.dtype}, not integers", "scale them to uint8 or uint16")
    if array.itemsize <= 2:
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    low, high = int(array.min()), int(array.max())
    for kind in _NARROW:
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
            return array.astype(kind)
    raise ImageError(f"samples from {low} to {high} don't fit in 16 bits", "scale them to uint16 or int16")


def _widened(pixels: NDArray[Any], page: Page) -> NDArray[Any]:
    if page.dtype and not _DTYPE.fullmatch(page.dtype):
        raise malformed("dtype")
    if page.dtype == b"|b1":
        pixels = pixels > 127
    return np.require(pixels, page.dtype.decode() or None, ["C", "W"])
