"""One decision for a run of quiet cells, in the clean-up pass of a large picture, as in EBCOT's run mode.

A preview of a large picture has far more cells than coefficients, and a group test for each cell would take a third of
its time.
"""

from blindpress.codec.bitplane.field import Cursor, FieldState
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import Coder
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, lowest_one

RUN = 8  # cells of a row
_QUIET = 25  # No activity in a quiet run reaches this,
_SILENT = 4  # or this in a silent one.


@internal
def code_run(coder: Coder, state: FieldState, at: Cursor) -> int:
    """Which cell of the run is the first with a newly significant position; RUN for none; -1 if it isn't quiet."""
    most = lanes.load(state.activity, 64 * at.framed, 16)
    for index in range(64 * at.framed, 64 * (at.framed + RUN), 16):
        most = lanes.maximum(most, lanes.load(state.activity, index, 16))
    if lanes.at_least(most, _QUIET):
        return -1
    due = 1 << RUN
    if not rc.decoding(coder):
        for n in range(RUN):
            due |= as_int(flat(state.due)[at.framed + n] & flat(state.waiting)[at.framed + n] != 0) << n
    first = lowest_one(due)
    stirring = as_int(lanes.at_least(most, _SILENT) != 0)
    if not rc.code_adaptive(coder, state.run_chances, RUN + 2 * min(at.component, 2) + stirring, first < RUN):
        return RUN
    node = 1
    for place in (2, 1, 0):
        node = 2 * node + rc.code_adaptive(coder, state.run_chances, node, first >> place & 1)
    return node - RUN
