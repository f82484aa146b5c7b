"""A slice's data in CABAC (7.3.8): its coding tree units, their coding units, and their transform blocks.

A reader takes any bytes, and stays within its arrays. Whether it understood them shows when they are written again.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc.syntax import cabac as cb
from blindpress.codec.hevc.syntax import elements as el
from blindpress.codec.hevc.syntax.bits import escaped, unescaped
from blindpress.codec.hevc.syntax.cabac import Cabac, code_bin, code_bypassed
from blindpress.codec.hevc.syntax.elements import Cells, Elements, cell, corner, fill, has_levels, subroutine
from blindpress.codec.hevc.syntax.residual import code_residual
from blindpress.codec.hevc.syntax.scans import scan_for
from blindpress.codec.hevc.syntax.tools import Tools
from blindpress.compiled import bare_kernel, internal
from blindpress.format.wire import Buffer
from blindpress.simd.words import as_int


def read(data: Buffer, tools: Tools) -> Elements:
    elements = el.blank_elements(tools)
    _code_slice(cb.reader(unescaped(data)), tools, elements)
    return elements


def write(elements: Elements, tools: Tools, most: int) -> bytes:
    """The slice's data, or its first `most` bytes."""
    cabac = cb.writer(most)
    _code_slice(cabac, tools, elements)
    return escaped(cb.written(cabac))[:most]


@bare_kernel
def _code_slice(cabac: Cabac, tools: Tools, elements: Elements) -> None:
    columns = el.ctu_columns(tools)
    cb.reset_contexts(cabac, tools.qp)
    cb.start(cabac)
    for ctu in range(tools.first, tools.end):
        row, column = divmod(ctu, columns)
        if tools.luma_sao or tools.chroma_sao:
            has_left = column > 0 and ctu > tools.first
            _code_sao(cabac, tools, elements.sao[ctu], has_left, ctu - columns >= tools.first)
        _code_units(cabac, tools, elements, column << tools.ctu_log, row << tools.ctu_log)
        if ctu + 1 == tools.end:
            break
        cb.code_no_end(cabac)
        if tools.wavefronts and column == 1:
            cb.save_contexts(cabac)
        if tools.wavefronts and column == columns - 1:
            cb.code_end(cabac)
            cb.start(cabac)
            if columns > 1 and row * columns + 1 >= tools.first:
                cb.restore_contexts(cabac)
            else:
                cb.reset_contexts(cabac, tools.qp)
    cb.code_end(cabac)


@internal
def _code_sao(cabac: Cabac, tools: Tools, sao: NDArray[np.int8], has_left: bool, has_above: bool) -> None:
    """7.3.8.3"""
    if has_left and code_bin(cabac, cb.SAO_MERGE_FLAG, sao[0, el.SAO_MERGE] == el.MERGE_LEFT):
        sao[0, el.SAO_MERGE] = el.MERGE_LEFT
        return
    if has_above and code_bin(cabac, cb.SAO_MERGE_FLAG, sao[0, el.SAO_MERGE] == el.MERGE_UP):
        sao[0, el.SAO_MERGE] = el.MERGE_UP
        return
    kind = 0
    for channel in range(1 - tools.luma_sao, 1 + 2 * tools.chroma_sao):
        if channel < 2:  # Cr has Cb's type, and its class of edge.
            kind = as_int(sao[channel, el.SAO_TYPE])
            kind = 1 + code_bypassed(cabac, 1, kind - 1) if code_bin(cabac, cb.SAO_TYPE_IDX, kind > 0) else 0
        sao[channel, el.SAO_TYPE] = kind
        if not kind:
            continue
        for at in range(el.SAO_OFFSETS, el.SAO_OFFSETS + 4):
            size = cb.code_unary(cabac, 7, abs(as_int(sao[channel, at])))
            sao[channel, at] = -size if sao[channel, at] < 0 else size
        if kind == el.BAND_OFFSETS:
            for at in range(el.SAO_OFFSETS, el.SAO_OFFSETS + 4):
                if sao[channel, at] and code_bypassed(cabac, 1, as_int(sao[channel, at] < 0)):
                    sao[channel, at] = -abs(sao[channel, at])
        if kind == el.BAND_OFFSETS or channel < 2:
            count = 5 if kind == el.BAND_OFFSETS else 2
            sao[channel, el.SAO_CLASS] = code_bypassed(cabac, count, as_int(sao[channel, el.SAO_CLASS]))


@internal
def _code_units(cabac: Cabac, tools: Tools, elements: Elements, left: int, top: int) -> None:
    """7.3.8.4 and 7.3.8.5"""
    cells = elements.cells
    owes_delta = False
    number = 0
    while number < 1 << 2 * (tools.ctu_log - 2):
        x, y, log = el.node_at(number, tools.ctu_log)
        x += left
        y += top
        if x < tools.width and y < tools.height:
            while _code_unit_split(cabac, tools, cells, x, y, log):
                log -= 1
            if tools.group_log and (x | y) & (1 << tools.group_log) - 1 == 0:
                owes_delta = True
            quartered = 0
            if log == tools.least_unit_log:
                quartered = 1 - code_bin(cabac, cb.PART_MODE, cell(cells, x, y, el.QUARTERED) == 0)
            fill(cells, x, y, log, as_int(el.UNIT_LOG), log)
            fill(cells, x, y, log, as_int(el.QUARTERED), quartered)
            if not quartered and tools.least_pcm_log <= log <= tools.most_pcm_log:
                cb.code_no_end(cabac)
            _code_luma_modes(cabac, cells, tools.ctu_log, x, y, log, quartered)
            if tools.channels > 1:
                choice = cell(cells, x, y, el.CHROMA_CHOICE)
                is_own = code_bin(cabac, cb.INTRA_CHROMA_PRED_MODE, choice != el.SAME_AS_LUMA)
                cells[y >> 2, x >> 2, el.CHROMA_CHOICE] = code_bypassed(cabac, 2, choice) if is_own else el.SAME_AS_LUMA
            owes_delta = _code_blocks(cabac, tools, elements, x, y, log, as_int(owes_delta)) != 0
        number += 1 << 2 * (log - 2)


@internal
def _code_unit_split(cabac: Cabac, tools: Tools, cells: Cells, x: int, y: int, log: int) -> int:
    rule = el.unit_split(tools, x, y, log)
    if rule != el.CODED:
        return rule
    smaller = as_int(0 < cell(cells, x - 1, y, el.UNIT_LOG) < log) + (0 < cell(cells, x, y - 1, el.UNIT_LOG) < log)
    return code_bin(cabac, cb.SPLIT_CU_FLAG + smaller, cell(cells, x, y, el.UNIT_LOG) < log)


@subroutine
def _code_luma_modes(cabac: Cabac, cells: Cells, ctu_log: int, left: int, top: int, log: int, quartered: int) -> None:
    """First whether each part's mode is a likely one, and then which each is."""
    log -= quartered
    parts = 4 if quartered else 1
    flags = 0
    for turn in range(2 * parts):
        part = turn % parts
        x = left + ((part & 1) << log)
        y = top + (part >> 1 << log)
        mode = cell(cells, x, y, el.LUMA_MODE)
        first, second, third = el.likely_modes(cells, ctu_log, x, y)
        if turn < parts:
            flags |= code_bin(cabac, cb.PREV_INTRA_LUMA_PRED_FLAG, mode in (first, second, third)) << part
            continue
        if flags >> part & 1:
            mode = (first, second, third)[cb.code_unary(cabac, 2, 0 if mode == first else 1 if mode == second else 2)]
        else:
            mode = code_bypassed(cabac, 5, mode - (first < mode) - (second < mode) - (third < mode))
            least = min(first, second, third)
            most = max(first, second, third)
            mode += mode >= least
            mode += mode >= first + second + third - least - most
            mode += mode >= most
        fill(cells, x, y, log, as_int(el.LUMA_MODE), mode)


@subroutine
def _code_blocks(
    cabac: Cabac, tools: Tools, elements: Elements, left: int, top: int, unit_log: int, owes_delta: int
) -> int:
    """7.3.8.8 and 7.3.8.10. Returns whether the quantisation group has still to state its QP."""
    cells = elements.cells
    levels = elements.levels
    quartered = cell(cells, left, top, el.QUARTERED)
    chroma_mode = el.chroma_mode(cell(cells, left, top, el.CHROMA_CHOICE), cell(cells, left, top, el.LUMA_MODE))
    # For each size of node, 4 bits: whether each channel has a level in the node of that size that the walk is in.
    flags = (0b110 if tools.channels > 1 else 0) << 4 * (unit_log + 1)
    number = 0
    while number < 1 << 2 * (unit_log - 2):
        x, y, log = el.node_at(number, unit_log)
        x += left
        y += top
        while True:
            split = el.block_split(tools, log, unit_log - log, quartered)
            if split == el.CODED:
                split = code_bin(cabac, cb.SPLIT_TRANSFORM_FLAG + 5 - log, cell(cells, x, y, el.BLOCK_LOG) < log)
            coded = flags >> 4 * (log + 1) & 0b110
            for channel in range(1, 3):
                if log > 2 and coded >> channel & 1:
                    has_any = cb.writing(cabac) and has_levels(levels, corner(tools, channel, x, y), log - 1) != 0
                    coded ^= 1 - code_bin(cabac, cb.CBF_CHROMA + unit_log - log, has_any) << channel
            flags = flags & ~(15 << 4 * log) | coded << 4 * log
            if not split:
                break
            log -= 1
        fill(cells, x, y, log, as_int(el.BLOCK_LOG), log)
        has_any = cb.writing(cabac) and has_levels(levels, y * levels.shape[1] + x, log) != 0
        coded |= code_bin(cabac, cb.CBF_LUMA + (log == unit_log), has_any)
        if coded and owes_delta:
            _code_qp_delta(cabac, cells, left & -1 << tools.group_log, top & -1 << tools.group_log)
            owes_delta = 0

        # Four luma blocks of 4 by 4 share their chroma blocks, which follow the last of them.
        for channel in range(3 if log > 2 or number & 3 == 3 else 1):
            if coded >> channel & 1:
                mode = chroma_mode if channel else cell(cells, x, y, el.LUMA_MODE)
                own_log = max(log - 1, 2) if channel else log
                own_x = x & -8 if channel else x
                own_y = y & -8 if channel else y
                if tools.transform_skip and own_log == 2:
                    skips = cell(cells, own_x, own_y, el.SKIPS_TRANSFORM + channel)
                    skips = code_bin(cabac, cb.TRANSFORM_SKIP_FLAG + (channel > 0), skips != 0)
                    cells[own_y >> 2, own_x >> 2, el.SKIPS_TRANSFORM + channel] = skips
                start = corner(tools, channel, own_x, own_y)
                scan = scan_for(mode, own_log, channel)
                code_residual(cabac, levels, start, own_log, channel, scan, tools.sign_hiding)
        number += 1 << 2 * (log - 2)
    return owes_delta


@internal
def _code_qp_delta(cabac: Cabac, cells: Cells, x: int, y: int) -> None:
    """9.3.3.10"""
    delta = cell(cells, x, y, el.QP_DELTA)
    size = 0
    while size < 5 and code_bin(cabac, cb.CU_QP_DELTA_ABS + (size > 0), abs(delta) > size):
        size += 1
    if size == 5:
        size = min(size + cb.code_exp_golomb(cabac, as_int(0), abs(delta) - size), 26)
    cells[y >> 2, x >> 2, el.QP_DELTA] = -size if size and code_bypassed(cabac, 1, as_int(delta < 0)) else size
