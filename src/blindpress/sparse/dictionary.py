"""A dictionary made ready for pursuit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import LimitError, UsageError
from blindpress.parallel import in_threads
from blindpress.simd.memory import aligned
from blindpress.simd.wide import spread, width_of
from blindpress.sparse.arrays import Array, as_rows, for_kernel, precision_of, spans
from blindpress.sparse.kernels import fusing_kernel
from blindpress.sparse.products import correlate, energies, pack, padded

MAX_ATOMS = 32768  # The Gram matrix then takes 4 GiB in float32.
_PRODUCTS_PER_TASK = 1 << 27
_BAND = 64  # Rows of the Gram matrix taken together: a whole number of vectors on every target.


class Tables(NamedTuple):
    """What kernels read, all in one precision. K atoms of length n are padded to P, a whole number of vectors."""

    atoms: Array  # (K, n), as given
    scales: Array  # (K,) float64: one over each atom's norm, and 0 for a zero atom
    units: Array  # (K, n): the atoms at unit norm
    panels: Array  # the same, packed for `correlate`
    gram: Array  # (K, P): gram[j, i] = <units[i], units[j]>; or (0, P), and rows are computed as they are needed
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
        norms = np.sqrt(energies(self.atoms, "dictionary"))
        self._scales = np.divide(1, norms, out=norms, where=norms > 0)
        self._tables: dict[np.dtype[Any], Tables] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Dictionary, (self.atoms,)  # The tables' layout belongs to this machine.

    def tables(self, dtype: np.dtype[Any], threads: int | None = None) -> Tables:
        """The tables for signals of precision `dtype`, made at the first call."""
        if dtype not in self._tables:
            tables = self.tables_without_gram(dtype)
            self._tables[dtype] = tables._replace(gram=_gram(tables.units, tables.panels, threads))
        return self._tables[dtype]

    def tables_without_gram(self, dtype: np.dtype[Any]) -> Tables:
        """Quicker for a few signals, and gives the same bits."""
        dtype = np.result_type(dtype, np.complex64) if self.atoms.dtype.kind == "c" else dtype
        atoms = for_kernel(self.atoms, dtype)
        units = np.empty_like(atoms)
        _scale_rows(atoms, self._scales, units)
        units.setflags(write=False)
        panels = pack(units)
        usable = spread(self._scales > 0, dtype)
        return Tables(atoms, self._scales, units, panels, np.empty((0, len(usable)), dtype), usable)


@fusing_kernel
def _scale_rows(atoms: Array, scales: Array, units: Array) -> None:
    for j in range(len(atoms)):
        for i in range(atoms.shape[1]):
            units[j, i] = atoms[j, i] * scales[j]


def _gram(units: Array, panels: Array, threads: int | None) -> Array:
    gram = aligned((len(units), padded(panels)), units.dtype)
    rows = _BAND * max(1, _PRODUCTS_PER_TASK // (_BAND * units.size))
    # A complex product and its mirror image round differently, and rows computed singly must agree with these.
    mirror = units.dtype.kind == "f"
    in_threads(
        lambda span: _gram_rows(units, panels, span.start, span.stop, mirror, gram), spans(len(units), rows), threads
    )
    return gram


@fusing_kernel
def _gram_rows(units: Array, panels: Array, start: int, stop: int, mirror: bool, gram: Array) -> None:
    """Rows `start` to `stop`; or, with `mirror`, their part up to the diagonal and its transpose."""
    for top in range(start, stop, _BAND):
        bottom = min(top + _BAND, stop)
        correlate(units[top:bottom], panels[: (top + _BAND) // width_of(units)] if mirror else panels, gram[top:bottom])
        if mirror:
            for corner in range(top, bottom, 8):  # More rows at a time would evict one another from the cache.
                for column in range(top):
                    for row in range(corner, min(corner + 8, bottom)):
                        gram[column, np.uint64(row)] = gram[np.uint64(row), column]
            for column in range(len(units), gram.shape[1]):
                for row in range(top, bottom):
                    gram[row, column] = 0
