"""From frames to the one block of samples that the coder takes, and back."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.samples import Samples
from blindpress.errors import ImageError
from blindpress.format import marks
from blindpress.imagefiles.frame import Document, Frame, Pixels, check_size
from blindpress.imagefiles.metadata import exact_values, pages
from blindpress.imagefiles.metadata.pages import SAMPLE_OFFSET, Metadata, Page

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


def assemble(document: Document, source: int, floor: int = marks.NO_FLOOR) -> Picture:
    samples = _stacked(document.frames)
    frames = [_pinned(_typed(frame, samples), document.padding) for frame in document.frames]
    peak, full = 255, 0
    if samples.dtype != np.uint8 or frames[0].page.dicom:
        counts = _histogram(frames)
        real = _without_padding(counts, document.padding)
        low, high = _range(real)
        if all(frame.pixels.itemsize > 1 for frame in frames):
            darkest, brightest = _range(real, outliers=_outliers_among(int(real.sum())))
            peak, full = max(peak, brightest - darkest), high - low
        bounded = [frame.changed(low=low, high=high) for frame in frames]
        if document.padding and not all(np.array_equal(_settled(f.pixels, f.page), f.pixels) for f in bounded):
            low, high = _range(counts)  # some padding is not pinned, and must not be clipped
            bounded = [frame.changed(low=low, high=high) for frame in frames]
        frames = bounded
    # All of a frame's error may lie in the part of it that its page fills.
    scale = (min(_filled(frame.page, samples) for frame in frames) / samples[0].size) ** 0.5
    described = pages.encode(Metadata(source, document.rebuildable, [frame.page for frame in frames]), samples.shape)
    return Picture(samples, described, peak * scale, document.rebuildable, floor, full * scale)


def take_apart(samples: Samples, pages: list[Page], *, whole: bool) -> list[Frame]:
    """The frames that `assemble` was given, as nearly as `samples` allow."""
    frames = []
    for padded, page in zip(samples, pages, strict=True):
        pixels = padded[: page.height, : page.width]
        if _is_tripled(page, samples):
            pixels = ((pixels.sum(axis=2, keepdims=True, dtype=np.int32) + 1) // 3).astype(pixels.dtype)
        pixels = pixels[..., : page.channels]
        if page.dtype in (b"|u1", b"|i1"):
            kind = np.iinfo(page.dtype.decode())
            pixels, page = pixels.astype(np.int32).clip(kind.min, kind.max).astype(kind.dtype), replace(page, dtype=b"")
        frames.append(Frame(pixels if whole else _settled(pixels, page), page))
    return frames


def _stacked(frames: list[Frame]) -> Samples:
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
        padded[:] = np.pad(frame.pixels, [(0, gap) for gap in np.subtract(padded.shape, frame.pixels.shape)], "edge")
    return samples


def _typed(frame: Frame, samples: Samples) -> Frame:
    own = frame.pixels.dtype
    return frame if own == samples.dtype else frame.changed(dtype=own.str.encode())


def _is_tripled(page: Page, samples: Samples) -> bool:
    """A grey page among colour ones fills all three channels, and is their mean."""
    return (page.channels, samples.shape[3]) == (1, 3)


def _filled(page: Page, samples: Samples) -> int:
    """How many of its frame's samples a page is made from."""
    return page.height * page.width * (3 if _is_tripled(page, samples) else page.channels)


def _pinned(frame: Frame, padding: tuple[int, int] | None) -> Frame:
    pixels, page = frame.pixels, frame.page
    if page.alpha:
        opaque = page.white or np.iinfo(pixels.dtype).max
        return Frame(pixels, replace(page, pins=exact_values.find(pixels, page.colour.channels, (0, opaque))))
    if padding:
        return Frame(pixels, replace(page, pins=exact_values.find(pixels, 0, sorted(set(padding)))))
    return frame


def _without_alpha(pixels: Pixels, page: Page) -> list[Pixels]:
    """Views of the other channels."""
    colours = page.colour.channels
    parts = [pixels[..., :colours], pixels[..., colours + 1 :]] if page.alpha else [pixels]
    return [part for part in parts if part.size]


def _histogram(frames: list[Frame]) -> NDArray[np.int64]:
    """How many samples, other than alpha, have each value from -SAMPLE_OFFSET up."""
    counts = np.zeros(SAMPLE_OFFSET + 65536, np.int64)
    for frame in frames:
        for part in _without_alpha(frame.pixels, frame.page):
            for rows in np.array_split(part, part.size // _COUNTED_AT_ONCE + 1):
                np.add.at(counts, rows.ravel(), 1)  # Negative values count from the end.
    return np.roll(counts, SAMPLE_OFFSET)


def _without_padding(counts: NDArray[np.int64], padding: tuple[int, int] | None) -> NDArray[np.int64]:
    """Unless there is nothing else."""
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


def _settled(pixels: Pixels, page: Page) -> Pixels:
    """A lossy picture, put right where the metadata knows better."""
    kind = np.iinfo(pixels.dtype)
    low, high = (min(max(end, kind.min), kind.max) for end in (page.low, page.high))
    if (low, high) == (kind.min, kind.max) and not page.pins:
        return pixels
    pixels = pixels.copy()
    for part in _without_alpha(pixels, page):
        np.clip(part, low, high, out=part)
    exact_values.apply(page.pins, pixels)
    return pixels
