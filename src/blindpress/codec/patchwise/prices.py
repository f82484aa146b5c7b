"""What an atom costs, given the atoms that its signal already has.

Shuffled patches have no neighbours to learn from, but an edge's first atom says much about its next. A signal keeps a
short `memory` of its atoms, and atom j costs base[j] + <memory, weights[:, j]> bits.
"""

from typing import NamedTuple, Self

import numpy as np

from blindpress import sparse
from blindpress.codec.entropy.rangecoder import CERTAIN, Coder, code_symbol
from blindpress.codec.patchwise.coder import Array, rounded
from blindpress.compiled import bare_kernel, inlined

RANK = 16
GROUP = 64  # An index is coded as its group and its place there, since a probability has only 15 bits.
BIT = 256  # Prices are in these parts of a bit.
_ONE = 32  # of a weight or a trace
DECAY = 7 / 8
EXTRA_BITS = 5  # What choosing an atom adds to its price: a flag, a sign and a magnitude.
LEAST_BITS = 6
_DEAREST = 24 * BIT - 1


class Prices(NamedTuple):
    """For K atoms."""

    base: Array  # (K,) int16
    weights: Array  # (RANK, K) int8
    traces: Array  # (K + 1, RANK) int8: what each atom adds to a memory; the last row is the empty signal's memory

    @classmethod
    def from_bits(cls, base: Array, weights: Array, traces: Array) -> Self:
        return cls(rounded(base * BIT, np.int16), rounded(weights * _ONE, np.int8), rounded(traces * _ONE, np.int8))

    def in_bits(self) -> tuple[Array, Array, Array]:
        return self.base / np.float32(BIT), self.weights / np.float32(_ONE), self.traces / np.float32(_ONE)


def for_pursuit(base: Array, weights: Array, traces: Array) -> sparse.Prices:
    """Full prices as OMP follows them, from the fields of `Prices` as float32, in bits."""
    after = np.c_[traces, np.full(len(traces), 1 - DECAY, np.float32)] @ np.r_[weights, [base + EXTRA_BITS]]
    return sparse.Prices(after[-1] + DECAY * (base + EXTRA_BITS), after[:-1], DECAY, LEAST_BITS)


def first_memories(prices: Prices, count: int) -> Array:
    return np.tile(prices.traces[-1].astype(np.int16) << 4, (count, 1))


def work_space(prices: Prices) -> Array:
    """For `code_atom`."""
    return np.zeros((3, max(len(prices.base), GROUP) + 1), np.int32)


@inlined
def remember(prices: Prices, memory: Array, atom: int) -> None:
    for r in range(RANK):
        memory[r] = (7 * memory[r] >> 3) + (prices.traces[atom, r] << 4)


@inlined
def full_price(prices: Prices, memory: Array, atom: int) -> int:
    """The price by which atoms are chosen and put in order."""
    total = 0
    for r in range(RANK):
        total += memory[r] * prices.weights[r, atom]
    return max(prices.base[atom] + (total >> 6) + EXTRA_BITS * BIT, LEAST_BITS * BIT)


@bare_kernel
def code_atom(coder: Coder, prices: Prices, memory: Array, work: Array, atom: int) -> int:
    """An atom's index, with a probability near 2 ** -price."""
    base, weights, count = prices.base, prices.weights, len(prices.base)
    shares, sums, cumulative = work[0], work[1], work[2]
    for j in range(count):
        total = 0
        for r in range(RANK):
            total += memory[r] * weights[r, j]
        # The casts let LLVM use 32-bit lanes. Between whole bits, the share falls in a straight line.
        price = min(max(np.int32(base[j] + (np.int32(total) >> 6)), np.int32(0)), np.int32(_DEAREST))
        shares[j] = np.uint32((2 * BIT - (price & BIT - 1)) << 15) >> np.uint32(price >> 8)
    groups = (count + GROUP - 1) // GROUP
    for group in range(groups):
        members, total = shares[group * GROUP : group * GROUP + GROUP], 0
        for j in range(len(members)):
            total += members[j]
        sums[group] = total
    start = GROUP * _code_share(coder, sums[:groups], cumulative, atom // GROUP)
    return start + _code_share(coder, shares[start : min(start + GROUP, count)], cumulative, atom % GROUP)


@inlined
def _code_share(coder: Coder, shares: Array, cumulative: Array, symbol: int) -> int:
    total = 0
    for j in range(len(shares)):
        total += shares[j]
    scale, running = ((CERTAIN - GROUP) << 40) // total, 0
    for j in range(len(shares)):
        running += shares[j]
        cumulative[j + 1] = (running * scale >> 40) + j + 1
    return code_symbol(coder, cumulative[: len(shares) + 1], symbol)
