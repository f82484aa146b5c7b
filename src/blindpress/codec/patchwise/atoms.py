"""The `atoms` coder: OMP over a learned dictionary (Nakachi and Kiya), quantised and entropy-coded.

Values are taken in the Gram-Schmidt basis of a signal's atoms. So a later atom changes no earlier value, errors add up
exactly, and the stream can be cut anywhere.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from blindpress import sparse
from blindpress.codec.entropy import rangecoder
from blindpress.codec.models.model import Model
from blindpress.codec.patchwise import basis, coder, passes
from blindpress.codec.patchwise.coder import STEPS, Array, Codes, Curve, Goal, Grid, Ledger
from blindpress.codec.patchwise.passes import COARSEST, FINEST, SLIDE, Known, Paths, Sent
from blindpress.codec.patchwise.prices import RANK, Prices, first_memories, for_pursuit, work_space
from blindpress.format.wire import Buffer
from blindpress.sparse.arrays import spans

_CHUNK = 8192  # signals pursued at once
_SAMPLING = 16  # One patch in so many shows how far the others must be pursued.
_DOUBT = 0.12  # Going a pass too deep costs less than starting again.


@dataclass(frozen=True)
class Tables:
    dictionary: Array  # (K, n) int16; an atom's norm is about 2 ** 15
    prices: Prices
    guesses: Array  # (CONTEXTS,) uint16

    @cached_property
    def pursuit(self) -> tuple[sparse.Dictionary, sparse.Prices]:
        return sparse.Dictionary(self.dictionary.astype(np.float32)), for_pursuit(*self.prices.in_bits())

    def arrays(self) -> dict[str, Array]:
        named = {"vectors": self.dictionary, **self.prices._asdict(), "guesses": self.guesses}
        return {f"atoms.{name}": array for name, array in named.items()}


def tables_of(model: Model) -> Tables:
    dictionary = coder.checked_vectors(model, "atoms.vectors", coder.MOST_VECTORS)
    prices = Prices(
        np.array(model.array("atoms.base", np.int16, len(dictionary))),
        np.array(model.array("atoms.weights", np.int8, RANK, len(dictionary))),
        np.array(model.array("atoms.traces", np.int8, len(dictionary) + 1, RANK)),
    )
    return Tables(dictionary, prices, model.array("atoms.guesses", np.uint16, passes.CONTEXTS))


def signal_length(model: Model) -> int:
    return model.derived(tables_of).dictionary.shape[1]


def vectors(model: Model) -> Array:
    return model.derived(tables_of).dictionary / 2**15


def encode(signals: Array, model: Model, goal: Goal, threads: int) -> Curve:
    return code(signals, model.derived(tables_of), goal, threads)[0]


def code(signals: Array, tables: Tables, goal: Goal, threads: int) -> tuple[Curve, int, Array]:
    """The stream, its last pass, and its flags' odds by then.

    Pursuit is most of the work, so it goes only as deep as a sample needed, and starts again if that was too little.
    """
    rows = signals.reshape(-1, signals.shape[-1])
    energies = coder.squared_norms(rows) / STEPS**2
    first = min(max(round(math.log2(max(energies.max(), 1))) + FINEST - 1, FINEST), COARSEST)
    depth, deeper = first - 2, 2
    if goal.steps or goal.norm:
        depth = FINEST
    elif len(signals) >= 64 * _SAMPLING:
        low, high = _SAMPLING * (1 - _DOUBT), _SAMPLING * (1 + _DOUBT)
        scaled = replace(goal, enough=lambda length, error: goal.enough(int(length * low), error * high))
        depth, deeper = code(signals[::_SAMPLING], tables, scaled, threads)[1], 1
    while True:
        depth = max(depth, FINEST)
        paths = _pursue(rows, energies, tables, goal, depth, threads)
        stream = _Stream(coder.new_encoder(signals), signals.shape, tables, paths)
        ledger, left = Ledger(energies, signals.shape), np.empty(0)
        for number in stream.passes(first, depth):
            sent = stream.so_far()
            before = np.append(left, (sent.values[len(left) :] / 256) ** 2)
            left = ((sent.values - _values(sent)) / 256) ** 2
            ledger.record(sent.lengths, sent.signals, before - left)
            if number == FINEST or goal.enough(rangecoder.tell(stream.coder), ledger.error):
                coder.go_on(stream.coder, False)
                return ledger.curve(stream.coder), number, stream.odds
        coder.check_room(stream.coder)
        depth -= deeper


def read(stream: Buffer, grid: Grid, model: Model) -> Codes:
    count = math.prod(grid[:3])
    none = Paths(np.zeros(count + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))
    # Every atom has a sign, which takes a whole bit.
    reader = _Stream(rangecoder.decoder(stream), grid, model.derived(tables_of), none, 8 * len(stream))
    for _ in reader.passes(0, FINEST):
        pass
    sent = reader.so_far()
    return Codes(sent.signals, sent.indices, _values(sent) / 256)


def rebuild(codes: Codes, grid: Grid, model: Model) -> Array:
    order = np.argsort(codes.signals, kind="stable")
    starts = _starts(np.bincount(codes.signals, minlength=math.prod(grid[:3])))
    values = (codes.values[order] * 256).astype(np.int64)
    return basis.synthesise(model.derived(tables_of).dictionary, starts, codes.indices[order], values).reshape(grid)


class _Stream:
    """The state of an encoder or a decoder between passes."""

    def __init__(self, coder_: rangecoder.Coder, grid: Grid, tables: Tables, paths: Paths, room: int = 0) -> None:
        count, room = math.prod(grid[:3]), room + len(paths.indices)
        self.coder, self.odds = coder_, coder.odds_from(tables.guesses)
        self._channels, self._prices, self._paths = grid[2], tables.prices, paths
        self._known = Known._make([*np.zeros((3, count), np.int16), first_memories(tables.prices, count)])
        self._sent, self._count = Sent(*np.zeros((3, room), np.int32), *np.zeros((4, room), np.int64)), 0

    def passes(self, first: int, last: int) -> Iterator[int]:
        """Code each pass, and then yield its number. A decoder finds the first in the stream."""
        work = work_space(self._prices)
        for number in range(FINEST + rangecoder.code_raw(self.coder, 6, first - FINEST), last - 1, -1):
            if not coder.go_on(self.coder, True):
                return
            state = self.coder, self.odds, self._sent, self._count, number
            passes.refine(*state, len(self._known.counts))
            self._count = passes.extend(*state, self._channels, self._known, self._paths, self._prices, work)
            yield number

    def so_far(self) -> Sent:
        return Sent(*(column[: self._count] for column in self._sent))


def _values(sent: Sent) -> Array:
    """A little below the middle of each interval, where more of the values lie."""
    return sent.signs * (sent.low + (15 * sent.width >> 5))


def _starts(counts: Array) -> Array:
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def _pursue(rows: Array, energies: Array, tables: Tables, goal: Goal, depth: int, threads: int) -> Paths:
    """Every step that the passes down to `depth` could send."""
    dictionary, prices = tables.pursuit
    most = min(goal.steps or basis.MOST_STEPS, basis.MOST_STEPS, *tables.dictionary.shape)
    bars = np.array([passes.threshold(SLIDE * depth + SLIDE - 1 - phase) for phase in range(SLIDE)]) / 256
    # The margin covers the difference between pursuit's floats and the coder's integers.
    gains = 0.95 * bars[SLIDE * np.arange(len(rows)) // len(rows)] ** 2 / passes.USUAL_BITS
    busy = np.flatnonzero(energies > gains * prices.least)
    counts, indices, values = np.zeros(len(rows), np.int64), [np.empty(0, np.int32)], [np.empty(0, np.int64)]
    for span in spans(len(busy), _CHUNK):
        chosen = busy[span]
        signals = rows[chosen].astype(np.int32)
        samples = signals.astype(np.float32) / STEPS
        path = sparse.omp_path(
            samples, dictionary, most, goal.norm, "ols", prices=prices, min_gain=gains[chosen], threads=threads
        )
        counts[chosen] = path.counts
        indices.append(path.atoms[path.atoms >= 0])
        values.append(basis.analyse(tables.dictionary, _starts(path.counts), indices[-1], signals))
    return Paths(_starts(counts), np.concatenate(indices), np.concatenate(values))
