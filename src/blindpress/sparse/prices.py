"""What atoms cost, so that pursuit can pick by gain per bit."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import UsageError
from blindpress.simd.wide import spread
from blindpress.sparse.arrays import Array, as_numbers


class PriceTables(NamedTuple):
    """Prices as kernels read them: padded like the dictionary, and in every part. Empty when atoms have no prices."""

    first: Array  # (P,)
    after: Array  # (K, P)
    decay: float
    least: float


class Prices:
    """A price for each atom, which may depend on the atoms that a signal has taken.

    The prices p start as `first` (K,). Taking atom j makes them `decay * p + after[j]`, with `after` (K, K).
    An atom costs max(p, least). Prepare them once, like a `Dictionary`.
    """

    def __init__(self, first: ArrayLike, after: ArrayLike, decay: float = 1.0, least: float = 1.0) -> None:
        self.first, self.after = as_numbers(first, "first").copy(), as_numbers(after, "after").copy()
        self.decay, self.least = float(decay), float(least)
        if self.first.ndim != 1 or self.after.shape != self.first.shape * 2:
            raise UsageError("prices need first of shape (K,) and after of shape (K, K)", "K is the number of atoms")
        sound = all(part.dtype.kind != "c" and np.isfinite(part).all() for part in (self.first, self.after))
        if not (sound and 0 <= self.decay <= 1 and 0 < self.least < np.inf):
            raise UsageError("prices must be real and finite, decay from 0 to 1, and least above 0", "change them")
        self._tables: dict[np.dtype[Any], PriceTables] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Prices, (self.first, self.after, self.decay, self.least)  # The tables' layout belongs to this machine.

    def tables(self, dtype: np.dtype[Any]) -> PriceTables:
        if dtype not in self._tables:
            self._tables[dtype] = PriceTables(
                spread(self.first, dtype), spread(self.after, dtype), self.decay, self.least
            )
        return self._tables[dtype]


@functools.cache
def unpriced(dtype: np.dtype[Any]) -> PriceTables:
    return PriceTables(np.empty(0, dtype), np.empty((0, 0), dtype), 1.0, 1.0)
