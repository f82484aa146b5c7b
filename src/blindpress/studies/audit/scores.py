"""How good an estimate is, beside how good it would be by chance. Chance is measured anew for every estimate."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy.fft

from blindpress.sparse.arrays import Array

DEVIATIONS = 6  # above chance, before a score counts: an audit takes dozens of scores
RECOVERED = 0.9
_SHUFFLES = 200


@dataclass(frozen=True)
class Score:
    unit: Literal["correlation", "share"]
    value: float
    chance: float  # the mean of the scores that chance gave
    chance_limit: float

    @property
    def verdict(self) -> Literal["chance", "leaks", "recovered"]:
        return "recovered" if self.value >= RECOVERED else "leaks" if self.value > self.chance_limit else "chance"


def correlation(estimate: Array, truth: Array) -> Score:
    """Of two arrays (rows, columns, ...). A negative counts as much as the picture.

    Chance is the same estimate against the truth moved, with wrapping, by an eighth of each side or more. That keeps
    the smoothness of both, so two smooth pictures get the high chance level that they deserve.
    """
    rows, columns = truth.shape[:2]
    first, second = (scipy.fft.rfft2(_unit(each).reshape(rows, columns, -1), axes=(0, 1)) for each in (estimate, truth))
    moved = np.abs(scipy.fft.irfft2((first * second.conj()).sum(-1), (rows, columns))).clip(0, 1 - 1e-12)
    null = moved[_far(rows), _far(columns)]
    limit = np.tanh(DEVIATIONS * np.sqrt(np.square(np.arctanh(null)).mean()))  # Fisher's scale, where it is normal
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
    # The square root of a small count is nearer to normal than the count, whose upper tail is long.
    limit = (np.sqrt(null).mean() + DEVIATIONS * np.sqrt(null).std()) ** 2
    return Score("share", float(value), float(null.mean()), float(limit))


def _unit(values: Array) -> Array:
    centred = values - values.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-6)


def _far(length: int) -> slice:
    return slice(-(-length // 8), length - length // 8)
