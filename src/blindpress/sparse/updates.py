"""Kernels that improve a dictionary for given codes. Signals Y (N, n) are near codes X (N, K) times atoms D (K, n).

Codes come as `counts` (N,), `atoms` (N, T) and `coefficients` (N, T).
"""

import numpy as np

from blindpress.compiled import kernel
from blindpress.sparse.arrays import Array
from blindpress.sparse.dictionary import Dictionary
from blindpress.sparse.kernels import fusing_kernel, fusing_step, summing_kernel
from blindpress.sparse.products import add_row, energy_of

_MOST_POWER_STEPS = 12
_SETTLED = 0.9999  # The cosine between an atom and its last value.


@kernel
def uses(counts: Array, atoms: Array, n_atoms: int) -> Array:
    """How many signals use each atom."""
    totals = np.zeros(n_atoms, np.int64)
    for i in range(len(counts)):
        for k in range(counts[i]):
            totals[atoms[i, k]] += 1
    return totals


@fusing_kernel
def accumulate(signals: Array, counts: Array, atoms: Array, coefficients: Array, outer: Array, cross: Array) -> None:
    """outer += XᴴX and cross += XᴴY."""
    for i in range(len(signals)):
        for k in range(counts[i]):
            atom, weight = atoms[i, k], outer.dtype.type(np.conj(coefficients[i, k]))
            add_row(cross[atom], weight, signals[i])
            for m in range(counts[i]):
                outer[atom, atoms[i, m]] += weight * coefficients[i, m]


@kernel
def coordinate_sweep(outer: Array, cross: Array, dictionary: Array) -> None:
    """Move each atom in turn to the best unit vector, with the others fixed."""
    _coordinate_sweep(outer, cross, dictionary, np.empty(dictionary.shape[1], dictionary.dtype))


@fusing_kernel
def _coordinate_sweep(outer: Array, cross: Array, dictionary: Array, atom: Array) -> None:
    for j in range(len(dictionary)):
        _copy(atom, cross[j])
        for other in range(len(dictionary)):
            if other != j:
                add_row(atom, -outer[j, other], dictionary[other])
        _set_unit(dictionary[j], atom)


@kernel
def ksvd_sweep(signals: Array, counts: Array, atoms: Array, coefficients: Array, dictionary: Array) -> None:
    """Refit each atom with its coefficients to what the other atoms leave of its signals (Aharon et al.).

    The leading singular pair comes from power iteration, which starts at the present pair.
    """
    totals = uses(counts, atoms, len(dictionary))
    ends = np.zeros(len(dictionary), np.int64)
    for j in range(1, len(dictionary)):
        ends[j] = ends[j - 1] + totals[j - 1]
    users = np.empty(ends[-1] + totals[-1], np.int64)
    weights = np.empty(len(users), signals.dtype)
    residuals = np.empty(signals.shape, signals.dtype)
    _group_by_atom(signals, counts, atoms, coefficients, dictionary, residuals, ends, users, weights)
    direction = np.empty(signals.shape[1], signals.dtype)
    for j in range(len(dictionary)):
        start = ends[j] - totals[j]
        _refit(residuals, users[start : ends[j]], weights[start : ends[j]], dictionary[j], direction)


@fusing_kernel
def _group_by_atom(
    signals: Array,
    counts: Array,
    atoms: Array,
    coefficients: Array,
    dictionary: Array,
    residuals: Array,
    cursors: Array,
    users: Array,
    weights: Array,
) -> None:
    """Form the residuals, and list each atom's signals and coefficients at its cursor."""
    for i in range(len(signals)):
        _copy(residuals[i], signals[i])
        for k in range(counts[i]):
            j = atoms[i, k]
            add_row(residuals[i], -coefficients[i, k], dictionary[j])
            users[cursors[j]], weights[cursors[j]] = i, coefficients[i, k]
            cursors[j] += 1


@fusing_kernel
def _refit(residuals: Array, users: Array, weights: Array, atom: Array, direction: Array) -> None:
    for u in range(len(users)):
        add_row(residuals[users[u]], weights[u], atom)
    for _ in range(_MOST_POWER_STEPS):
        for i in range(len(direction)):
            direction[i] = 0
        for u in range(len(users)):
            add_row(direction, np.conj(_inner(atom, residuals[users[u]])), residuals[users[u]])
        settled = abs(_inner(atom, direction)) >= _SETTLED * np.sqrt(energy_of(direction))
        _set_unit(atom, direction)
        if settled:
            break
    for u in range(len(users)):
        add_row(residuals[users[u]], -_inner(atom, residuals[users[u]]), atom)


def replace_atoms(dictionary: Array, idle: Array, signals: Array, left: Array, twins: float) -> Array:
    """Put the signals with the most energy `left` in place of the `idle` atoms, and of any near an earlier atom."""
    wanted = np.flatnonzero(idle | _near_earlier(dictionary, twins))
    count = min(len(wanted), np.count_nonzero(left))
    if count:
        worst = signals[np.argsort(-left, kind="stable")[:count]].astype(np.result_type(signals, np.float64))
        dictionary[wanted[:count]] = worst / np.linalg.norm(worst, axis=1, keepdims=True)
    return wanted[:count]


def _near_earlier(dictionary: Array, twins: float) -> Array:
    gram = Dictionary(dictionary).tables(dictionary.dtype, 1).gram
    return np.count_nonzero(np.tril(np.abs(gram) > twins, -1), axis=1) > 0


@summing_kernel
def _inner(left: Array, right: Array) -> complex:
    total = left.dtype.type(0)
    for i in range(len(left)):
        total += np.conj(left[i]) * right[i]
    return total


@fusing_step
def _copy(target: Array, source: Array) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@fusing_step
def _set_unit(atom: Array, direction: Array) -> None:
    """Point `atom` along `direction`, unless that is zero or has overflowed."""
    norm = np.sqrt(energy_of(direction))
    if 0 < norm < np.inf:
        for i in range(len(atom)):
            atom[i] = direction[i] * (1 / norm)
