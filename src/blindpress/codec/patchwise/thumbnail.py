"""The patch means, coded as a small picture by `planes` with the first built-in model."""

import numpy as np

from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.patchwise.coder import Array, Curve
from blindpress.codec.patchwise.interleaving import PIECES
from blindpress.codec.patchwise.patches import Tiling
from blindpress.codec.stages import planes
from blindpress.codec.stages.stage import Job
from blindpress.format.shape import Shape
from blindpress.format.wire import Reader, varint

_FINEST = 16  # steps in a sample
_CENTRE_STEP = 1024
_CLOSER = 16  # The thumbnail is coded this many times as finely as `planes` would code a picture: to about 66 dB.


def encode(tiling: Tiling, means: Array, peak: float, threads: int) -> Curve:
    """The errors are those that the thumbnail leaves in the whole picture."""
    centre = round((means.max() + means.min()) / (2 * _CENTRE_STEP))
    shift = (int(np.abs(means - centre * _CENTRE_STEP).max() * _FINEST + 1) >> 15).bit_length()
    header = (2 * abs(centre) + (centre < 0)) << 4 | shift
    job, offset, scale = _job(tiling, header, threads)
    samples = np.rint((means - offset) * scale).astype(np.int16)
    coded = planes.encode(job, samples, peak * scale / _CLOSER, None)
    # The last piece holds the stream's end, and padding.
    reached = np.array([each.error for each in (*coded.inside, coded.last) if each][: len(job.truncation_points)])
    rounding, nothing = (
        np.square(means - near).mean((1, 2, 3)).max() for near in (samples / scale + offset, _grey(tiling))
    )
    errors = np.r_[nothing, (np.sqrt(reached) / scale + np.sqrt(rounding)) ** 2] * (means[0].size * tiling.side**2)
    lengths = np.array(PIECES[: len(errors)])
    return Curve((varint(header) + coded.stream)[: lengths[-1]].ljust(lengths[-1], b"\0"), lengths, errors)


def decode(tiling: Tiling, stream: bytes, threads: int) -> Array:
    """The means, from any number of pieces."""
    if not stream:
        return np.full(tiling.thumbnail, _grey(tiling))
    reader = Reader(stream)
    job, offset, scale = _job(tiling, reader.varint(), threads)
    return planes.decode(job, reader.rest())[0] / scale + offset


def _job(tiling: Tiling, header: int, threads: int) -> tuple[Job, int, float]:
    """The stream's `header` gives the offset and the scale at which the means fit int16."""
    points = [point - len(varint(header)) for point in PIECES[1:]]
    offset = (header >> 5) * (-1 if header & 16 else 1) * _CENTRE_STEP
    job = Job(builtin_model(1), Shape(*tiling.thumbnail, 16, True), points, threads, version=1)
    return job, offset, _FINEST / 2 ** (header & 15)


def _grey(tiling: Tiling) -> float:
    return 0.0 if tiling.shape.signed else 2.0 ** (tiling.shape.bits - 1)
