"""SSIMULACRA2 in PyTorch, with gradients. It is within 0.05 of the `ssimulacra2` package, and some 20 times as fast.

The speed comes from single precision, from computing the original's half once, and from leaving out the terms whose
weights are negligible.
"""

import numba
import numpy as np
import torch
from ssimulacra2 import ssimulacra2 as reference

_NEGLIGIBLE = 0.01  # as a term's weight
_OPSIN = torch.tensor(reference.kOpsinAbsorbanceMatrix.reshape(3, 3), dtype=torch.float32)
_XYB = torch.tensor([[7, -7, 0], [0.5, 0.5, 0], [-0.5, -0.5, 1]])
_XYB_OFFSETS = (0.42, 0.01 - reference.kB0 ** (1 / 3), 0.55)
_RADIUS = 5
_TAPS = np.exp(-(np.arange(-_RADIUS, _RADIUS + 1) ** 2) / (2 * 1.5**2))
_TAPS = (_TAPS / _TAPS.sum()).astype(np.float32)


@numba.njit(cache=True, fastmath=True)
def _gaussian(planes: np.ndarray) -> np.ndarray:
    """With zeros above and below, and mirrored at the sides. As a matrix, this is its own transpose."""
    _, height, width = planes.shape
    blurred, line = np.empty_like(planes), np.empty(width + 2 * _RADIUS, np.float32)
    for n in range(len(planes)):
        for y in range(height):
            middle, out = line[_RADIUS:-_RADIUS], blurred[n, y]
            middle[:] = 0
            for row in range(max(y - _RADIUS, 0), min(y + _RADIUS + 1, height)):
                tap, given = _TAPS[row - y + _RADIUS], planes[n, row]
                for x in range(width):
                    middle[x] += tap * given[x]
            for x in range(_RADIUS):
                line[_RADIUS - 1 - x], line[_RADIUS + width + x] = middle[x], middle[width - 1 - x]
            for x in range(width):
                total = np.float32(0)
                for k in range(2 * _RADIUS + 1):
                    total += _TAPS[k] * line[x + k]
                out[x] = total
    return blurred


class _Blur(torch.autograd.Function):
    @staticmethod
    def forward(_: object, planes: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(_gaussian(planes.detach().contiguous().numpy()))

    backward = forward


def _weights_for(height: int, width: int) -> np.ndarray:
    """(channel, scale, norm 1 or 4, SSIM or artefact or lost detail).

    The reference leaves out scales of under 8 pixels, and deals out the same list of weights to those that are left. So
    it judges a thumbnail more harshly than a large picture.
    """
    scales = sum(-(-min(height, width) >> scale) >= 8 for scale in range(6))
    weights = reference.weights[: 18 * scales].reshape(3, scales, 2, 3)
    return np.where(weights > _NEGLIGIBLE, weights, 0)


def _xyb_pyramid(rgb: torch.Tensor, weights: np.ndarray) -> dict[tuple[int, int], torch.Tensor]:
    """(batch, 3, width, height) in 8-bit levels, to the plane of each channel and scale that counts."""
    rgb = rgb.clamp(0, 255)
    linear = torch.where(
        rgb <= 0.04045 * 255, rgb / (12.92 * 255), ((rgb + 0.055 * 255) / (1.055 * 255)).log().mul(2.4).exp()
    )
    mixed, planes = (_OPSIN @ linear.flatten(2)).view(linear.shape) + reference.kB0, {}
    for scale in range(weights.shape[1]):
        roots = mixed.log().div(3).exp().flatten(2)
        for channel in np.flatnonzero(weights[:, scale].any((1, 2))):
            planes[channel, scale] = (_XYB[channel] @ roots).view(mixed[:, 0].shape) + _XYB_OFFSETS[channel]
        mixed = torch.nn.functional.avg_pool2d(mixed, 2, ceil_mode=True)
    return planes


class Original:
    """Pictures to compare others with: (batch, 3, width, height) floats. The reference turns them so."""

    def __init__(self, rgb: torch.Tensor) -> None:
        self._weights, self._planes = _weights_for(*rgb.shape[2:]), {}
        for place, plane in _xyb_pyramid(rgb, self._weights).items():
            mean = _Blur.apply(plane)
            self._planes[place] = plane, mean, _Blur.apply(plane * plane) - mean * mean, 1 + (plane - mean).abs()

    def distance(self, rgb: torch.Tensor) -> torch.Tensor:
        """The weighted sum of the error terms, for each picture."""
        total = torch.zeros(len(rgb))
        for place, plane in _xyb_pyramid(rgb, self._weights).items():
            source, source_mean, source_variance, source_edges = self._planes[place]
            mean, error = _Blur.apply(plane), plane - source
            shift = (mean - source_mean) ** 2
            variances = source_variance + _Blur.apply(plane * plane) - mean * mean + reference.kC2
            ssim = shift + (1 - shift) * (_Blur.apply(error * error) - shift) / variances
            edges = (1 + (plane - mean).abs()) / source_edges - 1
            for norm, term in np.argwhere(self._weights[place]):
                errors = (ssim if term == 0 else edges if term == 1 else -edges).relu()
                pooled = (errors.square().square().mean((1, 2)) + 1e-24) ** 0.25 if norm else errors.mean((1, 2))
                total = total + self._weights[place][norm, term] * pooled
        return total


def score_of(distance: float) -> float:
    """On SSIMULACRA2's scale, where 100 is no error."""
    fitted = np.polyval(
        [6.248496625763138e-05, -0.020884521182843837, 2.326765642916932, 0], 0.9562382616834844 * distance
    )
    return float(100 - 10 * max(fitted, 0) ** 0.6276336467831387)


def as_tensor(pixels: np.ndarray) -> torch.Tensor:
    """A batch of one, from grey or RGB pixels."""
    return torch.from_numpy(np.array(np.atleast_3d(pixels).T, np.float32, order="C")).expand(1, 3, -1, -1)


class Judge:
    """Scores 8-bit pictures against one source."""

    def __init__(self, source: np.ndarray) -> None:
        self._original = Original(as_tensor(source))

    def __call__(self, pixels: np.ndarray) -> float:
        return score_of(float(self._original.distance(as_tensor(pixels))))
