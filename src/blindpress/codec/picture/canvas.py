"""The inverse transform of a shrunk tile, one coefficient at a time, at full size or a half, a quarter or an eighth.

Each change to a coefficient adds its basis function to the samples. Few coefficients of a shrunk picture are not zero,
so this is quicker than transforming every block. It also lets an encoder look at the picture at every truncation point
for little more than the price of one. A reduced picture takes reduced basis functions, as libjpeg's scaled IDCT does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane.field import Field
from blindpress.codec.bitplane.scan import CodedField
from blindpress.codec.picture.painting import Colours, Floats, Planes, Stretches
from blindpress.codec.transform import blocks
from blindpress.codec.transform.blocks import FREQUENCIES, LEVELS, SPAN, BlockSizes, span_of
from blindpress.compiled import bare_kernel, inlined
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_copy, flat
from blindpress.simd.words import as_int, lowest_one

Ints = NDArray[np.int32]

SCALES = (1, 2, 4, 8)
_SIDE = 8 * SPAN  # of the largest block
# What `_locate_cells` notes of each cell.
_CORNER, _DOWN, _ACROSS, _ROWS, _COLUMNS, _SCALES, _IS_FIRST, _NOTES = range(8)
_FREQUENCIES = np.tile(FREQUENCIES.ravel(), len(SCALES)).astype(np.int32)


@dataclass(frozen=True)
class Synthesis:
    """How a tile's estimates become a picture."""

    height: int
    width: int
    field: Field
    block_sizes: BlockSizes
    stretches: Stretches
    colours: Colours
    steps: Floats  # (components, 32, 32) over FREQUENCIES: what a unit of an estimate is, as a DCT coefficient
    masking: Floats  # (rows, columns): each cell's further factor on those, in the first component
    unit: float  # an estimate of this size, in the first component at a low frequency, is about one level of a sample
    # The blocks' first coefficients hold a pyramid of their means. From those, (cells,), this gives (3, cells): each
    # block's true first coefficient, and what is to be added to its next one across and down.
    lowest_waves: Callable[[Ints], Floats]
    base: Callable[[int], NDArray[np.number] | None] = lambda _: None  # the planes, at a scale, that the waves add to
    has_means: bool = False  # whether the colours' offsets come from the tile's header


class Canvas:
    """One tile. Every estimate is zero until it is changed."""

    def __init__(self, synthesis: Synthesis, scale: int = 1) -> None:
        grids, height, width = synthesis.field.grids, -(-synthesis.height // scale), -(-synthesis.width // scale)
        values = Planes.blank(len(grids), height, width)
        if (base := synthesis.base(scale)) is not None:
            values[:, : base.shape[1], : base.shape[2]] = base
        self.planes = Planes(values, height, width, np.maximum(synthesis.stretches // scale, 1), synthesis.colours)

        cells = sum(rows * columns for rows, columns in grids)
        self._notes, self._steps = np.empty((cells, _NOTES), np.int32), synthesis.steps.copy()
        reductions = np.maximum(scale // synthesis.stretches, 1).tolist()
        for n, (notes, (down, across)) in enumerate(zip(synthesis.field.split(self._notes), reductions, strict=True)):
            self._steps[n, _SIDE // down :] = self._steps[n, :, _SIDE // across :] = 0
            _locate_cells(synthesis.block_sizes, n, SCALES.index(down), SCALES.index(across), values, notes)
        self._gains = np.ones(cells, np.float32)
        self._gains[: synthesis.masking.size] = synthesis.masking.ravel()
        self._lowest_waves, self._firsts = synthesis.lowest_waves, np.zeros(cells, np.int32)
        self._drawn: Floats | None = None  # what `lowest_waves` gave last

    def change(self, changes: Ints) -> None:
        """Each row names an estimate, as 64 * cell + position, and an amount to add to it."""
        values = self.planes.values
        moved = _add_waves(changes, self._notes, self._steps, self._gains, _waves(), self._firsts, values)
        if moved or self._drawn is None:
            drawn = self._lowest_waves(self._firsts)
            _add_lowest_waves(drawn if self._drawn is None else drawn - self._drawn, self._notes, _waves(), values)
            self._drawn = drawn


def draw(synthesis: Synthesis, coded: CodedField, scale: int = 1) -> Planes:
    canvas, changes = (
        Canvas(synthesis, scale),
        np.empty((np.bitwise_count(coded.significant.view("u8")).sum(), 2), "i4"),
    )
    _list_estimates(coded.estimates, coded.significant, changes)
    canvas.change(changes)
    return canvas.planes


@cache
def _waves() -> Floats:
    """(scale, level, 8 * cell + position, sample): the basis functions along one side, padded with zeros."""
    waves = np.zeros((len(SCALES), LEVELS, _SIDE, _SIDE), np.float32)
    for n, level in np.ndindex(waves.shape[:2]):
        matrix = blocks.matrix_of(level)
        side, kept = len(matrix), len(matrix) >> n
        reducer = blocks.dct_matrix(side)[:kept].T @ blocks.dct_matrix(kept) * (kept / side) ** 0.5
        waves[n, level, :side, :kept] = matrix @ reducer
    return aligned_copy(waves)


@bare_kernel
def _locate_cells(block_sizes: BlockSizes, component: int, down: int, across: int, values: Floats, notes: Ints) -> None:
    """`down` and `across` are how many times each side is halved."""
    for y in range(notes.shape[0]):
        for x in range(notes.shape[1]):
            tall, wide = block_sizes[y, x] // LEVELS % LEVELS, block_sizes[y, x] % LEVELS
            top, left, note = y & -span_of(tall), x & -span_of(wide), notes[y, x]
            note[_CORNER] = (component * values.shape[1] + (8 * top >> down)) * values.shape[2] + (8 * left >> across)
            note[_DOWN] = (down * LEVELS + tall) * _SIDE + 8 * (y - top)
            note[_ACROSS] = (across * LEVELS + wide) * _SIDE + 8 * (x - left)
            note[_ROWS], note[_COLUMNS] = 8 * span_of(tall) >> down, 8 * span_of(wide) >> across
            note[_SCALES], note[_IS_FIRST] = component * _SIDE * _SIDE, y == top and x == left


@bare_kernel
def _list_estimates(estimates: Ints, significant: NDArray[np.int64], changes: Ints) -> None:
    count = 0
    for cell in range(len(significant)):
        left = significant[cell]
        while left:
            index = 64 * cell + lowest_one(left)
            changes[count, 0], changes[count, 1] = index, flat(estimates)[index]
            count, left = count + 1, left & left - 1


@inlined
def _note(notes: Ints, cell: int, which: int) -> int:
    return as_int(flat(notes)[_NOTES * cell + which])


@bare_kernel
def _add_waves(
    changes: Ints, notes: Ints, steps: Floats, gains: Floats, waves: Floats, firsts: Ints, values: Floats
) -> bool:
    """Changes to a block's first coefficient go to `firsts`. Returns whether there were any."""
    moved, pitch = False, values.shape[2]
    for n in range(len(changes)):
        cell, position, amount = as_int(flat(changes)[2 * n]) >> 6, flat(changes)[2 * n] & 63, flat(changes)[2 * n + 1]
        if position == 0 and _note(notes, cell, _IS_FIRST):
            flat(firsts)[cell] += amount
            moved = True
            continue
        down, across = _note(notes, cell, _DOWN) + (position >> 3), _note(notes, cell, _ACROSS) + (position & 7)
        step = flat(steps)[_note(notes, cell, _SCALES) + _SIDE * flat(_FREQUENCIES)[down] + flat(_FREQUENCIES)[across]]
        if step:  # It is 0 for a frequency that is too high for this scale.
            corner, rows = _note(notes, cell, _CORNER), _note(notes, cell, _ROWS)
            for x in range(0, _note(notes, cell, _COLUMNS), 8):
                wave = lanes.load(waves, _SIDE * across + x, 8) * (np.float32(amount) * step * flat(gains)[cell])
                for y in range(rows):
                    at = corner + y * pitch + x
                    lanes.store(values, at, lanes.load(values, at, 8) + wave * flat(waves)[_SIDE * down + y])
    return moved


@bare_kernel
def _add_lowest_waves(amounts: Floats, notes: Ints, waves: Floats, values: Floats) -> None:
    for cell in range(len(notes)):
        mean, right, below = amounts[0, cell], amounts[1, cell], amounts[2, cell]
        if mean or right or below:
            down, across = _SIDE * _note(notes, cell, _DOWN), _SIDE * _note(notes, cell, _ACROSS)
            for x in range(0, _note(notes, cell, _COLUMNS), 8):
                level = lanes.load(waves, across + x, 8)
                top = (level * mean + lanes.load(waves, across + _SIDE + x, 8) * right) * flat(waves)[down]
                for y in range(_note(notes, cell, _ROWS)):
                    at = _note(notes, cell, _CORNER) + y * values.shape[2] + x
                    slope = level * (below * flat(waves)[down + _SIDE + y])
                    lanes.store(values, at, lanes.load(values, at, 8) + top + slope)
