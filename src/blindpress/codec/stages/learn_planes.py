"""Fitting the context weights of `planes` to a family of images."""

from collections.abc import Callable

import numpy as np

from blindpress.codec.bitplane import learning
from blindpress.codec.models.model import Model
from blindpress.codec.samples import Samples, shape_of
from blindpress.codec.stages import planes
from blindpress.codec.stages.options import Learned, TrainingOptions
from blindpress.codec.stages.stage import Job

_SIDE = 512  # of the window that is taken from a larger image
_MOST_SAMPLES = 12_000_000  # in all the windows
_RATES = (150, 40, 12)
_BPP = 0.7  # the most that is coded of each


def example_of(model: Model, samples: Samples, base: Samples | None, bpp: float) -> learning.Example:
    """What `planes` would code of one frame as one tile, in files of up to `bpp`."""
    job = Job(model, shape_of(samples), [], base=base)
    tile = 0, slice(0, job.shape.height), slice(0, job.shape.width)
    analysis, length = planes.analyse(job, samples, tile, planes.weighting_for(job, False)), job.shape.pixels * bpp / 8
    return learning.Example(planes.field_of(job, tile), analysis.values, analysis.block_sizes, length)


def learn(model: Model, options: TrainingOptions, base_of: Callable[[Samples], Samples | None]) -> Learned:
    """Starts from the weights that `model` has. `base_of` gives what the earlier stages make of an image."""
    random, examples, total = np.random.default_rng(options.seed), [], 0
    for number, samples in enumerate(options.images):
        options.progress(max(number / len(options.images), total / _MOST_SAMPLES))
        top, left = (random.integers(max(length - _SIDE, 0) + 1) for length in samples.shape[1:3])
        window = np.s_[None, random.integers(len(samples)), top : top + _SIDE, left : left + _SIDE]
        base = base_of(samples)
        examples.append(example_of(model, samples[window].copy(), None if base is None else base[window].copy(), _BPP))
        if (total := total + examples[-1].values.size) >= _MOST_SAMPLES:
            break
    contexts = learning.learn_weights(planes.contexts_for(model, False), examples, _RATES, options.seed)
    return dict(contexts.arrays("planes")), {}
