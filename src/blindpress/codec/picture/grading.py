"""Coding a picture's tiles into one stream, and finding out how good it is at each truncation point.

The error and the quality are measured on the very picture that a decoder draws. The coefficients would only be a guide:
weights, colour conversion, upsampling, clipping and rounding all lie between them and the samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane.scan import CodedField, Journal
from blindpress.codec.layering import Assessment, Coded
from blindpress.codec.picture import estimating, quality
from blindpress.codec.picture.canvas import Canvas, Synthesis
from blindpress.codec.picture.ssimulacra import Numbers, Reference, Viewing
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.transform.colour import Pixels
from blindpress.parallel import in_threads

# Bytes of journal that are kept until the truncation points are known: for each pixel, and in all. The tiles that
# don't fit are coded again.
_JOURNAL_RATE, _JOURNAL_BYTES = 16, 1 << 30
FLOAT_TOLERANCE = 2.0**-19  # of the largest sample: how far a decoder's sums, in another order, may be from ours
# In the order for the eye, a frame of this many pixels has its error measured only at every few points. A layer then
# changes thousands of coefficients, and though a few make it worse, the sum falls. Where it stays level, the margin
# on the points between covers its wobble.
_LARGE = 1 << 20
_MARK_EVERY = 3
_MARGIN = 1.02


@dataclass(frozen=True)
class CodedTile:
    stream: tiles.TileStream
    journal: Journal | None
    synthesis: Synthesis
    statistics: estimating.TileStatistics


def coded_tile(
    stream: bytes, coded: CodedField, values: NDArray[np.int32], synthesis: Synthesis, peak: float
) -> CodedTile:
    statistics = estimating.tile_statistics(values, synthesis, coded, peak)
    journal = Journal(coded.journal.changes.copy(), coded.journal.counts)  # Its buffer has room for many more.
    return CodedTile(tiles.TileStream(stream, coded.ends), journal, synthesis, statistics)


def code_tiles(samples: Samples, code: Callable[[int], CodedTile], threads: int) -> list[CodedTile]:
    """`code` for each tile's number, within the memory that journals may take."""
    shape, held = shape_of(samples), list[int]()
    room = min(_JOURNAL_RATE * max(shape.pixels, 12_000_000), _JOURNAL_BYTES)

    def within_room(number: int) -> CodedTile:
        tile = code(number)
        held.append(sum(part.nbytes for part in tile.journal or ()))
        return tile if sum(held) <= room else replace(tile, journal=None)

    return in_threads(within_room, range(len(tiles.tiles_of(shape))), threads)


def graded(
    samples: Samples,
    coded: Sequence[CodedTile],
    code: Callable[[int], CodedTile],
    points: Sequence[int],
    traits: estimating.Traits,
    peak: float,
    threads: int,
    tolerance: float = 0.0,
) -> Coded:
    """The tiles' streams as one, assessed at the `points` inside it and at its end.

    A decoder's samples, before they are rounded, may differ from ours by `tolerance` more than floats do.
    """
    shape = shape_of(samples)
    places = tiles.tiles_of(shape)
    interleaved = tiles.Interleaved([tile.stream for tile in coded])
    length = len(interleaved.stream)
    lengths = interleaved.shares([*(point for point in points if point < length), length]).T
    statistics = [tile.statistics for tile in coded]
    guesses, sides = estimating.estimate(statistics, lengths, shape, traits)
    planes = np.mean([tile.planes_at(own) for tile, own in zip(statistics, lengths, strict=True)], 0)
    is_large = shape.height * shape.width >= _LARGE
    scored = quality.points_to_score(guesses, planes, is_large)
    marked = _points_to_mark(scored) if is_large and traits.visual else list(range(len(guesses)))
    is_scored = np.isin(marked, scored)
    viewing = Viewing.of(samples, peak)

    def measure(number: int) -> tuple[Numbers, Numbers]:
        tile = coded[number] if coded[number].journal else code(number)
        pixels = samples[places[number]]
        errors, terms = _measure(tile, number, pixels, lengths[number, marked], is_scored, viewing, tolerance)
        # A tile that is cut inside its header needs a bound. If its means are there, any sample may be far off.
        # If not, it lacks only its colour axes, which changes the rounding and no more.
        miss = 2.0**shape.bits if tile.synthesis.has_means else 1 + 2.0 ** (shape.bits - 13)
        blind = np.square(np.sqrt(errors) + miss * np.sqrt(pixels.size))
        return np.where(lengths[number, marked] >= tile.stream.ends[0], errors, blind), terms * pixels.size

    def frame_means(by_tile: Sequence[Numbers]) -> Numbers:
        return np.reshape(by_tile, (shape.frames, -1, *by_tile[0].shape)).sum(1) / samples[0].size

    errors, terms = zip(*in_threads(measure, range(len(places)), threads), strict=True)
    worst = _carried(frame_means(errors).max(0), marked)
    qualities = quality.qualities(guesses, scored, viewing.distance(frame_means(terms)).max(0))
    *inside, last = map(Assessment, worst.tolist(), qualities, sides)
    return Coded(interleaved.stream, inside, last)


def _points_to_mark(scored: list[int]) -> list[int]:
    """Where the error is measured: always at the first point, and at those that are `scored`, such as the last."""
    between = {point for start, stop in pairwise([0, *scored]) for point in range(stop, start, -_MARK_EVERY)}
    return sorted({0, *between})


def _carried(errors: Numbers, marked: list[int]) -> Numbers:
    """The error at every point, from that at the `marked` ones. A point between two gets the worse of them."""
    points = np.arange(marked[-1] + 1)
    before = errors[np.searchsorted(marked, points, "right") - 1]
    after = errors[np.searchsorted(marked, points, "left")]
    return np.where(np.isin(points, marked), before, _MARGIN * np.maximum(before, after))


def _measure(
    tile: CodedTile,
    number: int,
    pixels: Pixels,
    lengths: NDArray[np.int64],
    scored: NDArray[np.bool_],
    viewing: Viewing,
    tolerance: float,
) -> tuple[Numbers, Numbers]:
    """When a tile is decoded from each of these rising `lengths`: its sum of squared errors and, if that length is
    `scored`, SSIMULACRA2's terms.
    """
    assert tile.journal is not None
    canvas = Canvas(tile.synthesis)
    source = canvas.planes.by_rows(pixels)
    painted = np.empty_like(source)
    reference = Reference(source, pixels.shape[1], viewing, number)
    tolerance += FLOAT_TOLERANCE * max(int(source.max()), -int(source.min()), 255)
    errors: list[float] = []
    terms = []
    for (start, stop), score in zip(pairwise([0, *tile.journal.counts[lengths].tolist()]), scored, strict=True):
        if errors and stop == start and not score:
            errors.append(errors[-1])
            continue
        canvas.change(tile.journal.changes[start:stop])
        errors.append(canvas.planes.squared_error(source, tolerance, painted if score else None))
        if score:
            terms.append(reference.terms(painted))
    return np.array(errors), np.array(terms)
