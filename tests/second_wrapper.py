"""Puts a file together from its samples and wrapper, by docs/format/wrapper.md. It shares no code with the package."""

import zlib

import numpy as np
from second_reader import Cursor


def known(metadata):
    return zlib.decompress(metadata[1:], -15) if metadata[0] & 128 else metadata[1:]


def split(stream):
    """The samples' stream, and the wrapper."""
    start = len(stream) - 4 - int.from_bytes(stream[-4:])
    return stream[:start], stream[start:-4]


def put_together(samples, wrapper, metadata):
    cursor, quoted = Cursor(wrapper), known(metadata)
    flags, dictionary = cursor.byte(), (bytes(n for v in range(256) for n in (v, v, v, 0)) + quoted)[-32768:]
    body = Cursor(zlib.decompressobj(-15, dictionary).decompress(cursor.counted()))
    corrections = Cursor(zlib.decompress(rest, -15) if (rest := cursor.read()) else b"")
    folded = np.array([[body.varint() for _ in range(14)] for _ in range(body.varint())])
    runs, other = np.where(folded % 2, -(folded + 1) // 2, folded // 2).cumsum(0), body.counted()
    while not body.is_done():
        other += quoted[body.varint() :][: body.varint()] + body.counted()

    file = np.full(len(other) + sum(run[1] * run[6:10].prod() for run in runs), -1)
    for (offset, width), first, counts, strides in (np.split(run, [2, 6, 10]) for run in runs):
        steps = np.indices(counts).reshape(4, -1).T
        words = samples[*(first + steps).T].astype(int) % (1 << (flags & 31))
        for n in range(width):
            correction = np.frombuffer(corrections.read(len(words)).ljust(len(words), b"\0"), np.uint8)
            file[offset + steps @ strides + (width - 1 - n if flags & 32 else n)] = words >> 8 * n & 255 ^ correction
    file[file < 0] = list(other)
    return file.astype(np.uint8).tobytes()
