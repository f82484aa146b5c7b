"""Learns the residual coder's tables.

The coder learns as it goes, so training is coding: the tables become the mean of what many tiles ended with.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from blindpress.codec import residual
from blindpress.codec.entropy.rangecoder import CERTAIN
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.residual import tables
from blindpress.codec.residual.coder import Learned
from blindpress.codec.residual.digits import EXTRA_BITS, YOUTH
from blindpress.codec.residual.lattice import Pixels
from blindpress.codec.residual.prediction import SITUATIONS
from blindpress.codec.samples import shape_of
from blindpress.codec.stages import planes
from blindpress.codec.stages.stage import Job
from training.corpus import Corpus, Random

Example = tuple[Pixels, Pixels]  # samples, and their base

SETS = ("residual",)
VIEW = 384  # samples a side
EXAMPLES = 320
EPOCHS = 6
ENOUGH_RUNS = 800  # for a pass's weights to count in full


def picture(corpus: Corpus, random: Random) -> Pixels:
    """In colour, or in grey that may be made deep and noisy."""
    view = corpus.pixels(random, VIEW, from_cameras=0.3, grey=0).pixels
    if (choice := random.random()) < 0.55:
        return view
    grey = view @ [[0.299], [0.587], [0.114]]
    if choice < 0.88:
        return np.rint(grey).astype(np.uint8)
    light = (gaussian_filter(grey, (random.uniform(0.5, 2),) * 2 + (0,)) / 255) ** 2 * random.uniform(500, 4000)
    noise = gaussian_filter(random.normal(size=grey.shape), (random.uniform(0, 0.8),) * 2 + (0,))
    return np.rint(light + noise * np.sqrt(light + 4) * random.uniform(0.2, 1)).clip(0).astype(np.uint16)


def example_of(pixels: Pixels, random: Random) -> Example:
    """With the base that the lossy stage leaves, mostly in the order that such a picture gets by default."""
    samples, visual = np.ascontiguousarray(pixels)[None], random.random() < (0.85 if pixels.shape[2] > 1 else 0.3)
    job = Job(builtin_model(), shape_of(samples), [], visual=visual and pixels.itemsize == 1)
    return samples[0], planes.encode(job, samples, max(int(np.ptp(pixels)), 255), None).picture[0]


def tables_of(weights: np.ndarray, chances: np.ndarray) -> residual.Tables:
    arrays = {"residual.weights": np.rint(weights).astype(np.int16), "residual.chances": np.rint(chances).astype("u2")}
    return residual.Tables.of(Model("sealed", (), arrays))


def improved(old: residual.Tables, examples: Sequence[Example]) -> residual.Tables:
    weights, weight_counts = old.weights.astype(float), np.ones((*old.weights.shape[:2], 1, 1))
    chances, chance_counts = np.zeros(tables.CHANCES_SHAPE), np.zeros((*tables.CHANCES_SHAPE[:2], 1))
    for pixels, base in examples:
        passes: list[Learned] = []
        residual.encode(pixels, base, old, passes.append)
        for each in passes:
            weights[each.weights_at] += each.weights * float(min(each.runs, ENOUGH_RUNS))
            weight_counts[each.weights_at] += min(each.runs, ENOUGH_RUNS)
        for each in {id(each.chances): each for each in passes}.values():  # A channel's coarse passes share theirs.
            # Youth is the share of the old chances that is left, so the rest comes from this tile's digits.
            left = each.chances[:, :1] / YOUTH
            chances[each.chances_at] += (each.chances - left * old.chances[each.chances_at])[:, 1:3] / (1 << EXTRA_BITS)
            chance_counts[each.chances_at] += 1 - left

    # A context that was seldom seen leans on the same one in other tables, and that on the same in other situations.
    sums, counts = (each.reshape(len(each), SITUATIONS, -1, each.shape[-1]) for each in (chances, chance_counts))
    mean = np.array([1, 2]) * CERTAIN / 3
    for axes, trust in ((0, 1), 0.01), ((0,), 0.15), ((), 0.6):
        mean = (sums.sum(axes, keepdims=True) + trust * mean) / (counts.sum(axes, keepdims=True) + trust)
    return tables_of(weights / weight_counts, mean.reshape(tables.CHANCES_SHAPE).clip(0, CERTAIN))


def learn(corpus: Corpus, name: str) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    examples = [example_of(picture(corpus, random), random) for _ in range(EXAMPLES)]
    learned = tables_of(np.zeros(tables.WEIGHTS_SHAPE), np.full(tables.CHANCES_SHAPE, [1, 2]) * CERTAIN / 3)
    for _ in range(EPOCHS):
        learned = improved(learned, examples)
    return learned.arrays()
