"""What a provider can work out. Nothing here is given a key, or the picture that it estimates.

Signals are arrays (patches, channels, n), in the order in which the provider holds them.
"""

from collections.abc import Iterator

import numpy as np
import scipy.fft
from scipy.linalg import orthogonal_procrustes

from blindpress.sparse.arrays import Array, spans
from blindpress.studies.grey import SIDE

_ISOLATED = 512  # known patches that are matched by their norms alone
_REFINEMENTS = 3
_ROWS_AT_ONCE = 256
_FAINTEST_CHANNEL = 0.01  # of the strongest one's variance
_HUB_POWER = 0.6
_ROUNDING = 0.5  # Squared distances below this are all the same.


def patch_norms(signals: Array) -> Array:
    """An orthogonal transform keeps them, and a patch's norm is mostly its brightness."""
    return np.linalg.norm(signals[:, 0], axis=1)


def patch_means(signals: Array) -> Array:
    """Patches that keep their means crowd around the flat patch, so their strongest direction is that patch, turned."""
    rows = signals[:, 0]
    along = rows @ np.linalg.eigh(rows.T @ rows).eigenvectors[:, -1] / SIDE
    return along if along.sum() >= 0 else -along


def patch_contrasts(signals: Array) -> Array:
    """The RMS of what is left of each patch without its estimated mean."""
    return np.sqrt((np.square(signals[:, 0]).mean(1) - np.square(patch_means(signals))).clip(0))


def spectrum(picture: Array) -> Array:
    """The DCT's magnitudes, as logarithms. Flipping signs keeps them."""
    return np.log1p(np.abs(_dct(picture)))


def most_alike(signals: Array) -> Array:
    """For each patch, the nearest other. An orthogonal transform keeps distances, and neighbours look alike."""
    rows = _evened(signals).reshape(len(signals), -1)
    return _partners(rows, rows)[0]


def best_fitting(patches: Array) -> Array:
    """For each plain patch, the one that best continues it, on whichever side the choice is clearest."""
    blocks = _evened(patches).reshape(*patches.shape[:2], SIDE, SIDE)
    level = 0.2 if patches.mean(-1).std() < 1 else 1  # Without the patches' means, an edge's level counts for little.

    def edge(turned: Array, outer: int, inner: int, direction: int) -> Array:
        slope = turned[..., outer] - turned[..., inner]
        values = turned[..., outer] + 0.3 * slope  # a little past the edge
        features = values - (1 - level) * values.mean(-1, keepdims=True), 0.2 * direction * slope
        return np.concatenate(features, -1).reshape(len(patches), -1)

    sides = (np.rot90(blocks, turns, (2, 3)) for turns in range(4))
    guesses, doubts = zip(*(_partners(edge(side, -1, -2, 1), edge(side, 0, 1, -1)) for side in sides), strict=True)
    return np.choose(np.argmin(doubts, 0), guesses)


def with_known_vectors(signals: Array, plain: Array, scrambled: Array) -> Array:
    """Undo the orthogonal transform that best takes the rows of `plain` to those of `scrambled`."""
    patches = signals @ orthogonal_procrustes(scrambled, plain)[0]
    means = patches.mean(-1, keepdims=True)  # Vectors with no mean leave its sign open, but brightness is positive.
    return patches if means.sum() >= 0 else patches - 2 * means


def with_known_patches(signals: Array, plain: Array, scrambled: Array) -> Array:
    """As `with_known_vectors`, for rows in an unknown order: they are matched by norm, and then by distance."""
    plain, scrambled = (rows[np.linalg.norm(rows, axis=1).argsort()] for rows in (plain, scrambled))
    gaps = np.diff(np.linalg.norm(plain, axis=1), prepend=-np.inf, append=np.inf)
    sure = np.minimum(gaps[:-1], gaps[1:]).argsort()[-_ISOLATED:]
    plain_sure, matches = plain[sure], scrambled[sure]
    for _ in range(_REFINEMENTS):
        matches = scrambled[_nearest(plain_sure @ orthogonal_procrustes(plain_sure, matches)[0], scrambled)]
    return with_known_vectors(signals, plain_sure, matches)


def with_known_signs(pictures: Array, plain: Array, scrambled: Array) -> Array:
    """Undo the flips of DCT signs, along the last two axes, on which the known pairs along the first axis agree."""
    signs = np.where((_dct(plain) * _dct(scrambled)).sum(0) < 0, -1, 1)
    return scipy.fft.idctn(_dct(pictures) * signs, axes=(-2, -1), norm="ortho")


def _dct(values: Array) -> Array:
    return scipy.fft.dctn(values, axes=(-2, -1), norm="ortho")


def _evened(signals: Array) -> Array:
    """With the channels whitened. Colour varies less than brightness, but says more about where a patch belongs."""
    centred = signals - signals.mean(0)
    variances, axes = np.linalg.eigh(np.einsum("pan,pbn->ab", centred, centred))
    return (axes / np.sqrt(variances / max(variances[-1], 1) + _FAINTEST_CHANNEL)).T @ signals


def _partners(queries: Array, rows: Array) -> tuple[Array, Array]:
    """For query i, the nearest row other than i; and the doubt, which is its distance over that of the next.

    A flat patch is near to everything, so a row's distances count in proportion to its least.
    """
    least = np.min([distances.min(0) for distances in _distances(queries, rows, others=True)], 0)
    weights, guesses, doubts = least**-_HUB_POWER, [], []
    for distances in _distances(queries, rows, others=True):
        distances *= weights
        best = np.arange(len(distances)), distances.argmin(1)
        found, distances[best] = distances[best], np.inf
        guesses.append(best[1])
        doubts.append(found / distances.min(1))
    return np.concatenate(guesses), np.concatenate(doubts)


def _nearest(queries: Array, rows: Array) -> Array:
    return np.concatenate([distances.argmin(1) for distances in _distances(queries, rows)])


def _distances(queries: Array, rows: Array, *, others: bool = False) -> Iterator[Array]:
    """Squared, for a few queries at a time. With `others`, query i is infinitely far from row i."""
    queries, rows = queries - rows.mean(0), rows - rows.mean(0)
    left = np.column_stack([-2 * queries, np.square(queries).sum(1), np.ones(len(queries))]).astype(np.float32)
    right = np.column_stack([rows, np.ones(len(rows)), np.square(rows).sum(1)]).astype(np.float32)
    for span in spans(len(queries), _ROWS_AT_ONCE):
        distances = left[span] @ right.T
        np.maximum(distances, _ROUNDING, out=distances)
        if others:
            np.fill_diagonal(distances[:, span], np.inf)
        yield distances
