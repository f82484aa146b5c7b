"""The guide: the picture that the lossy layers draw, turned back as the camera coded it, and in YCbCr."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc.model.slices import Given
from blindpress.codec.hevc.model.state import NO_GUIDE
from blindpress.codec.hevc.syntax.elements import Planes, blank_planes, corner
from blindpress.codec.hevc.syntax.tools import Tools
from blindpress.codec.samples import Samples
from blindpress.compiled import bare_kernel
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int

_ONE = 1 << 16
# The shares of red and blue in luma, in ten thousandths: those of BT.601, BT.709 and BT.2020.
LUMA_SHARES = ((2990, 1140), (2126, 722), (2627, 593))


class Framing(NamedTuple):
    """How the coded picture became the samples."""

    transposed: int = 0  # whether its rows are their columns
    reversed_columns: int = 0  # whether its x runs against theirs, or against their y if it is transposed
    reversed_rows: int = 0
    full_range: int = 1
    shares: int = 0  # which of LUMA_SHARES


class Place(NamedTuple):
    """Of a slice, in the coded picture as it is cropped."""

    strength: int  # of the guide. It is NO_GUIDE for a slice of no frame, such as a thumbnail's
    frame: int
    left: int
    top: int
    framing: Framing


class Axis(NamedTuple):
    """One of a slice's two, in the samples."""

    start: int
    length: int
    stride: int


def given_for(tools: Tools, scaling: bytes, place: Place, samples: Samples) -> Given:
    """`samples` is uint8. Beyond a frame's edges, they are repeated."""
    planes = blank_planes(tools)
    framing = place.framing
    _, height, width, channels = samples.shape
    across = Axis(place.left, width, channels)
    down = Axis(place.top, height, width * channels)
    if framing.transposed:
        across, down = down._replace(start=place.left), across._replace(start=place.top)
    if place.strength != NO_GUIDE:
        columns = _offsets(across, tools.width, framing.reversed_columns)
        rows = _offsets(down, tools.height, framing.reversed_rows)
        _convert(samples[place.frame].ravel(), rows, columns, int(channels >= 3), _matrix(framing), tools, planes)
    return Given(tools, scaling, planes, place.strength, across.length - across.start, down.length - down.start)


def _offsets(axis: Axis, count: int, is_reversed: int) -> NDArray[np.int64]:
    places = np.arange(axis.start, axis.start + count, dtype=np.int64).clip(0, axis.length - 1)
    return (axis.length - 1 - places if is_reversed else places) * axis.stride


def _matrix(framing: Framing) -> NDArray[np.int64]:
    """(3, 4): from R, G, B and 1 to Y, Cb and Cr, in parts of _ONE (ITU-T H.273, 8.3)."""
    red, blue = LUMA_SHARES[framing.shares]
    luma = np.array([red, 10000 - red - blue, blue], np.int64)
    rows = np.array([luma, [0, 0, 10000] - luma, [10000, 0, 0] - luma], np.int64)
    spans = np.array([[10000], [2 * (10000 - blue)], [2 * (10000 - red)]], np.int64)
    ranges = np.array([[255], [255], [255]] if framing.full_range else [[219], [224], [224]], np.int64)
    zeros = np.array([[0 if framing.full_range else 16], [128], [128]], np.int64)
    return np.hstack([(2 * _ONE * rows * ranges // (255 * spans) + 1) // 2, _ONE * zeros + _ONE // 8])


@bare_kernel
def _convert(
    samples: Samples, rows: NDArray[np.int64], columns: NDArray[np.int64], next_channel: int,
    matrix: NDArray[np.int64], tools: Tools, planes: Planes,
) -> None:  # fmt: skip
    """To quarters of a sample. A sample of chroma is the mean of four."""
    weights = flat(matrix)
    for y in range(0, tools.height, 2):
        for x in range(0, tools.width, 2):
            reds = greens = blues = 0
            for quarter in range(4):
                at = flat(rows)[y + (quarter >> 1)] + flat(columns)[x + (quarter & 1)]
                red = as_int(flat(samples)[at])
                green = as_int(flat(samples)[at + next_channel])
                blue = as_int(flat(samples)[at + 2 * next_channel])
                luma = weights[0] * red + weights[1] * green + weights[2] * blue + weights[3] >> 14
                flat(planes)[corner(tools, 0, x + (quarter & 1), y + (quarter >> 1))] = luma
                reds += red
                greens += green
                blues += blue
            for channel in range(1, 3):
                at = 4 * channel
                sums = weights[at] * reds + weights[at + 1] * greens + weights[at + 2] * blues + 4 * weights[at + 3]
                flat(planes)[corner(tools, channel, x, y)] = sums >> 16
