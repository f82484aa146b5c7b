"""What the model has learned. The built-in weights may never change: better ones get the next number."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from blindpress.errors import ModelError
from blindpress.simd.memory import aligned_copy

NEWEST = 1
RELEASED = 1  # Files in users' hands depend on the models up to this one.


class Weights(NamedTuple):
    """As `Network` and `Scene` have them."""

    rows: NDArray[np.int16]
    heads: NDArray[np.int32]
    chances: NDArray[np.int16]
    predictors: NDArray[np.int32]


def path_of(number: int) -> Path:
    return Path(__file__).parents[2] / "models" / f"hevc-{number}.safetensors"


@cache
def builtin_weights(number: int = NEWEST) -> Weights:
    if not 1 <= number <= NEWEST:
        raise ModelError(f"this needs HEVC model {number}, which is newer than this blindpress", "upgrade blindpress")
    arrays = safetensors.numpy.load(path_of(number).read_bytes())
    return Weights(**{name: aligned_copy(array) for name, array in arrays.items()})
