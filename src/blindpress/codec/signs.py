"""The sign of a coefficient that has just turned significant.

Three things hint at it. Where a block's detail is off centre, neighbours in frequency keep agreeing or disagreeing.
So do components. And the picture is likely to run on smoothly across the block's edges.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import blocks
from blindpress.codec import rangecoder as rc
from blindpress.codec.blocks import LEVELS, SETTLED, SPAN, span_of
from blindpress.codec.contexts import SIGN, SIGN_BY_BLOCK, SIGN_BY_COMPONENT, SIGN_BY_SEAM, correction, probability_of
from blindpress.codec.field import MARGIN, ROWS, Place, State, kind_at, partner_of
from blindpress.codec.lanes import bit_length, flat
from blindpress.codec.rangecoder import Coder, inlined

_MOST_AGREEMENT = 12
_MOST_TREND = 8


def _sides() -> NDArray[np.int16]:
    """(level, cell, slot, 10): steps in cell and slot to the frequencies at -1, 1, -2 and 2; then the edge values."""
    sides = np.zeros((LEVELS, SPAN, 8, 10), np.int16)
    for level in range(LEVELS):
        frequencies = blocks.frequencies_of(level)
        places, here = np.argsort(frequencies), np.arange(len(frequencies))
        columns = []
        for distance in (-1, 1, -2, 2):
            wanted = frequencies + distance * (1 if level else 2)
            there = np.where((wanted >= 0) & (wanted < len(here)), places[wanted % len(here)], here)
            columns += [there // 8 - here // 8, there % 8 - here % 8]
        # High frequencies say little about the far side of an edge, so they count for less.
        columns += [np.rint(blocks.matrix_of(level)[:, edge] * (8 - here % 8) * 33) for edge in (0, -1)]
        sides[level] = np.resize(np.transpose(columns), (SPAN, 8, 10))
    return sides.ravel()


_SIDES = _sides()


@inlined
def sign_of(value: int) -> int:
    return (value > 0) - (value < 0)


@inlined
def _neighbours(state: State, index: int, side: int, cell_stride: int, slot_stride: int) -> int:
    """The sum of the two neighbours whose steps start at `side`."""
    steps, estimates = flat(_SIDES), flat(state.estimates)
    lower = estimates[index + steps[side] * cell_stride + steps[side + 1] * slot_stride]
    return np.int64(lower) + estimates[index + steps[side + 2] * cell_stride + steps[side + 3] * slot_stride]


@inlined
def _size(hint: int, plane: int) -> int:
    return min(bit_length(abs(hint) >> plane + 1), 3)


@inlined
def _by_block(state: State, at: Place, block: int, which: int, level: int, hint: int) -> int:
    agreement = flat(state.agreement)[block + which]
    return SIGN_BY_BLOCK + ((which * LEVELS + level) * 4 + _size(hint, at.plane)) * 32 + 16 + agreement


@inlined
def _by_component(state: State, at: Place, block: int, pair: int, which: int, hint: int) -> int:
    agreement, trend = flat(state.agreement)[block + 4 + pair], flat(state.agreement)[pair]
    context = (2 * min(at.component, 2) + which) * 4 + _size(hint, at.plane)
    return SIGN_BY_COMPONENT + (context * 32 + 16 + agreement) * 5 + (trend + 10 >> 2)


@inlined
def _by_seam(at: Place, level: int, slot: int, other_slot: int, other_cell: int, hint: int) -> int:
    along = (other_slot > 0 or other_cell > 0) + (other_slot > 1)
    return SIGN_BY_SEAM + ((level * 8 + slot) * 3 + along) * 16 + min(bit_length(abs(hint) >> at.plane + 1), 15)


@inlined
def _agree(state: State, index: int, change: int, most: int) -> None:
    flat(state.agreement)[index] = min(max(flat(state.agreement)[index] + change, -most), most)


@inlined
def code_sign(coder: Coder, state: State, at: Place, slot: int, kind: int) -> int:
    """1 or -1."""
    tall, wide, v, u = kind >> 2, kind & 3, slot >> 3, slot & 7
    height, width = span_of(tall), span_of(wide)
    down, across = at.y & (height - 1), at.x & (width - 1)  # from the block's first cell
    side_y, side_x = 10 * ((tall * SPAN + down) * 8 + v), 10 * ((wide * SPAN + across) * 8 + u)
    index, block = 64 * at.cell + slot, 8 * (1 + (at.y - down) * at.columns + at.x - across)
    before, after = (min(at.component, 2) + 2) % 3, min(at.component, 2)

    # A seam means something only where the block beyond it has the same frequencies along it.
    seams, edges, pitch = flat(state.seams), flat(_SIDES), at.columns + MARGIN
    left, top = 16 * (at.framed - across) + v, 16 * (at.framed - down * pitch) + 8 + u
    right, bottom = left + 16 * width, top + 16 * height * pitch
    level_step = upright_step = 0
    if at.x > across:
        level_step -= seams[left] * edges[side_x + 8] * (kind_at(state, at, 0, -across - 1) >> 2 == LEVELS + tall)
    if at.x - across + width < at.columns:
        level_step += seams[right] * edges[side_x + 9] * (kind_at(state, at, 0, width - across) >> 2 == LEVELS + tall)
    if at.y > down:
        upright_step -= seams[top] * edges[side_y + 8] * (kind_at(state, at, -down - 1, 0) & 19 == SETTLED + wide)
    if at.y - down + height < state.layout[at.component, ROWS]:
        upright_step += (
            seams[bottom] * edges[side_y + 9] * (kind_at(state, at, height - down, 0) & 19 == SETTLED + wide)
        )

    hints = (
        _neighbours(state, index, side_x, 64, 1),
        _neighbours(state, index, side_y, 64 * at.columns, 8),
        _neighbours(state, index, side_x + 4, 64, 1),
        _neighbours(state, index, side_y + 4, 64 * at.columns, 8),
        np.int64(flat(state.estimates)[64 * partner_of(state, at, 0)[0] + slot]),
        np.int64(flat(state.estimates)[64 * partner_of(state, at, 1)[0] + slot]),
        level_step,
        upright_step,
    )
    contexts = (
        _by_block(state, at, block, 0, wide, hints[0]),
        _by_block(state, at, block, 1, tall, hints[1]),
        _by_block(state, at, block, 2, wide, hints[2]),
        _by_block(state, at, block, 3, tall, hints[3]),
        _by_component(state, at, block, before, 0, hints[4]),
        _by_component(state, at, block, after, 1, hints[5]),
        _by_seam(at, wide, u, v, down, hints[6]),
        _by_seam(at, LEVELS + tall, v, u, across, hints[7]),
    )
    weights, logit = flat(state.weights), 0
    for n in range(8):
        logit += weights[contexts[n]] * sign_of(hints[n])
    probability = probability_of(logit)
    positive = rc.code_bit(coder, probability, not rc.decoding(coder) and flat(state.values)[index] > 0)
    change, sign = correction(probability, positive, flat(state.rates)[SIGN]), 2 * positive - 1
    for n in range(8):
        weights[contexts[n]] += change * sign_of(hints[n])

    for n in range(4):
        _agree(state, block + n, sign * sign_of(hints[n]), _MOST_AGREEMENT)
    for pair, hint in ((before, hints[4]), (after, hints[5])):
        _agree(state, block + 4 + pair, sign * sign_of(hint), _MOST_AGREEMENT)
        _agree(state, pair, sign * sign_of(hint), _MOST_TREND)
    value = sign * (11 << at.plane) >> 3 if slot | down | across else 0  # The first slot of a block is no frequency.
    seams[left] -= value * edges[side_x + 8] >> 8
    seams[right] += value * edges[side_x + 9] >> 8
    seams[top] -= value * edges[side_y + 8] >> 8
    seams[bottom] += value * edges[side_y + 9] >> 8
    return sign
