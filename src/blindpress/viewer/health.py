"""What is known of each stored file's soundness. A file is called sound only once all of it has been checked."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from blindpress.archive import soundness
from blindpress.archive.soundness import Verdict, verdict_of
from blindpress.batch import Place, Stat
from blindpress.batch.place import OpenFile
from blindpress.errors import DamagedError, Error, UnreachableError, WrongKeyError
from blindpress.format.container import Index
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.owner.opening import Opener, check_floor
from blindpress.viewer.background import Job
from blindpress.viewer.library import Item, Library, Watcher

SOUND = (Verdict.WHOLE, Verdict.SHRUNK)


class Finding(NamedTuple):
    """It holds for as long as the file has this `version`, which is empty for one that is not there."""

    verdict: Verdict = Verdict.UNCHECKED
    reason: str = ""
    hint: str | None = None
    version: str = ""

    @classmethod
    def of(cls, error: Error, version: str = "") -> "Finding":
        return cls(verdict_of(error), str(error), error.hint, version)

    @property
    def is_fault(self) -> bool:
        return self.verdict not in (*SOUND, Verdict.UNCHECKED)


@dataclass(frozen=True)
class Reading:
    """An open file that is the one which the catalogue names."""

    item: Item
    file: OpenFile
    index: Index
    opener: Opener

    @property
    def edition(self) -> tuple[str, str, bytes]:
        """Differs once the file has been shrunk or changed."""
        return self.item.stored, self.file.stat.version, self.index.to_bytes()


class Health:
    def __init__(self, models: ModelCache, threads: int) -> None:
        self._models, self._threads = models, threads
        self._findings: dict[tuple[str, bytes], Finding] = {}
        self.checked_at = 0  # when a check of everything last came to its end

    def finding(self, item: Item, library: Library) -> Finding:
        """As of the last time that the file was opened or listed."""
        found = self._findings.get(_key(item), Finding())
        fault = library.faults.get(item.stored)
        return Finding.of(fault) if fault and not (found.is_fault and item.entry) else found

    @contextmanager
    def reading(self, item: Item) -> Iterator[Reading]:
        """Whatever fault shows in this block is remembered."""
        version = ""
        try:
            with soundness.open_stored(item.place, item.file) as file:
                self._expire(item, version := file.stat.version)
                soundness.confirm(file, item.file, self._models.key, content_only=True)
                index = Index.of(file)
                try:
                    check_floor(index)
                except DamagedError as error:  # What is left can still be shown.
                    self._findings[_key(item)] = Finding.of(error, version)
                yield Reading(item, file, index, self._models.opener(item.place, self._threads))
        except Error as error:
            if (found := Finding.of(error := _explained(error, item), version)).is_fault:
                self._findings[_key(item)] = found
            raise error from None

    def check_one(self, item: Item) -> None:
        self.check(item)
        self._note_damage([item])

    def check(self, item: Item, threads: int | None = None) -> None:
        """All that `verify` does to a file."""
        version = ""
        try:
            version = stat.version if (stat := item.place.stat()) else ""
            index = soundness.check(item.place, item.file, self._models.opener(item.place, threads or self._threads))
            self._findings[_key(item)] = Finding(verdict_of(index), version=version)
        except UnreachableError:
            raise
        except Error as error:
            self._findings[_key(item)] = Finding.of(_explained(error, item), version)

    def check_all(self, watcher: Watcher, job: Job[None]) -> None:
        """Goes on from where an earlier one was stopped. After one that came to its end, it starts afresh."""
        library = watcher.read_again()
        if self.checked_at:
            self._findings, self.checked_at = {key: each for key, each in self._findings.items() if each.is_fault}, 0
        for archive in library.archives:
            archive.catalogue.check_every_record()
            library.faults |= {archive.prefix + name: error for name, error in archive.catalogue.faults().items()}
        self.compare_with_store(library)
        files = [items[0] for items in library.by_stored.values()]
        left = [item for item in files if self._findings.get(_key(item), Finding()).verdict not in SOUND]
        try:
            job.each(partial(self.check, threads=1), left, max(self._threads - 1, 1))  # One is left for the page.
        finally:
            self._note_damage(files)
        self.checked_at = time.time_ns()

    def compare_with_store(self, library: Library) -> None:
        """From one listing: which files are missing, and which have changed since they were checked."""
        versions = versions_in(library.store)
        for stored, (item, *_) in library.by_stored.items():
            self._expire(item, versions.get(stored, ""))
            if stored not in versions and _key(item) not in self._findings:
                with suppress(Error), self.reading(item):
                    pass

    def summary(self, library: Library) -> tuple[Counter[Verdict], list[tuple[str, Finding]]]:
        """How many stored files have each verdict; and each fault, with its stored name."""
        found = {stored: self.finding(items[0], library) for stored, items in library.by_stored.items()}
        others = [(stored, Finding.of(error)) for stored, error in library.faults.items() if stored not in found]
        faults = [(stored, finding) for stored, finding in found.items() if finding.reason]
        return Counter(finding.verdict for finding in found.values()), others + faults

    def count_faults(self, library: Library) -> int:
        known = {stored for (stored, _), each in self._findings.copy().items() if each.is_fault}
        return len(library.faults.keys() | {n for n in known if self._has_fault(library.by_stored.get(n), library)})

    def _note_damage(self, items: list[Item]) -> None:
        """As `verify` does, so that this machine's next backup mends it."""
        from blindpress.archive.conditions import Conditions

        damaged = [item for item in items if self._findings.get(_key(item), Finding()).verdict == Verdict.DAMAGED]
        for archive in {item.archive for item in damaged if item.archive.catalogue.id}:
            conditions = Conditions.in_inventory(archive)
            for item in damaged:
                if item.file and item.archive is archive:
                    conditions.suspect(item.file)
            conditions.save()

    def _has_fault(self, items: list[Item] | None, library: Library) -> bool:
        return bool(items and self.finding(items[0], library).is_fault)

    def _expire(self, item: Item, version: str) -> None:
        if (found := self._findings.get(_key(item))) and found.version != version:
            self._findings.pop(_key(item), None)


def versions_in(store: Place) -> dict[str, str]:
    return {name: stat.version for name, stat in store.walk() if isinstance(stat, Stat)}


def _key(item: Item) -> tuple[str, bytes]:
    """With plain names, one name holds one version after another."""
    return item.stored, item.file.pin if item.file else b""


def _explained(error: Error, item: Item) -> Error:
    """By itself, damage to a file's start looks like a wrong key. A catalogue knows better."""
    if not (item.entry and item.archive.catalogue.id and item.archive.catalogue.mine):
        return error
    if isinstance(error, WrongKeyError):
        return DamagedError("its start was damaged or changed", soundness.REPAIR)
    return error
