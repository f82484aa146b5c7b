"""Deflate streams (RFC 1951), inflated within a bound."""

import zlib
from collections.abc import Iterable, Iterator

from blindpress.errors import DamagedError
from blindpress.format.wire import Buffer

RAW = -zlib.MAX_WBITS  # zlib's name for a stream with no header or checksum
_STEP = 1 << 14  # Deflate expands at most 1032 times, so a piece is at most 17 MB.


class OverlongError(DamagedError):
    """A stream inflates to more than it may."""


def inflate(
    chunks: Iterable[Buffer], limit: int, what: str, *, wbits: int = RAW, dictionary: bytes = b"", padded: bool = False
) -> Iterator[bytes]:
    """The content of one complete stream, in pieces that add up to at most `limit` bytes.

    Bytes may follow the stream only if it is `padded`. `what` names the content in an error.
    """
    inflater, broken = zlib.decompressobj(wbits, dictionary), DamagedError(f"{what} can't be inflated")
    for step in (chunk[at : at + _STEP] for chunk in chunks for at in range(0, len(chunk), _STEP)):
        try:
            piece = inflater.decompress(step)
        except zlib.error:
            raise broken from None
        if (limit := limit - len(piece)) < 0:
            raise OverlongError(f"{what} would inflate to too many bytes")
        yield piece
        if inflater.unused_data:
            break
    if not inflater.eof or (inflater.unused_data and not padded):
        raise broken
