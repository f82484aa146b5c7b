"""NumPy arrays as pictures."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.samples import Samples
from blindpress.errors import ImageError, UsageError
from blindpress.format import limits
from blindpress.imagefiles import convert
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, check_size
from blindpress.imagefiles.metadata.pages import Page, malformed
from blindpress.imagefiles.picture import Picture, assemble, own_channels
from blindpress.imagefiles.rendition import Rendition

if TYPE_CHECKING:
    from PIL import Image

_DTYPE = re.compile(rb"\|b1|\|[iu]1|[<>][iu][248]")
_NARROW = (np.uint8, np.int8, np.uint16, np.int16)


def tags_of(image: object) -> dict[str, Any]:
    """The fields of a page, if it is a Pillow image."""
    if not hasattr(image, "getexif"):
        return {}
    from blindpress.imagefiles.formats import pillow

    image = cast("Image.Image", image)
    fields = pillow.fields_of(image)
    if isinstance(fields["xmp"], str):
        fields["xmp"] = fields["xmp"].encode()
    colours = b"RGB " if image.mode.startswith("RGB") else b"GRAY"
    if (fields["icc"] or b"")[16:20] != colours:  # Pillow keeps the profile of an image that it has converted.
        fields["icc"] = None
    return fields


def picture_of(array: NDArray[Any], **tags: Any) -> Picture:
    if array.ndim not in (2, 3, 4):
        raise ImageError(f"an image has the shape (H, W), (H, W, C) or (frames, H, W, C), not {array.shape}")
    stack = array if array.ndim == 4 else np.atleast_3d(array)[None]
    if array.dtype.kind in "biu" and stack.shape[3] > limits.CHANNELS:
        raise _too_many_channels(array.shape)
    count, height, width, channels = stack.shape
    check_size(height, width, channels, count)
    block = _narrowed(stack)
    page = ImageFrame.of(
        block[0],
        dtype=b"" if array.dtype == block.dtype else array.dtype.str.encode(),
        channel_axis=int(array.ndim > 2 and array.shape[-1] == 1),
        frame_axis=int(array.ndim == 4 and len(array) == 1),
        **tags,
    ).page
    picture = assemble(Document([ImageFrame(pixels, page) for pixels in block], True, block=block), source=0)
    # An error of half the range flips a bool, and then counts as one of the whole range.
    return replace(picture, peak=picture.peak / 2) if array.dtype == bool else picture


def array_of(rendition: Rendition, samples: Samples, *, whole: bool) -> NDArray[Any]:
    """The rendition, upright. Where pages differ, it has room for any, and smaller ones are padded with zeros."""
    pages = rendition.described.pages
    channels = max(page.channels for page in pages)
    dtype = np.result_type(*{own_channels(samples[0, :1, :1], page).pixels.dtype for page in set(pages)})
    height, width = rendition.size_of(rendition.box)
    check_size(height, width, channels, len(rendition.order))
    frames = (convert.turned(frame).pixels if frame else None for frame in rendition.draw(samples, whole=whole))
    stack = _padded(frames, (len(rendition.order), height, width, channels), dtype)[
        :, :: rendition.steps[0], :: rendition.steps[1]
    ]
    if channels == 1 and not pages[0].channel_axis:
        stack = stack[..., 0]
    return _widened(stack if rendition.is_stack else stack[0], pages[0])


def _padded(frames: Iterable[Pixels | None], shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    stack = np.zeros(shape, dtype)
    for number, pixels in enumerate(frames):
        if pixels is None:
            continue
        if (1, *pixels.shape) == shape and pixels.dtype == dtype:
            return pixels[None]
        rows, columns, filled = pixels.shape
        stack[number, :rows, :columns, : filled if filled > 1 else None] = pixels
    return stack


def _too_many_channels(shape: tuple[int, ...]) -> UsageError:
    said = f"an array of shape {shape} would have {shape[-1]} channels, and the limit is {limits.CHANNELS}"
    first = "if the channels come first, give np.moveaxis(array, -3, -1)"
    stack = "for a stack of grey frames, give array[..., None], which is (frames, H, W, 1)"
    return UsageError(said, f"{stack}; {first}" if len(shape) == 3 else f"a stack is (frames, H, W, C); {first}")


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
