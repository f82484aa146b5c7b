"""Bits in 32-bit words, the highest first. A position is all the state, so it stays in a register."""

import numpy as np
from numpy.typing import NDArray

from blindpress.compiled import inlined
from blindpress.simd.words import as_int

Words = NDArray[np.uint32]


@inlined
def peek(words: Words, position: int) -> int:
    """The 32 bits from `position` on: enough for a code and its value."""
    at = np.uint64(position >> 5)
    return (as_int(words[at]) << 32 | as_int(words[at + np.uint64(1)])) >> (32 - (position & 31)) & 0xFFFFFFFF


@inlined
def put(words: Words, position: int, bits: int, count: int) -> int:
    """Append the low `count` bits of `bits`, at most 32. The new position."""
    at = np.uint64(position >> 5)
    placed = (bits & ((1 << count) - 1)) << (32 - count) << (32 - (position & 31))
    words[at] |= placed >> 32
    words[at + np.uint64(1)] = placed
    return position + count
