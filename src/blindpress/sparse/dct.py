"""The overcomplete DCT: the usual fixed dictionary."""

import functools
from collections.abc import Sequence

import numpy as np

from blindpress.errors import UsageError
from blindpress.sparse.arrays import Array, whole_number


def overcomplete_dct(shape: int | Sequence[int], n_atoms: int) -> Array:
    """Unit atoms (n_atoms, prod(shape)) in float64, for flattened blocks of this shape.

    Each axis has the same number m of cosines, cos(π k t / m) at t = 0, 1, ..., so `n_atoms` is m to the power of the
    number of axes. All but the first have their mean removed, as in Aharon, Elad and Bruckstein's dictionary.
    """
    lengths = [whole_number(length, "shape", 2) for length in np.ravel(shape).tolist() or [0]]
    count = round(whole_number(n_atoms, "n_atoms") ** (1 / len(lengths)))
    if count ** len(lengths) != n_atoms:
        raise UsageError(
            f"n_atoms must be a whole number to the power of {len(lengths)}, not {n_atoms}",
            f"the nearest is {count ** len(lengths)}",
        )
    return functools.reduce(np.kron, [_cosines(length, count) for length in lengths])


def _cosines(length: int, count: int) -> Array:
    waves = np.cos(np.outer(np.arange(count), np.arange(length)) * np.pi / count)
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    return waves / np.linalg.norm(waves, axis=1, keepdims=True)
