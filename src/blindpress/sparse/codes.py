"""Sparse codes as SciPy holds them."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from blindpress.compiled import kernel
from blindpress.sparse.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Rows = tuple[Array, Array, Array]  # SciPy's indptr, indices and data.


@kernel
def compact(counts: Array, atoms: Array, coefficients: Array) -> Rows:
    """Drop the unused end of each row, and sort the rest by atom. No atom stands twice in a row."""
    starts = np.empty(len(counts) + 1, np.int32)
    starts[0] = 0
    for i in range(len(counts)):
        starts[i + 1] = starts[i] + counts[i]
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], coefficients.dtype)
    for i in range(len(counts)):
        for k in range(counts[i]):
            place = starts[i]
            for m in range(counts[i]):  # Counting has no branch to mispredict.
                place += atoms[i, m] < atoms[i, k]
            indices[place], values[place] = atoms[i, k], coefficients[i, k]
    return starts, indices, values


def few_rows(rows: Rows, n_atoms: int) -> "csr_array":
    """A copy of a blank array, filled in: SciPy's constructor takes five times as long as coding one signal."""
    blank = _blank(len(rows[0]) - 1, n_atoms)
    codes = object.__new__(type(blank))
    vars(codes).update(vars(blank))
    codes.indptr, codes.indices, codes.data = rows
    return codes


@functools.lru_cache(64)
def _blank(*shape: int) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array(shape)


def assemble(parts: Iterable[Rows], n_atoms: int, dtype: np.dtype[Any]) -> "csr_array":
    """One array from runs of rows. The buffers grow in place, so the codes are never held twice."""
    from scipy.sparse import csr_array

    counts, indices, values = bytearray(4), bytearray(), bytearray()
    for part in parts:
        counts += (part[0][1:] - part[0][:-1]).data
        indices += part[1].data
        values += part[2].data
    index = np.int32 if len(indices) // 4 < 2**31 else np.int64
    starts = np.add.accumulate(np.frombuffer(counts, np.int32), dtype=index)
    arrays = np.frombuffer(values, dtype), np.frombuffer(indices, np.int32).astype(index, copy=False), starts
    return csr_array(arrays, shape=(len(starts) - 1, n_atoms))
