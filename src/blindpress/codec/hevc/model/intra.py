"""HEVC's intra prediction (8.4.4.2).

A block is predicted from two lines of samples, above it and to its left, which both start at its corner. A horizontal
mode is a vertical one with those lines swapped, so it is drawn transposed.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc.syntax.elements import DC, HORIZONTAL_MODE, PLANAR, VERTICAL_MODE, Planes, subroutine
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int

Lines = NDArray[np.int16]  # (LINES_LENGTH)

PITCH = 32  # of a block in a work array
_LINE = 128  # There is room before a line's corner, into which a mode may extend it.
ABOVE, LEFT = 32, 32 + _LINE  # where the lines' corners are in `Lines`
_SMOOTHED = 2 * _LINE  # how much further on their smoothed copies are
DRAWN = 4 * _LINE  # the predicted block
LINES_LENGTH = DRAWN + PITCH * PITCH

_ANGLES = np.array([0, 2, 5, 9, 13, 17, 21, 26, 32], np.int16)  # in 32nds of a sample, for each row
_INVERSE_ANGLES = np.array([0, 4096, 1638, 910, 630, 482, 390, 315, 256], np.int16)
_SHARP_MODES = (10, 7, 1, 0)  # for each size: how far from the vertical or horizontal the lines are not smoothed
_RUN = 16


@internal
def is_transposed(mode: int) -> bool:
    return DC < mode < 18


@subroutine
def gather(lines: Lines, picture: Planes, start: int, done: NDArray[np.int16], x: int, y: int, log: int) -> None:
    """A block's two lines. `done` is not 0 for each 4 by 4 of the channel's samples that has been decoded.

    The walk goes up the left line and along the upper one, and repeats the last sample where there is none.
    """
    out = flat(lines)
    pitch = picture.shape[1]
    reach = 2 << log
    last = -1
    missing = 0
    for step in range(-reach, reach + 1):
        across = step - 1 if step > 0 else -1
        down = -step - 1 if step < 0 else -1
        if done[y + down >> 2, x + across >> 2]:
            last = flat(picture)[start + down * pitch + across]
        missing += last < 0
        out[LEFT - step if step < 0 else ABOVE + step] = last
    last = 128 if last < 0 else out[LEFT + reach - missing if missing < reach else ABOVE + missing - reach]
    for step in range(-reach, missing - reach):
        out[LEFT - step if step < 0 else ABOVE + step] = last
    out[LEFT] = out[ABOVE]


@subroutine
def smooth(lines: Lines, log: int, may_be_strong: int) -> None:
    """Make the smoothed copies of luma's lines (8.4.4.2.3)."""
    out = flat(lines)
    reach = 2 << log
    corner = as_int(out[ABOVE])
    bend = max(abs(corner + out[ABOVE + 64] - 2 * out[ABOVE + 32]), abs(corner + out[LEFT + 64] - 2 * out[LEFT + 32]))
    for line in range(ABOVE, LEFT + 1, _LINE):
        if may_be_strong and log == 5 and bend < 8:
            for step in range(reach):
                out[_SMOOTHED + line + step] = (64 - step) * corner + step * out[line + 64] + 32 >> 6
        else:
            for at in range(line + 1, line + reach, _RUN):
                sums = lanes.load(lines, at - 1, _RUN) + lanes.load(lines, at, _RUN) * 2
                lanes.store(lines, _SMOOTHED + at, sums + lanes.load(lines, at + 1, _RUN) + 2 >> 2)
            out[_SMOOTHED + line] = out[ABOVE + 1] + 2 * corner + out[LEFT + 1] + 2 >> 2
        out[_SMOOTHED + line + reach] = out[line + reach]


@subroutine
def predict(lines: Lines, mode: int, log: int, channel: int) -> None:
    """Draw a block at DRAWN. Each of its rows may be followed by samples that mean nothing."""
    out = flat(lines)
    side = 1 << log
    turn = HORIZONTAL_MODE - mode if is_transposed(mode) else mode - VERTICAL_MODE
    distance = HORIZONTAL_MODE if mode == PLANAR else abs(turn)
    is_smoothed = channel == 0 and mode != DC and distance > _SHARP_MODES[log - 2]
    main = (LEFT if is_transposed(mode) else ABOVE) + (_SMOOTHED if is_smoothed else 0)
    other = main ^ _LINE
    softens_edges = channel == 0 and log < 5

    if mode == PLANAR:
        for y in range(side):
            for x in range(side):
                across = (side - 1 - x) * out[other + 1 + y] + (x + 1) * out[main + 1 + side]
                down = (side - 1 - y) * out[main + 1 + x] + (y + 1) * out[other + 1 + side]
                out[DRAWN + y * PITCH + x] = across + down + side >> log + 1
    elif mode == DC:
        mean = side
        for step in range(1, side + 1):
            mean += out[main + step] + out[other + step]
        mean >>= log + 1
        for y in range(side):
            lanes.store(lines, DRAWN + y * PITCH, lanes.full(np.int16(mean), PITCH))
        if softens_edges:
            for step in range(1, side):
                out[DRAWN + step] = out[main + 1 + step] + 3 * mean + 2 >> 2
                out[DRAWN + step * PITCH] = out[other + 1 + step] + 3 * mean + 2 >> 2
            out[DRAWN] = out[main + 1] + 2 * mean + out[other + 1] + 2 >> 2
    else:
        angle = -as_int(_ANGLES[-turn]) if turn < 0 else as_int(_ANGLES[turn])
        for step in range(1, -(side * angle >> 5)):
            out[main - step] = out[other + (step * _INVERSE_ANGLES[-turn] + 128 >> 8)]
        for y in range(side):
            at = main + 1 + ((y + 1) * angle >> 5)
            share = (y + 1) * angle & 31
            for x in range(0, side, _RUN):
                near = lanes.load(lines, at + x, _RUN)
                change = (lanes.load(lines, at + x + 1, _RUN) - near) * share + 16 >> 5
                lanes.store(lines, DRAWN + y * PITCH + x, near + change)
        if turn == 0 and softens_edges:
            for y in range(side):
                out[DRAWN + y * PITCH] = min(max(out[main + 1] + (out[other + 1 + y] - out[main] >> 1), 0), 255)


@internal
def distance_to(lines: Lines, blocks: NDArray[np.int16], at: int, log: int) -> int:
    """The sum of absolute differences between the drawn block and another."""
    sums = lanes.full(np.int16(0), _RUN)
    for y in range(0, PITCH << log, PITCH):
        for x in range(0, 1 << log, _RUN):
            sums = sums + abs(lanes.load(lines, DRAWN + y + x, _RUN) - lanes.load(blocks, at + y + x, _RUN))
    return as_int(lanes.total(lanes.convert(lanes.where((1 << (1 << log)) - 1, sums, 0), np.int32)))
