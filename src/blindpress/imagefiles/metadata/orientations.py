"""EXIF's eight orientations, each of which turns or mirrors a stored picture into the upright one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

PROBE = np.arange(6).reshape(2, 3)  # a picture that each of them changes differently


def directions(orientation: int) -> tuple[int, int]:
    """1 or -1, down and across: how the upright picture runs through the stored one, after any transposing."""
    return -1 if orientation in (3, 4, 7, 8) else 1, -1 if orientation in (2, 3, 6, 7) else 1


def turned(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    down, across = directions(orientation)
    return (pixels.swapaxes(0, 1) if orientation > 4 else pixels)[::down, ::across]


def that_gives(upright: NDArray[Any], stored: NDArray[Any] = PROBE) -> int:
    """The orientation that turns one view of `PROBE` into another."""
    return next(each for each in range(1, 9) if np.array_equal(turned(stored, each), upright))


def turned_point(x: float, y: float, orientation: int) -> tuple[float, float]:
    """Where a point of the stored picture lies in the upright one. Both are in shares of the width and the height."""
    if orientation > 4:
        x, y = y, x
    down, across = directions(orientation)
    return x if across > 0 else 1 - x, y if down > 0 else 1 - y
