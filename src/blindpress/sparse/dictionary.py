"""A dictionary made ready for pursuit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import LimitError, UsageError
from blindpress.parallel import in_threads
from blindpress.sparse.arrays import Array, as_rows, energies, for_kernel, precision_of, spans
from blindpress.sparse.products import TILE, correlate, pack, padded
from blindpress.sparse.vectors import aligned, bare_kernel

MAX_ATOMS = 32768  # The Gram matrix then takes 4 GiB in float32.
_PRODUCTS_PER_TASK = 1 << 27


class Tables(NamedTuple):
    """What kernels read, all in one precision. K atoms of length n are padded to P, a whole number of vectors."""

    atoms: Array  # (K, n), as given
    scales: Array  # (K,) float64: one over each atom's norm, and 0 for a zero atom
    panels: Array  # the unit atoms, packed for `correlate`
    gram: Array  # (K, P): gram[j, i] = <unit atom i, unit atom j>
    usable: Array  # (P,): 1 in every part for an atom, 0 for a zero atom or padding


class Dictionary:
    """Atoms (K, n) with their Gram matrix. Pass it in place of the array to compute that matrix only once.

    It holds its own copy of the atoms, and may be shared between threads.
    """

    def __init__(self, atoms: ArrayLike) -> None:
        rows = as_rows(atoms, "dictionary")
        if len(rows) == 0:
            raise UsageError("dictionary has no atoms", "put one atom in each row")
        if len(rows) > MAX_ATOMS:
            raise LimitError(f"dictionary has {len(rows)} atoms, and the limit is {MAX_ATOMS}", "use fewer atoms")
        self.atoms = for_kernel(rows.copy(), precision_of(rows))
        self._norms = np.sqrt(energies(self.atoms, "dictionary"))
        self._tables: dict[np.dtype[Any], Tables] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dictionary, (self.atoms,)  # The tables' layout belongs to this machine.

    def tables(self, dtype: np.dtype[Any], threads: int | None = None) -> Tables:
        """The tables for signals of precision `dtype`, made at the first call."""
        if self.atoms.dtype.kind == "c":
            dtype = np.result_type(dtype, np.complex64)
        if dtype not in self._tables:
            self._tables[dtype] = self._prepare(dtype, threads)
        return self._tables[dtype]

    def _prepare(self, dtype: np.dtype[Any], threads: int | None) -> Tables:
        scales = np.divide(1, self._norms, out=np.zeros(len(self.atoms)), where=self._norms > 0)
        units = np.multiply(self.atoms, scales[:, None], out=np.empty(self.atoms.shape, dtype), casting="same_kind")
        panels = pack(units)
        usable = aligned((padded(panels),), dtype)
        usable[:] = 0
        usable[: len(units)] = (scales > 0) * (1 + 1j if dtype.kind == "c" else 1)
        gram = _gram(for_kernel(units, dtype), panels, threads)
        return Tables(for_kernel(self.atoms, dtype), scales, panels, gram, usable)


def prepared(dictionary: "ArrayLike | Dictionary") -> Dictionary:
    return dictionary if isinstance(dictionary, Dictionary) else Dictionary(dictionary)


def _gram(units: Array, panels: Array, threads: int | None) -> Array:
    gram = aligned((len(units), padded(panels)), units.dtype)
    rows = TILE * max(1, _PRODUCTS_PER_TASK // (TILE * units.size))
    in_threads(lambda span: _gram_rows(units[span], panels, gram[span]), spans(len(units), rows), threads)
    return gram


@bare_kernel
def _gram_rows(units: Array, panels: Array, gram: Array) -> None:
    for start in range(0, len(units), TILE):
        correlate(units[start : start + TILE], panels, gram[start : start + TILE])
