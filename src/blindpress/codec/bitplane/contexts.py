"""The coder's probabilities, by online logistic regression, as in PAQ's mixers.

Each binary decision has two or three contexts. Each context picks one weight, the weights' sum is the log of the odds,
and each of them then takes a gradient step. A model gives the weights that a tile starts with.
"""

from itertools import accumulate
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import Coder
from blindpress.codec.models.model import Model
from blindpress.codec.transform.blocks import BLOCK_SIZES, LEVELS, SPAN
from blindpress.compiled import inlined
from blindpress.simd.memory import aligned_copy, flat
from blindpress.simd.words import as_int, bit_length, unlikely

MOST_PASSES = 16
REFINE = -1  # in place of a pass's thresholds

# A newly significant coefficient adds to the activity of its own cell, of the cells this far away (down, across), and
# of the same spot in two other components. A model may leave some of them out, which is faster.
LINKS = ((0, -1), (0, 1), (-1, 0), (1, 0), (-1, -1), (-1, 1), (1, -1), (1, 1), (0, -2), (0, 2), (-2, 0), (2, 0))
ALL_LINKS = 0b111
# Tables of influence: one for each block_size, two for each of three components, and six for each link.
COMPONENT_TABLES, LINK_TABLES, TABLES = accumulate((BLOCK_SIZES, 2 * 3, 6 * len(LINKS)))

# Where each family of weights starts: DECISION_BY_CONTEXT. docs/format/bitplanes.md lists them.
(
    SINGLE_BY_PASS, SINGLE_BY_POSITION, SINGLE_BY_DEPTH,
    GROUP_BY_PASS, GROUP_BY_SIZE, GROUP_BY_DEPTH,
    HALF_BY_RATIO, HALF_BY_DEPTH, HALF_BY_SIZE,
    SPLIT_BY_NEIGHBOURS, SPLIT_BY_PLANE, SPLIT_BY_POSITION,
    SIGN_BY_SIZE, SIGN_BY_POSITION,
    REFINE_BY_LEVEL, REFINE_BY_DEPTH,
    WEIGHTS,
) = accumulate((
    2 * MOST_PASSES * 64, 2 * 32 * 64, 64 * 16,
    2 * MOST_PASSES * 96, 2 * 32 * 32, 64 * 48,
    2 * 6 * 64, 64 * 64, 32 * 64,
    32 * 81, 32 * 16, 32 * 64,
    3 * BLOCK_SIZES * 24, BLOCK_SIZES * 64 * 8,
    2 * 3 * 64, 64 * 3,
), initial=0)  # fmt: skip

SINGLE, GROUP, HALF, SPLIT, SIGN, REFINEMENT, DECISIONS = range(7)  # the decisions; each has a learning rate


class Contexts(NamedTuple):
    """What the coder has learned. It is memory-safe with any values of the right shapes."""

    influence: NDArray[np.uint8]  # (TABLES, 64, 64): from a position to each position of a linked cell
    weights: NDArray[np.int32]  # (WEIGHTS,) at the start, in 65536ths
    passes: NDArray[np.int32]  # (passes, 2): the activity from which a position is coded alone, and in a group
    rates: NDArray[np.int32]  # (DECISIONS,)
    links: int = ALL_LINKS  # a bit for each four of LINKS: whether they are used

    @classmethod
    def of(cls, model: Model, name: str) -> Self:
        links = model.array(f"{name}.links", np.int32, 1)[0] if f"{name}.links" in model.arrays else ALL_LINKS
        return cls(
            aligned_copy(model.array(f"{name}.influence", np.uint8, TABLES, 64, 64)),
            model.array(f"{name}.weights", np.int16, WEIGHTS).astype(np.int32) << 6,
            np.array(model.array(f"{name}.passes", np.int32, None, 2)[:MOST_PASSES]),
            np.array(model.array(f"{name}.rates", np.int32, DECISIONS)),
            int(links),
        )

    def arrays(self, name: str) -> dict[str, NDArray[Any]]:
        """For a model."""
        return {
            f"{name}.influence": self.influence,
            f"{name}.weights": np.clip(self.weights + 32 >> 6, -32767, 32767).astype(np.int16),
            f"{name}.passes": self.passes,
            f"{name}.rates": self.rates,
            f"{name}.links": np.array([self.links], np.int32),
        }


def _routes() -> NDArray[np.uint8]:
    """(size, row, column, link): the table, by the block's size and by whether the link stays inside the block."""
    tall, wide, y, x, link = np.ogrid[:LEVELS, :LEVELS, :SPAN, :SPAN, : len(LINKS)]
    down, across = np.array(LINKS).T
    inside = ((y + down ^ y) >> np.maximum(tall - 1, 0) == 0) & ((x + across ^ x) >> np.maximum(wide - 1, 0) == 0)
    tables = LINK_TABLES + 6 * link + 3 * inside + (tall + wide > 2) + (tall + wide > 4)
    return tables.astype(np.uint8).ravel()


def _logistic() -> NDArray[np.uint16]:
    """Probabilities for logits from -16 to 16 in steps of 1 / 64, by integer arithmetic."""
    odds, falling = 1 << 60, []
    for _ in range(1025):
        falling.append(max((odds << 16) // (odds + (1 << 60)) + 1 >> 1, 1))
        odds = odds * 127 // 129
    return np.array(falling[:0:-1] + [rc.CERTAIN - chance for chance in falling[:-1]], np.uint16)


ROUTES = _routes()
_LOGISTIC = _logistic()


@inlined
def level_of(value: int) -> int:
    """About four times the logarithm of `value` + 4, less 8: below 58 for 16 bits, and below 90 for 24."""
    shift = bit_length(value + 4) - 3
    return 4 * shift + ((value + 4) >> shift & 3)


@inlined
def probability_of(logit: int) -> int:
    step = (logit >> 10) + 1024
    if unlikely(step & ~2047):
        step = 0 if step < 0 else 2047
    return as_int(flat(_LOGISTIC)[step])


@inlined
def correction(probability: int, bit: int, rate: int) -> int:
    """What each weight that took part should gain: a step down the gradient of the bit's cost."""
    return ((bit << rc.PRECISION) - probability) * rate + 2048 >> 12


@inlined
def predict(weights: NDArray[np.int32], contexts: tuple[int, ...]) -> int:
    logit = 0
    for context in contexts:
        logit += flat(weights)[context]
    return probability_of(logit)


@inlined
def decide(coder: Coder, weights: NDArray[np.int32], contexts: tuple[int, ...], rate: int, bit: int) -> int:
    """Code a bit, and learn from it."""
    probability = predict(weights, contexts)
    bit = rc.code_bit(coder, probability, bit)
    change = correction(probability, bit, rate)
    for context in contexts:
        flat(weights)[context] += change
    return bit
