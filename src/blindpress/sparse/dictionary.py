"""A dictionary made ready for pursuit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from blindpress.compiled import kernel
from blindpress.errors import LimitError, UsageError
from blindpress.parallel import in_threads
from blindpress.simd.lanes import store
from blindpress.simd.memory import aligned, aligned_scratch
from blindpress.simd.wide import filled, width_of
from blindpress.sparse.arrays import Array, as_rows, for_kernel, not_finite, precision_of, spans
from blindpress.sparse.kernels import fusing_kernel, fusing_step
from blindpress.sparse.products import correlate, energies, energy_of, pack_scaled

MAX_ATOMS = 32768  # The Gram matrix then takes 4 GiB in float32.
_PRODUCTS_PER_TASK = 1 << 27
_BAND = 64  # Rows of the Gram matrix taken together: a whole number of vectors on every target.


class Tables(NamedTuple):
    """What kernels read, all in one precision. K atoms of length n are padded to P, a whole number of vectors."""

    atoms: Array  # (K, n), as given
    scales: Array  # (K,) float64: one over each atom's norm, and 0 for a zero atom
    panels: Array  # the atoms at unit norm, packed for `correlate`
    gram: Array  # (K, P): gram[j, i] = <unit atom i, unit atom j>; or (0, P), and rows are computed as they are needed
    usable: Array  # (P,): 1 in every part for an atom, 0 for a zero atom or padding


class Dictionary:
    """Atoms (K, n) with their Gram matrix. Pass it in place of the array to compute that matrix only once.

    It holds its own copy of the atoms, and may be shared between threads.
    """

    def __init__(self, atoms: ArrayLike) -> None:
        rows = as_atoms(atoms)
        self.atoms = for_kernel(rows.copy(), precision_of(rows))
        energies(self.atoms, "dictionary")
        self._tables: dict[np.dtype[Any], Tables] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dictionary, (self.atoms,)  # The tables' layout belongs to this machine.

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.atoms, dtype, copy=copy)

    def tables(self, dtype: np.dtype[Any], threads: int | None = None) -> Tables:
        """The tables for signals of precision `dtype`, made at the first call."""
        if dtype not in self._tables:
            self._tables[dtype] = with_gram(tables_of(self.atoms, dtype), threads)
        return self._tables[dtype]


def as_atoms(atoms: ArrayLike) -> Array:
    rows = as_rows(atoms, "dictionary")
    if len(rows) == 0:
        raise UsageError("dictionary has no atoms", "put one atom in each row")
    if len(rows) > MAX_ATOMS:
        raise LimitError(f"dictionary has {len(rows)} atoms, and the limit is {MAX_ATOMS}", "use fewer atoms")
    return rows


def tables_of(atoms: Array, dtype: np.dtype[Any]) -> Tables:
    """For signals of precision `dtype`. With no Gram matrix they are quicker for a few, and give the same bits."""
    atoms = for_kernel(atoms, np.result_type(dtype, np.complex64) if atoms.dtype.kind == "c" else dtype)
    finite, rest = _prepare(atoms)
    if not finite:
        raise not_finite("dictionary")
    return Tables(atoms, *rest)


@kernel
def _prepare(atoms: Array) -> tuple[bool, tuple[Array, Array, Array, Array]]:
    total, finite = -(-len(atoms) // width_of(atoms)) * width_of(atoms), True
    scales, usable = np.empty(len(atoms)), aligned_scratch(atoms, (total,))
    for at in range(0, total, width_of(atoms)):
        store(usable, at, filled(usable, 1.0))
    for j in range(total):
        energy = energy_of(atoms[j]) if j < len(atoms) else 0.0
        finite &= energy < np.inf
        if j < len(atoms):
            scales[j] = 1 / np.sqrt(energy) if energy > 0 else 0
        if not energy > 0:
            usable[j] = 0
    return finite, (scales, pack_scaled(atoms, scales), np.empty((0, total), atoms.dtype), usable)


@fusing_step
def copy_units(atoms: Array, scales: Array, units: Array) -> None:
    for j in range(len(atoms)):
        for i in range(atoms.shape[1]):
            units[j, i] = atoms[j, i] * scales[j]


def with_gram(tables: Tables, threads: int | None) -> Tables:
    atoms, scales, panels = tables[:3]
    gram = aligned((len(atoms), len(tables.usable)), atoms.dtype)
    rows = _BAND * max(1, _PRODUCTS_PER_TASK // (_BAND * atoms.size))
    # A complex product and its mirror image round differently, and rows computed singly must agree with these.
    mirror = atoms.dtype.kind == "f"

    def fill(span: slice) -> None:
        units = np.empty((_BAND, atoms.shape[1]), atoms.dtype)
        _gram_rows(atoms, scales, panels, span.start, span.stop, mirror, units, gram)

    in_threads(fill, spans(len(atoms), rows), threads)
    return Tables(atoms, scales, panels, gram, tables.usable)


@fusing_kernel
def _gram_rows(
    atoms: Array, scales: Array, panels: Array, start: int, stop: int, mirror: bool, units: Array, gram: Array
) -> None:
    """Rows `start` to `stop`; or, with `mirror`, their part up to the diagonal and its transpose."""
    for top in range(start, stop, _BAND):
        bottom = min(top + _BAND, stop)
        copy_units(atoms[top:bottom], scales[top:bottom], units)
        correlate(
            units[: bottom - top], panels[: (top + _BAND) // width_of(units)] if mirror else panels, gram[top:bottom]
        )
        if mirror:
            for corner in range(top, bottom, 8):  # More rows at a time would evict one another from the cache.
                for column in range(top):
                    for row in range(corner, min(corner + 8, bottom)):
                        gram[column, np.uint64(row)] = gram[np.uint64(row), column]
            for column in range(len(atoms), gram.shape[1]):
                for row in range(top, bottom):
                    gram[row, column] = 0
