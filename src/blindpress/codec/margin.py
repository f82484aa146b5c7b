"""From the error in a tile's coefficients to an error that its samples are sure to stay within."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.colour import FRACTION

_ROUNDING = 1 / 12
_TOLERANCE = 1.015  # The post filter's gain is not counted, and its trial can miss a little harm.
_NEGLIGIBLE = 0.02  # At this mean squared error, rounding gives nearly every sample back.


@dataclass(frozen=True)
class Margin:
    """Clipping only helps. Rounding adds 1 / 12 to the mean squared error on average, and rms + 1 / 4 at the worst.

    The worst takes errors that are all alike, which the grain of a photograph rules out. So it is charged for the share
    of the tile that has no grain, and for a little more that chance could bring.
    """

    samples: int
    unlucky: float

    @classmethod
    def of(cls, coefficients: NDArray[np.int32], samples: int) -> Self:
        """From the first component's cells."""
        magnitudes = abs(coefficients.reshape(-1, 64)[:: coefficients.size // 20_000 | 1])
        grainless = np.mean(np.count_nonzero(magnitudes <= 1 << FRACTION - 3, 1) > 32)
        return cls(samples, min(grainless + 0.02 + 3 / np.sqrt(samples), 1))

    @property
    def negligible(self) -> float:
        """A sum of squared errors in the coefficients, below which more planes are no use."""
        return _NEGLIGIBLE * self._scale

    @property
    def _scale(self) -> float:
        return self.samples * 4.0**FRACTION

    def bounds(self, errors: NDArray[np.float32], energy: float) -> NDArray[np.float64]:
        """Mean squared errors of samples, for sums of squared errors in coefficients whose squares sum to `energy`."""
        # The transform is orthonormal but for its fixed-point matrices and its own rounding.
        rms = np.sqrt(errors.astype(float) / self._scale) + 2e-4 * np.sqrt(energy / self._scale) + 0.005
        return _TOLERANCE * (rms**2 + _ROUNDING + self.unlucky * (rms + 1 / 4 - _ROUNDING))

    def allowed(self, bound: float) -> float:
        """The inverse of `bounds`, for samples that are within 60 times the bound's root of their mean."""
        root = np.sqrt(max(bound / _TOLERANCE - _ROUNDING - self.unlucky / 6 + self.unlucky**2 / 4, 0))
        return max(0.988 * root - self.unlucky / 2 - 0.005, 0) ** 2 * self._scale
