"""The second paper's coder as written: patches, scrambled or not, through 20 layers of vector quantisation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from blindpress import sparse
from blindpress.codec.patchwise.learn_codewords import PAPER_SIZES
from blindpress.owner.schemes import dct_sign, projection
from blindpress.owner.schemes.scrambled import Variant
from blindpress.sparse.arrays import Array
from blindpress.studies.grey import SIDE, pictures_of, rows_of
from blindpress.studies.papers.study import Setup

SIZES = PAPER_SIZES
PLAIN, PROJECTION, WHOLE_IMAGE, SHARED = "plain", "projection", "dct-sign", "dct-sign, one B for all blocks"
VARIANTS = {
    PLAIN: Variant(),
    PROJECTION: projection.SCHEME.variant(None),
    WHOLE_IMAGE: dct_sign.SCHEME.variant("image"),
    SHARED: dct_sign.SCHEME.variant("shared"),
}


@dataclass(frozen=True)
class Scrambler:
    """One key for every picture, as in the paper."""

    variant: Variant
    key: bytes

    def apply(self, pictures: Array) -> Array:
        return self._mixed(rows_of(pictures), pictures.shape) @ self._turn().T

    def invert(self, signals: Array, shape: tuple[int, ...]) -> Array:
        return pictures_of(self._mixed(signals @ self._turn(), shape), shape)

    def _turn(self) -> Array:
        return self.variant.turn(self.key, SIDE).astype(np.float32)

    def _mixed(self, rows: Array, shape: tuple[int, ...]) -> Array:
        patches = rows.astype(np.float32).reshape(-1, 1, shape[-2] // SIDE, shape[-1] // SIDE, 1, SIDE * SIDE)
        for picture in patches:
            picture[:] = self.variant.mix(picture, self.key)
        return patches.reshape(rows.shape)


@dataclass(frozen=True)
class Coded:
    """Codebooks, and the indices (pictures, patches, layers) of the training and the test pictures."""

    scrambler: Scrambler
    quantizer: sparse.Quantizer
    known: Array
    tested: Array

    @classmethod
    def of(cls, variant: Variant, train: Array, test: Array, setup: Setup) -> Self:
        scrambler = Scrambler(variant, setup.key("B"))
        signals = scrambler.apply(train)
        quantizer = sparse.train_quantizer(signals, SIZES, setup.seed, threads=setup.threads)
        known, tested = (
            quantizer.encode(rows, threads=setup.threads).astype(np.uint8).reshape(count, -1, len(SIZES))
            for rows, count in ((signals, len(train)), (scrambler.apply(test), len(test)))
        )
        return cls(scrambler, quantizer, known, tested)

    def decoded(self, layers: int, shape: tuple[int, ...]) -> Array:
        return self.scrambler.invert(self.quantizer.decode(flat(self.tested), layers), shape)

    def bpp(self) -> Array:
        """After each layer, what an entropy coder spends on the test indices if it knows the training frequencies."""
        bits = []
        for known, tested, size in zip(flat(self.known).T, flat(self.tested).T, SIZES, strict=True):
            counts = np.bincount(known, minlength=size) + 1
            bits.append(np.log2(counts.sum() / counts)[tested].mean())
        return np.cumsum(bits) / SIDE**2


def flat(indices: Array) -> Array:
    return indices.reshape(-1, indices.shape[-1])
