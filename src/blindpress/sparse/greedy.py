"""The kernels of orthogonal and plain matching pursuit.

The residual is never formed. With unit atoms d, their Gram matrix G and the correlations α = <d, residual>, picking
atom j makes the next Gram-Schmidt direction q. Its products with every atom are one new row,

    U[k] = (G[j] - Σ conj(U[m, j]) U[m]) / δ,    where δ² = remaining[j] is what earlier directions left of atom j,

and then z = α[j] / δ, α -= z U[k] and remaining -= |U[k]|². The classic rule picks the largest |α|² (Nakachi and Kiya,
equations 4 and 7), and OLS the largest |α|² / remaining. The coefficients come from one back-substitution at the end.
"""

from typing import Any, NamedTuple

import numpy as np

from blindpress.compiled import kernel
from blindpress.sparse.arrays import Array
from blindpress.sparse.dictionary import Tables
from blindpress.sparse.products import TILE, add_row, correlate, energy_of
from blindpress.sparse.vectors import (
    add_scaled,
    bare_kernel,
    filled,
    inlined,
    keep_larger,
    lanes,
    load,
    squared,
    store,
    where_above,
    winner,
)

CLASSIC, OLS, PLAIN = range(3)
_NOISE = 16.0  # Rounding in a correlation or an energy, in machine epsilons of the signal's own.


class Steps(NamedTuple):
    """What pursuit writes for N signals of at most T atoms. Entries past a signal's count are left as they were."""

    counts: Array  # (N,) int32
    atoms: Array  # (N, T) int32, in the order picked
    coefficients: Array  # (N, T), for the atoms as given
    z: Array  # (N, T)
    energies: Array  # (N, T + 1) float64: the residual's squared norm after 0, 1, ... atoms


class _Work(NamedTuple):
    correlations: Array  # (TILE, P): α for each signal of a tile
    remaining: Array  # (P,)
    directions: Array  # (P / lanes, T, lanes): U, with the rows of one vector's atoms side by side
    triangle: Array  # (T, T): row k is picked atom k in the Gram-Schmidt basis, but with 1 / δ on the diagonal
    residual: Array  # (n,)


@kernel
def pursue(tables: tuple[Any, ...], signals: Array, limits: Array, bounds: Array, rule: int, out: Any) -> bool:
    """Fill `out` (Steps) for each signal; False if one is not finite.

    A signal stops at limits[i] atoms or at a residual norm of bounds[i]; either may have one entry for all.
    Numba takes plain tuples from Python several times faster than named ones.
    """
    known, steps = Tables(*tables), Steps(*out)
    width, total = lanes(signals), len(known.usable)
    depth = 1 if rule == PLAIN else steps.atoms.shape[1]
    tile = min(TILE, len(signals))
    space = aligned_scratch(signals, (tile + 1 + depth) * total)
    work = _Work(
        space[: tile * total].reshape(tile, total),
        space[tile * total : (tile + 1) * total],
        space[(tile + 1) * total :].reshape(total // width, depth, width),
        np.empty((depth, depth), signals.dtype),
        np.empty(signals.shape[1], signals.dtype),
    )
    return _pursue_tiles(known, signals, limits, bounds, rule, steps, work, np.finfo(signals.real.dtype).eps)


@kernel
def aligned_scratch(like: Array, size: int) -> Array:
    """`vectors.aligned`, for use inside a kernel."""
    space = np.empty(size + 64, like.dtype)
    skip = (64 - np.int64(space.ctypes.data) % 64) // like.itemsize
    return space[skip : skip + size]


@bare_kernel
def _pursue_tiles(
    tables: Tables, signals: Array, limits: Array, bounds: Array, rule: int, steps: Steps, work: _Work, epsilon: float
) -> bool:
    dependent = np.float64(epsilon) ** (2 / 3)
    for start in range(0, len(signals), TILE):
        correlate(signals[start : start + TILE], tables.panels, work.correlations)
        for i in range(start, min(start + TILE, len(signals))):
            energy = steps.energies[i, 0] = energy_of(signals[i])
            if not energy < np.inf:
                return False
            limit, bound = limits[min(i, len(limits) - 1)], bounds[min(i, len(bounds) - 1)]
            alpha = work.correlations[i - start]
            if limit == 0 or energy <= max(bound, 0.0) ** 2:
                steps.counts[i] = 0
            elif rule == PLAIN:
                _plain(tables, signals[i], alpha, limit, bound, epsilon, steps, i, work)
            else:
                _orthogonal(tables, signals[i], alpha, limit, bound, epsilon, dependent, rule == OLS, steps, i, work)
    return True


@inlined
def _orthogonal(
    tables: Tables,
    signal: Array,
    alpha: Array,
    limit: int,
    bound: float,
    epsilon: float,
    dependent: float,
    ols: bool,
    steps: Steps,
    i: int,
    work: _Work,
) -> None:
    remaining, directions, triangle = work.remaining, work.directions, work.triangle
    width, depth = lanes(alpha), directions.shape[1]
    energy = steps.energies[i, 0]
    unit, noise, near = _thresholds(energy, bound, epsilon)
    j = _start(alpha, 1 / unit, tables.usable, remaining)
    k = 0
    while _magnitude(alpha[j]) > noise and remaining[j].real > dependent:
        inverse = np.float32(1) / np.sqrt(remaining[j].real)
        z = alpha[j] * inverse
        panel, lane = np.uint64(j) // np.uint64(width), np.uint64(j) % np.uint64(width)
        for m in range(k):
            triangle[k, m] = np.conj(directions[panel, m, lane])
        triangle[k, k] = inverse
        steps.atoms[i, k], steps.z[i, k] = j, z * unit
        energy = max(energy - _magnitude(z) * unit * unit, 0.0)
        k += 1
        if energy <= near:  # The running energy can't be trusted this close to the bound.
            back_substitute(triangle, k, tables.scales, steps.atoms[i], steps.z[i], steps.coefficients[i])
            energy = _true_energy(signal, tables.atoms, steps.atoms[i], steps.coefficients[i], k, work.residual)
            if energy <= bound * bound:
                steps.energies[i, k], steps.counts[i] = energy, k
                return
        steps.energies[i, k] = energy
        if k == limit:
            break
        remaining[j] = 0
        best = origins = filled(alpha, 0.0)
        for block in range(len(directions)):
            at = block * width
            row = load(tables.gram, j * len(alpha) + at)
            for m in range(k - 1):
                row = add_scaled(row, -triangle[k - 1, m], load(directions, (block * depth + m) * width))
            row = row * filled(alpha, inverse)
            store(directions, (block * depth + k - 1) * width, row)
            correlations = add_scaled(load(alpha, at), -z, row)
            store(alpha, at, correlations)
            left = load(remaining, at) - squared(row)
            store(remaining, at, left)
            scores = squared(correlations)
            if ols:
                scores = scores / left
            best, origins = keep_larger(best, origins, where_above(left, filled(alpha, dependent), scores), at)
        j = winner(best, origins)
    back_substitute(triangle, k, tables.scales, steps.atoms[i], steps.z[i], steps.coefficients[i])
    steps.counts[i] = k


@bare_kernel
def _plain(
    tables: Tables,
    signal: Array,
    alpha: Array,
    limit: int,
    bound: float,
    epsilon: float,
    steps: Steps,
    i: int,
    work: _Work,
) -> None:
    """Mallat and Zhang's pursuit: a step takes one atom's share out of the residual, and may return to an atom."""
    energy = steps.energies[i, 0]
    unit, noise, near = _thresholds(energy, bound, epsilon)
    j = _start(alpha, 1 / unit, tables.usable, work.remaining)
    atoms, coefficients = steps.atoms[i], steps.coefficients[i]
    count = 0
    for _ in range(limit):
        z = alpha[j]
        if not _magnitude(z) > noise:
            break
        slot = 0
        while slot < count and atoms[slot] != j:
            slot += 1
        if slot == count:
            atoms[slot], coefficients[slot] = j, 0
            count += 1
        coefficients[slot] += z * (unit * tables.scales[j])
        energy = max(energy - _magnitude(z) * unit * unit, 0.0)
        if energy <= near:
            energy = _true_energy(signal, tables.atoms, atoms, coefficients, count, work.residual)
            if energy <= bound * bound:
                break
        best = origins = filled(alpha, 0.0)
        for at in range(0, len(alpha), lanes(alpha)):
            correlations = add_scaled(load(alpha, at), -z, load(tables.gram, j * len(alpha) + at))
            store(alpha, at, correlations)
            best, origins = keep_larger(best, origins, squared(correlations), at)
        j = winner(best, origins)
    steps.counts[i] = count


@inlined
def _thresholds(energy: float, bound: float, epsilon: float) -> tuple[float, float, float]:
    """The unit of a signal's correlations, the |α|² that is only rounding, and the energy that is near the bound.

    The unit is a power of two near the signal's norm: squares then stay in range, and scaling rounds nothing.
    """
    exponent = np.float64(energy).view(np.int64) >> 52
    unit = np.int64((exponent + 1023) >> 1 << 52).view(np.float64)
    noise = _NOISE * epsilon
    return unit, noise * noise, bound * bound + 4 * noise * energy if bound >= 0 else -1.0


@inlined
def _start(alpha: Array, scale: float, usable: Array, remaining: Array) -> int:
    """Scale the correlations, mark every atom as whole, and pick the first."""
    best = origins = filled(alpha, 0.0)
    for at in range(0, len(alpha), lanes(alpha)):
        correlations = load(alpha, at) * filled(alpha, scale)
        store(alpha, at, correlations)
        store(remaining, at, load(usable, at))
        best, origins = keep_larger(best, origins, squared(correlations), at)
    return winner(best, origins)


@inlined
def _magnitude(value: complex) -> float:
    """|value|²."""
    return (value * np.conj(value)).real


@inlined
def back_substitute(triangle: Array, count: int, scales: Array, atoms: Array, z: Array, coefficients: Array) -> None:
    """The least-squares coefficients of the first `count` atoms, as given (equation 8), from their z."""
    for k in range(count - 1, -1, -1):
        total = z[k]
        for m in range(count - 1, k, -1):
            total -= triangle[m, k] * coefficients[m]
        coefficients[k] = total * triangle[k, k]
    for k in range(count):
        coefficients[k] *= scales[atoms[k]]


@bare_kernel
def _true_energy(signal: Array, given: Array, atoms: Array, coefficients: Array, count: int, residual: Array) -> float:
    for i in range(len(signal)):
        residual[i] = signal[i]
    for k in range(count):
        add_row(residual, -coefficients[k], given[atoms[k]])
    return energy_of(residual)
