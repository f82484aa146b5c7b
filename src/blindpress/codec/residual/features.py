"""What is known around a sample. Every feature is a + b - c - d for four terms, so one kernel computes them all.

A phase's neighbours are equally well known on opposite sides, so such a pair shares a weight.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from blindpress.codec.residual import lattice
from blindpress.codec.residual.lattice import BASE, ESTIMATE, MISS, PHASES, RESIDUAL, TRUTH, Longs, Shorts, Term

Step = tuple[int, int]  # down and across
Feature = tuple[Term, Term, Term, Term]

VOTERS = 4
SPREAD_WEIGHTS, WEIGHTS = 16, 64  # The spread's come first.
MOST_FEATURES, MOST_SETS = 64, 5
COARSE = 2  # Passes of this digit and above cost few bytes. They share their features and weights.

# How many features each set takes: for a channel that stands alone, and for one in a group by the digit.
# A group takes fewer in its coarser passes, to keep colour pictures quick to decode.
_LONE_COUNTS, _GROUP_COUNTS = [12, 16, 8, 8, 8], ([14, 36, 12], [10, 28], [10, 12])

_NOTHING: Term = lattice.ZERO, 0, 0
_AXES, _DIAGONALS, _FAR = [(0, 1), (1, 0)], [(1, 1), (1, -1)], [(0, 2), (2, 0)]
_KNIGHTS = [(1, 2), (2, 1), (1, -2), (2, -1)]
# What is taken from each pair of the base's samples, in place of twice the centre: features that differ learn faster.
_INNER = {(1, 1): (1, 0), (1, -1): (1, 1), (0, 2): (0, 1), (2, 0): (1, 0)}
# For each phase, a ring of neighbours that the pass has already reached.
_CROSS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
_RINGS = [(-2, 0), (-2, 2), (-2, -2), (-4, 0)], [(1, 1), (1, -1), (-1, -1), (-1, 1)], _CROSS, _CROSS


class PassPlan(NamedTuple):
    """Where one pass of one channel finds things, in `Lattice.flat`, for the first square."""

    step: int
    pitch: int
    terms: Longs  # (phases, features, 4): the spread's, the mean's, then votes. A third of -1 means only two terms.
    caps: Shorts  # of the spread's features
    sets: Longs  # (sets, 3): first feature, count and first weight; of the spread, the mean, and what each gate adds
    votes: int  # how many features are votes
    places: Longs  # (phases, 7): the estimate, residual, miss and truth; then the gates
    ahead: Longs  # (phases, any): their number, then places in the next row that are worth fetching early


class _Around(NamedTuple):
    """Makes the features of one phase."""

    channels: int
    phase: int

    def at(self, kind: int, channel: int, down: int = 0, across: int = 0) -> Term:
        y, x = PHASES[self.phase]
        return lattice.term(kind, channel, self.channels, y + down, x + across)

    def pair(self, kind: int, channel: int, step: Step) -> tuple[Term, Term]:
        return self.at(kind, channel, *step), self.at(kind, channel, -step[0], -step[1])

    def pairs(self, kind: int, channels: Iterable[int], steps: list[Step]) -> list[Feature]:
        return [(*self.pair(kind, channel, step), _NOTHING, _NOTHING) for channel in channels for step in steps]

    def curvatures(self, channels: Iterable[int], steps: list[Step]) -> list[Feature]:
        return [
            (*self.pair(BASE, channel, step), *self.pair(BASE, channel, _INNER.get(step, (0, 0))))
            for channel in channels
            for step in steps
        ]

    def change(self, channel: int, start: Step, end: Step) -> Feature:
        """In the channel's estimate, less that in the first of its group."""
        first = lattice.group_of(channel, self.channels).start
        less = [self.at(ESTIMATE, first, *step) if channel > first else _NOTHING for step in (start, end)]
        return self.at(ESTIMATE, channel, *end), less[0], self.at(ESTIMATE, channel, *start), less[1]

    def spread(self, channel: int) -> list[tuple[Feature, int]]:
        """Each with its cap, in steps."""
        ring, others = _RINGS[self.phase], [c for c in lattice.group_of(channel, self.channels) if c != channel]
        return [
            (_alone((lattice.FULL, 0, 0)), 4),
            (_alone(self.at(MISS, channel)), 12),
            *((_alone((lattice.ACTIVITY, 0, 0)), cap) for cap in (4, 24)),
            *((feature, 24) for feature in self.pairs(MISS, [channel], _AXES + _DIAGONALS)),
            *((_alone(self.at(MISS, other)), 12) for other in others),
            *((self.change(channel, ring[n - 1], ring[n]), 3) for n in range(VOTERS)),
        ]

    def mean(self, channel: int) -> list[Feature]:
        group, near = lattice.group_of(channel, self.channels), _AXES + _DIAGONALS
        if len(group) == 1:
            features = self.pairs(RESIDUAL, group, near) + self.curvatures(group, near + _FAR)
            return features + self.pairs(RESIDUAL, group, _FAR + _KNIGHTS)
        features = [_alone(self.at(RESIDUAL, other)) for other in group if other != channel]
        for steps in _AXES, _DIAGONALS, _FAR:
            features += self.pairs(RESIDUAL, group, steps) + self.curvatures(group[1:], steps)
        return features + self.curvatures(group[:1], near)

    def votes(self, channel: int) -> list[Feature]:
        """The third channel of a group also gets the second's, which tell where the colour changes."""
        voting = [channel, channel - 1] if role_of(channel, self.channels) == 3 else [channel]
        return [self.change(each, (0, 0), voter) for each in voting for voter in _RINGS[self.phase]]


def _alone(term: Term) -> Feature:
    return term, _NOTHING, _NOTHING, _NOTHING


def role_of(channel: int, channels: int) -> int:
    """0 for a channel that stands alone, or its place in its group, from 1."""
    return 1 + channel % 3 if len(lattice.group_of(channel, channels)) > 1 else 0


@lru_cache(maxsize=1024)
def plan_of(digit: int, channel: int, channels: int, rows: int, pitch: int) -> PassPlan:
    terms, caps, sets, votes, places, ahead = _terms_of(min(digit, COARSE), channel, channels)
    offsets = lattice.offsets_of(terms, rows, pitch)
    offsets[(terms[:, :, 2:] == 0).all((2, 3)), 2] = -1
    fetched = np.zeros((len(PHASES), 1 + max(map(len, ahead))), np.int64)
    for row, planes in zip(fetched, ahead, strict=True):
        row[: 1 + len(planes)] = len(planes), *lattice.offsets_of(planes, rows, pitch)
    steps = np.minimum(caps * 3**digit, 32767).astype(np.int16)
    return PassPlan(3**digit, pitch, offsets, steps, sets, votes, lattice.offsets_of(places, rows, pitch), fetched)


@lru_cache(maxsize=256)
def _terms_of(digit: int, channel: int, channels: int) -> tuple[Longs, Longs, Longs, int, Longs, list[Longs]]:
    """What a plan has in common for tiles of all sizes."""
    counts = _GROUP_COUNTS[digit] if role_of(channel, channels) else _LONE_COUNTS
    terms, places = [], []
    for phase in range(len(PHASES)):
        around = _Around(channels, phase)
        spread, caps = zip(*around.spread(channel)[: counts[0]], strict=True)
        votes = [] if digit else around.votes(channel)
        terms.append([*spread, *around.mean(channel)[: counts[1]], *votes])
        own = [around.at(kind, channel) for kind in (ESTIMATE, RESIDUAL, MISS, TRUTH)]
        places.append(own + [(gate, 0, 0) for gate in (lattice.BUSY, lattice.STRAIGHT, lattice.DIAGONAL)])
    firsts, starts = [0] + [counts[0]] * (len(counts) - 1), [0, *np.cumsum([SPREAD_WEIGHTS, *counts[1:-1]])]
    sets = np.array(list(zip(firsts, counts, starts, strict=True)), np.int64)
    used = np.hstack([np.reshape(terms, (len(PHASES), -1, 3)), np.array(places)[:, : 2 + len(counts)]])
    return np.array(terms), np.array(caps), sets, len(votes), np.array(places), _ahead(used, digit == COARSE)


def _ahead(used: Longs, by_phase: bool) -> list[Longs]:
    """For each phase, the row after the lowest that it uses, in each plane that no other phase reaches sooner."""
    lowest = [dict(sorted(terms[:, :2].tolist())) for terms in used]

    def soonest(plane: int) -> int:
        return max(range(len(PHASES)), key=lambda phase: lowest[phase].get(plane, -9) - lattice.LAGS[phase])

    return [
        np.array([(plane, y + 1, 0) for plane, y in rows.items() if by_phase or soonest(plane) == phase]).reshape(-1, 3)
        for phase, rows in enumerate(lowest)
    ]
