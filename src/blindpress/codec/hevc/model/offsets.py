"""A CTU's sample adaptive offsets. They are few, so each is coded given little more than the last one like it."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.hevc.model import network as net
from blindpress.codec.hevc.model import state as st
from blindpress.codec.hevc.model.network import Network
from blindpress.codec.hevc.syntax import elements as el
from blindpress.codec.hevc.syntax.elements import subroutine
from blindpress.codec.hevc.syntax.tools import Tools
from blindpress.simd.words import as_int


@subroutine
def code_sao(
    coder: rc.Coder, network: Network, memory: NDArray[np.int32], tools: Tools, sao: NDArray[np.int8],
    ctu: int, activity: int, brightness: int,
) -> None:  # fmt: skip
    """The fields of `Elements.sao`, in their order, but for those that the syntax leaves out."""
    columns = el.ctu_columns(tools)
    fields = sao.shape[2]
    previous = 0
    for number in range(3 * fields):
        channel, field = divmod(number, fields)
        kind = as_int(sao[ctu, min(channel, 1), el.SAO_TYPE]) if field > el.SAO_TYPE else 0
        if field == el.SAO_MERGE:
            is_coded = channel == 0
        elif sao[ctu, 0, el.SAO_MERGE] or not (tools.chroma_sao if channel else tools.luma_sao):
            is_coded = False
        elif field == el.SAO_TYPE:
            is_coded = channel < 2
        else:
            is_coded = kind > 0 and (field != el.SAO_CLASS or channel < 2 or kind == el.BAND_OFFSETS)
        if not is_coded:
            continue

        is_band = kind == el.BAND_OFFSETS
        element = 12 * (channel > 0) + field + 5 * is_band
        last = st.remembered(memory, st.LAST_SAO + element)
        left = as_int(sao[ctu - 1, channel, field]) if ctu % columns else -9
        above = as_int(sao[ctu - columns, channel, field]) if ctu >= columns else -9
        features = (
            element + 24 * (channel == 2),
            min(max(last, -7), 31) + 7,
            left + 9,
            above + 9,
            previous + 7,
            net.coarse(activity) + 24 * (st.remembered(memory, st.STRENGTH) == st.FULL_GUIDE),
            st.remembered(memory, st.CURRENT_QP),
        )
        centre = 0
        if is_band and field == el.SAO_CLASS:  # The first of four bands of 8 levels each.
            centre = last if channel else (brightness >> 3) - 2
        value = centre + net.code(coder, network, net.SAO, element, sao[ctu, channel, field] - centre, features)
        if field < el.SAO_CLASS:
            value = min(max(value, 0), 2)
        previous = value = min(max(value, -7), 31)
        sao[ctu, channel, field] = value
        memory[st.LAST_SAO + element] = value
