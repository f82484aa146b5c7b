"""A tile of a JPEG's coefficients as a field for `bitplane`, with each shifted up by what its unit is worth."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane.field import PLANES, Field
from blindpress.codec.jpeg import means
from blindpress.codec.jpeg.syntax.frame import ZIGZAG, Blocks, Frame, Layout, require
from blindpress.codec.transform.blocks import EIGHT_BY_EIGHT, SETTLED
from blindpress.compiled import bare_kernel
from blindpress.simd.words import as_int, bit_length

_COLOUR_GAINS = (48, 52, 40, 16)  # 16 times the squared error that a unit of Y, Cb, Cr or K makes in a pixel
_SMOOTHING_GAINS = (64, 62, 57, 49, 40, 31, 23, 18)  # 64 times the energy that doubling keeps of each frequency
_SLOPE = 9216  # in 65536ths: a ramp's first AC coefficient, over the fall in DC between the blocks on either side
_PLACES = np.argsort(ZIGZAG)


class Transform:
    """Of the pixels in these `rows` and `columns` of an image. They start at a multiple of 32."""

    def __init__(self, whole: Layout, rows: slice, columns: slice) -> None:
        frame = Frame(rows.stop - rows.start, columns.stop - columns.start, whole.frame.sampling)
        self.layout = replace(whole, frame=frame)
        self.steps = np.maximum(whole.steps, 1)[:, _PLACES]
        self._whole, self._corner = whole.frame, (rows.start, columns.start)
        gains = np.array([_gains(whole, n) for n in range(len(self.steps))]) * self.steps**2
        # Half the logarithm, rounded. The gains' scale leaves at least three bits below a unit for the estimates.
        lowest = np.array([[(gain.bit_length() >> 1) - 4 for gain in row] for row in gains.tolist()], np.int32)
        block_sizes = np.full(np.max(frame.grids, 0), SETTLED + EIGHT_BY_EIGHT, np.uint8)
        self.field = Field(frame.grids, block_sizes, lowest, np.ones(lowest.shape))

    def values(self, blocks: Blocks) -> tuple[NDArray[np.int32], int]:
        """From the whole image's `blocks`; and the bits in their magnitudes: each changes an estimate once."""
        values, bits = np.empty((self.layout.frame.starts[-1], 64), np.int32), 0
        for n, cells in enumerate(self.layout.frame.split(values)):
            part = self._part(blocks, n)
            firsts = part[..., 0].astype(np.int32)
            offsets = self._predict(firsts, n)
            means.merge(firsts)
            offsets[0] -= firsts
            largest, more = _gather(part, offsets, self.field.lowest[n], cells)
            require(largest < 1 << PLANES, "a coefficient is out of range")
            bits += more
        return values, bits

    def restore(self, values: NDArray[np.int32], blocks: Blocks) -> None:
        """Undo `values`."""
        for n, cells in enumerate(self.layout.frame.split(values)):
            _scatter(cells, self.predicted(cells, n), self.field.lowest[n], self._part(blocks, n))

    def predicted(self, cells: NDArray[np.int32], component: int) -> NDArray[np.int32]:
        """From a component's estimates, (3, rows, columns) in steps: the means, and what positions 1 and 8 add to."""
        lowest = int(self.field.lowest[component, 0])
        merged = cells[..., 0] + (1 << lowest - 1) >> lowest
        means.separate(merged)
        return self._predict(merged, component)

    def _predict(self, firsts: NDArray[np.int32], component: int) -> NDArray[np.int32]:
        steps, predicted = self.steps[component], np.empty((3, *firsts.shape), np.int32)
        means.predict(firsts, _SLOPE * steps[0] // steps[1], _SLOPE * steps[0] // steps[8], predicted)
        return predicted

    def _part(self, blocks: Blocks, component: int) -> Blocks:
        (top, left), (down, across) = self._corner, self._whole.stretches[component]
        rows, columns = self.layout.frame.grids[component]
        return self._whole.split(blocks)[component][top // (8 * down) :, left // (8 * across) :][:rows, :columns]


def _gains(layout: Layout, component: int) -> NDArray[np.int64]:
    """65536 times the squared error in the picture that an error of 1 in each position makes."""
    stretches = layout.frame.stretches[component]
    sides = [n * np.array(_SMOOTHING_GAINS if n == 2 and max(stretches) == 2 else [64] * 8) for n in stretches]
    return np.outer(*sides).ravel() * (_COLOUR_GAINS[component] if layout.has_luma else 16)


@bare_kernel
def _gather(
    part: Blocks, offsets: NDArray[np.int32], lowest: NDArray[np.int32], cells: NDArray[np.int32]
) -> tuple[int, int]:
    """Returns the magnitudes or-ed together, and the sum of their lengths before the shift."""
    largest = bits = 0
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            for position in range(64):
                cells[y, x, position] = part[y, x, np.uint64(_PLACES[position])]
            for n, position in enumerate((0, 1, 8)):
                cells[y, x, position] -= offsets[n, y, x]
            for position in range(64):
                value = as_int(cells[y, x, position])
                cells[y, x, position] = value << lowest[position]
                largest |= abs(value) << lowest[position]
                bits += bit_length(abs(value))
    return largest, bits


@bare_kernel
def _scatter(cells: NDArray[np.int32], predicted: NDArray[np.int32], lowest: NDArray[np.int32], part: Blocks) -> None:
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            for position in range(1, 64):
                part[y, x, np.uint64(_PLACES[position])] = cells[y, x, position] >> lowest[position]
            part[y, x, 0] = predicted[0, y, x]
            part[y, x, 1] += predicted[1, y, x]
            part[y, x, 2] += predicted[2, y, x]
