"""Changes to bytes."""

import zlib
from collections.abc import Sequence
from random import Random

from blindpress.format.wire import varint
from fuzz import Parts

EDGES = [
    0,
    1,
    2,
    3,
    4,
    7,
    8,
    15,
    16,
    17,
    63,
    64,
    65,
    127,
    128,
    254,
    255,
    256,
    32767,
    32768,
    65535,
    2**31 - 1,
    2**32 - 1,
]


def mutated(data: bytes, rng: Random, places: Sequence[int] = ()) -> bytes:
    """One or a few changes. They favour the start, where headers are, and the bytes after any of the `places`."""
    out = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 3, 8])):
        anywhere, early = rng.randrange(len(out) + 1), int((len(out) + 1) ** rng.random()) - 1
        at = rng.choice([anywhere, early, *([rng.choice(places) + rng.randrange(20)] * 3 if places else [])])
        length, edge = int(256 ** rng.random()), rng.choice(EDGES)
        match rng.randrange(14):
            case 0 | 1 | 2:
                out[at : at + 1] = bytes(byte ^ 1 << rng.randrange(8) for byte in out[at : at + 1])
            case 3 | 4:
                out[at : at + 1] = bytes((byte + rng.choice([-2, -1, 1, 2])) & 255 for byte in out[at : at + 1])
            case 5 | 6:
                out[at : at + 1] = rng.choice([rng.randbytes(1), bytes([edge & 255])])
            case 7:
                size = rng.choice([2, 4])
                out[at : at + size] = (edge % 256**size).to_bytes(size, rng.choice(["big", "little"]))
            case 8:
                out[at : at + 1] = varint(rng.choice([edge, 2**63 - 1]))
            case 9:
                length = len(out[at : at + length])
                out[at : at + length] = rng.choice([rng.randbytes(length), bytes(length), b"\xff" * length])
            case 10:
                del out[at : at + rng.choice([1, length, len(out)])]
            case 11:
                out[at:at] = out[anywhere : anywhere + length]
            case 12:
                out[at : at + length] = out[anywhere : anywhere + length]
            case 13:
                out[at:at] = rng.choice([rng.randbytes(1), rng.randbytes(length), b"\xff" * 16 * length])
    return bytes(out)


def choices_for(parts: Parts) -> Random:
    """For the options that an input is read with, so that a saved one needs nothing else to be run again."""
    return Random(sum(map(zlib.crc32, parts.values())))
