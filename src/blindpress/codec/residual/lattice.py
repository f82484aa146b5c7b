"""A tile as planes that are split into four phases: the even or odd columns of the even or odd rows."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.simd.memory import aligned_zeros

Pixels = NDArray[np.integer[Any]]  # (height, width, channels), with any strides
Shorts = NDArray[np.int16]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Term = tuple[int, int, int]  # a plane's number, and a row and a column from the square in hand

RUN = 64  # samples of a phase that are predicted at a time
PHASES = ((0, 0), (1, 1), (0, 1), (1, 0))  # the parity of the row and of the column
LAGS = (0, 1, 1, 2)  # rows by which each phase follows the first, where all are coded in one sweep
GATE_BITS = 4
_MARGIN = 2  # around a phase, in its own samples
_ROW_GAP = 16  # holds the margins, and keeps rows aligned

# Planes with a value for each square of 2 by 2 samples. The last three are the gates.
ZERO, FULL, ACTIVITY, BUSY, STRAIGHT, DIAGONAL, _SHARED = range(7)
# Planes that each phase of each channel has. Only an encoder fills the last.
ESTIMATE, RESIDUAL, BASE, MISS, TRUTH, _KINDS = range(6)


def group_of(channel: int, channels: int) -> range:
    """Channels are predicted from each other in threes. Those that are left over stand alone."""
    first = channel - channel % 3
    return range(first, first + 3) if first + 3 <= channels else range(channel, channel + 1)


def term(kind: int, channel: int, channels: int, y: int, x: int) -> Term:
    """Of the sample that is `y` rows and `x` columns from the first in a square."""
    return _SHARED + 4 * (kind * channels + channel) + 2 * (y & 1) + (x & 1), y >> 1, x >> 1


def offsets_of(terms: Any, rows: int, pitch: int) -> Longs:
    """Where in `Lattice.flat` these terms lie, for the first square."""
    strides = np.array([(rows + 2 * _MARGIN) * pitch, pitch, 1], np.int64)
    return np.asarray(terms, np.int64) @ strides + _MARGIN * (pitch + 1)


@lru_cache(maxsize=64)
def rows_in_order(height: int, width: int, by_phase: bool) -> Longs:
    """(rows, 3): the phase, number and length of each row that is coded.

    One phase after another makes a cut look even. One sweep for all of them is quicker, since it stays in the cache.
    """
    sizes = [((height + 1 - y) // 2, (width + 1 - x) // 2) for y, x in PHASES]
    rows = [(phase, y, length) for phase, (count, length) in enumerate(sizes) for y in range(count) if length]
    return np.array(rows if by_phase else sorted(rows, key=lambda row: row[1] + LAGS[row[0]]), np.int64)


class Lattice:
    """All planes, in one array of int16, where sums wrap around. Unsigned 16-bit samples are held less 32768."""

    def __init__(self, base: Pixels) -> None:
        self.height, self.width, self.channels = base.shape
        self.dtype, self.bits = base.dtype, 8 * base.itemsize
        self.lowest = -32768 if self.bits == 16 else int(np.iinfo(base.dtype).min)
        self.rows, self.runs = -(-self.height // 2), -(-self.width // (2 * RUN))
        self.pitch = RUN * self.runs + _ROW_GAP
        self._sources = [1, 0, *range(2, self.channels)] if self.channels > 2 else range(self.channels)  # green first
        rows = self.rows + 2 * _MARGIN
        shape = _SHARED + 4 * _KINDS * self.channels, rows, self.pitch
        self.flat = aligned_zeros((math.prod(shape) + _ROW_GAP,), np.int16)[_ROW_GAP - _MARGIN : -_MARGIN]
        self._shared = self.flat.reshape(shape)[:_SHARED]
        self._planes = self.flat.reshape(shape)[_SHARED:].reshape(_KINDS, self.channels, 2, 2, rows, self.pitch)

        below, right = 2 * (rows - _MARGIN) - self.height, 2 * (self.pitch - _MARGIN) - self.width
        padded = np.pad(self._signed(base), [(2 * _MARGIN, below), (2 * _MARGIN, right), (0, 0)], "edge")
        estimates = self._planes[ESTIMATE]
        for channel, source in enumerate(self._sources):
            estimates[channel] = padded.reshape(rows, 2, self.pitch, 2, -1)[..., source].transpose(1, 3, 0, 2)
            first = group_of(channel, self.channels).start
            np.subtract(estimates[channel], estimates[first] if channel > first else 0, self._planes[BASE, channel])
        self._describe_base()

    def set_truth(self, pixels: Pixels) -> None:
        """Outside the tile the truth is the base, so that no error is counted there."""
        self._planes[TRUTH] = self._planes[ESTIMATE]
        signed = self._signed(pixels)
        for channel, source in enumerate(self._sources):
            for y, x in PHASES:
                self._inside(TRUTH, channel, y, x)[...] = signed[y::2, x::2, source]

    def true_limits(self, channel: int) -> tuple[int, int]:
        phases = [samples for phase in PHASES if (samples := self._inside(TRUTH, channel, *phase)).size]
        return int(min(samples.min() for samples in phases)), int(max(samples.max() for samples in phases))

    def limit(self, channel: int, lowest: int, highest: int) -> None:
        """Keep the base within these, before any pass."""
        for phase in PHASES:
            estimates = self._inside(ESTIMATE, channel, *phase)
            if estimates.size and not lowest <= estimates.min() <= estimates.max() <= highest:
                kept = np.minimum(np.maximum(estimates, lowest), highest)
                np.subtract(kept, estimates, self._inside(RESIDUAL, channel, *phase))
                estimates[...] = kept

    def picture(self) -> Pixels:
        pixels = np.empty((self.height, self.width, self.channels), self.dtype)
        for channel, target in enumerate(self._sources):
            for y, x in PHASES:
                pixels[y::2, x::2, target] = self._inside(ESTIMATE, channel, y, x)
        return self._signed(pixels).view(self.dtype)

    def _inside(self, kind: int, channel: int, y: int, x: int) -> Shorts:
        rows, columns = (self.height + 1 - y) // 2, (self.width + 1 - x) // 2
        return self._planes[kind, channel, y, x, _MARGIN : _MARGIN + rows, _MARGIN : _MARGIN + columns]

    def _signed(self, pixels: Pixels) -> Pixels:
        return (pixels ^ 32768).view(np.int16) if self.dtype == np.uint16 else pixels

    def _describe_base(self) -> None:
        """How busy the first channel is around each square, and which way its edges run."""
        columns = -(-self.width // 2)
        wide = np.int16 if self.bits == 8 else np.int32  # holds any window's sum
        phases = self._planes[BASE, 0].astype(wide, copy=False)

        def at(y: int, x: int) -> Ints:
            """For the squares of the tile, and one more row and column."""
            top, left = _MARGIN + (y >> 1), _MARGIN + (x >> 1)
            return phases[y & 1, x & 1, top : top + self.rows + 1, left : left + columns + 1]

        def window(down: int, across: int, curved: bool) -> Ints:
            """The size of the slope or the curvature in this direction, summed over the 4 by 4 samples around."""
            sums = np.zeros_like(at(0, 0))
            for y, x in (-1, -1), (-1, 0), (0, -1), (0, 0):
                ahead, behind = at(y + down, x + across), at(y - down, x - across)
                sums += np.abs(ahead + behind - 2 * at(y, x) if curved else ahead - behind)
            sums = sums[1:] + sums[:-1]
            return (sums[:, 1:] + sums[:, :-1]).astype(np.int32)

        def contrast(first: Ints, second: Ints | int) -> Ints:
            return (first - second << GATE_BITS) // (first + second + 32)

        activity = window(0, 1, True) + window(1, 0, True)
        planes = self._shared[:, _MARGIN:-_MARGIN, _MARGIN : _MARGIN + columns]
        planes[FULL] = 32767
        planes[ACTIVITY] = np.minimum(activity >> 3, 32767)
        planes[BUSY] = contrast(activity, int(activity.sum(dtype=np.int64)) // activity.size)
        if self.channels % 3:  # Only a channel that stands alone uses these.
            planes[STRAIGHT] = contrast(window(0, 1, False), window(1, 0, False))
            planes[DIAGONAL] = contrast(window(1, 1, False), window(1, -1, False))
