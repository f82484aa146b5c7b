"""Vectors that are as wide as suits the processor: see `intrinsics.wide`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from blindpress.compiled import deferred_names
from blindpress.simd import WIDE_BYTES
from blindpress.simd.memory import Array, aligned

if TYPE_CHECKING:
    from blindpress.simd.intrinsics.wide import *  # noqa: F403

__getattr__ = deferred_names("blindpress.simd.intrinsics.wide")


def spread(values: Array, dtype: np.dtype[Any], padding: float = 0.0) -> Array:
    """Real `values` for kernels of this dtype: in every part, aligned, and padded to whole vectors on the last axis."""
    width, count = WIDE_BYTES // dtype.itemsize, values.shape[-1]
    result = aligned((*values.shape[:-1], -(-count // width) * width), dtype)
    result[..., :count] = values * (1 + 1j) if dtype.kind == "c" else values
    result[..., count:] = padding
    return result
