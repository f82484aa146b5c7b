"""What any page can ask of a store: its listings, and each file drawn or described. It knows nothing of HTTP."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from blindpress.batch import Place
from blindpress.errors import Error, UnreachableError, UsageError
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.viewer import facts, finding, offers, pictures
from blindpress.viewer.cache import Cache
from blindpress.viewer.facts import Json, readable
from blindpress.viewer.health import Finding, Health, Reading
from blindpress.viewer.library import Item, Library, Watcher

PAGE_OF_ITEMS = 200
LONGEST_SIDE = 8192  # of anything that is drawn at once
_LARGEST_THUMBNAIL = 512
_LONGEST_SEARCH = 200
_MOST_ALBUMS = 24  # that are listed above a gallery


@dataclass(frozen=True)
class Fields:
    """Of one request."""

    given: Mapping[str, str]

    def text(self, name: str) -> str:
        return self.given.get(name, "")

    def flag(self, name: str) -> bool:
        return self.text(name) == "true"

    def number(self, name: str, least: int = 0, most: int = 1 << 31) -> int:
        """One that is left out is 0."""
        text = self.text(name) or "0"
        if not (text.isascii() and text.isdigit() and len(text) < 12 and least <= int(text) <= most):
            raise UsageError(f"{name} must be a whole number from {least} to {most}", "check the address")
        return int(text)

    def side(self, name: str = "side") -> int:
        return self.number(name, 1, LONGEST_SIDE)


Handler = Callable[[Fields], Any]


class Browsing:
    """Unless it may be `quick`, every picture is drawn as a PNG."""

    def __init__(self, store: Place, models: ModelCache, threads: int = 1, *, quick: bool = True) -> None:
        self.watcher = Watcher(store, models.key)
        self.health = Health(models, threads)
        self.painter = pictures.Painter(quick=quick)
        self._facts = Cache[Json](64, lambda _: 1)
        self.handlers: dict[str, Handler] = {
            "library": self._library_state,
            "seal": self._seal,
            "listing": self._listing,
            "items": self._items,
            "albums": self._albums,
            "thumbnail": self._thumbnail,
            "facts": self._file_facts,
            "preview": self._preview,
            "exact": self._exact,
            "region": self._region,
        }

    @property
    def library(self) -> Library:
        return self.watcher.library

    def answer(self, path: str, fields: Mapping[str, str]) -> Any:
        """A value that JSON can hold."""
        if path not in self.handlers:
            raise UsageError("the page asked for something unknown", "reload it")
        return self.handlers[path](Fields(fields))

    def ids(self, fields: Mapping[str, str]) -> list[str]:
        """Of every file that a listing has, and of their companions."""
        finder = finding.finder_of(self.library)
        found = _found(self.library, self._query(Fields(fields)))
        return list(dict.fromkeys(each.id for item in found for each in (item, *finder.companions_of(item))))

    def stored_name(self, id: str) -> str:
        return self.library.item(id).stored

    def saved(self, id: str, form: str = "file", frame: int = 0) -> tuple[str, bytes]:
        """The name and the content of a file, or of its "small" copy."""
        with self.health.reading(self.library.item(id)) as reading:
            return offers.small_copy(reading, self.painter, frame) if form == "small" else offers.restored(reading)

    def read(self, fields: Fields, read: Callable[[Reading], Any]) -> Any:
        """Of the file that has the `id`. A picture's bytes become its address."""
        with self.health.reading(self.library.item(fields.text("id"))) as reading:
            found = read(reading)
        return pictures.data_url(found) if isinstance(found, bytes) else found

    def _library_state(self, _: Fields) -> Json:
        """The owner's page asks every few seconds."""
        library = self.watcher.look()
        return {
            "edition": str(library.read_at),
            "name": readable(library.store.name),
            "faults": self.health.count_faults(library),
        }

    def _seal(self, fields: Fields) -> str:
        return self.library.addresses.sealed(fields.text("search")[:_LONGEST_SEARCH])

    def _query(self, fields: Fields) -> finding.Query:
        sealed = fields.text("q")
        return finding.Query(
            folder=self.library.album(fields.text("album")),
            search=self.library.addresses.opened(sealed) if sealed else "",
            stars=fields.number("stars"),
            earlier=fields.flag("earlier"),
            fate=fields.text("fate"),
        )

    def _listing(self, fields: Fields) -> Json:
        """`locate` has ids, whose positions are wanted."""
        library = self.library
        finder = finding.finder_of(library)
        query = self._query(fields)
        items = _found(library, query)
        inside = query.folder and f"{query.folder}/"
        folders = finder.folders(query.search) if (query.search or inside) and not query.earlier else []
        folders = [each for each in folders if each.startswith(inside)][:_MOST_ALBUMS]
        moved_to = None if query.earlier else finder.moved_to(query.folder)
        return {
            "edition": str(library.read_at),
            "months": finding.months_of(items),
            "positions": finding.positions_of(fields.text("locate").split(","), items),
            "search": query.search,
            "elsewhere": finder.elsewhere(query, len(items)),
            "movedTo": moved_to and library.album_id(moved_to),
            "trail": facts.trail(library, query.folder),
            "albums": [_album(library, each) for each in folders],
            "first": [facts.row(item, library) for item in items[:PAGE_OF_ITEMS]],
        }

    def _items(self, fields: Fields) -> list[Json]:
        library = self.library
        start = fields.number("start")
        items = _found(library, self._query(fields))[start : start + PAGE_OF_ITEMS]
        return [facts.row(item, library) for item in items]

    def _albums(self, _: Fields) -> list[Json]:
        library = self.library
        return [_album(library, folder) for folder in finding.finder_of(library).folders("")]

    def _thumbnail(self, fields: Fields) -> Json:
        side = fields.number("side", 1, _LARGEST_THUMBNAIL)

        def read(reading: Reading) -> Json:
            drawn = self.painter.thumbnail(reading, side)
            image = pictures.data_url(drawn) if drawn else None
            return {"image": image, "shrunk": not reading.index.whole, "frames": reading.index.header.shape.frames}

        return self._with_condition(self.library.item(fields.text("id")), read)

    def _file_facts(self, fields: Fields) -> Json:
        def read(reading: Reading) -> Json:
            stored = self._facts.get(reading.edition, lambda: facts.stored(reading, self.painter))
            return {"stored": stored, "edition": reading.file.stat.version}

        library = self.library
        item = library.item(fields.text("id"))
        return facts.listed(item, library) | self._with_condition(item, read)

    def _preview(self, fields: Fields) -> Any:
        return self.read(fields, lambda reading: self.painter.preview(reading, fields.side(), fields.number("frame")))

    def _exact(self, fields: Fields) -> Any:
        layers = fields.number("layers") or None
        frame = fields.number("frame")
        return self.read(fields, lambda reading: self.painter.exact(reading, layers, frame, fields.side()))

    def _region(self, fields: Fields) -> Any:
        layers = fields.number("layers") or None
        frame = fields.number("frame")
        left = fields.number("x")
        top = fields.number("y")
        part = slice(top, top + fields.side("h")), slice(left, left + fields.side("w"))
        return self.read(fields, lambda reading: self.painter.exact(reading, layers, frame, region=part))

    def _with_condition(self, item: Item, read: Callable[[Reading], Json]) -> Json:
        """A file that can't be read is an answer too: its `failure` says why."""
        try:
            with self.health.reading(item) as reading:
                found = read(reading)
        except UnreachableError:
            raise
        except Error as error:
            found = {"failure": facts.condition(Finding.of(error))}
        return found | {"condition": facts.condition(self.health.finding(item, self.library))}


@lru_cache(maxsize=4)
def _found(library: Library, query: finding.Query) -> list[Item]:
    return finding.finder_of(library).find(query)


def _album(library: Library, folder: str) -> Json:
    """Its cover is the newest of its best-rated pictures. Like its page, it counts the folders inside it too."""
    finder = finding.finder_of(library)
    above, _, name = readable(folder).rpartition("/")
    cover = max(finder.by_folder[folder], key=_as_a_cover)
    return {
        "id": library.album_id(folder),
        "name": name,
        "above": above,
        "count": finder.counts[folder],
        "cover": facts.row(cover, library),
    }


def _as_a_cover(item: Item) -> tuple[bool, int]:
    return (item.entry.taken is not None, item.entry.rating or 0) if item.entry else (False, 0)
