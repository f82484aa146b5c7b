"""The post filter's networks in 16-bit integers, of which a processor multiplies twice as many at a time as floats.

Format 1's filter is part of its pictures, so that one stays in floats, as training does.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.models.model import Model
from blindpress.codec.picture.postfilter import HIGHEST, RUN, Floats, Layer, Network, PostFilter, Step
from blindpress.compiled import bare_kernel
from blindpress.simd import lanes
from blindpress.simd.memory import aligned, aligned_copy, flat

Shorts = NDArray[np.int16]

_LANES = 16 * RUN
_LARGEST = 32767
_ONE = 1024  # in a layer's output, which is at most HIGHEST
_repeat = lanes.shuffler(np.tile(np.arange(16), RUN))


class QuantisedLayer(NamedTuple):
    weights: Shorts  # (groups, taps, 4, 16, 2): the eight channels of a tap come in pairs
    units: Floats  # (groups, 16): what 1 stands for in each output's weights

    @classmethod
    def of(cls, layer: Layer) -> Self:
        """Each output's weights are as large as they can be with no sum that overflows."""
        sizes = np.abs(layer.weights)
        units = np.maximum(sizes.max((1, 2)) / (_LARGEST - 64), sizes.sum((1, 2)) / 65000) + np.float32(1e-12)
        exact = layer.weights / units[:, None, None]
        # Each run of four channels keeps its sum over the taps. In the first layer that is zero, for a component's
        # samples, so that brightness alone changes nothing.
        weights = np.rint(exact)
        for eight in np.unique(layer.taps[:, 2]):
            taps = np.flatnonzero(layer.taps[:, 2] == eight)
            for first in (0, 4):
                lost = (exact - weights)[:, taps, first : first + 4].sum((1, 2))
                weights[:, taps[len(taps) // 2], first] += np.rint(lost)
        in_pairs = weights.reshape(len(weights), -1, 4, 2, 16).swapaxes(3, 4)
        return cls(aligned_copy(in_pairs.astype(np.int16)), units.astype(np.float32))


@dataclass(frozen=True)
class QuantisedNetwork(Network):
    quantised: list[QuantisedLayer]

    def run(self, values: Floats, count: int, steps: list[Step]) -> Floats:
        given, made = aligned(values.shape, np.int16)
        one = _to_integers(values[0], count, given)
        for layer, quantised, step in zip(self.layers, self.quantised, steps, strict=True):
            scales = quantised.units * np.float32(_ONE / one)
            _convolve(given, step.offsets, quantised.weights, scales, layer.biases, step.squares, step.lowest, made)
            given, made = made, given
            one = _ONE
        _to_floats(given, steps[-1].squares, values[0])
        return values[0]


def post_filter(model: Model, name: str) -> PostFilter:
    networks = PostFilter.of(model, name).networks
    return PostFilter([QuantisedNetwork(each.layers, list(map(QuantisedLayer.of, each.layers))) for each in networks])


@bare_kernel
def _to_integers(values: Floats, count: int, integers: Shorts) -> float:
    """The first `count` squares, on the largest scale that fits. Returns what 1 becomes."""
    sizes = lanes.full(np.float32(1), 16)
    for at in range(0, 16 * count, 16):
        sizes = lanes.maximum(sizes, abs(lanes.load(values, at, 16)))
    one = float(_ONE)
    while lanes.at_least(sizes, _LARGEST / one) and one > 2**-40:
        one /= 2
    for at in range(0, 16 * count, 16):
        rounded = lanes.floor(lanes.load(values, at, 16) * one + 0.5)
        lanes.store(integers, at, lanes.convert(lanes.convert(rounded, np.int32), np.int16))
    return one


@bare_kernel
def _to_floats(integers: Shorts, count: int, values: Floats) -> None:
    for at in range(0, 16 * count, 16):
        lanes.store(values, at, lanes.convert(lanes.load(integers, at, 16), np.float32) * (1 / _ONE))


@bare_kernel
def _convolve(
    given: Shorts, offsets: NDArray[np.int64], weights: Shorts, scales: Floats, biases: Floats,
    count: int, lowest: float, made: Shorts,
) -> None:  # fmt: skip
    """As `postfilter.convolve`."""
    for start in range(0, 16 * count, _LANES):
        for group in range(len(biases)):
            sums = lanes.full(np.int32(0), _LANES)
            for tap in range(len(offsets)):
                first = start + flat(offsets)[tap]
                row = 128 * (group * len(offsets) + tap)
                for pair in range(4):
                    sums = lanes.add_pairs(sums, given, first + 2 * pair, weights, row + 32 * pair)
            scale = lanes.load(scales, 16 * group, 16)
            bias = lanes.load(biases, 16 * group, 16) * _ONE
            outputs = lanes.convert(sums, np.float32) * _repeat(scale, scale) + _repeat(bias, bias)
            clipped = lanes.convert(lanes.clip(outputs, lowest * _ONE, HIGHEST * _ONE), np.int32)
            lanes.store(made, group * made.shape[1] * 16 + start, lanes.convert(clipped, np.int16))
