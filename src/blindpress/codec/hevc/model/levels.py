"""A block's levels, from low frequencies to high, in subblocks of 4 by 4.

Each level is coded as its distance from its centre: what the guide says it should be, once `errors` has corrected that.
Centres, and the levels' misses of them, are in sixteenths of the quantiser's step.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import REGISTERS
from blindpress.codec.hevc.model import errors
from blindpress.codec.hevc.model import network as net
from blindpress.codec.hevc.model import state as st
from blindpress.codec.hevc.model import transform as tr
from blindpress.codec.hevc.model.intra import PITCH
from blindpress.codec.hevc.model.network import Network, coarse, coarse_signed
from blindpress.codec.hevc.model.state import GRID_PITCH, Block, Notes, Scene, Step, note, remembered
from blindpress.codec.hevc.syntax.elements import DC, Planes, subroutine
from blindpress.codec.hevc.syntax.residual import HIDING_SPAN
from blindpress.codec.hevc.syntax.scans import scan_for, scanned
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat, on_stack
from blindpress.simd.words import as_int

_FREQUENCY_CLASSES = np.repeat(np.arange(8, dtype=np.uint8), (1, 1, 1, 1, 2, 3, 6, 17))
_INVERSES = 12 * 1024  # where they start in `Scene.factors`
_CB_ERRORS = st.ERRORS + st.GRID_SQUARE
_LARGEST_SIZE = 4095  # of a centre or a miss, as a neighbour


@subroutine
def survey(scene: Scene, block: Block, step: Step) -> tuple[int, int, int]:
    """Fill the grids and the notes as if every level were 0.

    Returns the largest centre, the sum of what centres have above 3/8 of a step, and the sum of the guide's detail.
    """
    grids = scene.grids
    memory = flat(scene.memory)
    side = 1 << block.log - 2
    peak = 0
    excess = 0
    all_detail = 0
    for number in range(side * side):
        row = number >> block.log - 2
        column = number & side - 1
        sums = peaks = details = excesses = lanes.full(np.int32(0), 4)
        for v in range(4 * row, 4 * row + 4):
            at = v * PITCH + 4 * column
            wanted = lanes.convert(lanes.load(scene.blocks, tr.WANTED_SPECTRUM + at, 4), np.int32)
            guide = wanted + lanes.convert(lanes.load(scene.blocks, tr.PREDICTED_SPECTRUM + at, 4), np.int32)
            inverses = lanes.load(scene.factors, _INVERSES + st.table_start(block) + at, 4)
            centres = lanes.minimum(abs(wanted) * inverses >> 8, 32767) * step.inverse >> 14
            centres = lanes.minimum(centres, _LARGEST_SIZE)
            detail = lanes.minimum(lanes.minimum(abs(guide) * inverses >> 8, 32767) * step.inverse >> 14, 255)
            place = st.grid_place(block, 4 * column, v)
            lanes.store(grids, place + st.CENTRES, centres)
            lanes.store(grids, place + st.MISSES, centres)
            lanes.store(grids, place + st.DETAIL, detail)
            lanes.store(grids, place + st.SIZES, centres * 0)
            lanes.store(grids, place + st.ERRORS + block.channel * st.GRID_SQUARE, wanted * -1)
            lanes.store(scene.blocks, tr.DEQUANTISED + at, lanes.full(np.int16(0), 4))
            sums = sums + centres
            peaks = lanes.maximum(peaks, centres)
            excesses = excesses + lanes.maximum(centres - 6, 0)
            details = details + detail
        peaks = lanes.maximum(peaks, _swap_halves(peaks, peaks))
        own_peak = as_int(lanes.total(lanes.maximum(peaks, _swap_pairs(peaks, peaks)))) >> 2
        memory[st.SUBBLOCK_SUMS + 8 * row + column] = lanes.total(sums)
        memory[st.SUBBLOCK_PEAKS + 8 * row + column] = own_peak
        memory[st.SUBBLOCK_DETAIL + 8 * row + column] = lanes.total(details)
        scene.notes[st.MISS, block.channel, (block.y >> 2) + row, (block.x >> 2) + column] = lanes.total(sums) >> 2
        peak = max(peak, own_peak)
        excess += lanes.total(excesses)
        all_detail += lanes.total(details)
    return peak, excess, all_detail


_swap_halves = lanes.shuffler((2, 3, 0, 1))
_swap_pairs = lanes.shuffler((1, 0, 3, 2))


@subroutine
def _alike(notes: Notes, channel: int, x: int, y: int, log: int, column: int, row: int) -> tuple[int, int]:
    """The miss and count of the block at a sample, at the frequencies of a subblock of another size; or -1 twice."""
    own_log = note(notes, st.LOG, channel, x, y)
    if not own_log:
        return as_int(-1), as_int(-1)
    x = (x & -1 << own_log) + (4 * column + 1 << own_log >> log)
    y = (y & -1 << own_log) + (4 * row + 1 << own_log >> log)
    return note(notes, st.MISS, channel, x, y), note(notes, st.COUNT, channel, x, y)


@internal
def surroundings(notes: Notes, block: Block, column: int, row: int) -> tuple[int, int, int, int]:
    """Features of a subblock: the misses and counts of the blocks beside it, and those of the previous channel."""
    left_miss, left_count = _alike(notes, block.channel, block.x - 1, block.y, block.log, column, row)
    upper_miss, upper_count = _alike(notes, block.channel, block.x, block.y - 1, block.log, column, row)
    misses = (upper_miss if left_miss < 0 else left_miss) + (left_miss if upper_miss < 0 else upper_miss)
    counts = 8 * min(coarse(left_count + 1), 7) + min(coarse(upper_count + 1), 7)
    other_miss = other_count = as_int(-1)
    if block.channel:
        up = 2 - block.channel  # Luma has twice the samples.
        other_miss, other_count = _alike(
            notes, block.channel - 1, block.x << up, block.y << up, block.log + up, column, row
        )
    later = 24 * (block.channel >> 1)
    return coarse(misses + 2), counts, later + coarse(other_miss + 1), later + other_count + 1


@subroutine
def code_levels(
    outer: rc.Coder, network: Network, scene: Scene, levels: Planes, block: Block, step: Step, basis: int, hiding: int
) -> None:
    """Of a block that has some. They are also left in DEQUANTISED."""
    coder = (on_stack(outer[0], REGISTERS), outer[1])
    rc.hand_over(outer, coder)
    notes = scene.notes
    memory = scene.memory
    scan = scan_for(block.mode, block.log, block.channel)
    subblocks = 1 << 2 * (block.log - 2)
    kind = 36 + block.strength if basis == tr.SKIPPED else 12 * block.strength + 4 * block.channel + block.log - 2
    errors.start_block(scene, block, basis)
    recent = remembered(memory, st.RECENT_MISS + block.channel)
    found = 0
    empty_run = 0
    for number in range(subblocks):
        column, row = scanned(scan, block.log - 2, number)
        x = block.x + 4 * column
        y = block.y + 4 * row
        left_count = note(notes, st.COUNT, block.channel, x - 4, y) + 1 if column else 0
        upper_count = note(notes, st.COUNT, block.channel, x, y - 4) + 1 if row else 0
        near_misses = note(notes, st.MISS, block.channel, x - 4 * (column > 0), y)
        near_misses += note(notes, st.MISS, block.channel, x, y - 4 * (row > 0))
        shared = (
            kind,
            step.qp,
            block.mode,
            coarse(remembered(memory, st.SUBBLOCK_SUMS + 8 * row + column)),
            coarse(remembered(memory, st.SUBBLOCK_DETAIL + 8 * row + column)),
            8 * min(coarse(left_count), 7) + min(coarse(upper_count), 7),
            coarse(near_misses),
            *surroundings(notes, block, column, row),
        )
        if found or number + 1 < subblocks:
            has_any = 0
            for v in range(0 if rc.decoding(coder) else 4):
                at = block.start + (4 * row + v) * levels.shape[1] + 4 * column
                has_any |= lanes.at_least(abs(lanes.convert(lanes.load(levels, at, 4), np.int32)), 1)
            features = (
                *shared,
                8 * row + column,
                min(remembered(memory, st.SUBBLOCK_PEAKS + 8 * row + column), 63),
                coarse(found) + 24 * (number + 2 >= subblocks),
                min(empty_run, 63),
                coarse(16 * found // (number + 1)),
            )
            net.describe(network, net.SUBBLOCK, 0, features)
            head_set = 4 * (block.channel > 0) + block.log - 2
            if not net.code_inline(coder, network, net.SUBBLOCK, head_set, as_int(has_any != 0)):
                empty_run += 1
                continue
        net.describe(network, net.LEVEL, 0, shared)
        count, recent = _code_subblock(
            coder, network, scene, levels, block, step, basis, hiding, scan, column, row, recent
        )
        found += count
        empty_run = 0
    memory[st.RECENT_MISS + block.channel] = recent
    rc.hand_over(coder, outer)


@internal
def _code_subblock(
    coder: rc.Coder, network: Network, scene: Scene, levels: Planes, block: Block, step: Step,
    basis: int, hiding: int, scan: int, column: int, row: int, recent: int,
) -> tuple[int, int]:  # fmt: skip
    """Returns how many levels it has, and the recent miss."""
    grids = flat(scene.grids)
    memory = flat(scene.memory)
    blocks = flat(scene.blocks)
    direction = 0 if block.mode <= DC else 1 + (block.mode + 1 >> 2)
    count = 0
    all_misses = 0
    first = last = -1  # of the steps that have a level
    parity = 0  # 1 while the levels so far would imply the wrong sign for the first
    for number in range(16):
        u, v = scanned(scan, 2, number)
        u += 4 * column
        v += 4 * row
        at = v * PITCH + u
        place = st.grid_place(block, u, v)
        above = place - GRID_PITCH
        below = place + GRID_PITCH
        table = st.table_start(block) + at
        inverse = as_int(flat(scene.factors)[_INVERSES + table]) * step.inverse
        wanted = as_int(blocks[tr.WANTED_SPECTRUM + at])
        predicted = as_int(blocks[tr.PREDICTED_SPECTRUM + at])

        inputs = errors.clues(scene, block, u, v)
        predictor = errors.predictor_for(block, u, v, as_int(grids[place + st.DETAIL]))
        expected = wanted + errors.forecast(scene, predictor, inputs)
        sign = -1 if expected < 0 else 1
        centre = min(sign * expected * inverse >> 22, 16 * 32767)
        anchor = centre + 7 >> 4

        features = (
            8 * _FREQUENCY_CLASSES[v] + _FREQUENCY_CLASSES[u],
            16 * (block.log - 2) + (8 * (u + v) >> block.log),
            6 * direction + (0 if u == v else 1 + 2 * (u < v) + (min(u, v) == 0)),
            centre if centre < 48 else 48 + ((centre & 15) >> 1) + 8 * (centre >= 96),
            coarse_signed((sign * wanted * inverse >> 22) - centre),
            coarse_signed(sign * (wanted + predicted) * inverse >> 22),
            coarse_signed(sign * predicted * inverse >> 22),
            coarse(grids[place + st.MISSES - 1] + grids[above + st.MISSES]),
            coarse(_ring(scene.grids, place + st.MISSES)),
            5 * min(grids[place + st.SIZES - 1], 4) + min(grids[above + st.SIZES], 4) + 25 * (anchor > 0),
            coarse(_ring(scene.grids, place + st.SIZES)),
            coarse(grids[place + st.CENTRES + 1] + grids[below + st.CENTRES]),
            coarse(
                grids[place + st.DETAIL - 1] + grids[place + st.DETAIL + 1]
                + grids[above + st.DETAIL] + grids[below + st.DETAIL]
            ),
            coarse(recent >> 2),
            coarse(memory[st.USUAL_MISS + table] >> 4),
            coarse_signed(sign * grids[place + _CB_ERRORS] * inverse >> 22) if block.channel == 2 else 0,
            16 * min(count, 3) + number,
            _hiding_feature(number, first, last, parity ^ anchor & 1) if hiding else number - last - 1,
        )  # fmt: skip
        net.describe(network, net.LEVEL, net.LEVEL.features - len(features), features)
        head_set = 6 * (block.channel > 0) + 3 * (block.strength == st.FULL_GUIDE) + min(anchor, 2)
        start = block.start + v * levels.shape[1] + u
        distance = net.code_inline(coder, network, net.LEVEL, head_set, sign * flat(levels)[start] - anchor)
        level = min(max(sign * (anchor + distance), -32768), 32767)
        flat(levels)[start] = level

        scaled = level * flat(scene.factors)[table] * step.scale
        blocks[tr.DEQUANTISED + at] = min(max(scaled + (4 << block.log) >> block.log + 3, -32768), 32767)
        value = min(max(scaled + 64 >> 7, -32768), 32767)
        errors.add(scene, block, basis, u, v, value - wanted)
        errors.learn(scene, predictor, inputs, value - expected, step)

        miss = min(abs(16 * sign * level - centre), _LARGEST_SIZE)
        grids[place + st.MISSES] = miss
        grids[place + st.SIZES] = abs(level)
        recent += 16 * miss - recent >> 4
        memory[st.USUAL_MISS + table] += 64 * miss - memory[st.USUAL_MISS + table] >> 3
        all_misses += miss
        parity ^= (level ^ (level < 0 and count == 0)) & 1
        first = number if count == 0 else first
        last = number if level else last
        count += level != 0
    scene.notes[st.MISS, block.channel, (block.y >> 2) + row, (block.x >> 2) + column] = all_misses >> 2
    scene.notes[st.COUNT, block.channel, (block.y >> 2) + row, (block.x >> 2) + column] = count
    return count, recent


@internal
def _ring(grids: NDArray[np.int32], place: int) -> int:
    """The sum of the five earlier neighbours that are not the nearest two."""
    values = flat(grids)
    above = place - GRID_PITCH
    below = place + GRID_PITCH
    return values[place - 2] + values[above - GRID_PITCH] + values[above - 1] + values[above + 1] + values[below - 1]


@internal
def _hiding_feature(number: int, first: int, last: int, is_wrong: int) -> int:
    """A hidden sign is coded like any other. What it implies for the subblock's sum then helps with later levels."""
    if last < 0 or number - first < HIDING_SPAN:
        return 15
    return 16 + 12 * (2 * (last - first >= HIDING_SPAN) + is_wrong) + number - HIDING_SPAN
