"""The post filter: small convolutional networks that take block edges, ringing and blotches out of a shrunk picture.

    picture / 8 -> network -> correction -+
    picture / 4 + that, doubled ----------+-> network -> correction -+
    ...                                                              +-> ... -> picture + correction

It works from coarse scales to fine ones, as multigrid does, so it sees far at little cost. Each network works on
squares of 2 by 2 samples, in units of the quantiser's step, so one filter serves every rate. A layer sees all channels
of its own square, but only some of each neighbour's: that makes room for more layers in the same time.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.models.model import Model
from blindpress.codec.transform.blocks import BlockSizes
from blindpress.compiled import bare_kernel, kernel
from blindpress.errors import ModelError
from blindpress.simd import WIDE_BYTES, lanes
from blindpress.simd.memory import aligned, aligned_copy, flat

Floats = NDArray[np.float32]  # A layer's values are (groups, squares, 16): channels come in groups of 16.

RUN = 8 if WIDE_BYTES >= 256 else 4  # squares at a time: the largest power of two that fits in the registers
_LANES = 16 * RUN
_MOST_LAYERS = 12
_MOST_TAPS = 64
_STRIP = 64  # rows of squares at a time
LOWEST, HIGHEST = -1.0, 30.0  # of a hidden layer's values
UNIT = 0.2  # of a network's inputs and outputs, in steps


class Hints(NamedTuple):
    """What the filter is told of a tile's coding."""

    block_sizes: BlockSizes
    counts: NDArray[np.uint8]  # (1 or 2, rows, columns): the significant coefficients in each cell, by component
    step: float  # the quantiser's, in the picture's units
    masking: Floats  # (rows, columns): each cell's factor on that


@dataclass(frozen=True)
class Layer:
    taps: NDArray[np.int8]  # (taps, 3): down and across, from 0 to 2, and which eight channels
    weights: Floats  # (groups, taps, 8, 16)
    biases: Floats  # (groups, 16)

    def offsets(self, squares: int, pitch: int) -> NDArray[np.int64]:
        """Of each tap, in values laid out with this many squares in a group and in a row."""
        down, across, eight = self.taps.astype(np.int64).T
        return 16 * (eight // 2 * squares + down * pitch + across) + 8 * (eight % 2)


class Step(NamedTuple):
    """A layer's work on one strip."""

    offsets: NDArray[np.int64]
    squares: int  # that it makes
    lowest: float


@dataclass(frozen=True)
class Network:
    """The filter's work at one scale."""

    layers: list[Layer]

    @classmethod
    def of(cls, model: Model, prefix: str) -> Self:
        layers: list[Layer] = []
        while len(layers) < _MOST_LAYERS and f"{(name := f'{prefix}.{len(layers)}')}.taps" in model.arrays:
            taps = model.array(f"{name}.taps", np.int8, None, 3)
            biases = model.array(f"{name}.biases", np.float32, None, 16)
            weights = model.array(f"{name}.weights", np.float32, len(biases), len(taps), 8, 16)
            eights = 2 * len(layers[-1].biases) if layers else 2
            if len(taps) > _MOST_TAPS or len(biases) > 4 or taps.min() < 0 or (taps >= [3, 3, eights]).any():
                raise ModelError("the model's filter is malformed", "use a model that blindpress train wrote")
            layers.append(Layer(taps, aligned_copy(weights), np.array(biases)))
        return cls(layers)

    def arrays(self, prefix: str) -> dict[str, NDArray[np.generic]]:
        """For a model."""
        return {f"{prefix}.{n}.{k}": array for n, layer in enumerate(self.layers) for k, array in vars(layer).items()}

    def add_correction(self, planes: Floats, hints: Hints, halvings: int, correction: Floats) -> None:
        """For up to three components of a picture whose sides were halved this many times."""
        reach, unit = len(self.layers), UNIT * hints.step / 2**halvings
        if not reach:
            return
        rows, pitch = -(-planes.shape[1] // 2), -(-planes.shape[2] // 2) + 2 * reach
        squares = (min(rows, _STRIP) + 2 * reach) * pitch + 2 * RUN
        values = aligned((2, max(len(layer.biases) for layer in self.layers), squares, 16), np.float32)
        offsets = [layer.offsets(squares, pitch) for layer in self.layers]
        for top in range(0, rows, _STRIP):
            height = min(rows - top, _STRIP)
            describe(planes, hints, halvings, 1 / unit, top - reach, -reach, height + 2 * reach, pitch, values[0])
            steps = []
            for n in range(reach):
                left = reach - n - 1
                count = (height + 2 * left) * pitch - 2 * n - 2
                steps.append(Step(offsets[n], count, LOWEST if left else -HIGHEST))
            add_squares(self.run(values, (height + 2 * reach) * pitch, steps), unit, top, height, pitch, correction)

    def run(self, values: Floats, count: int, steps: list[Step]) -> Floats:
        """The last layer's output. `values` is two buffers, of which the first has `count` squares of input."""
        given, made = values
        for layer, step in zip(self.layers, steps, strict=True):
            convolve(given, step.offsets, layer.weights, layer.biases, step.squares, step.lowest, made)
            given, made = made, given
        return given


@dataclass(frozen=True)
class PostFilter:
    networks: list[Network]  # for full size, a half, a quarter and an eighth

    @classmethod
    def of(cls, model: Model, name: str) -> Self:
        return cls([Network.of(model, f"{name}.filter{halvings}") for halvings in range(4)])

    def arrays(self, name: str) -> dict[str, NDArray[np.generic]]:
        """For a model."""
        return {k: v for n, each in enumerate(self.networks) for k, v in each.arrays(f"{name}.filter{n}").items()}

    def correction(self, planes: Floats, hints: Hints) -> Floats:
        """What to add to these (components, height, width), of which there are at most three."""
        pyramid = [np.ascontiguousarray(planes)]
        while len(pyramid) < len(self.networks):
            pyramid.append(halved(pyramid[-1]))
        correction = np.zeros_like(pyramid[-1])
        for halvings, picture in reversed(list(enumerate(pyramid))):
            if correction.shape != picture.shape:
                correction = doubled(correction, *picture.shape[1:])
            self.networks[halvings].add_correction(picture + correction, hints, halvings, correction)
        return correction


@kernel
def halved(planes: Floats) -> Floats:
    """The mean of each square. An odd side repeats its end."""
    count, height, width = planes.shape
    result = np.empty((count, height + 1 >> 1, width + 1 >> 1), np.float32)
    for n in range(count):
        for y in range(result.shape[1]):
            upper, lower, row = planes[n, 2 * y], planes[n, min(2 * y + 1, height - 1)], result[n, y]
            row[-1] = np.float32(0.5) * (upper[-1] + lower[-1])
            for x in range(width >> 1):
                row[x] = np.float32(0.25) * (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])
    return result


@kernel
def doubled(planes: Floats, height: int, width: int) -> Floats:
    """By bilinear interpolation."""
    count, rows, columns = planes.shape
    result, line = np.empty((count, height, width), np.float32), np.empty(columns + 2, np.float32)
    near, far = np.float32(0.75), np.float32(0.25)
    for n in range(count):
        for y in range(height):
            own, other, row = (
                planes[n, y >> 1],
                planes[n, min(max(y - 1 + 2 * (y & 1), 0) >> 1, rows - 1)],
                result[n, y],
            )
            for x in range(columns):
                line[x + 1] = near * own[x] + far * other[x]
            line[0], line[-1] = line[1], line[-2]
            row[-1] = near * line[-2] + far * line[-3]
            for x in range(width >> 1):
                row[2 * x], row[2 * x + 1] = near * line[x + 1] + far * line[x], near * line[x + 1] + far * line[x + 2]
    return result


@bare_kernel
def describe(
    planes: Floats, hints: Hints, halvings: int, scale: float,
    top: int, left: int, height: int, width: int, values: Floats,
) -> None:  # fmt: skip
    """The first layer's input: a square's 12 samples, the masking where blocks start, and its cell's counts."""
    (count, rows, columns), out, factor = planes.shape, flat(values), np.float32(scale)
    for row in range(height):
        y = min(max(2 * (top + row), 0), rows - 1 & -2)
        below = columns * (y + 1 < rows)
        for column in range(width):
            x, at = min(max(2 * (left + column), 0), columns - 1 & -2), 16 * (row * width + column)
            lanes.store(values, at, lanes.full(np.float32(0), 16))
            for n in range(count):
                first, right = (n * rows + y) * columns + x, x + 1 < columns
                for k, offset in enumerate((0, 0 + right, below, below + right)):
                    out[at + 4 * n + k] = flat(planes)[first + offset] * factor
            cell = (y << halvings >> 3) * hints.block_sizes.shape[1] + (x << halvings >> 3)
            size, masking = flat(hints.block_sizes)[cell], flat(hints.masking)[cell]
            out[at + 12] = masking * (x << halvings & (4 << (size & 3)) - 1 == 0)
            out[at + 13] = masking * (y << halvings & (4 << (size >> 2 & 3)) - 1 == 0)
            for n in range(len(hints.counts)):
                out[at + 14 + n] = np.sqrt(np.float32(flat(hints.counts)[n * hints.block_sizes.size + cell])) / 2


@bare_kernel
def convolve(
    given: Floats, offsets: NDArray[np.int64], weights: Floats, biases: Floats, count: int, lowest: float, made: Floats
) -> None:
    """The first `count` squares of a layer, and up to RUN more that mean nothing."""
    for start in range(0, 16 * count, _LANES):
        for group in range(len(biases)):
            at = group * made.shape[1] * 16 + start
            for square in range(RUN):
                lanes.store(made, at + 16 * square, lanes.load(biases, 16 * group, 16))
            sums = lanes.load(made, at, _LANES)
            for tap in range(len(offsets)):
                row = 128 * (group * len(offsets) + tap)
                sums = lanes.add_product(sums, given, start + flat(offsets)[tap], weights, row, 16, 1, 16)
            lanes.store(made, at, lanes.clip(sums, lowest, HIGHEST))


@bare_kernel
def add_squares(values: Floats, unit: float, top: int, height: int, pitch: int, planes: Floats) -> None:
    """Add the last layer's first 12 channels, times `unit`, to their samples."""
    count, rows, columns = planes.shape
    for y in range(2 * top, min(2 * (top + height), rows)):
        for n in range(count):
            first, row = 16 * ((y >> 1) - top) * pitch + 4 * n + 2 * (y & 1), (n * rows + y) * columns
            for x in range(columns):
                flat(planes)[row + x] += flat(values)[first + 8 * (x & -2) + (x & 1)] * np.float32(unit)
