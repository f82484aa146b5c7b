"""Scaling lists (7.3.4): a factor on the quantiser's step for each frequency, where 16 leaves it as it is."""

from blindpress.codec.hevc.syntax.bits import Bits
from blindpress.codec.hevc.syntax.scans import diagonal_scan
from blindpress.codec.hevc.syntax.tools import SCALING_BYTES, require

_FLAT_LIST = bytes([16] * 65)
_DEFAULT_LIST = bytes([
    16, 16, 16, 16, 17, 18, 21, 24,
    16, 16, 16, 16, 17, 19, 22, 25,
    16, 16, 17, 18, 20, 22, 25, 29,
    16, 16, 18, 21, 24, 27, 31, 36,
    17, 17, 20, 24, 30, 35, 41, 47,
    18, 19, 22, 27, 35, 44, 54, 65,
    21, 22, 25, 31, 41, 54, 70, 88,
    24, 25, 29, 36, 47, 65, 88, 115,
    16,
])  # fmt: skip
FLAT = bytes([16] * SCALING_BYTES)
DEFAULT = 3 * _FLAT_LIST + 9 * _DEFAULT_LIST


def read(bits: Bits) -> bytes:
    """The lists of intra blocks, as SCALING_BYTES. Those of inter blocks follow each size's, and are dropped."""
    kept = []
    for size in range(4):
        lists: list[bytes] = []
        for _ in range(6 if size < 3 else 2):
            if bits.take(1):
                lists.append(_read_list(bits, size))
                continue
            back = bits.number(most=len(lists))
            lists.append(lists[-back] if back else _DEFAULT_LIST if size else _FLAT_LIST)
        kept += lists[:3] if size < 3 else 3 * lists[:1]
    return b"".join(kept)


def _read_list(bits: Bits, size: int) -> bytes:
    factors = bytearray(65)
    factor = first = (bits.signed() + 8) % 256 if size > 1 else 8
    repeats = 1 if size else 2  # A list of 4 by 4 is stretched to 8 by 8.
    for x, y in diagonal_scan(8 // repeats):
        factor = (factor + bits.signed()) % 256
        for row in range(repeats * y, repeats * (y + 1)):
            factors[8 * row + repeats * x : 8 * row + repeats * (x + 1)] = [factor] * repeats
    factors[64] = first if size > 1 else factors[0]
    require(all(factors), "a scaling list has a zero")
    return bytes(factors)
