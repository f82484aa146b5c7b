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

_FINEST = 16  # steps in a sample


def encode(tiling: Tiling, means: Array, peak: float, threads: int) -> Curve:
    """The errors are those that the thumbnail leaves in the whole picture."""
    shift = (int(np.abs(means).max() * _FINEST + 1) >> 15).bit_length()
    scale = _scale(shift)
    samples = np.rint(means * scale).astype(np.int16)
    pieces = min(bisect_left(PIECES, samples.size + 32), len(PIECES) - 1)  # about 8 bits for each mean
    coded = planes.encode(_job(tiling, threads), samples, peak * scale, PIECES[pieces] - 1)
    # The last piece may hold the stream's end, and padding.
    reached = np.array([*coded.errors, coded.final_error][:pieces])
    rounding, nothing = (np.square(means - guess).mean((1, 2, 3)).max() for guess in (samples / scale, _grey(tiling)))
    errors = np.r_[nothing, (np.sqrt(reached) / scale + np.sqrt(rounding)) ** 2] * (means[0].size * tiling.side**2)
    lengths = np.array(PIECES[: len(errors)])
    return Curve((bytes([shift]) + coded.stream)[: lengths[-1]].ljust(lengths[-1], b"\0"), lengths, errors)


def decode(tiling: Tiling, stream: bytes, threads: int) -> Array:
    """The means, from any number of pieces."""
    if not stream:
        return np.full(tiling.thumbnail, _grey(tiling))
    return planes.decode(_job(tiling, threads), memoryview(stream)[1:])[0] / _scale(stream[0])


def _job(tiling: Tiling, threads: int) -> Job:
    return Job(builtin_model(1), Shape(*tiling.thumbnail, 16, True), [cut - 1 for cut in PIECES[1:]], None, threads)


def _scale(shift: int) -> float:
    """The stream's first byte says how many bits of the means' fractions had to go, for them to fit int16."""
    return _FINEST / 2 ** (shift & 31)


def _grey(tiling: Tiling) -> float:
    return 0.0 if tiling.shape.signed else 2.0 ** (tiling.shape.bits - 1)
