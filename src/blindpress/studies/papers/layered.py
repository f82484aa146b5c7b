"""The second paper's coder as written: patches, scrambled or not, through 20 layers of vector quantisation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from blindpress import sparse
from blindpress.codec.patchwise.learn_codewords import PAPER_SIZES
from blindpress.owner.schemes.research import scramble, unscramble
from blindpress.sparse.arrays import Array
from blindpress.studies.grey import SIDE, pictures_of, rows_of
from blindpress.studies.papers.study import Setup

SIZES = PAPER_SIZES
PLAIN, PROJECTION, WHOLE_IMAGE, SHARED = "plain", "projection", "dct-sign", "dct-sign, one B for all blocks"
LARGE_SIDE = 24  # The paper gives no patch size. This is the largest that divides a face, and so has the lowest rates.
LARGE = f"plain, {LARGE_SIDE}×{LARGE_SIDE} patches"
VARIANTS: dict[str, tuple[str | None, str | None, int]] = {
    PLAIN: (None, None, SIDE),
    PROJECTION: ("projection", None, SIDE),
    WHOLE_IMAGE: ("dct-sign", "image", SIDE),
    SHARED: ("dct-sign", "shared", SIDE),
    LARGE: (None, None, LARGE_SIDE),
}


@dataclass(frozen=True)
class Scrambler:
    """A scheme as published, or none, on stacks of pictures. One key serves for all, as in the paper."""

    scheme: str | None
    variant: str | None
    side: int
    key: bytes

    def apply(self, pictures: Array) -> Array:
        if self.scheme is None:
            return rows_of(pictures, self.side).astype(np.float32)
        each = (scramble(picture, self.scheme, self.key, patch=self.side, variant=self.variant) for picture in pictures)
        return np.concatenate([signals.astype(np.float32) for signals in each])

    def invert(self, signals: Array, shape: tuple[int, ...]) -> Array:
        if self.scheme is None:
            return pictures_of(signals, shape)
        parts = np.split(signals, shape[0])
        return np.stack([unscramble(part, shape[1:], self.scheme, self.key, variant=self.variant) for part in parts])


@dataclass(frozen=True)
class Coded:
    """Codebooks, and the indices (pictures, patches, layers) of the training and the test pictures."""

    scrambler: Scrambler
    quantizer: sparse.Quantizer
    known: Array
    tested: Array

    @classmethod
    def of(cls, name: str, train: Array, test: Array, setup: Setup) -> Self:
        scrambler = Scrambler(*VARIANTS[name], setup.key("B"))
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
        return np.cumsum(bits) / self.scrambler.side**2


def flat(indices: Array) -> Array:
    return indices.reshape(-1, indices.shape[-1])
