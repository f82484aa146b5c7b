"""Trains the built-in model: `python -m training.builtin FOLDER`, on the PNG photographs in it.

Arrays that another command put in the model are kept.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from blindpress.codec.bitplane import learning
from blindpress.codec.models import builtin
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples
from blindpress.codec.stages import learn_planes
from training import influence

STAGES = ("planes", "exact")
VIEW = 384  # samples a side
DEMO_PHOTOGRAPH = "skimage_coffee.png"  # The demo and the tests measure on it.


def photographs(folder: str) -> list[Samples]:
    paths = [path for path in sorted(Path(folder).glob("*.png")) if path.name != DEMO_PHOTOGRAPH]
    return [np.asarray(Image.open(path).convert("RGB"))[None] for path in paths]


def view_of(samples: Samples, random: np.random.Generator) -> Samples:
    """A random crop, turned and mirrored. The photographs were all scaled down, so some get back a camera's flaws."""
    top, left = random.integers(np.array(samples.shape[1:3]) - VIEW)
    view = samples[0, top : top + VIEW, left : left + VIEW, :: random.choice([1, -1])]
    view = np.rot90(view[:: random.choice([1, -1])], random.integers(4)).astype(np.float32)
    luma = view @ np.float32([[0.25], [0.5], [0.25]])
    if random.random() < 0.12:
        view = luma
    elif random.random() < 0.35:  # colour at half the resolution
        view = luma + gaussian_filter(view - luma, (0.9, 0.9, 0))
    grain = random.normal(0, random.uniform(1, 4), luma.shape) * (random.random() < 0.25)
    return np.ascontiguousarray(np.rint(view + grain).clip(0, 255)[None], np.uint8)


def example_of(samples: Samples) -> learning.Example:
    return learn_planes.example_of(Model("sealed", STAGES, {}), samples, None, 8 / 3)


def save(arrays: dict[str, np.ndarray]) -> None:
    """Add these to the newest built-in model, or replace them there."""
    path = builtin.path_of(builtin.NEWEST)
    kept = dict(Model.from_bytes(path.read_bytes()).arrays) if path.exists() else {}
    path.write_bytes(Model("sealed", STAGES, kept | arrays).to_bytes())


def main(folder: str) -> None:
    random = np.random.default_rng(0)
    examples = [example_of(view_of(samples, random)) for samples in photographs(folder) * 3]
    contexts = influence.learn_influence(influence.untrained(), examples, steps=4000)
    save(learning.learn_weights(contexts, examples, rates=(400, 300, 200, 100)).arrays("planes"))


if __name__ == "__main__":
    main(*sys.argv[1:])
