"""Our own service as a store: blindpress+http://HOST:PORT/NAME, or blindpress+https://."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, BinaryIO, cast
from urllib.parse import quote, urlencode

from blindpress import extras
from blindpress.batch.place import CHUNK_BYTES, Listing, Place, Skip, Stat
from blindpress.errors import MissingError, StoreError, UsageError

TOKEN_VARIABLE = "BLINDPRESS_TOKEN"
MODIFIED_HEADER = "x-modified-ns"

_TIMEOUT = 120  # seconds of silence


class ServedPlace(Place):
    """The protocol is our own, so that the token goes to no server that a plain http:// URL happens to name."""

    __slots__ = ()

    @property
    def _name(self) -> str:
        """In the service's store."""
        return "".join(self.address.split("/", 3)[3:]).removesuffix("/")

    def _ask(self, verb: str, method: str, query: dict[str, Any] | None = None, **request: Any) -> Any:
        """The answer to a request about this file, or with a `prefix` in the query, about this folder."""
        if not (token := os.environ.get(TOKEN_VARIABLE)):
            raise UsageError(f"{self} needs the service's token", f"put it in {TOKEN_VARIABLE}")
        origin = "/".join(self.address.removeprefix("blindpress+").split("/")[:3])
        headers = {"Authorization": f"Bearer {token.strip()}", **request.pop("headers", {})}
        with self._trying(verb):
            path = "/files" if query and "prefix" in query else f"/files/{quote(self._name)}"
            answer = _pool(os.getpid()).request(
                method, f"{origin}{path}?{urlencode(query or {})}", headers=headers, redirect=False, **request
            )
            if answer.status < 300 or answer.status == 416:
                return answer
            if answer.status == 401:
                raise StoreError(f"can't {verb} {self}: the service refuses the token", f"check {TOKEN_VARIABLE}")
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
                    return Stat(int(headers["content-length"]), int(headers[MODIFIED_HEADER]))
            except MissingError:
                pass
        return Stat(0, 0, folder=True) if self._page("", 1)["files"] or not self._name else None

    def _page(self, after: str, limit: int) -> Any:
        with self._trying("list"):
            return self._ask("list", "GET", {"prefix": self._name, "after": after, "limit": limit}).json()

    def walk(self, skip: Skip | None = None, after: str = "") -> Listing:
        prefix = self._name and f"{self._name}/"
        resume: str | None = after and prefix + after
        with self._trying("list"):
            while resume is not None:
                page = self._page(resume, 1000)
                for file in page["files"]:
                    found = StoreError(file["error"]) if file["error"] else Stat(file["bytes"], file["modified_ns"])
                    yield file["name"].removeprefix(prefix), found
                resume = page["next"]

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        if length == 0:
            return b""
        last = "" if length is None else start + length - 1
        answer = self._ask("read", "GET", headers={"Range": f"bytes={start}-{last}"})
        if answer.status == 200:  # A proxy may ignore the range.
            return answer.data[start:][:length]
        return answer.data if answer.status == 206 else b""

    @contextmanager
    def create(
        self, *, overwrite: bool = False, private: bool = False, modified_ns: int | None = None
    ) -> Iterator[BinaryIO]:
        import tempfile

        with self._trying("write", OSError), tempfile.SpooledTemporaryFile(CHUNK_BYTES) as spool:
            yield cast(BinaryIO, spool)
            headers = {"Content-Length": str(spool.tell())}
            spool.seek(0)
            self._ask("write", "PUT", {"overwrite": overwrite}, headers=headers, body=spool)

    def delete(self) -> None:
        self._ask("delete", "DELETE")


@cache
def _pool(process: int) -> Any:
    """Connections are kept between requests, but not shared with a forked process."""
    urllib3 = extras.require("urllib3", "stores")
    retries = urllib3.Retry(total=2, backoff_factor=0.2, allowed_methods=["GET", "HEAD"])
    return urllib3.PoolManager(maxsize=32, retries=retries, timeout=_TIMEOUT)
