"""Embedded coding of a field of coefficients: the most useful bits come first, and the stream can be cut at any byte.

    for each bit plane, from the highest
        significance passes   which coefficients stop being zero in this plane (`significance`), and their `signs`
        refinement pass       one more bit of those that were significant already (`refinement`)
        clean-up pass         the unlikely rest, in groups

These are the fractional bit planes of EBCOT (JPEG 2000), with more passes. A bit is the more useful the likelier it is
to make its coefficient significant, so the passes take coefficients in falling order of their *activity*: a learned
measure of how large the neighbours in space, frequency and colour are. Activity is also the main context of the range
coder (`contexts`).

Activity is pushed, not gathered: a newly significant coefficient adds a learned row of 64 numbers to each cell near it.
That happens seldom and vectorises, whereas gathering a context for each bit would happen often and would not.

Frozen: stored files depend on every decision that this package makes.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane import contexts as cx
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.bitplane.field import (
    COLUMNS,
    FIRST,
    MARGIN,
    ORIGIN,
    PLANES,
    ROWS,
    Cursor,
    Field,
    FieldState,
    framed_cells,
    start,
)
from blindpress.codec.bitplane.refinement import refine
from blindpress.codec.bitplane.runs import RUN, code_run
from blindpress.codec.bitplane.significance import code_significance, waiting_in
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import REGISTERS, Coder
from blindpress.codec.transform.blocks import EIGHT_BY_EIGHT, SETTLED, BlockSizes
from blindpress.compiled import bare_kernel, internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat, on_stack

GROWTH = 26  # of activity from plane to plane, in 16ths. `_start_plane` spells it out in shifts
DENSE = 3  # significant coefficients for each cell


class Stop(NamedTuple):
    """An encoder stops once it has `length` bytes and is down to `plane`, or else at `last_plane`. By default, never.

    A plane's passes count as fractions of it: at 4.5, half of the passes of plane 4 are done.
    """

    length: float = math.inf
    plane: float = math.inf
    last_plane: float = -math.inf


class Journal(NamedTuple):
    """Every change that an encoder made to the estimates, and so what any start of its stream decodes to."""

    changes: NDArray[np.int32]  # (changes, 2): 64 * cell + position, and the amount that was added there
    counts: NDArray[np.int32]  # how many changes the first 0, 1, 2, ... bytes hold


@dataclass(frozen=True)
class CodedField:
    estimates: NDArray[np.int32]  # (cells, 64); exact at the positions whose lowest plane was coded
    block_sizes: BlockSizes
    significant: NDArray[np.int64]  # (cells,): masks of the positions that are not zero
    ends: NDArray[np.int64]  # the stream's length after the header, and after each pass from plane PLANES - 1 down
    passes: int  # in a plane
    weights: NDArray[np.int32]  # as they have adapted
    plane: float  # how far coding came: the plane under way, plus the share of its passes that were still to come
    journal: Journal  # empty from a decoder

    @property
    def plane_ends(self) -> NDArray[np.int64]:
        """The stream's length when each plane, from 0 up to PLANES, was done."""
        return self.ends[: 1 + PLANES * self.passes : self.passes][::-1]


def encode(
    coder: Coder, field: Field, contexts: Contexts, values: NDArray[np.int32], block_sizes: BlockSizes, stop: Stop
) -> CodedField:
    """`values` is (cells, 64), with magnitudes below 2 ** PLANES. Whatever `coder` holds already is a header."""
    floors = np.maximum(field.lowest, max(math.floor(max(stop.last_plane, 0)), 0))
    tops, bits = zip(*map(_survey, field.split(values), floors), strict=True)
    state = start(field, contexts, values, block_sizes, len(coder[1]), sum(bits))
    return _run(coder, field, state, tops, stop)


def decode(coder: Coder, field: Field, contexts: Contexts) -> CodedField:
    """As far as the stream goes. The coder is then exhausted, or just past the field's last byte."""
    state = start(field, contexts, np.empty((0, 64), np.int32), field.block_sizes, 0, 0)
    return _run(coder, field, state, (0,) * len(field.grids), Stop())


def _run(coder: Coder, field: Field, state: FieldState, tops: tuple[int, ...], stop: Stop) -> CodedField:
    state.tops[:] = planes = min(rc.code_raw(coder, 5, max(tops)), PLANES)
    if field.own_tops and len(tops) > 1:
        state.tops[:] = [planes - rc.code_raw(coder, 3, min(max(planes - top, 0), 7)) for top in tops]
    kernel = _code_eights if (field.block_sizes == SETTLED + EIGHT_BY_EIGHT).all() else _code_field
    plane = kernel(coder, state, planes, *map(float, stop))
    journal = Journal(state.journal[: state.entries[0]], np.maximum.accumulate(state.changes[: rc.tell(coder) + 1]))
    significant, ends = state.significant[framed_cells(state)], np.maximum.accumulate(state.ends)
    return CodedField(
        state.estimates, state.block_sizes, significant, ends, len(state.passes), state.weights, plane, journal
    )


@bare_kernel
def _survey(cells: NDArray[np.int32], floors: NDArray[np.int32]) -> tuple[int, int]:
    """A component's number of planes, and a bound on its magnitudes' bits from the planes in `floors` up."""
    largest, bits = lanes.full(np.int32(0), 64), 0
    for at in range(0, cells.size, 64):
        magnitudes = abs(lanes.load(cells, at, 64))
        largest = lanes.maximum(largest, magnitudes)
        lengths = (lanes.float_bits(lanes.convert(magnitudes, np.float32)) >> 23) - 126  # from a float's exponent
        bits += lanes.total(lanes.maximum(lengths - lanes.load(floors, 0, 64), 0))
    planes = 0
    while planes < PLANES and lanes.at_least(largest, 1 << planes):
        planes += 1
    return planes, bits


@bare_kernel
def _code_field(given: Coder, state: FieldState, planes: int, length: float, plane: float, last_plane: float) -> float:
    return _code_either(given, state, planes, length, plane, last_plane, False)


@bare_kernel
def _code_eights(given: Coder, state: FieldState, planes: int, length: float, plane: float, last_plane: float) -> float:
    """The same, compiled for blocks of 8 by 8 alone."""
    return _code_either(given, state, planes, length, plane, last_plane, True)


@internal
def _code_either(
    given: Coder, state: FieldState, planes: int, length: float, plane: float, last_plane: float, eights: bool
) -> float:
    coder = on_stack(given[0], REGISTERS), given[1]
    rc.hand_over(given, coder)
    if rc.decoding(coder):  # Each direction gets a copy, from which the compiler drops the other's work.
        reached = _code_planes(coder, state, planes, 0.0, 0.0, 0.0, eights)
    else:
        reached = _code_planes(coder, state, planes, length, plane, last_plane, eights)
    rc.hand_over(coder, given)
    return reached


@internal
def _code_planes(
    coder: Coder, state: FieldState, plane: int, length: float, enough: float, last: float, eights: bool
) -> float:
    state.ends[0], passes, step, stopped = rc.tell(coder), len(state.passes), 0, False
    while plane > 0 and not stopped:
        plane -= 1
        for step in range(passes):
            progress = plane + (passes - step) / passes
            limit = 0.0 if progress <= last else length if progress <= enough else math.inf
            for component in range(len(state.layout)):
                stopped = stopped or _code_pass(coder, state, plane, step, component, limit, eights)
            state.ends[1 + (PLANES - 1 - plane) * passes + step] = rc.tell(coder)
            if stopped:
                break
    return plane + (passes - 0.5 - step) / passes


@internal
def _code_pass(
    coder: Coder, state: FieldState, plane: int, step: int, component: int, limit: float, eights: bool
) -> bool:
    """Returns whether the stream has ended. An encoder ends it before the first row at which it has `limit` bytes."""
    rows, columns = state.layout[component, ROWS], state.layout[component, COLUMNS]
    live = ~lanes.at_least(lanes.load(state.lowest, 64 * component, 64), plane + 1)
    alone, grouped = state.passes[step, 0], state.passes[step, 1]
    if not live or plane >= state.tops[component]:
        return False
    if step == 0:
        _start_plane(coder, state, component, plane, live)
    dense = state.brisk and state.counts[component] >= DENSE * rows * columns
    # With so few significant coefficients, the clean-up pass may as well do all the work.
    if grouped > 0 and 16 * state.counts[component] < rows * columns:
        return False
    in_runs = len(state.run_chances) > 0 and grouped == 0 and alone != cx.REFINE
    for y in range(rows):
        if rc.code_bit(coder, 1, rc.tell(coder) >= limit) or rc.exhausted(coder):
            return True
        first = state.layout[component, FIRST] + y * columns
        origin = state.layout[component, ORIGIN] + y * (columns + MARGIN)
        x = 0
        while True:
            known = False
            if in_runs:
                while x % RUN == 0 and x + RUN <= columns and not known:
                    at = Cursor(plane, step, component, y, x, columns, first + x, origin + x, eights, dense)
                    skipped = code_run(coder, state, at)
                    if skipped < 0:
                        break
                    x += skipped
                    known = skipped < RUN
            elif alone == cx.REFINE:
                while x < columns and not flat(state.earlier)[origin + x] & live:
                    x += 1
            else:
                while x < columns and not waiting_in(state, origin + x, grouped):
                    x += 1
            if x == columns:
                break
            at = Cursor(plane, step, component, y, x, columns, first + x, origin + x, eights, dense)
            if alone == cx.REFINE:
                refine(coder, state, at, live)
            else:
                code_significance(coder, state, at, alone, grouped, known)
            if rc.exhausted(coder):
                return True
            x += 1
    return False


@internal
def _start_plane(coder: Coder, state: FieldState, component: int, plane: int, live: int) -> None:
    """Rescale what is measured against the plane's step, and set every position that is still zero waiting."""
    columns = state.layout[component, COLUMNS]
    for y in range(state.layout[component, ROWS]):
        first = state.layout[component, FIRST] + y * columns
        origin = state.layout[component, ORIGIN] + y * (columns + MARGIN)
        for x in range(columns):
            cell, framed = 64 * (first + x), origin + x
            # Activity grows by 26 / 16, up to 32767. No step of this overflows 16 bits.
            activity = lanes.minimum(lanes.load(state.activity, 64 * framed, 64), 20165)
            grown = activity + (activity + (activity >> 2) >> 1)
            lanes.store(state.activity, 64 * framed, lanes.minimum(grown, 32767))
            significant = flat(state.significant)[framed]
            if significant:
                lanes.store(state.coarse, cell, lanes.clip(lanes.load(state.coarse, cell, 64), -44, 44) * 2)
            flat(state.earlier)[framed], flat(state.waiting)[framed] = significant, live & ~significant
            if not rc.decoding(coder):
                flat(state.due)[framed] = lanes.at_least(abs(lanes.load(state.values, cell, 64)), 1 << plane)
