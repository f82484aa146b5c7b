"""The CDF 9/7 wavelet transform in integers. It is nearly orthonormal, and the same on every machine."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.samples import Samples
from blindpress.compiled import kernel
from blindpress.format.shape import Shape

Planes = NDArray[np.int32]  # (frames * channels, height, width), with FRACTION bits; a level's low half comes first

FRACTION = 4
LEVELS = 5
_LIFTS = (-103949, -3472, 57862, 29066)  # in 65536ths, as are the gains
_GAINS = (75340, 57007)  # of the low half and the high half; each undoes the other


def level_sizes(height: int, width: int) -> list[tuple[int, int]]:
    """The size of what each level splits, finest first, and last that of the low band."""
    sizes = [(height, width)]
    while len(sizes) <= LEVELS and min(sizes[-1]) > 1:
        sizes.append(((sizes[-1][0] + 1) // 2, (sizes[-1][1] + 1) // 2))
    return sizes


def analyse(samples: Samples) -> Planes:
    planes = np.left_shift(samples.transpose(0, 3, 1, 2), FRACTION, dtype=np.int32, order="C")
    planes = planes.reshape(-1, *samples.shape[1:3])
    turned = np.empty(planes.shape[:0:-1], np.int32)
    for plane in planes:
        for height, width in level_sizes(*plane.shape)[:-1]:
            _split(plane, turned, height, width)
            _split(turned, plane, width, height)
    return planes


def synthesise(planes: Planes, shape: Shape) -> Samples:
    """Samples, rounded and clipped. `planes` is used up."""
    turned = np.empty(planes.shape[:0:-1], np.int32)
    for plane in planes:
        for height, width in level_sizes(*plane.shape)[-2::-1]:
            _merge(plane, turned, width, height)
            _merge(turned, plane, height, width)
    planes += 1 << FRACTION - 1
    planes >>= FRACTION
    frames, height, width, channels = shape.dimensions
    np.clip(planes, np.iinfo(shape.dtype).min, np.iinfo(shape.dtype).max, out=planes)
    return planes.reshape(frames, channels, height, width).transpose(0, 2, 3, 1).astype(shape.dtype, order="C")


@kernel
def _lift(plane: Planes, rows: int, columns: int, step: int, sign: int) -> None:
    """Add to every other row a multiple of the two beside it. Whole rows, so that it vectorises."""
    factor = _LIFTS[step]
    for y in range(1 - step % 2, rows, 2):
        row, above, below = plane[y], plane[abs(y - 1)], plane[y + 1 if y + 1 < rows else y - 1]
        for x in range(columns):
            row[x] += sign * (factor * (np.int64(above[x]) + below[x]) + 32768 >> 16)


@kernel
def _split(plane: Planes, turned: Planes, rows: int, columns: int) -> None:
    """Filter down the columns of `plane`, and write the low and high halves transposed."""
    for step in range(4):
        _lift(plane, rows, columns, step, 1)
    for y in range(rows):
        to, gain = y // 2 + y % 2 * ((rows + 1) // 2), _GAINS[y % 2]
        for x in range(columns):
            turned[x, np.uint64(to)] = gain * plane[y, x] + 32768 >> 16


@kernel
def _merge(turned: Planes, plane: Planes, rows: int, columns: int) -> None:
    """Undo `_split`, to within rounding."""
    for y in range(rows):
        at, gain = y // 2 + y % 2 * ((rows + 1) // 2), _GAINS[1 - y % 2]
        for x in range(columns):
            plane[y, x] = gain * turned[x, np.uint64(at)] + 32768 >> 16
    for step in range(3, -1, -1):
        _lift(plane, rows, columns, step, -1)
