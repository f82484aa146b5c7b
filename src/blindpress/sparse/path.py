"""Every solution that OMP passes through, so that the rate can be chosen afterwards."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from blindpress.compiled import kernel
from blindpress.errors import UsageError
from blindpress.sparse.arrays import Array, as_numbers, for_kernel, precision_of
from blindpress.sparse.codes import assemble, compact
from blindpress.sparse.dictionary import Dictionary
from blindpress.sparse.greedy import Steps, back_substitute
from blindpress.sparse.prices import Prices
from blindpress.sparse.pursuit import Pursuit, per_signal, rule_named

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Path:
    """The steps of N signals. T is the most atoms that any of them took."""

    dictionary: Dictionary
    counts: Array  # (N,) int32: the atoms that each signal took
    atoms: Array  # (N, T) int32, in the order picked; -1 past a signal's count
    z: Array  # (N, T): the signal in the Gram-Schmidt basis of its atoms; 0 past its count
    residuals: Array  # (N, T + 1) float64: the residual's norm after 0, 1, ... atoms; level past the count

    def codes(self, max_atoms: ArrayLike | None = None, max_error: ArrayLike | None = None) -> "csr_array":
        """The solution at which `omp` with these limits stops, or at the end of the path if that comes first."""
        counts = self.counts
        if max_atoms is not None:
            counts = np.minimum(counts, per_signal(max_atoms, "max_atoms", np.int64, len(counts))[0])
        if max_error is not None:
            bounds = per_signal(max_error, "max_error", np.float64, len(counts))[0]
            counts = np.minimum(counts, np.logical_and.accumulate(self.residuals > bounds[:, None], 1).sum(1))
        atoms = np.where(np.arange(self.atoms.shape[1]) < counts[:, None], self.atoms, -1)
        coefficients = path_coefficients(self.dictionary, atoms, self.z)
        rows = compact(counts.astype(np.int32), atoms, coefficients)
        return assemble([rows], len(self.dictionary.atoms), coefficients.dtype)


def omp_path(
    signals: ArrayLike,
    dictionary: ArrayLike | Dictionary,
    max_atoms: ArrayLike | None = None,
    max_error: ArrayLike | None = None,
    rule: str = "classic",
    *,
    prices: Prices | None = None,
    min_gain: ArrayLike | None = None,
    threads: int | None = None,
) -> Path:
    """As `omp`, but keeps each step, and can weigh what an atom saves against what it costs.

    prices: the rule's score for each atom is divided by the atom's present price.
    min_gain: a signal stops before an atom that would save less energy than this times its price (1, without
        `prices`). One number, or one for each signal. It is enough as the only limit.
    """
    dictionary = _prepared(dictionary)
    pursuit = Pursuit(signals, dictionary, max_atoms, max_error, rule_named(rule), threads, prices, min_gain)
    parts = list(pursuit.run(_used_columns))
    total, depth = len(pursuit.signals), max((part[1].shape[1] for part in parts), default=0)
    path = Path(
        dictionary,
        np.empty(total, np.int32),
        np.full((total, depth), -1, np.int32),
        np.zeros((total, depth), pursuit.dtype),
        np.empty((total, depth + 1)),
    )
    start = 0
    for part in parts:
        span = slice(start, start := start + len(part[0]))
        path.counts[span] = part[0]
        _copy_steps(*part, path.atoms[span], path.z[span], path.residuals[span])
    return path


def path_coefficients(dictionary: ArrayLike | Dictionary, atoms: ArrayLike, z: ArrayLike) -> Array:
    """Coefficients (N, T) of the `atoms` (N, T) from their Gram-Schmidt values `z` (N, T), which may be quantised.

    A row ends at its first negative atom. An atom that lies in the span of earlier ones gets 0.
    """
    dictionary, atoms, z = _prepared(dictionary), as_numbers(atoms, "atoms"), as_numbers(z, "z")
    if atoms.ndim != 2 or atoms.shape != z.shape or atoms.dtype.kind != "i":
        raise UsageError("atoms and z must be matrices of one shape, and atoms signed integers", "see omp_path")
    if atoms.max(initial=0) >= len(dictionary.atoms):
        raise UsageError(f"atoms holds {atoms.max()}, past the dictionary's end", "pass the dictionary of the path")
    tables = dictionary.tables(precision_of(z))
    dtype = tables.gram.dtype
    atoms = for_kernel(np.maximum(atoms, -1), np.int32)
    return _solve(tables.gram, tables.scales, atoms, for_kernel(z, dtype), float(np.finfo(dtype).eps))


def _prepared(dictionary: ArrayLike | Dictionary) -> Dictionary:
    return dictionary if isinstance(dictionary, Dictionary) else Dictionary(dictionary)


def _used_columns(steps: Steps) -> tuple[Array, Array, Array, Array]:
    depth = steps.counts.max()
    atoms, z, energies = steps.atoms[:, :depth], steps.z[:, :depth], steps.energies[:, : depth + 1]
    return steps.counts, np.ascontiguousarray(atoms), np.ascontiguousarray(z), np.ascontiguousarray(energies)


@kernel
def _copy_steps(
    counts: Array, atoms: Array, z: Array, energies: Array, to_atoms: Array, to_z: Array, norms: Array
) -> None:
    for i in range(len(counts)):
        for k in range(counts[i]):
            to_atoms[i, k], to_z[i, k] = atoms[i, k], z[i, k]
        for k in range(norms.shape[1]):
            norms[i, k] = np.sqrt(energies[i, min(k, counts[i])])


@kernel
def _solve(gram: Array, scales: Array, atoms: Array, z: Array, epsilon: float) -> Array:
    """Rebuild each signal's triangle, which is the Cholesky factor of its atoms' Gram matrix, and back-substitute."""
    depth = atoms.shape[1]
    coefficients, triangle = np.zeros(z.shape, z.dtype), np.empty((depth, depth), z.dtype)
    for i in range(len(atoms)):
        k = 0
        while k < depth and atoms[i, k] >= 0:
            remaining = 1.0 if scales[atoms[i, k]] > 0 else 0.0
            for m in range(k):
                total = gram[atoms[i, k], atoms[i, m]]
                for earlier in range(m):
                    total -= triangle[k, earlier] * np.conj(triangle[m, earlier])
                triangle[k, m] = total * triangle[m, m]
                remaining -= abs(triangle[k, m]) ** 2
            triangle[k, k] = 1 / np.sqrt(remaining) if remaining > 16 * epsilon else 0.0
            k += 1
        back_substitute(triangle, k, scales, atoms[i], z[i], coefficients[i])
    return coefficients
