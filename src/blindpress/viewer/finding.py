"""The part of a library that a page asks for: by album, stars and words, in months."""

import posixpath
from collections import Counter
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

from blindpress.archive import clutter
from blindpress.archive.names import folders_of
from blindpress.viewer.addresses import file_part
from blindpress.viewer.library import Item, Library
from blindpress.viewer.search import folded, terms_of

# What a browser may be given to play, and so must never take for a page or a script.
MEDIA_TYPES = {
    **dict.fromkeys([".mp4", ".m4v", ".mov", ".3gp"], "video/mp4"),
    **dict.fromkeys([".webm", ".mkv"], "video/webm"),
    **dict.fromkeys([".ogg", ".opus"], "audio/ogg"),
    ".mp3": "audio/mpeg",
    ".m4a": "audio/mp4",
    ".wav": "audio/wav",
    ".flac": "audio/flac",
    ".gif": "image/gif",
    ".png": "image/png",
    ".webp": "image/webp",
    ".avif": "image/avif",
}


class Fate(StrEnum):
    """What became of an earlier version."""

    DELETED = "deleted"
    REPLACED = "replaced"
    RENAMED = "renamed"


class Query(NamedTuple):
    folder: str = ""
    search: str = ""
    stars: int = 0  # at least
    earlier: bool = False
    fate: str = ""  # of earlier versions. By default, any but renamed


class Finder:
    def __init__(self, library: Library) -> None:
        self.library = library
        self._texts = {item: _text_of(item) for item in (*library.current, *library.earlier)}
        self._hidden = set(filter(_is_hidden, self._texts))
        self.by_folder: dict[str, list[Item]] = {}
        for item in library.current:
            if item not in self._hidden:
                self.by_folder.setdefault(item.folder, []).append(item)

    def find(self, query: Query) -> list[Item]:
        """Companions and a system's clutter are left out, unless the search ends with the extension of one."""
        items = self.library.earlier if query.earlier else self.library.current
        if query.folder:
            items = [item for item in items if item.path.startswith(f"{query.folder}/")]
        for term in terms_of(query.search):
            items = [item for item in items if term.finds(self._texts[item], item.date)]
        if query.stars:
            items = [item for item in items if item.entry and (item.entry.rating or 0) >= query.stars]
        if query.earlier:
            fates = [query.fate] if query.fate else [Fate.DELETED, Fate.REPLACED]
            items = [item for item in items if self.fate_of(item) in fates]
        named = folded(query.search).strip().rpartition(" ")[2].rpartition(".")[2]
        return [item for item in items if item not in self._hidden or item.path.lower().endswith(f".{named}")]

    def elsewhere(self, query: Query, found: int) -> dict[str, int]:
        """How many more files a search finds in other places, beside the count that it has `found` here."""
        if not query.search:
            return {}
        counts = {"current" if query.earlier else "earlier": len(self.find(query._replace(earlier=not query.earlier)))}
        if query.folder:
            counts["outside"] = len(self.find(query._replace(folder=""))) - found
        return counts

    def folders(self, search: str) -> list[str]:
        """Those that hold files themselves, and whose paths have these words. The newest come first."""
        words = folded(search).split()
        return [each for each in self.by_folder if each and all(word in folded(each) for word in words)]

    def companions_of(self, item: Item) -> list[Item]:
        return self._companions.get(item.path, []) if item.entry and not item.entry.version.ended else []

    def fate_of(self, item: Item) -> Fate | None:
        """None for a current one."""
        if not (item.entry and item.entry.version.ended):
            return None
        if self._new_home(item):
            return Fate.RENAMED
        return Fate.REPLACED if self._last_added[item.path] > item.entry.version.added else Fate.DELETED

    def moved_to(self, folder: str) -> str | None:
        """For a folder that holds nothing now, the one that its files were moved to."""
        if not folder or folder in self.counts:
            return None
        for item in self.library.earlier:
            home = self._new_home(item) if item.path.startswith(f"{folder}/") else None
            below = item.path.removeprefix(folder)
            if home and home.path.endswith(below):
                return home.path.removesuffix(below)
        return None

    @cached_property
    def counts(self) -> Counter[str]:
        """Of the files that each folder's page shows."""
        counts = Counter[str]()
        for folder, items in self.by_folder.items():
            counts.update(dict.fromkeys([folder, *folders_of(folder)], len(items)))
        return counts

    def _new_home(self, item: Item) -> Item | None:
        """The current file that has its content, under a path that came later."""
        if not item.entry:
            return None
        for other in self.library.by_stored[item.stored]:
            version = other.entry and other.entry.version
            if version and not version.ended and other.path != item.path and version.added > item.entry.version.added:
                return other
        return None

    @cached_property
    def _companions(self) -> dict[str, list[Item]]:
        """By the path of their picture."""
        found: dict[str, list[Item]] = {}
        for item in self.library.current:
            for picture in item.entry.pictures if item.entry else ():
                found.setdefault(item.archive.prefix + picture, []).append(item)
        return found

    @cached_property
    def _last_added(self) -> dict[str, int]:
        times: dict[str, int] = {}
        for item in (*self.library.current, *self.library.earlier):
            times[item.path] = max(times.get(item.path, 0), item.entry.version.added if item.entry else 0)
        return times


@lru_cache(maxsize=1)
def finder_of(library: Library) -> Finder:
    return Finder(library)


def positions_of(ids: list[str], items: list[Item]) -> dict[str, int]:
    """An id whose file has been renamed since leads to that file."""
    positions = {}
    for id in filter(None, ids[:8]):
        same_file = [at for at, item in enumerate(items) if item.id.endswith(file_part(id))]
        if same_file:
            positions[id] = next((at for at in same_file if items[at].id == id), same_file[0])
    return positions


def months_of(items: list[Item]) -> list[tuple[int, int, int]]:
    """Each year and month in turn, with how many of the items it has. Both are 0 for those with no date."""
    months = groupby(item.date.year * 100 + item.date.month if item.date else 0 for item in items)
    return [(*divmod(month, 100), len(list(run))) for month, run in months]


def media_type(name: str) -> str:
    return MEDIA_TYPES.get(posixpath.splitext(name)[1].lower(), "")


def _is_hidden(item: Item) -> bool:
    """A picture stands for its companions. Release 0.2.0 stored clutter, which later ones pass over."""
    if item.entry and item.entry.pictures:
        return True
    return item.name.startswith(clutter.APPLE_DOUBLE) or any(map(clutter.is_system_name, item.path.split("/")))


def _text_of(item: Item) -> str:
    """All that a search looks at, but for the date."""
    return f"{folded(item.path)} videos" if media_type(item.path).startswith("video") else folded(item.path)
