"""From the error in a tile's coefficients to an error that its samples are sure to stay within."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.transform.colour import FRACTION
from blindpress.compiled import kernel_with

_FAINT = 5 << FRACTION  # Grain whose coefficients pass this leaves an error beside which rounding is small.
_TOLERANCE = 1.015  # The post filter's gain is not counted, and its trial can miss a little harm.
_NEGLIGIBLE = 0.02  # At this mean squared error, rounding gives nearly every sample back.


@dataclass(frozen=True)
class Margin:
    """Clipping only helps. Rounding adds 1 / 12 to the mean squared error on average, and rms + 1 / 4 at the worst.

    The worst takes errors that are all alike, which the grain of a photograph rules out. So it is charged for the share
    of the tile that has no grain, and for a little more that chance could bring. Where there is nothing but faint
    grain, a shrunk picture is flat, so all its samples may round the same way: that adds 1 / 4.
    """

    samples: int
    unlucky: float
    rounding: float  # what it adds to the mean squared error, but for the term in rms
    slip: float  # as an rms: the transform is orthonormal but for its fixed-point matrices and its own rounding

    @classmethod
    def of(cls, coefficients: NDArray[np.int32], samples: int) -> Self:
        """From each component's cells."""
        magnitudes = abs(coefficients[0].reshape(-1, 64)[:: coefficients[0].size // 20_000 | 1])
        grainless = np.mean(np.count_nonzero(magnitudes <= 1 << FRACTION - 3, 1) > 32)
        spread = np.sqrt(_energy(coefficients.ravel()) / samples) / 2**FRACTION
        unlucky = min(grainless + 0.02 + 3 / np.sqrt(samples), 1)
        flat = max(np.mean(magnitudes[:, 1:].max(1) <= _FAINT), unlucky)
        return cls(samples, unlucky, (1 - flat) / 12 + flat / 4, 2e-4 * spread + 0.005)

    @property
    def negligible(self) -> float:
        """A sum of squared errors in the coefficients, below which more planes are no use."""
        return _NEGLIGIBLE * self._scale

    @property
    def _scale(self) -> float:
        return self.samples * 4.0**FRACTION

    def bounds(self, errors: NDArray[np.float32]) -> NDArray[np.float64]:
        """Mean squared errors of samples, for sums of squared errors in the coefficients."""
        rms = np.sqrt(errors.astype(float) / self._scale) + self.slip
        return _TOLERANCE * (rms**2 + self.rounding + self.unlucky * rms)

    def allowed(self, bound: float) -> float:
        """Just under the inverse of `bounds`."""
        root = np.sqrt(max(bound / _TOLERANCE - self.rounding + self.unlucky**2 / 4, 0))
        return max(0.999 * root - self.unlucky / 2 - self.slip, 0) ** 2 * self._scale


@kernel_with(fastmath={"reassoc", "contract"})
def _energy(coefficients: NDArray[np.int32]) -> float:
    total = 0.0
    for n in range(len(coefficients)):
        total += np.float64(coefficients[n]) * np.float64(coefficients[n])
    return total
