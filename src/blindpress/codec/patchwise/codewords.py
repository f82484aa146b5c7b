"""The `codewords` coder: multi-layer vector quantisation (Ferdowsi et al.), with entropy-coded indices.

Each pass offers every signal the codewords of one layer. In the paper's form a signal always takes one. If layers have
*slopes*, a signal takes a codeword, with either sign, only if it saves that much squared error for each of its bits;
and it may then take more. Each slope is half the last, so past either end of the model the nearest two layers serve
again, at other scales. Such layers also offer the n axes, at a high price, so that no signal is out of their reach.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np

from blindpress.codec.entropy import rangecoder
from blindpress.codec.entropy.rangecoder import CERTAIN, Coder, code_symbol, exhausted, tell
from blindpress.codec.models.model import Model
from blindpress.codec.patchwise import coder
from blindpress.codec.patchwise.coder import STEPS, Array, Codes, Curve, Goal, Grid, Ledger, code_flag
from blindpress.compiled import bare_kernel
from blindpress.format.wire import Buffer
from blindpress.parallel import in_threads
from blindpress.sparse import nearest
from blindpress.sparse.arrays import for_kernel, spans

MOST_LAYERS = 64
ROUNDS = 64  # the most codewords that a signal takes in a pass
CONTEXTS = 38  # for each layer
_BEFORE, _AFTER = 32, 6  # passes outside the model's layers
_FLAG_BITS = 3  # what taking a codeword costs beyond its index
_AXIS_BITS = 18  # what taking an axis costs in all
_TASK = 4096


@dataclass(frozen=True)
class Layer:
    """One codebook, for samples with a peak of 255."""

    codewords: Array  # (K, n) float32, in STEPS; if there is a slope, the second half is the first negated
    cumulative: Array  # (K + 1,) int32: the indices' probabilities
    slope: float  # in squared STEPS for a bit; 0 if every signal takes one codeword

    @classmethod
    def of(cls, codewords: Array, uses: Array, slope: float) -> Self:
        if slope:
            codewords, uses = np.r_[codewords, -codewords.astype(np.float32)], np.r_[uses, uses]
        shares = 1 + uses.astype(np.int64) * (CERTAIN - len(uses)) // max(int(uses.sum()), 1)
        # No index is free, so a short stream can't ask for endless work.
        cumulative = np.concatenate([[0], np.cumsum(np.minimum(shares, CERTAIN // 2))])
        return cls(for_kernel(codewords, np.dtype(np.float32)), cumulative.astype(np.int32), slope)

    @property
    def size(self) -> int:
        """Not counting the negated codewords."""
        return len(self.codewords) // (2 if self.slope else 1)

    def choose(self, residuals: Array, rows: Array, threads: int, scale: float = 1) -> Array:
        """The best codeword, times `scale`, for these `rows` of the `residuals` (float32); -1 if none pays its bits."""
        costs = self.slope * (_FLAG_BITS + np.log2(CERTAIN / np.diff(self.cumulative)))
        _, panels, offsets = nearest.prepare_layer(self.codewords)
        offsets[: len(costs)] -= costs / 2

        def best_in(span: slice) -> Array:
            some = for_kernel(residuals[rows[span]] / np.float32(scale), np.float32)
            best = nearest.nearest(some, panels, offsets)
            if self.slope:
                best[np.einsum("ij,ij->i", some, self.codewords[best]) + offsets[best] <= 0] = -1
            return best

        return np.concatenate([np.empty(0, np.int32), *in_threads(best_in, spans(len(rows), _TASK), threads)])

    def subtract(self, residuals: Array, rows: Array, indices: Array, scale: float = 1) -> Array:
        """Take these codewords, times `scale`, from these rows. Returns the squared norms of what is left."""
        energies = np.empty(len(rows))
        for span in spans(len(rows), _TASK):
            residuals[rows[span]] = left = residuals[rows[span]] - self.codewords[indices[span]] * np.float32(scale)
            energies[span] = coder.squared_norms(left)
        return energies


@dataclass(frozen=True)
class Tables:
    vectors: Array  # (all, n) int16, in STEPS
    sizes: Array  # (layers,) int32
    uses: Array  # (all,) uint16: how often each is chosen, within its layer
    slopes: Array  # (layers,) float32
    guesses: Array  # (layers, CONTEXTS) uint16

    @cached_property
    def with_axes(self) -> Array:
        return np.r_[self.vectors, STEPS * np.eye(self.vectors.shape[1], dtype=np.int16)]

    def layer(self, number: int) -> tuple[Layer, Array, Array]:
        """A layer, and its codewords as rows of `with_axes` times factors."""
        start, end = self.sizes[:number].sum(), self.sizes[: number + 1].sum()
        total, slope = len(self.vectors), float(self.slopes[number])
        rows = np.r_[start:end, total : len(self.with_axes) if slope else total]
        factors = np.where(rows < total, 1, math.isqrt(int(_AXIS_BITS * slope)) / STEPS).astype(np.float32)
        uses = np.r_[self.uses[start:end], np.zeros(len(rows) - (end - start), np.uint16)]
        return (
            Layer.of(self.with_axes[rows] * factors[:, None], uses, slope),
            np.tile(rows, 2),
            np.r_[factors, -factors],
        )

    def place(self, number: int) -> tuple[int, int]:
        """The layer that pass `number` uses, and the power of two that scales it."""
        count = len(self.sizes)
        layer = number % 2 if number < 0 else min(number, count - 2 + (number - count) % 2)
        return (number, 0) if 0 <= number < count else (layer, (layer - number) // 2)

    @property
    def passes(self) -> range:
        return range(-_BEFORE, len(self.sizes) + _AFTER) if self.slopes[0] else range(len(self.sizes))

    def arrays(self) -> dict[str, Array]:
        return {f"codewords.{field.name}": getattr(self, field.name) for field in fields(self)}


def tables_of(model: Model) -> Tables:
    codewords = coder.checked_vectors(model, "codewords.vectors", MOST_LAYERS * coder.MOST_VECTORS)
    sizes = model.array("codewords.sizes", np.int32, None)
    slopes = model.array("codewords.slopes", np.float32, len(sizes))
    if (
        len(sizes) > MOST_LAYERS
        or sizes.sum() != len(codewords)
        or not 0 < sizes.min() <= sizes.max() <= coder.MOST_VECTORS
    ):
        raise coder.malformed("codewords.sizes")
    if slopes.any() and not (len(slopes) > 1 and slopes.min() > 0 and slopes.max() < 1e12):
        raise coder.malformed("codewords.slopes")
    uses = model.array("codewords.uses", np.uint16, len(codewords))
    return Tables(codewords, sizes, uses, slopes, model.array("codewords.guesses", np.uint16, len(sizes), CONTEXTS))


def signal_length(model: Model) -> int:
    return model.derived(tables_of).vectors.shape[1]


def vectors(model: Model) -> Array:
    return model.derived(tables_of).vectors / STEPS


def encode(signals: Array, model: Model, goal: Goal, threads: int) -> Curve:
    return code(signals, model.derived(tables_of), goal, threads)[0]


def code(signals: Array, tables: Tables, goal: Goal, threads: int) -> tuple[Curve, Array]:
    """The stream, and its flags' odds at the end."""
    residuals = signals.reshape(-1, signals.shape[-1]).astype(np.float32)
    energies, taken = coder.squared_norms(residuals), np.zeros(len(residuals), np.int64)
    ledger, depth = Ledger(energies / STEPS**2, signals.shape), min(max(round(math.log2(goal.peak / 255)), 0), 15)
    # A pass that no signal could afford is left out.
    useful = (n for n in tables.passes if _slope(tables, n) * 4**depth * 8 <= energies.max())
    stream = _Stream(coder.new_encoder(signals), signals.shape, tables, depth, next(useful, tables.passes[-1]))
    for (layer, _, _), scale, offered in stream.rounds(lambda: not goal.enough(tell(stream.coder), ledger.error)):
        least = max(layer.slope * scale**2 * _FLAG_BITS, (STEPS * goal.norm) ** 2 if goal.norm else -1)
        able = (energies[offered] > least) & (taken[offered] < (goal.steps or math.inf))
        choices = np.full(len(offered), -1, np.int32)
        choices[able] = layer.choose(residuals, offered[able], threads, scale)
        rows, indices, lengths = stream.code_round(layer, offered, choices)
        left = layer.subtract(residuals, rows, indices, scale)
        ledger.record(lengths, rows, (energies[rows] - left) / STEPS**2)
        energies[rows], taken[rows] = left, taken[rows] + 1
    return ledger.curve(stream.coder), stream.odds


def read(stream: Buffer, grid: Grid, model: Model) -> Codes:
    tables = model.derived(tables_of)
    reader = _Stream(rangecoder.decoder(stream), grid, tables)
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
    for (layer, vector_rows, factors), scale, offered in reader.rounds(lambda: True):
        rows, indices, _ = reader.code_round(layer, offered, np.zeros(len(offered), np.int32))
        parts.append((rows, vector_rows[indices], scale * factors[indices]))
    return Codes(*map(np.concatenate, zip(*parts, strict=True)))


def rebuild(codes: Codes, grid: Grid, model: Model) -> Array:
    signals = np.zeros((math.prod(grid[:3]), grid[3]))
    _add(signals, model.derived(tables_of).with_axes, *codes)
    return signals.reshape(grid)


class _Stream:
    """The state of an encoder or a decoder. A decoder finds `depth` and the `first` pass in the stream."""

    def __init__(self, coder_: Coder, grid: Grid, tables: Tables, depth: int = 0, first: int = 0) -> None:
        self.coder, self.odds = coder_, coder.odds_from(tables.guesses)
        self._tables, self._channels = tables, grid[2]
        self._depth = rangecoder.code_raw(coder_, 4, depth)
        self._passes = tables.passes[rangecoder.code_raw(coder_, 7, first - tables.passes[0]) :]
        self._history = np.zeros(math.prod(grid[:3]), np.uint8)  # a bit for each recent pass that gave a codeword
        self._offered, self._context, self._round = np.empty(0, np.int64), 0, 0

    def rounds(self, wanted: Callable[[], bool]) -> Iterator[tuple[tuple[Layer, Array, Array], float, Array]]:
        """For each round: what `Tables.layer` gives, its scale, and the signals that are offered a codeword."""
        for number in self._passes:
            if not coder.go_on(self.coder, wanted()):
                return
            place, power = self._tables.place(number)
            layer, self._context = self._tables.layer(place), CONTEXTS * place
            self._history <<= 1
            self._offered, self._round = np.arange(len(self._history)), 0
            while len(self._offered) and self._round < (ROUNDS if self._tables.slopes[0] else 1):
                yield layer, 2.0 ** (self._depth + power), self._offered

    def code_round(self, layer: Layer, offered: Array, choices: Array) -> tuple[Array, Array, Array]:
        """The signals that took a codeword, their indices, and the stream's length after each."""
        recent, later = self._history[offered] >> 1 & 15, offered % self._channels > 0
        contexts = 32 + 2 * (min(self._round, 3) - 1) + (recent & 1) if self._round else recent + 16 * later
        lengths = np.empty(len(offered), np.int64)
        count = _code_round(
            self.coder, self.odds, self._context + contexts.astype(np.int64), layer.cumulative, choices, lengths
        )
        took = np.flatnonzero(choices[:count] >= 0)
        self._offered, self._round = offered[took], self._round + 1
        self._history[self._offered] |= 1
        return self._offered, choices[took], lengths[took]


def _slope(tables: Tables, number: int) -> float:
    layer, power = tables.place(number)
    return float(tables.slopes[layer]) * 4.0**power


@bare_kernel
def _code_round(coder: Coder, odds: Array, contexts: Array, cumulative: Array, choices: Array, lengths: Array) -> int:
    """How many of the `choices` the stream holds."""
    for i in range(len(choices)):
        taken = code_flag(coder, odds, contexts[i], choices[i] >= 0)
        choices[i] = code_symbol(coder, cumulative, choices[i]) if taken else -1
        if exhausted(coder):
            return i
        lengths[i] = tell(coder)
    return len(choices)


@bare_kernel
def _add(signals: Array, codewords: Array, rows: Array, indices: Array, scales: Array) -> None:
    for i in range(len(rows)):
        for t in range(signals.shape[1]):
            signals[rows[i], t] += codewords[indices[i], t] * (scales[i] / STEPS)
