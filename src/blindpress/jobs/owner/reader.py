"""Reading an archive's listing, and one of its files."""

import io
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, NamedTuple

from blindpress.archive import dates
from blindpress.archive.entries import Entry
from blindpress.archive.inventory import Inventory
from blindpress.archive.selection import Selection, unshared
from blindpress.archive.soundness import confirmed
from blindpress.batch import Place
from blindpress.batch.place import OpenFile
from blindpress.crypto.keys import Key
from blindpress.errors import Error
from blindpress.format.container import Index
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.wording import count
from blindpress.owner.opening import check_floor
from blindpress.owner.plaintext import Plaintext

_log = logging.getLogger("blindpress")


class Listing(list[Entry]):
    """In order of path."""

    def __init__(self) -> None:
        super().__init__()
        self.faults: dict[str, Error] = {}  # by address: what makes it unreliable
        self.ok = True


def correct_dates(inventory: Inventory) -> None:
    """For this command alone. The next backup or `tidy` records them."""
    inventory.suppose(dates.read_again(inventory, dates.doubtful(inventory.facts)))


def add_to_listing(
    listing: Listing, inventory: Inventory, selection: Selection, *, as_of: int | None, history: bool, alone: bool
) -> None:
    """With `alone`, a path is left out if an unselected one shares its file."""
    entries = inventory.history() if history else inventory.listing(as_of)
    chosen = selection.of(entries, inventory.prefix)
    selection.report_other_kinds(inventory.prefix + entry.path for entry in entries)
    stored = [entry for entry in chosen if not entry.file.gone] if history or as_of is not None else chosen
    if len(stored) < len(chosen) and not history:
        _log.info("pruned or lost since then, and not listed: %s", count(len(chosen) - len(stored), "path"))
    if alone and selection:
        before = len(stored)
        stored = unshared(stored, inventory.listing() if history or as_of is not None else entries)
        if len(stored) < before:
            _log.info("left out, for a file that an unselected path shares: %s", count(before - len(stored), "path"))
    listing += (below(inventory.prefix, entry) for entry in stored) if inventory.prefix else stored
    _note_faults(listing, inventory)


def below(prefix: str, entry: Entry) -> Entry:
    """As the store sees it, if its archive lies in a folder of that."""
    return entry._replace(
        path=prefix + entry.path,
        version=entry.version._replace(path=prefix + entry.version.path),
        file=entry.file._replace(stored=prefix + entry.file.stored),
        pictures=tuple(prefix + path for path in entry.pictures),
    )


def _note_faults(listing: Listing, inventory: Inventory) -> None:
    found = inventory.found
    faults = inventory.faults() if inventory.lost else inventory.catalogue.faults()
    for name, error in faults.items():
        listing.faults[f"{str(inventory.store).removesuffix('/')}/{name}"] = error
    if inventory.catalogue.id and found.waiting:
        _log.info("waiting for accept, and not listed: %s, which verify names", count(len(found.waiting), "file"))
    if found.strays:
        _log.info("unreadable or foreign: %s, which verify names", count(len(found.strays), "file"))
    if faults or (found.strays and not inventory.facts):
        listing.ok = False


class Located(NamedTuple):
    """A path, and where its file is."""

    entry: Entry
    place: Place
    archive: bytes

    @contextmanager
    def opened(self, key: Key) -> Iterator[tuple[OpenFile, Index]]:
        with confirmed(self.place, self.entry.file, key, content_only=True) as (file, index):
            yield file, index


def locate_all(inventories: list[Inventory]) -> dict[str, Located]:
    """By path."""
    located = {}
    for inventory in inventories:
        inventory.require_no_gap()
        for entry in inventory.listing():
            located[inventory.prefix + entry.path] = Located(entry, inventory.place_of(entry.file), inventory.id)
    return located


def open_restored(located: Located, models: ModelCache, threads: int) -> BinaryIO:
    """A picture is decoded at once. Any other file is read from the store as it is needed."""
    with ExitStack() as stack:
        file, index = stack.enter_context(located.opened(models.key))
        if not index.has_picture:
            index.check_size(file.stat.size)
            check_floor(index)
            return _Streamed(Plaintext(file, index, models.key), stack.pop_all())
        from blindpress.jobs.owner.restored import MarkerSubject, restored

        subject = MarkerSubject(key=located.archive or models.key.secret, file=located.entry.file.id)
        return io.BytesIO(b"".join(restored(models.opener(located.place, threads).open(file), subject).pieces))


class _Streamed(io.BufferedReader):
    def __init__(self, source: Plaintext, stored: ExitStack) -> None:
        super().__init__(source)
        self._stored = stored

    def close(self) -> None:
        super().close()
        self._stored.close()
