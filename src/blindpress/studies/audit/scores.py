"""How good an estimate is, beside how good it would be by chance. Chance is measured anew for every estimate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.fft

from blindpress.sparse.arrays import Array

DEVIATIONS = 6  # above chance, before a score counts: an audit takes dozens of scores
RECOVERED = {"correlation": 0.9, "share": 0.5}
_SHUFFLES = 200


@dataclass(frozen=True)
class Score:
    unit: Literal["correlation", "share"]
    value: float
    chance: float  # the mean of the scores that chance gave
    chance_limit: float

    @property
    def verdict(self) -> Literal["chance", "leaks", "recovered"]:
        if self.value >= RECOVERED[self.unit]:
            return "recovered"
        return "leaks" if self.value > self.chance_limit else "chance"


def correlation(estimate: Array, truth: Array) -> Score:
    """Of two arrays (rows, columns, ...). A negative counts as much as the picture.

    Chance is the same estimate against the truth moved, with wrapping, by an eighth of each side or more. That keeps
    the smoothness of both, so two smooth pictures get the high chance level that they deserve.
    """
    rows, columns = truth.shape[:2]
    ours, theirs = (_unit(each).reshape(rows, columns, -1) for each in (estimate, truth))
    first, second = (scipy.fft.rfft2(each, axes=(0, 1)) for each in (ours, theirs))
    moved = np.abs(scipy.fft.irfft2((first * second.conj()).sum(-1), (rows, columns))).clip(0, 1 - 1e-12)
    null = moved[_far(rows), _far(columns)]
    spread = np.sqrt(np.square(np.arctanh(null)).mean())  # on Fisher's scale, where it is near to normal
    # An estimate that is large in the right places, with random signs, strays further than a moved one.
    limit = np.tanh(DEVIATIONS * max(spread, np.linalg.norm((ours * theirs).sum(-1))))
    return Score("correlation", float(moved[0, 0]), float(null.mean()), max(float(limit), 1e-6))


def touching(guesses: Array, places: Array, columns: int) -> Array:
    """For each patch, whether the one guessed for it shares a side with it. `places` are in reading order."""
    row, column = np.divmod(places, columns)
    return np.abs(row - row[guesses]) + np.abs(column - column[guesses]) == 1


def neighbours(guesses: Array, places: Array, columns: int) -> Score:
    """The share of the guesses that are right. Chance is the same guesses with the patches placed at random."""
    random = np.random.default_rng(0)
    null = np.array([touching(guesses, random.permutation(places), columns).mean() for _ in range(_SHUFFLES)])
    value = touching(guesses, places, columns).mean()
    unskewed = null ** (2 / 3)  # A small count has a long upper tail, which this power takes away.
    limit = (unskewed.mean() + DEVIATIONS * unskewed.std()) ** 1.5
    return Score("share", float(value), float(null.mean()), float(limit))


def _unit(values: Array) -> Array:
    centred = values - values.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-6)


def _far(length: int) -> slice:
    return slice(-(-length // 8), length - length // 8)
