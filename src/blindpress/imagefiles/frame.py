"""What the readers of image files give, and what the writers take."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.errors import DamagedImageError, ImageError
from blindpress.format.shape import Shape
from blindpress.imagefiles import memory
from blindpress.imagefiles.metadata.pages import Page

Pixels = NDArray[Any]  # (height, width, channels); integers of 8 or 16 bits


@dataclass(frozen=True)
class ImageFrame:
    """One frame's pixels, and the page that describes them."""

    pixels: Pixels
    page: Page

    @classmethod
    def of(cls, pixels: Pixels, **fields: Any) -> "ImageFrame":
        """`pixels` may lack the channel axis. `fields` are those of a page; None leaves one out."""
        pixels = np.atleast_3d(pixels)
        given = {name: value for name, value in fields.items() if value is not None}
        return cls(pixels, replace(Page.plain(*pixels.shape), **given))

    def changed(self, pixels: Pixels | None = None, **fields: Any) -> "ImageFrame":
        pixels = self.pixels if pixels is None else pixels
        height, width, channels = pixels.shape
        return ImageFrame(pixels, replace(self.page, height=height, width=width, channels=channels, **fields))


@dataclass(frozen=True)
class Document:
    """An image file's content."""

    frames: list[ImageFrame]
    rebuildable: bool = False  # the frames hold every sample, chunk and tag of the file
    padding: tuple[int, int] | None = None  # samples from the first value to the second are not part of the picture
    block: NDArray[Any] | None = None  # the frames' pixels as one array, if they are that already


def check_size(height: int, width: int, channels: int = 1, frames: int = 1) -> None:
    """Call this with what a header says, before decoding."""
    if min(frames, height, width, channels) < 1:
        raise ImageError("it has no pixels")
    memory.expect(Shape(frames, height, width, channels).pixels * channels)


def cut_off() -> DamagedImageError:
    return DamagedImageError("the image is cut off")


def animated() -> ImageError:
    return ImageError("it is an animation")


def scaled(pixels: Pixels, low: int, high: int, dtype: type[np.uint8 | np.uint16]) -> Pixels:
    """`pixels`, with `low` taken to zero and `high` to the largest value of `dtype`."""
    values = np.arange(1 << 8 * pixels.itemsize).astype(pixels.dtype).astype(np.int64)
    top, span = np.iinfo(dtype).max, max(high - low, 1)
    table = ((np.clip(values - low, 0, span) * top + span // 2) // span).astype(dtype)
    return table[pixels.view(f"u{pixels.itemsize}")]


def with_white(pixels: Pixels, white: int, **fields: Any) -> ImageFrame:
    """A frame whose full brightness is `white`. Up to 8 bits are spread over 8; deeper samples keep their values."""
    if pixels.dtype.kind == "i" or white == np.iinfo(pixels.dtype).max:
        return ImageFrame.of(pixels, **fields)
    if white <= 255:
        return ImageFrame.of(scaled(pixels, 0, white, np.uint8), **fields)
    return ImageFrame.of(pixels, white=white, **fields)
