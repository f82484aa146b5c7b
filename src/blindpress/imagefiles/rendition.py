"""Renditions of a picture: some of its frames, a region, a smaller size.

A user speaks of the upright picture, at full size. A decoder draws a window of the stored block, which is not turned,
at full size or with sides 2, 4 or 8 times shorter. A rendition says what to ask of it, and finishes the result.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from blindpress.codec.samples import Samples
from blindpress.errors import UsageError
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata import orientations, sizes
from blindpress.imagefiles.metadata.pages import Alpha, Metadata, Page, decode
from blindpress.imagefiles.picture import own_channels, settled

SCALES = (1, 2, 4, 8)

Frames = int | slice | Sequence[int]
Region = tuple[slice, slice]
Box = tuple[range, range]  # rows and columns, each ascending with no gap


@dataclass(frozen=True)
class Rendition:
    """The decoder is to give `frames`, in this order, and of each the `rows` and `columns` of the stored block.

    It may draw them at `scale`, or at a finer one: a side then runs from start // scale to stop / scale, rounded up.
    It may also give every frame, or all of each frame; what lies outside the window is never read.
    """

    frames: tuple[int, ...]  # ascending, each once
    rows: slice
    columns: slice
    scale: int

    described: Metadata
    dimensions: tuple[int, ...]  # of the stored block
    order: tuple[int, ...]  # the frames as the user listed them
    is_stack: bool  # whether an array of the rendition has an axis of frames
    box: Box  # around the region, in the upright picture
    steps: tuple[int, int]  # of the region's slices
    fit: int | None  # the result's longer side, if that is less than the box's

    @property
    def longer_side(self) -> int:
        return max(map(len, self.box))

    def size_of(self, box: Box) -> tuple[int, ...]:
        """How large the result draws so much of the picture."""
        longer = self.longer_side
        return tuple(max((2 * len(side) * (self.fit or longer) + longer) // (2 * longer), 1) for side in box)

    def scale_of(self, samples: Samples) -> int:
        """At which the decoder drew them."""
        return self._placement(samples)[0]

    def draw(self, samples: Samples, *, whole: bool) -> Iterator[ImageFrame | None]:
        """Each frame in `order`, not yet turned; None for a page that is too small to reach the region."""
        scale, *corner = self._placement(samples)
        places = {frame: frame if len(samples) == self.dimensions[0] else n for n, frame in enumerate(self.frames)}
        for number in self.order:
            page = self.described.pages[number]
            box = _stored_box(self.box, page)
            if not all(box):
                yield None
                continue
            held = [range(side.start // scale, -(-side.stop // scale)) for side in box]
            rows, columns = (slice(side.start - at, side.stop - at) for side, at in zip(held, corner, strict=True))
            frame = own_channels(samples[places[number], rows, columns], page)
            size = self.size_of(box)
            is_resized = size != frame.pixels.shape[:2]
            if whole and scale == 1 and not is_resized:
                yield frame.changed()
                continue
            edges = [np.linspace(side.start, side.stop, count + 1) for side, count in zip(box, size, strict=True)]
            if is_resized:
                frame = _resized(frame, [side / scale - part.start for side, part in zip(edges, held, strict=True)])
            yield frame.changed(settled(frame.pixels, page, edges))

    def with_true_sizes(self, frame: ImageFrame, number: int) -> ImageFrame:
        """`frame`, whose tags now measure the pixels that `draw` gave."""
        page = self.described.pages[number]
        if (page.height, page.width) == frame.pixels.shape[:2]:
            return frame
        return replace(frame, page=sizes.rescaled(frame.page, page.height, page.width))

    def of_one_page(self, fit: int | None) -> "Rendition":
        """Of its first frame, which is fitted by its own size and not by that of the largest page."""
        height, width = self.described.pages[self.order[0]].upright_size
        is_smaller = fit is not None and checked_fit(fit) < max(height, width)
        return replace(self, box=(range(height), range(width)), fit=fit if is_smaller else None)

    def for_samples(self, samples: Samples, *, enlarge: bool = True) -> "Rendition":
        """With no `fit`, reduced samples keep their size. Unless they may `enlarge`, they also do if it is larger."""
        drawn = -(-self.longer_side // self.scale_of(samples))
        keeps_fit = drawn == self.longer_side or (self.fit and (enlarge or self.fit <= drawn))
        return self if keeps_fit else replace(self, fit=drawn)

    def _placement(self, samples: Samples) -> tuple[int, int, int]:
        """The scale of `samples`, and the row and column at that scale where they start."""
        if len(samples) in (len(self.frames), self.dimensions[0]):
            if samples.shape[1:3] == self.dimensions[1:3]:
                return 1, 0, 0
            windows = [slice(0, side) for side in self.dimensions[1:3]], (self.rows, self.columns)
            for scale, window in product((self.scale, *SCALES), windows):
                rows, columns = (range(side.start // scale, -(-side.stop // scale)) for side in window)
                if samples.shape[1:3] == (len(rows), len(columns)):
                    return scale, rows.start, columns.start
        raise ValueError(f"samples of shape {samples.shape} are not those of the rendition")


def rendition_of(
    metadata: bytes,
    dimensions: tuple[int, ...],
    *,
    fit: int | None = None,
    frames: Frames | None = None,
    region: Region | None = None,
) -> Rendition:
    """What a user asked for, of a stored block of (frames, height, width, channels). UsageError if it makes no sense.

    `frames` and `region` index the upright picture at full size, as NumPy would; a still picture counts as a stack of
    one. `fit` then makes the longer side of the result so many pixels, unless it is shorter already.
    """
    described = decode(metadata, dimensions)
    order, is_stack = _chosen(frames, described)
    upright = map(max, zip(*{page.upright_size for page in described.pages}, strict=True))
    rows, columns = (_indices(*side) for side in zip(_pair(region), upright, ("rows", "columns"), strict=True))
    box, steps = (_span(rows), _span(columns)), (rows.step, columns.step)
    longer = max(map(len, box))
    if fit is not None and checked_fit(fit) and {abs(step) for step in steps} != {1}:
        raise UsageError("a region whose slices have steps can't be fitted", "leave out the steps, or fit")
    fit = operator.index(fit) if fit is not None and fit < longer else None
    scale = max(scale for scale in SCALES if (fit or longer) * scale <= longer)
    stored = [part for page in {described.pages[n] for n in order} if all(part := _stored_box(box, page))]
    stored = stored if region is not None else [(range(dimensions[1]), range(dimensions[2]))]
    down, across = (
        slice(min(side.start for side in sides), max(side.stop for side in sides))
        for sides in zip(*stored or [(range(1), range(1))], strict=True)
    )
    return Rendition(
        tuple(sorted(set(order))), down, across, scale, described, dimensions, order, is_stack, box, steps, fit
    )


def checked_fit(fit: Any) -> int:
    if not _is_integer(fit) or fit < 1:
        raise UsageError(f"{fit!r} is not a size to fit", "give the longer side in pixels, such as 1600")
    return operator.index(fit)


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _chosen(frames: Any, described: Metadata) -> tuple[tuple[int, ...], bool]:
    """The frames' numbers, and whether they make a stack."""
    count = len(described.pages)
    if frames is None:
        return tuple(range(count)), count > 1 or bool(described.pages[0].frame_axis)
    if isinstance(frames, slice):
        return tuple(_indices(frames, count, "frames")), True
    frames = frames.tolist() if isinstance(frames, np.ndarray) else frames
    listed = [frames] if _is_integer(frames) else frames
    if not isinstance(listed, list | tuple | range) or not listed or not all(map(_is_integer, listed)):
        raise UsageError(f"{frames!r:.60} doesn't name frames", "give a number, a slice or a list of numbers")
    if (missing := next((number for number in listed if not -count <= number < count), None)) is not None:
        raise UsageError(f"there is no frame {missing}: the picture has {count}", "frames are counted from 0")
    return tuple(int(number) % count for number in listed), not _is_integer(frames)


def _pair(region: Any) -> Sequence[slice]:
    if region is None:
        return slice(None), slice(None)
    if not isinstance(region, tuple | list) or [type(side) for side in region] != [slice, slice]:
        raise UsageError(f"{region!r:.60} is not a region", "give slices of rows and columns, as np.s_[0:256, 64:320]")
    return region


def _indices(wanted: slice, length: int, name: str) -> range:
    try:
        indices = range(length)[wanted]
    except (TypeError, ValueError) as error:
        raise UsageError(f"{wanted!r:.60} is not a slice of {name} ({error})") from None
    if not indices:
        raise UsageError(f"{wanted!r} has none of the picture's {length} {name}", f"{name} are counted from 0")
    return indices


def _span(indices: range) -> range:
    return range(min(indices[0], indices[-1]), max(indices[0], indices[-1]) + 1)


def _stored_box(box: Box, page: Page) -> Box:
    """The part of a box in the upright picture that lies on `page`, as the page is stored."""
    sides = []
    for side, length, step in zip(box, page.upright_size, orientations.directions(page.orientation), strict=True):
        start, stop = min(side.start, length), min(side.stop, length)
        sides.append(range(start, stop) if step > 0 else range(length - stop, length - start))
    return (sides[1], sides[0]) if page.orientation > 4 else (sides[0], sides[1])


def _resized(frame: ImageFrame, edges: Sequence[Any]) -> ImageFrame:
    from blindpress.imagefiles.resizing import resized

    page = frame.page
    weighs = page.alpha == Alpha.STRAIGHT and frame.pixels.dtype.kind == "u"
    # Padding may lie far outside the picture's own values, and would ring.
    pixels = frame.pixels if page.alpha else settled(frame.pixels, replace(page, masks=b""))
    return replace(frame, pixels=resized(pixels, edges[0], edges[1], page.colour.channels if weighs else None))
