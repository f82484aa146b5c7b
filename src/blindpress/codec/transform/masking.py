"""Visual masking: errors show less where a picture is busy, so its luma is quantised more coarsely there.

This is x264's adaptive quantisation, but it costs no bits: both sides read how busy a region is from the thumbnail.

Frozen: stored files depend on these steps.
"""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.transform.blocks import SPAN
from blindpress.codec.transform.resampling import REACH
from blindpress.codec.transform.weighting import UNIT

_CALM = 3072  # a variation that masks nothing yet: 3 levels between neighbouring means
_SCALE = 2340  # so that the step is about 1 at 4 levels more
_CUBES = np.arange(4096, dtype=np.int64) ** 3


def masking_steps(luma: NDArray[np.int32], bits: int) -> NDArray[np.float64]:
    """Each cell's factor on the quantiser's step, from the thumbnail's means of a tile, with REACH more all round.

    It is the same over each square of SPAN cells, and grows as the cube root of the square's total variation. A square
    root would please SSIMULACRA2 a little more, but blurs edges, and Butteraugli rates it worse.
    """
    rows, columns = (side - 2 * REACH for side in luma.shape)
    inner = luma[REACH - 1 : 1 - REACH, REACH - 1 : 1 - REACH].astype(np.int64)
    down, across = abs(np.diff(inner[:, 1:-1], axis=0)), abs(np.diff(inner[1:-1], axis=1))
    variation = down[:-1] + down[1:] + across[:, :-1] + across[:, 1:]
    variation = np.pad(variation, ((0, -rows % SPAN), (0, -columns % SPAN)), "edge")
    totals = variation.reshape(len(variation) // SPAN, SPAN, -1, SPAN).sum((1, 3)) >> bits - 8
    steps = (np.searchsorted(_CUBES, _SCALE * (_CALM + totals), "right") - 1) / UNIT
    return np.ascontiguousarray(steps.repeat(SPAN, 0).repeat(SPAN, 1)[:rows, :columns])
