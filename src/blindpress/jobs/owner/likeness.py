"""Whether an encrypted file is a copy of a source, or at least shows the same picture."""

import math
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from blindpress import imagefiles
from blindpress.batch.indexes import same_bytes
from blindpress.codec.samples import Samples
from blindpress.errors import ImageError, LimitError
from blindpress.format.container import Index
from blindpress.format.marks import marks_for
from blindpress.owner.decrypt import as_array
from blindpress.owner.encrypt import read_image_file
from blindpress.owner.opening import Opened, Opener
from blindpress.provider.target import Target

_CELLS = 16  # a side of the grid of means by which two pictures are compared
_PREVIEW_SIDE = 256
_MOST_DIFFERENCE = 0.15  # between two grids of one picture, as a share of their contrast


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
    if picture.samples.shape != content.samples.shape or picture.samples.dtype != content.samples.dtype:
        return False
    if not imagefiles.is_described_by(picture, content.preamble.metadata):
        return False
    if content.original is not None:
        return _is_same_wrapper(b"".join(content.original), data, picture)
    if opened.index.whole:
        return picture.rebuildable and np.array_equal(picture.samples, content.samples)
    return len(data) == content.preamble.size and _keeps_promise(opened.index, content.samples, picture)


def looks_like(file: BinaryIO, opener: Opener, source: BinaryIO) -> bool:
    """Whether both are pictures, and the same one, whatever their tags say. Only the file's start is read."""
    if not Index.read(file).has_picture:
        return False
    try:
        picture = imagefiles.read(read_image_file(source))
    except (ImageError, LimitError):
        return False
    ours = _grid(imagefiles.to_array(picture.samples, picture.metadata, whole=True), picture.samples.shape[0])
    opened = opener.open(file, preview=Target(fit=_PREVIEW_SIDE))
    theirs = _grid(as_array(opened), opened.index.header.shape.frames)
    contrast = math.sqrt(ours.var() + theirs.var())
    return math.sqrt(np.square(ours - theirs).mean()) <= _MOST_DIFFERENCE * contrast


def _grid(array: NDArray[np.generic], frames: int) -> NDArray[np.float64]:
    """The means of the first frame."""
    frame = array[0] if frames > 1 else array
    rows = (np.arange(_CELLS + 1) * frame.shape[0]) // _CELLS
    columns = (np.arange(_CELLS + 1) * frame.shape[1]) // _CELLS
    means = np.empty((_CELLS, _CELLS))
    for row, column in np.ndindex(means.shape):
        bottom = max(rows[row + 1], rows[row] + 1)
        right = max(columns[column + 1], columns[column] + 1)
        means[row, column] = frame[rows[row] : bottom, columns[column] : right].mean()
    return means


def _is_same_wrapper(restored: bytes, data: bytes, picture: imagefiles.Picture) -> bool:
    """A wrapper gives the source's bytes, or those that the source's own wrapper would."""
    if restored == data:
        return True
    own = imagefiles.wrapper_of(data, picture, keep_pixels=True)
    return own is not None and restored == imagefiles.rewrapped(picture.samples, picture.metadata, own.data)


def _keeps_promise(index: Index, samples: Samples, picture: imagefiles.Picture) -> bool:
    errors = (
        np.subtract(ours, theirs, dtype=np.float32) for ours, theirs in zip(picture.samples, samples, strict=True)
    )
    worst = max(float(np.square(error).mean(dtype=np.float64)) for error in errors)
    peak = max(picture.peak, picture.full_peak) if index.header.version == 1 else picture.peak
    return marks_for([worst], peak)[0] >= index.promise
