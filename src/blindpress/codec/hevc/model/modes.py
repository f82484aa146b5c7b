"""A unit's modes of prediction. Each is tried against the guide, and they are offered in turn, the likeliest first."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.hevc.model import intra
from blindpress.codec.hevc.model import network as net
from blindpress.codec.hevc.model import state as st
from blindpress.codec.hevc.model import transform as tr
from blindpress.codec.hevc.model.intra import PITCH
from blindpress.codec.hevc.model.network import Network, coarse
from blindpress.codec.hevc.model.state import Block, Scene, remembered
from blindpress.codec.hevc.syntax import elements as el
from blindpress.codec.hevc.syntax.elements import Cells, subroutine
from blindpress.codec.hevc.syntax.tools import Tools
from blindpress.compiled import internal
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, bit_length

_CHROMA_CHOICES = el.SAME_AS_LUMA + 1
_LIKELY_ODDS = (1, 12, 8, 6)  # of any other luma mode, and of each of the likely ones


@subroutine
def code_mode(
    coder: rc.Coder, network: Network, scene: Scene, tools: Tools, cells: Cells, x: int, y: int, log: int, chroma: int
) -> None:
    """The luma mode of this square of luma samples, or its choice for chroma."""
    luma_mode = el.cell(cells, x, y, el.LUMA_MODE)
    strength = st.strength_at(scene.memory, x, y)
    own_log = min(log, 5) - chroma
    for choice in range(el.MODES):
        scene.memory[st.COSTS + choice] = 0
    for channel in range(chroma, 1 + 2 * chroma if strength else 0):
        start = el.corner(tools, channel, x, y)
        block = Block(channel, x >> chroma, y >> chroma, own_log, start, luma_mode, strength)
        _add_costs(scene, block, tools.strong_smoothing)
    likely = (as_int(el.SAME_AS_LUMA), as_int(-1), as_int(-1))
    if not chroma:
        likely = el.likely_modes(cells, tools.ctu_log, x, y)
    given = el.cell(cells, x, y, el.CHROMA_CHOICE) if chroma else luma_mode
    choice = _code_choice(coder, network, scene.memory, own_log, chroma, strength, likely, given)
    if chroma:
        cells[y >> 2, x >> 2, el.CHROMA_CHOICE] = choice
    else:
        el.fill(cells, x, y, log, as_int(el.LUMA_MODE), choice)


@internal
def _add_costs(scene: Scene, block: Block, strong_smoothing: int) -> None:
    """How far each choice's prediction is from the guide. For chroma, the block's mode is luma's."""
    blocks = flat(scene.blocks)
    upright = tr.WANTED
    transposed = tr.PREDICTED
    for y in range(1 << block.log):
        for x in range(1 << block.log):
            sample = flat(scene.guide)[block.start + y * scene.guide.shape[1] + x] + 2 >> 2
            blocks[upright + y * PITCH + x] = sample
            blocks[transposed + x * PITCH + y] = sample
    done = scene.notes[st.LOG, block.channel]
    intra.gather(scene.lines, scene.picture, block.start, done, block.x, block.y, block.log)
    if block.channel == 0:
        intra.smooth(scene.lines, block.log, strong_smoothing)
    for choice in range(_CHROMA_CHOICES if block.channel else el.MODES):
        mode = el.chroma_mode(choice, block.mode) if block.channel else choice
        intra.predict(scene.lines, mode, block.log, block.channel)
        guide = transposed if intra.is_transposed(mode) else upright
        scene.memory[st.COSTS + choice] += intra.distance_to(scene.lines, scene.blocks, guide, block.log)


@internal
def _log_of(value: int) -> int:
    """In 256ths, with straight lines between the powers of two."""
    length = bit_length(value)
    return 256 * length + (value << 9 >> length & 255)


@internal
def _code_choice(
    coder: rc.Coder, network: Network, memory: NDArray[np.int32],
    log: int, chroma: int, strength: int, likely: tuple[int, int, int], given: int,
) -> int:  # fmt: skip
    choices = _CHROMA_CHOICES if chroma else el.MODES
    kind = 4 if chroma else log - 2
    counts = st.MODE_COUNTS + kind * el.MODES
    step = st.step_of(remembered(memory, st.CURRENT_QP))
    floor = 1 + (step.scale << 2 * log >> 9)  # Differences far below a step mean nothing.
    best = 0
    all_counts = 0
    for choice in range(choices):
        best = choice if memory[st.COSTS + choice] < memory[st.COSTS + best] else best
        all_counts += remembered(memory, counts + choice) + 1
    least_cost = remembered(memory, st.COSTS + best)

    # A first guess at the odds, which orders the choices and is the network's main feature.
    sharpness = 4 * log if strength == st.FULL_GUIDE else 3
    remaining = 0
    for choice in range(choices):
        excess = _log_of(memory[st.COSTS + choice] + floor) - _log_of(least_cost + floor)
        halvings = min(sharpness * excess, 9 * 256)
        count = 64 * (remembered(memory, counts + choice) + 1) // all_counts
        odds = (512 - (halvings & 255) >> (halvings >> 8)) * (count + 2) * _LIKELY_ODDS[_place_in(likely, choice)]
        memory[st.ODDS + choice] = odds
        memory[st.COSTS + choice] = excess
        remaining += odds

    likely_left = 1 if chroma else 3
    choice = 0
    for rank in range(choices):
        for other in range(choices):
            choice = other if memory[st.ODDS + other] > memory[st.ODDS + choice] else choice
        odds = remembered(memory, st.ODDS + choice)
        memory[st.ODDS + choice] = 0
        remaining -= odds
        if not remaining:
            break
        place = _place_in(likely, choice)
        likely_left -= place > 0
        lower = remembered(memory, st.COSTS + max(choice - 1, 0))
        upper = remembered(memory, st.COSTS + min(choice + 1, choices - 1))
        excess = remembered(memory, st.COSTS + choice)
        nearest = min(abs(choice - likely[0]), abs(choice - likely[1]), 7)
        features = (
            8 * strength + 4 * chroma + log - 2,
            min(max(32 + (_log_of(odds) - _log_of(remaining) >> 6), 0), 63),
            rank + el.MODES * chroma,
            choice + el.MODES * chroma,
            16 * chroma + 4 * likely_left + place + 32 * (likely[0] > el.DC),
            coarse(excess) + 24 * (strength == st.FULL_GUIDE),
            net.coarse_signed(min(lower, upper) - excess),
            min(abs(choice - best), 15) + 16 * (best <= el.DC) + 32 * (choice <= el.DC),
            coarse(4 * st.in_sixteenths(tr.EIGHTHS * least_cost, step) >> 2 * log),
            coarse(1024 * (remembered(memory, counts + choice) + 1) // all_counts) + 24 * (all_counts > 256),
            nearest + 8 * (choice & 3) + 32 * chroma,
            step.qp,
        )
        if net.code(coder, network, net.MODE, 4 * chroma + min(rank, 3), choice == given, features):
            break
    memory[counts + choice] += 4
    if all_counts > 4096:
        for other in range(choices):
            memory[counts + other] >>= 1
    return choice


@internal
def _place_in(likely: tuple[int, int, int], choice: int) -> int:
    return as_int(choice == likely[0]) + 2 * (choice == likely[1]) + 3 * (choice == likely[2])
