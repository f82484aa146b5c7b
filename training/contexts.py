"""Learns the bit-plane coder's contexts: for the pixel path and the JPEG path, in each order."""

import numpy as np

from blindpress.codec.bitplane.contexts import REFINE, Contexts
from blindpress.codec.bitplane.learning import learn_weights
from blindpress.codec.models.builtin import builtin_model
from training.corpus import Corpus
from training.influence import learn_influence, untrained

SETS = ("planes", "visual", "jpeg", "jpeg_visual")
_SIDE = 448
_EXAMPLES = 300
# A JPEG is coded to its last bit, so it has fewer passes. A band's odds depend on its step, so it learns faster.
_JPEG_PASSES = ((200, 200), (70, 70), (REFINE, 0), (30, 0))
_JPEG_RATES = (200, 700, 900, 0, 200, 80)


def examples_for(corpus: Corpus, name: str, count: int = _EXAMPLES) -> list:
    random, visual = np.random.default_rng(0), name.endswith("visual")
    if name.startswith("jpeg"):
        cases = (corpus.jpeg(random, _SIDE) for _ in range(count))
    else:
        cases = (corpus.pixels(random, _SIDE, from_cameras=0.55, grey=0.02) for _ in range(count))
    return [case.prepared(visual)[0] for case in cases]


def learn(corpus: Corpus, name: str) -> dict[str, np.ndarray]:
    if name == "planes":  # Nothing has improved on model 1 in its own order.
        return Contexts.of(builtin_model(1), name).arrays(name)
    examples = examples_for(corpus, name)
    if name.startswith("jpeg"):  # Nor on its tables of influence for blocks of 8 by 8.
        contexts = untrained(_JPEG_PASSES, _JPEG_RATES)._replace(
            influence=Contexts.of(builtin_model(1), "jpeg").influence
        )
    else:
        contexts = learn_influence(untrained(), examples, steps=3000)
    return learn_weights(contexts, examples, rates=(400, 300, 200, 100)).arrays(name)
