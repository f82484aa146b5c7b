"""Codes the digits of one channel in one pass, in either direction."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import REGISTERS, Coder
from blindpress.codec.residual import prediction
from blindpress.codec.residual.features import PassPlan
from blindpress.codec.residual.lattice import RUN, Ints, Longs, Shorts
from blindpress.codec.residual.prediction import CONTEXT, DIGIT, LEAN, PART, Run, Weights, widened
from blindpress.compiled import bare_kernel, internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat, on_stack, prefetch
from blindpress.simd.words import as_int

# A context has four numbers, which are a cumulative distribution once they are shifted right by EXTRA_BITS. The first
# is then always 0. Its low bits start at YOUTH and decay as the context adapts, so they say how fast it should.
EXTRA_BITS = 8
YOUTH = 255
_TARGETS = np.array([[0, 32766, 32767, 32768], [0, 1, 32767, 32768], [0, 1, 2, 32768]], np.int32) << EXTRA_BITS
_KEEN_RUNS = 1024  # After so many, only every second run is learned from.


@bare_kernel
def code_pass(
    coder: Coder, planes: Shorts, plan: PassPlan, rows: Longs, lowest: int, highest: int, weights: Weights,
    chances: Ints, flag_chances: rc.Chances, flags: NDArray[np.uint8], worst: Ints, run: Run, kept: Shorts, ends: Longs,
) -> int:  # fmt: skip
    """How many runs were coded. At a row that the stream cuts short it stops, and leaves that row as it was.

    `flags` says which runs were coded last, with a row above and a column to the left. `worst` is an encoder's largest
    error in each run. `kept` is space for a row. `ends` gets the coder's position after each of `rows`.
    """
    done, half = 0, plan.step >> 1
    for row in range(len(rows)):
        phase, y, length = flat(rows)[3 * row], flat(rows)[3 * row + 1], flat(rows)[3 * row + 2]
        estimates, truths, ahead = plan.places[phase, 0], plan.places[phase, 3], flat(plan.ahead[phase])
        for x in range(0, length, RUN):
            n, at, count = x // RUN, y * plan.pitch + x, min(RUN, length - x)
            lanes.store(kept, x, lanes.load(planes, estimates + at, RUN))
            context = flags[y + 1, n] + 2 * flags[y, n + 1] + 4 * flags[y + 1, n + 1]
            flags[y + 1, n + 1] = rc.code_adaptive(coder, flag_chances, context, as_int(worst[phase, y, n] > half))
            if not flags[y + 1, n + 1]:
                continue
            prediction.predict(planes, at, plan.terms[phase], plan.caps, plan.sets, weights.current[phase], run)
            prediction.find_contexts(planes, at, plan, phase, lowest, highest, run)
            for k in range(1, 1 + ahead[0]):  # The hardware's prefetcher can't follow so many planes.
                prefetch(planes, at + ahead[k])
                prefetch(planes, at + ahead[k] + RUN // 2)
            if not rc.decoding(coder):
                for k in range(0, RUN, PART):
                    error = widened(planes, truths + at + k) - widened(planes, estimates + at + k)
                    digit = prediction.clip(error - half, 0, 1) + prediction.clip(error + half, -1, 0)
                    lanes.store(run.work, DIGIT + k, digit * ((lanes.load(run.work, LEAN + k, PART) >> 31) * 2 + 1) + 1)
            _code_digits(coder, chances, run.work, count)
            learning = done < _KEEN_RUNS or (y + n) & 1 == 0
            prediction.refine(planes, at, plan, phase, lowest, highest, run, count, learning)
            if learning:
                prediction.learn(plan.sets, plan.step, weights, phase, 16 + 6400 // (done + 128), run)
            done += 1
        if rc.exhausted(coder):
            for x in range(0, length, RUN):
                lanes.store(planes, estimates + y * plan.pitch + x, lanes.load(kept, x, RUN))
            break
        ends[row] = rc.tell(coder)
    return done


@internal
def _code_digits(given: Coder, chances: Ints, work: Ints, count: int) -> None:
    """A digit is coded as 0, 1 or 2, where 2 is on the mean's side."""
    coder, state, scratch = (on_stack(given[0], REGISTERS), given[1]), flat(chances), flat(work)
    rc.hand_over(given, coder)
    if rc.decoding(coder):
        for n in range(count):
            at, unit = as_int(scratch[CONTEXT + n]), rc.unit(coder)
            low, high = unit * (state[at + 1] >> EXTRA_BITS), unit * (state[at + 2] >> EXTRA_BITS)
            # Masks, since a branch on the digit can't be predicted.
            first, not_last = rc.offset(coder) - low >> 63, rc.offset(coder) - high >> 63
            middle, last = high - low, (unit << rc.PRECISION) - high
            start = high - (middle & not_last) - (low & first)
            rc.narrow(coder, start, last + (middle - last & not_last) + (low - middle & first))
            scratch[DIGIT + n] = 2 + first + not_last
            _adapt(chances, at, 2 + first + not_last)
    else:
        for n in range(count):
            at, digit, unit = as_int(scratch[CONTEXT + n]), as_int(scratch[DIGIT + n]), rc.unit(coder)
            low = state[at + digit] >> EXTRA_BITS
            rc.narrow(coder, unit * low, unit * ((state[at + digit + 1] >> EXTRA_BITS) - low))
            _adapt(chances, at, digit)
    rc.hand_over(coder, given)


@internal
def _adapt(chances: Ints, at: int, digit: int) -> None:
    old = lanes.load(chances, at, 4)
    lanes.store(chances, at, old + (lanes.load(_TARGETS, 4 * digit, 4) - old >> 8 - (flat(chances)[at] >> 6)))


@bare_kernel
def survey(planes: Shorts, places: Longs, pitch: int, worst: Ints, errors: Longs) -> None:
    """An encoder's errors in a channel: the largest in each (phase, row, run), and their squares' sum in each row."""
    phases, rows, runs = worst.shape
    for phase in range(phases):
        estimates, truths = places[phase, 0], places[phase, 3]
        for y in range(rows):
            squares = 0
            for n in range(runs):
                start, largest = y * pitch + RUN * n, np.int32(0)
                for x in range(RUN):
                    error = np.int32(
                        abs(np.int32(flat(planes)[truths + start + x] - flat(planes)[estimates + start + x]))
                    )
                    largest, squares = max(largest, error), squares + as_int(error) * as_int(error)
                worst[phase, y, n] = largest
            errors[phase, y] = squares
