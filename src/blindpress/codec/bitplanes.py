"""Codes a field of coefficients in bit planes, the most useful bits first, in a stream that can be cut at any byte.

A bit is the more useful the likelier it is to make its coefficient significant (not zero). So each plane is coded in
passes, which take the slots in falling order of their activity. Activity is kept up to date for every slot: a
coefficient that turns significant adds a learned row of 64 numbers to each cell near it. That is rare and vectorises,
whereas gathering a context for each bit would be frequent and would not.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import blocks
from blindpress.codec import contexts as cx
from blindpress.codec import rangecoder as rc
from blindpress.codec.blocks import ACROSS, LEVELS, SETTLED, SPAN, WHOLE, Kinds, span_of
from blindpress.codec.contexts import LINKS, ROUTES, Contexts, decide, level_of
from blindpress.codec.field import (
    COLUMNS,
    FIRST,
    MARGIN,
    ORIGIN,
    PLANES,
    ROWS,
    Field,
    Place,
    State,
    framed_cells,
    kind_at,
    partner_of,
    start,
)
from blindpress.codec.rangecoder import REGISTERS, Coder
from blindpress.codec.signs import code_sign, expect_signs
from blindpress.compiled import bare_kernel, inlined
from blindpress.simd import lanes
from blindpress.simd.memory import flat, on_stack, prefetch
from blindpress.simd.words import as_int, bit_length, count_ones, lowest_one

_MIDDLE = 15300  # Larger magnitudes are rarer, so an interval's mean is a little below half of CERTAIN.
GROWTH = 26  # of activity from plane to plane, in 16ths
_HALVES = (0xFFFFFFFF, 0x0F0F0F0F0F0F0F0F, 0xFFFF0000FFFF, 0x3333333333333333, 0xFF00FF00FF00FF, 0x5555555555555555)
_LINK_COUNT = len(LINKS)


@dataclass(frozen=True)
class Goal:
    """An encoder stops when it has both these bytes and this error, or else the least error; by default, never."""

    length: float = math.inf
    error: float = math.inf
    least_error: float = -math.inf


@dataclass(frozen=True)
class Outcome:
    estimates: NDArray[np.int32]  # (cells, 64); exact in the slots whose lowest plane was coded
    kinds: Kinds
    counts: NDArray[np.uint8]  # (cells,): the slots that are not zero
    ends: NDArray[np.int64]  # the position after the header, and after each pass of each plane from PLANES - 1 down
    errors: NDArray[np.float32]  # from an encoder: the sum of squared errors with each number of bytes
    weights: NDArray[np.int32]  # as they have adapted
    plane: float  # how far coding came: the plane under way, plus the share of its passes that were still to come
    journal: NDArray[np.int32]  # from an encoder, as far as there was `room`: see State


def encode(
    coder: Coder, field: Field, contexts: Contexts, values: NDArray[np.int32], kinds: Kinds, goal: Goal, room: int = 0
) -> Outcome:
    """`values` is (cells, 64), with magnitudes below 2 ** PLANES. Whatever `coder` holds already is a header."""
    return _run(coder, start(field, contexts, values, kinds, len(coder[1]), room), goal)


def decode(coder: Coder, field: Field, contexts: Contexts) -> Outcome:
    """As far as the stream goes. The coder is then exhausted, or just past the field's last byte."""
    return _run(coder, start(field, contexts, np.empty((0, 64), np.int32), field.kinds, 0), Goal())


def _run(coder: Coder, state: State, goal: Goal) -> Outcome:
    plane = _code_field(coder, state, float(goal.length), float(goal.error), float(goal.least_error))
    errors = state.errors[: rc.position(coder) + 1].copy()
    ends, journal = np.maximum.accumulate(state.ends), state.journal[:, : state.entries[0]]
    counts = np.bitwise_count(state.significant[framed_cells(state)].view(np.uint64))
    return Outcome(state.estimates, state.kinds, counts, ends, errors, state.weights, plane, journal)


@bare_kernel
def _code_field(given: Coder, state: State, length: float, error: float, least_error: float) -> float:
    coder = on_stack(given[0], REGISTERS), given[1]
    rc.hand_over(given, coder)
    if rc.decoding(coder):  # Each direction gets a copy, from which the compiler drops the other's work.
        plane = _code_planes(coder, state, 0.0, 0.0, 0.0)
    else:
        plane = _code_planes(coder, state, length, error, least_error)
    rc.hand_over(coder, given)
    return plane


@inlined
def _code_planes(coder: Coder, state: State, length: float, error: float, least_error: float) -> float:
    plane = min(rc.code_raw(coder, 5, 0 if rc.decoding(coder) else _survey(state)), PLANES)
    state.ends[0], passes, step, stopped = rc.position(coder), len(state.passes), 0, False
    while plane > 0 and not stopped:
        plane -= 1
        for step in range(passes):
            for component in range(len(state.layout)):
                stopped = stopped or _code_pass(coder, state, plane, step, component, length, error, least_error)
            state.ends[1 + (PLANES - 1 - plane) * passes + step] = rc.position(coder)
            if stopped:
                break
    if not rc.decoding(coder):
        _note_error(coder, state, 0.0)
    return plane + (passes - 0.5 - step) / passes


@inlined
def _survey(state: State) -> int:
    """Note the error before anything is coded. Returns the number of planes."""
    largest = lanes.full(np.int32(0), 64)
    for component in range(len(state.layout)):
        first, squares = state.layout[component, FIRST], lanes.full(0.0, 64)
        for cell in range(first, first + state.layout[component, ROWS] * state.layout[component, COLUMNS]):
            values = lanes.load(state.values, 64 * cell, 64)
            largest = lanes.maximum(largest, abs(values))
            squares = squares + lanes.convert(values, np.float64) * lanes.convert(values, np.float64)
        state.error[0] += lanes.total(squares * lanes.load(state.worth, 64 * component, 64))
    planes = 0
    while planes < PLANES and lanes.at_least(largest, 1 << planes):
        planes += 1
    return planes


@inlined
def _code_pass(
    coder: Coder, state: State, plane: int, step: int, component: int, length: float, error: float, least_error: float
) -> bool:
    """Returns whether the stream has ended."""
    rows, columns = state.layout[component, ROWS], state.layout[component, COLUMNS]
    live = ~lanes.at_least(lanes.load(state.lowest, 64 * component, 64), plane + 1)
    alone, grouped = state.passes[step, 0], state.passes[step, 1]
    if live and step == 0:
        _start_plane(coder, state, component, plane, live)
    # With so few significant slots, the last pass may as well do all the work.
    if not live or (grouped > 0 and 16 * state.counts[component] < rows * columns):
        return False
    for y in range(rows):
        reached = (rc.position(coder) >= length and state.error[0] <= error) or state.error[0] <= least_error
        if rc.code_bit(coder, 1, reached) or rc.exhausted(coder):
            return True
        first = state.layout[component, FIRST] + y * columns
        origin = state.layout[component, ORIGIN] + y * (columns + MARGIN)
        x = 0
        while True:
            if alone == cx.REFINE:
                while x < columns and not flat(state.earlier)[origin + x] & live:
                    x += 1
            else:
                while x < columns and not _waiting(state, origin + x, grouped):
                    x += 1
            if x == columns:
                break
            at = Place(plane, step, component, y, x, columns, first + x, origin + x)
            if alone == cx.REFINE:
                _refine(coder, state, at, live)
            else:
                _code_significance(coder, state, at, alone, grouped)
            if rc.exhausted(coder):
                return True
            x += 1
    return False


@inlined
def _start_plane(coder: Coder, state: State, component: int, plane: int, live: int) -> None:
    columns = state.layout[component, COLUMNS]
    for y in range(state.layout[component, ROWS]):
        first = state.layout[component, FIRST] + y * columns
        origin = state.layout[component, ORIGIN] + y * (columns + MARGIN)
        for x in range(columns):
            framed = origin + x
            activity = lanes.convert(lanes.load(state.activity, 64 * framed, 64), np.int32) * GROWTH >> 4
            lanes.store(state.activity, 64 * framed, lanes.convert(lanes.minimum(activity, 32767), np.uint16))
            lanes.store(
                state.rough, 64 * (first + x), lanes.clip(lanes.load(state.rough, 64 * (first + x), 64), -44, 44) * 2
            )
            significant = flat(state.significant)[framed]
            flat(state.earlier)[framed], flat(state.waiting)[framed] = significant, live & ~significant
            if not rc.decoding(coder):
                magnitudes = abs(lanes.load(state.values, 64 * (first + x), 64))
                flat(state.due)[framed] = lanes.at_least(magnitudes, 1 << plane)


@inlined
def _waiting(state: State, framed: int, activity: int) -> int:
    """The slots of a cell that this plane has yet to code, and that have this much activity."""
    return flat(state.waiting)[framed] & lanes.at_least(lanes.load(state.activity, 64 * framed, 64), activity)


@inlined
def _depth(state: State, at: Place, slot: int) -> int:
    """A context below 64: the component, and how many planes this slot has left."""
    return 16 * min(at.component, 3) + min(at.plane - flat(state.lowest)[64 * at.component + slot], 15)


@inlined
def _code_significance(coder: Coder, state: State, at: Place, alone: int, grouped: int) -> None:
    """A cell's share of a pass. Each find raises the activity around it, so the choice of slots is made afresh."""
    again = 0
    if at.step < len(state.passes) - 2:
        expect_signs(state, at)
    while True:
        slot = _code_singles(coder, state, at, _waiting(state, at.framed, alone))
        if slot < 0:
            group = _waiting(state, at.framed, grouped)
            if not group or not _code_group(coder, state, at, group, again):
                return
            slot, again = _locate(coder, state, at, group), 1
        kind = _settle(coder, state, at, slot)
        if kind < 0:
            return
        sign = code_sign(coder, state, at, slot, kind)
        if rc.exhausted(coder):
            return
        # Among quiet neighbours, a magnitude is likely to be near the bottom of its interval.
        level = level_of(flat(state.activity)[64 * at.framed + slot])
        _estimate(coder, state, at, slot, 0, sign, 1 << at.plane, min(7500 + 270 * level, _MIDDLE))
        _spread(state, at, slot, kind)


@inlined
def _code_singles(coder: Coder, state: State, at: Place, slots: int) -> int:
    """Code slots one by one, up to the first that is significant. Returns it, or -1."""
    chroma, due, rate = min(at.component, 1), flat(state.due)[at.framed], flat(state.rates)[cx.SINGLE]
    by_pass = cx.SINGLE_BY_PASS + (chroma * cx.MOST_PASSES + at.step) * 64
    by_slot = cx.SINGLE_BY_SLOT + (chroma * 32 + kind_at(state, at, 0, 0)) * 64
    left, found = slots, -1
    while left:
        slot = lowest_one(left)
        left &= left - 1
        level = level_of(flat(state.activity)[64 * at.framed + slot])
        contexts = (by_pass + level, by_slot + slot, cx.SINGLE_BY_DEPTH + 16 * _depth(state, at, slot) + (level >> 2))
        if decide(coder, state.weights, contexts, rate, due >> slot & 1):
            found = slot
            break
    flat(state.waiting)[at.framed] &= ~slots | left
    return found


@inlined
def _mass(state: State, at: Place, slots: int) -> int:
    """Four times the activity of these slots, plus their number."""
    activity = lanes.where(slots, lanes.load(state.activity, 64 * at.framed, 64), 0)
    return 4 * lanes.total(lanes.convert(activity, np.int32)) + count_ones(slots)


@inlined
def _code_group(coder: Coder, state: State, at: Place, group: int, again: int) -> int:
    """Whether any of these unlikely slots is significant."""
    chroma, level = min(at.component, 1), level_of(_mass(state, at, group) >> 2)
    count = min(level_of(count_ones(flat(state.significant)[at.framed])), 7)
    corner = (group & 1) * (1 + ((at.y | at.x) & 3 == 0))
    contexts = (
        cx.GROUP_BY_PASS + (chroma * cx.MOST_PASSES + at.step) * 96 + level,
        cx.GROUP_BY_KIND
        + (chroma * 32 + kind_at(state, at, 0, 0)) * 32
        + (24 + count if again else 8 * corner + count),
        cx.GROUP_BY_DEPTH + _depth(state, at, lowest_one(group)) * 48 + 16 * corner + min(level >> 2, 15),
    )
    found = decide(coder, state.weights, contexts, flat(state.rates)[cx.GROUP], flat(state.due)[at.framed] & group)
    flat(state.waiting)[at.framed] &= ~(group & (found - 1))
    return found


@inlined
def _locate(coder: Coder, state: State, at: Place, group: int) -> int:
    """The first significant slot of a group that has one, by halving it."""
    chroma, depth, mass = min(at.component, 1), _depth(state, at, lowest_one(group)), _mass(state, at, group)
    node = 1
    for cut in range(6):
        half = group & _HALVES[cut]
        first = as_int(half != 0)
        if half and half != group:
            part = _mass(state, at, half)
            contexts = (
                cx.HALF_BY_RATIO
                + (chroma * 6 + cut) * 64
                + min(max(level_of(part) - level_of(mass - part) + 32, 0), 63),
                cx.HALF_BY_DEPTH + depth * 64 + node,
                cx.HALF_BY_KIND + kind_at(state, at, 0, 0) * 64 + node,
            )
            first = decide(
                coder, state.weights, contexts, flat(state.rates)[cx.HALF], flat(state.due)[at.framed] & half
            )
            flat(state.waiting)[at.framed] &= ~(half & (first - 1))
            group, mass = (half, part) if first else (group ^ half, mass - part)
        node = 2 * node + first
    flat(state.waiting)[at.framed] &= ~group
    return lowest_one(group)


@inlined
def _settle(coder: Coder, state: State, at: Place, slot: int) -> int:
    """The kind of this cell's block, or -1 if the stream ends. Splits are coded only now, when they first matter."""
    kind = kind_at(state, at, 0, 0)
    while kind < SETTLED:
        tall, wide = kind >> 2, kind & 3
        height, width = span_of(tall), span_of(wide)
        top, left = at.y & -height, at.x & -width
        truth = WHOLE if rc.decoding(coder) else blocks.split_of(state.true_kinds, top, left, tall, wide)
        narrower = shorter = 4
        for y, x in ((top - 1, at.x), (top + height, at.x), (at.y, left - 1), (at.y, left + width)):
            if 0 <= y < len(state.kinds) and 0 <= x < at.columns:
                other = as_int(state.kinds[y, x])
                narrower += 1 if other & 3 < wide else -(other >> 4)
                shorter += 1 if other >> 2 & 3 < tall else -(other >> 4)
        split = WHOLE
        while split < (tall > 0) + (wide > 0):  # First whether it is split, then whether that is down.
            node = 16 * split + kind
            contexts = (
                cx.SPLIT_BY_NEIGHBOURS + node * 81 + narrower * 9 + shorter,
                cx.SPLIT_BY_PLANE + node * 16 + min(at.plane, 15),
                cx.SPLIT_BY_SLOT + node * 64 + slot,
            )
            if not decide(coder, state.weights, contexts, state.rates[cx.SPLIT], truth > split):
                break
            split += 1
        if rc.exhausted(coder):
            return -1
        kind += SETTLED if split == WHOLE else -1 if split == ACROSS and wide else -LEVELS
        for y in range(top, top + height):
            for x in range(left, left + width):
                state.kinds[y, x] = kind
    return kind - SETTLED


@inlined
def _add_influence(state: State, framed: int, table: int, slot: int) -> None:
    influence = lanes.convert(lanes.load(state.influence, 64 * (64 * table + slot), 64), np.uint16)
    lanes.store(state.activity, 64 * framed, lanes.load(state.activity, 64 * framed, 64) + influence)


@inlined
def _spread(state: State, at: Place, slot: int, kind: int) -> None:
    """Tell the cells around that a slot has turned significant."""
    flat(state.significant)[at.framed] |= 1 << slot
    flat(state.counts)[at.component] += 1
    _add_influence(state, at.framed, kind, slot)
    route = ((kind * SPAN + (at.y & 3)) * SPAN + (at.x & 3)) * _LINK_COUNT
    for link in range(_LINK_COUNT):
        down, across = LINKS[link]
        _add_influence(state, at.framed + down * (at.columns + MARGIN) + across, flat(ROUTES)[route + link], slot)
    for which in range(min(len(state.layout) - 1, 2)):
        table = cx.COMPONENT_TABLES + 2 * min(at.component, 2) + which
        _add_influence(state, partner_of(state, at, which)[1], table, slot)


@inlined
def _refine(coder: Coder, state: State, at: Place, live: int) -> None:
    """One more bit of each slot that was significant before this plane."""
    slots = flat(state.earlier)[at.framed] & live
    for line in range(64, 128, 16):
        prefetch(state.estimates, 64 * at.cell + 64 + line)
    while slots:
        slot = lowest_one(slots)
        slots &= slots - 1
        estimate = as_int(flat(state.estimates)[64 * at.cell + slot])
        low = abs(estimate) & (-2 << at.plane)
        age = min(max(bit_length(low) - at.plane - 2, 0), 2)
        level = level_of(flat(state.activity)[64 * at.framed + slot])
        contexts = (
            cx.REFINE_BY_LEVEL + (min(at.component, 1) * 3 + age) * 64 + level,
            cx.REFINE_BY_DEPTH + _depth(state, at, slot) * 3 + age,
        )
        upper = not rc.decoding(coder) and abs(flat(state.values)[64 * at.cell + slot]) >= low + (1 << at.plane)
        bit = decide(coder, state.weights, contexts, flat(state.rates)[cx.REFINEMENT], upper)
        if rc.exhausted(coder):
            return
        _estimate(coder, state, at, slot, estimate, estimate >> 63 | 1, low + (bit << at.plane), _MIDDLE)


@inlined
def _estimate(coder: Coder, state: State, at: Place, slot: int, before: int, sign: int, low: int, share: int) -> None:
    """Put a slot at `share` / CERTAIN of the way through the magnitudes that it may still have, from `low` up."""
    index, band = 64 * at.cell + slot, 64 * at.component + slot
    estimate = sign * (low + (((1 << at.plane) - (1 << flat(state.lowest)[band])) * share >> rc.PRECISION))
    if not rc.decoding(coder):
        value = as_int(flat(state.values)[index])
        _note_error(coder, state, flat(state.worth)[band] * ((estimate - before) * (2 * value - estimate - before)))
        entry, journal, room = flat(state.entries)[0], flat(state.journal), state.journal.shape[1]
        if entry < room:
            journal[entry], journal[room + entry] = rc.position(coder), index
            journal[2 * room + entry] = estimate - before
            flat(state.entries)[0] = entry + 1
    flat(state.estimates)[index] = estimate


@inlined
def _note_error(coder: Coder, state: State, gain: float) -> None:
    """From here on the error is less by `gain`. It is written 16 positions ahead, which leaves few gaps to fill."""
    position, error = min(rc.position(coder), len(state.errors) - 16), flat(state.error)
    for gap in range(flat(state.noted)[0], position):
        flat(state.errors)[gap] = error[0]
    error[0] = max(error[0] - gain, 0)
    lanes.store(state.errors, position, lanes.full(np.float32(error[0]), 16))
    flat(state.noted)[0] = position + 16
