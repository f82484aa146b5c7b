"""Coding a picture's tiles into one stream, and finding out how good it is at each truncation point.

The error is measured, on the very picture that a decoder draws. The error in the coefficients would only be a guide:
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
from blindpress.codec.picture import estimating
from blindpress.codec.picture.canvas import Canvas, Synthesis
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.transform.colour import Pixels
from blindpress.parallel import in_threads

# Bytes of journal that are kept until the truncation points are known: for each pixel, and in all. The tiles that
# don't fit are coded again.
_JOURNAL_RATE, _JOURNAL_BYTES = 16, 1 << 30
FLOAT_TOLERANCE = 2.0**-19  # of the largest sample: how far a decoder's sums, in another order, may be from ours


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
    threads: int,
    tolerance: float = 0.0,
) -> Coded:
    """The tiles' streams as one, assessed at the `points` inside it and at its end.

    A decoder's samples, before they are rounded, may differ from ours by `tolerance` more than floats do.
    """
    shape, interleaved = shape_of(samples), tiles.Interleaved([tile.stream for tile in coded])
    places, length = tiles.tiles_of(shape), len(interleaved.stream)
    lengths = interleaved.shares([*(point for point in points if point < length), length]).T

    def measure(number: int) -> NDArray[np.float64]:
        tile = coded[number]
        journal = tile.journal or code(number).journal
        assert journal is not None
        errors = _errors(tile.synthesis, journal, samples[places[number]], lengths[number], tolerance)
        # A tile that is cut inside its header needs a bound. If its means are there, any sample may be far off.
        # If not, it lacks only its colour axes, which changes the rounding and no more.
        miss = 2.0**shape.bits if tile.synthesis.has_means else 1 + 2.0 ** (shape.bits - 13)
        blind = np.square(np.sqrt(errors) + miss * np.sqrt(samples[places[number]].size))
        return np.where(lengths[number] >= tile.stream.ends[0], errors, blind)

    errors = np.array(in_threads(measure, range(len(places)), threads))
    worst = errors.reshape(shape.frames, -1, errors.shape[1]).sum(1).max(0) / samples[0].size
    qualities, sides = estimating.estimate([tile.statistics for tile in coded], lengths, shape, traits)
    *inside, last = map(Assessment, worst.tolist(), qualities, sides)
    return Coded(interleaved.stream, inside, last)


def _errors(
    synthesis: Synthesis, journal: Journal, pixels: Pixels, lengths: NDArray[np.int64], tolerance: float
) -> NDArray[np.float64]:
    """The sum of squared errors in a tile's `pixels`, when it is decoded from each of these rising `lengths`."""
    canvas, errors = Canvas(synthesis), list[float]()
    source = canvas.planes.by_rows(pixels)
    tolerance += FLOAT_TOLERANCE * max(int(source.max()), -int(source.min()), 255)
    for start, stop in pairwise([0, *journal.counts[lengths].tolist()]):
        if stop > start or not errors:
            canvas.change(journal.changes[start:stop])
            errors.append(canvas.planes.squared_error(source, tolerance))
        else:
            errors.append(errors[-1])
    return np.array(errors)
