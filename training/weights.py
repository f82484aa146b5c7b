"""Learns the frequency weights that order the bits for the eye.

At the best weights, a bit buys the same gain at every frequency. So a picture is quantised a little more and a little
less finely, and each coefficient's share of the gain is set against its share of the added bits. The gain is by
SSIMULACRA2, with a part by squared error, since that metric alone hardly sees fine colour or faint texture.
"""

import numpy as np
import torch
from scipy.ndimage import uniform_filter

from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import planes
from blindpress.codec.stages.stage import Job
from blindpress.codec.transform import blocks, colour, weighting
from training.corpus import Case, Corpus
from training.influence import Adam
from training.ssimulacra import Original, as_tensor

SETS = ("visual", "jpeg_visual", "thumbnail")
_STEPS = 500
_SIDE = 512
_SQUARED_ERROR = 0.12  # its share of the gain
_SMOOTHNESS = 0.004
_KNOTS = np.array([0, 1.5, 3, 4.5, 6.5, 9, 13, 18, 26, 45])  # distances from frequency 0, in 32nds
_RADII = np.hypot(*np.ogrid[:32, :32])
_SPLINE = np.array([np.interp(_RADII, _KNOTS, row) for row in np.eye(len(_KNOTS))])
_PLACES = blocks.by_cell(np.arange(32 * 32).reshape(32, 32))
_AXES = colour.luma_axes(3)


def learn(corpus: Corpus, name: str) -> dict[str, np.ndarray]:
    if name == "thumbnail":
        return {"thumbnail.steps": _for_thumbnails(weighting.Weighting.of(builtin_model(), "visual").stored)}
    random = np.random.default_rng(0)
    knots = -np.outer([0.9, 1.1, 1.1], np.log2(1 + _KNOTS / 4)) - [[0], [0.8], [1]]  # the weights' logarithms
    optimiser = Adam([knots])
    for step in range(_STEPS):
        case = corpus.pixels(random, _SIDE, from_cameras=0.6 if name == "visual" else 0.85, grey=0)
        slopes = _slopes(case, name == "jpeg_visual", _table(knots), 5 * 2 ** random.uniform(0, 2.8))
        roughness = np.diff(np.diff(knots, 2), 2, prepend=np.zeros((3, 2)), append=np.zeros((3, 2)))
        gradient = np.einsum("cyx,kyx->ck", slopes, _SPLINE) + _SMOOTHNESS * roughness
        optimiser.step([gradient], [0.04 * min(1, 1.5 - 1.5 * step / _STEPS)])
        knots -= knots[0, :3].mean()
    print(knots.round(2))
    return {f"{name}.steps": _table(knots).stored}


def _for_thumbnails(steps: np.ndarray) -> np.ndarray:
    """A thumbnail is shown at about half its size: each frequency looks twice as high, and the top octave is lost.

    Small pictures are also judged more by their colour.
    """
    bands = np.arange(32)
    shown = steps[:, *np.ix_(*2 * [np.minimum(2 * bands, 31)])] * (1 + (np.maximum.outer(bands, bands) >= 16))
    return np.rint(shown * [[[1]], [[0.5]], [[0.5]]]).astype(np.uint16)


def _table(knots: np.ndarray) -> weighting.Weighting:
    return weighting.Weighting(np.rint(weighting.UNIT * 2 ** -np.tensordot(knots, _SPLINE, 1)).astype(np.uint16))


def _slopes(case: Case, as_jpeg: bool, table: weighting.Weighting, step: float) -> np.ndarray:
    """Of the bytes at equal quality, by the logarithm of each weight: (3, 32, 32)."""
    samples, side = case.pixels[None], len(case.pixels)
    job = Job(builtin_model(1), shape_of(samples), [], visual=True)
    chosen = planes.analyse(job, samples, (0, slice(0, side), slice(0, side)), table).block_sizes
    # A JPEG has blocks of 8 samples, and those of its colour cover 16.
    sizes = [np.full_like(chosen, size) for size in (5, 10, 10)] if as_jpeg else [chosen] * 3
    y, x = np.ogrid[: side // 8, : side // 8]
    places = np.array([_PLACES[each, y % blocks.SPAN, x % blocks.SPAN] + 1024 * n for n, each in enumerate(sizes)])

    def transformed(cells: np.ndarray, transform: object) -> np.ndarray:
        whole = np.rint(cells).astype(np.int32, order="C")
        for component, own in zip(whole, sizes, strict=True):
            transform(component[None], own)
        return whole.astype(np.float32)

    def coefficients(rgb: np.ndarray, matrix: np.ndarray, scale: float) -> np.ndarray:
        cells = np.tensordot(matrix * scale, rgb, 1).reshape(3, side // 8, 8, side // 8, 8).swapaxes(2, 3)
        return transformed(cells.reshape(places.shape), blocks.analyse) / scale

    def picture(values: np.ndarray) -> np.ndarray:
        cells = transformed(values * 64, blocks.synthesise).reshape(3, side // 8, side // 8, 8, 8).swapaxes(2, 3)
        return np.tensordot(_AXES.inverse / 64, cells.reshape(3, side, side), 1).astype(np.float32) + 128

    true = coefficients(case.pixels.transpose(2, 0, 1) - 128.0, _AXES.forward, 64)
    steps = (step * table.steps(3).ravel()[places]).astype(np.float32)
    (few, coarse), (many, fine) = _quantised(true, steps * 1.25), _quantised(true, steps / 1.25)
    both = torch.from_numpy(np.stack([picture(coarse), picture(fine)]).swapaxes(2, 3).copy()).requires_grad_()
    Original(as_tensor(case.pixels)).distance(both).sum().backward()
    slope = both.grad.mean(0).numpy().swapaxes(1, 2)
    seen = coefficients(slope, _AXES.inverse.T, 1e5 / abs(slope).max()) * (coarse - fine)
    squared = (np.square(true - coarse) - np.square(true - fine)) * np.square(_AXES.inverse).sum(0)[:, None, None, None]
    density = _density(many)
    bits = _bits(many, density) - _bits(few, density)
    if seen.sum() <= 0 or bits.sum() < 2000:
        return np.zeros((3, 32, 32))
    excess = bits / bits.sum() - (1 - _SQUARED_ERROR) * seen / seen.sum() - _SQUARED_ERROR * squared / squared.sum()
    return np.bincount(places.ravel(), excess.ravel(), 3 * 1024).reshape(3, 32, 32)


def _quantised(values: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The magnitudes in steps, and the values that they stand for: with a dead zone, much as bit planes give."""
    levels = np.floor(abs(values) / steps + 0.2)
    return levels, np.sign(values) * (levels + 0.17) * steps * (levels > 0)


def _density(levels: np.ndarray) -> np.ndarray:
    """The share of each coefficient's neighbours, in frequency and in space, that are not zero."""
    significant = (levels > 0).astype(np.float32).reshape(*levels.shape[:3], 8, 8)
    near = uniform_filter(significant, 3, axes=(3, 4))
    return (
        (0.4 * near + 0.3 * uniform_filter(near + significant, 3, axes=(1, 2))).clip(0.004, 0.8).reshape(levels.shape)
    )


def _bits(levels: np.ndarray, density: np.ndarray) -> np.ndarray:
    """A rough model of the coder: a significant coefficient costs the more, the rarer they are around it."""
    return (levels > 0) * (2.4 - 1.25 * np.log2(density) + 1.1 * np.log2(levels.clip(1)))
