"""Sparse codes for signals, over a given dictionary."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import UsageError
from blindpress.parallel import in_threads, thread_count
from blindpress.sparse import greedy
from blindpress.sparse.arrays import Array, as_numbers, as_rows, for_kernel, not_finite, one_of, precision_of, spans
from blindpress.sparse.codes import assemble, compact
from blindpress.sparse.dictionary import Dictionary, prepared
from blindpress.sparse.products import TILE

if TYPE_CHECKING:
    from scipy.sparse import csr_array

R = TypeVar("R")

RULES = {"classic": greedy.CLASSIC, "ols": greedy.OLS}
_PLAIN_STEPS_PER_DIMENSION = 1000
_PRODUCTS_PER_TASK = 1 << 26
_STEPS_PER_TASK = 1 << 17
_STEPS_IN_FLIGHT = 1 << 22


def omp(
    signals: ArrayLike,
    dictionary: ArrayLike | Dictionary,
    max_atoms: ArrayLike | None = None,
    max_error: ArrayLike | None = None,
    rule: str = "classic",
    *,
    threads: int | None = None,
) -> "csr_array":
    """Orthogonal matching pursuit: codes (N, K) such that `codes @ dictionary` is near `signals`.

    signals: (N, n), or one signal (n,), which gives one row. Their precision is that of the work and of the codes.
    dictionary: (K, n), of any norms; or a `Dictionary`, to reuse its Gram matrix.
    max_atoms, max_error: a signal stops at this many atoms, or once its residual's l2 norm is at most this. Give either
        or both, as one number or as one for each signal. A signal also stops when no atom can reduce its residual.
    rule: "classic" picks the atom most correlated with the residual; "ols" the one that leaves the least residual.
    """
    return Pursuit(signals, dictionary, max_atoms, max_error, rule_named(rule), threads).codes()


def matching_pursuit(
    signals: ArrayLike,
    dictionary: ArrayLike | Dictionary,
    max_atoms: ArrayLike | None = None,
    max_error: ArrayLike | None = None,
    *,
    threads: int | None = None,
) -> "csr_array":
    """Plain matching pursuit, which never refits earlier coefficients. The arguments are those of `omp`.

    A step may return to an atom, and `max_atoms` counts steps. Without it, a signal takes at most 1000 n steps.
    """
    return Pursuit(signals, dictionary, max_atoms, max_error, greedy.PLAIN, threads).codes()


def rule_named(rule: str) -> int:
    return RULES[one_of(rule, "rule", RULES)]


class Pursuit:
    """One call's checked arguments, and the running of it in pieces."""

    def __init__(
        self,
        signals: ArrayLike,
        dictionary: ArrayLike | Dictionary,
        max_atoms: ArrayLike | None,
        max_error: ArrayLike | None,
        rule: int,
        threads: int | None,
    ) -> None:
        if max_atoms is None and max_error is None:
            raise UsageError("neither max_atoms nor max_error is given", "give one of them, or both")
        self.dictionary = prepared(dictionary)
        n_atoms, length = self.dictionary.atoms.shape
        self.signals = as_rows(signals, "signals", length)
        self.rule, self.threads = rule, thread_count(threads)
        count, plain = len(self.signals), rule == greedy.PLAIN
        most = _PLAIN_STEPS_PER_DIMENSION * length if plain else min(n_atoms, length)
        if max_atoms is not None:
            limits, highest = per_signal(max_atoms, "max_atoms", "iu", count)
            if highest > n_atoms:
                raise UsageError(f"max_atoms is {highest}, but the dictionary has {n_atoms} atoms", "lower max_atoms")
            most = min(most, int(highest))
        self.limits = np.array([most]) if max_atoms is None else np.minimum(limits.astype(np.int64), most)
        bounds = np.array([-1.0]) if max_error is None else per_signal(max_error, "max_error", "iuf", count)[0]
        self.bounds = bounds.astype(np.float64)
        self.depth = min(most, n_atoms)
        self.tables = self.dictionary.tables(precision_of(self.signals), self.threads)
        self.dtype = self.tables.gram.dtype

    def codes(self) -> "csr_array":
        parts = self.run(lambda steps: compact(steps.counts, steps.atoms, steps.coefficients))
        return assemble(parts, len(self.dictionary.atoms), self.dtype)

    def run(self, finish: Callable[[greedy.Steps], R]) -> Iterator[R]:
        """`finish` of the steps of each run of signals, in order. Only a bounded number are in memory at once."""
        size = min(_PRODUCTS_PER_TASK // self.dictionary.atoms.size, _STEPS_PER_TASK // (self.depth + 1))
        size = TILE * max(1, size // TILE)
        tasks = spans(len(self.signals), size)
        for wave in spans(len(tasks), max(self.threads, _STEPS_IN_FLIGHT // (size * (self.depth + 1)))):
            yield from in_threads(lambda span: finish(self.steps(span)), tasks[wave], self.threads)

    def steps(self, span: slice) -> greedy.Steps:
        signals = for_kernel(self.signals[span], self.dtype)
        shape = count, depth = len(signals), self.depth
        out = (
            np.empty(count, np.int32),
            np.empty(shape, np.int32),
            np.empty(shape, self.dtype),
            np.empty(shape, self.dtype),
            np.empty((count, depth + 1)),
        )
        limits, bounds = (values if len(values) == 1 else values[span] for values in (self.limits, self.bounds))
        if not greedy.pursue(tuple(self.tables), signals, limits, bounds, self.rule, out):
            raise not_finite("signals")
        return greedy.Steps(*out)


def per_signal(value: ArrayLike, name: str, kinds: str, count: int) -> tuple[Array, float]:
    """A limit as a vector of one or `count` entries of the dtype `kinds`, and its largest entry."""
    values = as_numbers(value, name)
    if values.shape not in ((), (count,)):
        raise UsageError(f"{name} has shape {values.shape}", f"give one number, or {count} of them")
    if values.dtype.kind in kinds:
        lowest, highest = (values.min(initial=0), values.max(initial=0)) if values.ndim else (values.item(),) * 2
        if lowest >= 0:
            return values.reshape(-1), highest
    raise UsageError(f"{name} must be a {'number' if 'f' in kinds else 'whole number'} from 0 up", f"change {name}")
