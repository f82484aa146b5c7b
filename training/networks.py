"""One network of the post filter, with its backward pass and its optimiser."""

import numpy as np

from blindpress.codec.picture.postfilter import (
    HIGHEST,
    LOWEST,
    UNIT,
    Floats,
    Hints,
    Layer,
    Network,
    add_squares,
    convolve,
    describe,
)
from blindpress.compiled import kernel_with
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_copy, aligned_zeros
from training.corpus import Random

_SIDES = [(0, 1), (1, 0), (2, 1), (1, 2)]
_CORNERS = [(0, 0), (0, 2), (2, 2), (2, 0)]


def untrained(groups: int, depth: int, size: float, random: Random) -> Network:
    """With 16 * `groups` channels between its layers, for a quantiser step that is `size` times the one it is told."""
    eights = 2 * groups
    everywhere = [(down, across, eight) for down in range(3) for across in range(3) for eight in range(2)]
    last = [(1, 1, eight) for eight in range(eights)]
    last += [(*side, eight % eights) for n, side in enumerate(_SIDES) for eight in (n, n + 2)]
    first = _layer(everywhere, groups, 0.5, 0.5, random)
    first.weights.reshape(groups, 9, 16, 16)[:, :, :12] /= size
    _ignore_means(first.weights)
    return Network(
        [first, *(_middle(groups, n, 0.4, random) for n in range(depth - 2)), _layer(last, 1, 0.01, 0, random)]
    )


def deepened(network: Network) -> Network:
    """The same function, with one more layer."""
    *earlier, last = network.layers
    return Network([*earlier, _middle(len(earlier[-1].biases), len(earlier) - 1, 0, np.random.default_rng(0)), last])


def _middle(groups: int, number: int, spread: float, random: Random) -> Layer:
    """Near the identity. Layers take turns to look at the sides and at the corners, and at other channels of them."""
    eights, around = 2 * groups, _CORNERS if number % 2 else _SIDES
    taps = [(1, 1, eight) for eight in range(eights)] + [
        (*at, (n + 2 * number) % eights) for n, at in enumerate(around)
    ]
    layer = _layer(taps, groups, spread, 0, random)
    for channel in range(16 * groups):
        layer.weights[channel // 16, channel // 8, channel % 8, channel % 16] += 1 - spread / 2
    return layer


def _layer(taps: list[tuple[int, int, int]], groups: int, spread: float, bias: float, random: Random) -> Layer:
    weights = random.normal(0, spread / np.sqrt(8 * len(taps)), (groups, len(taps), 8, 16)).astype(np.float32)
    return Layer(
        np.array(taps, np.int8), aligned_copy(weights), random.normal(0, bias, (groups, 16)).astype(np.float32)
    )


def _ignore_means(weights: Floats) -> None:
    """Make the first layer's weights on each component sum to zero, so that brightness alone changes nothing."""
    by_component = weights.reshape(len(weights), 9, 4, 4, 16)[:, :, :3]
    by_component -= by_component.mean((1, 3), keepdims=True)


class Soap:
    """Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., 2024), for one matrix."""

    def __init__(self, rows: int, columns: int) -> None:
        self.moments = [np.zeros((rows, rows), np.float32), np.zeros((columns, columns), np.float32)]
        self.bases = [np.eye(rows, dtype=np.float32), np.eye(columns, dtype=np.float32)]
        self.mean, self.square = np.zeros((2, rows, columns), np.float32)
        self.steps, self.usual = 0, np.inf

    def direction(self, gradient: Floats) -> Floats:
        norm = float(np.linalg.norm(gradient)) + 1e-12
        gradient = gradient * min(1, 2.5 * self.usual / norm)  # One odd picture must not set the course.
        self.usual = 0.98 * self.usual + 0.02 * min(norm, 2.5 * self.usual) if self.steps else norm
        for moment, side in zip(self.moments, (gradient, gradient.T), strict=True):
            moment += 0.01 * (side @ side.T - moment)
        if self.steps % 40 == 0 or self.steps in (5, 15):
            old, self.bases = self.bases, [np.linalg.eigh(moment)[1] for moment in self.moments]
            left, right = (np.square(new.T @ was) for new, was in zip(self.bases, old, strict=True))
            self.square = left @ self.square @ right.T
        (left, right), self.steps = self.bases, self.steps + 1
        self.mean += 0.05 * (gradient - self.mean)
        self.square += 0.01 * (np.square(left.T @ gradient @ right) - self.square)
        spread = np.sqrt(self.square / (1 - 0.99**self.steps))
        return left @ (left.T @ self.mean @ right / (spread + 1e-4 * spread.mean() + 1e-20)) @ right.T


class Learner:
    """For square pictures of one `side`. `size` is as for `untrained`, and scales the outer layers' steps."""

    def __init__(self, network: Network, side: int, size: float) -> None:
        self.layers = [Layer(each.taps, aligned_copy(each.weights), each.biases.copy()) for each in network.layers]
        self.network, self.size, self.side, reach = Network(self.layers), size, side // 2, len(self.layers)
        self.pitch = self.side + 2 * reach
        shape = max(len(layer.biases) for layer in self.layers), self.pitch * (self.pitch + 4) + 128, 16
        self.values, self.slopes = (
            aligned_zeros((reach + 1, *shape), np.float32),
            aligned_zeros((2, *shape), np.float32),
        )
        self.offsets = [layer.offsets(shape[1], self.pitch) for layer in self.layers]
        self.counts = [(self.pitch - 2 * n - 2) * self.pitch for n in range(reach)]
        self.bounds = [LOWEST] * (reach - 1) + [-HIGHEST]
        self.gradients = [(np.zeros_like(layer.weights), np.zeros_like(layer.biases)) for layer in self.layers]
        self.optimisers = [Soap(8 * len(layer.taps) + 1, layer.biases.size) for layer in self.layers]

    def forward(self, planes: Floats, hints: Hints, halvings: int, correction: Floats) -> None:
        self.unit, reach = UNIT * hints.step / 2**halvings, len(self.layers)
        describe(planes, hints, halvings, 1 / self.unit, -reach, -reach, self.pitch, self.pitch, self.values[0])
        for n, layer in enumerate(self.layers):
            given, made = self.values[n : n + 2]
            convolve(given, self.offsets[n], layer.weights, layer.biases, self.counts[n], self.bounds[n], made)
        add_squares(self.values[-1], self.unit, 0, self.side, self.pitch, correction)

    def backward(self, slopes: Floats) -> None:
        """From the loss's gradient by the correction, (components, side, side)."""
        (later, earlier), side = self.slopes, self.side
        later[0] = 0
        squares = later[0, : side * self.pitch].reshape(side, self.pitch, 4, 2, 2)[:, :side, : len(slopes)]
        np.multiply(slopes.reshape(-1, side, 2, side, 2).transpose(1, 3, 0, 2, 4), np.float32(self.unit), squares)
        for n in reversed(range(len(self.layers))):
            if n:
                earlier.fill(0)
            turned = np.ascontiguousarray(self.layers[n].weights.swapaxes(2, 3))
            layer = self.offsets[n], turned, self.counts[n], self.bounds[n]
            _back(self.values[n], self.values[n + 1], *layer, later, earlier, n > 0, *self.gradients[n])
            later, earlier = earlier, later

    def step(self, pace: float) -> None:
        _ignore_means(self.gradients[0][0])
        for n, (layer, (weights, biases)) in enumerate(zip(self.layers, self.gradients, strict=True)):
            scales = np.ones((8 * len(layer.taps) + 1, 1), np.float32)
            if n == 0:
                scales[:-1].reshape(9, 16)[:, :12] = 1 / self.size
            elif layer is self.layers[-1]:
                scales[:] = 0.3 * self.size
            matrix = np.vstack([weights.transpose(1, 2, 0, 3).reshape(len(scales) - 1, -1), biases.ravel()])
            change = self.optimisers[n].direction(matrix * scales) * scales * np.float32(pace)
            layer.weights[...] -= change[:-1].reshape(len(layer.taps), 8, -1, 16).transpose(2, 0, 1, 3)
            layer.biases[...] -= change[-1].reshape(-1, 16)
            weights[...] = biases[...] = 0
        _ignore_means(self.layers[0].weights)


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
