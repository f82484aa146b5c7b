"""Files on a web server, which can only be read, and memory://. Both come from fsspec."""

import errno
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, Self

from blindpress import extras
from blindpress.batch.place import Listing, Skip, Stat, is_internal
from blindpress.batch.renaming import RenamingPlace, Send
from blindpress.errors import StoreError, UsageError


class UrlPlace(RenamingPlace):
    __slots__ = ()

    def _store(self) -> tuple[Any, str]:
        """fsspec's file system, and this place's path in it."""
        fsspec = extras.require("fsspec", "stores")
        store = fsspec.filesystem(self.address.partition("://")[0], use_listings_cache=False)
        return store, store._strip_protocol(self.address)

    def stat(self) -> Stat | None:
        with self._trying("read"):
            store, path = self._store()
            try:
                details = store.info(path)
            except FileNotFoundError as error:
                if isinstance(error.__cause__, OSError) and not isinstance(error.__cause__, FileNotFoundError):
                    raise error.__cause__ from None  # Over HTTP, fsspec calls every failure a missing file.
                return None
        if details.get("size") is None and details.get("type") != "directory":
            raise StoreError(f"can't read {self}: the store doesn't tell its size", "download it first")
        return _stat_of(details)

    def can_hold_files(self) -> bool:
        return self.address.startswith("memory:")

    def walk(self, skip: Skip | None = None, after: str = "", *, sources: bool = False) -> Listing:
        with self._trying("list"):
            store, path = self._store()
            found = store.find(path, detail=True, on_error="raise")
        for full_name, details in sorted(found.items()):
            name = full_name.removeprefix(path).removeprefix("/")
            if name > after and not is_internal(name, sources):
                yield name, _stat_of(details)

    def _download(self, start: int, length: int | None) -> bytes:
        store, path = self._store()
        try:
            data = bytes(store.cat_file(path, start=start or None, end=length and start + length))
        except OSError as error:
            if error.errno == errno.EINVAL and (stat := self.stat()) and start >= stat.size:
                return b""  # Some stores refuse a range that is past the end.
            raise
        return data[start:][:length] if length and len(data) > length else data  # A web server may ignore the range.

    @contextmanager
    def _upload(self, private: bool) -> Iterator[Send]:
        if not self.can_hold_files():
            hint = "for blindpress's service write blindpress+https://, and for WebDAV use rclone:REMOTE:PATH"
            raise UsageError("a web server can only be read", hint)
        store, path = self._store()
        store.makedirs(store._parent(path), exist_ok=True)
        with store.open(path, "wb") as file:
            yield file.write

    def _rename(self, to: Self, replace: bool, private: bool) -> None:
        store, path = self._store()
        store.cp_file(path, to._store()[1])  # `mv` would take a name for a glob.
        store.rm_file(path)

    def _remove(self) -> None:
        store, path = self._store()
        store.rm_file(path)


def _stat_of(details: dict[str, Any]) -> Stat:
    time = details.get("created", 0)
    seconds = time.timestamp() if isinstance(time, datetime) else time if isinstance(time, int | float) else 0
    size, modified_ns = details.get("size") or 0, int(seconds * 1e9)
    if details.get("type") == "directory":
        return Stat(size, modified_ns, folder=True)
    identity = details.get("ETag") or (size, modified_ns)
    return Stat(size, modified_ns, version=hashlib.sha256(ascii(identity).encode()).hexdigest()[:32])
