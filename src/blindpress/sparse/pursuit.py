"""Sparse codes for signals, over a given dictionary."""

import functools
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import UsageError
from blindpress.parallel import in_threads, thread_count
from blindpress.sparse import greedy
from blindpress.sparse.arrays import Array, as_numbers, as_rows, for_kernel, not_finite, one_of, precision_of, spans
from blindpress.sparse.codes import assemble, compact, few_rows
from blindpress.sparse.dictionary import Dictionary, Tables, as_atoms, tables_of, with_gram
from blindpress.sparse.prices import Prices, unpriced
from blindpress.sparse.products import task_size

if TYPE_CHECKING:
    from scipy.sparse import csr_array

R = TypeVar("R")

RULES = {"classic": greedy.CLASSIC, "ols": greedy.OLS}
_PLAIN_STEPS_PER_DIMENSION = 1000
_STEPS_PER_TASK = 1 << 17
_TASKS_PER_THREAD = 32
_NO_LIMIT = np.array([-1.0])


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
        prices: Prices | None = None,
        min_gain: ArrayLike | None = None,
    ) -> None:
        if max_atoms is None and max_error is None and min_gain is None:
            raise UsageError("neither max_atoms nor max_error is given", "give one of them, or both")
        atoms = dictionary.atoms if isinstance(dictionary, Dictionary) else as_atoms(dictionary)
        n_atoms, length = atoms.shape
        self.signals = as_rows(signals, "signals", length)
        self.rule, self.threads = rule, None if threads is None else thread_count(threads)
        count = len(self.signals)
        most = _PLAIN_STEPS_PER_DIMENSION * length if rule == greedy.PLAIN else min(n_atoms, length)
        counts, highest = per_signal(most if max_atoms is None else max_atoms, "max_atoms", np.int64, count)
        if rule != greedy.PLAIN and highest > n_atoms:
            raise UsageError(f"max_atoms is {highest}, but the dictionary has {n_atoms} atoms", "lower max_atoms")
        errors = _NO_LIMIT if max_error is None else per_signal(max_error, "max_error", np.float64, count)[0]
        gains = _NO_LIMIT if min_gain is None else per_signal(min_gain, "min_gain", np.float64, count)[0]
        self.limits = counts, errors, gains
        self.depth = min(highest, n_atoms if rule == greedy.PLAIN else most)
        if prices is not None and len(prices.first) != n_atoms:
            raise UsageError(f"prices has {len(prices.first)} atoms, and the dictionary {n_atoms}", "make them agree")
        self._dictionary, self._prices = dictionary if isinstance(dictionary, Dictionary) else atoms, prices
        self.tables = self._tables_for(precision_of(self.signals), count * highest)
        self.dtype = self.tables.atoms.dtype
        self._doubled: Tables | None = None

    def _tables_for(self, precision: np.dtype[Any], steps: int) -> Tables:
        if isinstance(self._dictionary, Dictionary):
            return self._dictionary.tables(precision, self.threads)
        tables = tables_of(self._dictionary, precision)
        return with_gram(tables, self.threads) if _worth_a_gram(steps, *tables.atoms.shape) else tables

    @property
    def _task_size(self) -> int:
        return task_size(self.tables.panels.size, _STEPS_PER_TASK // (self.depth + 1))

    def codes(self) -> "csr_array":
        n_atoms = len(self.tables.atoms)
        if 0 < len(self.signals) <= self._task_size:  # Planning the work could take longer than doing it.
            return few_rows(compact(*self._pursue(self.signals, self.limits, self.rule, self.tables)[:3]), n_atoms)
        return assemble(self.run(lambda steps: compact(*steps[:3])), n_atoms, self.dtype)

    def run(self, finish: Callable[[greedy.Steps], R]) -> Iterator[R]:
        """`finish` of the steps of each run of signals, in order. Only a bounded number are in memory at once."""
        tasks = spans(len(self.signals), self._task_size)
        for wave in spans(len(tasks), _TASKS_PER_THREAD * thread_count(self.threads)):
            yield from in_threads(lambda span: finish(self.steps(span)), tasks[wave], self.threads)

    def steps(self, span: slice) -> greedy.Steps:
        return greedy.Steps(*self._pursue(self.signals[span], _of_rows(self.limits, span), self.rule, self.tables))

    def _pursue(self, signals: Array, limits: tuple[Array, ...], rule: int, tables: Tables) -> tuple[Array, ...]:
        dtype, doubled = tables.atoms.dtype, tables is not self.tables
        rows, prices = for_kernel(signals, dtype), self._prices.tables(dtype) if self._prices else unpriced(dtype)
        status, steps = greedy.pursue(rows, tables[:], prices[:], limits, self.depth, rule, doubled)
        if status == greedy.NOT_FINITE:
            raise not_finite("signals")
        if status == greedy.SOME_IN_DOUBT:
            if (some := steps[0] == greedy.TRY_CLASSIC).any():
                _put(steps, some, self._pursue(rows[some], _of_rows(limits, some), greedy.CLASSIC, tables))
            if (some := steps[0] == greedy.TRY_DOUBLE).any():
                expected = int(len(self.signals) * some.mean()) * self.depth
                self._doubled = self._doubled or self._tables_for(np.result_type(dtype, np.float64), expected)
                _put(steps, some, self._pursue(rows[some], _of_rows(limits, some), rule, self._doubled))
        return steps


def _put(steps: tuple[Array, ...], rows: Array, others: tuple[Array, ...]) -> None:
    with np.errstate(all="ignore"):  # Entries past a signal's count may be anything.
        for part, other in zip(steps, others, strict=True):
            part[rows] = other


def _worth_a_gram(steps: int, n_atoms: int, length: int) -> bool:
    """Whether the whole matrix is quicker than a row of it for each step. Long atoms make a lone row slow."""
    return steps * min(1 + length / 40, 10) > n_atoms + 64 and steps * n_atoms * length > 1 << 18


def _of_rows(limits: tuple[Array, ...], rows: slice | Array) -> tuple[Array, ...]:
    return tuple(values if len(values) == 1 else values[rows] for values in limits)


@functools.lru_cache(64, typed=True)
def _one_for_all(value: float, name: str, dtype: type) -> tuple[Array, Any]:
    """A stream repeats its limits, and checking them takes as long as coding a signal."""
    return per_signal(np.array(value), name, dtype, 1)


def per_signal(value: ArrayLike, name: str, dtype: type, count: int) -> tuple[Array, Any]:
    """A limit as a vector of one or `count` entries, and its largest entry."""
    if isinstance(value, int | float):
        return _one_for_all(value, name, dtype)
    values, whole = as_numbers(value, name), dtype is np.int64
    if values.ndim and values.shape != (count,):
        raise UsageError(f"{name} has shape {values.shape}", f"give one number, or {count} of them")
    if values.dtype.kind in ("iu" if whole else "iuf"):
        lowest, highest = (values.min(initial=0), values.max(initial=0).item()) if values.ndim else (values.item(),) * 2
        if lowest >= 0:
            return np.array(values, dtype, ndmin=1), highest
    raise UsageError(f"{name} must be a {'whole number' if whole else 'number'} from 0 up", f"change {name}")
