"""Codes a field of coefficients in bit planes, the most useful bits first, in a stream that can be cut at any byte.

A bit is the more useful the likelier it is to make its coefficient significant (not zero). So each plane is coded in
passes, which take the positions in falling order of their activity. Activity is kept up to date for every position: a
coefficient that turns significant adds a learned row of 64 numbers to each cell near it. That is rare and vectorises,
whereas gathering a context for each bit would be frequent and would not.
"""

import math
from dataclasses import dataclass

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
from blindpress.codec.bitplane.refinement import note_error, refine
from blindpress.codec.bitplane.significance import code_significance, waiting_in
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.entropy.rangecoder import REGISTERS, Coder
from blindpress.codec.transform.blocks import BlockSizes
from blindpress.compiled import bare_kernel, inlined
from blindpress.simd import lanes
from blindpress.simd.memory import flat, on_stack

GROWTH = 26  # of activity from plane to plane, in 16ths


@dataclass(frozen=True)
class Stop:
    """An encoder stops when it has both these bytes and this error, or else the least error; by default, never."""

    length: float = math.inf
    error: float = math.inf
    least_error: float = -math.inf


@dataclass(frozen=True)
class CodedField:
    estimates: NDArray[np.int32]  # (cells, 64); exact in the positions whose lowest plane was coded
    block_sizes: BlockSizes
    counts: NDArray[np.uint8]  # (cells,): the positions that are not zero
    ends: NDArray[np.int64]  # the position after the header, and after each pass of each plane from PLANES - 1 down
    errors: NDArray[np.float32]  # from an encoder: the sum of squared errors with each number of bytes
    weights: NDArray[np.int32]  # as they have adapted
    plane: float  # how far coding came: the plane under way, plus the share of its passes that were still to come
    journal: NDArray[np.int32]  # (changes, 2): the index and the amount of each change to the estimates
    changes: NDArray[np.int32]  # how many of those each number of bytes holds


def encode(
    coder: Coder,
    field: Field,
    contexts: Contexts,
    values: NDArray[np.int32],
    block_sizes: BlockSizes,
    stop: Stop,
    room: int = 0,
) -> CodedField:
    """`values` is (cells, 64), with magnitudes below 2 ** PLANES. Whatever `coder` holds already is a header.

    With `room` for every change to the estimates, the coded has their journal in place of the errors.
    """
    return _run(coder, start(field, contexts, values, block_sizes, len(coder[1]), room), stop)


def decode(coder: Coder, field: Field, contexts: Contexts) -> CodedField:
    """As far as the stream goes. The coder is then exhausted, or just past the field's last byte."""
    return _run(coder, start(field, contexts, np.empty((0, 64), np.int32), field.block_sizes, 0), Stop())


def _run(coder: Coder, state: FieldState, stop: Stop) -> CodedField:
    plane = _code_field(coder, state, float(stop.length), float(stop.error), float(stop.least_error))
    errors, changes = state.errors[: state.noted[0]][: rc.tell(coder) + 1], state.changes[: rc.tell(coder) + 1]
    ends, changes = np.maximum.accumulate(state.ends), np.maximum.accumulate(changes)
    counts = np.bitwise_count(state.significant[framed_cells(state)].view(np.uint64))
    return CodedField(
        state.estimates, state.block_sizes, counts, ends, errors.copy(), state.weights, plane, state.journal, changes
    )


@bare_kernel
def _code_field(given: Coder, state: FieldState, length: float, error: float, least_error: float) -> float:
    coder = on_stack(given[0], REGISTERS), given[1]
    rc.hand_over(given, coder)
    if rc.decoding(coder):  # Each direction gets a copy, from which the compiler drops the other's work.
        plane = _code_planes(coder, state, 0.0, 0.0, 0.0)
    else:
        plane = _code_planes(coder, state, length, error, least_error)
    rc.hand_over(coder, given)
    return plane


@inlined
def _code_planes(coder: Coder, state: FieldState, length: float, error: float, least_error: float) -> float:
    plane = min(rc.code_raw(coder, 5, 0 if rc.decoding(coder) else _survey(state)), PLANES)
    state.ends[0], passes, step, stopped = rc.tell(coder), len(state.passes), 0, False
    while plane > 0 and not stopped:
        plane -= 1
        for step in range(passes):
            for component in range(len(state.layout)):
                stopped = stopped or _code_pass(coder, state, plane, step, component, length, error, least_error)
            state.ends[1 + (PLANES - 1 - plane) * passes + step] = rc.tell(coder)
            if stopped:
                break
    if not (rc.decoding(coder) or state.journal.size):
        note_error(coder, state, 0.0)
    return plane + (passes - 0.5 - step) / passes


@inlined
def _survey(state: FieldState) -> int:
    """Note the error before anything is coded. Returns the number of planes."""
    largest = lanes.full(np.int32(0), 64)
    for component in range(len(state.layout)):
        first, squares = state.layout[component, FIRST], lanes.full(0.0, 64)
        for cell in range(first, first + state.layout[component, ROWS] * state.layout[component, COLUMNS]):
            values = lanes.load(state.values, 64 * cell, 64)
            largest = lanes.maximum(largest, abs(values))
            squares = squares + lanes.convert(values, np.float64) * lanes.convert(values, np.float64)
        state.error[0] += lanes.total(squares * lanes.load(state.worth, 64 * component, 64))
    planes = 0
    while planes < PLANES and lanes.at_least(largest, 1 << planes):
        planes += 1
    return planes


@inlined
def _code_pass(
    coder: Coder,
    state: FieldState,
    plane: int,
    step: int,
    component: int,
    length: float,
    error: float,
    least_error: float,
) -> bool:
    """Returns whether the stream has ended."""
    rows, columns = state.layout[component, ROWS], state.layout[component, COLUMNS]
    live = ~lanes.at_least(lanes.load(state.lowest, 64 * component, 64), plane + 1)
    alone, grouped = state.passes[step, 0], state.passes[step, 1]
    if live and step == 0:
        _start_plane(coder, state, component, plane, live)
    # With so few significant positions, the last pass may as well do all the work.
    if not live or (grouped > 0 and 16 * state.counts[component] < rows * columns):
        return False
    for y in range(rows):
        reached = (rc.tell(coder) >= length and state.error[0] <= error) or state.error[0] <= least_error
        if rc.code_bit(coder, 1, reached) or rc.exhausted(coder):
            return True
        first = state.layout[component, FIRST] + y * columns
        origin = state.layout[component, ORIGIN] + y * (columns + MARGIN)
        x = 0
        while True:
            if alone == cx.REFINE:
                while x < columns and not flat(state.earlier)[origin + x] & live:
                    x += 1
            else:
                while x < columns and not waiting_in(state, origin + x, grouped):
                    x += 1
            if x == columns:
                break
            at = Cursor(plane, step, component, y, x, columns, first + x, origin + x)
            if alone == cx.REFINE:
                refine(coder, state, at, live)
            else:
                code_significance(coder, state, at, alone, grouped)
            if rc.exhausted(coder):
                return True
            x += 1
    return False


@inlined
def _start_plane(coder: Coder, state: FieldState, component: int, plane: int, live: int) -> None:
    columns = state.layout[component, COLUMNS]
    for y in range(state.layout[component, ROWS]):
        first = state.layout[component, FIRST] + y * columns
        origin = state.layout[component, ORIGIN] + y * (columns + MARGIN)
        for x in range(columns):
            framed = origin + x
            activity = lanes.convert(lanes.load(state.activity, 64 * framed, 64), np.int32) * GROWTH >> 4
            lanes.store(state.activity, 64 * framed, lanes.convert(lanes.minimum(activity, 32767), np.uint16))
            lanes.store(
                state.coarse, 64 * (first + x), lanes.clip(lanes.load(state.coarse, 64 * (first + x), 64), -44, 44) * 2
            )
            significant = flat(state.significant)[framed]
            flat(state.earlier)[framed], flat(state.waiting)[framed] = significant, live & ~significant
            if not rc.decoding(coder):
                magnitudes = abs(lanes.load(state.values, 64 * (first + x), 64))
                flat(state.due)[framed] = lanes.at_least(magnitudes, 1 << plane)
