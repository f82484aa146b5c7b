"""S3 buckets, and any other URL that fsspec knows."""

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, BinaryIO, ClassVar, cast

from blindpress import extras
from blindpress.atomic import partial_name
from blindpress.batch.place import CHUNK_BYTES, Listing, Place, Skip, Stat, is_internal
from blindpress.errors import StoreError, UsageError
from blindpress.format.wire import Buffer

_TIME_KEYS = ("mtime", "LastModified", "last_modified", "updated", "created")  # each store has its own


class UrlPlace(Place):
    """A file is written under a hidden name and then moved. Two writers to one name may both succeed."""

    __slots__ = ()
    _RESERVED: ClassVar = "::"  # fsspec takes it for a chain of URLs, and would use another file.

    @contextmanager
    def _store(self, verb: str) -> Iterator[tuple[Any, str]]:
        """fsspec's file system, and this place's path in it."""
        if self._RESERVED in self.address:
            raise UsageError(f"{self} has {self._RESERVED} in its name, which this store can't hold", "rename it")
        fsspec = extras.require("fsspec", "stores")
        try:
            kind = fsspec.get_filesystem_class(self.address.partition("://")[0])
        except (ImportError, ValueError) as error:
            raise UsageError(
                f"can't use {self}: {error}", "check the URL, and that its package is installed"
            ) from error
        with self._trying(verb):
            options = kind._get_kwargs_from_urls(self.address)
            yield kind(use_listings_cache=False, **options), kind._strip_protocol(self.address)

    def stat(self) -> Stat | None:
        with self._store("read") as (store, path):
            try:
                details = store.info(path)
            except FileNotFoundError as error:
                if isinstance(error.__cause__, OSError) and not isinstance(error.__cause__, FileNotFoundError):
                    raise error.__cause__ from None  # Over HTTP, fsspec calls every failure a missing file.
                return None
        if details.get("size") is None and details.get("type") != "directory":
            raise StoreError(f"can't read {self}: the store doesn't tell its size", "download it first")
        return _stat_of(details)

    def walk(self, skip: Skip | None = None, after: str = "") -> Listing:
        with self._store("list") as (store, path):
            found = store.find(path, detail=True, on_error="raise")
        for full_name, details in sorted(found.items()):
            name = full_name.removeprefix(path).removeprefix("/")
            if name > after and not any(map(is_internal, name.split("/"))):
                yield name, _stat_of(details)

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        if length == 0:
            return b""
        with self._store("read") as (store, path):
            try:
                data = bytes(store.cat_file(path, start=start or None, end=length and start + length))
            except OSError as error:
                if error.errno == errno.EINVAL and (stat := self.stat()) and start >= stat.size:
                    return b""  # S3 refuses a range that is past the end.
                raise
        return data[start:][:length] if length and len(data) > length else data  # A web server may ignore the range.

    def _refuse_if_taken(self, overwrite: bool) -> None:
        if not overwrite and self.exists():
            raise self.failure("write", FileExistsError())

    @contextmanager
    def create(
        self, *, overwrite: bool = False, private: bool = False, modified_ns: int | None = None
    ) -> Iterator[BinaryIO]:
        self._refuse_if_taken(overwrite)
        with self.parent.child(partial_name())._store("write") as (store, partial):
            store.makedirs(store._parent(partial), exist_ok=True)
            file = store.open(partial, "wb")
        try:
            yield cast(BinaryIO, _Writer(self, file))
            self._refuse_if_taken(overwrite)
            with self._store("write") as (store, path):
                file.close()
                store.cp_file(partial, path) if store.async_impl else store.mv(partial, path)
        finally:
            with suppress(Exception):
                file.close()
                store.rm_file(partial)

    def delete(self) -> None:
        with self._store("delete") as (store, path):
            store.rm_file(path)


class BucketPlace(UrlPlace):
    """S3 names an object only when its upload is complete, and can refuse a name that is taken."""

    __slots__ = ()
    _RESERVED: ClassVar = "?versionId="

    def walk(self, skip: Skip | None = None, after: str = "") -> Listing:
        with self._store("list") as (store, path):
            bucket, key, _ = store.split_path(path)
            prefix = key and f"{key}/"
            resume = {"StartAfter": prefix + after} if after else {}
            while True:
                page = store.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **resume)
                for entry in page.get("Contents", []):
                    if entry["Size"] or not entry["Key"].endswith("/"):  # The rest stand for folders.
                        yield entry["Key"].removeprefix(prefix), _stat_of({**entry, "size": entry["Size"]})
                if not page["IsTruncated"]:
                    return
                resume = {"ContinuationToken": page["NextContinuationToken"]}

    @contextmanager
    def create(
        self, *, overwrite: bool = False, private: bool = False, modified_ns: int | None = None
    ) -> Iterator[BinaryIO]:
        self._refuse_if_taken(overwrite)  # Saves the upload, and not every server heeds If-None-Match.
        with self._store("write") as (store, path):
            file = store.open(path, "wb" if overwrite else "xb", block_size=2 * CHUNK_BYTES)
        try:
            yield cast(BinaryIO, _Writer(self, file))
            with self._trying("write"):
                try:
                    file.close()
                except OSError:  # s3fs has no error of its own for a name that was taken meanwhile.
                    self._refuse_if_taken(overwrite)
                    raise
        except BaseException:
            file.closed = True  # Or collecting it would complete the upload.
            with suppress(Exception):
                file.discard()
            raise


class _Writer(io.RawIOBase):
    """Turns what a store's file raises into our error, and leaves the caller's own errors alone."""

    def __init__(self, place: Place, file: Any) -> None:
        self.place, self.file = place, file

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:  # type: ignore[override]
        with self.place._trying("write"):
            self.file.write(data)
        return len(data)

    def tell(self) -> int:
        return self.file.tell()


def _stat_of(details: dict[str, Any]) -> Stat:
    time = next((details[key] for key in _TIME_KEYS if details.get(key)), 0)
    seconds = time.timestamp() if isinstance(time, datetime) else time if isinstance(time, int | float) else 0
    return Stat(details.get("size") or 0, int(seconds * 1e9), details.get("type") == "directory")
