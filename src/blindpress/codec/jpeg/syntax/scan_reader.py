"""From a scan's coded data to coefficients (T.81, annexes F and G)."""

import re

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.syntax import huffman
from blindpress.codec.jpeg.syntax.bits import Words, peek
from blindpress.codec.jpeg.syntax.choices import ScanChoices
from blindpress.codec.jpeg.syntax.edits import Edit
from blindpress.codec.jpeg.syntax.frame import Blocks, require
from blindpress.codec.jpeg.syntax.huffman import SHORT
from blindpress.codec.jpeg.syntax.markers import Scan
from blindpress.compiled import bare_kernel, inlined
from blindpress.simd import lanes
from blindpress.simd.memory import flat
from blindpress.simd.words import as_int, lowest_one

_RESTART = re.compile(rb"\xff[\xd0-\xd7]")
_SPARE_WORDS = 80  # The position is checked once a block, and a block takes at most 65 words.


def read_scan(scan: Scan, data: bytes, blocks: Blocks) -> tuple[ScanChoices, list[Edit]]:
    """Add what a scan holds to `blocks`. Only writing it again shows that nothing was missed.

    The edits remove the stray bytes before its restart markers, which the choices' size leaves out.
    """
    order, places = scan.frame.order(scan.components)
    interval = scan.interval or len(order)
    count = -(-len(order) // interval)
    stuffed = _RESTART.split(data[scan.start : scan.end], count)[:count]
    require(len(stuffed) == count, "a scan is cut short or corrupt")
    plain = [part.replace(b"\xff\0", b"\xff") for part in stuffed]
    edges = np.cumsum([0, *map(len, plain)], dtype=np.int64)
    words = np.frombuffer(b"".join([*plain, bytes(4 * _SPARE_WORDS - edges[-1] % 4)]), ">u4").astype(np.uint32)
    tables = np.stack([huffman.for_reading(table) for table in scan.tables])
    runs, padding, used = np.zeros(order.size, np.uint16), np.zeros(count, np.uint8), np.zeros(count, np.int64)
    band, previous = (scan.first, scan.last, scan.shift, scan.refines), np.zeros(4, np.int64)
    longest = _read(words, edges, tables, order, places, interval, band, blocks, previous, runs, padding, used)
    require(longest, "a scan is cut short or corrupt")
    sizes = [size + part.count(b"\xff", 0, size) for part, size in zip(plain, used.tolist(), strict=True)]
    strays, start = [], scan.start
    for part, size in zip(stuffed[:-1], sizes, strict=False):
        strays += [Edit(start + size, start + len(part))] if size < len(part) else []
        start += len(part) + 2
    breaks = np.packbits((runs > 0) & (runs < longest)).tobytes()
    return ScanChoices(
        sum(sizes) + 2 * (count - 1), longest, breaks.rstrip(b"\0"), padding.tobytes().rstrip(b"\0")
    ), strays


@inlined
def _code(tables: NDArray[np.uint16], table: int, ahead: int) -> tuple[int, int]:
    """The length and symbol of the code that `ahead` starts with. The length is 0 if there is none."""
    entry = as_int(tables[table, ahead >> (32 - SHORT)])
    if entry == 0:
        entry = as_int(tables[table, (1 << SHORT) + (ahead >> 16)])
    return entry >> 8, entry & 255


@inlined
def _signed(ahead: int, skip: int, size: int) -> int:
    """The value of `size` bits that follows `skip` bits (T.81's EXTEND)."""
    full = (1 << size) - 1
    bits = ahead >> (32 - skip - size) & full
    return bits - (full if 2 * bits <= full else 0)


@inlined
def _correct(words: Words, position: int, blocks: Blocks, block: int, which: int, shift: int) -> int:
    """Give a bit to each coefficient in the mask `which`. The new position."""
    while which:
        at = 64 * block + lowest_one(which)
        flat(blocks)[at] += (flat(blocks)[at] >> 15 | 1) * (peek(words, position) >> 31 << shift)
        position, which = position + 1, which & (which - 1)
    return position


@bare_kernel
def _read(
    words: Words,
    edges: NDArray[np.int64],
    tables: NDArray[np.uint16],
    order: NDArray[np.int32],
    places: NDArray[np.uint8],
    interval: int,
    band: tuple[int, int, int, bool],
    blocks: Blocks,
    previous: NDArray[np.int64],
    runs: NDArray[np.uint16],
    padding: NDArray[np.uint8],
    used: NDArray[np.int64],
) -> int:
    """The longest end-of-band run, or 0 for a corrupt scan.

    Restart interval n lies between the bytes `edges[n]` and `edges[n + 1]`, and `used[n]` gets how many it takes.
    Where a block starts a run and codes nothing else, `runs` gets the length of the run that ended just before it.
    """
    first, last, shift, refines = band
    longest = 1
    for segment in range(len(padding)):
        position, bits = 8 * edges[segment], 8 * edges[segment + 1]
        previous[0] = previous[1] = previous[2] = previous[3] = 0
        run = left = 0
        for unit in range(segment * interval, min((segment + 1) * interval, len(order))):
            for slot in range(len(places)):
                if position > bits:
                    return 0
                block, place, k = as_int(order[unit, slot]), as_int(places[slot]), first
                if first == 0:
                    ahead, k = peek(words, position), 1
                    if refines:
                        blocks[block, 0] |= ahead >> 31 << shift
                        position += 1
                    else:
                        length, size = _code(tables, 2 * place, ahead)
                        if length == 0 or size > 15:
                            return 0
                        previous[place] += _signed(ahead, length, size)
                        blocks[block, 0] = previous[place] << shift
                        position += length + size
                known = 0  # the coefficients ahead that earlier scans made nonzero
                if refines and last:
                    known = lanes.at_least(abs(lanes.load(blocks, 64 * block, 64)), 1) & -1 << k & ~(-2 << last)
                while k <= last and left == 0:
                    ahead = peek(words, position)
                    length, symbol = _code(tables, 2 * place + 1, ahead)
                    zeros, size = symbol >> 4, symbol & 15
                    if length == 0:
                        return 0
                    if size == 0 and zeros < 15:
                        runs[unit] = run if k == first else 0
                        run = left = 1 << zeros | ahead >> (32 - length - zeros) & ((1 << zeros) - 1)
                        longest = max(longest, run)
                        position += length + zeros
                        break
                    position += length + size
                    run = 0
                    if refines:
                        free = ~known & -1 << k
                        for _ in range(zeros):
                            free &= free - 1
                        k, passed = lowest_one(free), known & ~(free | -free)
                        position, known = _correct(words, position, blocks, block, passed, shift), known ^ passed
                    else:
                        k += zeros
                    if k > last:
                        return 0
                    blocks[block, k] = _signed(ahead, length, size) << shift
                    k += 1
                if left:
                    left -= 1
                    position = _correct(words, position, blocks, block, known, shift)
        if position > bits:
            return 0
        spare = -position & 7
        padding[segment] = (peek(words, position) ^ 0xFFFFFFFF) >> (32 - spare)
        used[segment] = ((position + spare) >> 3) - edges[segment]
    return longest
