"""From a decoded tile to its pixels, with the post filter as far as the promised quality leaves room for it.

Nobody without the original can tell whether the filter helps. But by the triangle inequality, it can't raise the RMS
error by more than the RMS of its own change. So a decoder measures that change, and scales it down to fit.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blindpress.codec import tiles
from blindpress.codec.bitplane.scan import CodedField
from blindpress.codec.picture import canvas
from blindpress.codec.picture.canvas import Synthesis
from blindpress.codec.picture.painting import Planes
from blindpress.codec.picture.postfilter import Hints, PostFilter
from blindpress.codec.transform.colour import Pixels
from blindpress.codec.view import View
from blindpress.format.shape import Shape

_TRIES = 4
_ROUNDING = 2.0**-20  # of a sample's range: how far two sums of the same floats may differ


def finish(
    synthesis: Synthesis, coded: CodedField, scale: int, post_filter: PostFilter, leeway: float, pixels: Pixels
) -> None:
    """Fill `pixels`. The filter's changes to them have a sum of squares of at most `leeway`."""
    planes = canvas.draw(synthesis, coded, scale)
    planes.paint(pixels)
    if scale > 1 or leeway <= 0:
        return
    hints = hints_of(synthesis, coded)
    if hints.step <= 0:
        return
    planes, tolerance = planes.upsampled(), _ROUNDING * 256**pixels.itemsize
    plain, filtered = filtered_part(planes), replace(planes, values=planes.values.copy())
    correction, before = post_filter.correction(plain, hints), planes.by_rows(pixels)
    for _ in range(_TRIES):
        np.add(plain, correction, out=filtered_part(filtered))
        if (change := filtered.squared_error(before, tolerance)) <= leeway:
            return filtered.paint(pixels)
        correction *= 0.97 * (leeway / change) ** 0.6  # Rounding makes the change fall more slowly than its square.


def scale_for(shape: Shape, view: View) -> int:
    """How many times shorter the sides may be drawn."""
    longer = max(shape.height, shape.width)
    return max(scale for scale in canvas.SCALES if scale == 1 or longer >= scale * (view.side or longer))


def leeways(shape: Shape, view: View, pieces: Sequence[Sequence[memoryview]]) -> list[float]:
    """Each tile's part of its frame's leeway. Half goes by area, and half by bytes, as detail needs more filtering."""
    areas = np.reshape([math.prod(tiles.size_of(tile)) for tile in tiles.tiles_of(shape)], (shape.frames, -1))
    lengths = np.reshape([sum(map(len, each)) + 1 for each in pieces], areas.shape)
    shares = sum(each / each.sum(1, keepdims=True) for each in (areas, lengths)) / 2
    return np.ravel(shares * view.leeway * shape.height * shape.width * shape.channels).tolist()


def filtered_part(planes: Planes) -> NDArray[np.float32]:
    return planes.values[:3, : planes.height, : planes.width]


def hints_of(synthesis: Synthesis, coded: CodedField) -> Hints:
    rows, columns = -(-synthesis.height // 8), -(-synthesis.width // 8)
    by_component = synthesis.field.split(np.bitwise_count(coded.significant.view(np.uint64)))

    def by_cell(values: NDArray[Any], component: int) -> NDArray[Any]:
        down, across = synthesis.stretches[component].tolist()
        return np.ascontiguousarray(values.repeat(down, 0).repeat(across, 1)[:rows, :columns])

    counts = np.array([by_cell(each, n) for n, each in enumerate(by_component[:2])])
    # As the planes near a JPEG's own quantiser, the error goes to nothing, and so must the filter's work.
    finest = 2.0 ** synthesis.field.lowest[0].reshape(8, 8)[:4, :4].mean()
    step = float(2**coded.plane - finest) / synthesis.unit
    return Hints(np.ascontiguousarray(coded.block_sizes[:rows, :columns]), counts, step, by_cell(synthesis.masking, 0))
