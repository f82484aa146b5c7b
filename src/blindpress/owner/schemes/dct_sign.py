"""Ferdowsi et al., section 3.2: the signs of DCT coefficients are flipped by a secret matrix B (equation 3)."""

import math

import numpy as np
import scipy.fft

from blindpress.codec.patchwise.coder import Array
from blindpress.codec.patchwise.patches import patches_of, picture_of
from blindpress.owner.schemes.scrambled import Scrambled, Variant
from blindpress.sparse.keyed import keyed_signs


def _flip(values: Array, seed: bytes, axes: tuple[int, int], signs: tuple[int, ...]) -> Array:
    """In the DCT along `axes`, with a B of the shape `signs`."""
    coefficients = scipy.fft.dctn(values, axes=axes, norm="ortho")
    coefficients *= keyed_signs(seed, math.prod(signs)).reshape(signs)
    return scipy.fft.idctn(coefficients, axes=axes, norm="ortho", overwrite_x=True)


def _whole_image(patches: Array, seed: bytes) -> Array:
    picture = picture_of(patches)
    return patches_of(_flip(picture, seed, (1, 2), picture.shape), math.isqrt(patches.shape[-1]))


def _each_block(patches: Array, seed: bytes) -> Array:
    side = math.isqrt(patches.shape[-1])
    blocks = patches.reshape(-1, side, side)
    return _flip(blocks, seed, (1, 2), blocks.shape).reshape(patches.shape)


def _shared(secret: bytes, side: int) -> Array:
    """One B for all blocks is a fixed matrix, so the codewords can be turned by it too."""
    return _flip(np.eye(side * side).reshape(-1, side, side), secret, (1, 2), (side, side)).reshape(side * side, -1)


SCHEME = Scrambled(
    "dct-sign",
    "codewords",
    {"image": Variant(mix=_whole_image), "shared": Variant(turn=_shared), "each": Variant(mix=_each_block)},
)
