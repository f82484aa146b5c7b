"""Learning the tables by which a newly significant coefficient raises the activity around it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane import contexts as cx
from blindpress.codec.bitplane import scan
from blindpress.codec.bitplane.contexts import LINKS, ROUTES, Contexts
from blindpress.codec.bitplane.field import (
    COLUMNS,
    FIRST,
    MARGIN,
    ORIGIN,
    ROWS,
    Cursor,
    FieldState,
    framed_cells,
    partner_of,
    start,
)
from blindpress.codec.bitplane.learning import Example
from blindpress.codec.transform.blocks import BLOCK_SIZES, SPAN
from blindpress.compiled import bare_kernel
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, lowest_one

Floats = NDArray[np.float32]

# A position of activity a is taken to turn significant with probability _LIKELIEST * a / (a + _UNIT).
_UNIT = 256
_LIKELIEST = 0.6
_LINK_COUNT = len(LINKS)
_LINKS = 0b101  # The diagonal ones take a sixth of the time, and save 0.3% at most.
SEVEN_PASSES = ((300, 300), (125, 125), (55, 55), (25, 25), (cx.REFINE, 0), (25, 8), (25, 0))
RATES = (150, 500, 500, 150, 200, 40)


def untrained(passes: Sequence[tuple[int, int]] = SEVEN_PASSES, rates: Sequence[int] = RATES) -> Contexts:
    blank = np.zeros((cx.TABLES, 64, 64), np.uint8), np.zeros(cx.WEIGHTS, np.int32)
    return Contexts(*blank, np.array(passes, np.int32), np.array(rates, np.int32), _LINKS)


def learn_influence(contexts: Contexts, examples: Sequence[Example], steps: int, seed: int = 0) -> Contexts:
    """By Adam, on the logarithms. Each is a sum of terms that many share, so that rare tables borrow from the rest."""
    random = np.random.default_rng(seed)
    v, u = np.divmod(np.arange(64), 8)
    down, across = v - v[:, None], u - u[:, None]
    offset = (down + 7) * 15 + across + 7
    link = np.r_[np.zeros(BLOCK_SIZES, int), np.ones(6, int), 2 + np.arange(6 * len(LINKS)) // 3]
    by_link, by_offset = np.eye(link.max() + 1, dtype=np.float32)[link].T, np.eye(225, dtype=np.float32)[offset.ravel()]
    guess = -1.2 * np.log(1 + down**2 + across**2) - np.select([link == 0, link < 10], [1, 2.3], 3.3)[:, None, None]
    shapes = [(cx.TABLES, 225), (len(by_link), 64, 64), (cx.TABLES, 64, 1), (cx.TABLES, 1, 64)]
    terms = [*(np.zeros(shape, np.float32) for shape in shapes), guess.astype(np.float32), np.full(64, -7, np.float32)]
    optimiser = Adam(terms)
    for step in range(steps):
        logarithms = terms[0][:, offset] + terms[1][link] + terms[2] + terms[3] + terms[4]
        influence, floor = np.exp(np.minimum(logarithms, np.log(np.float32(255 / _UNIT)))), np.exp(terms[5])
        slopes, floor_slopes = _gradient(
            contexts, examples[int(random.integers(len(examples)))], influence, floor, random
        )
        slopes *= influence
        rows = slopes.reshape(cx.TABLES, -1)
        shared = [
            rows @ by_offset,
            (by_link @ rows).reshape(shapes[1]),
            slopes.sum(2)[..., None],
            slopes.sum(1)[:, None],
        ]
        pace = 0.08 * min(1, 2 - 2 * step / steps)
        optimiser.step([*shared, slopes, floor_slopes * floor], [pace * share for share in (1, 0.6, 0.4, 0.4, 0.25, 1)])
    influence[:BLOCK_SIZES, range(64), range(64)] = 0  # A position's own turning tells nothing more about it.
    return contexts._replace(influence=np.rint(influence * _UNIT).astype(np.uint8))


class Adam:
    """Moves arrays, in place, down their gradients."""

    def __init__(self, arrays: Sequence[Floats]) -> None:
        self.moments = [(array, np.zeros_like(array), np.zeros_like(array)) for array in arrays]
        self.steps = 0

    def step(self, gradients: Sequence[Floats], paces: Sequence[float]) -> None:
        self.steps += 1
        for (array, mean, square), gradient, pace in zip(self.moments, gradients, paces, strict=True):
            mean += 0.15 * (gradient - mean)
            square += 0.02 * (gradient * gradient - square)
            array -= pace * mean / (np.sqrt(square / (1 - 0.98**self.steps)) + 1e-6)


def _gradient(
    contexts: Contexts, example: Example, influence: Floats, floor: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Of the cost of a random plane, halfway through: half of its new significant positions are known, and half not."""
    state = start(example.field, contexts, example.values, example.block_sizes, 0, 0)
    magnitudes = np.abs(example.values).ravel()
    density = (
        0.006 * 2 ** random.uniform(0, 3.8) * (1 + 2.5 * state.lowest.any())
    )  # A JPEG has most bits in its last planes.
    plane = int(np.log2(max(np.quantile(magnitudes[::11], 1 - density), 16)) + 0.5)
    significant = np.flatnonzero(magnitudes >= 1 << plane)
    ages = np.floor(np.log2(magnitudes[significant])) - plane
    hidden = (ages == 0) & (random.random(len(ages)) < 0.5)
    strengths = np.zeros(magnitudes.size, np.float32)
    strengths[significant[~hidden]] = (scan.GROWTH / 16) ** ages[~hidden]

    framed = framed_cells(state)
    spread = np.zeros(state.activity.shape, np.float32)
    _spread(state, strengths, influence, spread, False)
    activity = spread[framed] + floor
    slopes = 0.5 * _LIKELIEST / ((1 + activity) * (1 + (1 - _LIKELIEST) * activity))
    found = activity.flat[significant[hidden]]
    slopes.flat[significant], slopes.flat[significant[hidden]] = 0, -1 / (found * (1 + found))
    slopes *= np.repeat(state.lowest <= plane, state.layout[:, ROWS] * state.layout[:, COLUMNS], 0)
    slopes *= (len(significant) + 1) ** -0.7

    spread.fill(0)
    spread[framed], gradient = slopes, np.zeros_like(influence)
    _spread(state, strengths, gradient, spread, True)
    return gradient, slopes.sum(0)


@bare_kernel
def _spread(state: FieldState, strengths: Floats, influence: Floats, activity: Floats, backward: bool) -> None:
    """Add to `activity` as the coder does; or, `backward`, add to `influence` by the transpose of that."""
    for component in range(len(state.layout)):
        columns = state.layout[component, COLUMNS]
        for n in range(state.layout[component, ROWS] * columns):
            y, x = divmod(n, columns)
            framed = state.layout[component, ORIGIN] + y * (columns + MARGIN) + x
            at = Cursor(0, 0, component, y, x, columns, state.layout[component, FIRST] + n, framed, False, False)
            block_size = as_int(flat(state.true_block_sizes)[n] % BLOCK_SIZES)
            positions = lanes.at_least(lanes.load(strengths, 64 * at.cell, 64), 0.5)
            while positions:
                position = lowest_one(positions)
                positions &= positions - 1
                for link in range(-1, _LINK_COUNT + min(len(state.layout) - 1, 2)):
                    target, table = framed, block_size
                    if link >= _LINK_COUNT:
                        target = partner_of(state, at, link - _LINK_COUNT)[1]
                        table = cx.COMPONENT_TABLES + 2 * min(component, 2) + link - _LINK_COUNT
                    elif link >= 0 and not state.links >> link // 4 & 1:
                        continue
                    elif link >= 0:
                        target += LINKS[link][0] * (columns + MARGIN) + LINKS[link][1]
                        table = ROUTES[((block_size * SPAN + (y & 3)) * SPAN + (x & 3)) * _LINK_COUNT + link]
                    row, cell, strength = 64 * (64 * table + position), 64 * target, strengths[64 * at.cell + position]
                    weights, levels = lanes.load(influence, row, 64), lanes.load(activity, cell, 64)
                    if backward:
                        lanes.store(influence, row, weights + levels * strength)
                    else:
                        lanes.store(activity, cell, levels + weights * strength)
