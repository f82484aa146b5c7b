"""A small convolutional network that takes block edges and ringing out of a shrunk picture.

It works on squares of 2 by 2 samples, in units of the quantiser's step, so one network serves every rate. A layer sees
all channels of its own square, but only some of each neighbour's: that makes room for more layers in the same time.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.models.model import Model
from blindpress.codec.transform.blocks import BlockSizes, Cells
from blindpress.compiled import bare_kernel
from blindpress.errors import ModelError
from blindpress.simd import lanes
from blindpress.simd.emitting import WIDE_BYTES
from blindpress.simd.memory import aligned, aligned_copy, flat

Floats = NDArray[np.float32]  # A layer's values are (blocks, squares, 16): channels come in blocks of 16.

RUN = 8 if WIDE_BYTES >= 256 else 4  # squares at a time: the largest power of two that fits in the registers
_LANES = 16 * RUN
_MOST_LAYERS = 12
_MOST_TAPS = 64
_STRIP = 64  # rows of squares at a time
LOWEST, HIGHEST = -1.0, 30.0  # of a hidden layer's values
UNIT = 0.2  # of the network's inputs and outputs, in steps

# From four squares side by side, two rows of a cell of each component.
_first, _second, _third = map(lanes.shuffler, np.arange(64).reshape(4, 4, 2, 2).transpose(1, 2, 0, 3)[:3])


@dataclass(frozen=True)
class Layer:
    taps: NDArray[np.int8]  # (taps, 3): down and across, from 0 to 2, and which eight channels
    weights: Floats  # (blocks, taps, 8, 16)
    biases: Floats  # (blocks, 16)

    def offsets(self, squares: int, pitch: int) -> NDArray[np.int64]:
        """Of each tap, in values laid out with this many squares in a block and in a row."""
        down, across, eight = self.taps.astype(np.int64).T
        return 16 * (eight // 2 * squares + down * pitch + across) + 8 * (eight % 2)


@dataclass(frozen=True)
class Network:
    layers: list[Layer]

    @classmethod
    def of(cls, model: Model) -> Self:
        layers: list[Layer] = []
        while len(layers) < _MOST_LAYERS and f"{(name := f'filter.{len(layers)}')}.taps" in model.arrays:
            taps, biases = (
                model.array(f"{name}.taps", np.int8, None, 3),
                model.array(f"{name}.biases", np.float32, None, 16),
            )
            weights = model.array(f"{name}.weights", np.float32, len(biases), len(taps), 8, 16)
            eights = 2 * len(layers[-1].biases) if layers else 2
            if len(taps) > _MOST_TAPS or len(biases) > 4 or taps.min() < 0 or (taps >= [3, 3, eights]).any():
                raise ModelError("the model's filter is malformed", "use a model that blindpress train wrote")
            layers.append(Layer(taps, aligned_copy(weights), np.array(biases)))
        return cls(layers)

    def arrays(self) -> dict[str, NDArray[np.generic]]:
        """For a model."""
        return {
            f"filter.{n}.{name}": array for n, layer in enumerate(self.layers) for name, array in vars(layer).items()
        }

    def polished(self, components: Cells, block_sizes: BlockSizes, counts: NDArray[np.uint8], step: float) -> Cells:
        """The first three components, filtered. `counts` is the number of significant positions in each cell."""
        result, reach = components[:3].copy(), len(self.layers)
        if not reach:
            return result
        rows, pitch = 4 * block_sizes.shape[0], 4 * block_sizes.shape[1] + 2 * reach
        squares = (min(rows, _STRIP) + 2 * reach) * pitch + 2 * RUN
        given, made = aligned((2, max(len(layer.biases) for layer in self.layers), squares, 16), np.dtype(np.float32))
        offsets = [layer.offsets(squares, pitch) for layer in self.layers]
        for top in range(0, rows, _STRIP):
            height = min(rows - top, _STRIP)
            describe(
                components,
                block_sizes,
                counts,
                1 / (UNIT * step),
                top - reach,
                -reach,
                height + 2 * reach,
                pitch,
                given,
            )
            for n, layer in enumerate(self.layers):
                left = reach - n - 1
                convolve(
                    given,
                    offsets[n],
                    layer.weights,
                    layer.biases,
                    (height + 2 * left) * pitch - 2 * n - 2,
                    LOWEST if left else -HIGHEST,
                    made,
                )
                given, made = made, given
            _correct(result, given, UNIT * step, top, height, pitch)
        return result


@bare_kernel
def describe(
    components: Cells, block_sizes: BlockSizes, counts: NDArray[np.uint8], scale: float,
    top: int, left: int, height: int, width: int, values: Floats,
) -> None:  # fmt: skip
    """The first layer's input: a square's 12 samples, whether blocks start there, and its cell's counts."""
    count, rows, columns, _ = components.shape
    out = flat(values)
    for row in range(height):
        y = min(max(top + row, 0), 4 * rows - 1)
        for column in range(width):
            x, at = min(max(left + column, 0), 4 * columns - 1), 16 * (row * width + column)
            cell = (y >> 2) * columns + (x >> 2)
            lanes.store(values, at, lanes.full(np.float32(0), 16))
            for component in range(min(count, 3)):
                first = 64 * (component * rows * columns + cell) + 16 * (y & 3) + 2 * (x & 3)
                for down in range(2):
                    pair = lanes.convert(lanes.load(components, first + 8 * down, 2), np.float32)
                    lanes.store(values, at + 4 * component + 2 * down, pair * scale)
            block_size = flat(block_sizes)[cell]
            out[at + 12], out[at + 13] = (
                x & ((2 << (block_size & 3)) - 1) == 0,
                y & ((2 << (block_size >> 2 & 3)) - 1) == 0,
            )
            for component in range(min(count, 2)):
                out[at + 14 + component] = np.sqrt(np.float32(flat(counts)[component * rows * columns + cell])) / 2


@bare_kernel
def convolve(
    given: Floats, offsets: NDArray[np.int64], weights: Floats, biases: Floats, count: int, lowest: float, made: Floats
) -> None:
    """The first `count` squares of a layer, and up to RUN more that mean nothing."""
    for start in range(0, 16 * count, _LANES):
        for block in range(len(biases)):
            at = block * made.shape[1] * 16 + start
            for square in range(RUN):
                lanes.store(made, at + 16 * square, lanes.load(biases, 16 * block, 16))
            sums = lanes.load(made, at, _LANES)
            for tap in range(len(offsets)):
                row = 128 * (block * len(offsets) + tap)
                sums = lanes.add_product(sums, given, start + flat(offsets)[tap], weights, row, 16, 1, 16)
            lanes.store(made, at, lanes.clip(sums, lowest, HIGHEST))


@bare_kernel
def _correct(components: Cells, values: Floats, step: float, top: int, height: int, pitch: int) -> None:
    """Add the last layer's first 12 channels to their samples."""
    count, rows, columns, _ = components.shape
    for y in range(top, top + height):
        for x in range(columns):
            squares = lanes.load(values, 16 * ((y - top) * pitch + 4 * x), 64)
            changes = lanes.convert(lanes.floor(squares * step + 0.5), np.int32)
            by_component = _first(changes, changes), _second(changes, changes), _third(changes, changes)
            for component in range(count):
                at = 64 * ((component * rows + (y >> 2)) * columns + x) + 16 * (y & 3)
                lanes.store(components, at, lanes.load(components, at, 16) + by_component[component])
