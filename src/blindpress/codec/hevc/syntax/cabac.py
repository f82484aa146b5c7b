"""HEVC's binary arithmetic coder (9.3).

As in `rangecoder`, a writer codes the value that it is given, a reader ignores that, and both return the stream's.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc.syntax.elements import subroutine
from blindpress.compiled import internal
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, bit_length, load_word, unlikely

Cabac = tuple[NDArray[np.int64], NDArray[np.uint8]]  # registers, and then the contexts' states; bytes

# What the contexts of an intra slice start from (tables 9-5 to 9-37).
_LAST_PREFIX = (110, 110, 124, 125, 140, 153, 125, 127, 140, 109, 111, 143, 127, 111, 79, 108, 123, 63)
_FIRST_VALUES = (
    (153,), (200,), (139, 141, 157), (184,), (184,), (63,), (153, 138, 138), (111, 141), (94, 138, 182, 154),
    (154, 154), (139, 139), _LAST_PREFIX, _LAST_PREFIX, (91, 171, 134, 141),
    (111, 111, 125, 110, 110, 94, 124, 108, 124, *3 * (107, 125, 141, 179, 153, 125),
     140, 139, 182, 182, 152, 136, 152, 136, 153, 136, 139, 111, 136, 139, 111),
    (140, 92, 137, 138, 140, 152, 138, 139, 153, 74, 149, 92, 139, 107, 122, 152,
     140, 179, 166, 182, 140, 227, 122, 197),
    (138, 153, 136, 167, 152, 152),
)  # fmt: skip
# _LOW has 9 bits that line up with _RANGE. A reader's has _SPARE more below them, and a writer's above.
_LOW, _RANGE, _SPARE, _POSITION, _WRITING, _STATES = range(6)
(
    SAO_MERGE_FLAG, SAO_TYPE_IDX, SPLIT_CU_FLAG, PART_MODE, PREV_INTRA_LUMA_PRED_FLAG, INTRA_CHROMA_PRED_MODE,
    SPLIT_TRANSFORM_FLAG, CBF_LUMA, CBF_CHROMA, CU_QP_DELTA_ABS, TRANSFORM_SKIP_FLAG, LAST_X_PREFIX, LAST_Y_PREFIX,
    CODED_SUB_BLOCK_FLAG, SIG_COEFF_FLAG, GREATER1_FLAG, GREATER2_FLAG, _CONTEXTS,
) = np.cumsum([0, *map(len, _FIRST_VALUES)]).tolist()  # fmt: skip
_FIRST = np.array([value for values in _FIRST_VALUES for value in values], np.uint8)

# For each state: the part of the range that the less probable bin takes, and the state after such a bin (9.3.4.3).
_LESS_PROBABLE = np.array([
    128, 176, 208, 240, 128, 167, 197, 227, 128, 158, 187, 216, 123, 150, 178, 205, 116, 142, 169, 195,
    111, 135, 160, 185, 105, 128, 152, 175, 100, 122, 144, 166, 95, 116, 137, 158, 90, 110, 130, 150,
    85, 104, 123, 142, 81, 99, 117, 135, 77, 94, 111, 128, 73, 89, 105, 122, 69, 85, 100, 116,
    66, 80, 95, 110, 62, 76, 90, 104, 59, 72, 86, 99, 56, 69, 81, 94, 53, 65, 77, 89,
    51, 62, 73, 85, 48, 59, 69, 80, 46, 56, 66, 76, 43, 53, 63, 72, 41, 50, 59, 69,
    39, 48, 56, 65, 37, 45, 54, 62, 35, 43, 51, 59, 33, 41, 48, 56, 32, 39, 46, 53,
    30, 37, 43, 50, 29, 35, 41, 48, 27, 33, 39, 45, 26, 31, 37, 43, 24, 30, 35, 41,
    23, 28, 33, 39, 22, 27, 32, 37, 21, 26, 30, 35, 20, 24, 29, 33, 19, 23, 27, 31,
    18, 22, 26, 30, 17, 21, 25, 28, 16, 20, 23, 27, 15, 19, 22, 25, 14, 18, 21, 24,
    14, 17, 20, 23, 13, 16, 19, 22, 12, 15, 18, 21, 12, 14, 17, 20, 11, 14, 16, 19,
    11, 13, 15, 18, 10, 12, 15, 17, 10, 12, 14, 16, 9, 11, 13, 15, 9, 11, 12, 14,
    8, 10, 12, 14, 8, 9, 11, 13, 7, 9, 11, 12, 7, 9, 10, 12, 7, 8, 10, 11,
    6, 8, 9, 11, 6, 7, 9, 10, 6, 7, 8, 9,
], np.uint8)  # fmt: skip
_AFTER_SURPRISE = (
    0, 0, 1, 2, 2, 4, 4, 5, 6, 7, 8, 9, 9, 11, 11, 12, 13, 13, 15, 15, 16, 16, 18, 18, 19, 19, 21, 21, 22, 22, 23, 24,
    24, 25, 26, 26, 27, 27, 28, 29, 29, 30, 30, 30, 31, 32, 32, 33, 33, 33, 34, 34, 35, 35, 35, 36, 36, 36, 37, 37, 37,
    38, 38,
)  # fmt: skip
# A context holds twice its state, plus the more probable bin. This is indexed by that, and by whether it was wrong.
_NEXT = np.array(
    [
        (2 * min(state + 1, 62) + likely, 2 * after + (likely if state else 1 - likely))
        for state, after in enumerate(_AFTER_SURPRISE)
        for likely in (0, 1)
    ],
    np.uint8,
)
_SLACK = 8  # bytes past the end, in which a coder that has run out stays
MOST_BYPASSED = 16  # bins at a time


def reader(data: bytes) -> Cabac:
    return np.zeros(_STATES + 2 * _CONTEXTS, np.int64), np.frombuffer(bytearray(data + bytes(_SLACK)), np.uint8)


def writer(capacity: int) -> Cabac:
    registers = np.zeros(_STATES + 2 * _CONTEXTS, np.int64)
    registers[_WRITING] = 1
    return registers, np.zeros(capacity + _SLACK, np.uint8)


def written(cabac: Cabac) -> bytes:
    """At most a writer's capacity."""
    registers, data = cabac
    return data[: min(registers[_POSITION], len(data) - _SLACK)].tobytes()


@internal
def writing(cabac: Cabac) -> bool:
    return flat(cabac[0])[_WRITING] != 0


@subroutine
def reset_contexts(cabac: Cabac, qp: int) -> None:
    """9.3.2.2"""
    for context in range(_CONTEXTS):
        slope = 5 * (as_int(_FIRST[context]) >> 4) - 45
        offset = 8 * (as_int(_FIRST[context]) & 15) - 16
        state = min(max((slope * qp >> 4) + offset, 1), 126)
        cabac[0][_STATES + context] = 2 * (state - 64) + 1 if state > 63 else 2 * (63 - state)


@internal
def save_contexts(cabac: Cabac) -> None:
    for at in range(_STATES, _STATES + _CONTEXTS):
        flat(cabac[0])[at + _CONTEXTS] = flat(cabac[0])[at]


@internal
def restore_contexts(cabac: Cabac) -> None:
    for at in range(_STATES, _STATES + _CONTEXTS):
        flat(cabac[0])[at] = flat(cabac[0])[at + _CONTEXTS]


@internal
def start(cabac: Cabac) -> None:
    """Of a slice's data, or of a row of it under wavefronts."""
    registers = flat(cabac[0])
    registers[_LOW] = 0
    registers[_RANGE] = 510
    registers[_SPARE] = 0 if writing(cabac) else -9
    _move_bytes(cabac)


@subroutine
def _move_bytes(cabac: Cabac) -> None:
    """A reader takes in four bytes. A writer puts out all that it has, and carries into those before."""
    registers = flat(cabac[0])
    data = cabac[1]
    if not writing(cabac):
        fresh = load_word(data, min(registers[_POSITION], len(data) - _SLACK)) >> 32 & 0xFFFFFFFF
        registers[_LOW] = registers[_LOW] << 32 | fresh
        registers[_SPARE] += 32
        registers[_POSITION] += 4
        return
    while registers[_SPARE] >= 8:
        registers[_SPARE] -= 8
        at = min(registers[_POSITION], len(data) - 1)
        data[at] = 0
        carry = registers[_LOW] >> 9 + registers[_SPARE]
        while carry and at >= 0:
            carry += data[at]
            data[at] = carry & 255
            carry >>= 8
            at -= 1
        registers[_LOW] &= (1 << 9 + registers[_SPARE]) - 1
        registers[_POSITION] += 1


@internal
def _code_part(cabac: Cabac, upper: int, is_upper: int) -> int:
    """Keep the top `upper` of the range, or the rest."""
    registers = flat(cabac[0])
    lower = registers[_RANGE] - upper
    spare = registers[_SPARE]
    if not writing(cabac):
        is_upper = as_int(registers[_LOW] >= lower << spare)
    width = upper if is_upper else lower
    shift = 9 - bit_length(width)
    registers[_RANGE] = width << shift
    if writing(cabac):
        registers[_LOW] = registers[_LOW] + (lower & -is_upper) << shift
        registers[_SPARE] = spare + shift
        is_due = spare + shift >= 32
    else:
        registers[_LOW] -= lower << spare & -is_upper
        registers[_SPARE] = spare - shift
        is_due = spare - shift < MOST_BYPASSED
    if unlikely(is_due):
        _move_bytes(cabac)
    return is_upper


@internal
def code_bin_inline(cabac: Cabac, context: int, value: int) -> int:
    registers = flat(cabac[0])
    state = registers[_STATES + context]
    upper = as_int(flat(_LESS_PROBABLE)[(state >> 1) * 4 + (registers[_RANGE] >> 6 & 3)])
    surprise = _code_part(cabac, upper, (state ^ value) & 1)
    registers[_STATES + context] = flat(_NEXT)[2 * state + surprise]
    return (state ^ surprise) & 1


@subroutine
def _code_bin(cabac: Cabac, context: int, value: int) -> int:
    return code_bin_inline(cabac, context, value)


@internal
def code_bin(cabac: Cabac, context: int, value: int) -> int:
    """A bin that is 1 if `value` is not 0. The casts keep Numba from compiling a copy for each constant."""
    return _code_bin(cabac, as_int(context), as_int(value != 0))


@subroutine
def _code_bypassed(cabac: Cabac, count: int, value: int) -> int:
    registers = flat(cabac[0])
    if writing(cabac):
        value &= (1 << count) - 1
        registers[_LOW] = (registers[_LOW] << count) + value * registers[_RANGE]
        registers[_SPARE] += count
        is_due = registers[_SPARE] >= 32
    else:
        registers[_SPARE] -= count
        unit = registers[_RANGE] << registers[_SPARE]
        value = (registers[_LOW] >> registers[_SPARE]) // registers[_RANGE] & (1 << count) - 1
        registers[_LOW] -= value * unit
        is_due = registers[_SPARE] < MOST_BYPASSED
    if is_due:
        _move_bytes(cabac)
    return value


@internal
def code_bypassed(cabac: Cabac, count: int, value: int) -> int:
    """The low `count` bits of `value`, all equally likely."""
    return _code_bypassed(cabac, as_int(count), as_int(value))


@internal
def code_unary(cabac: Cabac, most: int, value: int) -> int:
    """Truncated unary, bypassed (9.3.3.2)."""
    count = 0
    while count < most and code_bypassed(cabac, 1, value > count):
        count += 1
    return count


@subroutine
def code_exp_golomb(cabac: Cabac, order: int, value: int) -> int:
    """9.3.3.3"""
    least = 0
    while order < MOST_BYPASSED and code_bypassed(cabac, 1, value >= least + (1 << order)):
        least += 1 << order
        order += 1
    return least + code_bypassed(cabac, order, value - least)


@subroutine
def code_no_end(cabac: Cabac) -> None:
    """A terminating bin that is 0. A reader doesn't mind if it isn't: the slice then won't be written back the same."""
    _code_part(cabac, as_int(2), as_int(0))


@subroutine
def code_end(cabac: Cabac) -> None:
    """A terminating bin that is 1, and the bits up to the next byte (9.3.2.5, and the encoder's flush)."""
    registers = flat(cabac[0])
    if not writing(cabac):
        registers[_POSITION] -= registers[_SPARE] >> 3
        return
    _move_bytes(cabac)
    shift = 9 + -(registers[_SPARE] + 9) % 8
    registers[_LOW] = (registers[_LOW] + registers[_RANGE] - 2 | 1) << shift
    registers[_SPARE] += shift
    _move_bytes(cabac)
