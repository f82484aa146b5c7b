"""Answers of any length, in memory that stays small while their clients stall."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack
from typing import BinaryIO

from fastapi import Response
from fastapi.responses import StreamingResponse

from blindpress.batch.indexes import span
from blindpress.service.state import BINARY, State

_SMALLEST_PIECE = 192 << 10
_SHARED_BYTES = 2 << 20  # A few downloads get larger pieces, since from a bucket each piece is a request.


def of_file(
    state: State, head: bytes, file: BinaryIO, part: range, status: int, headers: dict[str, str], cleanup: ExitStack
) -> Response:
    """`head`, and then this part of `file`. If that is long, the answer takes over `cleanup`. This blocks."""
    if len(part) <= _SMALLEST_PIECE:
        return Response(head + _read(file, part), status, headers, BINARY)
    headers = headers | {"content-length": str(len(head) + len(part))}
    return StreamingResponse(_pieces(state, head, file, part, cleanup.pop_all()), status, headers, BINARY)


def of_bytes(state: State, body: bytes, headers: dict[str, str] | None = None) -> Response:
    """What a coding job made waits in a temporary file. This blocks."""
    with ExitStack() as cleanup:
        file = cleanup.enter_context(tempfile.SpooledTemporaryFile(_SMALLEST_PIECE))
        file.write(body)
        return of_file(state, b"", file, range(len(body)), 200, headers or {}, cleanup)  # type: ignore[arg-type]


async def _pieces(state: State, head: bytes, file: BinaryIO, part: range, cleanup: ExitStack) -> AsyncIterator[bytes]:
    state.downloads += 1
    try:
        with cleanup:
            yield head
            while part:
                length = max(_SHARED_BYTES // state.downloads, _SMALLEST_PIECE)
                yield await state.blocking(_read, file, part[:length])
                part = part[length:]
    finally:
        state.downloads -= 1


def _read(file: BinaryIO, part: range) -> bytes:
    return b"".join(span(file, part.start, len(part), _SHARED_BYTES))
