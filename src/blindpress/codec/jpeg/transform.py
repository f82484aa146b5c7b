"""A tile of a JPEG's coefficients as a field for the bit-plane coder, and back.

A quantised coefficient can't be scaled by just any weight and still come back. So each is shifted up by whole planes:
the power of two that is nearest to its distortion weight. The blocks' means (DC) go through a reversible pyramid, less
what the thumbnail predicts of them, and their slopes predict the two lowest AC coefficients.

Frozen: stored files depend on all but `Order.best`.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane.field import PLANES, Field
from blindpress.codec.jpeg import means
from blindpress.codec.jpeg.syntax.frame import ZIGZAG, Blocks, Frame, Layout, require
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture.canvas import Synthesis
from blindpress.codec.picture.painting import Colours, Floats
from blindpress.codec.transform import colour, weighting
from blindpress.codec.transform.blocks import EIGHT_BY_EIGHT, FREQUENCIES, SETTLED
from blindpress.codec.transform.weighting import Weighting
from blindpress.compiled import bare_kernel
from blindpress.simd.words import as_int

Ints = NDArray[np.int32]

_COLOUR_GAINS = (48, 52, 40, 16)  # 16 times the squared error that a unit of Y, Cb, Cr or K makes in a pixel
_SMOOTHING_GAINS = (64, 62, 57, 49, 40, 31, 23, 18)  # 64 times the energy that doubling keeps of each frequency
_PHASES = (16, 19, 23, 27, 32, 38, 45, 54)  # 16 times a factor on all gains: eighths of a plane
_SLOPE = 9216  # in 65536ths: a ramp's first AC coefficient, over the fall in DC between the blocks on either side
_PLACES = np.argsort(ZIGZAG)
_TIE = 2**-10  # Flat areas often lie just halfway between levels, where the order of a sum must not matter.


@dataclass(frozen=True)
class Order:
    """In what order a JPEG's bits are sent."""

    version: int
    visual: bool = False
    phase: int = 0

    @classmethod
    def best(cls, version: int, visual: bool, layout: Layout) -> Self:
        """With the phase at which whole planes come nearest to the gains of the coefficients that take most bits."""
        radii = np.hypot(*np.divmod(np.arange(64), 8))
        shares = np.outer([1, 0.2, 0.2, 1][: len(layout.steps)], (1 + radii) ** -1.5)

        def misfit(order: Self) -> float:
            misses = np.log2(np.array(order.gains(layout), float)) / 2 - order.lowest(layout)
            return np.average(np.square(misses - np.average(misses, weights=shares)), weights=shares)

        return min((cls(version, visual, phase) for phase in range(len(_PHASES))), key=misfit)

    def to_bytes(self) -> bytes:
        return bytes([self.visual << 3 | self.phase])

    @classmethod
    def of(cls, version: int, byte: int) -> Self:
        require(byte < 16, "its order is unknown")
        return cls(version, byte >= 8, byte & 7)

    @property
    def unit(self) -> float:
        """See `Synthesis.unit`."""
        return math.sqrt(_PHASES[self.phase] / 16) * (128 if self.visual else 16 * math.sqrt(3))

    def gains(self, layout: Layout) -> list[list[int]]:
        """For each component and position: 256 times the square of its distortion weight."""
        gain = _visual_gains if self.visual else _squared_error_gains
        rows = [gain(layout, n) * np.square(steps) for n, steps in enumerate(_steps_of(layout))]
        return [[value * _PHASES[self.phase] >> 4 for value in row.tolist()] for row in rows]

    @lru_cache(maxsize=16)  # noqa: B019 - an order is a few numbers
    def lowest(self, layout: Layout) -> Ints:
        """Half the gains' logarithms, rounded. Their scale leaves some bits below a unit for the estimates."""
        return np.array([[max(gain.bit_length() >> 1, 5) - 4 for gain in row] for row in self.gains(layout)], np.int32)


class Transform:
    """Of the pixels in these `rows` and `columns` of an image. They start at a multiple of 32."""

    def __init__(self, whole: Layout, order: Order, rows: slice, columns: slice, thumbnail: Ints | None = None) -> None:
        frame = Frame(rows.stop - rows.start, columns.stop - columns.start, whole.frame.sampling)
        self.layout, self._steps, self._unit = replace(whole, frame=frame), _steps_of(whole), order.unit
        self._whole, self._corner = whole.frame, (rows.start, columns.start)
        block_sizes = np.full(np.max(frame.grids, 0), SETTLED + EIGHT_BY_EIGHT, np.uint8)
        self.field = Field(
            frame.grids,
            block_sizes,
            order.lowest(whole),
            own_tops=order.version > 1,
            brisk=order.version > 2,
            runs=order.version > 2 and thumbnail is not None,
        )
        self._guesses = [0] * len(frame.grids) if thumbnail is None else self._means_from(thumbnail)

    def values(self, blocks: Blocks) -> Ints:
        """From the whole image's `blocks`."""
        values = np.empty((self.layout.frame.starts[-1], 64), np.int32)
        for n, cells in enumerate(self.field.split(values)):
            part = self._part(blocks, n)
            firsts = part[..., 0].astype(np.int32)
            offsets = self._predict(firsts, n)
            firsts -= self._guesses[n]
            means.merge(firsts)
            offsets[0] -= firsts
            require(_gather(part, offsets, self.field.lowest[n], cells) < 1 << PLANES, "a coefficient is out of range")
        return values

    def restore(self, values: Ints, blocks: Blocks) -> None:
        """Undo `values`."""
        for n, cells in enumerate(self.field.split(values)):
            _scatter(cells, self._predicted(cells[..., 0], n), self.field.lowest[n], self._part(blocks, n))

    def synthesis(self) -> Synthesis:
        frame, channels = self.layout.frame, len(self._steps)
        steps = np.zeros((channels, 32, 32), np.float32)
        steps[:, FREQUENCIES[1, :8, None], FREQUENCIES[1, :8]] = (self._steps / 2.0**self.field.lowest).reshape(
            -1, 8, 8
        )
        signs, inverse = _signs(self.layout), _axes(self.layout).inverse
        offsets = 127.5 + signs * (0.5 + _TIE)
        colours = Colours((signs[:, None] * inverse).astype(np.float32), offsets.astype(np.float32), -128.0, 127.0)
        stretches, block_sizes = np.array(frame.stretches, np.int64), self.field.block_sizes
        return Synthesis(
            frame.height,
            frame.width,
            self.field,
            block_sizes,
            stretches,
            colours,
            steps,
            np.ones(frame.grids[0], np.float32),
            self._unit,
            self._lowest_waves,
        )

    def _lowest_waves(self, firsts: Ints) -> Floats:
        waves, starts = np.empty((3, len(firsts)), np.float32), self.layout.frame.starts
        for n, own in enumerate(self.field.split(firsts)):
            steps = self._steps[n, [0, 1, 8], None].astype(np.float32)
            np.multiply(self._predicted(own, n).reshape(3, -1), steps, waves[:, starts[n] : starts[n + 1]], dtype="f4")
        return waves

    def _predicted(self, firsts: Ints, component: int) -> Ints:
        """From the estimates at position 0, (3, rows, columns) in steps: the means, and the two lowest waves."""
        lowest = int(self.field.lowest[component, 0])
        merged = firsts + (1 << lowest - 1) >> lowest
        means.separate(merged)
        merged += self._guesses[component]
        return self._predict(merged, component)

    def _predict(self, firsts: Ints, component: int) -> Ints:
        steps, predicted = self._steps[component], np.empty((3, *firsts.shape), np.int32)
        means.predict(firsts, _SLOPE * steps[0] // steps[1], _SLOPE * steps[0] // steps[8], predicted)
        return predicted

    def _means_from(self, thumbnail: Ints) -> list[Ints]:
        """Each block's DC coefficient, in steps, as the thumbnail has it."""
        frame, (top, left), one = self.layout.frame, self._corner, 1 << colour.FRACTION
        y, x = (
            start // 8 + np.arange(count * side)
            for start, count, side in zip((top, left), frame.units, frame.unit, strict=True)
        )
        levels = thumbnail.take(y, 0, mode="clip").take(x, 1, mode="clip")
        centred = np.where(_signs(self.layout) > 0, levels - 128 * one, 127 * one - levels)
        guesses = []
        for plane, (down, across), steps in zip(
            colour.mixed(centred.transpose(2, 0, 1), _axes(self.layout).forward),
            frame.stretches,
            self._steps,
            strict=True,
        ):
            sums = sum(plane[row::down, column::across] for row, column in np.ndindex(down, across))
            divisor = int(steps[0]) * down * across * one // 8
            guesses.append(np.asarray((sums + divisor // 2) // divisor, np.int32))
        return guesses

    def _part(self, blocks: Blocks, component: int) -> Blocks:
        (top, left), (down, across) = self._corner, self._whole.stretches[component]
        rows, columns = self.layout.frame.grids[component]
        return self._whole.split(blocks)[component][top // (8 * down) :, left // (8 * across) :][:rows, :columns]


def _steps_of(layout: Layout) -> NDArray[np.int64]:
    return np.maximum(layout.steps, 1, dtype=np.int64)[:, _PLACES]


def _axes(layout: Layout) -> colour.Axes:
    same = np.eye(len(layout.steps))
    return colour.luma_axes(len(same)) if layout.has_luma else colour.Axes(same, same)


def _signs(layout: Layout) -> NDArray[np.int64]:
    """-1 for each channel that is stored as 255 less its value, as inks are."""
    return np.array(
        [-1 if len(layout.steps) == 4 and (n == 3 or not layout.has_luma) else 1 for n in range(len(layout.steps))]
    )


def _squared_error_gains(layout: Layout, component: int) -> NDArray[np.int64]:
    """65536 times the squared error in the picture that an error of 1 at each position makes."""
    stretches = layout.frame.stretches[component]
    sides = [n * np.array(_SMOOTHING_GAINS if n == 2 and max(stretches) == 2 else [64] * 8) for n in stretches]
    return np.outer(*sides).ravel() * (_COLOUR_GAINS[component] if layout.has_luma else 16)


def _visual_gains(layout: Layout, component: int) -> NDArray[np.int64]:
    """2 ** 22 times the square of each position's weight, at the frequency that it has in the picture."""
    down, across = layout.frame.stretches[component]
    table = builtin_model(2).derived(Weighting.of, "jpeg_visual").stored[component % 3 if layout.has_luma else 0]
    steps = table[FREQUENCIES[1, :8, None] // down, FREQUENCIES[1, :8] // across].ravel().astype(np.int64)
    return (down * across * weighting.UNIT**2 << 22) // steps**2


@bare_kernel
def _gather(part: Blocks, offsets: Ints, lowest: Ints, cells: Ints) -> int:
    """Returns the magnitudes or-ed together."""
    largest = 0
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            for position in range(64):
                cells[y, x, position] = part[y, x, np.uint64(_PLACES[position])]
            for n, position in enumerate((0, 1, 8)):
                cells[y, x, position] -= offsets[n, y, x]
            for position in range(64):
                value = as_int(cells[y, x, position])
                cells[y, x, position] = value << lowest[position]
                largest |= abs(value) << lowest[position]
    return largest


@bare_kernel
def _scatter(cells: Ints, predicted: Ints, lowest: Ints, part: Blocks) -> None:
    for y in range(cells.shape[0]):
        for x in range(cells.shape[1]):
            for position in range(1, 64):
                part[y, x, np.uint64(_PLACES[position])] = cells[y, x, position] >> lowest[position]
            part[y, x, 0] = predicted[0, y, x]
            part[y, x, 1] += predicted[1, y, x]
            part[y, x, 2] += predicted[2, y, x]
