"""Cutting a picture into patches, a band at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from blindpress.codec.patchwise.coder import STEPS, Array, Grid
from blindpress.format.shape import Shape
from blindpress.parallel import in_threads
from blindpress.sparse.arrays import spans
from blindpress.sparse.keyed import keyed_permutation

_VALUES_IN_A_BAND = 1 << 16


@dataclass(frozen=True)
class Tiling:
    """Patches are arrays (patches, channels, side * side), numbered along the rows, frame after frame.

    A *band* is a slice of those numbers that takes whole rows. Working by bands spares memory.
    """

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

    @property
    def bands(self) -> list[slice]:
        frames, rows, columns, channels = self.thumbnail
        return spans(frames * rows * columns, columns * (1 + _VALUES_IN_A_BAND // (columns * channels * self.side**2)))

    def pad(self, samples: Array) -> Array:
        """A picture of whole patches: the last row and column are repeated."""
        padding = [(0, 0), (0, -self.shape.height % self.side), (0, -self.shape.width % self.side), (0, 0)]
        return np.pad(samples, padding, "edge")

    def crop(self, picture: Array) -> Array:
        """Undo `pad`."""
        return np.ascontiguousarray(picture[:, : self.shape.height, : self.shape.width])

    def cut(self, picture: Array, chosen: slice) -> Array:
        """These patches of a padded picture, as float64."""
        frames, rows, columns, channels = self.thumbnail
        row, column = np.divmod(np.arange(*chosen.indices(frames * rows * columns)), columns)
        squares = picture.reshape(-1, self.side, columns, self.side, channels)[row, :, column]
        return np.ascontiguousarray(squares.reshape(len(row), -1, channels).swapaxes(1, 2), np.float64)

    def paste(self, patches_in: Callable[[slice], Array], dtype: DTypeLike, threads: int = 1) -> Array:
        """A padded picture, from the patches in each band."""
        frames, rows, columns, channels = self.thumbnail
        strips = np.empty((frames * rows, self.side, columns * self.side, channels), dtype)

        def fill(band: slice) -> None:
            patches = patches_in(band).astype(dtype, copy=False).reshape(-1, 1, columns, channels, self.side**2)
            strips[band.start // columns : band.stop // columns] = picture_of(patches)

        in_threads(fill, self.bands, threads)
        return strips.reshape(frames, rows * self.side, -1, channels)

    def order(self, seed: bytes) -> Array:
        """The number of the patch at each place in `grid` (place, frame). Each frame has an order of its own."""
        count, frames, _, _ = self.grid
        return keyed_permutation(seed, count * frames).reshape(count, frames).argsort(0) + count * np.arange(frames)

    def error_bound(self, squares: float) -> float:
        """The most mean squared error that is left in a frame's samples, if coding left this sum of squared errors."""
        count, _, channels, length = self.grid
        samples = self.shape.height * self.shape.width * channels
        # Random rounding errs by at most half a step (RMS), and the colour matrix is only nearly orthogonal.
        rms = 1.001 * (math.sqrt(squares) + math.sqrt(count * channels * length) / (2 * STEPS)) / math.sqrt(samples)
        # Dithering adds at most 1/4 on average. Hoeffding's inequality leaves a chance of 2e-9 of passing this.
        dithered = rms**2 + min(rms, 0.25) + 3.2 * (2 * rms + 1) / math.sqrt(samples)
        return min(dithered, (rms + 1) ** 2)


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
