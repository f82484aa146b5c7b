"""An integer range coder for kernels.

Each `code_*` call works in both directions: an encoder writes the value that it is given, a decoder ignores that
value, and both return the one in the stream. So a format is one kernel, and its two sides can't drift apart.

A stream can be cut anywhere. `tell` moves alike on both sides, and all that was coded while it was at most n can
be decoded from the first n bytes. Past its end a decoder reads zeros, and gives values that are in range but wrong.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.compiled import bare_kernel, inlined
from blindpress.format.wire import Buffer
from blindpress.simd.words import as_int, bit_length, load_word, store_word, unlikely

Coder = tuple[NDArray[np.int64], NDArray[np.uint8]]  # registers, bytes
Chances = NDArray[np.uint16]

PRECISION = 15
CERTAIN = 1 << PRECISION  # probabilities are fractions of this
WINDOW = 4  # bytes that a decoder reads ahead
NUMBER_CHANCES = 64  # that `code_number` adapts
_FULL = (1 << 32) - 1
_SLACK = 256  # bytes that an encoder may write between passing its end and noticing
_LOW, _RANGE, _POSITION, _END, _DECODING, REGISTERS = range(6)
# A decoder's _LOW is its offset into the range. An encoder's holds the seven bytes before its position, where a carry
# nearly always ends; they are stored from that position on, so its stream starts at _FRONT.
_FRONT = 7


def encoder(capacity: int) -> Coder:
    """A coder that is `exhausted` once it has passed `capacity` bytes."""
    return np.array([0, _FULL, WINDOW, capacity, 0], np.int64), np.empty(capacity + _SLACK, np.uint8)


def decoder(stream: Buffer) -> Coder:
    data = np.frombuffer(bytearray(stream) + bytes(WINDOW + 8), np.uint8)
    return np.array([int.from_bytes(data[:WINDOW].tobytes()), _FULL, WINDOW, len(stream), 1], np.int64), data


def finish(coder: Coder) -> bytes:
    """An encoder's stream: `tell` bytes, so a decoder finds where it ends."""
    registers, data = coder
    if registers[_POSITION] > len(data) - 8:
        raise OverflowError("the encoder went on after it was exhausted")
    return (data[: registers[_POSITION]].tobytes() + int(registers[_LOW]).to_bytes(_FRONT))[_FRONT:]


def even_chances(*shape: int) -> Chances:
    """Adaptive bits that have seen nothing yet."""
    return np.full(shape, CERTAIN, np.uint16)


@inlined
def hand_over(source: Coder, target: Coder) -> None:
    """Between coders that share their bytes. A hot kernel works on one whose registers are `on_stack`."""
    for register in range(REGISTERS):
        target[0][register] = source[0][register]


@inlined
def tell(coder: Coder) -> int:
    """How many bytes hold all that was coded so far."""
    return coder[0][_POSITION]


@inlined
def exhausted(coder: Coder) -> bool:
    """Whether the stream has ended. If so, drop what was coded since the last check, and stop."""
    return unlikely(coder[0][_POSITION] > coder[0][_END])


@inlined
def decoding(coder: Coder) -> bool:
    return coder[0][_DECODING] != 0


@inlined
def unit(coder: Coder) -> int:
    """The part of the range that a probability of 1 / CERTAIN takes."""
    return coder[0][_RANGE] >> PRECISION


@inlined
def offset(coder: Coder) -> int:
    """Where in the range a decoder's stream points."""
    return coder[0][_LOW]


@inlined
def narrow(coder: Coder, start: int, width: int) -> None:
    """Keep this part of the range. `width` is at least 1."""
    registers, data = coder
    # Whether a byte is due can't be predicted, so this takes no branch on it.
    at, shift = min(registers[_POSITION], len(data) - 8), 32 - bit_length(width) & 24
    if decoding(coder):
        fresh = load_word(data, at) >> 32 - shift >> 32 & (1 << shift) - 1
        low = (registers[_LOW] - start << shift | fresh) & 0xFFFFFFFF
    else:
        low = registers[_LOW] + start
        store_word(data, at, low << 8)
        carry, place = low >> 56, at
        while unlikely(carry) and place:
            place -= 1
            data[place] += 1
            carry = data[place] == 0
        low = low << shift & (1 << 56) - 1
    registers[_LOW], registers[_RANGE] = low, width << shift
    registers[_POSITION] += shift >> 3


@inlined
def code_bit(coder: Coder, probability: int, bit: int) -> int:
    """A bit that is 1 with `probability`, from 1 to CERTAIN - 1."""
    split = unit(coder) * probability
    one = as_int(offset(coder) < split if decoding(coder) else bit != 0)
    narrow(coder, split & (one - 1), split if one else coder[0][_RANGE] - split)
    return one


@inlined
def code_adaptive(coder: Coder, chances: Chances, context: int, bit: int) -> int:
    """A bit whose probability is learned in `chances[context]`: fast at first, then over about 64 bits.

    A chance holds the probability of a 1 in its top 13 bits, and its age in the other 3.
    """
    chance = as_int(chances[context])
    probability, age = chance >> 3, chance & 7
    bit = code_bit(coder, 4 * probability + 2, bit)
    rate = (0x65443322 >> 4 * age) & 15
    probability += (8191 - probability) >> rate if bit else -(probability >> rate)
    # Past the first few bits, the low bits of the probability serve as a die that slows the ageing.
    chances[context] = probability << 3 | (age + (age < 4 or (age < 7 and probability & 7 == 0)))
    return bit


@inlined
def code_raw(coder: Coder, count: int, value: int) -> int:
    """The low `count` bits of `value`, all equally likely."""
    result = 0
    while count > 0:
        taken = min(count, 12)
        count -= taken
        width, top = coder[0][_RANGE] >> taken, (1 << taken) - 1
        part = min(offset(coder) // width, top) if decoding(coder) else value >> count & top
        narrow(coder, part * width, width)
        result = result << taken | part
    return result


@bare_kernel
def code_number(coder: Coder, chances: Chances, value: int) -> int:
    """A number from 0 to 2 ** 32 - 2: an Exp-Golomb code whose length and first bit adapt in NUMBER_CHANCES."""
    length = 0
    while length < 31 and code_adaptive(coder, chances, length, (value + 1) >> (length + 1)):
        length += 1
    if length == 0:
        return 0
    top = 2 + code_adaptive(coder, chances, 32 + length, (value + 1) >> (length - 1) & 1)
    return (top << (length - 1) | code_raw(coder, length - 1, value + 1)) - 1


@bare_kernel
def code_symbol(coder: Coder, cumulative: NDArray[np.int32], symbol: int) -> int:
    """A symbol of a fixed distribution. `cumulative` starts at 0, rises strictly, and ends at CERTAIN or below."""
    step = unit(coder)
    if decoding(coder):
        symbol, above, target = 0, len(cumulative) - 1, offset(coder) // step
        while above - symbol > 1:
            middle = (symbol + above) >> 1
            symbol, above = (middle, above) if cumulative[middle] <= target else (symbol, middle)
    narrow(coder, step * cumulative[symbol], max(step * (cumulative[symbol + 1] - cumulative[symbol]), 1))
    return symbol
