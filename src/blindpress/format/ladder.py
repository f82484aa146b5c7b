"""Layer sizes. They depend on the pixel count alone, so they show nothing of the picture."""

from functools import lru_cache
from itertools import accumulate

from blindpress.format import limits

TAG_BYTES = 16  # what sealing adds to a layer
SMALLEST_LAYER = 128 + TAG_BYTES
LARGEST_FIRST_LAYER = 8192


@lru_cache(maxsize=1024)
def layer_sizes(pixels: int) -> tuple[int, ...]:
    """The stored length of each layer. The first layer also holds the metadata, and the last has any length."""
    lengths = [min(max(pixels // 256, SMALLEST_LAYER), LARGEST_FIRST_LAYER)]
    total = lengths[0]
    while len(lengths) < limits.LAYERS:
        lengths.append(max(total * 3 // 20, SMALLEST_LAYER))
        total += lengths[-1]
    return tuple(lengths)


@lru_cache(maxsize=1024)
def truncation_points(pixels: int, overhead: int = TAG_BYTES) -> tuple[int, ...]:
    """How many bytes of the coded stream the first 1, 2, ... layers hold, if each spends `overhead` on a check."""
    return tuple(accumulate(length - overhead for length in layer_sizes(pixels)))
