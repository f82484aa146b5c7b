"""All that a store lists, as it was when its catalogues were last read."""

import posixpath
import re
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from blindpress.archive import names
from blindpress.archive.entries import Entry
from blindpress.archive.facts import File
from blindpress.archive.inventory import Inventory
from blindpress.archive.names import folders_of
from blindpress.archive.record_names import records_in
from blindpress.batch import Place
from blindpress.crypto.keys import Key
from blindpress.errors import Error, UsageError
from blindpress.jobs.owner.archive import Archive
from blindpress.viewer.addresses import Addresses, file_part

_NUMBER = re.compile("[0-9]+")
_REST = 20  # times as long as a look for changes took, before the next


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """A version of a path, or a stored file that says nothing of itself to this key."""

    id: str
    path: str  # below the store
    date: datetime | None
    archive: Inventory
    stored: str  # below the store
    entry: Entry | None

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def file(self) -> File | None:
        return self.entry.file if self.entry else None

    @property
    def place(self) -> Place:
        return self.archive.store.child(self.stored.removeprefix(self.archive.prefix))


class Library:
    """It never changes. Lists of items have the newest first."""

    def __init__(self, store: Place, key: Key) -> None:
        self.store, self.addresses, self.read_at = store, Addresses(key), time.time_ns()
        self.archives = Archive(store, key).inventories(sizes=False)
        self.current: list[Item] = []
        self.earlier: list[Item] = []  # replaced or removed, and not yet pruned
        self.unlisted: list[Item] = []  # in the store, and no part of its catalogue
        self.faults: dict[str, Error] = {}  # by stored name: those that show without opening a recorded file
        for archive in self.archives:
            self._add(archive)
        for items in self.current, self.earlier:
            items.sort(key=lambda item: _in_numbers_order(item.path))
            items.sort(key=lambda item: item.date or datetime.min, reverse=True)
        self._by_id = {item.id: item for items in (self.unlisted, self.earlier, self.current) for item in items}

    def item(self, id: str) -> Item:
        if id not in self._by_id:
            raise UsageError("this file is no longer in the store", "it may have been pruned")
        return self._by_id[id]

    def album_id(self, folder: str) -> str:
        return folder and self.addresses.id_of(f"album\0{folder}")

    def album(self, id: str) -> str:
        """The folder. An empty id is the whole store."""
        if id not in self._albums:
            raise UsageError("this album is no longer in the store", "its files were moved or removed")
        return self._albums[id]

    def current_of(self, id: str) -> Item | None:
        """The current item of the same stored file, which may have been renamed."""
        same_file = [item for item in self.current if item.id.endswith(file_part(id))]
        return next((item for item in same_file if item.id == id), same_file[0] if same_file else None)

    @cached_property
    def by_folder(self) -> dict[str, list[Item]]:
        return _grouped((item.folder, item) for item in self.current)

    @cached_property
    def by_stored(self) -> dict[str, list[Item]]:
        """Each stored file's items, the current ones first."""
        return _grouped((item.stored, item) for item in (*self.current, *self.earlier, *self.unlisted))

    def versions_of(self, item: Item) -> list[Item]:
        """Of its path, the latest first."""
        path = item.entry and item.entry.version.path
        beside = (*self.by_folder.get(item.folder, ()), *self.earlier)
        same = [(e.version.added, each) for each in beside if (e := each.entry) and e.version.path == path]
        return [each for _, each in sorted(same, key=lambda pair: -pair[0]) if each.archive is item.archive]

    def is_outdated(self) -> bool:
        """Whether a catalogue has other records now or, where there is none, the folder has other files."""
        return any(map(_has_changed, self.archives))

    @cached_property
    def _albums(self) -> dict[str, str]:
        folders = {"", *self.by_folder, *(item.folder for item in self.earlier)}
        return {self.album_id(each): each for each in folders.union(*map(folders_of, folders))}

    def _add(self, archive: Inventory) -> None:
        self.current += self._items(archive, archive.listing())
        if any(version.ended for version in archive.facts.versions.values()):
            self.earlier += self._items(archive, (e for e in archive.history() if e.version.ended and not e.file.gone))
        self.faults |= {archive.prefix + name: error for name, error in archive.faults().items()}
        strays = [self._stray(archive, name) for name in archive.found.strays if name.endswith(names.SUFFIX)]
        if archive.catalogue.id:
            self.unlisted += [*self._items(archive, archive.waiting()), *strays]
        else:
            self.current += strays

    def _items(self, archive: Inventory, entries: Iterable[Entry]) -> Iterator[Item]:
        for entry in entries:
            path = archive.prefix + entry.path
            stored = archive.prefix + entry.file.stored
            id = self.addresses.item_id(f"{path}\0{entry.version.added}", f"{archive.prefix}\0{entry.file.id.hex()}")
            yield Item(id, path, entry.date, archive, stored, entry)

    def _stray(self, archive: Inventory, name: str) -> Item:
        stored = archive.prefix + name
        return Item(self.addresses.id_of(stored), names.source_name(stored), None, archive, stored, None)


class Watcher:
    """Holds the latest library, and reads it again when the store has changed."""

    def __init__(self, store: Place, key: Key) -> None:
        self.library, self._key = Library(store, key), key
        self._lock, self._next_look = threading.Lock(), 0.0

    def look(self) -> Library:
        with self._lock:
            if (start := time.monotonic()) >= self._next_look:
                outdated = self.library.is_outdated()
                self._next_look = start + _REST * (time.monotonic() - start)
                if outdated:
                    self.read_again()
        return self.library

    def read_again(self) -> Library:
        self.library = Library(self.library.store, self._key)
        return self.library


def _in_numbers_order(path: str) -> str:
    """So that 2 comes before 10."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), path)


def _has_changed(archive: Inventory) -> bool:
    if not archive.catalogue.id:
        return _names_in(archive.store) != archive.found.sizes.keys()
    return records_in(archive.store).keys() != archive.catalogue.listed.keys()


def _names_in(folder: Place) -> set[str]:
    return set(folder.names()) if folder.exists() else set()


def _grouped(pairs: Iterable[tuple[str, Item]]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for name, item in pairs:
        groups.setdefault(name, []).append(item)
    return groups
