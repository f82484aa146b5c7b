"""Stores that have real folders, which are listed one at a time."""

import sys
from abc import abstractmethod
from collections.abc import Iterator

from blindpress.atomic import partial_name
from blindpress.batch.place import Listing, Place, Skip, Stat, is_internal
from blindpress.errors import Error, StoreError

# A folder's name ends in a slash, which makes it sort as the names inside it do. A `Stat` that is None is asked for.
Entries = dict[str, Stat | None]


class TreePlace(Place):
    __slots__ = ()

    @abstractmethod
    def _entries(self) -> Entries:
        """What is in this folder. A link to a folder is no folder."""

    def walk(self, skip: Skip | None = None, after: str = "", *, sources: bool = False) -> Listing:
        base = self._prefix
        pending = self._last_first("", sources)
        while pending:
            name, stat = pending.pop()
            is_folder = name[-1] == "/"
            if name <= after and not (is_folder and after.startswith(name)):
                continue
            if skip and skip(name.removesuffix("/")):
                continue
            try:
                if is_folder:
                    pending += type(self)(base + name[:-1])._last_first(name, sources)
                else:
                    yield name, stat or self._stat_of_file(base + name)
            except Error as error:
                yield name.removesuffix("/"), error

    def names(self) -> Iterator[str]:
        base = self._prefix
        pending = self._last_first("")
        while pending:
            name, _ = pending.pop()
            if not name.endswith("/"):
                yield name
                continue
            try:
                pending += type(self)(base + name[:-1])._last_first(name)
            except Error:
                yield name[:-1]

    def _last_first(self, prefix: str, sources: bool = False) -> list[tuple[str, Stat | None]]:
        entries = self._entries()
        named = [(sys.intern(prefix + name), entries[name]) for name in sorted(entries, reverse=True)]
        return [entry for entry in named if not is_internal(entry[0], sources)]

    @classmethod
    def _stat_of_file(cls, address: str) -> Stat:
        place = cls(address)
        if (found := place.stat()) is None:
            raise StoreError(f"{place} is a broken link, or has just gone", "leave it out with --exclude")
        if found.folder:
            raise StoreError(f"{place} is a link to a folder", "give it as an input, or leave it out with --exclude")
        return found

    def confuses(self, first: str, second: str) -> bool:
        """By trial, since no call tells: an empty file is written under one spelling, and sought under the other."""
        if not self.exists():
            return self.parent.confuses(first, second)
        start = next((n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), 0)
        mark = partial_name()  # If a kill leaves the file, no walk lists it, and a sweep clears it.
        endings = (self.safe_name(name[start:][:50].replace("/", "_")) for name in (first, second))
        one, other = (self.child(mark + ending) for ending in endings)
        one.write(b"")
        try:
            return other.exists()
        finally:
            one.delete()
