"""Between a tile's samples and its components: cells of fixed-point numbers along the tile's own colour axes."""

from itertools import combinations
from typing import Any, NamedTuple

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
_RIGHT_ANGLE = 1 << ANGLE_BITS - 1  # An angle a is stored as _RIGHT_ANGLE * (1 + tan(a / 2)).


class Axes(NamedTuple):
    """Matrices from channels to components and back, in multiples of 1 / ONE."""

    forward: NDArray[np.float64]
    inverse: NDArray[np.float64]


# JFIF's Y, Cb and Cr. The eye's weights are known for them, and cameras store nothing finer than their own Cb and Cr.
_TO_YCC = ((19595, 38470, 7471), (-11058, -21710, 32768), (32768, -27439, -5329))
_FROM_YCC = ((65536, 0, 91881), (65536, -22553, -46802), (65536, 116130, 0))


def luma_axes(channels: int) -> Axes:
    """Three or more channels start with Y, Cb and Cr. Any others stay as they are."""
    forward, inverse = np.eye(channels), np.eye(channels)
    if channels >= 3:
        forward[:3, :3], inverse[:3, :3] = np.divide([_TO_YCC, _FROM_YCC], ONE)
    return Axes(forward, inverse)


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


def rotated_axes(angles: list[int], channels: int) -> Axes:
    """A Karhunen-Loeve transform as Givens rotations, by integer arithmetic."""
    matrix = np.eye(channels, dtype=np.int64) << 32
    for (first, second), angle in zip(combinations(range(channels), 2), angles, strict=True):
        rotation, scale = _rotation(angle)
        matrix[[first, second]] = rotation @ matrix[[first, second]] // scale
    forward = (matrix + ONE // 2 >> 16) / ONE
    return Axes(forward, forward.T.copy())


def _rotation(angle: int) -> tuple[NDArray[np.int64], int]:
    """A rational rotation: numerators, and their denominator."""
    tangent = angle - _RIGHT_ANGLE
    cosine, sine = _RIGHT_ANGLE**2 - tangent**2, 2 * _RIGHT_ANGLE * tangent
    return np.array([[cosine, sine], [-sine, cosine]], np.int64), _RIGHT_ANGLE**2 + tangent**2


def to_components(pixels: Pixels, base: Pixels, axes: Axes) -> Cells:
    """Of `pixels` less `base`. The last row and column are repeated to fill their cells."""
    height, width, channels = pixels.shape
    cells = np.empty((channels, -(-height // 8), -(-width // 8), 64), np.int32)
    _gather(pixels, base, cells)
    _mix(cells, axes.forward * (1 << FRACTION))
    return cells


def to_pixels(components: Cells, base: Pixels, axes: Axes, pixels: Pixels) -> None:
    """Fill `pixels`, rounding and clipping. `components` is used up."""
    _mix(components, axes.inverse / (1 << FRACTION))
    _scatter(components, base, pixels, np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)


def mixed(planes: NDArray[np.int32], matrix: NDArray[np.float64]) -> NDArray[np.int32]:
    """A matrix of `Axes` times (channels, rows, columns), rounded."""
    return np.floor(np.einsum("nc,cyx->nyx", matrix, planes.astype(float, order="C")) + 0.5).astype(np.int32)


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
