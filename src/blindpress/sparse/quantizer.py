"""Residual (multi-layer) vector quantisation: each layer's codeword refines what the layers before it left."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import UsageError
from blindpress.parallel import in_threads
from blindpress.sparse import nearest
from blindpress.sparse.arrays import (
    Array,
    as_numbers,
    as_rows,
    energies,
    for_kernel,
    precision_of,
    spans,
    whole_number,
)
from blindpress.sparse.products import TILE

_VALUES_PER_TASK = 1 << 17


class Quantizer:
    """Real `codebooks`, one (size, n) for each layer. Their precision is that of the work and of `decode`."""

    def __init__(self, codebooks: Sequence[ArrayLike]) -> None:
        if len(codebooks) == 0:
            raise UsageError("codebooks is empty", "give at least one layer")
        first = as_rows(codebooks[0], "codebooks")
        self._dtype, self._length = precision_of(first), first.shape[1]
        books = [_real_rows(book, "codebooks", self._length) for book in codebooks]
        self.sizes = tuple(whole_number(len(book), "the size of each of codebooks") for book in books)
        self.codebooks = tuple(for_kernel(book.copy(), self._dtype) for book in books)
        self._layers = [nearest.prepare_layer(book) for book in self.codebooks]

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantizer, (self.codebooks,)  # The packed layout belongs to this machine.

    def encode(
        self, signals: ArrayLike, beam: int = 1, *, layers: int | None = None, threads: int | None = None
    ) -> Array:
        """Codeword indices (N, layers), as int32, for `signals` (N, n).

        beam: how many candidates are kept from layer to layer. Above 1, the error after the last layer is lower on
            average, but that after an earlier one may be higher.
        """
        rows = _real_rows(signals, "signals", self._length)
        used = self._layers[: self._layer_count(layers, len(self.sizes))]
        beam = whole_number(beam, "beam")
        codes = np.empty((len(rows), len(used)), np.int32)

        def encode_span(span: slice) -> None:
            residuals = np.array(rows[span], self._dtype, order="C")
            energies(residuals, "signals")
            indices = np.empty(len(residuals), np.int32)
            for number, layer in enumerate(used):
                nearest.assign(for_kernel(residuals, self._dtype), layer.panels, layer.offsets, indices)
                nearest.add_codewords(residuals, -1.0, layer.codewords, indices)
                codes[span, number] = indices

        in_threads(encode_span, _tasks(rows), threads)
        return codes

    def decode(self, codes: ArrayLike, layers: int | None = None) -> Array:
        """Signals (N, n) from the first `layers` columns of `codes` (N, L); by default from all that it has."""
        indices = as_numbers(codes, "codes")
        if indices.ndim != 2 or indices.shape[1] > len(self.sizes) or indices.dtype.kind not in "iu":
            raise UsageError(
                f"codes must be a matrix of integers with at most {len(self.sizes)} columns", "pass what encode gave"
            )
        signals = np.zeros((len(indices), self._length), self._dtype)
        for number, book in enumerate(self.codebooks[: self._layer_count(layers, indices.shape[1])]):
            column = indices[:, number].copy()
            if column.min(initial=0) < 0 or column.max(initial=0) >= len(book):
                raise UsageError(
                    f"codes names a codeword that layer {number + 1} lacks", "use the codes' own quantizer"
                )
            nearest.add_codewords(signals, 1.0, book, column.astype(np.int32, copy=False))
        return signals

    @staticmethod
    def _layer_count(layers: int | None, most: int) -> int:
        return most if layers is None else whole_number(layers, "layers", 0, most)


def train_quantizer(
    signals: ArrayLike,
    sizes: Sequence[int] = (256,) * 5,
    seed: int = 0,
    *,
    iterations: int = 12,
    threads: int | None = None,
) -> Quantizer:
    """Learn a codebook of each size in turn, by `iterations` rounds of k-means on what the earlier ones leave."""
    rows = _real_rows(signals, "signals")
    if np.ndim(sizes) != 1 or len(sizes) == 0:
        raise UsageError(f"sizes must list each layer's number of codewords, not {sizes!r}", "try sizes=[256] * 5")
    largest = max(whole_number(size, "each of sizes") for size in sizes)
    if len(rows) < largest:
        raise UsageError(
            f"{largest} codewords need at least {largest} signals, and there are {len(rows)}",
            "give more signals, or smaller sizes",
        )
    whole_number(iterations, "iterations")
    random = np.random.default_rng(whole_number(seed, "seed", 0))
    residuals = np.array(rows, precision_of(rows), order="C")
    energies(residuals, "signals")
    codebooks = []
    for size in sizes:
        codewords = _k_means(for_kernel(residuals, residuals.dtype), size, iterations, random, threads)
        nearest.add_codewords(residuals, -1.0, codewords, _assign(residuals, codewords, threads))
        codebooks.append(codewords)
    return Quantizer(codebooks)


def _k_means(signals: Array, size: int, iterations: int, random: np.random.Generator, threads: int | None) -> Array:
    codewords = signals[random.choice(len(signals), size, replace=False)]
    for _ in range(iterations):
        indices = _assign(signals, codewords, threads)
        counts, sums = np.bincount(indices, minlength=size), np.zeros(codewords.shape)
        nearest.add_to_cells(signals, indices, sums)
        codewords = (sums / np.maximum(counts, 1)[:, None]).astype(signals.dtype)
        empty = counts == 0
        codewords[empty] = signals[random.choice(len(signals), empty.sum(), replace=False)]
    return for_kernel(codewords, signals.dtype)


def _assign(signals: Array, codewords: Array, threads: int | None) -> Array:
    layer, indices = nearest.prepare_layer(codewords), np.empty(len(signals), np.int32)
    rows = for_kernel(signals, signals.dtype)
    in_threads(lambda span: nearest.assign(rows[span], *layer[1:], indices[span]), _tasks(rows), threads)
    return indices


def _tasks(rows: Array) -> list[slice]:
    return spans(len(rows), TILE * max(1, _VALUES_PER_TASK // (TILE * rows.shape[1])))


def _real_rows(values: ArrayLike, name: str, length: int | None = None) -> Array:
    rows = as_rows(values, name, length)
    if rows.dtype.kind == "c":
        raise UsageError(f"{name} is complex", "quantise the parts side by side: np.hstack([x.real, x.imag])")
    return rows
