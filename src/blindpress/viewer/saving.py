"""Handing a file to the browser, to save or to play."""

import hmac
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote, urlencode

from starlette.responses import StreamingResponse
from starlette.types import Send

from blindpress.errors import Error
from blindpress.format.wire import Buffer
from blindpress.owner.decrypt import as_file
from blindpress.service.refusals import Refusal
from blindpress.viewer import offers
from blindpress.viewer.cache import Cache
from blindpress.viewer.facts import Json, readable
from blindpress.viewer.finding import media_type
from blindpress.viewer.health import Health, Reading
from blindpress.viewer.library import Item
from blindpress.viewer.pictures import Painter

HELD_BYTES = 64 << 20  # A larger file that is no picture is decrypted while it is sent.
_PIECE_BYTES = 1 << 20


class Form(StrEnum):
    FILE = "file"  # as `decrypt` would write it
    SMALL = "small"  # for sending
    PLAYED = "played"  # by the page itself


class Offer(NamedTuple):
    name: str
    size: int
    data: bytes | None


class Saver:
    """A browser sends no token with a download or a video. So each gets a link for that one file, and for this run."""

    def __init__(self, health: Health, painter: Painter, token: str) -> None:
        self._health, self._painter, self._token = health, painter, token.encode()
        self._offers = Cache[Offer](HELD_BYTES, lambda offer: len(offer.data or b"") + 1000)

    def link(self, item: Item, form: Form, frame: int) -> Json:
        """The file is made ready now, while the page can still say why it can't be. One to be played waits."""
        query = {"id": item.id, "form": form, "frame": frame, "ticket": self._ticket(item.id, form, frame)}
        offer = None if form == Form.PLAYED else self._offer(item, form, frame)
        return {"url": f"/file?{urlencode(query)}", "name": offer and offer.name, "bytes": offer and offer.size}

    def admit(self, id: str, form: Form, frame: int, ticket: str) -> None:
        if not hmac.compare_digest(ticket.encode(), self._ticket(id, form, frame).encode()):
            raise Refusal(401, "this link is not from this run of the viewer", "save the file again from the page")

    def send(self, item: Item, form: Form, frame: int, asked_range: str) -> StreamingResponse:
        name, size, data = self._offer(item, Form.FILE if form == Form.PLAYED else form, frame)
        kind = media_type(name) if form == Form.PLAYED else ""
        part = _range_of(asked_range, size) if kind else None
        start, stop = part or (0, size)
        headers = {"Content-Length": str(stop - start)}
        if part:
            headers |= {"Content-Range": f"bytes {start}-{stop - 1}/{size}", "Accept-Ranges": "bytes"}
        if not kind:
            headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        pieces = _between(self._streamed(item) if data is None else [data], start, stop)
        return _Download(pieces, 206 if part else 200, headers, kind or "application/octet-stream")

    def _ticket(self, id: str, form: Form, frame: int) -> str:
        return hmac.new(self._token, f"{form} {frame} {id}".encode(), "sha256").hexdigest()[:32]

    def _offer(self, item: Item, form: Form, frame: int) -> Offer:
        with self._health.reading(item) as reading:
            return self._offers.get((reading.edition, item.id, form, frame), lambda: self._made(reading, form, frame))

    def _made(self, reading: Reading, form: Form, frame: int) -> Offer:
        if form == Form.SMALL:
            name, data = offers.small_copy(reading, self._painter, frame)
            return Offer(name, len(data), data)
        if not reading.index.has_picture:
            size = reading.opener.open(reading.file).content.preamble.size or 0
            if size > HELD_BYTES:
                return Offer(readable(reading.item.name), size, None)
        name, data = offers.restored(reading)
        return Offer(name, len(data), data)

    def _streamed(self, item: Item) -> Iterator[Buffer]:
        with self._health.reading(item) as reading:
            yield from as_file(reading.opener.open(reading.file))[0]


class _Download(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        """At damage it stops short of its stated length, and so the browser keeps nothing."""
        with suppress(Error):
            await super().stream_response(send)


def _range_of(header: str, size: int) -> tuple[int, int] | None:
    """The one kind that players ask for. HTTP lets a server answer any other with all of the file."""
    if not (found := re.fullmatch(r"bytes=([0-9]{1,18})-([0-9]{0,18})", header)):
        return None
    start, stop = int(found[1]), min(int(found[2] or size) + 1, size)
    return (start, stop) if start < stop else None


def _between(pieces: Iterable[Buffer], start: int, stop: int) -> Iterator[bytes]:
    at = 0
    for piece in pieces:
        for first in range(max(start - at, 0), min(stop - at, len(piece)), _PIECE_BYTES):
            yield bytes(piece[first : min(first + _PIECE_BYTES, stop - at)])
        if (at := at + len(piece)) >= stop:
            return
