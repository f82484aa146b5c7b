"""The encoder's trial of the post filter. It knows photographs, and would harm noise, pixel art or a test chart."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from blindpress.codec.picture.postfilter import Network
from blindpress.codec.transform import blocks
from blindpress.codec.transform.blocks import SPAN, BlockSizes, Cells
from blindpress.codec.transform.colour import FRACTION
from blindpress.compiled import kernel
from blindpress.simd import lanes
from blindpress.simd.words import count_ones

_SIDE = 2 * SPAN  # of a part, in cells
Numbers = NDArray[np.float64]
Parts = tuple[NDArray[np.int64], NDArray[np.int64], Numbers]

_MOST_PLANES = 12  # that are tried
_MOST_DRAWN = 20  # parts
_DRAWN_GAIN = 0.02  # of the squared error: in a drawing, less may be an accident of which parts were tried
_NOISY_GAIN = 0.12  # Noise or a fine pattern can be harmed halfway through a plane, and not at its ends.
_TRIAL_PLANE = 8
_TRIAL_STEP = 1 << _TRIAL_PLANE


def planes_to_filter(network: Network, components: Cells, block_sizes: BlockSizes, typical_step: float) -> range:
    """Those around the best, for as long as the filter gains at both ends of a plane."""
    if min(block_sizes.shape) < _SIDE or not network.layers:
        return range(0)
    lowest = round(np.log2(typical_step)) - 3
    # A smooth picture has a small typical step, but needs the filter most in the coarse planes that its contrast fills.
    highest = min(int(np.log2(components[0, ..., 0].std() + typical_step)) + 4, lowest + _MOST_PLANES)
    steps, drawn = 2.0 ** np.arange(lowest, highest + 1), _drawn(components[0])
    gains = _gains(network, components, block_sizes, _parts(components[0], drawn), steps)
    doubt = np.maximum(_DRAWN_GAIN * min(10 * drawn.mean(), 1), _NOISY_GAIN * _noisy(components[0], steps[:-1]))
    gains = np.minimum(gains[1:], gains[:-1]) - doubt
    unsafe = np.flatnonzero(np.r_[True, gains < 0, True]) - 1
    best = int(gains.argmax())
    if gains[best] < 0.015:
        return range(0)
    return range(lowest + unsafe[unsafe < best][-1] + 1, lowest + unsafe[unsafe > best][0])


def _parts(cells: Cells, drawn: Numbers) -> Parts:
    """The first row and column of each part to try, and how many parts it stands for.

    A few share the detail, and so the error, between them. More go where the picture is drawn: there the error can be
    so small that a little harm outweighs the gain in all the rest.
    """
    rows, columns = cells.shape[0] // SPAN, cells.shape[1] // SPAN
    some = cells[1 : SPAN * rows : SPAN, 1 : SPAN * columns : SPAN]
    detail = abs(some[..., 9:] - some[..., 8:-1] - some[..., 1:-8] + some[..., :-9]).sum(-1) + 1
    detail = (detail[1:, 1:] + detail[1:, :-1] + detail[:-1, 1:] + detail[:-1, :-1]).ravel()
    chances = detail * min(1 + len(detail) // 15, 3) / detail.sum()
    chances += drawn * min(10 * drawn.mean(), _MOST_DRAWN / max(drawn.sum(), _MOST_DRAWN))  # A mere border gets few.
    order = np.lexsort([detail, drawn])
    ends = chances[order].cumsum()
    chosen = order[np.searchsorted(ends, np.arange(0.5, ends[-1]))]
    return SPAN * (chosen // (columns - 1)), SPAN * (chosen % (columns - 1)), 1 / chances[chosen]


def _drawn(cells: Cells) -> Numbers:
    """For each part, the share of some corners between its cells at which the samples have a few levels, far apart."""
    cells = cells[: cells.shape[0] // SPAN * SPAN, : cells.shape[1] // SPAN * SPAN]
    rows = np.concatenate([cells[1:-1:2, :, 48:], cells[2::2, :, :16]], -1)
    near = np.sort(np.concatenate([rows[:, 1:-1:2], rows[:, 2::2]], -1))
    levels = 1 + np.count_nonzero(near[..., 1:] != near[..., :-1], -1)
    drawn = (levels <= 16) & (near[..., -1] - near[..., 0] >= 2 * levels << FRACTION)
    return sliding_window_view(drawn, (3, 3))[::2, ::2].mean((2, 3)).ravel()


def _noisy(cells: Cells, steps: Numbers) -> Numbers:
    """From 0 to 1, how far each step may code noise or a fine pattern: next samples differ as much as further ones."""
    some = cells[1::SPAN, 1::2].reshape(-1, 8, 8).astype(np.float32)
    both = np.stack([some, some.swapaxes(1, 2)])
    near, far = (np.square(both[:, :, gap : gap + 6] - both[:, :, :6]).mean((1, 2, 3)) for gap in (1, 2))
    return np.interp((near / (far + 1)).max(), [0.75, 0.9], [0, 1]) * (steps <= 32 * np.sqrt(near.max()))


def _gains(network: Network, components: Cells, block_sizes: BlockSizes, parts: Parts, steps: Numbers) -> Numbers:
    """The share of the squared error that the filter takes away, at each step."""
    y, x, weights = parts
    count = len(y)
    y = np.repeat(y, _SIDE) + np.arange(len(steps) * _SIDE)[:, None] % _SIDE
    x = np.repeat(x, _SIDE) + np.arange(count * _SIDE) % _SIDE
    # The parts stand side by side, once for each step, scaled so that one call filters them all.
    truth = components[:3, y, x].astype(np.float32, order="C")
    truth *= np.repeat(_TRIAL_STEP / steps, _SIDE).astype(np.float32)[:, None, None]
    shrunk, block_sizes = truth.astype(np.int32), block_sizes[y, x]
    blocks.analyse(shrunk, block_sizes)
    counts = _quantise(shrunk)
    blocks.synthesise(shrunk, block_sizes)
    errors = np.array([shrunk, network.polished(shrunk, block_sizes, counts, _TRIAL_STEP)], np.float32) - truth
    by_cell = np.vecdot(errors, errors).reshape(2, len(truth), len(steps), _SIDE, count, _SIDE)
    before, after = by_cell[:, :, :, 1:-1, :, 1:-1].sum((1, 3, 5)) @ weights  # A part's edges are no picture's.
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
