"""Our own service as a store: blindpress+http://HOST:PORT/NAME, or blindpress+https://."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, BinaryIO, cast
from urllib.parse import quote, urlencode

from blindpress import extras
from blindpress.atomic import FileChangedError
from blindpress.batch.indexes import same_bytes
from blindpress.batch.place import Listing, Overwrite, Place, Skip, Stat
from blindpress.batch.streams import CHUNK_BYTES, MOST_CONNECTIONS
from blindpress.errors import MissingError, StoreError, UsageError
from blindpress.parallel import stop_if_interrupted

TOKEN_VARIABLE = "BLINDPRESS_TOKEN"
MODIFIED_HEADER = "x-modified-ns"
RETAINED_HEADER = "x-retained"
TOKEN_FORM = re.compile(r"[!-~]+")  # what fits in a header

_TIMEOUT = 120  # seconds of silence


class ServedPlace(Place):
    """The protocol is our own, so that the token goes to no server that a plain http:// URL happens to name."""

    __slots__ = ()

    @property
    def _name(self) -> str:
        """In the service's store."""
        return "".join(self.address.split("/", 3)[3:]).removesuffix("/")

    def _ask(
        self, verb: str, method: str, query: dict[str, Any] | None = None, version: str | None = None, **request: Any
    ) -> Any:
        """The answer to a request about this file, or with a `prefix` in the query, about this folder."""
        token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not token:
            raise UsageError(f"{self} needs the service's token", f"put it in {TOKEN_VARIABLE}")
        if not TOKEN_FORM.fullmatch(token):
            why = f"{TOKEN_VARIABLE} holds a space, a line break or a character that is not ASCII"
            raise UsageError(why, "put just one token in it")
        origin = "/".join(self.address.removeprefix("blindpress+").split("/")[:3])
        headers = {"Authorization": f"Bearer {token}", **request.pop("headers", {})}
        if version:
            headers["If-Match"] = f'"{version}"'
        with self._trying(verb):
            path = "/files" if query and "prefix" in query else f"/files/{quote(self._name)}"
            answer = _pool(os.getpid()).request(
                method, f"{origin}{path}?{urlencode(query or {})}", headers=headers, redirect=False, **request
            )
            if answer.status < 300 or answer.status == 416:
                return answer
            if answer.status == 401:
                raise StoreError(f"can't {verb} {self}: the service refuses the token", f"check {TOKEN_VARIABLE}")
            if answer.status == 412 or (answer.status == 404 and version):
                raise FileChangedError
            if answer.status == 403 and method == "HEAD":  # It has no body. A listing is refused with the reason.
                self._page("", 1)
            if answer.status in (404, 409):
                raise FileNotFoundError if answer.status == 404 else FileExistsError
            if answer.data and answer.headers.get("content-type") == "application/json":
                raise StoreError(f"can't {verb} {self}: {answer.json()['error']}", answer.json()["hint"])
            fault = ConnectionError if answer.status in (502, 503, 504) else OSError
            raise fault(f"the service answered {answer.status} {answer.reason}")

    def stat(self) -> Stat | None:
        if self._name:
            try:
                with self._trying("read"):
                    headers = self._ask("read", "HEAD").headers
                    size, time = int(headers["content-length"]), int(headers[MODIFIED_HEADER])
                    return Stat(size, time, False, _version(headers.get("etag")), RETAINED_HEADER in headers)
            except MissingError:
                pass
        return Stat(0, 0, folder=True) if self._page("", 1)["files"] or not self._name else None

    def _page(self, after: str, limit: int) -> Any:
        with self._trying("list"):
            return self._ask("list", "GET", {"prefix": self._name, "after": after, "limit": limit}).json()

    def walk(self, skip: Skip | None = None, after: str = "", *, sources: bool = False) -> Listing:
        prefix = self._name and f"{self._name}/"
        resume: str | None = after and prefix + after
        with self._trying("list"):
            while resume is not None:
                page = self._page(resume, 1000)
                for file in page["files"]:
                    yield file["name"].removeprefix(prefix), _listed(file)
                resume = page["next"]

    def read(self, start: int = 0, length: int | None = None, version: str | None = None) -> bytes:
        if length == 0:
            return b""
        last = "" if length is None else start + length - 1
        answer = self._ask("read", "GET", version=version, headers={"Range": f"bytes={start}-{last}"})
        if answer.status == 200:  # A proxy may ignore the range.
            return answer.data[start:][:length]
        return answer.data if answer.status == 206 else b""

    @contextmanager
    def create(
        self, *, overwrite: Overwrite = False, private: bool = False, modified_ns: int | None = None, size: int = 0
    ) -> Iterator[BinaryIO]:
        import tempfile

        with self._trying("write", OSError), tempfile.SpooledTemporaryFile(8 * CHUNK_BYTES) as spool:
            yield cast(BinaryIO, spool)
            headers = {"Content-Length": str(spool.tell())}
            query, version = {"overwrite": bool(overwrite)}, overwrite if isinstance(overwrite, str) else None
            try:
                self._ask("write", "PUT", query, version, headers=headers, body=_pieces(cast(BinaryIO, spool)))
            except StoreError:  # It may have been stored all the same, or a proxy may have sent it twice.
                if not self._has_content(cast(BinaryIO, spool)):
                    raise

    def _has_content(self, content: BinaryIO) -> bool:
        try:
            with self.open() as stored:
                return stored.stat.size == content.seek(0, os.SEEK_END) and same_bytes(_pieces(content), stored)
        except StoreError:
            return False

    def delete(self, version: str | None = None) -> None:
        self._ask("delete", "DELETE", version=version)

    def try_changes(self) -> None:
        """One right covers replacing and deleting, and the service checks it before it looks for the file."""
        with suppress(MissingError):
            self.child(os.urandom(16).hex()).delete()


def _listed(file: dict[str, Any]) -> Stat | StoreError:
    if file["error"]:
        return StoreError(file["error"])
    return Stat(file["bytes"], file["modified_ns"], version=_version(file.get("etag")))


def _version(etag: str | None) -> str:
    if not etag:
        raise StoreError("the service gives no ETag", "upgrade blindpress there, and let any proxy pass ETags on")
    return etag.strip('"')


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    for piece in iter(partial(file.read, CHUNK_BYTES), b""):
        stop_if_interrupted()
        yield piece


@cache
def _pool(process: int) -> Any:
    """Connections are kept between requests, but not shared with a forked process."""
    urllib3 = extras.require("urllib3", "stores")
    retries = urllib3.Retry(total=2, backoff_factor=0.2, allowed_methods=["GET", "HEAD"])
    return urllib3.PoolManager(maxsize=MOST_CONNECTIONS, retries=retries, timeout=_TIMEOUT)
