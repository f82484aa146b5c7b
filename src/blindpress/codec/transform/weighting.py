"""Frequency weighting, which is what orders the bits for the eye.

The bit-plane coder sends large coefficients first. Dividing each by a quantiser step that grows with its frequency, as
JPEG's tables do, moves coarse scales to the front and fine colour to the back.
"""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.models.model import Model
from blindpress.codec.transform import blocks

UNIT = 256  # A model gives its steps in multiples of 1 / UNIT.


class Weighting:
    """The steps of Y, Cb and Cr, (3, 32, 32) over `blocks.FREQUENCIES`."""

    def __init__(self, stored: NDArray[np.uint16]) -> None:
        self.stored = stored

    @classmethod
    def of(cls, model: Model, name: str) -> Self:
        return cls(model.array(f"{name}.steps", np.uint16, 3, 32, 32))

    @staticmethod
    def rows(components: int) -> list[int]:
        """Which steps each component takes. Grey, alpha and any further ones take Y's."""
        return [n if n < 3 <= components else 0 for n in range(components)]

    def steps(self, components: int) -> NDArray[np.float64]:
        return self.stored[self.rows(components)] / UNIT

    def steps_by_cell(self, components: int) -> list[NDArray[np.float64]]:
        return [self._by_cell[0, row] for row in self.rows(components)]

    def weights_by_cell(self, components: int) -> list[NDArray[np.float64]]:
        return [self._by_cell[1, row] for row in self.rows(components)]

    @cached_property
    def _by_cell(self) -> NDArray[np.float64]:
        return blocks.by_cell(np.array([self.stored / UNIT, UNIT / self.stored]))


FLAT = Weighting(np.full((3, 32, 32), UNIT, np.uint16))  # for the least squared error
