"""What a provider can work out. Nothing here is given a key, or the picture that it estimates.

Signals are arrays (patches, channels, n), in the order in which the provider holds them.
"""

import numpy as np
import scipy.fft
from scipy.linalg import orthogonal_procrustes

from blindpress.sparse.arrays import Array, spans
from blindpress.studies.grey import SIDE

_ISOLATED = 512  # known patches that are matched by their norms alone
_REFINEMENTS = 3
_ROWS_AT_ONCE = 1024


def patch_norms(signals: Array) -> Array:
    """An orthogonal transform keeps them, and a patch's norm is mostly its brightness."""
    return np.linalg.norm(signals, axis=(1, 2))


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
    rows = signals.reshape(len(signals), -1)
    return _nearest(rows, rows, others=True)


def best_fitting(patches: Array) -> Array:
    """For each plain patch, the one that best continues it to the right."""
    blocks = patches.reshape(*patches.shape[:2], SIDE, SIDE)
    doubt = 0.8 if patches.mean(-1).std() < 1 else 0  # Without the patches' means, an edge's level counts for little.

    def edge(outer: int, inner: int, direction: int) -> Array:
        slope = blocks[..., outer] - blocks[..., inner]
        values = blocks[..., outer] + 0.3 * slope  # a little past the edge
        features = values - doubt * values.mean(-1, keepdims=True), 0.2 * direction * slope
        return np.concatenate(features, -1).reshape(len(patches), -1)

    return _nearest(edge(-1, -2, 1), edge(0, 1, -1), others=True)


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


def _nearest(queries: Array, rows: Array, *, others: bool = False) -> Array:
    """With `others`, query i never gets row i."""
    centre = rows.mean(0)
    queries, rows = (queries - centre).astype(np.float32), (rows - centre).astype(np.float32)
    halves, found = np.square(rows).sum(1) / 2, []
    for span in spans(len(queries), _ROWS_AT_ONCE):
        closeness = queries[span] @ rows.T
        closeness -= halves
        if others:
            np.fill_diagonal(closeness[:, span], -np.inf)
        found.append(closeness.argmax(1))
    return np.concatenate(found)
