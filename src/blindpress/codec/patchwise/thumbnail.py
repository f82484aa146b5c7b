"""The patch means, coded as a small picture by `planes` with the first built-in model."""

from bisect import bisect_left

import numpy as np

from blindpress.codec import planes
from blindpress.codec.builtin import builtin_model
from blindpress.codec.patchwise.coder import Array, Curve
from blindpress.codec.patchwise.patches import Tiling
from blindpress.codec.patchwise.weave import PIECES
from blindpress.codec.stage import Job
from blindpress.format.shape import Shape


def encode(tiling: Tiling, means: Array, peak: float, threads: int) -> Curve:
    """The errors are those that the thumbnail leaves in the whole picture."""
    job, scale = _job(tiling, threads)
    samples = np.rint(means * scale).astype(job.shape.dtype)
    pieces = min(bisect_left(PIECES, samples.size + 32), len(PIECES) - 1)  # about 8 bits for each mean
    coded = planes.encode(job, samples, peak * scale, PIECES[pieces])
    # The last piece may hold the stream's end, and padding.
    reached = np.array([*coded.errors, coded.final_error][:pieces])
    rounding, nothing = (np.square(means - guess).mean((1, 2, 3)).max() for guess in (samples / scale, _grey(tiling)))
    errors = np.r_[nothing, (np.sqrt(reached) / scale + np.sqrt(rounding)) ** 2] * (means[0].size * tiling.side**2)
    lengths = np.array(PIECES[: len(errors)])
    return Curve(coded.stream[: lengths[-1]].ljust(lengths[-1], b"\0"), lengths, errors)


def decode(tiling: Tiling, stream: bytes, threads: int) -> Array:
    """The means, from any number of pieces."""
    if not stream:
        return np.full(tiling.thumbnail, _grey(tiling))
    job, scale = _job(tiling, threads)
    return planes.decode(job, memoryview(stream))[0] / scale


def _job(tiling: Tiling, threads: int) -> tuple[Job, int]:
    """The means of 8-bit samples keep four bits of their fractions."""
    shape = Shape(*tiling.thumbnail, 16, tiling.shape.signed)
    return Job(builtin_model(1), shape, PIECES[1:], None, threads), 16 if tiling.shape.bits == 8 else 1


def _grey(tiling: Tiling) -> float:
    return 0.0 if tiling.shape.signed else 2.0 ** (tiling.shape.bits - 1)
