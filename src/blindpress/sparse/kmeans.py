"""One codebook from signals."""

import numpy as np

from blindpress.parallel import in_threads
from blindpress.sparse import nearest
from blindpress.sparse.arrays import Array, for_kernel, spans
from blindpress.sparse.products import energies, task_size

_MOST_BATCHES = 12
_BATCH_PER_CODEWORD = 16
_PULL = 0.05  # Imaginary signals at the mean in every cell, as a share of a mean cell.


def k_means(signals: Array, size: int, rounds: int, random: np.random.Generator, threads: int | None) -> Array:
    """`size` codewords, from `rounds` on batches with fading sums, and then one round of Lloyd's on all the signals.

    Codewords start on signals far from the mean, where they save the most. A pull to the mean, which fades to nothing,
    keeps them from settling on single outliers.
    """
    count = max(1, min(_MOST_BATCHES, len(signals) // (_BATCH_PER_CODEWORD * size)))
    mean = signals.mean(axis=0, dtype=np.float64).astype(signals.dtype)
    batches = [for_kernel(signals[start::count] - mean, signals.dtype) for start in range(count)]
    spread = np.empty(len(signals))
    for start, batch in enumerate(batches):
        spread[start::count] = energies(batch, "signals")
    draws = spread / random.exponential(size=len(signals))  # The largest are a draw in proportion to the spread.
    codewords = signals[np.sort(np.argpartition(draws, -size)[-size:])] - mean
    memory = (1 - 1 / count) ** 2.5
    sums, weights = np.zeros(codewords.shape), np.zeros(size)
    for done in range(rounds):
        batch = batches[done % count]
        sums *= memory
        weights *= memory
        indices = assign(batch, codewords, threads)
        nearest.add_to_cells(batch, indices, sums, weights)
        idle = np.flatnonzero(weights < 0.01)
        if len(idle):
            worst = batch[np.argsort(-energies(batch - codewords[indices], "signals"), kind="stable")[: len(idle)]]
            sums[idle], weights[idle] = worst, 1
        pull = _PULL * weights.mean() * (1 - (done + 1) / rounds)
        codewords = (sums / (weights + pull)[:, None]).astype(signals.dtype)
    sums[:] = weights[:] = 0
    for batch in batches:
        nearest.add_to_cells(batch, assign(batch, codewords, threads), sums, weights)
    np.divide(sums, weights[:, None], out=codewords, where=weights[:, None] > 0, casting="same_kind")
    return for_kernel(codewords + mean, signals.dtype)


def assign(signals: Array, codewords: Array, threads: int | None) -> Array:
    """The index of each signal's nearest codeword."""
    _, panels, offsets = nearest.prepare_layer(codewords)
    rows = for_kernel(signals, signals.dtype)
    tasks = spans(len(rows), task_size(panels.size))
    return np.concatenate(in_threads(lambda span: nearest.nearest(rows[span], panels, offsets), tasks, threads))
