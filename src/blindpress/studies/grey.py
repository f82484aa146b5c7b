"""Grey pictures (height, width) of values from 0 to 255, which is what both papers work on."""

import math

import numpy as np
from PIL import Image

from blindpress.codec.patchwise.patches import patches_of, picture_of
from blindpress.sparse.arrays import Array

SIDE = 8
_LEAST_ERROR = 255**2 / 1e6  # An exact picture counts as 60 dB, so that a mean stays finite.


def rows_of(pictures: Array, side: int = SIDE) -> Array:
    """The patches of one picture or of a stack, in reading order, as rows."""
    return patches_of(pictures.reshape(-1, *pictures.shape[-2:], 1), side).reshape(-1, side * side)


def pictures_of(rows: Array, shape: tuple[int, ...]) -> Array:
    """Undo `rows_of`."""
    side = math.isqrt(rows.shape[-1])
    return picture_of(rows.reshape(-1, shape[-2] // side, shape[-1] // side, 1, side * side)).reshape(shape)


def psnr(originals: Array, estimates: Array) -> float:
    """The mean over the pictures, once the estimates are rounded and clipped to 8 bits."""
    errors = np.square(np.rint(estimates, dtype=np.float32).clip(0, 255) - originals).mean((-2, -1), np.float64)
    return float(np.mean(10 * np.log10(255**2 / np.maximum(errors, _LEAST_ERROR))))


def grey_of(picture: Array) -> Array:
    """The luma of an 8-bit picture, as float64."""
    return np.asarray(Image.fromarray(picture).convert("L"), np.float64)
