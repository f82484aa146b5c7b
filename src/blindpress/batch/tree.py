"""Stores that have real folders, which are listed one at a time."""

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

    def walk(self, skip: Skip | None = None, after: str = "") -> Listing:
        pending = self._last_first("")
        while pending:
            name, stat = pending.pop()
            done = name <= after and not (name.endswith("/") and after.startswith(name))
            if done or (skip and skip(name.removesuffix("/"))):
                continue
            place = type(self)(f"{self.address.removesuffix('/')}/{name.removesuffix('/')}")
            try:
                if name.endswith("/"):
                    pending += place._last_first(name)
                else:
                    yield name, stat or place._stat_of_file()
            except Error as error:
                yield name.removesuffix("/"), error

    def names(self) -> Iterator[str]:
        for name, _ in self._last_first(""):
            try:
                yield from (name + each for each in self.child(name[:-1]).names()) if name.endswith("/") else [name]
            except Error:
                yield name[:-1]

    def _last_first(self, prefix: str) -> list[tuple[str, Stat | None]]:
        entries = self._entries()
        kept = (name for name in entries if not is_internal(name.removesuffix("/")))
        return [(prefix + name, entries[name]) for name in sorted(kept, reverse=True)]

    def _stat_of_file(self) -> Stat:
        if (found := self.stat()) is None:
            raise StoreError(f"{self} is a broken link, or has just gone", "leave it out with --exclude")
        if found.folder:
            raise StoreError(f"{self} is a link to a folder", "give it as an input, or leave it out with --exclude")
        return found

    def confuses(self, first: str, second: str) -> bool:
        """By trial, since no call tells: an empty file is written under one spelling, and sought under the other."""
        if not self.exists():
            return self.parent.confuses(first, second)
        start = next((n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), 0)
        mark = partial_name()
        one, other = (self.child(mark + name[start:][:50].replace("/", "_")) for name in (first, second))
        one.write(b"")
        try:
            return other.exists()
        finally:
            one.delete()
