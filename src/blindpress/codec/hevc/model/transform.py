"""HEVC's transforms (8.6.4), as products of matrices that all lie in one array.

The inverse is the standard's. The forward one gives orthonormal coefficients in EIGHTHS of a sample.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.hevc.model.intra import PITCH
from blindpress.codec.hevc.syntax.elements import subroutine
from blindpress.compiled import internal
from blindpress.simd import lanes
from blindpress.simd.memory import aligned_copy, flat
from blindpress.simd.words import as_int

Blocks = NDArray[np.int16]  # squares of PITCH by PITCH, one after another

EIGHTHS = 8
_SQUARE = PITCH * PITCH
# The array has each basis and then its transpose: the DST, and the DCTs of 4 to 32. Then come these.
PREDICTED, WANTED, PREDICTED_SPECTRUM, WANTED_SPECTRUM, DEQUANTISED, EDGES, _HALFWAY, _END = range(
    10 * _SQUARE, 18 * _SQUARE, _SQUARE
)
SKIPPED = -1  # in place of a basis
_RUN = 16
_DST = ((29, 55, 74, 84), (74, 74, 0, -74), (84, -29, -74, 55), (55, -84, 74, -29))
# What the DCTs take for the cosine of each multiple of pi / 64, up to a right angle. The first is the DC's.
_COSINES = (
    64, 90, 90, 90, 89, 88, 87, 85, 83, 82, 80, 78, 75, 73, 70, 67,
    64, 61, 57, 54, 50, 46, 43, 38, 36, 31, 25, 22, 18, 13, 9, 4, 0,
)  # fmt: skip


def new_blocks() -> Blocks:
    return aligned_copy(_with_bases())


@cache
def _with_bases() -> Blocks:
    half_turn = [*_COSINES[:-1], *(-each for each in _COSINES[:0:-1])]
    cosines = np.array([*half_turn, *(-each for each in half_turn)], np.int16)
    largest = cosines[np.outer(range(32), range(1, 64, 2)) % 128]
    squares = np.zeros((_END // _SQUARE, PITCH, PITCH), np.int16)
    for number, basis in enumerate([np.array(_DST), *(largest[:: 32 // side, :side] for side in (4, 8, 16, 32))]):
        squares[2 * number, : len(basis), : len(basis)] = basis
        squares[2 * number + 1] = squares[2 * number].T
    return squares.ravel()


@internal
def basis_for(log: int, channel: int) -> int:
    return 0 if log == 2 and channel == 0 else 2 * (log - 1) * _SQUARE


@subroutine
def _multiply(blocks: Blocks, left: int, right: int, product: int, rows: int, side: int, shift: int) -> None:
    """Two rows at a time. The product is rounded and clipped, and its columns past `side` mean nothing."""
    for row in range(0, rows * PITCH, 2 * PITCH):
        for column in range(0, side, _RUN):
            upper = lower = lanes.full(np.int32(1 << shift - 1), _RUN)
            for k in range(side):
                factors = lanes.convert(lanes.load(blocks, right + k * PITCH + column, _RUN), np.int32)
                upper = upper + factors * flat(blocks)[left + row + k]
                lower = lower + factors * flat(blocks)[left + row + PITCH + k]
            at = product + row + column
            lanes.store(blocks, at, lanes.convert(lanes.clip(upper >> shift, -32768, 32767), np.int16))
            lanes.store(blocks, at + PITCH, lanes.convert(lanes.clip(lower >> shift, -32768, 32767), np.int16))


@internal
def _product(blocks: Blocks, left: int, right: int, product: int, log: int, shift: int) -> None:
    _multiply(blocks, as_int(left), as_int(right), as_int(product), 1 << log, 1 << log, as_int(shift))


@subroutine
def forward(blocks: Blocks, basis: int, log: int) -> None:
    """From PREDICTED, and WANTED in quarters of a sample, to their spectra."""
    for square in range(PREDICTED, WANTED + 1, _SQUARE):
        spectrum = square + PREDICTED_SPECTRUM - PREDICTED
        fraction = 2 if square == WANTED else 0
        if basis == SKIPPED:
            for row in range(0, 4 * PITCH, PITCH):
                lanes.store(blocks, spectrum + row, lanes.load(blocks, square + row, 4) * (EIGHTHS >> fraction))
        else:
            _product(blocks, basis, square, _HALFWAY, log, log + 2 + fraction)
            _product(blocks, _HALFWAY, basis + _SQUARE, spectrum, log, 7)
    for row in range(0, 4 * PITCH if basis == SKIPPED else 0, PITCH):
        lanes.store(blocks, PREDICTED_SPECTRUM + row, lanes.full(np.int16(0), 4))
    blocks[PREDICTED_SPECTRUM] = 0  # A block's brightness says nothing of its levels.


@internal
def forward_edges(blocks: Blocks, basis: int, log: int) -> None:
    """From the first two rows of EDGES, in quarters, to the next two, each by itself."""
    _multiply(blocks, as_int(EDGES), basis + _SQUARE, as_int(EDGES + 2 * PITCH), as_int(2), 1 << log, 5 + (log >> 1))


@subroutine
def inverse(blocks: Blocks, basis: int, log: int) -> None:
    """From DEQUANTISED to the residual, in its place."""
    if basis == SKIPPED:
        for row in range(DEQUANTISED, DEQUANTISED + 4 * PITCH, PITCH):
            lanes.store(blocks, row, (lanes.load(blocks, row, 4) >> 4) + 1 >> 1)
    else:
        _product(blocks, basis + _SQUARE, DEQUANTISED, _HALFWAY, log, 7)
        _product(blocks, _HALFWAY, basis, DEQUANTISED, log, 12)
