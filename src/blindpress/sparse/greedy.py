"""The kernels of orthogonal and plain matching pursuit.

The residual is never formed. With unit atoms d, their Gram matrix G and the correlations α = <d, residual>, picking
atom j makes the next Gram-Schmidt direction q. Its products with every atom are one new row,

    U[k] = (G[j] - Σ conj(U[m, j]) U[m]) / δ,    where δ² = remaining[j] is what earlier directions left of atom j,

and then z = α[j] / δ, α -= z U[k] and remaining -= |U[k]|². The classic rule picks the largest |α|² (Nakachi and Kiya,
equations 4 and 7), and OLS the largest |α|² / remaining. The coefficients come from one back-substitution at the end.

Rounding in `remaining` grows with the squared norm of the inverse of the picked atoms' triangle. LINPACK's estimate
tracks that norm, and an atom whose remainder is lost in the rounding can't be picked. Without this, OLS in float32
chases rounding errors among coherent atoms, and diverges.
"""

from typing import Any, NamedTuple

import numpy as np

from blindpress.compiled import kernel
from blindpress.simd.lanes import load, maximum, store
from blindpress.simd.memory import aligned_scratch
from blindpress.simd.wide import add_scaled, filled, keep_larger, squared, where_above, width_of, winner
from blindpress.sparse.arrays import Array
from blindpress.sparse.dictionary import Tables, copy_units
from blindpress.sparse.kernels import fusing_step
from blindpress.sparse.prices import PriceTables
from blindpress.sparse.products import TILE, add_row, correlate, energy_of

CLASSIC, OLS, PLAIN = range(3)
FINISHED, NOT_FINITE, SOME_IN_DOUBT = range(3)
TRY_DOUBLE, TRY_CLASSIC = -1, -2
_NOISE = 16.0  # Rounding in a correlation or an energy, in machine epsilons of the signal's own.
_LEAST_REMAINDER = 64.0  # In machine epsilons.
_CLASSIC_MARGIN, _OLS_MARGIN = 1 / 16, 8.0  # Times the estimated rounding. OLS seeks out small remainders.
_RAISED_FLOOR = 1e-3
_DOUBLED_ROUNDING = 1e-13  # As if work in double precision had this, so that its coefficients can be rounded to single.
_FIRST_CACHE = 40 << 10
_MOST_SLOTS = 8
_DONE = -1


class Steps(NamedTuple):
    """What pursuit gives for N signals of at most T atoms. Entries past a signal's count are undefined."""

    counts: Array  # (N,) int32
    atoms: Array  # (N, T) int32, in the order picked
    coefficients: Array  # (N, T), for the atoms as given
    z: Array  # (N, T)
    energies: Array  # (N, T + 1) float64: the residual's squared norm after 0, 1, ... atoms


class _Limits(NamedTuple):
    """Where each signal stops. Each has N entries, or one for all."""

    atoms: Array  # int64
    errors: Array  # float64 norms; negative for none
    gains: Array  # float64: the least energy that an atom must save for each unit of its price


class _Work(NamedTuple):
    """Scratch for S slots. A step is one long chain of dependent operations, so a few signals take turns."""

    alpha: Array  # (TILE, P)
    remaining: Array  # (S, P)
    prices: Array  # (S, P)
    directions: Array  # (S, P / lanes, T, lanes): U, with the rows of one vector's atoms side by side
    triangles: Array  # (S, T, T): row k is picked atom k in the Gram-Schmidt basis, but with 1 / δ on the diagonal
    probes: Array  # (S, T): the inverse triangle times a vector of signs, whose norm is LINPACK's estimate
    growth: Array  # (S,) float64: that norm, squared
    picks: Array  # (S,) int64: the next atom, or _DONE
    residual: Array  # (n,)
    unit: Array  # (1, n): an atom at unit norm,
    row: Array  # (1, P): and its row of the Gram matrix, if the tables have none
    pricing: PriceTables
    epsilon: float  # of the signals
    rounding: float  # of the work
    single: bool
    tiny: float  # Signals with a norm outside tiny to 1 / tiny have correlations out of range.
    ols: bool


@kernel
def pursue(signals: Array, tables: Any, pricing: Any, limits: Any, depth: int, rule: int, doubled: bool) -> Any:
    """Steps, of at most `depth` atoms, from Tables, PriceTables and _Limits.

    All four travel as plain tuples, which Numba trades with Python several times faster than named ones.
    The status comes first. With SOME_IN_DOUBT, some counts are TRY_DOUBLE or TRY_CLASSIC: code those signals again.
    `doubled` signals are in double precision, but were given in single.
    """
    known, count, dtype = Tables(*tables), len(signals), signals.dtype
    counts, atoms = np.empty(count, np.int32), np.empty((count, depth), np.int32)
    out = counts, atoms, np.empty((count, depth), dtype), np.empty((count, depth), dtype), np.empty((count, depth + 1))
    width, total, rows = width_of(signals), len(known.usable), 0 if rule == PLAIN else depth
    slots = max(1, min(_MOST_SLOTS, count, _FIRST_CACHE // ((rows + 2) * total * signals.itemsize)))
    precision = np.finfo(signals.real.dtype)
    work = _Work(
        aligned_scratch(signals, (min(TILE, count), total)),
        aligned_scratch(signals, (slots, total)),
        aligned_scratch(signals, (slots, total)),
        aligned_scratch(signals, (slots, total // width, rows, width)),
        np.empty((slots, rows, rows), dtype),
        np.empty((slots, rows), dtype),
        np.empty(slots),
        np.empty(slots, np.int64),
        np.empty(signals.shape[1], dtype),
        np.empty((1, signals.shape[1]), dtype),
        aligned_scratch(signals, (1, total)),
        PriceTables(*pricing),
        np.float64(np.finfo(np.float32).eps if doubled else precision.eps),
        _DOUBLED_ROUNDING if doubled else np.float64(precision.eps),
        precision.bits == 32,
        np.float64(precision.tiny),
        rule == OLS,
    )
    return _pursue_tiles(known, signals, _Limits(*limits), rule, Steps(*out), work), out


@fusing_step
def _pursue_tiles(tables: Tables, signals: Array, limits: _Limits, rule: int, steps: Steps, work: _Work) -> int:
    status = FINISHED
    for start in range(0, len(signals), TILE):
        end = min(start + TILE, len(signals))
        for i in range(start, end):
            steps.counts[i], steps.energies[i, 0] = 0, energy_of(signals[i])
            if not np.sqrt(steps.energies[i, 0]) < 1 / work.tiny:
                return NOT_FINITE
        correlate(signals[start:end], tables.panels, work.alpha)
        for first in range(start, end, len(work.picks)):
            slots = min(len(work.picks), end - first)
            for slot in range(slots):
                work.picks[slot] = _start(tables, limits, steps, np.uint64(first + slot), work, slot)
            if rule == PLAIN:
                for slot in range(slots):
                    _plain(tables, signals, limits, steps, np.uint64(first + slot), work, slot)
            else:
                _orthogonal(tables, signals, limits, steps, first, work, slots)
        for i in range(start, end):
            status = SOME_IN_DOUBT if steps.counts[i] < 0 else status
    return status


@fusing_step
def _start(tables: Tables, limits: _Limits, steps: Steps, i: Any, work: _Work, slot: int) -> int:
    """Scale the correlations, mark every atom as whole, and pick the first."""
    energy, total, row = steps.energies[i, 0], len(tables.usable), np.int64(i) % TILE
    if _own(limits.atoms, i) == 0 or np.sqrt(energy) <= max(_own(limits.errors, i), work.tiny):
        return _DONE
    work.growth[slot] = 0
    scale = filled(work.alpha, 1 / _unit(energy))
    best = origins = filled(work.alpha, 0.0)
    for block in range(len(tables.panels)):
        at = block * width_of(work.alpha)
        alpha = load(work.alpha, row * total + at) * scale
        store(work.alpha, row * total + at, alpha)
        store(work.remaining, slot * total + at, load(tables.usable, at))
        scores = squared(alpha)
        if len(work.pricing.first):
            scores = scores / _charge(load(work.pricing.first, at), work, slot * total + at)
        best, origins = keep_larger(best, origins, scores, at)
    return winner(best, origins)


@fusing_step
def _orthogonal(
    tables: Tables,
    signals: Array,
    limits: _Limits,
    steps: Steps,
    first: int,
    work: _Work,
    slots: int,
) -> None:
    for k in range(steps.atoms.shape[1]):
        busy = False
        for slot in range(slots):
            i = np.uint64(first + slot)
            if work.picks[slot] != _DONE and not (
                _take(_own(limits.gains, i), steps, i, k, work, slot)
                and not _within_bound(tables, signals, _own(limits.errors, i), steps, i, k + 1, work, slot)
                and k + 1 < _own(limits.atoms, i)
            ):
                work.picks[slot] = _DONE
        for slot in range(slots):
            if work.picks[slot] != _DONE:
                work.picks[slot] = _sweep(tables, (first + slot) % TILE, k, work, slot)
                busy = True
        if not busy:
            break
    for slot in range(slots):
        i = np.uint64(first + slot)
        _solve(tables, steps, i, work, slot)
        if steps.counts[i]:
            steps.counts[i] = _remedy(limits, steps, i, work, slot) or steps.counts[i]


@fusing_step
def _remedy(limits: _Limits, steps: Steps, i: Any, work: _Work, slot: int) -> int:
    """What to try if rounding may have ended the signal short of its limits, or kept a good atom from it; or 0."""
    count, bound, noise = steps.counts[i], _own(limits.errors, i), _NOISE * work.epsilon
    left, whole = steps.energies[i, count], steps.energies[i, 0]
    # Near a bound the energy is the true one. Otherwise it is a running difference, and far less precise.
    if bound >= 0 and left <= max(bound**2, noise**2 * whole):
        return 0
    limited = _own(limits.gains, i) >= 0 or _own(limits.atoms, i) == count < len(work.residual)
    short, strained = not limited and (bound >= 0 or left > noise * whole), _floor(work, slot) > _RAISED_FLOOR
    if short and work.ols and (bound >= 0 if work.single else strained):
        return TRY_CLASSIC  # It keeps clear of nearly dependent atoms.
    return TRY_DOUBLE if work.single and (short or strained) else 0


@fusing_step
def _take(least_gain: float, steps: Steps, i: Any, k: int, work: _Work, slot: int) -> bool:
    """Make the slot's pick the signal's atom k, unless it would add too little, or only rounding."""
    j, width = np.uint64(work.picks[slot]), np.uint64(width_of(work.alpha))
    alpha, remaining = work.alpha[i % np.uint64(TILE), j], work.remaining[slot, j].real
    if not (_magnitude(alpha) > (_NOISE * work.epsilon) ** 2 and remaining > _floor(work, slot)):
        return False
    inverse = np.float32(1) / np.sqrt(remaining)
    z = alpha * inverse * _unit(steps.energies[i, 0])
    price = max(work.prices[slot, j].real, work.pricing.least) if len(work.pricing.first) else 1.0
    if _magnitude(z) < least_gain * price:
        return False
    probe = work.probes.dtype.type(0)
    for m in range(k):
        work.triangles[slot, k, m] = overlap = np.conj(work.directions[slot, j // width, m, j % width])
        probe -= overlap * work.probes[slot, m]
    work.triangles[slot, k, k] = inverse
    work.probes[slot, k] = probe = (probe + np.copysign(np.float32(1), probe.real)) * inverse
    work.growth[slot] += _magnitude(probe)
    steps.counts[i], steps.atoms[i, k], steps.z[i, k] = k + 1, j, z
    steps.energies[i, k + 1] = max(steps.energies[i, k] - _magnitude(z), 0.0)
    return True


@fusing_step
def _within_bound(
    tables: Tables, signals: Array, bound: float, steps: Steps, i: Any, count: int, work: _Work, slot: int
) -> bool:
    if not _near(steps.energies[i, count], steps.energies[i, 0], bound, work.epsilon):
        return False
    _solve(tables, steps, i, work, slot)
    energy = _true_energy(signals[i], tables.atoms, steps.atoms[i], steps.coefficients[i], count, work.residual)
    steps.energies[i, count] = energy
    return np.sqrt(energy) <= bound


@fusing_step
def _sweep(tables: Tables, row: int, k: int, work: _Work, slot: int) -> int:
    """Add direction k, take it out of every atom and of the residual, and pick the next atom."""
    _, blocks, depth, _ = work.directions.shape
    width, total, j = width_of(work.alpha), len(tables.usable), work.picks[slot]
    gram, start = _gram_row(tables, j, work)
    inverse = work.triangles[slot, k, k].real
    z = work.alpha[np.uint64(row), np.uint64(j)] * inverse
    floor, ols = filled(gram, _floor(work, slot)), work.ols
    best = origins = filled(gram, 0.0)
    for block in range(blocks):
        at, stack = block * width, (slot * blocks + block) * depth * width
        known = filled(gram, 0.0)
        for m in range(k):
            known = add_scaled(known, work.triangles[slot, k, m], load(work.directions, stack + m * width))
        direction = (load(gram, start + at) - known) * filled(gram, inverse)
        store(work.directions, stack + k * width, direction)
        alpha = add_scaled(load(work.alpha, row * total + at), -z, direction)
        store(work.alpha, row * total + at, alpha)
        remaining = load(work.remaining, slot * total + at) - squared(direction)
        store(work.remaining, slot * total + at, remaining)
        divisor = remaining if ols else filled(gram, 1.0)
        if len(work.pricing.first):
            earlier = load(work.prices, slot * total + at) * filled(gram, work.pricing.decay)
            divisor = divisor * _charge(earlier + load(work.pricing.after, j * total + at), work, slot * total + at)
        scores = squared(alpha) / divisor if ols or len(work.pricing.first) else squared(alpha)
        best, origins = keep_larger(best, origins, where_above(remaining, floor, scores), at)
    work.remaining[slot, np.uint64(j)] = 0  # Only rounding was left, but make sure that it can't be taken again.
    return winner(best, origins)


@fusing_step
def _charge(prices: Any, work: _Work, at: int) -> Any:
    """Keep a vector of prices for the next step, and return what its atoms cost."""
    store(work.prices, at, prices)
    return maximum(prices, filled(work.prices, work.pricing.least))


@fusing_step
def _solve(tables: Tables, steps: Steps, i: Any, work: _Work, slot: int) -> None:
    back_substitute(
        work.triangles[slot], steps.counts[i], tables.scales, steps.atoms[i], steps.z[i], steps.coefficients[i]
    )


@fusing_step
def _plain(tables: Tables, signals: Array, limits: _Limits, steps: Steps, i: Any, work: _Work, slot: int) -> None:
    """Mallat and Zhang's pursuit: a step takes one atom's share out of the residual, and may return to an atom."""
    alpha, atoms, coefficients = work.alpha[i % np.uint64(TILE)], steps.atoms[i], steps.coefficients[i]
    energy, bound, j = steps.energies[i, 0], _own(limits.errors, i), work.picks[slot]
    unit = _unit(energy)
    for _ in range(0 if j == _DONE else _own(limits.atoms, i)):
        z = alpha[j]
        if not _magnitude(z) > (_NOISE * work.epsilon) ** 2:
            break
        place = 0
        while place < steps.counts[i] and atoms[place] != j:
            place += 1
        if place == steps.counts[i]:
            atoms[place], coefficients[place] = j, 0
            steps.counts[i] += 1
        coefficients[place] += z * (unit * tables.scales[j])
        energy -= _magnitude(z * unit)
        if _near(energy, steps.energies[i, 0], bound, work.epsilon):
            energy = _true_energy(signals[i], tables.atoms, atoms, coefficients, steps.counts[i], work.residual)
            if np.sqrt(energy) <= bound:
                break
        gram, start = _gram_row(tables, j, work)
        best = origins = filled(alpha, 0.0)
        for at in range(0, len(alpha), width_of(alpha)):
            correlations = add_scaled(load(alpha, at), -z, load(gram, start + at))
            store(alpha, at, correlations)
            best, origins = keep_larger(best, origins, squared(correlations), at)
        j = winner(best, origins)


@fusing_step
def _gram_row(tables: Tables, j: int, work: _Work) -> tuple[Array, int]:
    """An array that holds G[j], and the offset of that row."""
    if len(tables.gram):
        return tables.gram, j * len(tables.usable)
    copy_units(tables.atoms[j : j + 1], tables.scales[j : j + 1], work.unit)
    correlate(work.unit, tables.panels, work.row)
    return work.row, 0


@fusing_step
def _own(values: Array, i: Any) -> Any:
    return values[i if len(values) > 1 else np.uint64(0)]


@fusing_step
def _unit(energy: float) -> float:
    """A power of two near the signal's norm. In this unit squares stay in range, and scaling rounds nothing."""
    exponent = np.float64(energy).view(np.int64) >> 52
    return np.int64((exponent + 1023) >> 1 << 52).view(np.float64)


@fusing_step
def _floor(work: _Work, slot: int) -> float:
    """The least remainder that an atom needs."""
    margin = _OLS_MARGIN if work.ols else _CLASSIC_MARGIN
    return work.rounding * (_LEAST_REMAINDER + margin * work.growth[slot])


@fusing_step
def _near(energy: float, whole: float, bound: float, epsilon: float) -> bool:
    """Could the residual be within the bound? The running energy is a difference, so only the true one can say."""
    return bound >= 0 and energy <= bound * bound + 4 * _NOISE * epsilon * whole


@fusing_step
def _magnitude(value: complex) -> float:
    """|value|²."""
    return (value * np.conj(value)).real


@fusing_step
def back_substitute(triangle: Array, count: int, scales: Array, atoms: Array, z: Array, coefficients: Array) -> None:
    """The least-squares coefficients of the first `count` atoms, as given (equation 8), from their z."""
    for k in range(count - 1, -1, -1):
        total = z[k]
        for m in range(count - 1, k, -1):
            total -= triangle[m, k] * coefficients[m]
        coefficients[k] = total * triangle[k, k]
    for k in range(count):
        coefficients[k] *= scales[atoms[k]]


@fusing_step
def _true_energy(signal: Array, given: Array, atoms: Array, coefficients: Array, count: int, residual: Array) -> float:
    for i in range(len(signal)):
        residual[i] = signal[i]
    for k in range(count):
        add_row(residual, -coefficients[k], given[atoms[k]])
    return energy_of(residual)
