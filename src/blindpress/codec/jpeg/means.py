"""The blocks' means: a reversible and nearly orthonormal pyramid over them, and the slopes that they suggest."""

import numpy as np
from numpy.typing import NDArray

from blindpress.compiled import bare_kernel, inlined
from blindpress.simd.words import as_int

LEVELS = 4


@inlined
def _turn(means: NDArray[np.int32], span: int) -> None:
    """A Hadamard transform of each whole square of four, by lifting. It is its own inverse."""
    rows, columns = means.shape
    for y in range(0, rows - 2 * span + 1, 2 * span):
        for x in range(0, columns - 2 * span + 1, 2 * span):
            c, d = as_int(means[y + span, x]), as_int(means[y + span, x + span])
            a, b = means[y, x] + d, means[y, x + span] - c
            half = a - b >> 1
            means[y + span, x], means[y + span, x + span] = half - d, half - c
            means[y, x], means[y, x + span] = a - (half - c), b + (half - d)


@inlined
def _tilt(means: NDArray[np.int32], span: int, sign: int) -> None:
    """Add to a square's differences what the sums on either side of it predict, times `sign`."""
    side = 2 * span
    bottom, right = means.shape[0] // side * side - side, means.shape[1] // side * side - side
    for y in range(0, bottom + 1, side):
        for x in range(0, right + 1, side):
            down = as_int(means[max(y - side, 0), x]) - means[min(y + side, bottom), x]
            across = as_int(means[y, max(x - side, 0)]) - means[y, min(x + side, right)]
            means[y, x + span] += sign * (down + 4 >> 3)
            means[y + span, x] += sign * (across + 4 >> 3)


@bare_kernel
def merge(means: NDArray[np.int32]) -> None:
    for level in range(LEVELS):
        _turn(means, 1 << level)
        _tilt(means, 1 << level, -1)


@bare_kernel
def separate(means: NDArray[np.int32]) -> None:
    for level in range(LEVELS - 1, -1, -1):
        _tilt(means, 1 << level, 1)
        _turn(means, 1 << level)


@inlined
def _fall(before: int, here: int, after: int) -> int:
    """Over three means; but less beside an edge, where one of the two steps is small, and none at a peak."""
    first, second = as_int(before) - here, as_int(here) - after
    return max(min(first + second, 4 * first, 4 * second), 0) + min(max(first + second, 4 * first, 4 * second), 0)


@bare_kernel
def predict(means: NDArray[np.int32], across: int, down: int, predicted: NDArray[np.int32]) -> None:
    """Fill (3, rows, columns) with positions 0, 1 and 8. `across` and `down` turn a fall into a slope, in 65536ths."""
    rows, columns = means.shape
    for y in range(rows):
        above, row, below = means[max(y - 1, 0)], means[y], means[min(y + 1, rows - 1)]
        for x in range(columns):
            predicted[0, y, x] = row[x]
            predicted[2, y, x] = _fall(above[x], row[x], below[x]) * down + 32768 >> 16
        predicted[1, y, 0] = predicted[1, y, columns - 1] = 0  # A fall needs a step on either side.
        for x in range(columns - 2):
            predicted[1, y, x + 1] = _fall(row[x], row[x + 1], row[x + 2]) * across + 32768 >> 16
