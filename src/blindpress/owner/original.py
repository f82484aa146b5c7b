"""A source file's own bytes as the end of a whole file, deflated if that helps."""

import zlib
from collections.abc import Iterable, Iterator

from blindpress.errors import DamagedError
from blindpress.format.deflate import RAW, inflate
from blindpress.format.wire import Buffer
from blindpress.owner.preamble import Preamble

CHUNK_BYTES = 1 << 20
_PROBE_BYTES = 1 << 14


def worth_deflating(data: Buffer) -> bool:
    """A quick guess from the middle, since most large files are compressed already."""
    start = max(len(data) - _PROBE_BYTES, 0) // 2
    probe = data[start : start + _PROBE_BYTES]
    return len(zlib.compress(probe, 1, RAW)) < 0.97 * len(probe)


def deflate(chunks: Iterable[Buffer]) -> Iterator[bytes]:
    deflater = zlib.compressobj(wbits=RAW)
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def pack(data: bytes) -> tuple[bool, bytes]:
    """The smaller way to keep `data`, and first whether that is deflated."""
    has_gap = bytes(_PROBE_BYTES) in data  # as an attachment leaves
    if len(data) <= 4 * CHUNK_BYTES or has_gap or worth_deflating(data):
        deflated = b"".join(deflate([data]))
        if len(deflated) < len(data):
            return True, deflated
    return False, data


def packed_estimate(data: bytes) -> float:
    """About the length that `pack` gives, from at most 16 pieces."""
    pieces = [
        data[start : start + 4 * _PROBE_BYTES] for start in range(0, len(data), max(len(data) // 16, 4 * _PROBE_BYTES))
    ]
    return len(data) * min(len(zlib.compress(sample := b"".join(pieces), wbits=RAW)) / len(sample), 1)


def unpack(preamble: Preamble, chunks: Iterable[Buffer]) -> Iterator[Buffer]:
    """The source's bytes, a little at a time, and never more than the preamble states."""
    left = preamble.size or 0
    for chunk in inflate(chunks, left, "the source's bytes") if preamble.deflated else chunks:
        if (left := left - len(chunk)) < 0:
            break
        yield chunk
    if left:
        raise DamagedError("the source's bytes don't have their stated size")
