"""Arrays as a client sends them, and their sparse codes."""

import io
import math
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from blindpress import sparse
from blindpress.batch import Place
from blindpress.errors import Error, LimitError

MAX_ATOMS = 4096  # The Gram matrix then takes at most 256 MiB.
MAX_PRODUCTS = 1 << 39  # of one job, at worst: about a minute

_HEADER_READERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


def matrix_from(body: bytes) -> NDArray[Any]:
    """Not `np.load`, which allocates whatever the header claims before it reads."""
    file = io.BytesIO(body)
    try:
        shape, by_columns, dtype = _HEADER_READERS[np.lib.format.read_magic(file)](file)
        if dtype.kind not in "uifc" or len(shape) != 2 or min(shape) < 1:
            raise ValueError
        return np.frombuffer(body, dtype, offset=file.tell()).reshape(shape, order="F" if by_columns else "C")
    except Exception as error:  # The header is a Python literal, and its parser can raise almost anything.
        raise Error("the body is not a .npy file of a matrix of numbers", "write it with numpy.save") from error


def dictionary_from(body: bytes) -> "sparse.Dictionary":
    atoms = matrix_from(body)
    if len(atoms) > MAX_ATOMS:
        raise LimitError(f"{len(atoms):,} atoms is over the limit of {MAX_ATOMS:,}", "put one atom in each row")
    return sparse.Dictionary(atoms)


@lru_cache(maxsize=2)
def _stored(place: Place, version: str) -> "sparse.Dictionary":
    return dictionary_from(place.read(version=version))


def codes_for(body: bytes, place: Place, max_atoms: int | None, max_error: float | None, rule: str) -> bytes:
    with place.open() as file:
        dictionary, signals = _stored(place, file.stat.version), matrix_from(body)
    count, length = dictionary.atoms.shape
    depth = min(count, length, max(max_atoms or count, 1))
    most = min(MAX_PRODUCTS // (count * (length + depth**2)), math.ceil((1 << 24) / depth))
    if len(signals) > most:
        raise LimitError("this is too much work for one job", f"send at most {most:,} signals, or lower max_atoms")
    out = io.BytesIO()
    scipy.sparse.save_npz(out, sparse.omp(signals, dictionary, max_atoms, max_error, rule, threads=1), compressed=False)
    return out.getvalue()
