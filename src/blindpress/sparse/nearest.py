"""Kernels that find codewords. For residual r and codeword c, the score <c, r> - |c|² / 2 is half the energy saved."""

from typing import NamedTuple

import numpy as np

from blindpress.compiled import kernel
from blindpress.simd.lanes import load, store
from blindpress.simd.memory import aligned_scratch
from blindpress.simd.wide import filled, keep_larger, spread, width_of, winner
from blindpress.sparse.arrays import Array
from blindpress.sparse.kernels import fusing_kernel, fusing_step
from blindpress.sparse.products import TILE, add_row, correlate, pack, squarable_energies


class Layer(NamedTuple):
    """One codebook, ready for search."""

    codewords: Array  # (K, n)
    panels: Array
    offsets: Array  # (P,): -|c|² / 2, and -inf for the padding


def prepare_layer(codewords: Array) -> Layer:
    offsets = -squarable_energies(codewords, "codebooks") / 2
    return Layer(codewords, pack(codewords), spread(offsets, codewords.dtype, -np.inf))


@kernel
def nearest(signals: Array, panels: Array, offsets: Array) -> Array:
    """The index of the codeword nearest to each signal."""
    indices = np.empty(len(signals), np.int32)
    products = aligned_scratch(signals, (TILE, len(offsets)))
    for start in range(0, len(signals), TILE):
        correlate(signals[start : start + TILE], panels, products)
        for i in range(start, min(start + TILE, len(signals))):
            indices[i] = _favourite(products, i - start, offsets)
    return indices


@kernel
def extend_beams(
    signals: Array, panels: Array, offsets: Array, cross: Array, paths: Array, gains: Array, kept: int
) -> tuple[Array, Array]:
    """The `kept` best ways to extend each signal's B candidates by one codeword, best first: new paths and gains.

    paths (N, B, L): each candidate's codewords, numbered through all the layers. gains (N, B): its summed scores.
    cross: a row of products with this layer for each codeword of the earlier ones. So a candidate costs L rows of
    additions, and no residual is formed. There must be at least `kept` ways.
    """
    count, beam, depth = paths.shape
    longer, totals = np.empty((count, kept, depth + 1), np.int32), np.empty((count, kept))
    products = aligned_scratch(signals, (TILE + beam, len(offsets)))  # The last rows are the candidates'.
    favourites, scores = np.empty(beam, np.int64), np.empty(beam)
    for i in range(count):
        if i % TILE == 0:
            correlate(signals[i : i + TILE], panels, products)
        for b in range(beam):
            _leave_out(products, i % TILE, cross, paths[i, b], TILE + b)
            favourites[b] = j = _favourite(products, TILE + b, offsets)
            scores[b] = gains[i, b] + products[TILE + b, j] + offsets[j]
        for choice in range(kept):
            b = _largest(scores)
            for layer in range(depth):
                longer[i, choice, layer] = paths[i, b, layer]
            longer[i, choice, depth], totals[i, choice] = len(cross) + favourites[b], scores[b]
            if choice + 1 < kept:
                products[TILE + b, favourites[b]] = -np.inf
                favourites[b] = j = _favourite(products, TILE + b, offsets)
                scores[b] = gains[i, b] + products[TILE + b, j] + offsets[j]
    return longer, totals


@fusing_step
def _leave_out(products: Array, source: int, cross: Array, path: Array, target: int) -> None:
    """A candidate's products: the signal's, less those of its codewords."""
    total = products.shape[1]
    for block in range(total // width_of(products)):
        at = block * width_of(products)
        left = load(products, source * total + at)
        for layer in range(len(path)):
            left = left - load(cross, path[layer] * total + at)
        store(products, target * total + at, left)


@fusing_step
def _favourite(products: Array, row: int, offsets: Array) -> int:
    best, origins = filled(offsets, -np.inf), filled(offsets, 0.0)
    for block in range(len(offsets) // width_of(offsets)):
        at = block * width_of(offsets)
        best, origins = keep_larger(best, origins, load(products, row * len(offsets) + at) + load(offsets, at), at)
    return winner(best, origins)


@fusing_step
def _largest(scores: Array) -> int:
    index, top = 0, -np.inf
    for b in range(len(scores)):
        index, top = (b, scores[b]) if scores[b] > top else (index, top)
    return index


@fusing_kernel
def subtract(residuals: Array, codewords: Array, indices: Array) -> None:
    """residuals[i] -= codewords[indices[i]]."""
    for i in range(len(residuals)):
        add_row(residuals[i], residuals.dtype.type(-1), codewords[indices[i]])


@fusing_kernel
def add_to_cells(signals: Array, indices: Array, sums: Array, weights: Array) -> None:
    """Add each signal to the sum of its cell, and count it there."""
    for i in range(len(signals)):
        add_row(sums[indices[i]], 1.0, signals[i])
        weights[indices[i]] += 1
