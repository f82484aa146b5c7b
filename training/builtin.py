"""Trains the built-in model: `python -m training.builtin FOLDER`, on the PNG photographs in it.

Arrays that another command put in the model are kept.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from blindpress.codec import builtin, context_training, planes
from blindpress.codec.model import Model
from blindpress.codec.stage import Job, Samples, shape_of

STAGES = ("planes", "exact")
DEMO_PHOTOGRAPH = "skimage_coffee.png"  # The demo and the tests measure on it.


def photographs(folder: str) -> list[Samples]:
    paths = [path for path in sorted(Path(folder).glob("*.png")) if path.name != DEMO_PHOTOGRAPH]
    return [np.asarray(Image.open(path).convert("RGB"))[None] for path in paths]


def example_of(samples: Samples) -> context_training.Example:
    job = Job(Model("sealed", STAGES, {}), shape_of(samples), [], None, 1)
    analysis = planes.analyse(job, samples, (0, slice(0, job.shape.height), slice(0, job.shape.width)))
    values = analysis.coefficients.reshape(-1, 64)
    return context_training.Example(planes.field_of(samples[0].shape), values, analysis.kinds, job.shape.pixels / 3)


def save(arrays: dict[str, np.ndarray]) -> None:
    """Add these to the newest built-in model, or replace them there."""
    path = builtin.path_of(builtin.NEWEST)
    kept = dict(Model.from_bytes(path.read_bytes()).arrays) if path.exists() else {}
    path.write_bytes(Model("sealed", STAGES, kept | arrays).to_bytes())


def main(folder: str) -> None:
    examples = [example_of(samples) for samples in photographs(folder)]
    contexts = context_training.learn_influence(context_training.untrained(), examples, steps=400)
    save(context_training.learn_weights(contexts, examples, rates=(200, 60, 15)).arrays("planes"))


if __name__ == "__main__":
    main(*sys.argv[1:])
