"""A large picture's thumbnail: the mean of each cell of 8 by 8, coded by `planes` as a picture of its own.

It is all of a file's first layer, so a small preview takes no work at full size. Smoothly enlarged, it is also what the
rest of the picture is predicted from, as in a Laplacian pyramid: a sky then has its gradient from the start.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane.scan import Stop
from blindpress.codec.layering import Assessment
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture import estimating
from blindpress.codec.picture.estimating import Traits
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages import planes
from blindpress.codec.stages.stage import Job
from blindpress.codec.transform import resampling
from blindpress.codec.transform.colour import FRACTION
from blindpress.codec.view import View, Window
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer
from blindpress.parallel import in_threads

SIDE = 256  # of the previews that it is good enough for
_LEAST_SIDE = 320  # of a thumbnail. Cells' means must be reduced further before they look like a proper reduction.
_FINEST_STEP = 0.7  # in 8-bit levels, for each SIDE pixels of the thumbnail: enough for any picture
_LENGTHS_TRIED = 40


def has_one(shape: Shape) -> bool:
    return max(shape.height, shape.width) >= 8 * _LEAST_SIDE and min(shape.height, shape.width) >= SIDE


def encode(samples: Samples, peak: float, visual: bool, threads: int) -> bytes:
    """As much as a preview of SIDE pixels needs, by the estimate."""
    shape = shape_of(samples).reduced(8)
    step = _FINEST_STEP * max(shape.height, shape.width) / SIDE
    interleaved, statistics = coded_to(step, samples, peak, visual, threads)
    points = np.ceil(np.geomspace(0.05, 1, _LENGTHS_TRIED) * len(interleaved.stream)).astype(int).tolist()
    _, sides = estimating.estimate(
        statistics, interleaved.shares(points).T, shape, Traits(False, visual, thumbnail=True)
    )
    return interleaved.stream[: next((point for point, side in zip(points, sides, strict=True) if side >= SIDE), None)]


def coded_to(
    step: float, samples: Samples, peak: float, visual: bool, threads: int
) -> tuple[tiles.Interleaved, list[estimating.TileStatistics]]:
    """The thumbnail's stream down to a quantiser step, in 255ths of the peak."""
    job, extra = replace(_job(shape_of(samples), threads), visual=visual), _extra_bits(shape_of(samples))
    means = np.array([resampling.cell_means(frame) for frame in samples])
    small = (means + (1 << FRACTION - extra >> 1) >> FRACTION - extra).astype(job.shape.dtype)
    stop = Stop(last_plane=planes.plane_of(step * peak / 255) + extra)

    def code(tile: tiles.Tile) -> tuple[tiles.TileStream, estimating.TileStatistics]:
        analysis, coded, stream = planes.encode_tile(job, small, tile, stop)
        synthesis = planes.synthesis_of(job, tile, analysis.header, analysis.block_sizes)
        statistics = estimating.tile_statistics(analysis.values, synthesis, coded, peak * 2**extra)
        return tiles.TileStream(stream, coded.ends), statistics

    streams, statistics = zip(*in_threads(code, tiles.tiles_of(job.shape), threads), strict=True)
    return tiles.Interleaved(streams), list(statistics)


def decode(stream: Buffer, shape: Shape, threads: int, window: Window | None = None) -> NDArray[np.int32]:
    """The means, with FRACTION bits below a sample's unit. Those that the `window`'s tiles don't need are unwritten."""
    job = _job(shape, threads)
    if window:
        margin = tiles.LONGEST_SIDE // 8 + resampling.REACH
        rows, columns = (slice(side.start // 8 - margin, side.stop // 8 + margin) for side in window[1:])
        job = replace(job, view=View(Window(window.frames, rows, columns)))
    return np.left_shift(planes.decode(job, memoryview(stream))[0], FRACTION - _extra_bits(shape), dtype=np.int32)


def vouched(assessments: list[Assessment]) -> list[Assessment]:
    """With a complete thumbnail, every layer is good for a preview of SIDE pixels, whatever the estimate says."""
    return [each._replace(side=max(each.side or 0, SIDE)) for each in assessments]


def as_samples(means: NDArray[np.int32], shape: Shape) -> Samples:
    limits = np.iinfo(shape.dtype)
    return (means + (1 << FRACTION - 1) >> FRACTION).clip(limits.min, limits.max).astype(shape.dtype)


def _extra_bits(shape: Shape) -> int:
    """The thumbnail has 16 bits a sample, so that of an 8-bit picture has room for fractions."""
    return FRACTION if shape.bits == 8 else 0


def _job(shape: Shape, threads: int) -> Job:
    return Job(builtin_model(2), replace(shape.reduced(8), bits=16), [], threads, weighting="thumbnail")
