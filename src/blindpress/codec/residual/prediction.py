"""From the features of a run of samples to their contexts, and from their digits back to the weights.

The mean of a residual, and the spread around it, are weighted sums of features. The weights follow the gradient of the
squared error (LMS), each at a rate that is scaled by its usual gradient (as in RMSProp).
"""

from typing import Any, NamedTuple, Self

import numpy as np

from blindpress.codec.residual.features import MOST_FEATURES, MOST_SETS, SPREAD_WEIGHTS, VOTERS, WEIGHTS, PassPlan
from blindpress.codec.residual.lattice import GATE_BITS, RUN, Ints, Longs, Shorts
from blindpress.compiled import internal, kernel_with
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_zeros, flat
from blindpress.simd.words import bit_length

FRACTION = 12  # bits of a weight, and so of a sum
SITUATIONS, SPREADS, DISTANCES = 16, 16, 20
CONTEXTS = SITUATIONS * SPREADS * DISTANCES
PART = 16  # lanes that fit in registers, with all that goes with them


# Products of 16 bits that are summed in pairs take one instruction, as does interleaving two features in this order.
_ORDER = np.arange(RUN).reshape(-1, 2, 2, 4).swapaxes(1, 2).ravel()
_interleaved = lanes.shuffler(np.transpose([_ORDER, _ORDER + RUN]))
_in_order = lanes.shuffler(np.argsort(_ORDER))
_repeated = lanes.shuffler([0, 1] * RUN)
_evens, _odds = lanes.shuffler(range(0, 2 * RUN, 2)), lanes.shuffler(range(1, 2 * RUN, 2))
_run_evens, _run_odds = lanes.shuffler(range(0, RUN, 2)), lanes.shuffler(range(1, RUN, 2))

# Rows of `Run.work`. A lean is how far the mean lies above the estimate, in 16ths; a spread is in 256ths of a step.
CONTEXT, DIGIT, LEAN, _SPREAD, _SLOPES, _SUMS = range(0, 6 * RUN, RUN)
# Rows of `Run.shorts`, after the features.
_ERRORS = MOST_FEATURES * RUN


class Run(NamedTuple):
    """Space for the run in hand."""

    shorts: Shorts
    work: Ints

    @classmethod
    def new(cls) -> Self:
        return cls(
            aligned_zeros((_ERRORS + MOST_SETS * RUN,), np.int16), aligned_zeros((_SUMS + MOST_SETS * RUN,), np.int32)
        )


class Weights(NamedTuple):
    """Each is (phases, WEIGHTS), but for `learned`."""

    start: Shorts  # from the tables
    current: Shorts
    learned: Ints  # (2, phases, WEIGHTS): what is added to `start`, with 12 more bits; the usual size of the gradient


@internal
def widened(array: Shorts, at: int) -> Any:
    return lanes.convert(lanes.load(array, at, PART), np.int32)


@kernel_with(inline="always")
def clip(values: Any, lowest: Any, highest: Any) -> Any:
    """Unlike `lanes.clip`, this is not compiled again for each pair of constants."""
    return lanes.minimum(lanes.maximum(values, lowest), highest)


@internal
def _level(values: Any) -> Any:
    """Eight times the logarithm, straight between powers of 2. Below 2 ** 24, a float's top bits are exactly that."""
    return (lanes.float_bits(lanes.convert(values, np.float32)) >> 20) - 8 * 127


@internal
def predict(planes: Shorts, at: int, terms: Longs, caps: Shorts, sets: Longs, weights: Shorts, run: Run) -> None:
    """Find the features, and each set's weighted sum of them."""
    offsets, (features, work) = flat(terms), run
    for n in range(len(terms)):
        value = lanes.load(planes, at + offsets[4 * n], RUN) + lanes.load(planes, at + offsets[4 * n + 1], RUN)
        if offsets[4 * n + 2] >= 0:
            value = value - lanes.load(planes, at + offsets[4 * n + 2], RUN)
            value = value - lanes.load(planes, at + offsets[4 * n + 3], RUN)
        if n < len(caps):
            value = lanes.minimum(abs(value), flat(caps)[n])
        lanes.store(features, RUN * n, value)
    for n in range(len(sets)):
        first, start, sums = flat(sets)[3 * n], flat(sets)[3 * n + 2], lanes.full(np.int32(0), RUN)
        for k in range(flat(sets)[3 * n + 1] >> 1):
            place, pair = RUN * (first + 2 * k), lanes.load(weights, start + 2 * k, 2)
            both = _interleaved(lanes.load(features, place, RUN), lanes.load(features, place + RUN, RUN))
            products = lanes.convert(both, np.int32) * lanes.convert(_repeated(pair, pair), np.int32)
            sums = sums + (_evens(products, products) + _odds(products, products))
        lanes.store(work, _SUMS + RUN * n, _in_order(sums, sums))


@internal
def _votes(features: Shorts, at: int, count: int, flip: Any) -> Any:
    """0 to 12: which digit would make the sample like the most neighbours, and how many. `flip` swaps -1 and 1."""
    ups = downs = agreeing = lanes.full(np.int16(0), PART)
    for voter in range(min(count, VOTERS)):
        change = clip(lanes.load(features, at + RUN * voter, PART), -2, 2)
        if count > VOTERS:  # A neighbour of another colour has no vote.
            change = change + clip(lanes.load(features, at + RUN * (VOTERS + voter), PART), -1, 1) * 4
        vote = clip(change, -1, 1)
        valid = clip(abs(change) * -1 + 2, 0, 1)
        ups, downs = ups + lanes.maximum(vote, 0) * valid, downs - lanes.minimum(vote, 0) * valid
        agreeing = agreeing + valid
    swap, stays = (ups - downs) * flip, agreeing - ups - downs
    return lanes.maximum(lanes.maximum((downs - swap) * 3 - 2, (ups + swap) * 3 - 1), stays * 3)


@internal
def find_contexts(planes: Shorts, at: int, plan: PassPlan, phase: int, lowest: int, highest: int, run: Run) -> None:
    """Fill the run's contexts (times 4), leans and spreads."""
    (features, work), step, places = run, plan.step, flat(plan.places[phase])
    half, inverse, votes_at = step >> 1, (1 << 22) // step, RUN * (plan.terms.shape[1] - plan.votes)
    for x in range(0, RUN, PART):
        mean = lanes.load(work, _SUMS + RUN + x, PART)
        for n in range(2, len(plan.sets)):
            gate = widened(planes, at + x + places[2 + n])
            mean = mean + (lanes.load(work, _SUMS + RUN * n + x, PART) >> GATE_BITS) * gate
        lean = (mean >> FRACTION - 4) - widened(planes, at + x + places[1]) * 16
        spread = clip(lanes.load(work, _SUMS + x, PART) >> FRACTION - 6, -100 * step, 400 * step) * inverse >> 20
        distance = _level((lanes.minimum(abs(lean), 73 * step) * inverse >> 18) + 256) - 64
        width = lanes.minimum((_level(lanes.maximum(spread, 0) + 8) - 24) * 5 >> 4, SPREADS - 1)

        flip, estimate = lean >> 31, widened(planes, at + x + places[0])
        votes = lanes.convert(_votes(features, votes_at + x, plan.votes, lanes.convert(flip, np.int16)), np.int32)
        top, bottom = (
            clip(estimate + (half + 1 - highest), 0, 1),
            clip(estimate - (half + 1 + lowest), -1, 0),
        )
        barred = top - bottom * 2 - (top + bottom) * flip  # 1 on the mean's side, and 2 on the other
        barred = lanes.minimum(barred * 16, barred + 12) * clip(votes * -1 + 10, 0, 1)
        lanes.store(work, CONTEXT + x, ((lanes.maximum(votes, barred) * SPREADS + width) * DISTANCES + distance) * 4)
        lanes.store(work, LEAN + x, lean)
        lanes.store(work, _SPREAD + x, spread)


@internal
def refine(
    planes: Shorts, at: int, plan: PassPlan, phase: int, lowest: int, highest: int, run: Run, count: int, learning: bool
) -> None:
    """Move the first `count` estimates by their digits. If `learning`, also find the error of each set's sum."""
    (errors, work), step, places = run, plan.step, flat(plan.places[phase])
    inverse = (1 << 22) // step
    for x in range(0, RUN, PART):
        inside, lean = (1 << min(max(count - x, 0), PART)) - 1, lanes.load(work, LEAN + x, PART)
        estimate, residual = widened(planes, at + x + places[0]), widened(planes, at + x + places[1])
        change = (lanes.load(work, DIGIT + x, PART) - 1) * ((lean >> 31) * 2 + 1) * step
        change = lanes.where(inside, clip(estimate + change, lowest, highest) - estimate, 0)
        error = lanes.where(inside, change * 16 - lean, 0)
        miss = clip(abs(error) - 6 * (step - 1) >> 2, 0, 16383)
        lanes.store(planes, at + x + places[0], lanes.convert(estimate + change, np.int16))
        lanes.store(planes, at + x + places[1], lanes.convert(residual + change, np.int16))
        lanes.store(planes, at + x + places[2], lanes.convert(miss, np.int16))
        if learning:
            spread = lanes.load(work, _SPREAD + x, PART)
            surprise = lanes.where(inside, (lanes.minimum(miss, 12 * step) * inverse >> 16) - spread, 0)
            error = _weighted(clip(error, -120 * step, 120 * step) * inverse >> 18, spread)
            lanes.store(errors, _ERRORS + x, lanes.convert(_weighted(surprise, spread), np.int16))
            lanes.store(errors, _ERRORS + RUN + x, lanes.convert(error, np.int16))
            for n in range(2, len(plan.sets)):
                gated = error * widened(planes, at + x + places[2 + n]) >> GATE_BITS
                lanes.store(errors, _ERRORS + RUN * n + x, lanes.convert(gated, np.int16))


@internal
def _weighted(error: Any, spread: Any) -> Any:
    """For a robust gradient step: the error, clipped to 3 spreads, and divided by about the spread's square."""
    doubt = lanes.maximum(spread, 0) + 96
    return clip(error, doubt * -3, doubt * 3) * 8 >> (_level(doubt) >> 2) - 10


@internal
def learn(sets: Longs, step: int, weights: Weights, phase: int, rate: int, run: Run) -> None:
    features, work = run
    for n in range(len(sets)):
        first, start = flat(sets)[3 * n], flat(sets)[3 * n + 2]
        errors = lanes.convert(lanes.load(features, _ERRORS + RUN * n, RUN), np.int32)
        for k in range(flat(sets)[3 * n + 1]):
            products = lanes.convert(lanes.load(features, RUN * (first + k), RUN), np.int32) * errors
            flat(work)[_SLOPES + start + k] = lanes.total(
                _run_evens(products, products) + _run_odds(products, products)
            )
    scale, usual_at = bit_length(step), weights.learned[0].size
    for k in range(0, WEIGHTS, PART):
        at, slope = WEIGHTS * phase + k, lanes.load(work, _SLOPES + k, PART)
        usual = lanes.load(weights.learned, usual_at + at, PART)
        usual = usual + (lanes.minimum(abs(slope), 1 << 23) - usual >> 6)
        bits = _level(usual + (32 << scale)) >> 3
        change = clip(slope >> bits - 5, -160, 160) * (rate * (2 if k < SPREAD_WEIGHTS else 16))
        change = change >> lanes.maximum((bits - (scale + 9)) * 3 >> 2, 0)
        added = clip(lanes.load(weights.learned, at, PART) + change, -1 << 26, 1 << 26)
        lanes.store(weights.learned, at, added)
        lanes.store(weights.learned, usual_at + at, usual)
        lanes.store(weights.current, at, lanes.load(weights.start, at, PART) + lanes.convert(added >> 12, np.int16))
