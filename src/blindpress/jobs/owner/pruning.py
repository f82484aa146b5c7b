"""Deleting the files that no recent listing needs. docs/format/archive.md says why that is safe beside a writer."""

import time
from dataclasses import dataclass

from blindpress.archive.facts import Facts, File, PruneState
from blindpress.archive.found import inspect
from blindpress.archive.identity import pin_of
from blindpress.archive.reading import Archive
from blindpress.batch.place import OpenFile
from blindpress.crypto.keys import Key
from blindpress.errors import DamagedError, Error, MissingError, WrongKeyError
from blindpress.format.container import Index
from blindpress.jobs import Outcome, Plan, Task

_ORIGINAL = "it is a whole original, and what took its place was edited from a shrunk restore of it"


def unneeded(facts: Facts, since: int) -> list[File]:
    """The files that are in no listing from that time on, and that no run is about to use."""
    needed = {version.file for version in facts.versions.values() if not 0 < version.ended <= since}
    needed |= facts.claimed(time.time_ns())
    return [file for file in facts.files.values() if file.id not in needed and not file.gone]


def plan_pruning(archive: Archive, age: int, *, force: bool, dry_run: bool) -> Plan:
    """The files to delete. Unless it is a dry run, the catalogue says that they have gone when this returns."""
    catalogue, since, planned = archive.catalogue, time.time_ns() - age, Plan(several=True)
    archive.require_owner()
    archive.require_no_gap()
    if dry_run:
        archive.facts.claims |= {(each.file.id, time.time_ns()): False for each in archive.found.left}
    else:
        archive.adopt()
    paths = {version.file: version.path for version in sorted(archive.facts.versions.values(), key=lambda v: v.ended)}
    originals = set() if force else {file.restored_from for file in archive.facts.files.values()}
    doomed = []
    for file in unneeded(archive.facts, since):
        if file.id in originals and archive.found.sizes.get(file.stored) and _is_whole(archive, file):
            error = Error(_ORIGINAL, "restore it with decrypt --as-of; or give --force to delete it")
            planned.left_out.append(Outcome(_task(archive, file, paths), error=error))
        elif not file.stored.startswith(tuple(archive.found.nested)):
            doomed.append(file)
    if doomed and not dry_run:
        catalogue.append(Facts().add(*(file._replace(stage=PruneState.ANNOUNCED) for file in doomed)))
        catalogue.catch_up()
        archive.require_no_gap()
        announced = {file.id for file in doomed}
        doomed = [file for file in unneeded(catalogue.facts, since) if file.id in announced]
        catalogue.append(Facts().add(*(file._replace(stage=PruneState.DELETED) for file in doomed)))
    there = (file for file in doomed + archive.found.pruned if file.stored in archive.found.sizes)
    planned.tasks = [_task(archive, file, paths) for file in there]
    return planned


def _task(archive: Archive, file: File, paths: dict[bytes, str]) -> Task:
    place, path = archive.place_of(file), paths.get(file.id, "a replaced copy")
    return Task(place, path, place, archive.found.sizes.get(file.stored, 0), detail=file, label=f"{path} ({place})")


def _is_whole(archive: Archive, file: File) -> bool:
    try:
        with archive.place_of(file).open() as stored:
            return Index.read(stored).whole
    except DamagedError:
        return False


@dataclass(frozen=True)
class Deleting:
    key: Key
    dry_run: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        kept = Outcome(task, skipped=True)
        try:
            with task.source.open() as file:
                if self._is_another(file, task.detail):
                    return kept
            if not self.dry_run:
                task.source.delete(file.stat.version)
        except MissingError:
            return kept
        retained = ("a hard link or the bucket's history keeps its bytes",) * file.stat.retained
        return Outcome(task, common_notices=retained)

    def _is_another(self, file: OpenFile, doomed: File) -> bool:
        """A plain name may have just been given to a new version, and a provider may have swapped two files."""
        try:
            if pin_of(Index.read(file).header) == doomed.pin:
                return False
        except DamagedError:
            return False
        try:
            return inspect(file, doomed.stored, self.key).file.id != doomed.id
        except (DamagedError, WrongKeyError):
            return True
