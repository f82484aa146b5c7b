"""The encoder's choice of block sizes: bottom-up pruning of the tree of splits, on an estimate of the bits."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.transform import blocks
from blindpress.codec.transform.blocks import (
    ACROSS,
    BLOCK_SIZES,
    DOWN,
    LEVELS,
    SPAN,
    WHOLE,
    BlockSizes,
    Cells,
    span_of,
    tile_at,
)
from blindpress.compiled import inlined, kernel
from blindpress.simd import lanes
from blindpress.simd.words import as_int

Floats = NDArray[np.float32]

_MATRICES = blocks.MATRICES.astype(np.float32)
_AREA = SPAN * SPAN
_SPLIT_BITS = 4.0
_TYPICAL = 3  # the position whose weight the step is for


def choose_sizes(cells: Cells, weights: NDArray[np.float64]) -> BlockSizes:
    """The blocks in which (rows, columns, 64) samples take the fewest bits, with weights from `blocks.by_cell`."""
    # One choice must serve every truncation point, so it is made for a quantiser step that gives a middling rate.
    some = cells.reshape(-1, 64)[:: cells.size // 64_000 + 1]
    step = np.abs(some[:, 8:] - some[:, :-8]).mean() + np.abs(some[:, 1::2] - some[:, ::2]).mean() + 32
    return _choose(cells, _MATRICES, (weights / (step * weights[-1, 0, 0, _TYPICAL])).astype(np.float32))


@inlined
def _measure(cells: Floats, matrices: Floats, weights: Floats, halfway: Floats, costs: Floats, means: Floats) -> None:
    """For each block size over one square, and each cell: the bits of its coefficients, and its mean."""
    for tall in range(LEVELS):
        height = span_of(tall)
        for y in range(SPAN):
            for x in range(SPAN):
                sums = lanes.full(np.float32(0), 64)
                for k in range(height):
                    tile, cell = tile_at(0, tall, y & (height - 1), k), ((y & -height) + k) * SPAN + x
                    sums = lanes.add_product(sums, matrices, tile, cells, 64 * cell, 8, 1, 8)
                lanes.store(halfway, 64 * x, sums)
            for wide in range(LEVELS):
                width, block_size = span_of(wide), LEVELS * tall + wide
                for x in range(SPAN):
                    sums = lanes.full(np.float32(0), 64)
                    for k in range(width):
                        tile = tile_at(1, wide, k, x & (width - 1))
                        sums = lanes.add_product(sums, halfway, 64 * ((x & -width) + k), matrices, tile, 8, 1, 8)
                    node = block_size * _AREA + y * SPAN + x
                    sums = sums * lanes.load(weights, 64 * node, 64)
                    lanes.store(means, node, sums)  # The next cell overwrites all but the first.
                    sums = lanes.where(-2 if not (y & (height - 1) or x & (width - 1)) else -1, sums, 0)
                    # A float's bits are close to its logarithm.
                    logarithms = lanes.float_bits(sums * sums + abs(sums) + 1) - (127 << 23)
                    costs[node] = lanes.total(logarithms >> 8) / (1 << 16)


@kernel
def _choose(cells: Cells, matrices: Floats, weights: Floats) -> BlockSizes:
    rows, columns, _ = cells.shape
    block_sizes = blocks.largest_blocks(rows, columns)
    square, halfway = np.empty(64 * _AREA, np.float32), np.empty(64 * SPAN, np.float32)
    costs, means = np.empty(BLOCK_SIZES * _AREA, np.float32), np.empty(BLOCK_SIZES * _AREA + 64, np.float32)
    best, splits = np.empty(BLOCK_SIZES * _AREA, np.float32), np.empty(BLOCK_SIZES * _AREA, np.uint8)
    for top in range(0, rows, SPAN):
        for left in range(0, columns, SPAN):
            for at in range(_AREA):
                cell = min(top + at // SPAN, rows - 1) * columns + min(left + at % SPAN, columns - 1)
                lanes.store(square, 64 * at, lanes.convert(lanes.load(cells, 64 * cell, 64), np.float32))
            _measure(square, matrices, weights, halfway, costs, means)
            _compare(costs, means, best, splits)
            for y in range(min(SPAN, rows - top)):
                for x in range(min(SPAN, columns - left)):
                    block_size = as_int(block_sizes[top + y, left + x])
                    while True:
                        corner = (y & -span_of(block_size // LEVELS)) * SPAN + (x & -span_of(block_size % LEVELS))
                        split = splits[block_size * _AREA + corner]
                        if split == WHOLE:
                            break
                        block_size -= 1 if split == ACROSS else LEVELS
                    block_sizes[top + y, left + x] = block_size
    return block_sizes


@inlined
def _compare(costs: Floats, means: Floats, best: Floats, splits: NDArray[np.uint8]) -> None:
    """For each node of a square, smaller ones first: its best split, and what it then costs."""
    for block_size in range(BLOCK_SIZES):
        height, width = span_of(block_size // LEVELS), span_of(block_size % LEVELS)
        for y in range(0, SPAN, height):
            for x in range(0, SPAN, width):
                node, least, choice = block_size * _AREA + y * SPAN + x, 0.0, WHOLE
                for row in range(height):
                    for column in range(width):
                        least += costs[node + row * SPAN + column]
                for split in range(ACROSS, DOWN + 1):
                    if (block_size % LEVELS if split == ACROSS else block_size // LEVELS) == 0:
                        continue
                    first = node - _AREA * (1 if split == ACROSS else LEVELS)
                    second = first + (width // 2 if split == ACROSS else height // 2 * SPAN)
                    cost = best[first] + _SPLIT_BITS
                    if second != first:
                        d = abs(means[first] - means[second]) * 0.7071
                        cost += best[second] + np.log2(np.float32(1 + d * d + d)) / 2
                    if cost < least:
                        least, choice = cost, split
                best[node], splits[node] = least, choice
