"""From frames to the one block of samples that the coder takes, and back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.samples import Samples
from blindpress.errors import ImageError
from blindpress.format import marks
from blindpress.format.attachments import Attachment
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, check_size
from blindpress.imagefiles.metadata import exact_values, pages
from blindpress.imagefiles.metadata.pages import SAMPLE_OFFSET, Colour, Metadata, Page

_COUNTED_AT_ONCE = 1 << 20  # samples


@dataclass(frozen=True)
class Picture:
    """An image as the coder takes it."""

    samples: Samples  # as stored: not turned upright
    metadata: bytes
    peak: float  # of the PSNR in the marks
    rebuildable: bool  # the samples and the metadata give the source back
    floor: int  # the mark of the default floor
    full_peak: float = 0  # the peak with outliers counted, which format 1's marks use, if it is higher
    visual: bool = False  # whether its bits are ordered for the eye by default, as those of colour pictures are
    attachments: Sequence[Attachment] = ()


def assemble(document: Document, source: int, floor: int = marks.NO_FLOOR) -> Picture:
    samples = _stacked(document.frames) if document.block is None else np.ascontiguousarray(document.block)
    frames = [_with_masks(_typed(frame, samples), document.padding) for frame in document.frames]
    peak, full = 255, 0
    if samples.dtype != np.uint8 or frames[0].page.dicom:
        counts = _histogram(frames)
        real = _without_padding(counts, document.padding)
        low, high = _range(real)
        if all(frame.pixels.itemsize > 1 for frame in frames):
            darkest, brightest = _range(real, outliers=_outliers_among(int(real.sum())))
            peak, full = max(peak, brightest - darkest), high - low
        bounded = [frame.changed(low=low, high=high) for frame in frames]
        if document.padding and not all(np.array_equal(settled(f.pixels, f.page), f.pixels) for f in bounded):
            low, high = _range(counts)  # some padding is not masked, and must not be clipped
            bounded = [frame.changed(low=low, high=high) for frame in frames]
        frames = bounded
    # A page may be smaller than its frame and hold all of the frame's error. A lower peak keeps the marks true then.
    scale = (min(_filled(frame.page, samples) for frame in frames) / samples[0].size) ** 0.5
    described = pages.encode(Metadata(source, document.rebuildable, [frame.page for frame in frames]), samples.shape)
    visual = all(map(_is_colour_picture, frames))
    return Picture(samples, described, peak * scale, document.rebuildable, floor, full * scale, visual)


def take_apart(samples: Samples, pages: list[Page]) -> list[ImageFrame]:
    """The frames that `assemble` was given, from the exact samples."""
    return [own_channels(block[: page.height, : page.width], page) for block, page in zip(samples, pages, strict=True)]


def own_channels(pixels: Pixels, page: Page) -> ImageFrame:
    """Some of a frame of the block, with the channels and the type that its page had."""
    if _is_tripled(page, pixels.shape[2]):
        pixels = ((pixels.sum(axis=2, keepdims=True, dtype=np.int32) + 1) // 3).astype(pixels.dtype)
    pixels = pixels[..., : page.channels]
    if page.dtype in (b"|u1", b"|i1"):
        kind = np.iinfo(page.dtype.decode())
        pixels, page = pixels.astype(np.int32).clip(kind.min, kind.max).astype(kind.dtype), replace(page, dtype=b"")
    return ImageFrame(pixels, page)


def settled(pixels: Pixels, page: Page, edges: Sequence[NDArray[np.float64]] = ()) -> Pixels:
    """Inexact pixels, clipped to the page's range and with its exact-value masks applied.

    Unless they are all of the page at full size, `edges` are those of their rows and their columns on it.
    """
    kind = np.iinfo(pixels.dtype)
    low, high = (min(max(end, kind.min), kind.max) for end in (page.low, page.high))
    if (low, high) == (kind.min, kind.max) and not page.masks:
        return pixels
    pixels = pixels.copy()
    for part in _without_alpha(pixels, page) if (low, high) != (kind.min, kind.max) else ():
        np.clip(part, low, high, out=part)
    exact_values.apply(page, pixels, edges or [np.arange(side + 1.0) for side in pixels.shape[:2]])
    return pixels


def _is_colour_picture(frame: ImageFrame) -> bool:
    page = frame.page
    is_rgb = page.colour == Colour.RGB and page.channels == 3 + bool(page.alpha)
    return is_rgb and frame.pixels.dtype.kind == "u" and not page.dicom


def _stacked(frames: list[ImageFrame]) -> Samples:
    """Smaller pages repeat their last row, column and channel. Shallower ones keep their values."""
    dtype = np.result_type(*{frame.pixels.dtype for frame in frames})
    if dtype.itemsize > 2:
        raise ImageError("some of its pages are signed, and others fill 16 bits")
    height, width, channels = map(max, zip(*(frame.pixels.shape for frame in frames), strict=True))
    check_size(height, width, channels, len(frames))
    if len(frames) == 1:
        return frames[0].pixels.ravel().reshape(1, height, width, channels)  # a copy only if it is not in C order
    samples = np.empty((len(frames), height, width, channels), dtype)
    for padded, frame in zip(samples, frames, strict=True):
        gaps = [(0, side - own) for side, own in zip(padded.shape, frame.pixels.shape, strict=True)]
        padded[:] = frame.pixels if frame.pixels.shape == padded.shape else np.pad(frame.pixels, gaps, "edge")
    return samples


def _typed(frame: ImageFrame, samples: Samples) -> ImageFrame:
    own = frame.pixels.dtype
    return frame if own == samples.dtype else frame.changed(dtype=own.str.encode())


def _is_tripled(page: Page, channels: int) -> bool:
    """A grey page among colour ones fills all three channels, and is their mean."""
    return (page.channels, channels) == (1, 3)


def _filled(page: Page, samples: Samples) -> int:
    """How many of its frame's samples a page is made from."""
    return page.height * page.width * (3 if _is_tripled(page, samples.shape[3]) else page.channels)


def _with_masks(frame: ImageFrame, padding: tuple[int, int] | None) -> ImageFrame:
    pixels, page = frame.pixels, frame.page
    if page.alpha:
        opaque = page.white or np.iinfo(pixels.dtype).max
        return ImageFrame(pixels, replace(page, masks=exact_values.find(pixels, page.colour.channels, (0, opaque))))
    if padding:
        return ImageFrame(pixels, replace(page, masks=exact_values.find(pixels, 0, sorted(set(padding)))))
    return frame


def _without_alpha(pixels: Pixels, page: Page) -> list[Pixels]:
    """Views of the other channels."""
    colours = page.colour.channels
    parts = [pixels[..., :colours], pixels[..., colours + 1 :]] if page.alpha else [pixels]
    return [part for part in parts if part.size]


def _histogram(frames: list[ImageFrame]) -> NDArray[np.int64]:
    """How many samples, other than alpha, have each value from -SAMPLE_OFFSET up."""
    counts = np.zeros(SAMPLE_OFFSET + 65536, np.int64)
    for frame in frames:
        for part in _without_alpha(frame.pixels, frame.page):
            for rows in np.array_split(part, part.size // _COUNTED_AT_ONCE + 1):
                np.add.at(counts, rows.ravel(), 1)  # Negative values count from the end.
    return np.roll(counts, SAMPLE_OFFSET)


def _without_padding(counts: NDArray[np.int64], padding: tuple[int, int] | None) -> NDArray[np.int64]:
    """The histogram without the padding's values, unless the picture is all padding."""
    real = counts.copy()
    if padding:
        real[padding[0] + SAMPLE_OFFSET : padding[1] + SAMPLE_OFFSET + 1] = 0
    return real if real.any() else counts


def _outliers_among(samples: int) -> int:
    """How many at each end are left out of the peak. One hot pixel would otherwise make any error look small."""
    return min(samples // 1000 + 10, samples // 20)


def _range(counts: NDArray[np.int64], outliers: int = 0) -> tuple[int, int]:
    """The lowest and the highest value of a histogram, but for so many samples at each end."""
    up_to = counts.cumsum()
    low, high = np.searchsorted(up_to, [outliers + 1, up_to[-1] - outliers]) - SAMPLE_OFFSET
    return int(low), int(high)
