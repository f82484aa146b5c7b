"""Residual (multi-layer) vector quantisation: each layer's codeword refines what the layers before it left."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import LimitError, UsageError
from blindpress.parallel import in_threads
from blindpress.simd.memory import aligned
from blindpress.sparse import nearest
from blindpress.sparse.arrays import (
    Array,
    as_numbers,
    as_rows,
    for_kernel,
    precision_of,
    spans,
    whole_number,
)
from blindpress.sparse.kmeans import assign, k_means
from blindpress.sparse.products import correlate, learnable_energies, squarable_energies, task_size

USUAL_ITERATIONS = 36
MAX_BEAM = 1024
MAX_CROSS_BYTES = 2 << 30


class Quantizer:
    """Real `codebooks`, one (size, n) for each layer. Their precision is that of the work and of `decode`."""

    def __init__(self, codebooks: Sequence[ArrayLike]) -> None:
        listed = isinstance(codebooks, Sequence) or np.ndim(codebooks) == 3
        if not (listed and len(codebooks) and (first := as_numbers(codebooks[0], "codebooks")).ndim == 2):
            raise UsageError("codebooks must list a matrix for each layer", "for a single layer, pass [codebook]")
        self._dtype, self._length = precision_of(first), first.shape[1]
        books = [_real_rows(book, "codebooks", self._length) for book in codebooks]
        self.sizes = tuple(whole_number(len(book), "the size of each of codebooks") for book in books)
        self.codebooks = tuple(for_kernel(book.copy(), self._dtype) for book in books)
        squarable_energies(self.codebooks[0], "codebooks")
        # Far from the origin, rounding would swamp the differences between scores.
        self._centre = self.codebooks[0].mean(axis=0)
        centred = for_kernel(self.codebooks[0] - self._centre, self._dtype)
        self._layers = [nearest.prepare_layer(book) for book in (centred, *self.codebooks[1:])]
        self._starts = np.cumsum((0, *self.sizes), dtype=np.int32)
        self._cross: dict[int, Array] = {}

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
        depth = self._layer_count(layers, len(self.sizes))
        beam = whole_number(beam, "beam", 1, MAX_BEAM)
        tables = self._cross_tables(depth) if beam > 1 else []
        codes = np.empty((len(rows), depth), np.int32)

        def encode_span(span: slice) -> None:
            part = np.subtract(rows[span], self._centre, dtype=self._dtype, order="C")
            squarable_energies(part, "signals")
            if beam == 1:
                self._greedy(part, codes[span])
            else:
                codes[span] = self._search(for_kernel(part, self._dtype), beam, tables)

        in_threads(encode_span, spans(len(rows), task_size(self._layers[0].panels.size * beam)), threads)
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
            column = indices[:, number]
            if column.min(initial=0) < 0 or column.max(initial=0) >= len(book):
                raise UsageError(
                    f"codes names a codeword that layer {number + 1} lacks", "use the codes' own quantizer"
                )
            signals += book[column]
        return signals

    def _greedy(self, residuals: Array, codes: Array) -> None:
        for (codewords, panels, offsets), column in zip(self._layers, codes.T, strict=False):
            column[:] = indices = nearest.nearest(for_kernel(residuals, self._dtype), panels, offsets)
            nearest.subtract(residuals, codewords, indices)

    def _search(self, signals: Array, beam: int, tables: list[Array]) -> Array:
        paths, gains = np.empty((len(signals), 1, 0), np.int32), np.zeros((len(signals), 1))
        for (codewords, panels, offsets), cross in zip(self._layers, tables, strict=False):
            kept = 1 if cross is tables[-1] else min(beam, gains.shape[1] * len(codewords))
            paths, gains = nearest.extend_beams(signals, panels, offsets, cross, paths, gains, kept)
        return paths[:, 0] - self._starts[: len(tables)]

    def _cross_tables(self, depth: int) -> list[Array]:
        """For each layer, the products of its codewords with those of all earlier layers. Made at the first call."""
        shapes = [(int(self._starts[number]), len(self._layers[number].offsets)) for number in range(depth)]
        if sum(rows * columns for rows, columns in shapes) * self._dtype.itemsize > MAX_CROSS_BYTES:
            raise LimitError(
                "a beam over these codebooks needs more than 2 GiB of tables", "use beam=1, or fewer layers"
            )
        for number, shape in enumerate(shapes):
            if number not in self._cross:
                table = aligned(shape, self._dtype)
                for start, earlier in zip(self._starts, self._layers[:number], strict=False):
                    correlate(earlier.codewords, self._layers[number].panels, table[start:])
                self._cross[number] = table
        return [self._cross[number] for number in range(depth)]

    @staticmethod
    def _layer_count(layers: int | None, most: int) -> int:
        return most if layers is None else whole_number(layers, "layers", 0, most)


def train_quantizer(
    signals: ArrayLike,
    sizes: Sequence[int] = (256,) * 5,
    seed: int = 0,
    *,
    iterations: int = USUAL_ITERATIONS,
    threads: int | None = None,
) -> Quantizer:
    """Learn a codebook of each size in turn, by k-means on what the earlier ones leave.

    iterations: rounds of k-means for each layer. With many signals, a round sees a twelfth of them.
    """
    rows = _real_rows(signals, "signals")
    if as_numbers(sizes, "sizes").ndim != 1 or len(sizes) == 0:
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
    learnable_energies(residuals)
    residuals -= (mean := residuals.mean(axis=0, dtype=np.float64).astype(residuals.dtype))
    codebooks = []
    for size in sizes:
        codebooks.append(k_means(residuals, size, iterations, random, threads))
        nearest.subtract(residuals, codebooks[-1], assign(residuals, codebooks[-1], threads))
    return Quantizer([codebooks[0] + mean, *codebooks[1:]])


def refined(
    quantizer: Quantizer, weights: Sequence[Array], signals: ArrayLike, threads: int | None = None
) -> Quantizer:
    """A step of mini-batch k-means in each layer: a codeword moves to the running mean of what has been given to it.

    weights: for each layer, how many signals each codeword stands for. They are raised in place.
    """
    first = quantizer.codebooks[0]
    residuals = np.array(_real_rows(signals, "signals", first.shape[1]), first.dtype, order="C")
    codebooks = []
    for book, own in zip(quantizer.codebooks, weights, strict=True):
        indices = Quantizer([book]).encode(residuals, threads=threads)[:, 0]
        sums = book * own[:, None]
        np.add.at(sums, indices, residuals)
        own += np.bincount(indices, minlength=len(book))
        codebooks.append(np.divide(sums, own[:, None], out=book.copy(), where=own[:, None] > 0, casting="same_kind"))
        residuals -= codebooks[-1][indices]
    return Quantizer(codebooks)


def _real_rows(values: ArrayLike, name: str, length: int | None = None) -> Array:
    rows = as_rows(values, name, length)
    if rows.dtype.kind == "c":
        raise UsageError(f"{name} is complex", "quantise the parts side by side: np.hstack([x.real, x.imag])")
    return rows
