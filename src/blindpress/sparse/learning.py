"""Dictionary learning: online, K-SVD and MOD."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from blindpress.errors import UsageError
from blindpress.sparse import updates
from blindpress.sparse.arrays import Array, as_rows, for_kernel, one_of, precision_of, spans, whole_number
from blindpress.sparse.dictionary import MAX_ATOMS
from blindpress.sparse.products import energies, learnable_energies
from blindpress.sparse.pursuit import Pursuit, rule_named

Codes = tuple[Array, Array, Array]  # counts (N,), atoms (N, T) and coefficients (N, T), as in greedy.Steps
Coder = Callable[[Array, Array], tuple[Codes, Array]]  # (rows of the signals, dictionary) -> codes, residual energies

_TWINS = 0.99  # Two atoms more correlated than this are one atom's worth.
_BATCH_PER_ATOM = 4  # signals, in online learning
_BATCHES_PER_CHECK = 8  # for idle atoms
_FORGETTING = 16  # The statistics remember about the last sixteenth of the batches.
_SETTLED_BATCHES = 256


class Progress(NamedTuple):
    """What a callback is told after each pass over the signals."""

    iteration: int  # from 1
    iterations: int
    error: float  # RMS error per value, as the signals were coded during this pass
    dictionary: Array  # a copy


def learn_dictionary(
    signals: ArrayLike,
    n_atoms: int = 256,
    max_atoms: int | None = 8,
    method: str = "online",
    seed: int = 0,
    *,
    max_error: float | None = None,
    rule: str = "ols",
    iterations: int | None = None,
    initial: ArrayLike | None = None,
    callback: Callable[[Progress], object] | None = None,
    threads: int | None = None,
) -> Array:
    """Unit atoms (n_atoms, n), in the precision of `signals` (N, n), on which `omp` leaves a small residual.

    max_atoms, max_error, rule: how signals are coded while learning, as in `omp`.
    method: "online" updates after each small batch, and is the fastest; "ksvd" and "mod" after each whole pass.
    iterations: passes over the signals. By default 20, or for "online" enough for 400 batches and at least 2.
    initial: atoms (n_atoms, n) to start from, in place of randomly chosen signals.
    callback: called with a `Progress` after each pass. Learning stops if it returns True.
    """
    rows = as_rows(signals, "signals")
    rows = for_kernel(rows, precision_of(rows))
    learner_type = METHODS[one_of(method, "method", METHODS)]
    n_atoms = whole_number(n_atoms, "n_atoms", 1, MAX_ATOMS)
    if np.asarray(max_atoms).ndim or np.asarray(max_error).ndim:
        raise UsageError("max_atoms and max_error must be single numbers here", "give one for all signals")
    random = np.random.default_rng(whole_number(seed, "seed", 0))

    code = coder_for(max_atoms, max_error, rule, threads)
    learner = learner_type(rows, _first_atoms(rows, n_atoms, initial, random), code, random)
    iterations = learner.usual_iterations() if iterations is None else whole_number(iterations, "iterations")
    for iteration in range(1, iterations + 1):
        error = float(np.sqrt(learner.one_pass() / rows.size))
        answer = callback and callback(Progress(iteration, iterations, error, learner.dictionary.copy()))
        if answer is True or answer is np.True_:  # Not any true value: a log's `write` returns a count.
            break
    return learner.dictionary


def coder_for(max_atoms: int | None, max_error: float | None, rule: str, threads: int | None) -> Coder:
    def code(batch: Array, dictionary: Array) -> tuple[Codes, Array]:
        parts = list(Pursuit(batch, dictionary, max_atoms, max_error, rule_named(rule), threads).run(lambda s: s))
        counts, atoms, coefficients, _, left = (np.concatenate(column) for column in zip(*parts, strict=True))
        return (counts, atoms, coefficients), left[np.arange(len(left)), counts]

    return code


def _first_atoms(signals: Array, n_atoms: int, initial: ArrayLike | None, random: np.random.Generator) -> Array:
    """`initial` or distinct signals, at unit norm. Noise stands in for any that are zero or missing."""
    if len(signals) == 0:
        raise UsageError("signals is empty", "give at least one, and many more than n_atoms if you can")
    nonzero = np.flatnonzero(learnable_energies(signals))
    if initial is None:
        given = signals[random.choice(nonzero, min(n_atoms, len(nonzero)), replace=False)]
    else:
        given = as_rows(initial, "initial", signals.shape[1])
        if len(given) != n_atoms:
            raise UsageError(f"initial has {len(given)} atoms, but n_atoms is {n_atoms}", "make them agree")
        if not np.can_cast(given.dtype, signals.dtype, "same_kind"):
            raise UsageError("initial is complex, but the signals are real", "make the signals complex")
    atoms = random.standard_normal((n_atoms, signals.shape[1])).astype(np.result_type(signals, np.float64))
    kept = np.flatnonzero(energies(given, "initial"))
    atoms[kept] = given[kept]
    return (atoms / np.linalg.norm(atoms, axis=1, keepdims=True)).astype(signals.dtype)


class _Learner:
    def __init__(self, signals: Array, dictionary: Array, code: Coder, random: np.random.Generator) -> None:
        self.signals, self.dictionary, self.code, self.random = signals, dictionary, code, random

    def usual_iterations(self) -> int:
        return 20

    def one_pass(self) -> float:
        """Improve the dictionary in place. Returns the energy that coding left."""
        codes, left = self.code(self.signals, self.dictionary)
        self.update(codes)
        self.replace(updates.uses(*codes[:2], len(self.dictionary)) == 0, self.signals, left)
        return float(left.sum())

    def update(self, codes: Codes) -> None:
        raise NotImplementedError

    def replace(self, idle: Array, signals: Array, left: Array) -> Array:
        """Swap idle atoms, and the later of any twins, for the signals that were coded worst. Returns which."""
        return updates.replace_atoms(self.dictionary, idle, signals, left, _TWINS)

    def empty_statistics(self) -> tuple[Array, Array]:
        """Room for XᴴX and XᴴY, for codes X and signals Y."""
        count = len(self.dictionary)
        return np.zeros((count, count), self.dictionary.dtype), np.zeros_like(self.dictionary)


class _KSvd(_Learner):
    def update(self, codes: Codes) -> None:
        updates.ksvd_sweep(self.signals, *codes, self.dictionary)


class _Mod(_Learner):
    """The method of optimal directions: the least-squares dictionary for the codes."""

    def update(self, codes: Codes) -> None:
        wide = np.result_type(self.signals, np.float64)
        outer, cross = (empty.astype(wide) for empty in self.empty_statistics())
        updates.accumulate(self.signals, *codes, outer, cross)
        # A slight pull towards the present atoms settles those that the codes leave undetermined.
        pull = 1e-9 * outer.diagonal().real + (outer.diagonal() == 0)
        with threadpool_limits(1, "blas"):  # LAPACK's rounding depends on its threads.
            atoms = np.linalg.solve(outer + np.diag(pull), cross + pull[:, None] * self.dictionary)
        norms = np.linalg.norm(atoms, axis=1, keepdims=True)
        np.divide(atoms, norms, out=self.dictionary, where=norms > 0, casting="same_kind")


class OnlineState:
    """After Mairal, Bach, Ponce and Sapiro: running statistics that forget, and one sweep of the atoms per batch."""

    def __init__(self, dictionary: Array) -> None:
        self.dictionary = dictionary  # It is changed in place.
        self.outer = np.zeros((len(dictionary),) * 2, dictionary.dtype)
        self.cross = np.zeros_like(dictionary)
        self.uses = np.zeros(len(dictionary))
        self.batches = 0
        self.unchecked = 0  # signals since idle atoms were last replaced

    @classmethod
    def starting(cls, signals: Array, n_atoms: int, initial: ArrayLike | None, seed: int) -> "OnlineState":
        """For a stream whose first `signals` are these. Atoms that are given count as if they had been learned."""
        n_atoms = whole_number(n_atoms, "n_atoms", 1, MAX_ATOMS)
        state = cls(_first_atoms(signals, n_atoms, initial, np.random.default_rng(seed)))
        if initial is not None:
            weight = _SETTLED_BATCHES / _FORGETTING * _BATCH_PER_ATOM * energies(signals, "signals").mean()
            np.fill_diagonal(state.outer, weight)
            state.cross[:] = weight * state.dictionary
            state.batches = _SETTLED_BATCHES
        return state

    def learn(self, signals: Array, code: Coder) -> None:
        """From the next part of a stream, of any length."""
        size = _BATCH_PER_ATOM * len(self.dictionary)
        for span in spans(len(signals), size):
            batch = for_kernel(signals[span], self.dictionary.dtype)
            left = self.step(batch, code)
            if self.unchecked >= _BATCHES_PER_CHECK * size:
                self.replace_idle(batch, left)

    def step(self, batch: Array, code: Coder) -> Array:
        """Returns the energy that coding left of each signal."""
        codes, left = code(batch, self.dictionary)
        self.batches += 1
        self.unchecked += len(batch)
        memory = (1 - 1 / self.batches) ** _FORGETTING
        self.outer *= memory
        self.cross *= memory
        updates.accumulate(batch, *codes, self.outer, self.cross)
        updates.coordinate_sweep(self.outer, self.cross, self.dictionary)
        self.uses += updates.uses(*codes[:2], len(self.dictionary))
        return left

    def replace_idle(self, batch: Array, left: Array) -> None:
        fresh = updates.replace_atoms(self.dictionary, self.uses == 0, batch, left, _TWINS)
        self.outer[fresh] = self.outer[:, fresh] = self.cross[fresh] = self.uses[:] = 0
        self.unchecked = 0


class _Online(_Learner):
    def __init__(self, signals: Array, dictionary: Array, code: Coder, random: np.random.Generator) -> None:
        super().__init__(signals, dictionary, code, random)
        count = max(1, len(signals) // (_BATCH_PER_ATOM * len(dictionary)))
        self.batches = spans(len(signals), -(-len(signals) // count))
        self.state = OnlineState(dictionary)

    def usual_iterations(self) -> int:
        return max(2, -(-400 // len(self.batches)))

    def one_pass(self) -> float:
        order = self.random.permutation(len(self.signals))
        total = 0.0
        for number, span in enumerate(self.batches, 1):
            batch = for_kernel(self.signals[order[span]], self.signals.dtype)
            left = self.state.step(batch, self.code)
            if number % _BATCHES_PER_CHECK == 0 or number == len(self.batches):
                self.state.replace_idle(batch, left)
            total += left.sum()
        return total


METHODS: dict[str, type[_Learner]] = {"online": _Online, "ksvd": _KSvd, "mod": _Mod}
