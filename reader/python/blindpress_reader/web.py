"""A folder on a web host, as a store that can only be read."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn, Self
from urllib.parse import quote, unquote, urlencode, urlsplit

from blindpress.archive import names
from blindpress.batch.place import Listing, OpenFile, Place, Stat
from blindpress.errors import StoreError, UnreachableError

_MISSING = (403, 404, 410)  # S3 answers 403 for a missing file to whoever may not list its bucket.
_EMPTY = 416
_MOST_AT_ONCE = 80  # records that are fetched together: all since the last snapshot, as a rule
_RECORD = re.compile(rf"[0-9]{{8}}(?:-[0-9a-f]{{16}})?\{names.RECORD_SUFFIX}")


class Unfetched(BaseException):  # It must pass every handler of errors.
    """The call is to be made again, once these ranges are fetched: each a URL, a start and a stop."""

    def __init__(self, *ranges: tuple[str, int, int]) -> None:
        self.ranges = ranges


@dataclass(frozen=True, repr=False)
class WebPlace(Place):
    """Its address is a URL. Nothing is listed but the catalogue's records, and only the store's top is a folder."""

    ranges: Any = field(default=None, compare=False)  # ranges.js
    records: tuple[str, ...] | None = None  # their file names, in the store's top and its catalogue; None for a file

    def child(self, name: str) -> Self:
        address = self._prefix + quote(Place.child(self, name).address.removeprefix(self._prefix))
        return replace(self, address=address, records=self.records if name == names.CATALOGUE else None)

    @property
    def parent(self) -> Self:
        return replace(self, address=super().parent.address, records=None)

    def resolved(self) -> Self:
        return replace(self, address=self.address.removesuffix("/"))

    def stat(self) -> Stat | None:
        if self.records is not None:
            return Stat(size=0, modified_ns=0, folder=True)
        status = self.ranges.status(self.address)
        if status is None:
            raise Unfetched((self.address, 0, 1))
        if status in _MISSING:
            return None
        if status == 401:
            raise StoreError("the host refuses the token, or wants one", "ask the owner for a token that may read")
        if status not in (200, _EMPTY):
            raise UnreachableError(f"the host answers with status {status}", "try again later")
        size = self.ranges.size(self.address)
        return Stat(size=size, modified_ns=0, version=str(size))

    def read(self, start: int = 0, length: int | None = None, version: str | None = None) -> bytes:
        stat = self.stat()
        if stat is None:
            raise self.failure("read", FileNotFoundError())
        stop = stat.size if length is None else min(start + length, stat.size)
        if stop <= start:
            return b""
        held = self.ranges.read(self.address, start, stop)
        if held is None:
            raise Unfetched((self.address, start, stop))
        return held.to_bytes()

    def open(self, read_ahead: int = 0) -> OpenFile:
        return super().open(read_ahead=0)

    def walk(self, *_: Any, **__: Any) -> Listing:
        folder = "" if self.name == names.CATALOGUE else f"{names.CATALOGUE}/"
        places = {folder + name: self.child(folder + name) for name in self.records or ()}
        newest = list(places.values())[-_MOST_AT_ONCE:] + list(places.values())[:1]
        unfetched = [(each.address, 0, 1) for each in set(newest) if self.ranges.status(each.address) is None]
        if unfetched:
            raise Unfetched(*unfetched)
        for name, place in places.items():
            stat = place.stat() if place in newest else Stat(size=0, modified_ns=0)
            if stat:
                yield name, stat

    def create(self, **_: Any) -> NoReturn:
        raise self.failure("write", PermissionError())

    def delete(self, version: str | None = None) -> NoReturn:
        raise self.failure("delete", PermissionError())


def link_at(address: str, ranges: Any) -> WebPlace:
    """A link's catalogue is one record, so its host need list nothing."""
    return WebPlace(address, ranges, records=(names.FIRST_RECORD + names.RECORD_SUFFIX,))


def store_at(address: str, ranges: Any) -> WebPlace:
    """Any archive. A record's name can't be guessed, so its host has to list the catalogue's folder."""
    catalogue = f"{address.removesuffix('/')}/{names.CATALOGUE}/"
    for listed in (_by_the_service, _by_s3, _by_an_index_page):
        records = {name for name in listed(catalogue, ranges) if _RECORD.fullmatch(name)}
        if records:
            return WebPlace(address, ranges, records=tuple(sorted(records)))
    if link_at(address, ranges).child(names.record_name(names.FIRST_RECORD)).exists():
        hint = f"let it list the folder {names.CATALOGUE}, or share the pictures with blindpress link"
        raise StoreError("the host doesn't list the archive's records, so nothing shows which is the newest", hint)
    raise StoreError("there is no archive at this address, or it may not be read", "check the address")


def _by_the_service(folder: str, ranges: Any) -> Iterator[str]:
    top, found, prefix = folder.partition("/files/")
    after: str | None = ""
    while found and after is not None:
        text = _page(f"{top}/files?{urlencode({'prefix': unquote(prefix).rstrip('/'), 'after': after})}", ranges)
        if not text.startswith('{"'):
            return
        page = json.loads(text)
        yield from (file["name"].rpartition("/")[2] for file in page.get("files", ()))
        after = page.get("next")


def _by_s3(folder: str, ranges: Any) -> Iterator[str]:
    """The bucket is named by the path's first part, or else by the host."""
    url = urlsplit(folder)
    bucket, _, below = url.path[1:].partition("/")
    for top, prefix in ((f"/{bucket}", below), ("/", url.path[1:])):
        query = {"list-type": "2", "prefix": unquote(prefix)}
        while "<ListBucketResult" in (text := _page(f"{url.scheme}://{url.netloc}{top}?{urlencode(query)}", ranges)):
            keys = re.findall("<Key>(.*?)</Key>", text)
            yield from (key.rpartition("/")[2] for key in keys)
            if not keys:
                break
            if "<IsTruncated>true" not in text:
                return
            query["start-after"] = unquote(prefix) + keys[-1].rpartition("/")[2]


def _by_an_index_page(folder: str, ranges: Any) -> Iterator[str]:
    yield from _RECORD.findall(_page(folder, ranges))


def _page(url: str, ranges: Any) -> str:
    """Empty if the host has none."""
    status = ranges.status(url)
    if status is None:
        raise Unfetched((url, 0, 0))
    return WebPlace(url, ranges).read().decode(errors="replace") if status == 200 else ""
