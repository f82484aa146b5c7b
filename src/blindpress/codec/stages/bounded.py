"""The last stage in format 2: from the lossy stages' picture to the exact samples, in error-bounded passes."""

from collections.abc import Callable, Sequence

import numpy as np

from blindpress.codec import residual, tiles
from blindpress.codec.layering import Assessment, Coded
from blindpress.codec.samples import Samples
from blindpress.codec.stages.stage import Job
from blindpress.parallel import in_threads

_SMALLEST_PASS = 128  # bytes. A shorter pass gets no layer of its own, whose tag and entry would cost too much.


def encode(job: Job, samples: Samples, points_with: Callable[[list[int]], Sequence[int]]) -> Coded:
    """`points_with` gives the truncation points, if these lengths must be among them: the ends of the passes."""
    base = job.base
    assert base is not None
    places, tables = tiles.tiles_of(job.shape), residual.builtin_tables()
    coded = in_threads(lambda tile: residual.encode(samples[tile], base[tile], tables), places, job.threads)
    interleaved = tiles.Interleaved([tiles.TileStream(tile.stream, tile.ends.ravel()) for tile in coded])
    length = len(interleaved.stream)
    ends = [interleaved.holding(lengths) for lengths in np.array([tile.ends[:, -1] for tile in coded]).T]
    stops = [end for end, later in zip(ends, [*ends[1:], length], strict=True) if end and later - end >= _SMALLEST_PASS]

    points = [point for point in points_with(stops) if point < length]
    errors = np.array([tile.errors_at(own) for tile, own in zip(coded, interleaved.shares(points).T, strict=True)])
    worst = errors.reshape(job.shape.frames, len(places) // job.shape.frames, -1).sum(1).max(0) / samples[0].size
    bounds = dict(zip(ends, residual.bounds_of(job.shape.bits), strict=True))
    inside = [
        Assessment(error, max_error=bounds.get(point)) for point, error in zip(points, worst.tolist(), strict=True)
    ]
    return Coded(interleaved.stream, inside)


def decode(job: Job, stream: memoryview) -> tuple[Samples, int]:
    """The base becomes the picture."""
    picture = job.base
    assert picture is not None
    places, tables = tiles.tiles_of(job.shape), residual.builtin_tables()
    pieces, used = tiles.deinterleave(stream, len(places))

    def decode_tile(number: int) -> None:
        tile = picture[places[number]]
        tile[...] = residual.decode(b"".join(pieces[number]), tile, tables, whole=not job.final)

    in_threads(decode_tile, tiles.numbers_in(job.shape, job.view.window), job.threads)
    return picture, len(stream) if used is None else used
