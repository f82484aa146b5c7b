"""From the owner's IN... to the archives there, and to tasks for what a selection has of them."""

import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from blindpress.archive import names
from blindpress.archive.listing import Entry
from blindpress.archive.reading import Archive, archives_in
from blindpress.archive.selection import Selection
from blindpress.batch import Place
from blindpress.batch.stores import Address
from blindpress.crypto.keys import Key
from blindpress.errors import Error, UnreachableError, UsageError
from blindpress.jobs import Outcome, Plan, Task, plan
from blindpress.jobs.owner.decrypting import ListedFile
from blindpress.jobs.wording import count

Input = tuple[Archive, str]  # and what the names of its files start with in an output
_log = logging.getLogger("blindpress")


def open_inputs(
    inputs: Sequence[Address], out: Address | None, key: Key, selection: Selection, *, any_key: bool = False
) -> tuple[Plan, list[Input]]:
    """A plan for the inputs that are single files, whose outputs are not yet named; and the archives in the others."""
    planned, archives = plan(inputs, out, rename=None, walk=False), list[Input]()
    if selection.picks and planned.tasks:
        raise UsageError(
            f"{planned.tasks[0].source} is one file, and a selection chooses from a folder", "leave it out"
        )
    planned.tasks = [task for task in planned.tasks if not selection.excludes(task.name.removesuffix(names.SUFFIX))]
    for folder, top in planned.inputs:
        try:
            archives += [(archive, top + archive.prefix) for archive in archives_in(folder, key, any_key=any_key)]
        except Error as error:
            if len(inputs) == 1 or isinstance(error, UnreachableError):
                raise
            planned.left_out.append(Outcome(about(folder), error=error))
    for archive, _ in archives:
        if archive.catalogue.id and not archive.catalogue.mine:
            _log.info("another key wrote the catalogue of %s, so this one can't tell that it is genuine", archive.store)
    return planned, archives


def about(place: Place) -> Task:
    """For an outcome that is no work on a file."""
    return Task(place, place.name, place)


def failures(archive: Archive, errors: Mapping[str, Error], selection: Selection | None = None) -> Iterator[Outcome]:
    """For errors by stored name."""
    waiting = {entry.file.stored: entry for entry in archive.waiting()} if selection else {}
    for name, error in sorted(errors.items()):
        if selection is None or _is_chosen(selection, archive.prefix, name, waiting.get(name)):
            place = type(archive.store)(f"{archive.store.address.removesuffix('/')}/{name}")  # A key may hold `..`.
            yield Outcome(about(place), error=error)


def _is_chosen(selection: Selection, prefix: str, name: str, entry: Entry | None) -> bool:
    if name.startswith(names.CATALOGUE):
        return True
    if entry:
        return bool(selection.of([entry], prefix))
    return not (selection.excludes(prefix + name.removesuffix(names.SUFFIX)) or selection.picks)


def task_for(archive: Archive, top: str, entry: Entry) -> Task:
    """Its label has the path and, unless that gives it, the stored name."""
    place, path, stored = archive.place_of(entry.file), top + entry.path, entry.file.stored
    label = "" if stored == names.stored_name(entry.path) else f"{path} ({place})" if stored else path
    return Task(place, path, place, max(archive.found.sizes.get(stored, 0), 0), label=label)


def loose_task(archive: Archive, top: str, stored: str) -> Task:
    place = archive.store.child(stored)
    return Task(place, top + stored, place, max(archive.found.sizes[stored], 0))


def plan_restore(planned: Plan, source: Input, selection: Selection, as_of: int | None, salvage: bool) -> None:
    """Add an archive's part of `decrypt` to the plan."""
    archive, top = source
    catalogue, found = archive.catalogue, archive.found
    if not salvage:
        archive.require_no_gap("; or give --salvage, to restore that")
    entries = selection.of(archive.listing(as_of), archive.prefix)
    taken = defaultdict(set)
    for entry in entries:
        stem, extension = posixpath.splitext(entry.path)
        taken[stem].add(extension.lower())
    for entry in entries:
        listed = ListedFile(entry.file, archive.id, entry.version.modified, frozenset(taken.get(entry.path, ())))
        planned.tasks.append(replace(task_for(archive, top, entry), detail=listed))
        if entry.conflict:
            _log.warning("%s has two versions at once: the other is restored as %s", entry.version.path, entry.path)
    if catalogue.id:
        planned.left_out += failures(archive, catalogue.faults() | archive.uninvited() | found.strays, selection)
        if found.left:
            _log.info(
                "%s came from a run that was stopped or is under way, and is in no record",
                count(len(found.left), "file"),
            )
        return
    for name, error in found.strays.items():  # Each may yet be previewed or salvaged.
        if _is_chosen(selection, archive.prefix, name, None):
            try:
                planned.tasks.append(loose_task(archive, top, name))
            except Error:
                planned.left_out += failures(archive, {name: error})
    if not entries and catalogue.replaced:
        planned.left_out += failures(archive, catalogue.faults())
    elif archive.lost or catalogue.replaced:
        _log.warning(
            "the catalogue of %s is missing, so files get their first names, and some may be missing or old: "
            "accept rebuilds it",
            archive.store,
        )
    if uninvited := len(archive.uninvited()):
        _log.info(
            "not made by you: %s in %s. Anyone with your public key can make one",
            count(uninvited, "file"),
            archive.store,
        )
