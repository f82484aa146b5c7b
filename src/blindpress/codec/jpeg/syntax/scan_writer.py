"""From coefficients to a scan's coded data. A stored file's bytes rest on this, so its output never changes."""

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.jpeg.syntax import huffman
from blindpress.codec.jpeg.syntax.bits import Words, put
from blindpress.codec.jpeg.syntax.choices import ScanChoices
from blindpress.codec.jpeg.syntax.frame import Blocks, require
from blindpress.codec.jpeg.syntax.markers import Scan
from blindpress.compiled import bare_kernel, inlined, kernel
from blindpress.simd.words import as_int, bit_length, lowest_one

Codes = NDArray[np.int32]

_BLOCK_WORDS = 80  # more than any block takes
_SIXTEEN_ZEROS = 0xF0


def write_scan(scan: Scan, choices: ScanChoices, blocks: Blocks) -> bytes:
    order, places = scan.frame.order(scan.components)
    require(choices.size <= 8 * _BLOCK_WORDS * order.size, "a scan is longer than its blocks allow")
    interval = scan.interval or len(order)
    segments = -(-len(order) // interval)
    codes = np.stack([huffman.for_writing(table) for table in scan.tables])
    padding = np.frombuffer(choices.padding.ljust(segments, b"\0"), np.uint8)
    breaks = np.unpackbits(np.frombuffer(choices.breaks.ljust(order.size // 8 + 1, b"\0"), np.uint8), count=order.size)
    band = scan.first, scan.last, scan.shift, scan.refines
    fresh, known = np.zeros((2, order.size), np.int64)
    _find_nonzero(blocks, order.ravel(), band, fresh, known)
    words, ends = np.zeros(choices.size // 4 + _BLOCK_WORDS, np.uint32), np.zeros(segments, np.int64)
    options = choices.longest_run, breaks, padding
    fits = _write(
        blocks, fresh, known, codes, order, places, interval, band, options, np.zeros(4, np.int64), words, ends
    )
    require(fits, "a scan doesn't come back at its length")
    out = np.empty(2 * (ends[-1] + segments), np.uint8)
    size = _stuff(words.astype(">u4").view(np.uint8), ends, out)
    require(size == choices.size, "a scan doesn't come back at its length")
    return out[:size].tobytes()


@kernel
def _find_nonzero(
    blocks: Blocks,
    order: NDArray[np.int32],
    band: tuple[int, int, int, bool],
    fresh: NDArray[np.int64],
    known: NDArray[np.int64],
) -> None:
    """For each block, a bit for each AC coefficient that this scan makes nonzero, and for each that already was."""
    first, last, shift, refines = band
    inside = (-1 << max(first, 1)) & ~(-2 << last)
    for n in range(len(order) if last else 0):
        block = np.uint64(order[n])
        now = before = 0
        for k in range(64):  # All 64, so that it vectorises.
            magnitude = abs(as_int(blocks[block, k])) >> shift
            now |= as_int(magnitude > 0) << k
            before |= as_int(magnitude > 1) << k
        known[n] = before & inside if refines else 0
        fresh[n] = now & inside & ~known[n]


@inlined
def _put_code(words: Words, position: int, entry: int, bits: int, count: int) -> int:
    """Append a Huffman code, and then the low `count` bits of `bits`."""
    return put(words, position, entry >> 8 << count | bits & ((1 << count) - 1), (entry & 255) + count)


@inlined
def _size(value: int) -> int:
    """The bits in a magnitude, but no more than a symbol can say."""
    return min(bit_length(abs(value)), 15)


@inlined
def _put_corrections(words: Words, position: int, blocks: Blocks, block: int, which: int, shift: int) -> int:
    """Append one bit of each coefficient in the mask `which`."""
    while which:
        position = put(words, position, abs(as_int(blocks[block, lowest_one(which)])) >> shift, 1)
        which &= which - 1
    return position


@bare_kernel
def _write(
    blocks: Blocks,
    fresh: NDArray[np.int64],
    known: NDArray[np.int64],
    codes: Codes,
    order: NDArray[np.int32],
    places: NDArray[np.uint8],
    interval: int,
    band: tuple[int, int, int, bool],
    choices: tuple[int, NDArray[np.uint8], NDArray[np.uint8]],
    previous: NDArray[np.int64],
    words: Words,
    ends: NDArray[np.int64],
) -> bool:
    """Fill `words`, and `ends` with the byte at which each restart interval ends. False if there is no room."""
    first, last, shift, refines = band
    longest, breaks, padding = choices
    position, room, n = 0, 32 * (len(words) - _BLOCK_WORDS + 1), 0
    for segment in range(len(ends)):
        previous[0] = previous[1] = previous[2] = previous[3] = 0
        left, stop = 0, min((segment + 1) * interval, len(order))
        for unit in range(segment * interval, stop):
            for slot in range(len(places)):
                if position > room:
                    return False
                block, place = as_int(order[unit, slot]), as_int(places[slot])
                if first == 0:
                    value = as_int(blocks[block, 0]) >> shift
                    if refines:
                        position = put(words, position, value, 1)
                    else:
                        value, previous[place] = value - previous[place], value
                        size = _size(value)
                        position = _put_code(words, position, as_int(codes[2 * place, size]), value - (value < 0), size)
                # `waiting` holds the known coefficients that were passed, whose bits follow the next code.
                new, ahead, waiting, zeros, k = fresh[n], fresh[n] | known[n], 0, 0, max(first, 1)
                while new:
                    at = lowest_one(ahead)
                    ahead &= ahead - 1
                    zeros, k = zeros + at - k, at + 1
                    while zeros > 15:
                        position = _put_code(words, position, as_int(codes[2 * place + 1, _SIXTEEN_ZEROS]), 0, 0)
                        position = _put_corrections(words, position, blocks, block, waiting, shift)
                        zeros, waiting = zeros - 16, 0
                    if new >> at & 1:
                        value = as_int(blocks[block, at])
                        magnitude = abs(value) >> shift
                        size = _size(magnitude)
                        entry = as_int(codes[2 * place + 1, zeros << 4 | size])
                        position = _put_code(words, position, entry, magnitude ^ (value >> 63), size)
                        position = _put_corrections(words, position, blocks, block, waiting, shift)
                        new, zeros, waiting = new & (new - 1), 0, 0
                    else:
                        waiting |= 1 << at
                n += 1
                if k <= last:
                    if left == 0:
                        left = 1
                        while left < longest and n + left <= stop * len(places):
                            if fresh[n + left - 1] or breaks[n + left - 1]:
                                break
                            left += 1
                        size = _size(left) - 1
                        position = _put_code(words, position, as_int(codes[2 * place + 1, size << 4]), left, size)
                    left -= 1
                    position = _put_corrections(words, position, blocks, block, ahead, shift)
        position = put(words, position, ~as_int(padding[segment]), -position & 7)
        ends[segment] = position >> 3
    return True


@kernel
def _stuff(plain: NDArray[np.uint8], ends: NDArray[np.int64], out: NDArray[np.uint8]) -> int:
    """Copy to `out` with a zero after each 0xFF, and restart markers between the intervals. The length."""
    size = start = 0
    for segment in range(len(ends)):
        for byte in plain[start : ends[segment]]:
            out[np.uint64(size)], out[np.uint64(size + 1)] = byte, 0
            size += 1 + (byte == 0xFF)
        out[size], out[size + 1] = 0xFF, 0xD0 + segment % 8
        size, start = size + 2, ends[segment]
    return size - 2
