"""One transform block: predict it, code whether it has levels, code those, and add them to the picture."""

import numpy as np

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.hevc.model import intra
from blindpress.codec.hevc.model import network as net
from blindpress.codec.hevc.model import state as st
from blindpress.codec.hevc.model import transform as tr
from blindpress.codec.hevc.model.intra import PITCH
from blindpress.codec.hevc.model.levels import code_levels, surroundings, survey
from blindpress.codec.hevc.model.network import Network, coarse, coarse_signed
from blindpress.codec.hevc.model.state import Block, Scene, Step, note, remembered
from blindpress.codec.hevc.syntax import elements as el
from blindpress.codec.hevc.syntax.elements import Cells, Elements, subroutine
from blindpress.codec.hevc.syntax.tools import QP_OFFSET, Tools
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int

_CHROMA_QPS = np.array([*range(30), 29, 30, 31, 32, 33, 33, 34, 34, 35, 35, 36, 36, 37, *range(37, 52)], np.uint8)


@internal
def code_block(coder: rc.Coder, network: Network, scene: Scene, tools: Tools, elements: Elements, block: Block) -> None:
    basis = tr.basis_for(block.log, block.channel)
    edge_error = _predict(scene, block, basis, tools.strong_smoothing)
    step = _step_for(scene, tools, block.channel)
    peak, excess, detail = survey(scene, block, step)
    area_log = 2 * block.log
    features = (
        12 * block.strength + 4 * block.channel + block.log - 2,
        step.qp,
        block.mode,
        min(peak, 63),
        coarse(excess),
        coarse(16 * detail >> area_log),
        coarse(st.in_sixteenths(tr.EIGHTHS * edge_error, step) >> block.log),
        min(as_int(scene.grids[st.grid_place(block, 0, 0) + st.CENTRES]), 63),
        coarse(remembered(scene.memory, st.SUBBLOCK_SUMS)),
        coarse(remembered(scene.memory, st.RECENT_MISS + block.channel) >> 2),
        8 * (remembered(scene.memory, st.UNIT_LOG) - block.log) + remembered(scene.memory, st.OWES_DELTA),
        8 * note(scene.notes, st.LOG, block.channel, block.x - 1, block.y)
        + note(scene.notes, st.LOG, block.channel, block.x, block.y - 1),
        coarse_signed(step.qp - remembered(scene.memory, st.PREVIOUS_QP)),
        *surroundings(scene.notes, block, as_int(0), as_int(0)),
    )
    has_any = 0 if rc.decoding(coder) else el.has_levels(elements.levels, block.start, block.log)
    if net.code(coder, network, net.BLOCK, 4 * block.channel + block.log - 2, has_any, features):
        if scene.memory[st.OWES_DELTA]:
            _code_qp(coder, network, scene, elements.cells, block, tools.qp, peak)
            if _step_for(scene, tools, block.channel).qp != step.qp:
                step = _step_for(scene, tools, block.channel)
                survey(scene, block, step)
        if tools.transform_skip and block.log == 2:
            basis = _code_skip(coder, network, scene, elements.cells, block, step, basis)
        code_levels(coder, network, scene, elements.levels, block, step, basis, tools.sign_hiding)
        tr.inverse(scene.blocks, basis, block.log)
    _reconstruct(scene, block)


@internal
def _step_for(scene: Scene, tools: Tools, channel: int) -> Step:
    qp = remembered(scene.memory, st.CURRENT_QP)
    if channel:
        offset = (tools.cb_offset if channel == 1 else tools.cr_offset) - QP_OFFSET
        qp = as_int(_CHROMA_QPS[min(max(qp + offset, 0), len(_CHROMA_QPS) - 1)])
    return st.step_of(qp)


@subroutine
def _predict(scene: Scene, block: Block, basis: int, strong_smoothing: int) -> int:
    """Fill PREDICTED, WANTED, their spectra and EDGES. Returns the sum of the sizes of the errors at the edges.

    WANTED is what the guide would have the block's residual be. EDGES has the guide's errors just outside the block.
    Both are in quarters of a sample.
    """
    lines = flat(scene.lines)
    blocks = flat(scene.blocks)
    guide = flat(scene.guide)
    pitch = scene.guide.shape[1]
    side = 1 << block.log
    done = scene.notes[st.LOG, block.channel]
    intra.gather(scene.lines, scene.picture, block.start, done, block.x, block.y, block.log)
    if block.channel == 0:
        intra.smooth(scene.lines, block.log, strong_smoothing)
    intra.predict(scene.lines, block.mode, block.log, block.channel)
    for y in range(side):
        if intra.is_transposed(block.mode):
            for x in range(side):
                blocks[tr.PREDICTED + y * PITCH + x] = lines[intra.DRAWN + x * PITCH + y]
        else:
            lanes.store(scene.blocks, tr.PREDICTED + y * PITCH, lanes.load(scene.lines, intra.DRAWN + y * PITCH, PITCH))
    for y in range(side):
        predicted = lanes.load(scene.blocks, tr.PREDICTED + y * PITCH, PITCH) * 4
        wanted = lanes.load(scene.guide, block.start + y * pitch, PITCH) if block.strength else predicted
        lanes.store(scene.blocks, tr.WANTED + y * PITCH, wanted - predicted)
    tr.forward(scene.blocks, basis, block.log)

    has_left = block.strength and done[block.y >> 2, block.x - 1 >> 2]
    has_above = block.strength and done[block.y - 1 >> 2, block.x >> 2]
    total = 0
    for step in range(side):
        left = guide[block.start + step * pitch - 1] if has_left else 4 * blocks[tr.PREDICTED + step * PITCH]
        above = guide[block.start - pitch + step] if has_above else 4 * blocks[tr.PREDICTED + step]
        blocks[tr.EDGES + step] = 4 * lines[intra.LEFT + 1 + step] - left
        blocks[tr.EDGES + PITCH + step] = 4 * lines[intra.ABOVE + 1 + step] - above
        total += abs(blocks[tr.EDGES + step]) + abs(blocks[tr.EDGES + PITCH + step])
    tr.forward_edges(scene.blocks, basis, block.log)
    return total


@internal
def _reconstruct(scene: Scene, block: Block) -> None:
    for y in range(1 << block.log):
        for x in range(0, 1 << block.log, 4):
            residual = lanes.clip(lanes.load(scene.blocks, tr.DEQUANTISED + y * PITCH + x, 4), -255, 255)
            samples = lanes.clip(lanes.load(scene.blocks, tr.PREDICTED + y * PITCH + x, 4) + residual, 0, 255)
            lanes.store(scene.picture, block.start + y * scene.picture.shape[1] + x, samples)
    st.fill_notes(scene.notes, st.LOG, block.channel, block.x, block.y, block.log, block.log)


@subroutine
def _code_qp(
    coder: rc.Coder, network: Network, scene: Scene, cells: Cells, block: Block, slice_qp: int, peak: int
) -> None:
    """A quantisation group's change of QP. Encoders choose the QP by how busy the picture is, as the guide shows."""
    notes = scene.notes
    memory = scene.memory
    x = remembered(memory, st.GROUP_X)
    y = remembered(memory, st.GROUP_Y)
    log = remembered(memory, st.UNIT_LOG)
    predicted = remembered(memory, st.CURRENT_QP)
    activity = coarse(st.activity_in(notes, x, y, log))
    area = st.activity_in(notes, x & -32, y & -32, as_int(5))
    left_area = st.activity_in(notes, max(x - 1, 0) & -32, y & -32, as_int(5))
    upper_area = st.activity_in(notes, x & -32, max(y - 1, 0) & -32, as_int(5))
    usual = remembered(memory, st.USUAL_QP + activity)
    features = (
        4 * block.strength + log - 3 + 12 * (x & 31 == 0) + 24 * (y & 31 == 0),
        as_int(x & 15 == 0) + 2 * (y & 15 == 0) + 4 * (x & 63 == 0) + 8 * (y & 63 == 0) + 16 * block.channel,
        _difference(predicted, slice_qp),
        _difference(note(notes, st.QP, 0, x - 1, y), predicted),
        _difference(note(notes, st.QP, 0, x, y - 1), predicted),
        _difference(note(notes, st.QP, 0, x - 1, y - 1), predicted),
        _difference(note(notes, st.QP, 0, x + (1 << log), y - 1), predicted),
        _difference(remembered(memory, st.PREVIOUS_QP), predicted),
        _difference(usual + 8 >> 4, predicted),
        activity,
        coarse(area),
        coarse_signed(32 * (area - left_area) // (area + left_area + 8)),
        coarse_signed(32 * (area - upper_area) // (area + upper_area + 8)),
        coarse(peak),
    )
    delta = net.code(coder, network, net.QP_DELTA, 0, el.cell(cells, x, y, el.QP_DELTA), features)
    delta = min(max(delta, -26), 26)
    cells[y >> 2, x >> 2, el.QP_DELTA] = delta
    qp = (predicted + delta) % 52
    memory[st.CURRENT_QP] = qp
    memory[st.OWES_DELTA] = 0
    memory[st.USUAL_QP + activity] = usual + (16 * qp - usual >> 2) if usual else 16 * qp


@internal
def _difference(qp: int, other: int) -> int:
    """As a feature. A QP of 0 stands for none."""
    return 32 + min(max(qp - other, -12), 12) if qp else 0


@subroutine
def _code_skip(
    coder: rc.Coder, network: Network, scene: Scene, cells: Cells, block: Block, step: Step, basis: int
) -> int:
    """Whether a block of 4 by 4 skips its transform. Returns its basis."""
    up = as_int(block.channel > 0)
    field = el.SKIPS_TRANSFORM + block.channel
    transformed = remembered(scene.memory, st.SUBBLOCK_SUMS)
    tr.forward(scene.blocks, as_int(tr.SKIPPED), block.log)
    survey(scene, block, step)
    plain = remembered(scene.memory, st.SUBBLOCK_SUMS)
    features = (
        3 * block.strength + block.channel,
        block.mode,
        coarse(plain),
        coarse_signed(64 * (plain - transformed) // (plain + transformed + 16)),
        el.cell(cells, block.x - 4 << up, block.y << up, field),
        el.cell(cells, block.x << up, block.y - 4 << up, field),
    )
    skips = net.code(coder, network, net.SKIP, up, el.cell(cells, block.x << up, block.y << up, field), features)
    cells[block.y << up >> 2, block.x << up >> 2, field] = skips
    if skips:
        lanes.store(scene.blocks, tr.EDGES + 2 * PITCH, lanes.full(np.int16(0), 64))
        return as_int(tr.SKIPPED)
    tr.forward(scene.blocks, basis, block.log)
    survey(scene, block, step)
    return basis
