"""A field of coefficients, and all that the coder knows of it on the way.

A field is one tile's coefficients, as cells of 8 by 8. A *position* is one of a cell's 64 places, 8 * row + column, and
stands for a band of frequencies. A *mask* is an integer with a bit for each position.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane.contexts import MOST_PASSES, Contexts
from blindpress.codec.entropy.rangecoder import even_chances
from blindpress.codec.transform.blocks import EIGHT_BY_EIGHT, SETTLED, BlockSizes, sides_of
from blindpress.compiled import internal
from blindpress.simd.memory import aligned_copy, aligned_zeros, flat
from blindpress.simd.words import as_int

Number = TypeVar("Number", bound=np.generic)

PLANES = 30  # magnitudes are below 2 ** PLANES
MARGIN = 2  # cells around each component, so that a step to a neighbour needs no bounds check
ROWS, COLUMNS, FIRST, ORIGIN = range(4)  # a component's grid, and its first cell without and with the margins
_RUN_CHANCES = 14  # 8 for the tree of a cell's place in its run, and 2 for each of 3 components

# glibc keeps freed memory for reuse only up to twice the largest block that was freed so far. After this one, a tile's
# arrays needn't be paged in anew each time, which took a third of a thumbnail's time.
np.empty(1 << 24, np.uint8)


@dataclass(frozen=True)
class Field:
    """What both sides know beforehand. Coefficients are int32, (cells, 64): component by component, row by row."""

    grids: Sequence[tuple[int, int]]  # the rows and columns of cells in each component
    block_sizes: BlockSizes  # on the largest grid. The grids may differ only if all sizes are SETTLED and alike
    lowest: NDArray[np.int32]  # (components, 64): the last plane of each position; lower bits are zero
    own_tops: bool = True  # whether each component starts at a plane of its own, which it doesn't in format 1
    brisk: bool = False  # whether it takes the shortcuts of format 3's JPEGs; see `significance`
    runs: bool = False  # whether quiet cells are tested together; see `runs`

    def split(self, cells: NDArray[Number]) -> list[NDArray[Number]]:
        """A view of each component of (cells, ...), as (rows, columns, ...)."""
        ends = accumulate(rows * columns for rows, columns in self.grids)
        return [
            cells[end - rows * columns : end].reshape(rows, columns, *cells.shape[1:])
            for end, (rows, columns) in zip(ends, self.grids, strict=True)
        ]


class FieldState(NamedTuple):
    """The arrays that the kernels work on. Those marked `framed` have a MARGIN around each component."""

    layout: NDArray[np.int64]  # (components, 4): ROWS, COLUMNS, FIRST, ORIGIN
    partners: NDArray[np.uint32]  # (cells, 2, 2): see `partner_of`
    lowest: NDArray[np.int32]
    tops: NDArray[np.int64]  # each component's number of planes
    influence: NDArray[np.uint8]  # This and the next four are the `Contexts`.
    weights: NDArray[np.int32]
    passes: NDArray[np.int32]
    rates: NDArray[np.int32]
    links: int
    brisk: bool
    run_chances: NDArray[np.uint16]  # empty unless the field has runs
    estimates: NDArray[np.int32]
    block_sizes: BlockSizes
    activity: NDArray[np.uint16]  # framed: how large the neighbours of each position are, against the plane's step
    significant: NDArray[np.int64]  # framed masks: the positions that are not zero so far,
    earlier: NDArray[np.int64]  # those that were so before this plane,
    waiting: NDArray[np.int64]  # and the others that this plane has yet to code
    counts: NDArray[np.int64]  # significant coefficients in each component
    coarse: NDArray[np.int8]  # each estimate in about eighths of the plane's step: a copy that stays in the cache
    sides: NDArray[np.int32]  # see `blocks.sides_of`
    agreement: NDArray[np.int16]  # (cells + components, 8): how well each hint has predicted signs, by block and lately
    boundary_steps: NDArray[np.int32]  # framed, (2, 8): the jump across a cell's left and top edge, by frequency
    ends: NDArray[np.int64]  # see `CodedField`
    # The rest is the encoder's alone.
    values: NDArray[np.int32]
    true_block_sizes: BlockSizes
    due: NDArray[np.int64]  # framed masks: the positions whose magnitude reaches this plane
    journal: NDArray[np.int32]  # (room, 2): see `Journal`
    changes: NDArray[np.int32]  # the journal's length at each length of the stream, or 0 where it didn't grow
    entries: NDArray[np.int64]  # (1,): the journal's length


class Cursor(NamedTuple):
    """Where the coder is."""

    plane: int
    step: int  # the pass
    component: int
    y: int
    x: int
    columns: int
    cell: int
    framed: int  # the cell's index in arrays that have margins
    eights: bool  # whether every block is one cell, as a JPEG's are. It is a constant, so the compiler drops much work
    dense: bool  # in a brisk field, whether this component has many significant coefficients


def start(
    field: Field, contexts: Contexts, values: NDArray[np.int32], true_block_sizes: BlockSizes, capacity: int, room: int
) -> FieldState:
    """For a stream of at most `capacity` bytes, which makes at most `room` changes to the estimates."""
    layout, partners, framed = _lay_out(tuple(field.grids))
    cells = len(partners)
    significant, earlier, waiting, due = np.zeros((4, framed), np.int64)
    tops, counts = np.zeros((2, len(layout)), np.int64)
    return FieldState(
        layout, partners, field.lowest, tops,
        contexts.influence, aligned_copy(contexts.weights), contexts.passes, contexts.rates, contexts.links,
        field.brisk, even_chances(_RUN_CHANCES * field.runs),
        np.zeros((cells, 64), np.int32), field.block_sizes.copy(), aligned_zeros((framed, 64), np.uint16),
        significant, earlier, waiting, counts,
        aligned_zeros((cells, 64), np.int8), sides_of(field.grids[0][1]),
        aligned_zeros((cells + len(layout), 8), np.int16), aligned_zeros((framed, 16), np.int32),
        np.zeros(1 + PLANES * MOST_PASSES, np.int64),
        values, true_block_sizes, due,
        np.empty((room + 1, 2), np.int32), np.zeros(capacity, np.int32), np.zeros(1, np.int64),
    )  # fmt: skip


@lru_cache(maxsize=8)
def _lay_out(grids: tuple[tuple[int, int], ...]) -> tuple[NDArray[np.int64], NDArray[np.uint32], int]:
    """The layout, the partners, and the number of cells with the margins."""
    layout, cells, framed = [], 0, 0
    for rows, columns in grids:
        pitch = columns + MARGIN
        layout.append([rows, columns, cells, framed + MARGIN * pitch + MARGIN])
        cells += rows * columns
        framed += (rows + 2 * MARGIN) * pitch + MARGIN
    partners = [
        np.stack([_same_spots(size, *layout[(n + step) % len(grids)]) for step in (-1, 1)], 1)
        for n, size in enumerate(grids)
    ]
    return np.array(layout, np.int64), np.concatenate(partners).astype(np.uint32), framed


def _same_spots(size: tuple[int, int], rows: int, columns: int, first: int, origin: int) -> NDArray[np.int64]:
    """For each cell of a component of this `size`: the cell at that spot in another, and its framed index."""
    y, x = (
        np.minimum(np.arange(ours) * ((8 * theirs // ours + 1) // 2) >> 2, theirs - 1)
        for ours, theirs in zip(size, (rows, columns), strict=True)
    )
    return np.stack([first + y[:, None] * columns + x, origin + y[:, None] * (columns + MARGIN) + x], -1).reshape(-1, 2)


def framed_cells(state: FieldState) -> NDArray[np.int64]:
    """The framed index of each cell."""
    grids = state.layout[:, [ROWS, COLUMNS, ORIGIN]].tolist()
    grids = [
        origin + (columns + MARGIN) * np.arange(rows)[:, None] + np.arange(columns) for rows, columns, origin in grids
    ]
    return np.concatenate(grids, axis=None)


@internal
def partner_of(state: FieldState, at: Cursor, which: int) -> tuple[int, int]:
    """The cell at the same spot in the component before (0) or after (1), and its framed index."""
    partners, start = flat(state.partners), 4 * at.cell + 2 * which
    return as_int(partners[start]), as_int(partners[start + 1])


@internal
def block_size_at(state: FieldState, at: Cursor, down: int, across: int) -> int:
    """As far as it is known, of the cell this far from the current one."""
    if at.eights:
        return SETTLED + EIGHT_BY_EIGHT
    return as_int(flat(state.block_sizes)[(at.y + down) * at.columns + at.x + across])


@internal
def depth_of(state: FieldState, at: Cursor, position: int) -> int:
    """A context below 64: the component, and how many planes this position has left."""
    return 16 * min(at.component, 3) + min(at.plane - flat(state.lowest)[64 * at.component + position], 15)
