"""From a JPEG's components to pixels, by the steps that libjpeg takes: clip, stretch, turn to RGB and round."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.syntax.frame import Layout
from blindpress.compiled import inlined, kernel_with
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_zeros, flat

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]

_RUN = 32  # samples at a time
_HALF = 0.5 + 2**-10  # Flat areas often lie just halfway between levels, where the order of a sum must not matter.

_interleave = lanes.shuffler(np.arange(2 * _RUN).reshape(2, _RUN).T)
_fusing = kernel_with(_nrt=False, fastmath={"contract"})


class Planes:
    """The components of a picture of this size. A stretched one fills only the start of its plane."""

    def __init__(self, layout: Layout, height: int, width: int) -> None:
        channels, pitch = len(layout.steps), -(-width // 32) * 32 + _RUN
        self.values = aligned_zeros((channels, -(-height // 32) * 32, pitch), np.float32)  # samples less 128
        self._shape, lines = (height, width, channels), aligned_zeros((5, pitch + 2 * _RUN), np.float32)
        self._arguments = self.values, np.array(layout.frame.stretches), layout.has_luma, lines

    def corners(self, component: int, rows: int, columns: int) -> NDArray[np.int64]:
        """The flat index in `values` at which each block starts."""
        _, height, pitch = self.values.shape
        return (component * height + 8 * np.arange(rows)[:, None]) * pitch + 8 * np.arange(columns)

    def picture(self) -> Pixels:
        _paint(*self._arguments, pixels := np.empty(self._shape, np.uint8))
        return pixels

    def lay_out(self, pixels: NDArray[Any]) -> Pixels:
        """For `squared_error`: (height, channels, pitch), with inks as a JPEG stores them."""
        height, width, channels = self._shape
        rows = np.zeros((height, channels, self.values.shape[2]), np.uint8)
        _separate(pixels, self._arguments[2], rows[..., :width])
        return rows

    def squared_error(self, rows: Pixels) -> float:
        """Of `picture`, against one that was laid out."""
        return _squared_error(*self._arguments, rows, self._shape[1])


@inlined
def _clipped(values: Floats, at: int) -> Any:
    return lanes.clip(lanes.load(values, at, _RUN), -128, 127)


@inlined
def _stretch(values: Floats, stretches: NDArray[np.int64], y: int, height: int, width: int, lines: Floats) -> None:
    """Row `y` of each component at full size. To double is to weigh the nearer sample 3 to 1; other factors repeat."""
    channels, rows, pitch = values.shape
    for n in range(channels):
        down, across = stretches[n, 0], stretches[n, 1]
        smooth = down <= 2 and across <= 2 and (across == 1 or width > 4)
        count, line, between = (width - 1 >> (across >> 1)) + 1, n * lines.shape[1], 4 * lines.shape[1] + _RUN
        near, target = (n * rows + (y >> (down >> 1))) * pitch, line if across == 1 else between
        if smooth and down == 2:
            far = (n * rows + (min(max(y - 1 + 2 * (y & 1), 0), height - 1) >> 1)) * pitch
            for x in range(0, count, _RUN):
                lanes.store(lines, target + x, _clipped(values, near + x) * 0.75 + _clipped(values, far + x) * 0.25)
        else:
            for x in range(0, count, _RUN):
                lanes.store(lines, target + x, _clipped(values, near + x))
        if smooth and across == 2:
            flat(lines)[between - 1], flat(lines)[between + count] = lines[4, _RUN], lines[4, _RUN + count - 1]
            for x in range(0, count, _RUN):
                here = lanes.load(lines, between + x, _RUN) * 0.75
                left, right = lanes.load(lines, between + x - 1, _RUN), lanes.load(lines, between + x + 1, _RUN)
                lanes.store(lines, line + 2 * x, _interleave(here + left * 0.25, here + right * 0.25))
        elif across > 1:
            for x in range(width):
                flat(lines)[line + x] = flat(lines)[between + (x >> (across >> 1))]


@inlined
def _level(samples: Any) -> Any:
    return lanes.clip(lanes.convert(samples, np.int32), 0, 255)


@inlined
def _levels(lines: Floats, x: int, has_luma: bool) -> tuple[Any, Any, Any, Any]:
    """A run of each channel, rounded. Those that the picture lacks mean nothing."""
    pitch, grey = lines.shape[1], 128 + _HALF
    first, last = lanes.load(lines, x, _RUN) + grey, lanes.load(lines, 3 * pitch + x, _RUN) + grey
    blue, red = lanes.load(lines, pitch + x, _RUN), lanes.load(lines, 2 * pitch + x, _RUN)
    if has_luma:
        green = first - blue * 0.344136 - red * 0.714136
        return _level(first + red * 1.402), _level(green), _level(first + blue * 1.772), _level(last)
    return _level(first), _level(blue + grey), _level(red + grey), _level(last)


@inlined
def _inversion(channel: int, channels: int, has_luma: bool) -> int:
    """A JPEG stores inks taken from 255."""
    return 255 * (channels == 4 and (channel == 3 or not has_luma))


@_fusing
def _paint(values: Floats, stretches: NDArray[np.int64], has_luma: bool, lines: Floats, pixels: Pixels) -> None:
    height, width, channels = pixels.shape
    for y in range(height):
        _stretch(values, stretches, y, height, width, lines)
        for x in range(0, width, _RUN):
            for n, levels in enumerate(_levels(lines, x, has_luma)):
                lanes.store(lines, n * lines.shape[1] + x, lanes.convert(levels, np.float32))
        for n in range(channels):
            inversion = _inversion(n, channels, has_luma)
            for x in range(width):
                pixels[y, x, n] = np.int32(lines[n, x]) ^ inversion


@_fusing
def _separate(pixels: NDArray[Any], has_luma: bool, rows: Pixels) -> None:
    height, width, channels = pixels.shape
    for y in range(height):
        for n in range(channels):
            inversion = _inversion(n, channels, has_luma)
            for x in range(width):
                rows[y, n, x] = pixels[y, x, n] ^ inversion


@inlined
def _squares(levels: Any, rows: Pixels, at: int) -> Any:
    difference = levels - lanes.convert(lanes.load(rows, at, _RUN), np.int32)
    return difference * difference


@inlined
def _row_error(lines: Floats, has_luma: bool, channels: int, rows: Pixels, y: int, width: int) -> int:
    """A tile's row can't overflow 32 bits."""
    sums, pitch = lanes.full(np.int32(0), _RUN), rows.shape[2]
    squares = sums
    for x in range(0, width, _RUN):
        sums, at, levels = sums + squares, y * channels * pitch + x, _levels(lines, x, has_luma)
        squares = _squares(levels[0], rows, at)
        if channels > 1:
            squares = squares + _squares(levels[1], rows, at + pitch) + _squares(levels[2], rows, at + 2 * pitch)
        if channels > 3:
            squares = squares + _squares(levels[3], rows, at + 3 * pitch)
    return lanes.total(sums + lanes.where((2 << (width - 1) % _RUN) - 1, squares, 0))


@_fusing
def _squared_error(
    values: Floats, stretches: NDArray[np.int64], has_luma: bool, lines: Floats, rows: Pixels, width: int
) -> float:
    total, (height, channels, _) = 0.0, rows.shape
    for y in range(height):
        _stretch(values, stretches, y, height, width, lines)
        if has_luma and channels == 3:  # The usual case gets a copy with no tests in it.
            total += _row_error(lines, True, 3, rows, y, width)
        else:
            total += _row_error(lines, has_luma, channels, rows, y, width)
    return total
