"""From the owner's IN... to the archives there, and to tasks for what a selection has of them."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from blindpress.archive import names
from blindpress.archive.entries import Entry
from blindpress.archive.inventory import Inventory, inventories_in
from blindpress.archive.selection import Selection
from blindpress.batch import Place
from blindpress.batch.stores import Address
from blindpress.crypto.keys import Key
from blindpress.errors import Error, UnreachableError, UsageError
from blindpress.jobs import plans
from blindpress.jobs.tasks import Failure, Plan, Task, failure

_log = logging.getLogger("blindpress")


class Folder(NamedTuple):
    """An archive among the inputs, or a folder of encrypted files that has no catalogue."""

    inventory: Inventory
    top: str  # what the names of its files start with in an output

    def place_in(self, out: Place) -> Place:
        return out.child(self.top.removesuffix("/")) if self.top else out

    def task_for(self, entry: Entry) -> Task:
        """Its label has the path and, unless that gives it, the stored name."""
        place = self.inventory.place_of(entry.file)
        path = self.top + entry.path
        if entry.file.stored == names.stored_name(entry.path):
            label = ""
        else:
            label = f"{path} ({place})" if entry.file.stored else path
        return Task(place, path, place, self.inventory.size_of(entry.file), label=label)

    def loose_task(self, stored: str) -> Task:
        """For a file that no listing has."""
        place = self.inventory.store.child(stored)
        return Task(place, self.top + stored, place, max(self.inventory.found.sizes[stored], 0))


def open_inputs(
    inputs: Sequence[Address], out: Address | None, key: Key, selection: Selection, *, any_key: bool = False
) -> tuple[Plan[Task], list[Folder]]:
    """A plan for the inputs that are single files, whose outputs are not yet named; and what the others hold."""
    files = plans.plan(inputs, out, rename=None, walk=plans.no_file)
    if selection.picks and files.tasks:
        raise UsageError(f"{files.tasks[0].source} is one file, and a selection chooses from a folder", "leave it out")
    files.tasks = [task for task in files.tasks if not selection.excludes(task.name.removesuffix(names.SUFFIX))]
    folders = []
    for place, top in files.inputs:
        try:
            folders += [Folder(each, top + each.prefix) for each in inventories_in(place, key, any_key=any_key)]
        except Error as error:
            if len(inputs) == 1 or isinstance(error, UnreachableError):
                raise
            files.left_out.append(failure(Task.about(place), error))
    for inventory, _ in folders:
        if inventory.catalogue.id and not inventory.catalogue.mine:
            said = "another key wrote the catalogue of %s, so this one can't tell that it is genuine"
            _log.info(said, inventory.store)
    return files, folders


def failures(
    inventory: Inventory, errors: Mapping[str, Error], selection: Selection | None = None
) -> Iterator[Failure]:
    """For errors by stored name."""
    waiting = {entry.file.stored: entry for entry in inventory.waiting()} if selection else {}
    for name, error in sorted(errors.items()):
        if selection is None or is_chosen(selection, inventory.prefix, name, waiting.get(name)):
            address = f"{inventory.store.address.removesuffix('/')}/{name}"  # `child` refuses a key that holds `..`.
            yield failure(Task.about(type(inventory.store)(address)), error)


def is_chosen(selection: Selection, prefix: str, stored: str, entry: Entry | None = None) -> bool:
    """Of a stored file that no listing has."""
    if stored.startswith(names.CATALOGUE):
        return True
    if entry:
        return bool(selection.of([entry], prefix))
    return not selection.excludes(prefix + stored.removesuffix(names.SUFFIX)) and not selection.picks
