"""From frames to the one block of samples that the coder takes, and back."""

import math
from dataclasses import dataclass, replace

import numpy as np

from blindpress.codec.stage import Samples
from blindpress.errors import ImageError
from blindpress.format import marks
from blindpress.owner.images import metadata, pins
from blindpress.owner.images.frame import Document, Frame, Pixels, check_size
from blindpress.owner.images.metadata import Metadata, Page


@dataclass(frozen=True)
class Picture:
    """An image as the coder takes it."""

    samples: Samples  # as stored: not turned upright
    metadata: bytes
    peak: float  # of the PSNR in the marks
    rebuildable: bool  # the samples and the metadata give the source back
    floor: int  # the mark of the default floor


def assemble(document: Document, source: int, floor: int = marks.NO_FLOOR) -> Picture:
    samples = _stacked(document.frames)
    frames = [_pinned(frame, document.padding) for frame in document.frames]
    peak = 255.0
    if samples.dtype != np.uint8 or frames[0].page.dicom:
        low, high = _range(frames, document.padding)
        peak = max(peak, high - low)
        bounded = [frame.changed(low=low, high=high) for frame in frames]
        if document.padding and not all(np.array_equal(_settled(f.pixels, f.page), f.pixels) for f in bounded):
            low, high = _range(frames, None)  # some padding is not pinned, and must not be clipped
            bounded = [frame.changed(low=low, high=high) for frame in frames]
        frames = bounded
    # All of a frame's error may lie in the part of it that its page fills.
    share = min(frame.page.height * frame.page.width for frame in frames) / math.prod(samples.shape[1:3])
    described = Metadata(source, document.rebuildable, [frame.page for frame in frames])
    return Picture(samples, metadata.encode(described, samples.shape), peak * share**0.5, document.rebuildable, floor)


def take_apart(samples: Samples, pages: list[Page], *, whole: bool) -> list[Frame]:
    """The frames that `assemble` was given, as nearly as `samples` allow."""
    frames = []
    for padded, page in zip(samples, pages, strict=True):
        pixels = padded[: page.height, : page.width]
        if page.channels < pixels.shape[2]:
            pixels = ((pixels.sum(axis=2, keepdims=True, dtype=np.int32) + 1) // 3).astype(pixels.dtype)
        frames.append(Frame(pixels if whole else _settled(pixels, page), page))
    return frames


def _stacked(frames: list[Frame]) -> Samples:
    """Smaller pages repeat their edges, and grey pages among colour ones repeat their channel."""
    kinds = {(frame.pixels.dtype, frame.page.channels) for frame in frames}
    if len({dtype for dtype, _ in kinds}) > 1 or (len(kinds) > 1 and {count for _, count in kinds} != {1, 3}):
        raise ImageError("its pages differ in depth or in channels")
    height, width, channels = map(max, zip(*(frame.pixels.shape for frame in frames), strict=True))
    check_size(height, width, channels, len(frames))
    if len(frames) == 1:
        return frames[0].pixels.ravel().reshape(1, height, width, channels)  # a copy only if it is not in C order
    samples = np.empty((len(frames), height, width, channels), frames[0].pixels.dtype)
    for padded, frame in zip(samples, frames, strict=True):
        rows, columns = frame.page.height, frame.page.width
        padded[:rows, :columns] = frame.pixels
        padded[:rows, columns:] = frame.pixels[:, -1:]
        padded[rows:] = padded[rows - 1]
    return samples


def _pinned(frame: Frame, padding: tuple[int, int] | None) -> Frame:
    pixels, page = frame.pixels, frame.page
    if page.alpha:
        opaque = page.white or np.iinfo(pixels.dtype).max
        return Frame(pixels, replace(page, pins=pins.find(pixels, page.colour.channels, (0, opaque))))
    if padding:
        return Frame(pixels, replace(page, pins=pins.find(pixels, 0, sorted(set(padding)))))
    return frame


def _without_alpha(pixels: Pixels, page: Page) -> list[Pixels]:
    """Views of the other channels."""
    colours = page.colour.channels
    parts = [pixels[..., :colours], pixels[..., colours + 1 :]] if page.alpha else [pixels]
    return [part for part in parts if part.size]


def _range(frames: list[Frame], padding: tuple[int, int] | None) -> tuple[int, int]:
    """The lowest and the highest sample, leaving out alpha and padding."""
    ends: list[int] = []
    for frame in frames:
        for part in _without_alpha(frame.pixels, frame.page):
            real = part[(part < padding[0]) | (part > padding[1])] if padding else part
            ends += [int(real.min()), int(real.max())] if real.size else []
    return (min(ends), max(ends)) if ends else _range(frames, None)


def _settled(pixels: Pixels, page: Page) -> Pixels:
    """A lossy picture, put right where the metadata knows better."""
    kind = np.iinfo(pixels.dtype)
    low, high = (min(max(end, kind.min), kind.max) for end in (page.low, page.high))
    if (low, high) == (kind.min, kind.max) and not page.pins:
        return pixels
    pixels = pixels.copy()
    for part in _without_alpha(pixels, page):
        np.clip(part, low, high, out=part)
    pins.apply(page.pins, pixels)
    return pixels
