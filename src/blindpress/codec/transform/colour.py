"""Between a tile's samples and its components: cells of fixed-point numbers along the tile's own colour axes."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.transform.blocks import LARGEST, ONE, Cells
from blindpress.compiled import bare_kernel, kernel
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int

Pixels = NDArray[np.integer[Any]]  # (height, width, channels), with any strides

FRACTION = 4  # bits below a sample's unit
ANGLE_BITS = 7
_RIGHT_ANGLE = 1 << ANGLE_BITS - 1  # An angle is stored as this much more than this many times the tangent of its half.


def choose_angles(differences: NDArray[np.int32]) -> list[int]:
    """Rotations, one for each pair of channels, that turn them to the principal axes of (n, channels) differences."""
    rows = differences.astype(float)
    axes = np.linalg.eigh(rows.T @ rows)[1][:, ::-1] if rows.any() else np.eye(rows.shape[1])
    angles = []
    for first, second in combinations(range(len(axes)), 2):
        angle = (np.arctan2(axes[second, first], axes[first, first]) + np.pi / 2) % np.pi - np.pi / 2
        angles.append(min(round(np.tan(angle / 2) * _RIGHT_ANGLE) + _RIGHT_ANGLE, 2 * _RIGHT_ANGLE - 1))
        rotation, scale = _rotation(angles[-1])
        axes[[first, second]] = rotation @ axes[[first, second]] / scale
    return angles


def matrix_of(angles: list[int], channels: int) -> NDArray[np.float64]:
    """From channels to components, in multiples of 1 / ONE, by integer arithmetic."""
    matrix = np.eye(channels, dtype=np.int64) << 32
    for (first, second), angle in zip(combinations(range(channels), 2), angles, strict=True):
        rotation, scale = _rotation(angle)
        matrix[[first, second]] = rotation @ matrix[[first, second]] // scale
    return (matrix + ONE // 2 >> 16) / ONE


def _rotation(angle: int) -> tuple[NDArray[np.int64], int]:
    """A rational rotation: numerators, and their denominator."""
    tangent = angle - _RIGHT_ANGLE
    cosine, sine = _RIGHT_ANGLE**2 - tangent**2, 2 * _RIGHT_ANGLE * tangent
    return np.array([[cosine, sine], [-sine, cosine]], np.int64), _RIGHT_ANGLE**2 + tangent**2


def to_components(pixels: Pixels, base: Pixels, matrix: NDArray[np.float64]) -> Cells:
    """Of `pixels` less `base`. The last row and column are repeated to fill their cells."""
    height, width, channels = pixels.shape
    cells = np.empty((channels, -(-height // 8), -(-width // 8), 64), np.int32)
    _gather(pixels, base, cells)
    _mix(cells, matrix * (1 << FRACTION))
    return cells


def to_pixels(components: Cells, base: Pixels, matrix: NDArray[np.float64], pixels: Pixels) -> None:
    """Fill `pixels`, rounding and clipping. `components` is used up."""
    _mix(components, np.ascontiguousarray(matrix.T) / (1 << FRACTION))
    _scatter(components, base, pixels, np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)


@kernel
def _mix(cells: Cells, matrix: NDArray[np.float64]) -> None:
    """In place, and exact up to the rounding to whole numbers, as in `blocks`."""
    count, given = cells[0].size, np.empty(64 * len(cells))
    for start in range(0, count, 64):
        for source in range(len(cells)):
            lanes.store(given, 64 * source, lanes.convert(lanes.load(cells, source * count + start, 64), np.float64))
        for target in range(len(cells)):
            sums = lanes.full(0.5, 64)
            for source in range(len(cells)):
                sums = sums + lanes.load(given, 64 * source, 64) * matrix[target, source]
            sums = lanes.clip(lanes.floor(sums), -LARGEST, LARGEST)
            lanes.store(cells, target * count + start, lanes.convert(sums, np.int32))


@bare_kernel
def _gather(pixels: Pixels, base: Pixels, cells: Cells) -> None:
    height, width, channels = pixels.shape
    _, rows, columns, _ = cells.shape
    for y in range(8 * rows):
        for channel in range(channels):
            start, row = (channel * rows + (y >> 3)) * columns * 64 + 8 * (y & 7), min(y, height - 1)
            for x in range(8 * columns):
                column = min(x, width - 1)
                value = as_int(pixels[row, column, channel]) - as_int(base[row, column, channel])
                flat(cells)[start + 8 * (x & -8) + (x & 7)] = value


@bare_kernel
def _scatter(cells: Cells, base: Pixels, pixels: Pixels, lowest: int, highest: int) -> None:
    height, width, channels = pixels.shape
    _, rows, columns, _ = cells.shape
    for y in range(height):
        for channel in range(channels):
            start = (channel * rows + (y >> 3)) * columns * 64 + 8 * (y & 7)
            given, row = base[y, :, channel], pixels[y, :, channel]
            for x in range(width):
                value = flat(cells)[start + 8 * (x & -8) + (x & 7)] + as_int(given[x])
                row[x] = min(max(value, lowest), highest)
