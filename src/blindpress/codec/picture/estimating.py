"""How good a preview looks, and a first guess at full size: an estimate of SSIMULACRA2 that needs no picture.

That metric is mostly SSIM at several scales, pooled by the 1-norm and the 4-norm. SSIM's loss at a scale is about the
error's variance there over the picture's own. Both can be read off the coefficients: for each region of 32 by 32
samples, each octave of frequencies and each bit plane. A small network, fitted to true scores, turns these features
into the estimate.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane.field import PLANES
from blindpress.codec.bitplane.scan import CodedField
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.picture.canvas import Synthesis
from blindpress.codec.transform.blocks import FREQUENCIES, SPAN
from blindpress.compiled import bare_kernel
from blindpress.format.shape import Shape
from blindpress.simd import lanes
from blindpress.simd.memory import flat

Floats = NDArray[np.float32]
Numbers = NDArray[np.float64]

# The estimate at which a preview is cut, so that it truly scores 60 or more. A layer usually ends some points beyond
# it, but a thumbnail ends right there.
_PREVIEW_SCORE, _THUMBNAIL_SCORE = 66, 70
# It is too high for dark, smooth pictures, where more layers cost little. So a preview also needs one of these.
_LEAST_BPP, _PLENTY_BYTES = 0.4, 40_000
_PLANES = 10  # that are looked at, from a step of half a level up
_OCTAVES = 4  # of frequencies: the top half, quarter and eighth, and the rest
_MASKING = 22  # SSIMULACRA2's constant, as a variance of 8-bit levels
_EIGHT = FREQUENCIES[1, :8]
_REDUCTIONS = 2 ** (np.arange(8 * 8, -1, -1) / 8)  # of the previews that are tried, smallest first


class Traits(NamedTuple):
    """How a picture was coded."""

    jpeg: bool
    visual: bool
    thumbnail: bool = False  # whether it is another picture's, and so gets no post filter


class TileStatistics(NamedTuple):
    sums: Numbers  # (_PLANES, features): over the tile's regions, weighted by area. The first is that area
    lengths: Numbers  # (_PLANES,): of the tile's stream when each of those planes is done, rising

    def planes_at(self, lengths: NDArray[np.int64]) -> Numbers:
        """How many planes after the first are done at each of these lengths of the stream."""
        return np.interp(lengths, self.lengths, np.arange(_PLANES))


class Estimator(NamedTuple):
    """A perceptron with one hidden layer."""

    hidden: Floats  # (inputs + 1, units); the last row is the bias
    output: Floats  # (units + 1,)

    @classmethod
    def of(cls, model: Model) -> Self:
        return cls(
            model.array("quality.hidden", np.float32, None, None), model.array("quality.output", np.float32, None)
        )

    def __call__(self, inputs: Numbers) -> Numbers:
        # Not matmul: BLAS would start threads, which cost more than this product.
        units = np.tanh(np.einsum("...i,iu->...u", inputs, self.hidden[:-1]) + self.hidden[-1])
        return 100 - np.exp(np.einsum("...u,u->...", units, self.output[:-1]) + self.output[-1])


def tile_statistics(values: NDArray[np.int32], synthesis: Synthesis, coded: CodedField, peak: float) -> TileStatistics:
    first = min(max(round(math.log2(synthesis.unit * peak / 255)) - 1, 0), PLANES - _PLANES)
    planes = np.arange(first, first + _PLANES)[::-1]
    thresholds = np.r_[np.inf, 2.0**planes].astype(np.float32)  # Nothing is coded at the first: it gives the signal.
    energies, areas = _energies(values, synthesis, 0, thresholds, peak)
    signal, luma = energies[0, :, :-1], energies[1:]
    masked = luma / (_MASKING + signal[:, [0, 1, 2, 2]] + signal[:, [1, 2, 2, 2]])
    terms = [np.ones_like(luma[..., :1]), luma, masked, np.square(np.square(masked))]
    sums = [np.einsum("prk,r->pk", np.concatenate(terms, -1), areas)]
    for component in (1, 2) if len(synthesis.steps) >= 3 else (0, 0):  # Grey has no colour error.
        energies, own = _energies(values, synthesis, component, thresholds[1:], peak)
        terms = [energies[..., :2].sum(-1, keepdims=True), energies[..., 2:], np.square(energies[..., 3:])]
        sums.append(np.einsum("prk,r->pk", np.concatenate(terms, -1), own * bool(component) * areas.sum() / own.sum()))
    sums.append(np.outer(2.0**planes / (synthesis.unit * peak / 255), areas.sum()))

    lengths = coded.plane_ends[planes] - coded.ends[0] + 1e-3 * np.arange(_PLANES)
    unfinished = np.flatnonzero(planes < coded.plane - 1 / coded.passes)
    for n in unfinished[unfinished > 0]:  # Each plane about doubles the bytes.
        lengths[n] = max(lengths[n], 2 * lengths[n - 1]) + 1
    return TileStatistics(np.concatenate(sums, 1), lengths + coded.ends[0])


def features_at(statistics: Sequence[TileStatistics], lengths: NDArray[np.int64], frames: int) -> Numbers:
    """(frames, points, features), when the tiles are decoded from these (tiles, points) lengths."""
    sums = []
    for tile, own in zip(statistics, lengths, strict=True):
        plane = tile.planes_at(own)
        before, logarithms = np.minimum(plane.astype(int), _PLANES - 2), np.log(tile.sums + 1e-30)
        sums.append(np.exp(logarithms[before] + (plane - before)[:, None] * np.diff(logarithms, axis=0)[before]))
    total = np.reshape(sums, (frames, -1, *sums[0].shape)).sum(1)
    means = total[..., 1:] / total[..., :1]
    means[..., 2 * _OCTAVES : 3 * _OCTAVES] **= 0.25
    means[..., 3 * _OCTAVES + 3 : -1 : 4] **= 0.5
    means[..., _OCTAVES : 3 * _OCTAVES] *= _MASKING
    return np.log(means + 1e-4)


def inputs_for(features: Numbers, shape: Shape, traits: Traits, reductions: Numbers) -> Numbers:
    """The estimator's inputs for previews with these reductions: an axis before the last runs over them."""
    shorter = min(shape.height, shape.width) / reductions
    constants = [*traits, shape.channels < 3]
    # SSIMULACRA2 has fewer scales for a small picture, and weighs them otherwise.
    varying = [
        np.log2(reductions),
        reductions > 1,
        reductions >= 2,
        shorter < 225,
        np.log2(shorter.clip(128, 2048)),
        *constants,
    ]
    extras = np.stack(np.broadcast_arrays(*varying), -1)
    leading = (*features.shape[:-1], len(reductions))
    parts = (features[..., None, :], extras)
    return np.concatenate([np.broadcast_to(part, (*leading, part.shape[-1])) for part in parts], -1)


def estimate(
    statistics: Sequence[TileStatistics], lengths: NDArray[np.int64], shape: Shape, traits: Traits
) -> tuple[list[float], list[float]]:
    """At each point: the worst frame's score, and the longer side of the largest preview that is good enough."""
    features, estimator = features_at(statistics, lengths, shape.frames), builtin_model(2).derived(Estimator.of)
    scores = estimator(inputs_for(features, shape, traits, _REDUCTIONS[-1:]))[..., 0]
    worst, longer = features[scores.argmin(0), np.arange(scores.shape[1])], max(shape.height, shape.width)
    # The estimator knows previews from 200 pixels up. Smaller ones need no more than those.
    reductions = _REDUCTIONS[(longer / 200 >= _REDUCTIONS) | (_REDUCTIONS == 1)]
    enough = _THUMBNAIL_SCORE if traits.thumbnail else _PREVIEW_SCORE
    looks_good = estimator(inputs_for(worst, shape, traits, reductions)) >= enough
    least = np.minimum(_LEAST_BPP / 8 * shape.pixels / reductions**2, _PLENTY_BYTES)
    good = np.logical_and.accumulate(looks_good & (lengths.sum(0)[:, None] >= least), 1)
    return scores.min(0).tolist(), np.r_[0, longer / reductions][good.sum(1)].tolist()


def _energies(
    values: NDArray[np.int32], synthesis: Synthesis, component: int, thresholds: Floats, peak: float
) -> tuple[Floats, Numbers]:
    """(thresholds, regions, _OCTAVES): the error's variance in 8-bit levels. And each region's area, in cells."""
    cells, (down, across) = synthesis.field.split(values)[component], synthesis.stretches[component]
    gain = np.square(synthesis.colours.matrix[:3, component]).mean() * (255 / peak) ** 2 / 64
    gains = (np.square(synthesis.steps[component][np.ix_(_EIGHT, _EIGHT)]) * gain).astype(np.float32)
    highest = np.maximum.outer(np.arange(8) // down, np.arange(8) // across).ravel()
    octaves = np.digitize(highest, [4, 2, 1]) == np.arange(_OCTAVES)[:, None]
    rows, columns = (np.diff(np.r_[0:length:SPAN, length]) for length in cells.shape[:2])
    areas, finest = np.outer(rows, columns).ravel(), (4.0 ** synthesis.field.lowest[component]).astype(np.float32)
    energies = np.empty((len(thresholds), len(areas), _OCTAVES), np.float32)
    _sum_errors(cells, thresholds, finest, octaves * gains.ravel(), np.empty(64 * SPAN * SPAN, np.float32), energies)
    masking = 1 if component else np.square(synthesis.masking[::SPAN, ::SPAN]).ravel()
    energies *= (masking / areas)[:, None].astype(np.float32)
    return energies, areas.astype(float)


@bare_kernel
def _sum_errors(
    cells: NDArray[np.int32], thresholds: Floats, finest: Floats, gains: Floats, squares: Floats, energies: Floats
) -> None:
    """A coefficient below a threshold is its own error. One above it has the error of a uniform quantiser."""
    (rows, columns, _), region = cells.shape, 0
    for top in range(0, rows, SPAN):
        for left in range(0, columns, SPAN):
            count = 0
            for y in range(top, min(top + SPAN, rows)):
                for x in range(left, min(left + SPAN, columns)):
                    values = lanes.convert(lanes.load(cells, 64 * (y * columns + x), 64), np.float32)
                    lanes.store(squares, 64 * count, values * values)
                    count += 1
            for n in range(len(thresholds)):
                limit = flat(thresholds)[n] ** 2
                noise = lanes.maximum((lanes.load(finest, 0, 64) - limit) * (-1 / 12), 0)
                sums = lanes.full(np.float32(0), 64)
                for cell in range(count):
                    square = lanes.load(squares, 64 * cell, 64)
                    sums = sums + lanes.where(lanes.at_least(square, limit), noise, square)
                for octave in range(_OCTAVES):
                    energies[n, region, octave] = lanes.total(sums * lanes.load(gains, 64 * octave, 64))
            region += 1
