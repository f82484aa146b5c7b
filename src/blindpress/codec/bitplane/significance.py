"""The significance passes: which of a cell's coefficients stop being zero in this plane.

Likely ones get a binary decision each. Unlikely ones get one decision for all of them, and a binary search if any is
significant (group testing, as in SPECK's set partitioning).

A *brisk* field takes two shortcuts, which save a sixth of the time for 0.3% more bytes. All of a cell's likely
positions are decided before any of their signs, so the processor has no branch to guess between decisions. And once a
component is *dense*, a new coefficient adds activity only to its own cell and the four beside it.
"""

import numpy as np

from blindpress.codec.bitplane import contexts as cx
from blindpress.codec.bitplane.contexts import LINKS, ROUTES, decide, level_of
from blindpress.codec.bitplane.field import MARGIN, Cursor, FieldState, block_size_at, depth_of, partner_of
from blindpress.codec.bitplane.refinement import MIDDLE, set_estimate
from blindpress.codec.bitplane.signs import code_sign, expect_signs
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import Coder
from blindpress.codec.transform import blocks
from blindpress.codec.transform.blocks import ACROSS, LEVELS, SETTLED, SPAN, WHOLE, span_of
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, count_ones, lowest_one, unlikely

# The masks that halve a group: by rows and by columns in turn, so low frequencies come first.
_HALVES = (0xFFFFFFFF, 0x0F0F0F0F0F0F0F0F, 0xFFFF0000FFFF, 0x3333333333333333, 0xFF00FF00FF00FF, 0x5555555555555555)
_LINK_COUNT = len(LINKS)
_NEAREST_LINKS = 0b001
# For each mask of a row's eight positions: the most that each may count. Only AVX-512 is quick to apply a mask itself.
_CEILINGS = 65535 * (np.arange(256, dtype=np.int32)[:, None] >> np.arange(8, dtype=np.int32) & 1)


@internal
def waiting_in(state: FieldState, framed: int, activity: int) -> int:
    """The positions of a cell that this plane has yet to code, and that have this much activity."""
    return flat(state.waiting)[framed] & lanes.at_least(lanes.load(state.activity, 64 * framed, 64), activity)


@internal
def code_significance(coder: Coder, state: FieldState, at: Cursor, alone: int, grouped: int, known: bool) -> None:
    """A cell's share of a pass. A newly significant coefficient raises the activity, so the rest are chosen again.

    It may be `known` that the cell has one.
    """
    again = 0
    if alone == grouped:  # a pass over likely positions
        expect_signs(state, at)
    while True:
        found = _code_singles(coder, state, at, waiting_in(state, at.framed, alone))
        if not found:
            group = waiting_in(state, at.framed, grouped)
            if not group or not (known or _code_group(coder, state, at, group, again)):
                return
            found, again = 1 << _locate(coder, state, at, group), 1
        known = False
        while found:
            position = lowest_one(found)
            found &= found - 1
            block_size = _settle(coder, state, at, position)
            if block_size < 0:
                return
            sign = code_sign(coder, state, at, position, block_size)
            if rc.exhausted(coder):
                return
            # Among quiet neighbours, a magnitude is likely to be near the bottom of its interval.
            level = level_of(flat(state.activity)[64 * at.framed + position])
            set_estimate(coder, state, at, position, 0, sign, 1 << at.plane, min(7500 + 270 * level, MIDDLE))
            _spread(state, at, position, block_size)


@internal
def _code_singles(coder: Coder, state: FieldState, at: Cursor, positions: int) -> int:
    """Code positions one by one, up to the first that is significant, or all in a brisk field. Returns a mask."""
    chroma, due, rate = min(at.component, 1), flat(state.due)[at.framed], flat(state.rates)[cx.SINGLE]
    by_pass = cx.SINGLE_BY_PASS + (chroma * cx.MOST_PASSES + at.step) * 64
    by_position = cx.SINGLE_BY_POSITION + (chroma * 32 + block_size_at(state, at, 0, 0)) * 64
    left, found = positions, 0
    stops = 0 if state.brisk else -1
    while left:
        position = lowest_one(left)
        left &= left - 1
        level = level_of(flat(state.activity)[64 * at.framed + position])
        contexts = (
            by_pass + level,
            by_position + position,
            cx.SINGLE_BY_DEPTH + 16 * depth_of(state, at, position) + (level >> 2),
        )
        found |= decide(coder, state.weights, contexts, rate, due >> position & 1) << position
        if found & stops:
            break
    flat(state.waiting)[at.framed] &= ~positions | left
    return found


@internal
def _mass(state: FieldState, at: Cursor, positions: int) -> int:
    """Four times the activity of these positions, plus their number."""
    if positions == -1:
        return 4 * lanes.total(lanes.convert(lanes.load(state.activity, 64 * at.framed, 64), np.int32)) + 64
    sums = lanes.full(np.int32(0), 8)
    for first in range(0, 64, 8):
        activity = lanes.convert(lanes.load(state.activity, 64 * at.framed + first, 8), np.int32)
        sums = sums + lanes.minimum(activity, lanes.load(_CEILINGS, 8 * (positions >> first & 255), 8))
    return 4 * lanes.total(sums) + count_ones(positions)


@internal
def _code_group(coder: Coder, state: FieldState, at: Cursor, group: int, again: int) -> int:
    """Whether any of these unlikely positions is significant."""
    chroma, level = min(at.component, 1), level_of(_mass(state, at, group) >> 2)
    count = min(level_of(count_ones(flat(state.significant)[at.framed])), 7)
    corner = (group & 1) * (1 + ((at.y | at.x) & 3 == 0))
    contexts = (
        cx.GROUP_BY_PASS + (chroma * cx.MOST_PASSES + at.step) * 96 + level,
        cx.GROUP_BY_SIZE
        + (chroma * 32 + block_size_at(state, at, 0, 0)) * 32
        + (24 + count if again else 8 * corner + count),
        cx.GROUP_BY_DEPTH + depth_of(state, at, lowest_one(group)) * 48 + 16 * corner + min(level >> 2, 15),
    )
    found = decide(coder, state.weights, contexts, flat(state.rates)[cx.GROUP], flat(state.due)[at.framed] & group)
    flat(state.waiting)[at.framed] &= ~(group & (found - 1))
    return found


@internal
def _locate(coder: Coder, state: FieldState, at: Cursor, group: int) -> int:
    """The first significant position of a group that has one, by halving it."""
    chroma, depth, mass = min(at.component, 1), depth_of(state, at, lowest_one(group)), _mass(state, at, group)
    node = 1
    for halving in range(6):
        half = group & _HALVES[halving]
        first = as_int(half != 0)
        if half and half != group:
            part = _mass(state, at, half)
            contexts = (
                cx.HALF_BY_RATIO
                + (chroma * 6 + halving) * 64
                + min(max(level_of(part) - level_of(mass - part) + 32, 0), 63),
                cx.HALF_BY_DEPTH + depth * 64 + node,
                cx.HALF_BY_SIZE + block_size_at(state, at, 0, 0) * 64 + node,
            )
            first = decide(
                coder, state.weights, contexts, flat(state.rates)[cx.HALF], flat(state.due)[at.framed] & half
            )
            flat(state.waiting)[at.framed] &= ~(half & (first - 1))
            group, mass = (half, part) if first else (group ^ half, mass - part)
        node = 2 * node + first
    flat(state.waiting)[at.framed] &= ~group
    return lowest_one(group)


@internal
def _settle(coder: Coder, state: FieldState, at: Cursor, position: int) -> int:
    """The size of this cell's block, or -1 if the stream ends. Splits are coded only now, when they first matter."""
    block_size = block_size_at(state, at, 0, 0)
    while unlikely(block_size < SETTLED):
        tall, wide = block_size >> 2, block_size & 3
        height, width = span_of(tall), span_of(wide)
        top, left = at.y & -height, at.x & -width
        truth = WHOLE if rc.decoding(coder) else blocks.split_of(state.true_block_sizes, top, left, tall, wide)
        narrower = shorter = 4
        for y, x in ((top - 1, at.x), (top + height, at.x), (at.y, left - 1), (at.y, left + width)):
            if 0 <= y < len(state.block_sizes) and 0 <= x < at.columns:
                other = as_int(state.block_sizes[y, x])
                narrower += 1 if other & 3 < wide else -(other >> 4)
                shorter += 1 if other >> 2 & 3 < tall else -(other >> 4)
        split = WHOLE
        while split < (tall > 0) + (wide > 0):  # First whether it is split, then whether that is down.
            node = 16 * split + block_size
            contexts = (
                cx.SPLIT_BY_NEIGHBOURS + node * 81 + narrower * 9 + shorter,
                cx.SPLIT_BY_PLANE + node * 16 + min(at.plane, 15),
                cx.SPLIT_BY_POSITION + node * 64 + position,
            )
            if not decide(coder, state.weights, contexts, state.rates[cx.SPLIT], truth > split):
                break
            split += 1
        if rc.exhausted(coder):
            return -1
        block_size += SETTLED if split == WHOLE else -1 if split == ACROSS and wide else -LEVELS
        for y in range(top, top + height):
            for x in range(left, left + width):
                state.block_sizes[y, x] = block_size
    return block_size - SETTLED


@internal
def _add_influence(state: FieldState, framed: int, table: int, position: int) -> None:
    influence = lanes.convert(lanes.load(state.influence, 64 * (64 * table + position), 64), np.uint16)
    lanes.store(state.activity, 64 * framed, lanes.load(state.activity, 64 * framed, 64) + influence)


@internal
def _spread(state: FieldState, at: Cursor, position: int, block_size: int) -> None:
    """Add a newly significant coefficient's influence to the activity around it."""
    flat(state.significant)[at.framed] |= 1 << position
    flat(state.counts)[at.component] += 1
    _add_influence(state, at.framed, block_size, position)
    place = 0 if at.eights else (at.y & 3) * SPAN + (at.x & 3)
    route = (block_size * SPAN * SPAN + place) * _LINK_COUNT
    links = state.links & (_NEAREST_LINKS if at.dense else cx.ALL_LINKS)
    for link in range(_LINK_COUNT):
        if not links >> link // 4 & 1:
            continue
        down, across = LINKS[link]
        _add_influence(state, at.framed + down * (at.columns + MARGIN) + across, flat(ROUTES)[route + link], position)
    for which in range(0 if at.dense else min(len(state.layout) - 1, 2)):
        table = cx.COMPONENT_TABLES + 2 * min(at.component, 2) + which
        _add_influence(state, partner_of(state, at, which)[1], table, position)
