"""Trains the built-in model's contexts for JPEG: `python -m training.jpeg FOLDER`, on its PNG photographs."""

import sys

import numpy as np
import pyvips

from blindpress.codec.bitplane import learning
from blindpress.codec.bitplane.contexts import REFINE, Contexts
from blindpress.codec.jpeg.syntax.repack import take_apart
from blindpress.codec.jpeg.transform import Transform
from training import influence
from training.builtin import photographs, save

# Faster than for samples: a band's odds also depend on its step, which differs from file to file.
_RATES = np.array((280, 900, 900, 0, 400, 120), np.int32)
# Fewer than for samples: these take a tenth less time, for a thousandth more bytes at a cut.
_PASSES = np.array(((250, 250), (90, 90), (35, 35), (REFINE, 0), (60, 0)), np.int32)


def example_of(pixels: np.ndarray, random: np.random.Generator) -> learning.Example:
    """The photograph as some encoder might save it: most often with the standard's tables and plain rounding."""
    tuned = random.random() < 0.3
    data = pyvips.Image.new_from_array(pixels).jpegsave_buffer(
        Q=int(random.integers(70, 98)),
        subsample_mode="on" if random.random() < 0.6 else "off",
        quant_table=3 * tuned,
        trellis_quant=tuned and random.random() < 0.5,
    )
    height, width, _ = pixels.shape
    (image,), _ = take_apart(data, height * width, b"")
    transform = Transform(image.layout, slice(0, height), slice(0, width))
    values, _ = transform.values(image.blocks)
    return learning.Example(transform.field, values, transform.field.block_sizes, 2 * len(data))


def learn(pictures: list[np.ndarray]) -> Contexts:
    random = np.random.default_rng(0)
    examples = [example_of(pixels, random) for pixels in pictures * 2]
    contexts = influence.learn_influence(influence.untrained()._replace(passes=_PASSES), examples, steps=2000)
    return learning.learn_weights(contexts, examples, rates=(400, 300, 200, 100))._replace(rates=_RATES)


if __name__ == "__main__":
    save(learn([samples[0] for samples in photographs(sys.argv[1])]).arrays("jpeg"))
