"""Any URL that fsspec knows, and that has no store of its own here."""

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

_TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "created")  # each store has its own


class UrlPlace(RenamingPlace):
    __slots__ = ()

    def _store(self) -> tuple[Any, str]:
        """fsspec's file system, and this place's path in it."""
        fsspec = extras.require("fsspec", "stores")
        try:
            kind = fsspec.get_filesystem_class(self.address.partition("://")[0])
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"can't use {self}: {error}", "check the URL, and that its package is installed"
            ) from error
        path = kind._strip_protocol(self.address)
        # fsspec would use another file: it takes :: for a chain of URLs and, in many stores, ? for a query.
        if sign := "::" if "::" in self.address else "?" if "?" in self.name and "?" not in path else None:
            raise UsageError(f"{self} has {sign} in its name, which this store can't hold", "rename it")
        return kind(use_listings_cache=False, **kind._get_kwargs_from_urls(self.address)), path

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
        """Its bucket is asked, since a bucket has no empty folders."""
        stat = type(self)("/".join(self.address.split("/")[:3])).stat()
        return stat is not None and stat.folder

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
        store, path = self._store()
        store.makedirs(store._parent(path), exist_ok=True)
        with store.open(path, "wb") as file:
            yield file.write

    def _rename(self, to: Self, replace: bool, private: bool) -> None:
        (store, path), (_, final) = self._store(), to._store()
        if store.async_impl:  # An object store's `mv` would take a name for a glob.
            store.cp_file(path, final)
            store.rm_file(path)
        else:
            store.mv(path, final)

    def _remove(self) -> None:
        store, path = self._store()
        store.rm_file(path)


def _stat_of(details: dict[str, Any]) -> Stat:
    time = next((details[key] for key in _TIME_KEYS if details.get(key)), 0)
    seconds = time.timestamp() if isinstance(time, datetime) else time if isinstance(time, int | float) else 0
    size, modified_ns = details.get("size") or 0, int(seconds * 1e9)
    if details.get("type") == "directory":
        return Stat(size, modified_ns, folder=True)
    identity = details.get("ETag") or details.get("etag") or (size, modified_ns)
    return Stat(size, modified_ns, version=hashlib.sha256(ascii(identity).encode()).hexdigest()[:32])
