"""A slice's syntax elements as maps of its picture, and the rules of the standard that both of their coders follow."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc.syntax.tools import Tools
from blindpress.compiled import internal, kernel_with
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, lowest_one

Cells = NDArray[np.int8]  # (rows, columns, fields) for each 4 by 4 luma samples
Planes = NDArray[np.int16]  # luma, and below it Cb and Cr side by side

# A part of a kernel that is large, or is called from many places: as `internal`, but compiled only once.
# Unless it is told not to, Numba inlines whatever an inlined function calls.
subroutine = kernel_with(forceinline=False, _nrt=False, no_cpython_wrapper=True)

# The fields of a cell. The first four fill their unit or block; the others are in its first cell.
UNIT_LOG, QUARTERED, BLOCK_LOG, LUMA_MODE, CHROMA_CHOICE, QP_DELTA, SKIPS_TRANSFORM = range(7)
_FIELDS = SKIPS_TRANSFORM + 3  # one for each channel
# The fields of a CTU's sample adaptive offsets (SAO), for each channel. Only the first channel has SAO_MERGE.
SAO_MERGE, SAO_TYPE, SAO_CLASS, SAO_OFFSETS = range(4)
MERGE_LEFT, MERGE_UP = 1, 2
BAND_OFFSETS, EDGE_OFFSETS = 1, 2
PLANAR, DC, HORIZONTAL_MODE, VERTICAL_MODE, MODES = 0, 1, 10, 26, 35
SAME_AS_LUMA = 4  # the last of chroma's choices
NO, YES, CODED = range(3)  # whether a node of a tree splits
_CHROMA_MODES = (PLANAR, VERTICAL_MODE, HORIZONTAL_MODE, DC)


class Elements(NamedTuple):
    cells: Cells
    levels: Planes  # each block's quantised coefficients, where its samples are
    sao: NDArray[np.int8]  # (CTUs, 3, fields)


def blank_elements(tools: Tools) -> Elements:
    sao = np.zeros((tools.end, 3, SAO_OFFSETS + 4), np.int8)
    return Elements(blank_cells(tools, _FIELDS), blank_planes(tools), sao)


def blank_cells(tools: Tools, fields: int) -> Cells:
    """With a margin to the right and below that stays zero. An index of -1 wraps round into it too."""
    return np.zeros((tools.height // 4 + 17, tools.width // 4 + 17, fields), np.int8)


def blank_planes(tools: Tools) -> Planes:
    """With a margin, so that a vector can be loaded from any sample."""
    return np.zeros((tools.height * 3 // 2 + 1, tools.width + 32), np.int16)


@internal
def cell(cells: Cells, x: int, y: int, field: int) -> int:
    return as_int(cells[y >> 2, x >> 2, field])


@subroutine
def fill(cells: Cells, x: int, y: int, log: int, field: int, value: int) -> None:
    _, columns, fields = cells.shape
    for row in range(y >> 2, (y >> 2) + (1 << log - 2)):
        for column in range(x >> 2, (x >> 2) + (1 << log - 2)):
            flat(cells)[(row * columns + column) * fields + field] = value


@internal
def corner(tools: Tools, channel: int, x: int, y: int) -> int:
    """The flat index in `Planes` of a channel's sample at this luma position."""
    pitch = tools.width + 32
    if channel == 0:
        return y * pitch + x
    return (tools.height + (y >> 1)) * pitch + (channel - 1) * (pitch >> 1) + (x >> 1)


@subroutine
def has_levels(levels: Planes, start: int, log: int) -> int:
    for row in range(1 << log):
        found = 0
        for column in range(1 << log):
            found |= flat(levels)[start + row * levels.shape[1] + column]
        if found:
            return 1
    return 0


@internal
def ctu_columns(tools: Tools) -> int:
    return -(-tools.width >> tools.ctu_log)


@internal
def node_at(number: int, root_log: int) -> tuple[int, int, int]:
    """The x and y of a tree's cell, by its number in z-order; and the log of the largest node that starts there.

    With this a loop walks a quadtree: it splits that node until it has a leaf, and then skips the leaf's cells.
    """
    x = 0
    y = 0
    for bit in range(4):
        x |= (number >> 2 * bit & 1) << bit + 2
        y |= (number >> 2 * bit + 1 & 1) << bit + 2
    return x, y, min(root_log, 2 + (lowest_one(number) >> 1))


@internal
def unit_split(tools: Tools, x: int, y: int, log: int) -> int:
    """7.3.8.4"""
    if log == tools.least_unit_log:
        return NO
    return CODED if x + (1 << log) <= tools.width and y + (1 << log) <= tools.height else YES


@internal
def block_split(tools: Tools, log: int, depth: int, quartered: int) -> int:
    """7.3.8.8"""
    if log > tools.most_block_log or (quartered and depth == 0):
        return YES
    return CODED if log > tools.least_block_log and depth < tools.block_depth + quartered else NO


@subroutine
def likely_modes(cells: Cells, ctu_log: int, x: int, y: int) -> tuple[int, int, int]:
    """The three most probable luma modes (8.4.2)."""
    left = cell(cells, x - 1, y, LUMA_MODE) if cell(cells, x - 1, y, UNIT_LOG) else DC
    above = cell(cells, x, y - 1, LUMA_MODE) if y & (1 << ctu_log) - 1 else DC
    if left != above:
        return left, above, PLANAR if left and above else DC if DC not in (left, above) else VERTICAL_MODE
    if left <= DC:
        return as_int(PLANAR), as_int(DC), as_int(VERTICAL_MODE)
    return left, 2 + (left + 29) % 32, 2 + (left - 1) % 32


@internal
def chroma_mode(choice: int, luma_mode: int) -> int:
    """8.4.3"""
    if choice == SAME_AS_LUMA:
        return luma_mode
    return MODES - 1 if _CHROMA_MODES[choice] == luma_mode else _CHROMA_MODES[choice]
