"""A JPEG's Huffman tables (T.81, annex C), laid out for the kernels."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

SHORT = 10  # Codes of up to this many bits are found in a part of the table that stays in the cache.


def _entries(table: bytes) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Each code's length, and its symbol."""
    stored = np.frombuffer(table.ljust(16, b"\0"), np.uint8)
    return np.repeat(np.arange(1, 17), stored[:16]), stored[16:]


@lru_cache(maxsize=16)
def for_reading(table: bytes) -> NDArray[np.uint16]:
    """`length << 8 | symbol` for each SHORT bits that may come next, then for each 16. Where no code fits, 0."""
    lengths, symbols = _entries(table)
    found = np.repeat((lengths << 8 | symbols).astype(np.uint16), 1 << (16 - lengths))
    lookup = np.zeros((1 << SHORT) + (1 << 16), np.uint16)
    lookup[1 << SHORT :][: len(found)] = found
    short = lookup[1 << SHORT :: 1 << (16 - SHORT)]
    lookup[: 1 << SHORT] = np.where(short >> 8 <= SHORT, short, 0)
    return lookup


@lru_cache(maxsize=16)
def for_writing(table: bytes) -> NDArray[np.int32]:
    """`code << 8 | length` for each symbol: of its first code if it has several, and 0 if it has none."""
    lengths, symbols = _entries(table)
    spans = 1 << (16 - lengths)
    present, first = np.unique(symbols, return_index=True)
    codes = np.zeros(256, np.int32)
    codes[present] = ((np.cumsum(spans) - spans) // spans << 8 | lengths)[first]
    return codes
