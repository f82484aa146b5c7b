"""The error that each cut leaves in a tile, measured on the picture.

The coder knows the error in the coefficients, but that is only a guide: Y, Cb and Cr are not at right angles, and
doubling and clipping lie between them and the pixels.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.render import Canvas, Pixels
from blindpress.codec.jpeg.transform import Transform
from blindpress.codec.stage import Samples
from blindpress.compiled import bare_kernel
from blindpress.simd.memory import flat

Journal = NDArray[np.int32]  # as `bitplanes` keeps it

_MACHINES = 1.001  # a margin for another machine's rounding


def measure(transform: Transform, journal: Journal, pixels: Samples, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
    """The sum of squared errors in a tile's `pixels`, when it is decoded from each of these rising `lengths`."""
    canvas = Canvas(transform, np.zeros((transform.layout.frame.starts[-1], 64), np.int32))
    source, done, errors = np.ascontiguousarray(pixels), 0, list[int]()
    for length in lengths:
        before, done = done, _replay(journal, done, length, canvas.estimates, canvas.stale)
        errors.append(_squared_error(canvas.draw(), source) if done > before or not errors else errors[-1])
    return _MACHINES * np.array(errors)


@bare_kernel
def _replay(journal: Journal, entry: int, length: int, estimates: NDArray[np.int32], stale: NDArray[np.uint8]) -> int:
    """Make the changes, from `entry` on, that this many bytes hold. Returns the next entry."""
    while entry < len(journal) and journal[entry, 0] <= length:
        flat(estimates)[journal[entry, 1]] = journal[entry, 2]
        flat(stale)[journal[entry, 1] >> 6] = 1
        entry += 1
    return entry


@bare_kernel
def _squared_error(one: Pixels, other: Samples) -> int:
    total, width = 0, one[0].size
    for y in range(len(one)):
        row = np.int32(0)  # A tile's row can't overflow it, and it vectorises twice as wide.
        for n in range(y * width, (y + 1) * width):
            difference = np.int32(np.int32(flat(one)[n]) - np.int32(flat(other)[n]))
            row = np.int32(row + np.int32(difference * difference))
        total += int(row)
    return total
