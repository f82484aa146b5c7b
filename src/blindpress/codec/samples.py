"""A picture as the codec takes it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.format.shape import Shape

Samples = NDArray[np.integer[Any]]  # (frames, height, width, channels); C order; 8 or 16 bits, signed or not


def shape_of(samples: Samples) -> Shape:
    frames, height, width, channels = samples.shape
    return Shape(frames, height, width, channels, 8 * samples.itemsize, samples.dtype.kind == "i")
