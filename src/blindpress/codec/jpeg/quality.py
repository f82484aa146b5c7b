"""The error that each cut leaves in a tile, measured on the picture.

The coder knows the error in the coefficients, but that is only a guide: Y, Cb and Cr are not at right angles, and
doubling and clipping lie between them and the pixels. Even between measured cuts it can err by 1 dB.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.render import Canvas
from blindpress.codec.jpeg.transform import Transform
from blindpress.codec.samples import Samples

_MACHINES = 1.001  # a margin for rounding, which differs from a decoder's


class Journal(NamedTuple):
    """The part of a `CodedField` that tells what any number of bytes decodes to."""

    entries: NDArray[np.int32]
    changes: NDArray[np.int32]


def measure(transform: Transform, journal: Journal, pixels: Samples, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    """The sum of squared errors in a tile's `pixels`, when it is decoded from each of these rising `lengths`."""
    canvas, errors = Canvas(transform), list[float]()
    source = canvas.planes.lay_out(pixels)
    for start, stop in pairwise([0, *journal.changes[lengths].tolist()]):
        canvas.change(journal.entries[start:stop])
        errors.append(canvas.planes.squared_error(source) if stop > start or not errors else errors[-1])
    return _MACHINES * np.array(errors)
