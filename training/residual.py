"""Trains the residual coder's tables: `python -m training.residual PNG_FOLDER JPEG_FOLDER`, on the photographs there.

The coder learns as it goes, so training is coding: the tables become the mean of what many tiles ended with.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image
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

Example = tuple[Pixels, Pixels]  # samples, and their base

VIEW = 384  # samples a side
DEMO_PHOTOGRAPH = "skimage_coffee.png"  # The demo and the tests measure on it.
EPOCHS = 6
ENOUGH_RUNS = 800  # for a pass's weights to count in full


def pictures(paths: Sequence[Path], random: np.random.Generator) -> Iterator[Pixels]:
    """Of each photograph, a crop in colour, and one in grey that may be made deep and noisy."""
    for path in paths:
        with Image.open(path) as image:
            pixels = np.asarray(image.convert("RGB"))
        top, left = random.integers(np.array(pixels.shape[:2]) - VIEW)
        view = np.rot90(pixels[top : top + VIEW, left : left + VIEW], random.integers(4))
        yield view
        grey = view @ [[0.299], [0.587], [0.114]]
        if random.random() < 0.75:
            yield np.rint(grey).astype(np.uint8)
        else:
            light = (gaussian_filter(grey, (random.uniform(0.5, 2),) * 2 + (0,)) / 255) ** 2 * random.uniform(500, 4000)
            noise = gaussian_filter(random.normal(size=grey.shape), (random.uniform(0, 0.8),) * 2 + (0,))
            yield np.rint(light + noise * np.sqrt(light + 4) * random.uniform(0.2, 1)).clip(0).astype(np.uint16)


def example_of(pixels: Pixels, random: np.random.Generator) -> Example:
    """With the base that the lossy stage gives at about the rate where it stops."""
    samples, bpp = np.ascontiguousarray(pixels)[None], random.uniform(*(1.7, 3.2) if pixels.shape[2] > 1 else (0.25, 1))
    job = Job(builtin_model(1), shape_of(samples), [], None, 1)
    stream = planes.encode(job, samples, 255, round(bpp * VIEW**2 / 8)).stream
    return samples[0], planes.decode(job, memoryview(stream))[0][0]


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


def learn(examples: Sequence[Example], epochs: int = EPOCHS) -> dict[str, np.ndarray]:
    """The arrays named `residual.*`, for a model."""
    learned = tables_of(np.zeros(tables.WEIGHTS_SHAPE), np.full(tables.CHANCES_SHAPE, [1, 2]) * CERTAIN / 3)
    for _ in range(epochs):
        learned = improved(learned, examples)
    return learned.arrays()


def main(*folders: str) -> None:
    random = np.random.default_rng(0)
    paths = [path for folder in folders for path in sorted(Path(folder).iterdir()) if path.name != DEMO_PHOTOGRAPH]
    examples = [example_of(pixels, random) for pixels in pictures(paths, random)]
    tables.PATH.write_bytes(Model("sealed", (), learn(examples)).to_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
