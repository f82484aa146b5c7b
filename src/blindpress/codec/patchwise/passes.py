"""The stream of `atoms`: passes over the signals, each at a threshold about √2 below the last.

A pass first halves the interval of each known value that is too wide for its threshold. It then gives each signal its
next atoms, for as long as their values are large enough for their prices. Within a pass the threshold slides down from
the first signal to the last, so that no place in the stream is a worse one to cut than another.
"""

from typing import NamedTuple

import numpy as np

from blindpress.codec.entropy.rangecoder import Coder, code_raw, exhausted, tell
from blindpress.codec.patchwise.basis import MOST_STEPS
from blindpress.codec.patchwise.coder import Array, code_flag
from blindpress.codec.patchwise.prices import BIT, Prices, code_atom, full_price, remember
from blindpress.compiled import bare_kernel, inlined

SLIDE = 16  # levels in a pass; twice as many double a threshold
FINEST, COARSEST = 16, 79  # passes. The finest has a threshold of one sample.
USUAL_BITS = 16  # An atom of this full price needs a value of just the threshold.

_REFINE, _RISE = 0, 1
_FIRST = _RISE + 16
_NEXT = _FIRST + 3 * 9
CONTEXTS = _NEXT + 8 * 8 * 4


class Paths(NamedTuple):
    """What an encoder has to send. Signal i has the steps from starts[i] to starts[i + 1]."""

    starts: Array
    indices: Array
    values: Array  # in 1/256 of a sample


class Known(NamedTuple):
    """What both sides know of each signal."""

    counts: Array  # its atoms so far
    latest: Array  # the last pass that gave it any
    burst: Array  # how many that pass gave it
    memories: Array


class Sent(NamedTuple):
    """The atoms in the order sent. A value's magnitude is at least `low`, and less than `low + width`."""

    signals: Array
    indices: Array
    signs: Array
    low: Array
    width: Array
    values: Array  # the truth, for an encoder
    lengths: Array  # of the stream, after the latest news of each


@inlined
def threshold(level: int) -> int:
    """About 2 ** (level / 32), in 1/256 of a sample."""
    return (32 + (level & 31)) << (level >> 5) >> 5


@inlined
def _level(number: int, signal: int, signals: int) -> int:
    return SLIDE * number + SLIDE - 1 - SLIDE * signal // signals


@bare_kernel
def refine(coder: Coder, odds: Array, sent: Sent, count: int, number: int, signals: int) -> None:
    """The first half of pass `number`, for the `count` atoms sent before it."""
    for e in range(count):
        widest = 5 * threshold(_level(number, sent.signals[e], signals)) >> 2
        low, width = sent.low[e], sent.width[e]
        while width > widest:
            half = width >> 1
            if code_flag(coder, odds, _REFINE, abs(sent.values[e]) >= low + half):
                low, width = low + half, width - half
            else:
                width = half
        if exhausted(coder):
            return
        sent.low[e], sent.width[e], sent.lengths[e] = low, width, tell(coder)


@bare_kernel
def extend(
    coder: Coder,
    odds: Array,
    sent: Sent,
    count: int,
    number: int,
    channels: int,
    known: Known,
    paths: Paths,
    prices: Prices,
    work: Array,
) -> int:
    """The second half of pass `number`. Returns the new count of atoms. A decoder's `paths` have no steps."""
    signals = len(known.counts)
    for i in range(signals):
        level, memory, burst = _level(number, i, signals), known.memories[i], 0
        while known.counts[i] < MOST_STEPS:
            step, atom, value, worthy = paths.starts[i] + known.counts[i], 0, 0, False
            if step < paths.starts[i + 1]:
                atom, value = paths.indices[step], paths.values[step]
                worthy = abs(value) >= _bar(level, full_price(prices, memory, atom))
            if not code_flag(coder, odds, _context(known, i, channels, number, burst), worthy):
                break
            atom = code_atom(coder, prices, memory, work, atom)
            negative, price, rise = code_raw(coder, 1, int(value < 0)), full_price(prices, memory, atom), 0
            context = _RISE + 2 * min(burst, 1) + min(known.counts[i], 1)
            while number + rise < COARSEST and code_flag(
                coder, odds, context + 4 * min(rise, 3), abs(value) >= _bar(level + SLIDE * (rise + 1), price)
            ):
                rise += 1
            if exhausted(coder) or count == len(sent.signals):
                return count
            low = _bar(level + SLIDE * rise, price)
            sent.signals[count], sent.indices[count], sent.signs[count] = i, atom, 1 - 2 * negative
            sent.low[count], sent.width[count] = low, _bar(level + SLIDE * (rise + 1), price) - low
            sent.values[count], sent.lengths[count] = value, tell(coder)
            remember(prices, memory, atom)
            known.counts[i] += 1
            count, burst = count + 1, burst + 1
        if burst:
            known.latest[i], known.burst[i] = number, burst
    return count


@inlined
def _bar(level: int, price: int) -> int:
    """The least value that pays for an atom of this full price."""
    return threshold(level) * int(np.sqrt(np.float64(price * (1 << 16) // (USUAL_BITS * BIT)))) >> 8


@inlined
def _context(known: Known, i: int, channels: int, number: int, burst: int) -> int:
    """How busy the signal is, and was lately. For a first atom, how busy the channel before it is."""
    count, channel = known.counts[i], i % channels
    if count == 0:
        beside = _size_class(known.counts[i - 1]) if channel else 0
        return _FIRST + 9 * min(channel, 2) + beside
    lately = 4 + min(burst, 4) - 1 if burst else min(known.latest[i] - number, 4) - 1
    return _NEXT + 32 * (_size_class(count) - 1) + 4 * lately + (3 if channel else min(known.burst[i], 2))


@inlined
def _size_class(count: int) -> int:
    return min(count, 4) + (count >= 6) + (count >= 9) + (count >= 14) + (count >= 24)
