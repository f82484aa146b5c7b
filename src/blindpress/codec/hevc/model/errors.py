"""A forecast of the guide's error in one coefficient, from its errors so far. All are in eighths of a sample.

The errors are not independent. They go on across a block's edges, and from Cb to Cr. And where they lie mostly on one
side of a block, as its detail does, the errors at neighbouring frequencies are correlated. A linear predictor weighs
these clues, and learns as it goes.
"""

from typing import Any

import numpy as np

from blindpress.codec.hevc.model import state as st
from blindpress.codec.hevc.model import transform as tr
from blindpress.codec.hevc.model.intra import PITCH
from blindpress.codec.hevc.model.state import GRID_PITCH, PREDICTOR_INPUTS, Block, Scene, Step
from blindpress.codec.hevc.syntax.elements import subroutine
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, bit_length

# In `Scene.memory`: what the errors so far add up to along the block's left edge, for each v, and along its upper one.
_LEFT_SUMS = st.ERROR_SUMS
_UPPER_SUMS = _LEFT_SUMS + 32
# Then the correlations that the block's detail implies between errors that are so far apart, in 360ths; and by how much
# more often neighbouring errors have had the same sign than not, out of how many.
_ACROSS, _TWO_ACROSS, _DOWN, _TWO_DOWN, _DIAGONAL, _ALIKE_ACROSS, _ALIKE_DOWN, _SEEN = range(
    _UPPER_SUMS + 32, st.ERROR_SUMS + st.ERROR_SUMS_LENGTH
)
_LARGEST = 4095  # of an input


@subroutine
def start_block(scene: Scene, block: Block, basis: int) -> None:
    """The correlations are the lowest frequencies of the guide's activity in the block."""
    memory = flat(scene.memory)
    for at in range(st.ERROR_SUMS, st.ERROR_SUMS + st.ERROR_SUMS_LENGTH):
        memory[at] = 0
    if block.channel or block.log == 2:
        return
    total = 0
    for y in range(0, 1 << block.log, 4):
        plain = 0
        across = 0
        for x in range(0, 1 << block.log, 4):
            activity = st.note(scene.notes, st.ACTIVITY, 0, block.x + x, block.y + y) + 8
            plain += activity
            across += activity * _wave(scene, basis, 1, x)
            memory[_TWO_ACROSS] += activity * _wave(scene, basis, 2, x)
        memory[_ACROSS] += across
        memory[_DOWN] += plain * _wave(scene, basis, 1, y)
        memory[_TWO_DOWN] += plain * _wave(scene, basis, 2, y)
        memory[_DIAGONAL] += across * _wave(scene, basis, 1, y) // 180
        total += plain
    for at in range(_ACROSS, _DIAGONAL + 1):
        memory[at] = 2 * memory[at] // total


@internal
def _wave(scene: Scene, basis: int, frequency: int, cell_start: int) -> int:
    """A basis function in the middle of a cell: 180 times a cosine."""
    at = basis + frequency * PITCH + cell_start
    return as_int(flat(scene.blocks)[at + 1]) + flat(scene.blocks)[at + 2]


@internal
def clues(scene: Scene, block: Block, u: int, v: int) -> Any:
    """A vector of PREDICTOR_INPUTS."""
    memory = flat(scene.memory)
    errors = flat(scene.grids)
    place = st.grid_place(block, u, v) + st.ERRORS + block.channel * st.GRID_SQUARE
    above = place - GRID_PITCH
    diagonals = errors[above - 1] + errors[above + 1] + errors[place + GRID_PITCH - 1]
    near = memory[_ACROSS] * errors[place - 1] + memory[_DOWN] * errors[above] >> 7
    far = memory[_TWO_ACROSS] * errors[place - 2] + memory[_TWO_DOWN] * errors[above - GRID_PITCH]
    far = far + memory[_DIAGONAL] * diagonals >> 7
    if block.strength != st.FULL_GUIDE:  # It shows no detail, and so it takes the prediction's for an error.
        near = flat(scene.blocks)[tr.PREDICTED_SPECTRUM + v * PITCH + u]
        far = flat(scene.blocks)[tr.WANTED_SPECTRUM + v * PITCH + u]
    second_neighbours = errors[place - 2] + errors[above - GRID_PITCH]
    alike = memory[_ALIKE_ACROSS] * errors[place - 1] + memory[_ALIKE_DOWN] * errors[above]
    inputs = lanes.vector((
        np.int32(flat(scene.blocks)[tr.EDGES + 2 * PITCH + v]),
        np.int32(flat(scene.blocks)[tr.EDGES + 3 * PITCH + u]),
        np.int32(memory[_LEFT_SUMS + v]),
        np.int32(memory[_UPPER_SUMS + u]),
        np.int32(near),
        np.int32(far),
        np.int32(alike >> bit_length(memory[_SEEN] + 16) - 2),
        np.int32(errors[place - st.GRID_SQUARE] if block.channel == 2 else second_neighbours),
    ))  # fmt: skip
    return lanes.clip(inputs, -_LARGEST, _LARGEST)


@internal
def predictor_for(block: Block, u: int, v: int, detail: int) -> int:
    """Where its weights start. `detail` is the size of the guide's own coefficient, in sixteenths of a step."""
    kind = 12 * block.strength + 4 * block.channel + block.log - 2
    band = min(bit_length(u + v + 1 >> 1), 3)
    return (12 * kind + 3 * band + (detail >= 8) + (detail >= 24)) * PREDICTOR_INPUTS


@internal
def forecast(scene: Scene, predictor: int, inputs: Any) -> int:
    weights = lanes.load(scene.predictors, predictor, PREDICTOR_INPUTS)
    return as_int(lanes.total((weights >> 4) * inputs)) + (1 << 11) >> 12


@internal
def learn(scene: Scene, predictor: int, inputs: Any, surprise: int, step: Step) -> None:
    """By normalised least mean squares, with a power of two for the norm."""
    norm = as_int(lanes.total(inputs * inputs)) + (step.scale * step.scale >> 4)
    gain = min(max(surprise, -_LARGEST), _LARGEST) << 19 >> bit_length(norm)
    weights = lanes.load(scene.predictors, predictor, PREDICTOR_INPUTS) + (inputs * gain + (1 << 11) >> 12)
    lanes.store(scene.predictors, predictor, lanes.clip(weights, -1 << 17, 1 << 17))


@internal
def add(scene: Scene, block: Block, basis: int, u: int, v: int, error: int) -> None:
    memory = flat(scene.memory)
    errors = flat(scene.grids)
    place = st.grid_place(block, u, v) + st.ERRORS + block.channel * st.GRID_SQUARE
    errors[place] = error
    memory[_ALIKE_ACROSS] += np.sign(error * errors[place - 1])
    memory[_ALIKE_DOWN] += np.sign(error * errors[place - GRID_PITCH])
    memory[_SEEN] += 1
    if basis != tr.SKIPPED:
        memory[_LEFT_SUMS + v] += error * flat(scene.blocks)[basis + u * PITCH] >> 6 + (block.log >> 1)
        memory[_UPPER_SUMS + u] += error * flat(scene.blocks)[basis + v * PITCH] >> 6 + (block.log >> 1)
