"""Fitting the context weights of `planes` to a family of images."""

from collections.abc import Callable

import numpy as np

from blindpress.codec import context_training, planes
from blindpress.codec.lesson import Learned, Lesson
from blindpress.codec.model import Model
from blindpress.codec.stage import Job, Samples, shape_of

_SIDE = 512  # of the window that is taken from a larger image
_MOST_SAMPLES = 12_000_000  # in all the windows
_RATES = (150, 40, 12)
_BPP = 0.7  # the most that is coded of each


def example_of(model: Model, samples: Samples, base: Samples | None, bpp: float) -> context_training.Example:
    """What `planes` would code of one frame as one tile, in files of up to `bpp`."""
    job = Job(model, shape_of(samples), [], base, 1)
    analysis = planes.analyse(job, samples, (0, slice(0, job.shape.height), slice(0, job.shape.width)))
    values, length = analysis.coefficients.reshape(-1, 64), job.shape.pixels * bpp / 8
    return context_training.Example(planes.field_of(samples[0].shape), values, analysis.kinds, length)


def learn(model: Model, lesson: Lesson, base_of: Callable[[Samples], Samples | None]) -> Learned:
    """Starts from the weights that `model` has. `base_of` gives what the earlier stages make of an image."""
    random, examples, total = np.random.default_rng(lesson.seed), [], 0
    for number, samples in enumerate(lesson.images):
        lesson.progress(max(number / len(lesson.images), total / _MOST_SAMPLES))
        top, left = (random.integers(max(length - _SIDE, 0) + 1) for length in samples.shape[1:3])
        window = np.s_[None, random.integers(len(samples)), top : top + _SIDE, left : left + _SIDE]
        base = base_of(samples)
        examples.append(example_of(model, samples[window].copy(), None if base is None else base[window].copy(), _BPP))
        if (total := total + examples[-1].values.size) >= _MOST_SAMPLES:
            break
    contexts = context_training.learn_weights(planes.contexts_of(model), examples, _RATES, lesson.seed)
    return dict(contexts.arrays("planes")), {}
