"""A transform block's levels in CABAC (7.3.8.11). A reader's levels start as zeros."""

import numpy as np

from blindpress.codec.hevc.syntax import cabac as cb
from blindpress.codec.hevc.syntax.cabac import Cabac, code_bin, code_bin_inline, code_bypassed
from blindpress.codec.hevc.syntax.elements import Planes, subroutine
from blindpress.codec.hevc.syntax.scans import DIAGONAL, VERTICAL, scanned
from blindpress.compiled import internal
from blindpress.simd.memory import flat, on_stack
from blindpress.simd.words import as_int, bit_length, count_ones, lowest_one

# The contexts of a subblock's significance flags (9.3.4.2.5), row by row. First by which of the subblocks to the right
# and below are coded, and last in a block of 4 by 4.
_PATTERNS = np.array([
    2, 1, 1, 0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0,
    2, 2, 2, 2, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0,
    2, 1, 0, 0, 2, 1, 0, 0, 2, 1, 0, 0, 2, 1, 0, 0,
    2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2,
    0, 1, 4, 5, 2, 3, 4, 5, 6, 6, 8, 8, 7, 7, 8, 8,
], np.uint8)  # fmt: skip
_SMALLEST_BLOCK = 4
HIDING_SPAN = 4  # A subblock's first sign is hidden if its last level is at least this many steps later.


@subroutine
def code_residual(cabac: Cabac, levels: Planes, start: int, log: int, channel: int, scan: int, hiding: int) -> None:
    """A block that has a level, whose first is at the flat index `start`."""
    pitch = levels.shape[1]
    values = on_stack(cabac[0], 16)
    last = _code_last(cabac, levels, start, log, channel, scan)
    coded = 0  # a bit for each subblock, 8 to a row
    greater_context = as_int(1)
    for number in range(last >> 4, -1, -1):
        column, row = scanned(scan, log - 2, number)
        first = start + 4 * (row * pitch + column)
        significant = 0
        for step in range(16):
            x, y = scanned(scan, 2, step)
            flat(values)[step] = flat(levels)[first + y * pitch + x]
            significant |= as_int(flat(values)[step] != 0) << step

        right = coded >> 8 * row + column + 1 & 1 if column < 7 else 0
        below = coded >> 8 * row + column + 8 & 1 if row < 7 else 0
        has_flag = 0 < number < last >> 4
        if has_flag and not code_bin(cabac, cb.CODED_SUB_BLOCK_FLAG + 2 * (channel > 0) + (right | below), significant):
            continue
        coded |= 1 << 8 * row + column

        contexts = cb.SIG_COEFF_FLAG + (27 if channel else 0)
        offset = _context_offset(log, channel, scan, number)
        pattern = _SMALLEST_BLOCK if log == 2 else right + 2 * below
        found = 1 << (last & 15) if number == last >> 4 else 0
        for step in range(min(last - 16 * number, 16) - 1, -1, -1):
            x, y = scanned(scan, 2, step)
            context = contexts + (offset + flat(_PATTERNS)[16 * pattern + 4 * y + x] if number or step else 0)
            is_implied = step == 0 and has_flag and not found
            found |= (1 if is_implied else code_bin_inline(cabac, context, significant >> step & 1)) << step
        if not found:
            continue

        context_set = (4 if channel else 2 if number else 0) + (greater_context == 0)
        greater_context = _code_values(cabac, values, found, context_set, hiding)
        while found:
            x, y = scanned(scan, 2, lowest_one(found))
            flat(levels)[first + y * pitch + x] = flat(values)[lowest_one(found)]
            found &= found - 1


@internal
def _context_offset(log: int, channel: int, scan: int, subblock: int) -> int:
    if log == 2:
        return 0
    if channel:
        return 9 if log == 3 else 12
    return (3 if subblock else 0) + (21 if log > 3 else 9 if scan == DIAGONAL else 15)


@internal
def _code_last(cabac: Cabac, levels: Planes, start: int, log: int, channel: int, scan: int) -> int:
    """The step of the scan at which the last level is."""
    x = 0
    y = 0
    if cb.writing(cabac):
        for number in range((1 << 2 * log) - 1, -1, -1):
            x, y = _place(scan, log, number)
            if flat(levels)[start + y * levels.shape[1] + x]:
                break
    if scan == VERTICAL:
        x, y = y, x
    x_prefix = _code_prefix(cabac, as_int(cb.LAST_X_PREFIX), log, channel, x)
    y_prefix = _code_prefix(cabac, as_int(cb.LAST_Y_PREFIX), log, channel, y)
    x = _code_suffix(cabac, x_prefix, x)
    y = _code_suffix(cabac, y_prefix, y)
    if scan == VERTICAL:
        x, y = y, x
    subblock = 0
    while scanned(scan, log - 2, subblock) != (x >> 2, y >> 2):
        subblock += 1
    step = 0
    while scanned(scan, 2, step) != (x & 3, y & 3):
        step += 1
    return 16 * subblock + step


@internal
def _place(scan: int, log: int, number: int) -> tuple[int, int]:
    column, row = scanned(scan, log - 2, number >> 4)
    x, y = scanned(scan, 2, number & 15)
    return 4 * column + x, 4 * row + y


@subroutine
def _code_prefix(cabac: Cabac, contexts: int, log: int, channel: int, position: int) -> int:
    length = bit_length(position)
    wanted = position if position < 4 else 2 * (length - 1) + (position >> length - 2 & 1)
    contexts += 15 if channel else 3 * (log - 2) + (log - 1 >> 2)
    shift = log - 2 if channel else log + 1 >> 2
    prefix = 0
    while prefix < 2 * log - 1 and code_bin(cabac, contexts + (prefix >> shift), wanted > prefix):
        prefix += 1
    return prefix


@internal
def _code_suffix(cabac: Cabac, prefix: int, position: int) -> int:
    if prefix < 4:
        return prefix
    count = (prefix >> 1) - 1
    return (2 + (prefix & 1) << count) + code_bypassed(cabac, count, position)


@internal
def _code_values(cabac: Cabac, given: Planes, significant: int, context_set: int, hiding: int) -> int:
    """The levels of one subblock, in the order of its scan. Returns the context that the next subblock depends on."""
    values = flat(given)
    context = 1
    above_one = 0  # a bit for each step
    signs = 0
    unflagged = significant
    for _ in range(min(count_ones(significant), 8)):
        step = bit_length(unflagged) - 1
        unflagged ^= 1 << step
        flag = code_bin_inline(cabac, cb.GREATER1_FLAG + 4 * context_set + context, as_int(abs(values[step]) > 1))
        above_one |= flag << step
        context = 0 if flag or context == 0 else min(context + 1, 3)
    twice_flagged = bit_length(above_one) - 1
    above_two = code_bin(cabac, cb.GREATER2_FLAG + context_set, abs(values[twice_flagged]) > 2) if above_one else 0

    first = lowest_one(significant)
    is_hidden = as_int(hiding != 0 and bit_length(significant) - 1 - first >= HIDING_SPAN)
    left = significant
    while left:
        step = bit_length(left) - 1
        left ^= 1 << step
        signs = 2 * signs + (values[step] < 0)
    count = count_ones(significant)
    signs = code_bypassed(cabac, count - is_hidden, signs >> is_hidden) << is_hidden

    rice = as_int(0)
    total = 0
    left = significant
    while left:
        step = bit_length(left) - 1
        left ^= 1 << step
        count -= 1
        level = 1 + (above_one >> step & 1) + (above_two if step == twice_flagged else 0)
        if unflagged >> step & 1 or level == (3 if step == twice_flagged else 2):
            level += _code_remainder(cabac, rice, abs(values[step]) - level)
            rice = min(rice + (level > 3 << rice), 4)
        total += level
        is_negative = total & 1 if is_hidden and step == first else signs >> count & 1
        values[step] = -level if is_negative else level
    return context


@internal
def _code_remainder(cabac: Cabac, rice: int, value: int) -> int:
    """9.3.3.11"""
    prefix = cb.code_unary(cabac, 4, value >> rice)
    if prefix < 4:
        return (prefix << rice) + code_bypassed(cabac, rice, value)
    return (4 << rice) + cb.code_exp_golomb(cabac, rice + 1, value - (4 << rice))
