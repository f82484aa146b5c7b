"""Layer sizes. They follow from the pixel count, so they show nothing of the picture, and the table need not list them.

Each layer adds 15% to those before it. A layer that must end at a certain place is shorter, and is listed.

Frozen: stored files depend on these sizes.
"""

from collections.abc import Iterable
from functools import lru_cache

from blindpress.format import limits

TAG_BYTES = 16  # what sealing adds to a layer
SMALLEST_LAYER = 128 + TAG_BYTES
LARGEST_FIRST_LAYER = 8192


def first_size(pixels: int) -> int:
    """What the first layer counts as, however long it is: it also holds the metadata, and any thumbnail."""
    return min(max(pixels // 256, SMALLEST_LAYER), LARGEST_FIRST_LAYER)


def next_size(total: int) -> int:
    """The stored length of the layer that follows this many bytes."""
    return max(total * 3 // 20, SMALLEST_LAYER)


def truncation_points(
    pixels: int, overhead: int = TAG_BYTES, *, first: int | None = None, stops: Iterable[int] = ()
) -> tuple[int, ...]:
    """How many bytes of a stream the first 1, 2, ... layers hold, if each spends `overhead` on a check.

    The first holds at most `first`, and a layer ends at each of the `stops`.
    """
    return _points(pixels, overhead, first, tuple(sorted(stops, reverse=True)))


@lru_cache(maxsize=1024)
def _points(pixels: int, overhead: int, first: int | None, falling_stops: tuple[int, ...]) -> tuple[int, ...]:
    total, stops = first_size(pixels), list(falling_stops)
    points = [min(total - overhead, *stops, total if first is None else first)]
    while len(points) < limits.LAYERS:
        while stops and stops[-1] <= points[-1]:
            stops.pop()
        points.append(min([points[-1] + next_size(total) - overhead, *stops[-1:]]))
        total += points[-1] - points[-2] + overhead
    return tuple(points)
