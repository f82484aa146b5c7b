"""Where a kernel's arrays lie. `intrinsics.memory` adds the cheapest ways to reach them."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from blindpress.compiled import deferred_names, kernel

if TYPE_CHECKING:
    from blindpress.simd.intrinsics.memory import *  # noqa: F403

__getattr__ = deferred_names("blindpress.simd.intrinsics.memory")

Array = NDArray[Any]

_CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike, allocate: Callable[..., Array] = np.empty) -> Array:
    """An empty array that starts on a cache line, so that no load straddles two."""
    raw = allocate(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % _CACHE_LINE)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return aligned(shape, dtype, np.zeros)


def aligned_copy(array: Array) -> Array:
    copy = aligned(array.shape, array.dtype)
    copy[...] = array
    return copy


@kernel
def aligned_scratch(like: Array, shape: tuple[int, ...]) -> Array:
    """`aligned`, for use inside a kernel."""
    size = 1
    for length in shape:
        size *= length
    space = np.empty(size + _CACHE_LINE, like.dtype)
    skip = -np.int64(space.ctypes.data) % _CACHE_LINE // like.itemsize
    return space[skip : skip + size].reshape(shape)
