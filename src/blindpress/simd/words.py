"""Single instructions on 64-bit integers: see `intrinsics.words`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from blindpress.compiled import deferred_names

if TYPE_CHECKING:
    from blindpress.simd.intrinsics.words import *  # noqa: F403

__getattr__ = deferred_names("blindpress.simd.intrinsics.words")

as_int = cast(Callable[[Any], int], np.int64)  # In a kernel, `int` leaves a narrow type narrow.
