"""Inner products of signals with atoms or codewords.

BLAS sums in an order that depends on the batch and on its threads, and repacks its operands at every call. Here the
atoms are packed once, and every product is summed from its first term to its last.
"""

import numpy as np

from blindpress.compiled import kernel
from blindpress.errors import UsageError
from blindpress.simd.lanes import load, store
from blindpress.simd.memory import aligned_scratch, flat
from blindpress.simd.wide import add_scaled, filled, width_of
from blindpress.sparse.arrays import Array, for_kernel, not_finite, precision_of
from blindpress.sparse.kernels import fusing_kernel, fusing_step, summing_kernel

TILE = 48  # Signals whose products are taken together: enough to hide the fetch of a panel, and few enough for cache.
_PRODUCTS_PER_TASK = 1 << 26  # About a millisecond: long beside a call from Python, short enough to share out.


def task_size(products: int, most: int = 1 << 13) -> int:
    """How many signals make a task, in whole tiles, when each costs this many multiplications."""
    return TILE * max(1, min(most, _PRODUCTS_PER_TASK // products) // TILE)


def pack(rows: Array) -> Array:
    """The conjugates of `rows` (K, n) as panels (ceil(K / width), n, width), padded with zeros."""
    return pack_scaled(for_kernel(rows, rows.dtype), np.ones(len(rows)))


@kernel
def pack_scaled(rows: Array, scales: Array) -> Array:
    (count, length), width = rows.shape, width_of(rows)
    panels = aligned_scratch(rows, (-(-count // width), length, width))
    for i in range(length):
        store(panels, panels.size - (i + 1) * width, filled(panels, 0.0))
    given, made = flat(rows), flat(panels)
    for first in range(0, count, 2):  # Two rows at a time: alone, LLVM would scatter one, which is far slower.
        second, corner = min(first + 1, count - 1), first // width * width * (length - 1) + first
        one, other = scales[first], scales[second] * (second > first)
        for i in range(length):
            made[corner + i * width] = panels.dtype.type(np.conj(given[first * length + i]) * one)
            made[corner + i * width + 1] = panels.dtype.type(np.conj(given[second * length + i]) * other)
    return panels


def padded(panels: Array) -> int:
    """The number of packed rows, with the padding."""
    return panels.shape[0] * panels.shape[2]


@fusing_kernel
def correlate(signals: Array, panels: Array, out: Array) -> None:
    """out[i, j] = <packed row j, signals[i]>. `out` has at least a row for each signal, and the padded columns."""
    count, length = signals.shape
    width, stride, last = width_of(panels), out.shape[1], count - 1
    for panel in range(len(panels)):
        if count == 1:  # The same sum as below, without five copies of it.
            s0 = filled(panels, 0.0)
            for i in range(length):
                s0 = add_scaled(s0, signals[0, i], load(panels, (panel * length + i) * width))
            store(out, panel * width, s0)
            continue
        for r0 in range(0, count, 6):
            # A short last tile repeats its last row, so that one loop serves every batch size.
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = filled(panels, 0.0)
            for i in range(length):
                column = load(panels, (panel * length + i) * width)
                s0 = add_scaled(s0, signals[r0, i], column)
                s1 = add_scaled(s1, signals[r1, i], column)
                s2 = add_scaled(s2, signals[r2, i], column)
                s3 = add_scaled(s3, signals[r3, i], column)
                s4 = add_scaled(s4, signals[r4, i], column)
                s5 = add_scaled(s5, signals[r5, i], column)
            store(out, r0 * stride + panel * width, s0)
            store(out, r1 * stride + panel * width, s1)
            store(out, r2 * stride + panel * width, s2)
            store(out, r3 * stride + panel * width, s3)
            store(out, r4 * stride + panel * width, s4)
            store(out, r5 * stride + panel * width, s5)


def energies(rows: Array, name: str, most: float = np.inf) -> Array:
    """Each row's squared norm, in float64. All must be below `most`."""
    result = np.empty(len(rows))
    if not _energies(for_kernel(rows, precision_of(rows)), most, result):
        raise not_finite(name)
    return result


def learnable_energies(rows: Array) -> Array:
    """`energies` of signals to learn from. Learning sums their squares in their own precision, and squares the sums."""
    result, most = energies(rows, "signals"), 1e30 if precision_of(rows).char in "fF" else 1e140
    if not 1 / most < result.max() < most and rows.any():
        raise UsageError("signals is on too large or too small a scale to learn from", "rescale it to values near 1")
    return result


def squarable_energies(rows: Array, name: str) -> Array:
    """`energies`, for work that adds up many squares in the rows' own precision."""
    return energies(rows, name, float(np.finfo(precision_of(rows)).max) * 1e-8)


@fusing_kernel
def _energies(rows: Array, most: float, out: Array) -> bool:
    for i in range(len(rows)):
        out[i] = energy_of(rows[i])
        if not out[i] < most:
            return False
    return True


@summing_kernel
def energy_of(row: Array) -> float:
    """The squared norm, in float64."""
    total = 0.0
    for i in range(len(row)):
        real, imaginary = np.float64(row[i].real), np.float64(row[i].imag)
        total += real * real + imaginary * imaginary
    return total


@fusing_step
def add_row(total: Array, scale: complex, row: Array) -> None:
    """total += scale * row. Give `scale` the rows' precision."""
    for i in range(len(total)):
        total[i] += scale * row[i]
