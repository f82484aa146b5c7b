"""Ferdowsi et al., section 3.2: the signs of DCT coefficients are flipped by a secret matrix B (equation 3)."""

import math
from typing import ClassVar

import numpy as np
import scipy.fft

from blindpress.codec.patchwise.coder import Array
from blindpress.codec.patchwise.patches import Tiling
from blindpress.codec.patchwise.transform import Mixing
from blindpress.owner.schemes.scrambled import Scrambled, Variant
from blindpress.sparse.keyed import keyed_signs


def _flip(values: Array, signs: Array) -> Array:
    """In the DCT along axes 1 and 2. The `values` are used up."""
    coefficients = scipy.fft.dctn(values, axes=(1, 2), norm="ortho", overwrite_x=True)
    coefficients *= signs
    return scipy.fft.idctn(coefficients, axes=(1, 2), norm="ortho", overwrite_x=True)


def _signs(seed: bytes, *shape: int) -> Array:
    return keyed_signs(seed, math.prod(shape)).reshape(shape)


class _WholeImage(Mixing):
    side: ClassVar = 12  # It leaves smooth noise, with no edges to keep patches small for.
    whole_frames: ClassVar = True

    def across(self, picture: Array) -> Array:
        """The channels share their signs, and so stay alike."""
        return _flip(picture.astype(np.float64, copy=False), _signs(self.seed, *picture.shape[:3], 1))


class _EachBlock(Mixing):
    def __init__(self, tiling: Tiling, seed: bytes) -> None:
        super().__init__(tiling, seed)
        count, frames, channels, _ = tiling.grid
        self._signs = _signs(seed, count * frames, channels, tiling.side, tiling.side)

    def within(self, patches: Array, band: slice) -> Array:
        squares = -1, self.tiling.side, self.tiling.side
        return _flip(patches.reshape(squares), self._signs[band].reshape(squares)).reshape(patches.shape)


def _shared(secret: bytes, side: int) -> Array:
    """One B for all blocks is a fixed matrix, so the codewords can be turned by it too."""
    return _flip(np.eye(side * side).reshape(-1, side, side), _signs(secret, side, side)).reshape(side * side, -1)


SCHEME = Scrambled(
    "dct-sign",
    "codewords",
    {"image": Variant(mixing=_WholeImage), "shared": Variant(turn=_shared), "each": Variant(mixing=_EachBlock)},
)
