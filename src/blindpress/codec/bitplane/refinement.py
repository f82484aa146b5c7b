"""The refinement pass, and where in its known interval a significant coefficient is estimated to lie."""

from blindpress.codec.bitplane import contexts as cx
from blindpress.codec.bitplane.contexts import decide, level_of
from blindpress.codec.bitplane.field import Cursor, FieldState, depth_of
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import Coder
from blindpress.compiled import internal
from blindpress.simd.memory import flat, prefetch
from blindpress.simd.words import as_int, bit_length, lowest_one

MIDDLE = 15300  # Larger magnitudes are rarer, so an interval's mean is a little below half of CERTAIN.


@internal
def refine(coder: Coder, state: FieldState, at: Cursor, live: int) -> None:
    """One more bit of each coefficient that was significant before this plane."""
    positions = flat(state.earlier)[at.framed] & live
    for line in range(64, 128, 16):
        prefetch(state.estimates, 64 * at.cell + 64 + line)
    while positions:
        position = lowest_one(positions)
        positions &= positions - 1
        before = as_int(flat(state.estimates)[64 * at.cell + position])
        low = abs(before) & (-2 << at.plane)
        age = min(max(bit_length(low) - at.plane - 2, 0), 2)
        level = level_of(flat(state.activity)[64 * at.framed + position])
        contexts = (
            cx.REFINE_BY_LEVEL + (min(at.component, 1) * 3 + age) * 64 + level,
            cx.REFINE_BY_DEPTH + depth_of(state, at, position) * 3 + age,
        )
        upper = not rc.decoding(coder) and abs(flat(state.values)[64 * at.cell + position]) >= low + (1 << at.plane)
        bit = decide(coder, state.weights, contexts, flat(state.rates)[cx.REFINEMENT], upper)
        if rc.exhausted(coder):
            return
        set_estimate(coder, state, at, position, before, before >> 63 | 1, low + (bit << at.plane), MIDDLE)


@internal
def set_estimate(
    coder: Coder, state: FieldState, at: Cursor, position: int, before: int, sign: int, low: int, share: int
) -> None:
    """Put a position at `share` / CERTAIN of the way through the magnitudes that it may still have, from `low` up."""
    index, band = 64 * at.cell + position, 64 * at.component + position
    estimate = sign * (low + (((1 << at.plane) - (1 << flat(state.lowest)[band])) * share >> rc.PRECISION))
    flat(state.estimates)[index] = estimate
    if not rc.decoding(coder):
        entry = min(flat(state.entries)[0], len(state.journal) - 1)
        flat(state.journal)[2 * entry], flat(state.journal)[2 * entry + 1] = index, estimate - before
        flat(state.entries)[0] = flat(state.changes)[min(rc.tell(coder), len(state.changes) - 1)] = entry + 1
