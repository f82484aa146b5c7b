"""Whether one picture is a reduction of another. A TIFF's tags can't tell a pyramid's level from a slide's label.

Both are averaged over a coarse grid, which hides the differences between filters and the noise of JPEG. In doubt the
answer is no: a level that is taken for a label only costs bytes, but a label that is taken for a level is lost.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from blindpress.imagefiles.frame import Pixels

Means = NDArray[np.float64]  # (rows of cells, columns of cells, channels)
Edges = NDArray[np.int64]  # of the cells along one side, in pixels

_CELL_SIDE = 4  # pixels of the smaller picture
_FEWEST_CELLS = 4  # along a side
_MOST_CELLS = 128
_MOST_DIFFERENCE = 0.2  # between two grids: on the whole, of their contrast; and in any cell, of their range
_LOSSY_SLACK = 2  # by which lossy coding may move a flat area's value


def is_reduction(small: Pixels, full: Pixels, *, is_lossy: bool) -> bool:
    if small.dtype != full.dtype or small.shape[2] != full.shape[2]:
        return False
    rows = _cell_edges(small.shape[0])
    columns = _cell_edges(small.shape[1])
    found = _means(small, rows, columns)
    slack = _LOSSY_SLACK if is_lossy else 0
    return any(_agree(found, expected, slack) for expected in _usual_reductions(full, rows, columns))


def _usual_reductions(full: Pixels, rows: Edges, columns: Edges) -> Iterator[Means]:
    """Programs stretch a picture to the new size or divide it by a whole number, and average pixels or pick some."""
    stretched = (full.shape[0] / rows[-1], full.shape[1] / columns[-1])
    divided = (round(stretched[0]), round(stretched[1]))
    for down, across in dict.fromkeys([stretched, divided]):
        for place in (0, 0.5):  # of the picked pixel among those that it stands for
            picked_rows = ((np.arange(rows[-1]) + place) * down).astype(np.int64).clip(max=full.shape[0] - 1)
            picked_columns = ((np.arange(columns[-1]) + place) * across).astype(np.int64).clip(max=full.shape[1] - 1)
            yield _means(full[np.ix_(picked_rows, picked_columns)], rows, columns)
        full_rows = np.rint(rows * down).astype(np.int64).clip(max=full.shape[0])
        full_columns = np.rint(columns * across).astype(np.int64).clip(max=full.shape[1])
        if np.diff(full_rows).all() and np.diff(full_columns).all():
            yield _means(full, full_rows, full_columns)


def _cell_edges(side: int) -> Edges:
    cells = min(max(side // _CELL_SIDE, _FEWEST_CELLS), _MOST_CELLS, side)
    return np.arange(cells + 1) * side // cells


def _means(pixels: Pixels, rows: Edges, columns: Edges) -> Means:
    """A row of cells at a time, so that a slide is never held as floats."""
    bands = (pixels[top:bottom, : columns[-1]].mean(axis=0, dtype=np.float64) for top, bottom in pairwise(rows))
    sums = np.array([np.add.reduceat(band, columns[:-1]) for band in bands])
    return sums / np.diff(columns)[:, None]


def _agree(found: Means, expected: Means, slack: int) -> bool:
    difference = np.abs(found - expected)
    variation = expected - expected.mean(axis=(0, 1))
    agree_on_the_whole = np.sqrt(np.mean(difference**2)) <= _MOST_DIFFERENCE * variation.std() + slack
    agree_everywhere = difference.max() <= _MOST_DIFFERENCE * np.ptp(variation) + slack
    return bool(agree_on_the_whole and agree_everywhere)
