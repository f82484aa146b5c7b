"""From estimates of a JPEG's coefficients to a picture, by the steps that libjpeg takes."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import blocks
from blindpress.codec.jpeg.transform import Transform
from blindpress.compiled import bare_kernel, inlined, kernel_with
from blindpress.simd import lanes
from blindpress.simd.memory import flat

Floats = NDArray[np.float32]
Plane = NDArray[np.int16]  # one component's samples, in steps of 1 / _FINE
Pixels = NDArray[np.uint8]

_FINE = 16
_DCT = np.stack([blocks.matrix_of(1).T, blocks.matrix_of(1)]).astype(np.float32).ravel()


class Canvas:
    """Draws one tile from `estimates`. Whoever changes a cell of them marks it `stale`, and may then draw again."""

    def __init__(self, transform: Transform, estimates: NDArray[np.int32]) -> None:
        frame, channels = transform.layout.frame, len(transform.steps)
        self.estimates, self.stale = estimates, np.ones((len(estimates), 1), np.uint8)
        self._transform, self._stretches = transform, np.array(frame.stretches)
        planes = [np.empty((8 * rows, 8 * columns), np.int16) for rows, columns in frame.grids]
        scales = (_FINE * transform.steps / 2.0**transform.field.lowest).astype(np.float32)
        steps = (_FINE * transform.steps).astype(np.float32)
        drawn = [np.zeros((*grid, 3), np.int32) for grid in frame.grids]
        self._components = list(
            zip(frame.split(estimates), frame.split(self.stale), drawn, scales, steps, planes, strict=True)
        )
        self._planes = (*planes, *planes[:1] * (4 - channels))  # One type for any number, so one compilation.
        self._work = np.empty(64, np.float32), np.empty(64, np.int16)
        self._lines = np.zeros((channels + 1, frame.width + 8), np.float32)
        self._pixels = np.empty((frame.height, frame.width, channels), np.uint8)

    def draw(self) -> Pixels:
        """The same array each time."""
        for n, (cells, stale, drawn, scale, steps, plane) in enumerate(self._components):
            if stale.any():
                _draw_blocks(cells, stale, drawn, scale, steps, plane, self._transform.foretold(cells, n), *self._work)
        _paint(self._planes, self._stretches, self._transform.layout.has_luma, self._lines, self._pixels)
        return self._pixels


def draw_means(transform: Transform, estimates: NDArray[np.int32]) -> Pixels:
    """A pixel for each 8 by 8 of the tile."""
    frame, channels = transform.layout.frame, len(transform.steps)
    means = (
        transform.foretold(cells, n)[..., 0] * transform.steps[n, 0] for n, cells in enumerate(frame.split(estimates))
    )
    planes = [(_FINE * (mean / 8 + 128).clip(0, 255)).astype(np.int16) for mean in means]
    pixels = np.empty((-(-frame.height // 8), -(-frame.width // 8), channels), np.uint8)
    lines = np.zeros((channels + 1, frame.width + 8), np.float32)
    _paint((*planes, *planes[:1] * (4 - channels)), np.array(frame.stretches), transform.layout.has_luma, lines, pixels)
    return pixels


@bare_kernel
def _draw_blocks(
    cells: NDArray[np.int32],
    stale: NDArray[np.uint8],
    drawn: NDArray[np.int32],
    scale: Floats,
    steps: Floats,
    plane: Plane,
    foretold: NDArray[np.int32],
    work: Floats,
    done: Plane,
) -> None:
    """The blocks that are stale, or for which something else is `foretold` than was last `drawn`."""
    rows, columns = cells.shape[:2]
    for y in range(rows):
        for x in range(columns):
            mean, across, down = foretold[y, x, 0], foretold[y, x, 1], foretold[y, x, 2]
            if not stale[y, x, 0] | (drawn[y, x, 0] ^ mean) | (drawn[y, x, 1] ^ across) | (drawn[y, x, 2] ^ down):
                continue
            stale[y, x, 0], drawn[y, x, 0], drawn[y, x, 1], drawn[y, x, 2] = 0, mean, across, down
            first = 64 * (y * columns + x)
            given = lanes.convert(lanes.load(cells, first, 64), np.float32) * lanes.load(scale, 0, 64)
            given = lanes.where(~(1 << 1), given, flat(cells)[first + 1] * scale[1] + across * steps[1])
            given = lanes.where(~(1 << 8), given, flat(cells)[first + 8] * scale[8] + down * steps[8])
            lanes.store(work, 0, lanes.where(~1, given, 0))
            lanes.store(work, 0, lanes.add_product(lanes.full(np.float32(0), 64), _DCT, 0, work, 0, 8, 1, 8))
            level = lanes.full(np.float32(mean * steps[0] / 8 + 128 * _FINE + 0.5), 64)
            samples = lanes.add_product(level, work, 0, _DCT, 64, 8, 1, 8)
            lanes.store(done, 0, lanes.convert(lanes.minimum(lanes.maximum(samples, 0), 255 * _FINE), np.int16))
            for row in range(8):
                lanes.store(plane, 8 * ((8 * y + row) * columns + x), lanes.load(done, 8 * row, 8))


@inlined
def _stretch(
    plane: Plane, down: int, across: int, y: int, height: int, width: int, between: Floats, line: Floats
) -> None:
    """Row `y` of a component at full size. To double is to weigh the nearer sample 3 to 1; other factors repeat."""
    smooth, count = down <= 2 and across <= 2 and (across == 1 or width > 4), -(-width // across)
    near = plane[y // down]
    far = plane[min(max(y - 1 + 2 * (y & 1), 0), height - 1) >> 1] if smooth and down == 2 else near
    target = line if across == 1 else between[1:]
    for x in range(count):
        target[x] = (np.float32(3) * np.float32(near[x]) + np.float32(far[x])) * np.float32(0.25 / _FINE)
    if across == 2 and smooth:
        between[0], between[count + 1] = between[1], between[count]
        for x in range(count):
            line[2 * x] = np.float32(0.75) * between[x + 1] + np.float32(0.25) * between[x]
            line[2 * x + 1] = np.float32(0.75) * between[x + 1] + np.float32(0.25) * between[x + 2]
    elif across > 1:
        for x in range(width):
            line[x] = target[x // across]


@inlined
def _byte(value: np.float32) -> np.int32:
    return np.int32(min(max(value, np.float32(0)), np.float32(255)) + np.float32(0.5))


@kernel_with(_nrt=False, fastmath={"nnan", "nsz", "contract"})
def _paint(
    planes: tuple[Plane, ...], stretches: NDArray[np.int64], has_luma: bool, lines: Floats, pixels: Pixels
) -> None:
    height, width, channels = pixels.shape
    for y in range(height):
        for n in range(channels):
            _stretch(planes[n], stretches[n, 0], stretches[n, 1], y, height, width, lines[channels], lines[n])
        if has_luma:
            first, second, third = lines[0], lines[1], lines[2]
            for x in range(width):
                luma, blue, red = first[x], second[x] - np.float32(128), third[x] - np.float32(128)
                first[x] = luma + np.float32(1.402) * red
                second[x] = luma - np.float32(0.344136) * blue - np.float32(0.714136) * red
                third[x] = luma + np.float32(1.772) * blue
        row = pixels[y]
        if channels == 3:  # A constant stride vectorises.
            for x in range(width):
                row[x, 0], row[x, 1], row[x, 2] = _byte(lines[0, x]), _byte(lines[1, x]), _byte(lines[2, x])
        else:
            for n in range(channels):
                inverted = 255 * (channels == 4 and (n == 3 or not has_luma))  # as a JPEG stores inks
                for x in range(width):
                    row[x, n] = _byte(lines[n, x]) ^ inverted
