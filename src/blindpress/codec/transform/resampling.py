"""Between a picture and the means of its cells of 8 by 8.

Frozen: `enlarged` decides what stored files decode to.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.transform.colour import FRACTION, Pixels
from blindpress.compiled import bare_kernel, kernel
from blindpress.simd import lanes
from blindpress.simd.memory import flat

Ints = NDArray[np.int32]

REACH = 2  # cells on each side that `enlarged` looks at
_BITS = 8  # of a tap
# The piecewise parabolic method (Colella and Woodward, 1984): in each cell, the parabola that has the cell's mean, and
# at each edge the value (7 (a + b) - (c + d)) / 12 of the four means around it. Column k gives its mean over eighth k.
_TAPS = np.array(
    [
        [-16, -8, -1, 4, 6, 7, 6, 2],
        [117, 59, 14, -19, -41, -50, -47, -33],
        [186, 246, 286, 306, 306, 286, 246, 186],
        [-33, -47, -50, -41, -19, 14, 59, 117],
        [2, 6, 7, 6, 4, -1, -8, -16],
    ]
)


def cell_means(pixels: Pixels) -> Ints:
    """(rows, columns, channels), with FRACTION more bits. The last row and column are repeated to fill their cells."""
    height, width, channels = pixels.shape
    sums = np.zeros((-(-height // 8), -(-width // 8) * 8, channels), np.int32)
    _sum_rows(pixels.reshape(height, -1), sums.reshape(len(sums), -1))
    sums[:, width:] = sums[:, width - 1 : width]
    return sum(sums[:, x::8] for x in range(8)) + (32 >> FRACTION) >> 6 - FRACTION  # type: ignore[return-value]


@bare_kernel
def _sum_rows(rows: Pixels, sums: Ints) -> None:
    for y in range(8 * len(sums)):
        row, total = rows[min(y, len(rows) - 1)], sums[y >> 3]
        for x in range(len(row)):
            total[x] += row[x]


def with_margin(means: Ints, rows: slice, columns: slice) -> Ints:
    """A part of (rows, columns, channels) as `enlarged` takes it. Past the picture's edges, its ends are repeated."""
    y, x = (np.arange(side.start - REACH, side.stop + REACH) for side in (rows, columns))
    return means.take(y, 0, mode="clip").take(x, 1, mode="clip").transpose(2, 0, 1)


def enlarged(means: Ints, side: int) -> Ints:
    """Smooth planes that have these means in their cells, with `side` samples each way in a cell: 8, 4, 2 or 1.

    `means` is (planes, rows, columns), with REACH more cells on every side than the result has.
    """
    return _enlarge(means, _taps(side), side)[..., : side * (means.shape[2] - 2 * REACH)]


@cache
def _taps(side: int) -> Ints:
    taps = np.zeros(_TAPS.shape, np.int32)
    taps[:, :side] = _TAPS.reshape(len(taps), side, -1).sum(2) * side + 4 >> 3
    taps[REACH, :side] += (1 << _BITS) - taps[:, :side].sum(0)
    return taps


@kernel
def _enlarge(means: Ints, taps: Ints, side: int) -> Ints:
    count, rows, columns = means.shape
    pitch, half = side * (columns - 2 * REACH) + 8, np.int32(1 << _BITS - 1)
    wide, planes = np.zeros((rows, pitch), np.int32), np.empty((count, side * (rows - 2 * REACH), pitch), np.int32)
    for n in range(count):
        for y in range(rows):
            for x in range(columns - 2 * REACH):
                sums = lanes.full(half, 8)
                for k in range(2 * REACH + 1):
                    sums = sums + lanes.load(taps, 8 * k, 8) * flat(means)[(n * rows + y) * columns + x + k]
                lanes.store(wide, y * pitch + side * x, sums >> _BITS)
        for y in range(planes.shape[1]):
            cell, phase = divmod(y, side)
            for x in range(0, pitch - 8, 8):
                sums = lanes.full(half, 8)
                for k in range(2 * REACH + 1):
                    sums = sums + lanes.load(wide, (cell + k) * pitch + x, 8) * flat(taps)[8 * k + phase]
                lanes.store(planes, (n * planes.shape[1] + y) * pitch + x, sums >> _BITS)
    return planes
