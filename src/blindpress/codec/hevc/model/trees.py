"""A slice's elements, in the order in which an HEVC decoder uses them. A decoder's elements start as zeros."""

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.hevc.model import network as net
from blindpress.codec.hevc.model import state as st
from blindpress.codec.hevc.model.blocks import code_block
from blindpress.codec.hevc.model.modes import code_mode
from blindpress.codec.hevc.model.network import Network, coarse
from blindpress.codec.hevc.model.offsets import code_sao
from blindpress.codec.hevc.model.state import Block, Scene, note, remembered
from blindpress.codec.hevc.syntax import elements as el
from blindpress.codec.hevc.syntax.elements import Elements, cell, fill, subroutine
from blindpress.codec.hevc.syntax.tools import Tools
from blindpress.compiled import bare_kernel, internal
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int

_UNIT, _PARTS, _BLOCK = range(3)  # what may split


@bare_kernel
def code_slice(coder: rc.Coder, network: Network, scene: Scene, tools: Tools, elements: Elements) -> None:
    """It stops early if the coder is exhausted."""
    _measure_activity(scene, tools)
    columns = el.ctu_columns(tools)
    cells = elements.cells
    memory = scene.memory
    for ctu in range(tools.first, tools.end):
        if rc.exhausted(coder):
            return
        left = ctu % columns << tools.ctu_log
        top = ctu // columns << tools.ctu_log
        if ctu == tools.first or (tools.wavefronts and left == 0):
            memory[st.CURRENT_QP] = tools.qp
        if tools.luma_sao or tools.chroma_sao:
            activity = st.activity_in(scene.notes, left, top, tools.ctu_log)
            brightness = as_int(scene.guide[top + 4, left + 4]) >> 2
            code_sao(coder, network, memory, tools, elements.sao, ctu, activity, brightness)
        number = 0
        while number < 1 << 2 * (tools.ctu_log - 2):
            x, y, log = el.node_at(number, tools.ctu_log)
            x += left
            y += top
            if x < tools.width and y < tools.height:
                if tools.group_log and (x | y) & (1 << tools.group_log) - 1 == 0:
                    _start_group(scene, tools, x, y)
                while _code_split(
                    coder, network, scene, cells, _UNIT, el.unit_split(tools, x, y, log), x, y, log, el.UNIT_LOG
                ):
                    log -= 1
                _code_unit(coder, network, scene, tools, elements, x, y, log)
            number += 1 << 2 * (log - 2)


@internal
def _measure_activity(scene: Scene, tools: Tools) -> None:
    """The sum of the sizes of the guide's slopes in each cell."""
    guide = flat(scene.guide)
    pitch = scene.guide.shape[1]
    for row in range(tools.height >> 2):
        for column in range(tools.width >> 2):
            start = 4 * (row * pitch + column)
            total = 0
            for along in range(4):
                for across in range(3):
                    total += abs(guide[start + along * pitch + across + 1] - guide[start + along * pitch + across])
                    total += abs(guide[start + (across + 1) * pitch + along] - guide[start + across * pitch + along])
            scene.notes[st.ACTIVITY, 0, row, column] = total >> 2


@internal
def _start_group(scene: Scene, tools: Tools, x: int, y: int) -> None:
    """Predict a quantisation group's QP (8.6.1)."""
    memory = scene.memory
    previous = remembered(memory, st.CURRENT_QP)
    within = (1 << tools.ctu_log) - 1
    left = note(scene.notes, st.QP, 0, x - 1, y) if x & within else previous
    above = note(scene.notes, st.QP, 0, x, y - 1) if y & within else previous
    memory[st.PREVIOUS_QP] = previous
    memory[st.CURRENT_QP] = left + above + 1 >> 1
    memory[st.OWES_DELTA] = 1
    memory[st.GROUP_X] = x
    memory[st.GROUP_Y] = y


@internal
def _code_unit(
    coder: rc.Coder,
    network: Network,
    scene: Scene,
    tools: Tools,
    elements: Elements,
    left: int,
    top: int,
    unit_log: int,
) -> None:
    cells = elements.cells
    scene.memory[st.UNIT_LOG] = unit_log
    rule = el.CODED if unit_log == tools.least_unit_log else el.NO
    quartered = _code_split(coder, network, scene, cells, _PARTS, rule, left, top, unit_log, el.QUARTERED)
    fill(cells, left, top, unit_log, as_int(el.UNIT_LOG), unit_log)
    fill(cells, left, top, unit_log, as_int(el.QUARTERED), quartered)
    part_log = unit_log - quartered
    number = 0
    while number < 1 << 2 * (unit_log - 2):
        x, y, log = el.node_at(number, unit_log)
        x += left
        y += top
        if (x | y) & (1 << part_log) - 1 == 0:
            for chroma in range(2 if number == 0 and tools.channels > 1 else 1):
                code_mode(coder, network, scene, tools, cells, x, y, unit_log if chroma else part_log, chroma)
        while _code_split(
            coder, network, scene, cells, _BLOCK, el.block_split(tools, log, unit_log - log, quartered),
            x, y, log, el.BLOCK_LOG,
        ):  # fmt: skip
            log -= 1
        fill(cells, x, y, log, as_int(el.BLOCK_LOG), log)

        # Four luma blocks of 4 by 4 share their chroma blocks, which follow the last of them.
        chroma_mode = el.chroma_mode(cell(cells, left, top, el.CHROMA_CHOICE), cell(cells, left, top, el.LUMA_MODE))
        mode = cell(cells, x, y, el.LUMA_MODE)
        block = Block(as_int(0), x, y, log, el.corner(tools, 0, x, y), mode, st.strength_at(scene.memory, x, y))
        for channel in range(tools.channels if log > 2 or number & 3 == 3 else 1):
            if channel:
                start = el.corner(tools, channel, x & -8, y & -8)
                block = Block(channel, x >> 3 << 2, y >> 3 << 2, max(log - 1, 2), start, chroma_mode, block.strength)
            code_block(coder, network, scene, tools, elements, block)
        number += 1 << 2 * (log - 2)
    st.fill_notes(scene.notes, st.QP, 0, left, top, unit_log, remembered(scene.memory, st.CURRENT_QP))


@internal
def _code_split(
    coder: rc.Coder, network: Network, scene: Scene, cells: el.Cells,
    what: int, rule: int, x: int, y: int, log: int, field: int,
) -> int:  # fmt: skip
    if rule != el.CODED:
        return rule
    given = cell(cells, x, y, field) if what == _PARTS else as_int(cell(cells, x, y, field) < log)
    return _code_split_flag(coder, network, scene, cells, as_int(what), x, y, log, given)


@subroutine
def _code_split_flag(
    coder: rc.Coder, network: Network, scene: Scene, cells: el.Cells, what: int, x: int, y: int, log: int, given: int
) -> int:
    notes = scene.notes
    half = 1 << log - 1
    least = 1 << 30
    most = 0
    total = 0
    for quarter in range(4):
        activity = st.activity_in(notes, x + half * (quarter & 1), y + half * (quarter >> 1), log - 1)
        least = min(least, activity)
        most = max(most, activity)
        total += activity
    step = st.step_of(remembered(scene.memory, st.CURRENT_QP))
    strength = st.strength_at(scene.memory, x, y)
    left_activity = st.activity_in(notes, max(x - 2 * half, 0), y, log)
    upper_activity = st.activity_in(notes, x, max(y - 2 * half, 0), log)
    beside = 2 * (left_activity + upper_activity)
    features = (
        12 * strength + 4 * what + log - 3,
        step.qp,
        coarse(st.in_sixteenths(total, step) >> 2) + 24 * (strength == st.FULL_GUIDE),
        coarse(st.in_sixteenths(most, step)),
        coarse(16 * (most - least) // (least + 8)),
        net.coarse_signed(32 * (total - beside) // (total + beside + 32)),
        _sizes_beside(cells, x, y, log, as_int(el.UNIT_LOG), as_int(0)),
        _sizes_beside(cells, x, y, log, as_int(el.UNIT_LOG), 2 * half - 4),
        _sizes_beside(cells, x, y, log, as_int(el.BLOCK_LOG), as_int(0)),
        _sizes_beside(cells, x, y, log, as_int(el.BLOCK_LOG), 2 * half - 4),
        coarse(remembered(scene.memory, st.RECENT_MISS) >> 2),
        as_int(x & 2 * half > 0) + 2 * (y & 2 * half > 0) + 4 * what,
        1 + cell(cells, x, y, el.LUMA_MODE) if what == _BLOCK else 0,
        remembered(scene.memory, st.UNIT_LOG) - log + 4 + 8 * what,
    )
    return net.code(
        coder, network, net.SPLIT, 4 * (what == _BLOCK) + (0 if what == _PARTS else log - 3), given, features
    )


@subroutine
def _sizes_beside(cells: el.Cells, x: int, y: int, log: int, field: int, along: int) -> int:
    """A feature: how the sizes to the left and above compare with this one, this far along its sides."""
    left = cell(cells, x - 1, y + along, field)
    above = cell(cells, x + along, y - 1, field)
    return 6 * (min(max(left - log, -2), 2) + 3 if left else 0) + (min(max(above - log, -2), 2) + 3 if above else 0)
