"""A source file's own bytes as the end of a whole file, deflated if that helps."""

import zlib
from collections.abc import Iterable, Iterator

from blindpress.errors import DamagedError
from blindpress.format.wire import Buffer
from blindpress.owner.preamble import Ending, Preamble

CHUNK_BYTES = 1 << 20
_PROBE_BYTES = 1 << 14
_RAW = -zlib.MAX_WBITS  # no header or checksum: the seal checks more


def worth_deflating(data: Buffer) -> bool:
    """A quick guess from the middle, since most large files are compressed already."""
    start = max(len(data) - _PROBE_BYTES, 0) // 2
    probe = data[start : start + _PROBE_BYTES]
    return len(zlib.compress(probe, 1, _RAW)) < 0.97 * len(probe)


def deflate(chunks: Iterable[Buffer]) -> Iterator[bytes]:
    deflater = zlib.compressobj(wbits=_RAW)
    yield from map(deflater.compress, chunks)
    yield deflater.flush()


def pack(data: bytes) -> tuple[Ending, bytes]:
    """The smaller way to keep `data`."""
    if len(data) <= 4 * CHUNK_BYTES or worth_deflating(data):
        deflated = b"".join(deflate([data]))
        if len(deflated) < len(data):
            return Ending.DEFLATED, deflated
    return Ending.BYTES, data


def unpack(preamble: Preamble, chunks: Iterable[Buffer]) -> Iterator[Buffer]:
    """The source's bytes, a little at a time, and never more than the preamble states."""
    left = preamble.size or 0
    for chunk in _inflate(chunks) if preamble.ending == Ending.DEFLATED else chunks:
        if (left := left - len(chunk)) < 0:
            break
        yield chunk
    if left:
        raise DamagedError("the source's bytes don't have their stated size")


def _inflate(chunks: Iterable[Buffer]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(_RAW)
    try:
        for chunk in chunks:
            for start in range(0, len(chunk), _PROBE_BYTES):  # Deflate expands at most 1032 times.
                yield inflater.decompress(chunk[start : start + _PROBE_BYTES])
                if inflater.unused_data:
                    raise zlib.error
        if not inflater.eof:
            raise zlib.error
    except zlib.error:
        raise DamagedError("the source's bytes can't be inflated") from None
