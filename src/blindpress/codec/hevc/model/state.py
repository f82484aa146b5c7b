"""All that the model knows while it codes one slice."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc.model.intra import Lines
from blindpress.codec.hevc.model.transform import Blocks
from blindpress.codec.hevc.syntax.elements import MODES, Planes, subroutine
from blindpress.compiled import internal
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int

NO_GUIDE, THUMBNAIL_GUIDE, FULL_GUIDE, STRENGTHS = range(4)

# (fields, channels, rows, columns), for each 4 by 4 samples of a channel. It has the margins of `Cells`.
Notes = NDArray[np.int16]
# Their fields. LOG is the size of the block there, and 0 until that is decoded. A block's subblocks of levels have
# their MISS, which is how far the levels were from their centres, and their COUNT of levels, in their own places.
# Only luma has a QP, and the guide's ACTIVITY.
LOG, MISS, COUNT, QP, ACTIVITY, NOTE_FIELDS = range(6)

# `Scene.memory` has these, and then the tables below.
STRENGTH, GUIDED_WIDTH, GUIDED_HEIGHT, CURRENT_QP, PREVIOUS_QP, OWES_DELTA, GROUP_X, GROUP_Y, UNIT_LOG = range(9)
RECENT_MISS = 16  # for each channel
USUAL_QP = RECENT_MISS + 4  # for each coarse activity
LAST_SAO = USUAL_QP + 32  # for each element of a CTU's SAO
MODE_COUNTS = LAST_SAO + 32  # for each size of luma block, and for chroma
COSTS = MODE_COUNTS + 5 * MODES  # of the modes among which a choice is being made
ODDS = COSTS + MODES
SUBBLOCK_SUMS = ODDS + MODES  # for each subblock of the current block: of its centres' sizes
SUBBLOCK_PEAKS = SUBBLOCK_SUMS + 64
SUBBLOCK_DETAIL = SUBBLOCK_PEAKS + 64  # the sum of the sizes of the guide's own coefficients
ERROR_SUMS = SUBBLOCK_DETAIL + 64  # which `errors` keeps for the current block
ERROR_SUMS_LENGTH = 72
USUAL_MISS = ERROR_SUMS + ERROR_SUMS_LENGTH  # for each size, channel and frequency
MEMORY_LENGTH = USUAL_MISS + 12 * 1024

# For each size of block, `Scene.grids` has a number of squares, with margins that stay 0 and a value for each level.
GRID_PITCH = 40
GRID_SQUARE = 35 * GRID_PITCH
CENTRES, DETAIL, MISSES, SIZES, ERRORS = range(0, 5 * GRID_SQUARE, GRID_SQUARE)  # ERRORS has one for each channel
GRID_LENGTH = 7 * GRID_SQUARE

PREDICTOR_INPUTS = 8
PREDICTORS = STRENGTHS * 3 * 4 * 4 * 3  # by the guide's strength, channel, size, band, and the guide's coefficient


class Scene(NamedTuple):
    guide: Planes  # in quarters of a sample
    picture: Planes  # as the HEVC decoder has it before its filters
    notes: Notes
    memory: NDArray[np.int32]
    lines: Lines
    blocks: Blocks
    grids: NDArray[np.int32]
    factors: NDArray[np.int32]  # for each size, channel and frequency: the scaling list's; then 4096 over each
    predictors: NDArray[np.int32]  # (PREDICTORS * PREDICTOR_INPUTS)


class Block(NamedTuple):
    """A transform block."""

    channel: int
    x: int  # in its channel's samples
    y: int
    log: int
    start: int  # its flat index in `Planes`
    mode: int
    strength: int  # of the guide there


class Step(NamedTuple):
    """A block's quantiser, before its scaling list."""

    qp: int
    scale: int  # the step, in 64ths of a sample
    inverse: int  # 2 ** 21 / scale


_LEVEL_SCALES = (40, 45, 51, 57, 64, 72)


@internal
def step_of(qp: int) -> Step:
    scale = _LEVEL_SCALES[qp % 6] << qp // 6
    return Step(qp, scale, (1 << 21) // scale)


@internal
def in_sixteenths(eighths: int, step: Step) -> int:
    """Of a step, from eighths of a sample."""
    return eighths * step.inverse >> 14


@internal
def grid_place(block: Block, u: int, v: int) -> int:
    """Of the level with these frequencies, across and down, in the first of a block's squares."""
    return (block.log - 2) * GRID_LENGTH + (v + 2) * GRID_PITCH + u + 4


@internal
def table_start(block: Block) -> int:
    """In the tables that have a value for each size, channel and frequency."""
    return (3 * (block.log - 2) + block.channel) * 1024


@internal
def remembered(memory: NDArray[np.int32], at: int) -> int:
    return as_int(flat(memory)[at])


@internal
def strength_at(memory: NDArray[np.int32], x: int, y: int) -> int:
    """Of the guide at a luma sample. A tile may reach beyond the picture."""
    return remembered(memory, STRENGTH) if x < memory[GUIDED_WIDTH] and y < memory[GUIDED_HEIGHT] else NO_GUIDE


@internal
def note(notes: Notes, field: int, channel: int, x: int, y: int) -> int:
    return as_int(notes[field, channel, y >> 2, x >> 2])


@subroutine
def _fill_notes(notes: Notes, field: int, channel: int, x: int, y: int, log: int, value: int) -> None:
    _, channels, rows, columns = notes.shape
    for row in range(y >> 2, y + (1 << log) >> 2):
        for column in range(x >> 2, x + (1 << log) >> 2):
            flat(notes)[((field * channels + channel) * rows + row) * columns + column] = value


@internal
def fill_notes(notes: Notes, field: int, channel: int, x: int, y: int, log: int, value: int) -> None:
    _fill_notes(notes, as_int(field), as_int(channel), x, y, log, value)


@subroutine
def activity_in(notes: Notes, x: int, y: int, log: int) -> int:
    """The mean of the guide's activity over a square of luma."""
    _, channels, rows, columns = notes.shape
    total = 0
    for row in range(y >> 2, y + (1 << log) >> 2):
        for column in range(x >> 2, x + (1 << log) >> 2):
            total += flat(notes)[(ACTIVITY * channels * rows + row) * columns + column]
    return total >> 2 * (log - 2)
