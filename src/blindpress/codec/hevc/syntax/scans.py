"""The orders in which a block's subblocks of 4 by 4, and a subblock's levels, are visited (6.5.3 to 6.5.5)."""

import numpy as np

from blindpress.compiled import internal
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int

DIAGONAL, HORIZONTAL, VERTICAL = range(3)


def diagonal_scan(side: int) -> list[tuple[int, int]]:
    """Each x and y, along diagonals that run up and to the right."""
    return sorted(((x, y) for x in range(side) for y in range(side)), key=lambda place: (sum(place), place[0]))


def _scans(side: int) -> list[list[int]]:
    by_columns = sorted(diagonal_scan(side))
    by_rows = [(y, x) for x, y in by_columns]
    orders = (diagonal_scan(side), by_rows, by_columns)
    return [[8 * y + x for x, y in order] + [0] * (64 - side * side) for order in orders]


_SCANS = np.array([_scans(1 << log) for log in range(4)], np.uint8)


@internal
def scanned(scan: int, log: int, number: int) -> tuple[int, int]:
    """The x and y of a scan's step in a square with a side of 2 ** log."""
    place = as_int(flat(_SCANS)[(3 * log + scan) * 64 + number])
    return place & 7, place >> 3


@internal
def scan_for(mode: int, log: int, channel: int) -> int:
    """Small blocks are scanned across the direction of their prediction (7.4.9.11)."""
    if log > (2 if channel else 3):
        return DIAGONAL
    return VERTICAL if 6 <= mode <= 14 else HORIZONTAL if 22 <= mode <= 30 else DIAGONAL
