"""Lanczos resampling, for any depth and any number of channels.

Pillow's takes three times as long on RGB, and has no deep colour.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.compiled import bare_kernel, kernel
from blindpress.imagefiles.frame import Pixels
from blindpress.simd import lanes
from blindpress.simd.memory import flat

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]
Edges = NDArray[np.float64]  # of the new pixels along one side, in old pixels: one more than there are new ones

_LOBES = 3
_CLEAR_WEIGHT = np.float32(1e-3)  # so that a wholly clear area keeps its colours


def resized(pixels: Pixels, rows: Edges, columns: Edges, alpha: int | None = None) -> Pixels:
    """If channel `alpha` is named, it weighs the channels before it, so that hidden colours leave no fringe."""
    height, width, channels = pixels.shape
    (tops, down), (lefts, across) = _filter(rows, height), _filter(columns, width)
    overlap = int((np.searchsorted(tops, tops + down.shape[1]) - np.arange(len(tops))).max())
    kind, out = np.iinfo(pixels.dtype), np.empty((len(tops), len(lefts) * channels), pixels.dtype)
    source = np.ascontiguousarray(pixels).reshape(height, -1)
    _resample(source, channels, alpha or 0, tops, down, overlap, lefts, across, kind.min, kind.max, out)
    return out.reshape(len(tops), len(lefts), channels)


def _filter(edges: Edges, length: int) -> tuple[Ints, Floats]:
    """For each new pixel, the first old one that it reads, and the weights of that and the following ones."""
    centres, stretch = (edges[:-1] + edges[1:]) / 2 - 0.5, max(edges[1] - edges[0], 1)
    taps = min(int(np.ceil(2 * _LOBES * stretch)), length)
    firsts = np.clip(np.ceil(centres - _LOBES * stretch).astype(np.int64), 0, length - taps)
    distances = ((firsts[:, None] + np.arange(taps) - centres[:, None]) / stretch).astype(np.float32)
    weights = np.sinc(distances) * np.sinc(distances / _LOBES) * (np.abs(distances) < _LOBES)
    return firsts, weights / weights.sum(axis=1, keepdims=True)


@kernel
def _resample(
    source: Pixels,
    channels: int,
    alpha: int,
    tops: Ints,
    down: Floats,
    overlap: int,
    lefts: Ints,
    across: Floats,
    low: int,
    high: int,
    out: Pixels,
) -> None:
    """`source` and `out` are (rows, samples). Each old row is read once, and added to the `overlap` or fewer new rows
    that it reaches. A new row is filtered across when it is complete. So only a few rows are ever held as floats.
    """
    length, taps = source.shape[1], down.shape[1]
    line, sums = np.empty(length, np.float32), np.zeros((overlap, length + 4), np.float32)
    new, done = np.empty(out.shape[1] + 4, np.float32), 0
    for y in range(tops[0], tops[-1] + taps):
        old = source[y]
        for x in range(length):
            line[x] = old[x]
        for x in range(0, length if alpha else 0, channels):
            for channel in range(alpha):
                flat(line)[x + channel] *= flat(line)[x + alpha] + _CLEAR_WEIGHT
        for row in range(done, min(done + overlap, len(tops))):
            if tops[row] <= y:
                total, weight = sums[row % overlap], down[row, y - tops[row]]
                for x in range(length):
                    total[x] += weight * line[x]
        while done < len(tops) and tops[done] + taps == y + 1:
            _filter_across(sums[done % overlap], channels, lefts, across, new)
            _store(new, channels, alpha, np.float32(low), np.float32(high), out[done])
            sums[done % overlap] = 0
            done += 1


@bare_kernel
def _filter_across(old: Floats, channels: int, lefts: Ints, weights: Floats, new: Floats) -> None:
    """Four channels at a time. Lanes past a pixel's last channel are overwritten by the next pixel."""
    taps = weights.shape[1]
    for x in range(len(lefts)):
        for channel in range(0, channels, 4):
            total, at = lanes.full(np.float32(0), 4), flat(lefts)[x] * channels + channel
            for tap in range(taps):
                total = total + lanes.load(old, at + tap * channels, 4) * flat(weights)[x * taps + tap]
            lanes.store(new, x * channels + channel, total)


@bare_kernel
def _store(values: Floats, channels: int, alpha: int, low: np.float32, high: np.float32, out: Pixels) -> None:
    for x in range(0, len(out) if alpha else 0, channels):
        inverse = np.float32(1) / max(flat(values)[x + alpha] + _CLEAR_WEIGHT, _CLEAR_WEIGHT)
        for channel in range(alpha):
            flat(values)[x + channel] *= inverse
    for x in range(len(out)):
        out[x] = np.int32(np.rint(min(max(values[x], low), high)))
