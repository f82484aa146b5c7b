"""Kernels that find codewords. For residual r and codeword c, the score <c, r> - |c|² / 2 is half the energy saved."""

from typing import NamedTuple

import numpy as np

from blindpress.compiled import kernel
from blindpress.sparse.arrays import Array, energies
from blindpress.sparse.greedy import aligned_scratch
from blindpress.sparse.products import TILE, add_row, correlate, pack, padded
from blindpress.sparse.vectors import aligned, bare_kernel, filled, keep_larger, lanes, load, winner


class Layer(NamedTuple):
    """One codebook, ready for search."""

    codewords: Array  # (K, n)
    panels: Array
    offsets: Array  # (P,): -|c|² / 2, and -inf for the padding


def prepare_layer(codewords: Array) -> Layer:
    panels = pack(codewords)
    offsets = aligned((padded(panels),), codewords.dtype)
    offsets[:] = -np.inf
    offsets[: len(codewords)] = -energies(codewords, "codebooks") / 2
    return Layer(codewords, panels, offsets)


@kernel
def assign(signals: Array, panels: Array, offsets: Array, indices: Array) -> None:
    """indices[i] = the codeword nearest to signals[i]."""
    products = aligned_scratch(signals, TILE * len(offsets)).reshape(TILE, len(offsets))
    _assign(signals, panels, offsets, indices, products)


@bare_kernel
def _assign(signals: Array, panels: Array, offsets: Array, indices: Array, products: Array) -> None:
    for start in range(0, len(signals), TILE):
        tile = signals[start : start + TILE]
        correlate(tile, panels, products)
        for i in range(len(tile)):
            best, origins = filled(offsets, -np.inf), filled(offsets, 0.0)
            for at in range(0, len(offsets), lanes(offsets)):
                best, origins = keep_larger(
                    best, origins, load(products, i * len(offsets) + at) + load(offsets, at), at
                )
            indices[start + i] = winner(best, origins)


@bare_kernel
def add_codewords(rows: Array, sign: float, codewords: Array, indices: Array) -> None:
    """rows[i] += sign * codewords[indices[i]]."""
    for i in range(len(rows)):
        add_row(rows[i], rows.dtype.type(sign), codewords[indices[i]])


@bare_kernel
def add_to_cells(signals: Array, indices: Array, sums: Array) -> None:
    """sums[indices[i]] += signals[i]."""
    for i in range(len(signals)):
        add_row(sums[indices[i]], 1.0, signals[i])
