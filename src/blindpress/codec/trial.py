"""The encoder's trial of the post filter. It knows photographs, and would harm noise, pixel art or a test chart."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import blocks
from blindpress.codec.blocks import SPAN, Cells, Kinds
from blindpress.codec.postfilter import Network
from blindpress.compiled import kernel
from blindpress.simd import lanes
from blindpress.simd.words import count_ones

_PLANES = 8  # that are tried
_SIDE = 2 * SPAN  # of a part, in cells
_TRIAL_PLANE = 8
_TRIAL_STEP = 1 << _TRIAL_PLANE


def planes_to_filter(network: Network, components: Cells, kinds: Kinds, typical_step: float) -> range:
    """Those around the best, for as long as the filter gains, and one short of any in which it does harm."""
    if min(kinds.shape) < _SIDE or not network.layers:
        return range(0)
    lowest = round(np.log2(typical_step)) - 3
    gains = _gains(network, components, kinds, 2 ** (lowest + 0.5 + np.arange(_PLANES)))
    harm = np.convolve(gains < -0.005, [1, 1, 1], "same")
    unsafe = np.flatnonzero(np.r_[1, (gains < 0) | (harm > 0), 1]) - 1
    best = int(gains.argmax())
    if gains[best] < 0.03 or best in unsafe:
        return range(0)
    return range(lowest + unsafe[unsafe < best][-1] + 1, lowest + unsafe[unsafe > best][0])


def _parts(cells: Cells) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first row and column of a few parts, that stand for equal shares of the detail and so of the error."""
    rows, columns = cells.shape[0] // SPAN, cells.shape[1] // SPAN
    some = cells[1 : SPAN * rows : SPAN, 1 : SPAN * columns : SPAN]
    detail = abs(some[..., 9:] - some[..., 8:-1] - some[..., 1:-8] + some[..., :-9]).sum(-1) + 1
    detail = (detail[1:, 1:] + detail[1:, :-1] + detail[:-1, 1:] + detail[:-1, :-1]).ravel()
    order, count = detail.argsort(kind="stable"), min(1 + len(detail) // 30, 3)
    chosen = order[np.searchsorted(detail[order].cumsum(), (np.arange(count) + 0.5) / count * detail.sum())]
    return SPAN * (chosen // (columns - 1)), SPAN * (chosen % (columns - 1))


def _gains(network: Network, components: Cells, kinds: Kinds, steps: NDArray[np.float64]) -> NDArray[np.float32]:
    """The share of the parts' squared error that the filter takes away, at each step."""
    y, x = _parts(components[0])
    count = len(y)
    y = np.repeat(y, _SIDE) + np.arange(len(steps) * _SIDE)[:, None] % _SIDE
    x = np.repeat(x, _SIDE) + np.arange(count * _SIDE) % _SIDE
    # The parts stand side by side, once for each step, scaled so that one call filters them all.
    truth = components[:3, y, x].astype(np.float32, order="C")
    truth *= np.repeat(_TRIAL_STEP / steps, _SIDE).astype(np.float32)[:, None, None]
    shrunk, kinds = truth.astype(np.int32), kinds[y, x]
    blocks.analyse(shrunk, kinds)
    counts = _quantise(shrunk)
    blocks.synthesise(shrunk, kinds)
    errors = np.array([shrunk, network.polished(shrunk, kinds, counts, _TRIAL_STEP)], np.float32) - truth
    by_cell = np.vecdot(errors, errors).reshape(2, len(truth), len(steps), _SIDE, count, _SIDE)
    before, after = by_cell[:, :, :, 1:-1, :, 1:-1].sum((1, 3, 4, 5))  # The parts' own edges are no picture's.
    return (before - after) / (before + 1)


@kernel
def _quantise(coefficients: Cells) -> NDArray[np.uint8]:
    """In place, much as the bit planes down to _TRIAL_STEP would. Returns how many in each cell are not zero."""
    counts = np.empty(coefficients.size // 64, np.uint8)
    for cell in range(len(counts)):
        values = lanes.load(coefficients, 64 * cell, 64)
        kept = lanes.at_least(abs(values), _TRIAL_STEP)
        sizes = lanes.where(kept, (abs(values) >> _TRIAL_PLANE) * _TRIAL_STEP + _TRIAL_STEP * 7 // 16, 0)
        lanes.store(coefficients, 64 * cell, lanes.where(lanes.at_least(values, 0), sizes, sizes * -1))
        counts[cell] = count_ones(kept)
    return counts
