"""From a picture to patch means and signals, and back."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from blindpress.codec import colour
from blindpress.codec.patchwise.coder import STEPS, Array, Grid
from blindpress.codec.stage import Samples
from blindpress.format.shape import Shape
from blindpress.sparse.arrays import spans
from blindpress.sparse.keyed import keyed_permutation

_VALUES_AT_ONCE = 1 << 15


@dataclass(frozen=True)
class Tiling:
    """Patches are arrays (frames, rows, columns, channels, side * side). The last row and column repeat the edge."""

    shape: Shape
    side: int

    @classmethod
    def of(cls, shape: Shape, length: int) -> Self:
        return cls(shape, math.isqrt(length))

    @property
    def thumbnail(self) -> tuple[int, int, int, int]:
        """The dimensions of the patch means."""
        frames, height, width, channels = self.shape.dimensions
        return frames, -(-height // self.side), -(-width // self.side), channels

    @property
    def grid(self) -> Grid:
        frames, rows, columns, channels = self.thumbnail
        return rows * columns, frames, channels, self.side**2

    def cut(self, samples: Array) -> Array:
        """Patches, as float64."""
        padding = [(0, 0), (0, -self.shape.height % self.side), (0, -self.shape.width % self.side), (0, 0)]
        return patches_of(np.pad(samples, padding, "edge"), self.side).astype(np.float64)

    def paste(self, patches: Array) -> Array:
        """Undo `cut`."""
        return picture_of(patches)[:, : self.shape.height, : self.shape.width]

    def samples(self, patches: Array, *, whole: bool = False) -> Samples:
        """Round, clip and paste. The patches are used up.

        A picture that is not `whole` is rounded with dither. Plain rounding can double the error of a flat area, and
        whoever marks the layers of a scrambled file can't see that.
        """
        if whole:
            patches += 0.5
        else:
            dither = np.frombuffer(hashlib.shake_128(b"blindpress dither").digest(patches.size), np.uint8)
            patches += (dither.reshape(patches.shape) + np.float32(0.5)) / 256
        limits = np.iinfo(self.shape.dtype)
        np.floor(patches, out=patches).clip(limits.min, limits.max, out=patches)
        return np.ascontiguousarray(self.paste(patches.astype(self.shape.dtype)))

    def shuffle(self, patches: Array, seed: bytes) -> Array:
        """Signals in the shape of `grid`, with each frame's patches in an order of their own."""
        count, frames, channels, length = self.grid
        return patches.reshape(frames, count, channels, length)[np.arange(frames), self.order(seed)]

    def unshuffle(self, signals: Array, seed: bytes) -> Array:
        count, frames, channels, length = self.grid
        patches = np.empty((frames, count, channels, length), signals.dtype)
        patches[np.arange(frames), self.order(seed)] = signals
        return patches.reshape(*self.thumbnail, length)

    def order(self, seed: bytes) -> Array:
        """For each place in `grid` and each frame, the number of the patch that goes there."""
        count, frames, _, _ = self.grid
        return keyed_permutation(seed, count * frames).reshape(count, frames).argsort(0)

    def error_bound(self, squares: float) -> float:
        """The most mean squared error that `samples` leaves in a frame, if coding left this sum of squared errors."""
        count, _, channels, length = self.grid
        samples = self.shape.height * self.shape.width * channels
        # Signals were rounded to STEPS, and the colour matrix is only nearly orthogonal.
        rms = 1.001 * (math.sqrt(squares) + math.sqrt(count * channels * length) / (2 * STEPS)) / math.sqrt(samples)
        # Dithering adds at most 1/4 on average. Hoeffding's inequality leaves a chance of 2e-9 of passing this.
        dithered = rms**2 + min(rms, 0.25) + 3.2 * (2 * rms + 1) / math.sqrt(samples)
        return min(dithered, (rms + 1) ** 2)


def _unchanged(patches: Array, _: bytes) -> Array:
    return patches


@dataclass(frozen=True)
class Mixing:
    """What a scheme does to patches under a file's seed. Each part is orthogonal, and its own inverse."""

    across: Callable[[Array, bytes], Array] = _unchanged  # mixes a whole frame, so it comes before the means are taken
    within: Callable[[Array, bytes], Array] = _unchanged  # acts on each patch alone, and keeps a mean of 0
    side: int = 8  # of the patches that suit it

    def split(self, patches: Array, seed: bytes) -> tuple[Array, bytes, Array]:
        """The means, the angles of colour axes that suit what those leave, and that detail along those axes.

        The `patches` are used up.
        """
        detail = self.across(patches, seed)
        means = detail.mean(-1)
        detail -= means[..., None]
        channels, length = detail.shape[-2:]
        some = detail.reshape(-1, channels, length)[:: 1 + detail.size // (1 << 18)]
        angles = colour.choose_angles(np.rint(STEPS * some).astype(np.int32).swapaxes(1, 2).reshape(-1, channels))
        if angles:
            detail = multiply(detail, left=np.linalg.inv(colour.matrix_of(angles, channels).T))
        return means, bytes(angles), self.within(detail, seed)

    def join(self, means: Array, colours: bytes, detail: Array, seed: bytes) -> Array:
        """Undo `split`. With no mixing, and from multiples of 1/256, every step is exact or correctly rounded."""
        detail, (channels, length) = self.within(detail, seed), detail.shape[-2:]
        if colours:
            detail = multiply(detail, left=colour.matrix_of(list(colours), channels).T)
        # Detail has no mean, so that its error and that of the means simply add.
        detail += (means - detail.sum(-1) / length)[..., None]
        return self.across(detail, seed)


def patches_of(picture: Array, side: int) -> Array:
    """For a picture (frames, height, width, channels) that `side` divides."""
    frames, height, width, channels = picture.shape
    blocks = picture.reshape(frames, height // side, side, width // side, side, channels).transpose(0, 1, 3, 5, 2, 4)
    return blocks.reshape(*blocks.shape[:4], side * side)


def picture_of(patches: Array) -> Array:
    frames, rows, columns, channels, length = patches.shape
    side = math.isqrt(length)
    blocks = patches.reshape(frames, rows, columns, channels, side, side).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(frames, rows * side, columns * side, channels)


def colour_bytes(channels: int) -> int:
    return math.comb(channels, 2)


def multiply(patches: Array, *, left: Array | None = None, right: Array | None = None) -> Array:
    """left @ patch @ right for each patch (channels, n). Done a few at a time and in place, to spare memory."""
    flat = patches.reshape(-1, *patches.shape[-2:])
    for span in spans(len(flat), 1 + _VALUES_AT_ONCE // flat[0].size):
        part = flat[span]
        if left is not None:
            part[:] = left @ part
        if right is not None:
            part[:] = (part.reshape(-1, len(right)) @ right).reshape(part.shape)
    return flat.reshape(patches.shape)


def in_steps(signals: Array) -> Array:
    """Signals as they are stored and coded: int16 if they fit, and otherwise int32. Those given are used up."""
    steps = np.rint(np.multiply(signals, STEPS, out=signals), out=signals)
    return steps.astype(np.int16 if max(steps.max(), -steps.min()) < 1 << 15 else np.int32)
