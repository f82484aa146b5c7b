"""Fitting the context weights of the bit-plane coder to examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplane import contexts as cx
from blindpress.codec.bitplane import scan
from blindpress.codec.bitplane.contexts import Contexts
from blindpress.codec.bitplane.field import (
    Field,
)
from blindpress.codec.entropy import rangecoder as rc
from blindpress.codec.transform.blocks import BlockSizes


@dataclass(frozen=True)
class Example:
    field: Field
    values: NDArray[np.int32]
    block_sizes: BlockSizes
    length: float  # the most bytes that files would keep of it; infinite if they keep every bit


def learn_weights(contexts: Contexts, examples: Sequence[Example], rates: Sequence[int], seed: int = 0) -> Contexts:
    """Code the examples once for each rate, each starting with the weights that the last one left.

    The result is the mean over the last round, since the weights at its end lean towards its last examples.
    """
    if not examples:
        return contexts
    random, weights = np.random.default_rng(seed), contexts.weights
    for rate in rates:
        total = np.zeros(cx.WEIGHTS, np.int64)
        for n in random.permutation(len(examples)):
            example = examples[n]
            # Stopping at random keeps the last planes from having the last word.
            stop = scan.Stop(example.length * 30 ** -random.random())
            learner = contexts._replace(weights=weights, rates=np.full(cx.DECISIONS, rate, np.int32))
            coder = rc.encoder(4 * example.values.size)
            weights = scan.encode(coder, example.field, learner, example.values, example.block_sizes, stop).weights
            total += weights
    return contexts._replace(weights=(total // len(examples)).astype(np.int32))
