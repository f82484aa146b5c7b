"""The part of a library that a page asks for: by album, stars and words, in months."""

import calendar
import posixpath
import re
import unicodedata
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from blindpress.archive.listing import SIDECAR
from blindpress.viewer.library import Item, Library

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
_ACCENTS = re.compile("[\u0300-\u036f]")
_MONTHS = [name.lower() for name in calendar.month_name]


class Query(NamedTuple):
    folder: str = ""
    search: str = ""
    stars: int = 0  # at least
    earlier: bool = False


class Finder:
    def __init__(self, library: Library) -> None:
        self.library = library
        self._texts = {item: _text_of(item) for item in (*library.current, *library.earlier)}

    def find(self, query: Query) -> list[Item]:
        """Sidecars are left out, unless the search is for them."""
        items, words = self.library.earlier if query.earlier else self.library.current, _folded(query.search).split()
        if query.folder:
            items = within(items, query.folder)
        for word in words:
            items = [item for item in items if word in self._texts[item]]
        if query.stars:
            items = [item for item in items if item.entry and (item.entry.rating or 0) >= query.stars]
        if not any(word.endswith(SIDECAR[1:]) for word in words):
            items = without_sidecars(items)
        return items

    def folders(self, search: str) -> list[str]:
        """Those that hold files themselves, and whose paths have these words. The newest come first."""
        words = _folded(search).split()
        return [each for each in self.library.by_folder if each and all(word in _folded(each) for word in words)]


@lru_cache(maxsize=1)
def finder_of(library: Library) -> Finder:
    return Finder(library)


def within(items: list[Item], folder: str) -> list[Item]:
    start = folder and f"{folder}/"
    return [item for item in items if item.path.startswith(start)]


def without_sidecars(items: list[Item]) -> list[Item]:
    return [item for item in items if item.path[-len(SIDECAR) :].lower() != SIDECAR]


def months_of(items: list[Item]) -> list[tuple[int, int, int]]:
    """Each year and month in turn, with how many of the items it has. Both are 0 for those with no date."""
    months = groupby(item.date.year * 100 + item.date.month if item.date else 0 for item in items)
    return [(*divmod(month, 100), len(list(run))) for month, run in months]


def media_type(name: str) -> str:
    return MEDIA_TYPES.get(posixpath.splitext(name)[1].lower(), "")


def _text_of(item: Item) -> str:
    """All that a search looks at."""
    date = f"{item.date.isoformat()[:10]} {_MONTHS[item.date.month]}" if item.date else ""
    return f"{_folded(item.path)} {date}{' videos' * media_type(item.path).startswith('video')}"


def _folded(text: str) -> str:
    """Without case or accents, and alike for the two ways in which a system may write an é."""
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
