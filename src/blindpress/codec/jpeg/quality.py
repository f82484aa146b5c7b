"""The error that each cut leaves in a tile, measured on the picture.

The coder knows the error in the coefficients, but that is only a guide: Y, Cb and Cr are not at right angles, and
doubling and clipping lie between them and the pixels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.bitplanes import Outcome
from blindpress.codec.jpeg.render import Canvas, Pixels
from blindpress.codec.jpeg.transform import Transform
from blindpress.codec.lanes import flat
from blindpress.codec.stage import Samples
from blindpress.compiled import kernel_with

_BETWEEN = 1.03  # a margin for lengths that were not measured
_MACHINES = 1.001  # and for another machine's rounding


@dataclass(frozen=True)
class Curve:
    lengths: NDArray[np.int64]  # rising, from 0 to that of the tile's stream
    measured: NDArray[np.float64]  # the sum of squared errors in the pixels, at each of those
    guide: NDArray[np.float32]  # the same in the coefficients, at every length

    @classmethod
    def measure(cls, transform: Transform, pixels: Samples, outcome: Outcome, wanted: NDArray[np.int64]) -> Self:
        """`outcome` has a full journal, and its estimates are used up."""
        end = len(outcome.errors) - 1
        lengths = np.unique(np.clip([0, *wanted, end], 0, end))
        outcome.estimates.fill(0)
        canvas, source = Canvas(transform, outcome.estimates), np.ascontiguousarray(pixels)
        measured, done = [], 0
        for length in lengths:
            done = _replay(outcome.journal, done, length, canvas.estimates, canvas.stale)
            measured.append(_squared_error(canvas.draw(), source))
        return cls(lengths, np.array(measured, float), outcome.errors)

    def bounds(self, lengths: NDArray[np.int64]) -> NDArray[np.float64]:
        """Between two measurements, the guide is scaled by the worse of their ratios to it."""
        below, above = np.searchsorted(self.lengths, lengths, "right") - 1, np.searchsorted(self.lengths, lengths)
        floor = self.measured[-1] + 1  # what is left when every coefficient is exact
        ratios = self.measured / (self.guide[self.lengths] + floor)
        between = _BETWEEN * np.maximum(ratios[below], ratios[above]) * (self.guide[lengths] + floor)
        return _MACHINES * np.where(below == above, self.measured[below], between)


@kernel_with(_nrt=False)
def _replay(
    journal: NDArray[np.int32], entry: int, length: int, estimates: NDArray[np.int32], stale: NDArray[np.uint8]
) -> int:
    """Make the changes, from `entry` on, that this many bytes hold. Returns the next entry."""
    while entry < len(journal) and journal[entry, 0] <= length:
        flat(estimates)[journal[entry, 1]] = journal[entry, 2]
        flat(stale)[journal[entry, 1] >> 6] = 1
        entry += 1
    return entry


@kernel_with(_nrt=False)
def _squared_error(one: Pixels, other: Samples) -> int:
    total, width = 0, one[0].size
    for y in range(len(one)):
        row = np.int32(0)  # A tile's row can't overflow it, and it vectorises twice as wide.
        for n in range(y * width, (y + 1) * width):
            difference = np.int32(np.int32(flat(one)[n]) - np.int32(flat(other)[n]))
            row = np.int32(row + np.int32(difference * difference))
        total += int(row)
    return total
