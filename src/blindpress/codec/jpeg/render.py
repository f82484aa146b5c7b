"""From estimates of a JPEG's coefficients to its components' samples, and so to a picture.

An encoder looks at the picture at every cut. So a change to a coefficient adds its wave to the samples, once, which
costs far less than transforming every block again.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.painting import Floats, Pixels, Planes
from blindpress.codec.jpeg.transform import Transform
from blindpress.codec.transform import blocks
from blindpress.compiled import bare_kernel, inlined
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_copy, flat
from blindpress.simd.words import as_int

Ints = NDArray[np.int32]

_WAVES = aligned_copy(np.kron(blocks.matrix_of(1), blocks.matrix_of(1)).astype(np.float32))  # (position, sample)
_WAVES[0] = 1 / 8  # exactly


class Canvas:
    """One tile. Every estimate is zero until it is changed."""

    def __init__(self, transform: Transform) -> None:
        frame = transform.layout.frame
        self.planes = Planes(transform.layout, frame.height, frame.width)
        self._transform, self._starts = transform, np.array(frame.starts[1:] + frame.starts[-1:] * 2)
        corners = [self.planes.corners(n, *grid) for n, grid in enumerate(frame.grids)]
        self._corners = np.concatenate(corners, axis=None, dtype=np.int32)
        # Position 0 is no wave, but a part of the pyramid of means.
        self._scales = (transform.steps / 2.0**transform.field.lowest * (np.arange(64) > 0)).astype(np.float32)
        self._firsts = np.zeros((frame.starts[-1], 1), np.int32)
        self._components = list(zip(frame.split(self._firsts), frame.split(self._corners), strict=True))
        self._predicted = [np.zeros((3, *grid), np.int32) for grid in frame.grids]

    def change(self, changes: Ints) -> None:
        """Each row names an estimate, as 64 * cell + position, and an amount to add to it."""
        values = self.planes.values
        moved = _add_waves(changes, self._starts, self._scales, self._corners, _WAVES, self._firsts, values)
        for n, (firsts, corners) in enumerate(self._components):
            if moved >> n & 1:
                predicted = self._transform.predicted(firsts, n)
                _add_ramps(predicted, self._predicted[n], self._transform.steps[n], corners, _WAVES, values)
                self._predicted[n] = predicted


def draw(transform: Transform, estimates: Ints) -> Pixels:
    canvas, indices = Canvas(transform), np.flatnonzero(estimates != 0)
    canvas.change(np.stack([indices, estimates.take(indices)], 1, dtype=np.int32))
    return canvas.planes.picture()


def draw_means(transform: Transform, estimates: Ints) -> Pixels:
    """A pixel for each 8 by 8 of the tile."""
    frame = transform.layout.frame
    planes = Planes(transform.layout, -(-frame.height // 8), -(-frame.width // 8))
    for n, cells in enumerate(frame.split(estimates)):
        planes.values[n, : len(cells), : cells.shape[1]] = transform.predicted(cells, n)[0] * transform.steps[n, 0] / 8
    return planes.picture()


@inlined
def _add_row(values: Floats, corner: int, row: int, samples: Any) -> None:
    at = corner + row * values.shape[2]
    lanes.store(values, at, lanes.load(values, at, 8) + samples)


@bare_kernel
def _add_waves(
    changes: Ints, starts: NDArray[np.int64], scales: Floats, corners: Ints, waves: Floats, firsts: Ints, values: Floats
) -> int:
    """Returns a mask of the components whose `firsts` have changed."""
    second, third, fourth, moved = starts[0], starts[1], starts[2], 0
    for n in range(len(changes)):
        cell, position, amount = as_int(flat(changes)[2 * n]) >> 6, flat(changes)[2 * n] & 63, flat(changes)[2 * n + 1]
        component = (cell >= second) + (cell >= third) + (cell >= fourth)
        flat(firsts)[cell] += amount * (position == 0)
        moved |= (position == 0) << component
        height, corner = np.float32(amount) * flat(scales)[64 * component + position], as_int(flat(corners)[cell])
        for row in range(8):
            _add_row(values, corner, row, lanes.load(waves, 64 * position + 8 * row, 8) * height)
    return moved


@bare_kernel
def _add_ramps(
    predicted: Ints, before: Ints, steps: NDArray[np.int64], corners: Ints, waves: Floats, values: Floats
) -> None:
    """The change in what the means predict."""
    count, new, old = corners.size, flat(predicted), flat(before)
    for cell in range(count):
        mean, across = new[cell] - old[cell], new[count + cell] - old[count + cell]
        down = new[2 * count + cell] - old[2 * count + cell]
        if mean | across | down:
            level = lanes.load(waves, 0, 8) * (mean * steps[0]) + lanes.load(waves, 64, 8) * (across * steps[1])
            slope, corner = np.float32(down * steps[8]), as_int(flat(corners)[cell])
            for row in range(8):
                _add_row(values, corner, row, level + lanes.load(waves, 8 * 64 + 8 * row, 8) * slope)
