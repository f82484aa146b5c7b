"""Ferdowsi et al., section 3.2: the signs of DCT coefficients are flipped by a secret matrix B (equation 3)."""

import math

import numpy as np
import scipy.fft

from blindpress.codec.patchwise.coder import Array
from blindpress.codec.patchwise.patches import Mixing, patches_of, picture_of
from blindpress.owner.schemes.scrambled import Scrambled, Variant
from blindpress.sparse.keyed import keyed_signs


def _flip(values: Array, signs: Array) -> Array:
    """In the DCT along axes 1 and 2."""
    coefficients = scipy.fft.dctn(values, axes=(1, 2), norm="ortho")
    coefficients *= signs
    return scipy.fft.idctn(coefficients, axes=(1, 2), norm="ortho", overwrite_x=True)


def _signs(seed: bytes, *shape: int) -> Array:
    return keyed_signs(seed, math.prod(shape)).reshape(shape)


def _whole_image(patches: Array, seed: bytes) -> Array:
    """The channels share their signs, and so stay alike."""
    picture = picture_of(patches)
    return patches_of(_flip(picture, _signs(seed, *picture.shape[:3], 1)), math.isqrt(patches.shape[-1]))


def _each_block(patches: Array, seed: bytes) -> Array:
    side = math.isqrt(patches.shape[-1])
    blocks = patches.reshape(-1, side, side)
    return _flip(blocks, _signs(seed, *blocks.shape)).reshape(patches.shape)


def _shared(secret: bytes, side: int) -> Array:
    """One B for all blocks is a fixed matrix, so the codewords can be turned by it too."""
    return _flip(np.eye(side * side).reshape(-1, side, side), _signs(secret, side, side)).reshape(side * side, -1)


SCHEME = Scrambled(
    "dct-sign",
    "codewords",
    {
        # This leaves smooth noise, with no edges to keep patches small for.
        "image": Variant(mixing=Mixing(across=_whole_image, side=12)),
        "shared": Variant(turn=_shared),
        "each": Variant(mixing=Mixing(within=_each_block)),
    },
)
