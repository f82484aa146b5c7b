"""An adaptive block DCT, as in JPEG XL's VarDCT: blocks from 4 to 32 samples a side, stored in cells of 8 by 8.

A block's coefficients are dealt out to its cells so that a position in a cell means the same band of frequencies
whatever the block's size. The blocks' means are merged in pairs, in place, by Haar steps. All of it is orthonormal, so
an error in the coefficients is the same error in the picture.

A side of 4 << l samples has *level* l. A *node* is a rectangle of the binary tree that splits a tile into blocks.

Frozen: `synthesise` and the tables decide what stored files decode to.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from blindpress.compiled import bare_kernel, inlined, kernel
from blindpress.simd import lanes
from blindpress.simd.words import as_int

Cells = NDArray[np.int32]  # (..., rows, columns, 64)
BlockSizes = NDArray[np.uint8]  # (rows, columns): for each cell, 4 * log2(height / 4) + log2(width / 4) of its block

LEVELS = 4  # sides of 4, 8, 16 and 32
BLOCK_SIZES = LEVELS * LEVELS
SPAN = 4  # cells along the longest side
EIGHT_BY_EIGHT = LEVELS + 1
SETTLED = BLOCK_SIZES  # added to a block_size once a decoder knows that the node is not split further
ROOT_LEVEL = 5  # means are merged over squares of 128 samples
ONE = 1 << 16  # matrices hold multiples of 1 / ONE
LARGEST = (1 << 30) - 1
WHOLE, ACROSS, DOWN = range(3)  # a node is a block, or is split into a left and right, or a top and bottom, half


def dct_matrix(size: int) -> NDArray[np.float64]:
    frequency, place = np.ogrid[:size, :size]
    return np.cos(np.pi * frequency * (place + 0.5) / size) * np.sqrt(np.where(frequency, 2, 1) / size)


def frequencies_of(level: int) -> NDArray[np.int64]:
    """At each 8 * cell + position. They run to and fro, so that neighbours in frequency are stored side by side."""
    span = 1 << max(level - 1, 0)
    cell, position = np.divmod(np.arange(8 * span), 8)
    return span * position + np.where(position & 1, span - 1 - cell, cell)


def matrix_of(level: int) -> NDArray[np.float64]:
    """The transform along one side. Row 8 * cell + position gives the coefficient that is kept there."""
    if level == 0:  # Two blocks of 4 interleave in one cell, and their means become a sum and a difference.
        matrix = np.kron(np.eye(2), dct_matrix(4))[[0, 4, 1, 5, 2, 6, 3, 7]]
        matrix[:2] = dct_matrix(2) @ matrix[:2]
        return matrix.astype(float)
    return dct_matrix(4 << level)[frequencies_of(level)]


def _tiled_matrices() -> NDArray[np.float64]:
    """(transposed, level, row, column, 64): each matrix and its transpose in tiles of 8 by 8."""
    tiled = np.zeros((2, LEVELS, SPAN, SPAN, 64))
    for level in range(LEVELS):
        matrix = np.rint(matrix_of(level) * ONE) / ONE
        span = len(matrix) // 8
        for transposed, entries in enumerate((matrix, matrix.T)):
            tiled[transposed, level, :span, :span] = (
                entries.reshape(span, 8, span, 8).swapaxes(1, 2).reshape(span, span, 64)
            )
    return tiled


def _frequencies() -> NDArray[np.int64]:
    """A block's first coefficient counts as half of its lowest wave. Level 0 counts as level 1."""
    rows = [np.resize(frequencies_of(max(level, 1)) << 3 - max(level, 1), 8 * SPAN) for level in range(LEVELS)]
    return np.maximum(rows, [[2], [2], [1], [0]])


MATRICES = _tiled_matrices()
FREQUENCIES = _frequencies()  # (level, 8 * cell + position along a side), in 32nds of the highest frequency


@lru_cache(maxsize=96)  # A tile has at most as many columns.
def sides_of(columns: int) -> NDArray[np.int32]:
    """(across or down, level, cell, position, 8) for a component with this many columns of cells.

    How far away the frequencies at -1, 1, -2 and 2 are kept (0 if there is none); then the wave's value at the block's
    two edges, the fainter the higher the frequency, since those say little about the far side of an edge.
    """
    sides = np.zeros((2, LEVELS, SPAN * 8, 8), np.int32)
    for level in range(LEVELS):
        frequencies = frequencies_of(level)
        here = np.arange(SPAN * 8)[:, None] % len(frequencies)
        wanted = frequencies[here] + np.array([-1, 1, -2, 2]) * (1 if level else 2)
        there = np.where(wanted == wanted % len(frequencies), np.argsort(frequencies)[wanted % len(frequencies)], here)
        for axis, (cell_stride, position_stride) in enumerate([(64, 1), (64 * columns, 8)]):
            sides[axis, level, :, :4] = (there // 8 - here // 8) * cell_stride + (
                there % 8 - here % 8
            ) * position_stride
        edges = np.rint(matrix_of(level) * ONE).astype(np.int64)[here, [0, -1]]
        sides[:, level, :, 4:6] = edges * (8 - here % 8) * 33 + ONE // 2 >> 16
    return sides


@inlined
def span_of(level: int) -> int:
    """Cells along a side of 4 << level samples."""
    return (1 << level) + 1 >> 1


@inlined
def tile_at(transposed: int, level: int, row: int, column: int) -> int:
    """Where a tile starts in MATRICES."""
    return 64 * (((transposed * LEVELS + level) * SPAN + row) * SPAN + column)


@kernel
def largest_blocks(rows: int, columns: int) -> BlockSizes:
    """The largest blocks that fit."""
    block_sizes = np.empty((rows, columns), np.uint8)
    for y in range(rows):
        for x in range(columns):
            tall = 1 + (y | 1 < rows) + (y | 3 < rows)
            block_sizes[y, x] = LEVELS * tall + 1 + (x | 1 < columns) + (x | 3 < columns)
    return block_sizes


@bare_kernel
def split_of(block_sizes: BlockSizes, top: int, left: int, tall: int, wide: int) -> int:
    """How a node is split: first to fit the picture; then its longer side is halved, unless a block is in the way."""
    if top + span_of(tall) > block_sizes.shape[0]:
        return DOWN
    if left + span_of(wide) > block_sizes.shape[1]:
        return ACROSS
    across, down = wide > 0, tall > 0
    for y in range(top, top + span_of(tall)):
        across &= block_sizes[y, left] % LEVELS < wide
    for x in range(left, left + span_of(wide)):
        down &= block_sizes[top, x] // LEVELS % LEVELS < tall
    return ACROSS if across and (wide >= tall or not down) else DOWN if down else WHOLE


@kernel
def merges_of(block_sizes: BlockSizes) -> NDArray[np.int64]:
    """Pairs of cells whose first positions hold the sum and the difference of two halves' means; larger nodes first."""
    rows, columns = block_sizes.shape
    merges, count = np.empty((rows * columns, 2), np.int64), 0
    nodes = np.empty((4 * ROOT_LEVEL, 4), np.int64)
    for root_top in range(0, rows, span_of(ROOT_LEVEL)):
        for root_left in range(0, columns, span_of(ROOT_LEVEL)):
            top, left, tall, wide, waiting = root_top, root_left, ROOT_LEVEL, ROOT_LEVEL, 0
            while True:
                split = split_of(block_sizes, top, left, tall, wide)
                if split == WHOLE:
                    if not waiting:
                        break
                    waiting -= 1
                    top, left, tall, wide = nodes[waiting, 0], nodes[waiting, 1], nodes[waiting, 2], nodes[waiting, 3]
                    continue
                inside = top + span_of(tall) <= rows and left + span_of(wide) <= columns
                y = top + (span_of(tall) // 2 if split == DOWN else 0)
                x = left + (span_of(wide) // 2 if split == ACROSS else 0)
                tall, wide = tall - (split == DOWN), wide - (split == ACROSS)
                if (y > top or x > left) and y < rows and x < columns:
                    nodes[waiting, 0], nodes[waiting, 1], nodes[waiting, 2], nodes[waiting, 3] = y, x, tall, wide
                    waiting += 1
                    merges[count, 0], merges[count, 1] = top * columns + left, y * columns + x
                    count += inside
    return merges[:count]


@kernel
def _merge_means(cells: Cells, merges: NDArray[np.int64], inverse: bool) -> None:
    """`cells` is (cells, 64). A Haar step is its own inverse."""
    for step in range(len(merges)):
        index = step if inverse else len(merges) - 1 - step
        first, second = merges[index, 0], merges[index, 1]
        a, b = as_int(cells[first, 0]), as_int(cells[second, 0])
        cells[first, 0] = min(max((a + b) * 46341 + ONE // 2 >> 16, -LARGEST), LARGEST)
        cells[second, 0] = min(max((a - b) * 46341 + ONE // 2 >> 16, -LARGEST), LARGEST)


@bare_kernel
def separate_means(means: NDArray[np.float64], merges: NDArray[np.int64]) -> None:
    """Undo the Haar steps on (components, cells), in place, with no rounding."""
    for row in means:
        for step in range(len(merges)):
            a, b = row[merges[step, 0]] * 0.5**0.5, row[merges[step, 1]] * 0.5**0.5
            row[merges[step, 0]], row[merges[step, 1]] = a + b, a - b


@kernel
def _transform_blocks(cells: Cells, block_sizes: BlockSizes, matrices: NDArray[np.float64], inverse: int) -> None:
    """Columns, then rows, each rounded to whole numbers.

    This is fixed-point arithmetic held in floats, which vectorise better than 64-bit integers. No sum needs more than
    52 bits, so each is exact in any order.
    """
    rows, columns = block_sizes.shape
    given, halfway = np.empty(64 * SPAN * SPAN), np.empty(64 * SPAN)
    for top in range(rows):
        for left in range(columns):
            tall, wide = block_sizes[top, left] // LEVELS % LEVELS, block_sizes[top, left] % LEVELS
            height, width = span_of(tall), span_of(wide)
            if top & (height - 1) or left & (width - 1):
                continue
            for y in range(height):
                for x in range(width):
                    cell = lanes.load(cells, 64 * ((top + y) * columns + left + x), 64)
                    lanes.store(given, 64 * (y * SPAN + x), lanes.convert(cell, np.float64))
            for band in range(2 * height):  # Four rows at a time stay in the registers.
                y, half = band >> 1, 32 * (band & 1)
                for x in range(width):
                    sums = lanes.full(0.5, 32)
                    for k in range(height):
                        tile = tile_at(inverse, tall, y, k) + half
                        sums = lanes.add_product(sums, matrices, tile, given, 64 * (k * SPAN + x), 8, 1, 8)
                    lanes.store(halfway, 64 * x, lanes.floor(sums))
                for x in range(width):
                    sums = lanes.full(0.5, 32)
                    for k in range(width):
                        tile = tile_at(1 - inverse, wide, k, x)
                        sums = lanes.add_product(sums, halfway, 64 * k, matrices, tile, 8, 1, 8)
                    sums = lanes.clip(lanes.floor(sums), -LARGEST, LARGEST)
                    lanes.store(cells, 64 * ((top + y) * columns + left + x) + half, lanes.convert(sums, np.int32))


@bare_kernel
def _scale(cells: Cells, block_sizes: BlockSizes, factors: NDArray[np.float64], gains: NDArray[np.float64]) -> None:
    """Multiply by one of `by_cell`'s tables and then by `gains`, rounding each time. In 256ths, this too is exact."""
    rows, columns = block_sizes.shape
    for y in range(rows):
        for x in range(columns):
            table, at = ((block_sizes[y, x] % BLOCK_SIZES * SPAN + y % SPAN) * SPAN + x % SPAN), 64 * (y * columns + x)
            scaled = lanes.convert(lanes.load(cells, at, 64), np.float64) * lanes.load(factors, 64 * table, 64)
            scaled = lanes.clip(lanes.floor(scaled + 0.5), -LARGEST, LARGEST) * gains[y, x]
            lanes.store(cells, at, lanes.convert(lanes.clip(lanes.floor(scaled + 0.5), -LARGEST, LARGEST), np.int32))


def by_cell(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """A table over FREQUENCIES, (..., 32, 32), laid out as (..., block size, row, column, 64) for a square of cells."""
    tall, wide, y, x, v, u = np.ogrid[:LEVELS, :LEVELS, :SPAN, :SPAN, :8, :8]
    picked = table[..., FREQUENCIES[tall, 8 * y + v], FREQUENCIES[wide, 8 * x + u]]
    return np.ascontiguousarray(picked).reshape(*table.shape[:-2], BLOCK_SIZES, SPAN, SPAN, 64)


def scale(
    components: Cells, block_sizes: BlockSizes, tables: Sequence[NDArray[np.float64]], gains: NDArray[np.float64]
) -> None:
    """Multiply each component, in place, by its table from `by_cell`; and the first also by its cells' `gains`."""
    for n, (cells, factors) in enumerate(zip(components, tables, strict=True)):
        _scale(cells, block_sizes, factors, np.ones_like(gains) if n else gains)


def analyse(components: Cells, block_sizes: BlockSizes) -> None:
    """Turn samples, (components, rows, columns, 64), into coefficients in place."""
    merges = merges_of(block_sizes)
    for cells in components:
        _transform_blocks(cells, block_sizes, MATRICES, 0)
        _merge_means(cells.reshape(-1, 64), merges, False)


def synthesise(components: Cells, block_sizes: BlockSizes) -> None:
    """Undo `analyse` in place, with the same result on every machine."""
    merges = merges_of(block_sizes)
    for cells in components:
        _merge_means(cells.reshape(-1, 64), merges, True)
        _transform_blocks(cells, block_sizes, MATRICES, 1)
