"""From planes of components to samples, by libjpeg's steps: clip, upsample, convert the colours, round."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.transform.colour import Pixels
from blindpress.compiled import inlined, kernel_with
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_zeros, flat

Floats = NDArray[np.float32]
Stretches = NDArray[np.int64]  # (components, 2): how many pixels, down and across, a sample of each covers

_RUN = 32  # samples at a time
_interleave = lanes.shuffler(np.arange(2 * _RUN).reshape(2, _RUN).T)
_fusing = kernel_with(_nrt=False, fastmath={"contract"})


class Colours(NamedTuple):
    """A pixel is `matrix` times its components, which are first clipped to `low` and `high`, plus `offsets`."""

    matrix: Floats
    offsets: Floats
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Planes:
    """The components of a picture of this size. A subsampled one fills only the start of its plane."""

    values: Floats  # from `blank`
    height: int
    width: int
    stretches: Stretches
    colours: Colours

    @staticmethod
    def blank(components: int, height: int, width: int) -> Floats:
        """With room for whole blocks, and for a vector that starts at any sample."""
        return aligned_zeros((components, -(-height // 32) * 32, -(-width // 32) * 32 + _RUN), np.float32)

    def paint(self, pixels: Pixels) -> None:
        _paint(*self._arguments(pixels), pixels)

    def upsampled(self) -> "Planes":
        """The same picture, with every component at full size."""
        if self.stretches.max() == 1:
            return self
        values = self.blank(len(self.values), self.height, self.width)
        _upsample(self.values, self.stretches, self.colours, self._lines(), self.height, self.width, values)
        return replace(self, values=values, stretches=np.ones_like(self.stretches))

    def by_rows(self, pixels: Pixels) -> Pixels:
        """A picture as `squared_error` takes it: (height, channels, pitch)."""
        rows = np.zeros((self.height, len(self.values), self.values.shape[2]), pixels.dtype)
        rows[..., : self.width] = pixels.swapaxes(1, 2)
        return rows

    def squared_error(self, rows: Pixels, tolerance: float, painted: Pixels | None = None) -> float:
        """The most that `paint` can leave against a picture, if its sums are within `tolerance` of these.

        On the way it paints into `painted`, which is laid out as `rows` is.
        """
        painted = rows[:0] if painted is None else painted
        return _squared_error(*self._arguments(rows), rows, self.width, tolerance, painted)

    def _arguments(self, like: Pixels) -> tuple[Floats, Stretches, Colours, Floats, float, float]:
        limits = np.iinfo(like.dtype)
        return self.values, self.stretches, self.colours, self._lines(), float(limits.min), float(limits.max)

    def _lines(self) -> Floats:
        """A row of each component, and a spare one."""
        return np.zeros((len(self.values) + 1, self.values.shape[2] + 2 * _RUN), np.float32)


@inlined
def _clipped(values: Floats, at: int, colours: Colours) -> Any:
    return lanes.clip(lanes.load(values, at, _RUN), colours.low, colours.high)


@_fusing
def _load_row(
    values: Floats, stretches: Stretches, colours: Colours, y: int, height: int, width: int, lines: Floats
) -> None:
    """Row `y` of each component at full size. To double is to weigh the nearer sample 3 to 1; other factors repeat."""
    channels, rows, pitch = values.shape
    spare = channels * lines.shape[1] + _RUN
    for n in range(channels):
        down, across = stretches[n, 0], stretches[n, 1]
        smooth = down <= 2 and across <= 2 and (across == 1 or width > 4)
        count, line = (width - 1 >> (across >> 1)) + 1, n * lines.shape[1]
        near, target = (n * rows + (y >> (down >> 1))) * pitch, line if across == 1 else spare
        if smooth and down == 2:
            far = (n * rows + (min(max(y - 1 + 2 * (y & 1), 0), height - 1) >> 1)) * pitch
            for x in range(0, count, _RUN):
                mixed = _clipped(values, near + x, colours) * 0.75 + _clipped(values, far + x, colours) * 0.25
                lanes.store(lines, target + x, mixed)
        else:
            for x in range(0, count, _RUN):
                lanes.store(lines, target + x, _clipped(values, near + x, colours))
        if smooth and across == 2:
            flat(lines)[spare - 1], flat(lines)[spare + count] = flat(lines)[spare], flat(lines)[spare + count - 1]
            for x in range(0, count, _RUN):
                here = lanes.load(lines, spare + x, _RUN) * 0.75
                left, right = lanes.load(lines, spare + x - 1, _RUN), lanes.load(lines, spare + x + 1, _RUN)
                lanes.store(lines, line + 2 * x, _interleave(here + left * 0.25, here + right * 0.25))
        elif across > 1:
            for x in range(width):
                flat(lines)[line + x] = flat(lines)[spare + (x >> (across >> 1))]


@inlined
def _channel(lines: Floats, colours: Colours, channels: int, n: int, x: int, lowest: float, highest: float) -> Any:
    """A run of channel `n`, clipped but not rounded."""
    sums = lanes.full(flat(colours.offsets)[n], _RUN)
    for k in range(channels):
        sums = sums + lanes.load(lines, k * lines.shape[1] + x, _RUN) * flat(colours.matrix)[n * channels + k]
    return lanes.clip(sums, lowest, highest)


@_fusing
def _paint(
    values: Floats, stretches: Stretches, colours: Colours, lines: Floats, lowest: float, highest: float, pixels: Pixels
) -> None:
    height, width, channels = pixels.shape
    spare = channels * lines.shape[1]
    for y in range(height):
        _load_row(values, stretches, colours, y, height, width, lines)
        for n in range(channels):
            for x in range(0, width, _RUN):
                levels = _channel(lines, colours, channels, n, x, lowest, highest)
                lanes.store(lines, spare + x, lanes.floor(levels + 0.5))
            row = pixels[y, :, n]
            for x in range(width):
                row[x] = np.int32(flat(lines)[spare + x])


@_fusing
def _upsample(
    values: Floats, stretches: Stretches, colours: Colours, lines: Floats, height: int, width: int, full: Floats
) -> None:
    for y in range(height):
        _load_row(values, stretches, colours, y, height, width, lines)
        for n in range(len(values)):
            for x in range(0, width, _RUN):
                run = lanes.load(lines, n * lines.shape[1] + x, _RUN)
                lanes.store(full, (n * full.shape[1] + y) * full.shape[2] + x, run)


@inlined
def _row_error(
    lines: Floats, colours: Colours, channels: int, lowest: float, highest: float,
    rows: Pixels, y: int, width: int, half: float, painted: Pixels,
) -> float:  # fmt: skip
    total = 0.0
    for n in range(channels):
        sums = errors = lanes.full(np.float32(0), _RUN)
        for x in range(0, width, _RUN):
            sums = sums + errors * errors
            at = (y * channels + n) * rows.shape[2] + x
            truth = lanes.convert(lanes.load(rows, at, _RUN), np.int32)
            levels = _channel(lines, colours, channels, n, x, lowest, highest)
            if len(painted):
                rounded = lanes.convert(lanes.floor(levels + 0.5), np.int32)
                lanes.store(painted, at, lanes.convert(rounded, painted.dtype.type))
            errors = lanes.floor(abs(levels - lanes.convert(truth, np.float32)) + half)
        total += lanes.total(sums + lanes.where((2 << (width - 1) % _RUN) - 1, errors * errors, 0))
    return total


@_fusing
def _squared_error(
    values: Floats, stretches: Stretches, colours: Colours, lines: Floats, lowest: float, highest: float,
    rows: Pixels, width: int, tolerance: float, painted: Pixels,
) -> float:  # fmt: skip
    total, (height, channels, _) = 0.0, rows.shape
    for y in range(height):
        _load_row(values, stretches, colours, y, height, width, lines)
        if channels == 3:  # The usual case gets a copy whose inner loop is unrolled.
            total += _row_error(lines, colours, 3, lowest, highest, rows, y, width, 0.5 + tolerance, painted)
        else:
            total += _row_error(lines, colours, channels, lowest, highest, rows, y, width, 0.5 + tolerance, painted)
    return total
