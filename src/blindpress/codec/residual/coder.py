"""A tile's stream: a header, then each pass of each channel."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.residual import digits
from blindpress.codec.residual.features import COARSE, WEIGHTS, PassPlan, plan_of, role_of
from blindpress.codec.residual.lattice import PHASES, RUN, Ints, Lattice, Longs, Pixels, Shorts, rows_in_order
from blindpress.codec.residual.prediction import Run, Weights
from blindpress.codec.residual.tables import Tables
from blindpress.errors import DamagedError
from blindpress.format.wire import Buffer

ROUNDS = 4  # of a channel in a pass: equal shares of its rows


@dataclass(frozen=True)
class CodedResidual:
    stream: bytes
    # (passes, ROUNDS * channels): the bytes up to the end of each round. All tiles of a picture have the same rounds.
    # From `ends[n, -1]` bytes on, no error is above `bounds_of(bits)[n]`. Passes that a tile doesn't need are empty.
    ends: Longs
    lengths: Longs  # rising from 0: where the picture may change
    errors: Longs  # the sum of squared errors from each of those on; never rising

    def errors_at(self, lengths: ArrayLike) -> Longs:
        """The exact sum of squared errors in what `decode` gives for the first `lengths` bytes."""
        return self.errors[np.searchsorted(self.lengths, np.asarray(lengths), "right") - 1]


class Learned(NamedTuple):
    """How a pass of a channel ended, for training."""

    runs: int
    weights_at: tuple[int, int]  # in the tables
    weights: Shorts
    chances_at: int
    chances: Ints


class _Channel(NamedTuple):
    """Its part of the header."""

    lowest: int
    highest: int
    passes: int


def bounds_of(bits: int) -> list[int]:
    """The largest error after each pass, for samples of 8 or 16 bits: ..., 13, 4, 1, 0."""
    return [3**digit // 2 for digit in reversed(range(_passes_for((1 << bits) - 1)))]


def encode(
    pixels: Pixels, base: Pixels, tables: Tables, watch: Callable[[Learned], None] | None = None
) -> CodedResidual:
    """`pixels` and `base` have one shape and type. The stream is empty if they are equal."""
    tile = Lattice(base)
    tile.set_truth(pixels)
    worst = np.zeros((tile.channels, len(PHASES), tile.rows, tile.runs), np.int32)
    errors = np.zeros(worst.shape[:3], np.int64)

    def survey(channel: int) -> Longs:
        """How each row's error changed since the last survey."""
        before = errors[channel].copy()
        digits.survey(tile.flat, _plan(tile, 0, channel).places, tile.pitch, worst[channel], errors[channel])
        return errors[channel] - before

    ends = np.zeros((len(bounds_of(tile.bits)), tile.channels, ROUNDS), np.int64)
    lengths: list[ArrayLike] = [[0]]
    changes: list[ArrayLike] = [[sum(survey(channel).sum() for channel in range(tile.channels))]]
    header = [_Channel(*tile.true_limits(n), _passes_for(int(worst[n].max()))) for n in range(tile.channels)]
    stream = b""
    if worst.any():
        # A digit takes under 2 bytes, as does the flag of a run.
        coder = rc.encoder(4 * tile.height * tile.width * sum(each.passes for each in header) + 8 * tile.channels + 8)
        passes = _Passes(tile, coder, tables, header)
        lengths.append([rc.tell(coder)])
        changes.append([sum(survey(channel).sum() for channel in range(tile.channels))])
        for digit, channel in passes:
            rows, row_ends, learned = passes.code(digit, channel, worst[channel])
            lengths.append(row_ends)
            changes.append(survey(channel)[rows[:, 0], rows[:, 1]])
            ends[-1 - digit, channel] = row_ends[(np.arange(1, ROUNDS + 1) * len(rows) - 1) // ROUNDS]
            if watch:
                watch(learned)
        stream = rc.finish(coder)
    rounds = np.maximum.accumulate(ends.ravel()).reshape(len(ends), -1)
    return CodedResidual(stream, rounds, np.concatenate(lengths), np.cumsum(np.concatenate(changes)))


def decode(prefix: Buffer, base: Pixels, tables: Tables, *, whole: bool = False) -> Pixels:
    """The picture that any number of a stream's first bytes give. If they should be all of it, that is checked."""
    tile, coder = Lattice(base), rc.decoder(prefix)
    passes = _Passes(tile, coder, tables, [_Channel(0, 0, 0)] * tile.channels)
    unknown = np.zeros((len(PHASES), tile.rows, tile.runs), np.int32)
    for digit, channel in passes:
        passes.code(digit, channel, unknown)
    if whole and prefix and rc.tell(coder) != len(prefix):
        raise DamagedError("the last layer does not fit the picture")
    return tile.picture()


def _passes_for(error: int) -> int:
    return next(passes for passes in count() if 3**passes // 2 >= error)


def _plan(tile: Lattice, digit: int, channel: int) -> PassPlan:
    return plan_of(digit, channel, tile.channels, tile.rows, tile.pitch)


class _Passes:
    """What both directions do. It starts by coding the header."""

    def __init__(self, tile: Lattice, coder: rc.Coder, tables: Tables, header: list[_Channel]) -> None:
        self._tile, self._coder, self._tables = tile, coder, tables
        self._header = [self._code_channel(channel) for channel in header]
        if not rc.exhausted(coder):
            for channel, (lowest, highest, _) in enumerate(self._header):
                tile.limit(channel, lowest, highest)
        self._chances: dict[tuple[int, int], Ints] = {}
        self._learned = np.zeros((tile.channels, 2, len(PHASES), WEIGHTS), np.int32)
        self._flags, self._flag_chances = np.zeros((tile.rows + 1, tile.runs + 1), np.uint8), rc.even_chances(8)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """The digit and the channel of each, until the stream ends."""
        for digit in reversed(range(len(bounds_of(self._tile.bits)))):
            for channel, header in enumerate(self._header):
                if digit < header.passes and not rc.exhausted(self._coder):
                    yield digit, channel

    def code(self, digit: int, channel: int, worst: Ints) -> tuple[Longs, Longs, Learned]:
        """The rows in their order, the stream's length after each, and what was learned."""
        tile, (lowest, highest, _), learned = self._tile, self._header[channel], self._learned[channel]
        role, rows = role_of(channel, tile.channels), rows_in_order(tile.height, tile.width, digit >= COARSE)
        weights_at, chances_at = (role, min(digit, COARSE)), 0 if digit else max(role, 1)
        if (channel, chances_at) not in self._chances:
            self._chances[channel, chances_at] = self._tables.chances[chances_at].copy()
        start, chances = self._tables.weights[weights_at], self._chances[channel, chances_at]
        weights = Weights(start, start + (learned[0] >> 12).astype(np.int16), learned)
        kept, ends = np.empty(RUN * tile.runs, np.int16), np.zeros(len(rows), np.int64)
        runs = digits.code_pass(
            self._coder, tile.flat, _plan(tile, digit, channel), rows, lowest, highest, weights, chances,
            self._flag_chances, self._flags, worst, Run.new(), kept, ends,
        )  # fmt: skip
        return rows, ends, Learned(runs, weights_at, weights.current, chances_at, chances)

    def _code_channel(self, channel: _Channel) -> _Channel:
        tile = self._tile
        lowest, highest = (rc.code_raw(self._coder, tile.bits, limit - tile.lowest) for limit in channel[:2])
        return _Channel(lowest + tile.lowest, highest + tile.lowest, rc.code_raw(self._coder, 4, channel.passes))
