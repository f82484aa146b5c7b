"""From a picture to patch means and signals, and back. Every step is orthogonal."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from blindpress.codec.models.model import Model
from blindpress.codec.patchwise.coder import STEPS, Array, Codes, SignalCoder
from blindpress.codec.patchwise.patches import Tiling
from blindpress.codec.samples import Samples
from blindpress.codec.transform import colour
from blindpress.parallel import in_threads
from blindpress.sparse import products
from blindpress.sparse.arrays import for_kernel

Signals = Callable[[slice], Array]  # gives those of a band's patches, in samples


class Mixing:
    """What a scheme does to one picture under a file's seed: here, nothing. Each part is its own inverse."""

    side: ClassVar = 8  # of the patches that suit it
    whole_frames: ClassVar = False  # whether `across` does anything

    def __init__(self, tiling: Tiling, seed: bytes) -> None:
        self.tiling, self.seed = tiling, seed

    def across(self, picture: Array) -> Array:
        """Mixes each frame of a padded picture, which is used up. It comes before the means are taken."""
        return picture

    def within(self, patches: Array, band: slice) -> Array:
        """Acts on each patch alone, and keeps a mean of 0."""
        return patches


class Parts(NamedTuple):
    means: Array  # float64, in the dimensions of the tiling's thumbnail
    colours: bytes  # the angles of the axes that suit what the means leave
    signals: Array  # what they leave, in STEPS and the shape of the tiling's grid: int16 if it fits, or else int32


@dataclass(frozen=True, eq=False)
class Transform:
    """Of one picture. `seed_for` gives the seed of each purpose, and `turn` is the matrix Q."""

    tiling: Tiling
    seed_for: Callable[[bytes], bytes]
    mixing: type[Mixing] = Mixing
    turn: Array | None = None
    threads: int = 1

    def split(self, samples: Samples) -> Parts:
        tiling, mixing = self.tiling, self.mixing(self.tiling, self.seed_for(b"mixing"))
        picture, (_, _, channels, length) = mixing.across(tiling.pad(samples)), tiling.grid
        angles, means = self._choose_angles(picture), np.empty((len(self._places), channels))
        to_axes = np.linalg.inv(colour.rotated_axes(angles, channels).forward.T)
        turned, rounding = _product_with(self.turn), int.from_bytes(self.seed_for(b"rounding"))

        def signals_in(band: slice) -> Array:
            patches = tiling.cut(picture, band)
            means[band] = patches.mean(-1)
            patches -= means[band, :, None]
            signals = turned(mixing.within(to_axes @ patches, band))
            steps = rounded_at_random(signals * STEPS, np.random.default_rng([rounding, band.start]))
            return steps.astype(np.int16 if max(steps.max(), -steps.min()) < 1 << 15 else np.int32)

        pieces = in_threads(signals_in, tiling.bands, self.threads)
        signals = np.empty(tiling.grid, np.result_type(*{piece.dtype for piece in pieces}))
        for band, piece in zip(tiling.bands, pieces, strict=True):
            signals.reshape(-1, channels, length)[self._places[band]] = piece
        return Parts(means.reshape(tiling.thumbnail), bytes(angles), signals)

    def join(self, means: Array, colours: bytes, signals: Signals, *, whole: bool = False) -> Samples:
        """Undo `split`. With no mixing or turn, and from multiples of 1/256, each step is exact or correctly rounded.

        A picture that is not `whole` is rounded with dither. Plain rounding can double the error of a flat area, and
        whoever marks the layers of a scrambled file can't see that.
        """
        tiling, mixing = self.tiling, self.mixing(self.tiling, self.seed_for(b"mixing"))
        (_, _, channels, length), limits = tiling.grid, np.iinfo(tiling.shape.dtype)
        from_axes = colour.rotated_axes(list(colours), channels).forward.T
        turned_back = _product_with(None if self.turn is None else self.turn.T)
        dither = hashlib.shake_128(b"blindpress dither").digest(0 if whole else math.prod(tiling.grid))

        def patches_in(band: slice) -> Array:
            detail = from_axes @ mixing.within(turned_back(signals(band)), band)
            # Detail has no mean, so that its error and that of the means simply add.
            detail += (means.reshape(-1, channels)[band] - detail.sum(-1) / length)[..., None]
            return detail

        mixed = mixing.across(tiling.paste(patches_in, np.float64, self.threads)) if mixing.whole_frames else None

        def samples_in(band: slice) -> Array:
            patches = patches_in(band) if mixed is None else tiling.cut(mixed, band)
            if whole:
                patches += 0.5
            else:
                patches += (np.frombuffer(dither, np.uint8).reshape(-1, channels, length)[band] + np.float32(0.5)) / 256
            return np.floor(patches, out=patches).clip(limits.min, limits.max, out=patches)

        return tiling.crop(tiling.paste(samples_in, tiling.shape.dtype, self.threads))

    def stored(self, signals: Array) -> Signals:
        """From what `split` gave."""
        return lambda band: signals.reshape(-1, *signals.shape[2:])[self._places[band]] / STEPS

    def coded(self, coder: SignalCoder, stream: bytes, model: Model) -> Signals:
        """From any prefix of a `coder`'s stream."""
        (_, _, channels, length), codes = self.tiling.grid, coder.read(stream, self.tiling.grid, model)
        rows = self._order[codes.signals // channels] * channels + codes.signals % channels
        by_row = np.argsort(rows, kind="stable")
        rows = rows[by_row]

        def rebuilt(band: slice) -> Array:
            first, last = np.searchsorted(rows, [band.start * channels, band.stop * channels])
            chosen = by_row[first:last]
            some = Codes(rows[first:last] - band.start * channels, codes.indices[chosen], codes.values[chosen])
            return coder.rebuild(some, (band.stop - band.start, 1, channels, length), model)[:, 0]

        return rebuilt

    @cached_property
    def _order(self) -> Array:
        return self.tiling.order(self.seed_for(b"order")).ravel()

    @cached_property
    def _places(self) -> Array:
        """Where in the grid each patch goes."""
        places = np.empty_like(self._order)
        places[self._order] = np.arange(len(places))
        return places

    def _choose_angles(self, picture: Array) -> list[int]:
        some = self.tiling.cut(picture, slice(None, None, 1 + picture.size // (1 << 18)))
        some -= some.mean(-1, keepdims=True)
        return colour.choose_angles(np.rint(STEPS * some).astype(np.int32).swapaxes(1, 2).reshape(-1, some.shape[1]))


def rounded_at_random(values: Array, random: np.random.Generator) -> Array:
    """Up or down, with no bias, so that the errors are independent of the picture. The `values` are used up.

    Rounding to the nearest would lose a faint dot, which a transform spreads below half a step everywhere.
    """
    values += random.random(values.shape, np.float32)
    return np.floor(values, out=values)


def _product_with(matrix: Array | None) -> Callable[[Array], Array]:
    """Multiplies each signal by `matrix`. BLAS would start threads of its own."""
    if matrix is None:
        return lambda signals: signals
    panels = products.pack(matrix)

    def product(signals: Array) -> Array:
        rows = for_kernel(signals.reshape(-1, len(matrix)), np.float64)
        products.correlate(rows, panels, out := np.empty((len(rows), products.padded(panels))))
        return out[:, : len(matrix)].reshape(signals.shape)

    return product
