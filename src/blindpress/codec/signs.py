"""The sign of a coefficient that has just turned significant.

Three things hint at it. Where a block's detail is off centre, neighbours in frequency keep agreeing or disagreeing.
So do components. And the picture is likely to run on smoothly across the block's edges.
"""

import numpy as np

from blindpress.codec import rangecoder as rc
from blindpress.codec.blocks import KINDS, LEVELS, SETTLED, SPAN, span_of
from blindpress.codec.contexts import SIGN, SIGN_BY_KIND, SIGN_BY_SLOT, correction, probability_of
from blindpress.codec.field import MARGIN, ROWS, Place, State, kind_at, partner_of
from blindpress.codec.rangecoder import Coder
from blindpress.compiled import inlined
from blindpress.simd import lanes
from blindpress.simd.memory import flat, prefetch
from blindpress.simd.words import as_int

_STRONGEST = 14  # hint, in eighths of the plane's step
_MOST_AGREEMENT = 128
_MOST_TREND = 64


@inlined
def code_sign(coder: Coder, state: State, at: Place, slot: int, kind: int) -> int:
    """1 or -1."""
    tall, wide, v, u = kind >> 2, kind & 3, slot >> 3, slot & 7
    height, width = span_of(tall), span_of(wide)
    down, across = at.y & (height - 1), at.x & (width - 1)  # from the block's first cell
    by_x, by_y = 8 * ((wide * SPAN + across) * 8 + u), 8 * (((LEVELS + tall) * SPAN + down) * 8 + v)
    sides, rough, index = flat(state.sides), flat(state.rough), 64 * at.cell + slot

    # A seam means something only where the block beyond it has the same frequencies along it.
    seams, pitch = flat(state.seams), at.columns + MARGIN
    left, top = 16 * (at.framed - across) + v, 16 * (at.framed - down * pitch) + 8 + u
    right, bottom = left + 16 * width, top + 16 * height * pitch
    step_x = step_y = 0
    if at.x > across:
        step_x -= seams[left] * sides[by_x + 4] * (kind_at(state, at, 0, -across - 1) >> 2 == LEVELS + tall)
    if at.x - across + width < at.columns:
        step_x += seams[right] * sides[by_x + 5] * (kind_at(state, at, 0, width - across) >> 2 == LEVELS + tall)
    if at.y > down:
        step_y -= seams[top] * sides[by_y + 4] * (kind_at(state, at, -down - 1, 0) & 19 == SETTLED + wide)
    if at.y - down + height < state.layout[at.component, ROWS]:
        step_y += seams[bottom] * sides[by_y + 5] * (kind_at(state, at, height - down, 0) & 19 == SETTLED + wide)

    sums = (
        rough[index + sides[by_x]] + rough[index + sides[by_x + 1]],
        rough[index + sides[by_y]] + rough[index + sides[by_y + 1]],
        rough[index + sides[by_x + 2]] + rough[index + sides[by_x + 3]],
        rough[index + sides[by_y + 2]] + rough[index + sides[by_y + 3]],
        as_int(rough[64 * partner_of(state, at, 0)[0] + slot]),
        as_int(rough[64 * partner_of(state, at, 1)[0] + slot]),
        step_x >> at.plane + 1,
        step_y >> at.plane + 1,
    )
    hints = lanes.clip(lanes.convert(lanes.vector(sums), np.int32), -_STRONGEST, _STRONGEST)
    block, trend = 8 * (at.cell - down * at.columns - across), 8 * (len(state.estimates) + at.component)
    here = lanes.convert(lanes.load(state.agreement, block, 8), np.int32)
    lately = lanes.convert(lanes.load(state.agreement, trend, 8), np.int32)
    by_kind, by_slot = SIGN_BY_KIND + 24 * (min(at.component, 2) * KINDS + kind), SIGN_BY_SLOT + 8 * (64 * kind + slot)
    terms = (
        (by_slot, hints),
        (by_kind, hints),
        (by_kind + 8, hints * here + 64 >> 7),
        (by_kind + 16, hints * lately + 64 >> 7),
    )
    logits = lanes.full(np.int32(0), 8)
    for row, inputs in terms:
        logits = logits + lanes.load(state.weights, row, 8) * inputs
    probability = probability_of(lanes.total(logits) >> 4)
    positive = rc.code_bit(coder, probability, not rc.decoding(coder) and flat(state.values)[index] > 0)
    change, sign = correction(probability, positive, flat(state.rates)[SIGN]), 2 * positive - 1
    for row, inputs in terms:
        lanes.store(state.weights, row, lanes.load(state.weights, row, 8) + (inputs * change + 8 >> 4))

    lanes.store(
        state.agreement,
        block,
        lanes.convert(lanes.clip(here + hints * sign, -_MOST_AGREEMENT, _MOST_AGREEMENT), np.int16),
    )
    lanes.store(
        state.agreement, trend, lanes.convert(lanes.clip(lately + hints * sign, -_MOST_TREND, _MOST_TREND), np.int16)
    )
    rough[index] = 11 * sign
    value = sign * (11 << at.plane) >> 3 if slot | down | across else 0  # The first slot of a block is no frequency.
    seams[left] -= value * sides[by_x + 4] >> 8
    seams[right] += value * sides[by_x + 5] >> 8
    seams[top] -= value * sides[by_y + 4] >> 8
    seams[bottom] += value * sides[by_y + 5] >> 8
    return sign


@inlined
def expect_signs(state: State, at: Place) -> None:
    """Have what `code_sign` will read brought near, while the slots before it are coded."""
    for cell in (at.cell + 1, at.cell - at.columns, at.cell + at.columns):
        prefetch(state.rough, 64 * cell)
    for which in range(2):
        prefetch(state.rough, 64 * partner_of(state, at, which)[0])
    prefetch(state.seams, 16 * at.framed + 16)
    prefetch(state.seams, 16 * (at.framed + at.columns + MARGIN))
