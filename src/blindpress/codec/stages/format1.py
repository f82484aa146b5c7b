"""What only files of format 1 need: a post filter at one scale, on fixed-point components. Frozen."""

import numpy as np

from blindpress.codec.bitplane.scan import CodedField
from blindpress.codec.models.model import Model
from blindpress.codec.picture.postfilter import Hints, Network
from blindpress.codec.transform.blocks import Cells


def filter_tile(model: Model, components: Cells, coded: CodedField) -> None:
    """In place, on the first three components' samples."""
    count, rows, columns, _ = (part := components[:3]).shape
    planes = (
        part.reshape(count, rows, columns, 8, 8).swapaxes(2, 3).reshape(count, 8 * rows, -1).astype("f4", order="C")
    )
    counts = np.bitwise_count(coded.significant.view(np.uint64)).reshape(-1, rows, columns)[:2]
    correction = np.zeros_like(planes)
    hints = Hints(coded.block_sizes, counts, 2**coded.plane, np.ones((rows, columns), np.float32))
    model.derived(Network.of, "filter").add_correction(planes, hints, 0, correction)
    rounded = np.floor(correction + np.float32(0.5)).astype(np.int32)
    part += rounded.reshape(count, rows, 8, columns, 8).swapaxes(2, 3).reshape(part.shape)
