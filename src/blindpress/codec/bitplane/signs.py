"""The sign of a newly significant coefficient, predicted by logistic regression on eight hints.

The hints are of three kinds. Where a block's detail is off centre, the signs of neighbouring frequencies keep agreeing
or keep alternating. Colour components do likewise. And the picture is likely to run on smoothly across the block's
edges, so the sign that would shrink the step at a boundary is the likelier one (as Lepton predicts its edges).
"""

import numpy as np

from blindpress.codec.bitplane.contexts import SIGN, SIGN_BY_POSITION, SIGN_BY_SIZE, correction, probability_of
from blindpress.codec.bitplane.field import MARGIN, ROWS, Cursor, FieldState, block_size_at, partner_of
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import Coder
from blindpress.codec.transform.blocks import BLOCK_SIZES, LEVELS, SETTLED, SPAN, span_of
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat, prefetch
from blindpress.simd.words import as_int

_STRONGEST = 14  # hint, in eighths of the plane's step
_MOST_AGREEMENT = 128
_MOST_TREND = 64


@internal
def code_sign(coder: Coder, state: FieldState, at: Cursor, position: int, block_size: int) -> int:
    """1 or -1."""
    tall, wide, v, u = block_size >> 2, block_size & 3, position >> 3, position & 7
    height, width = span_of(tall), span_of(wide)
    down, across = at.y & (height - 1), at.x & (width - 1)  # from the block's first cell
    by_x, by_y = 8 * ((wide * SPAN + across) * 8 + u), 8 * (((LEVELS + tall) * SPAN + down) * 8 + v)
    sides, coarse, index = flat(state.sides), flat(state.coarse), 64 * at.cell + position

    # A boundary step counts only where the block beyond it is settled, with the same frequencies along the edge.
    steps, pitch = flat(state.boundary_steps), at.columns + MARGIN
    left, top = 16 * (at.framed - across) + v, 16 * (at.framed - down * pitch) + 8 + u
    right, bottom = left + 16 * width, top + 16 * height * pitch
    step_x, step_y, as_tall, as_wide = 0, 0, LEVELS + tall, SETTLED + wide
    if at.x > across:
        step_x -= steps[left] * sides[by_x + 4] * (block_size_at(state, at, 0, -across - 1) >> 2 == as_tall)
    if at.x - across + width < at.columns:
        step_x += steps[right] * sides[by_x + 5] * (block_size_at(state, at, 0, width - across) >> 2 == as_tall)
    if at.y > down:
        step_y -= steps[top] * sides[by_y + 4] * (block_size_at(state, at, -down - 1, 0) & 19 == as_wide)
    if at.y - down + height < state.layout[at.component, ROWS]:
        step_y += steps[bottom] * sides[by_y + 5] * (block_size_at(state, at, height - down, 0) & 19 == as_wide)

    sums = (
        coarse[index + sides[by_x]] + coarse[index + sides[by_x + 1]],
        coarse[index + sides[by_y]] + coarse[index + sides[by_y + 1]],
        coarse[index + sides[by_x + 2]] + coarse[index + sides[by_x + 3]],
        coarse[index + sides[by_y + 2]] + coarse[index + sides[by_y + 3]],
        as_int(coarse[64 * partner_of(state, at, 0)[0] + position]),
        as_int(coarse[64 * partner_of(state, at, 1)[0] + position]),
        step_x >> at.plane + 1,
        step_y >> at.plane + 1,
    )
    hints = lanes.clip(lanes.convert(lanes.vector(sums), np.int32), -_STRONGEST, _STRONGEST)
    block, trend = 8 * (at.cell - down * at.columns - across), 8 * (len(state.estimates) + at.component)
    here = lanes.convert(lanes.load(state.agreement, block, 8), np.int32)
    lately = lanes.convert(lanes.load(state.agreement, trend, 8), np.int32)
    by_size = SIGN_BY_SIZE + 24 * (min(at.component, 2) * BLOCK_SIZES + block_size)
    by_position = SIGN_BY_POSITION + 8 * (64 * block_size + position)
    terms = (
        (by_position, hints),
        (by_size, hints),
        (by_size + 8, hints * here + 64 >> 7),
        (by_size + 16, hints * lately + 64 >> 7),
    )
    logits = lanes.full(np.int32(0), 8)
    for row, inputs in terms:
        logits = logits + lanes.load(state.weights, row, 8) * inputs
    probability = probability_of(lanes.total(logits) >> 4)
    positive = rc.code_bit(coder, probability, not rc.decoding(coder) and flat(state.values)[index] > 0)
    change, sign = correction(probability, positive, flat(state.rates)[SIGN]), 2 * positive - 1
    for row, inputs in terms:
        lanes.store(state.weights, row, lanes.load(state.weights, row, 8) + (inputs * change + 8 >> 4))

    for row, sofar, most in ((block, here, _MOST_AGREEMENT), (trend, lately, _MOST_TREND)):
        lanes.store(state.agreement, row, lanes.convert(lanes.clip(sofar + hints * sign, -most, most), np.int16))

    coarse[index] = 11 * sign
    if position | down | across:  # A block's first coefficient is a mean, not a wave.
        value = sign * (11 << at.plane) >> 3
        steps[left] -= value * sides[by_x + 4] >> 8
        steps[right] += value * sides[by_x + 5] >> 8
        steps[top] -= value * sides[by_y + 4] >> 8
        steps[bottom] += value * sides[by_y + 5] >> 8
    return sign


@internal
def expect_signs(state: FieldState, at: Cursor) -> None:
    """Prefetch what `code_sign` will read, while the decisions before it are coded."""
    for cell in (at.cell + 1, at.cell - at.columns, at.cell + at.columns):
        prefetch(state.coarse, 64 * cell)
    for which in range(2):
        prefetch(state.coarse, 64 * partner_of(state, at, which)[0])
    prefetch(state.boundary_steps, 16 * at.framed + 16)
    prefetch(state.boundary_steps, 16 * (at.framed + at.columns + MARGIN))
