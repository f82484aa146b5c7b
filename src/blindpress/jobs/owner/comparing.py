"""Whether an encrypted file is a copy of a source."""

from typing import BinaryIO

import numpy as np

from blindpress import imagefiles
from blindpress.batch.indexes import same_bytes
from blindpress.errors import ImageError, LimitError
from blindpress.format.marks import marks_for
from blindpress.owner.encrypt import read_image_file
from blindpress.owner.opening import Opened


def is_copy_of(opened: Opened, source: BinaryIO) -> bool:
    """A whole copy has the source's bytes, or its samples and metadata. A shrunk one is as close as its mark says."""
    content = opened.content
    if content.samples is None:
        return same_bytes(content.original or (), source)
    try:
        data = read_image_file(source)
        picture = imagefiles.read(data)
    except (ImageError, LimitError):
        return False
    if picture.samples.shape != content.samples.shape or not imagefiles.is_described_by(
        picture, content.preamble.metadata
    ):
        return False
    if content.original is not None:  # A wrapper gives the same bytes, or those that the source's own would.
        restored = b"".join(content.original)
        own = None if restored == data else imagefiles.wrapper_of(data, picture, keep_pixels=True)
        return restored == (imagefiles.rewrapped(picture.samples, picture.metadata, own.data) if own else data)
    if opened.index.whole:
        return picture.rebuildable and np.array_equal(picture.samples, content.samples)
    frames = zip(picture.samples, content.samples, strict=True)
    worst = max(float(np.square(np.subtract(a, b, dtype=np.float32)).mean(dtype=np.float64)) for a, b in frames)
    peak = max(picture.peak, picture.full_peak) if opened.index.header.version == 1 else picture.peak
    return len(data) == content.preamble.size and marks_for([worst], peak)[0] >= opened.index.promise
