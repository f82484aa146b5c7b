"""Trains the built-in model's post filter: `python -m training.postfilter FOLDER [STEPS]`, after training.builtin."""

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane import scan
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture.postfilter import HIGHEST, LOWEST, UNIT, Floats, Layer, Network, convolve, describe
from blindpress.codec.samples import Samples
from blindpress.codec.stages import planes
from blindpress.codec.transform import blocks
from blindpress.compiled import kernel_with
from blindpress.simd import lanes
from blindpress.simd.memory import aligned
from training.builtin import example_of, photographs, save, view_of
from training.influence import Adam

CROP = 48  # squares a side
BATCH = 4
PACE = 0.004
VIEWS = 12  # of each photograph


@dataclass(frozen=True)
class Pair:
    """A shrunk picture, and what it lacks."""

    components: NDArray[np.int32]
    block_sizes: NDArray[np.uint8]
    counts: NDArray[np.uint8]
    step: float
    missing: NDArray[np.float16]  # (rows of squares, columns, 12), in the network's unit
    error: float


def pair_of(samples: Samples, bpp: float) -> Pair:
    example = example_of(samples)
    coder, stop = (
        rc.encoder(samples.size),
        scan.Stop(bpp * samples[..., 0].size / 8, least_error=64 * samples.size),
    )
    contexts = builtin_model().derived(planes.contexts_of)
    coded = scan.encode(coder, example.field, contexts, example.values, example.block_sizes, stop)
    shape = (-1, *example.block_sizes.shape, 64)
    components, truth = coded.estimates.reshape(shape), example.values.reshape(shape)
    blocks.synthesise(components, coded.block_sizes)
    blocks.synthesise(truth, example.block_sizes)
    _, rows, columns, _ = truth.shape
    missing = np.pad((truth - components) / (UNIT * 2**coded.plane), [(0, 3 - len(truth))] + [(0, 0)] * 3)
    missing = missing.reshape(3, rows, columns, 4, 2, 4, 2).transpose(1, 3, 2, 5, 0, 4, 6).reshape(4 * rows, -1, 12)
    return Pair(
        components, coded.block_sizes, coded.counts, 2**coded.plane, missing.astype(np.float16), np.mean(missing**2)
    )


def untrained(random: np.random.Generator) -> Network:
    """Three layers, with 48 channels between them."""
    everywhere = [(down, across, eight) for down in range(3) for across in range(3) for eight in range(2)]
    own, sides = [(1, 1, eight) for eight in range(6)], [(0, 1), (1, 0), (2, 1), (1, 2)]
    middle = own + [(*side, n) for n, side in enumerate(sides)]
    last = own + [(*side, eight) for n, side in enumerate(sides) for eight in (n, n + 2)]
    layers = []
    for taps, width, spread, bias in [(everywhere, 3, 0.5, 0.5), (middle, 3, 0.4, 0), (last, 1, 0.01, 0)]:
        weights = aligned((width, len(taps), 8, 16), np.dtype(np.float32))
        weights[...] = random.normal(0, spread / np.sqrt(8 * len(taps)), weights.shape)
        layers.append(Layer(np.array(taps, np.int8), weights, random.normal(0, bias, (width, 16)).astype(np.float32)))
    for channel in range(48):  # The middle layer starts near the identity.
        layers[1].weights[channel // 16, channel // 8, channel % 8, channel % 16] += 0.8
    _ignore_means(layers[0].weights)
    return Network(layers)


def _ignore_means(weights: Floats) -> None:
    """Make the first layer's weights on each component sum to zero, so that a flat picture is left alone."""
    by_component = weights.reshape(len(weights), 9, 4, 4, 16)[:, :, :3]
    by_component -= by_component.mean((1, 3), keepdims=True)


def train(network: Network, pairs: list[Pair], steps: int, random: np.random.Generator) -> None:
    layers, reach = network.layers, len(network.layers)
    pitch = CROP + 2 * reach
    squares = pitch * pitch + 4 * pitch
    values = aligned((reach + 1, max(len(layer.biases) for layer in layers), squares, 16), np.dtype(np.float32))
    slopes = aligned((2, *values.shape[1:]), values.dtype)
    values.fill(0)
    offsets = [layer.offsets(squares, pitch) for layer in layers]
    counts = [(pitch - 2 * n - 2) * pitch for n in range(reach)]
    bounds = [LOWEST] * (reach - 1) + [-HIGHEST]
    arrays = [array for layer in layers for array in (layer.weights, layer.biases)]
    optimiser = Adam(arrays)
    for step in range(steps):
        gradients = [np.zeros_like(array) for array in arrays]
        backwards = [np.ascontiguousarray(layer.weights.swapaxes(2, 3)) for layer in layers]
        for pair in random.choice(pairs, BATCH):
            top, left = random.integers(np.array(pair.missing.shape[:2]) - CROP + 1)
            describe(
                pair.components,
                pair.block_sizes,
                pair.counts,
                1 / (UNIT * pair.step),
                top - reach,
                left - reach,
                pitch,
                pitch,
                values[0],
            )
            for n, layer in enumerate(layers):
                convolve(values[n], offsets[n], layer.weights, layer.biases, counts[n], bounds[n], values[n + 1])
            later, earlier = slopes
            later.fill(0)
            made, wrong = (
                array[0, : CROP * pitch].reshape(CROP, pitch, 16)[:, :CROP, : 4 * len(pair.components)]
                for array in (values[-1], later)
            )
            wrong[...] = (made - pair.missing[top : top + CROP, left : left + CROP, : made.shape[2]]) / np.float32(
                pair.error
            )
            for n in reversed(range(reach)):
                earlier.fill(0)
                _back(
                    values[n],
                    values[n + 1],
                    offsets[n],
                    backwards[n],
                    counts[n],
                    bounds[n],
                    later,
                    earlier,
                    n > 0,
                    *gradients[2 * n : 2 * n + 2],
                )
                later, earlier = earlier, later
        _ignore_means(gradients[0])
        optimiser.step(gradients, [PACE * min(step / 100, 1, 1.1 - 1.1 * step / steps)] * len(arrays))
        _ignore_means(layers[0].weights)


@kernel_with(_nrt=False)
def _back(given, made, offsets, backward, count, lowest, later, earlier, onward, weight_slopes, bias_slopes):
    """One layer backward: from the slopes of what it `made`, those of its weights and of what it was `given`."""
    for block in range(len(bias_slopes)):
        first, total = block * made.shape[1] * 16, lanes.load(bias_slopes, 16 * block, 16)
        for at in range(first, first + 16 * count, 16):
            value = lanes.load(made, at, 16)
            slope = lanes.where(
                lanes.at_least(value, lowest + 1e-5) & ~lanes.at_least(value, HIGHEST), lanes.load(later, at, 16), 0
            )
            lanes.store(later, at, slope)
            total = total + slope
        lanes.store(bias_slopes, 16 * block, total)
    for chunk in range(0, 16 * count, 1024):
        for tap in range(len(offsets)):
            for block in range(len(bias_slopes)):
                first, row = block * made.shape[1] * 16, 128 * (block * len(offsets) + tap)
                sums = lanes.load(weight_slopes, row, 128)
                for start in range(chunk, chunk + 1024, 128):
                    sums = lanes.add_product(sums, given, start + offsets[tap], later, first + start, 1, 16, 16)
                lanes.store(weight_slopes, row, sums)
            for start in range(chunk, chunk + 1024 * onward, 128):
                shares = lanes.full(np.float32(0), 64)
                for half in range(2 * len(bias_slopes)):
                    at, row = (
                        half // 2 * made.shape[1] * 16 + start + half % 2 * 8,
                        128 * (half // 2 * len(offsets) + tap),
                    )
                    shares = lanes.add_product(shares, later, at, backward, row + half % 2 * 64, 16, 1, 8)
                spare = earlier.size - 64
                lanes.store(earlier, spare, shares)
                for square in range(8):
                    at = start + offsets[tap] + 16 * square
                    lanes.store(earlier, at, lanes.load(earlier, at, 8) + lanes.load(earlier, spare + 8 * square, 8))


def main(folder: str, steps: str = "160000") -> None:
    random = np.random.default_rng(0)
    views = (view_of(samples, random) for samples in photographs(folder) for _ in range(VIEWS))
    pairs = [pair_of(view, 0.12 * 2 ** random.uniform(0, 4.3)) for view in views]
    network = untrained(random)
    train(network, pairs, int(steps), random)
    save(network.arrays())


if __name__ == "__main__":
    main(*sys.argv[1:])
