"""Encrypting a file, and adding to a folder only what it lacks."""

import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace

from blindpress.archive.comparing import is_copy_of
from blindpress.archive.names import SUFFIX, source_name, stored_name
from blindpress.archive.shelf import Shelf
from blindpress.batch import Outcome, Place, Plan, Task
from blindpress.batch.guard import refuse_key_or_model
from blindpress.errors import Error, ExistsError, UsageError
from blindpress.format.container import Index
from blindpress.format.header import Header
from blindpress.owner.encrypt import Settings, encrypt_file
from blindpress.owner.keys import Key
from blindpress.owner.opening import read_preamble
from blindpress.owner.stored import changed_while_read
from blindpress.parallel import in_threads


@dataclass(frozen=True)
class Encrypting:
    settings: Settings
    shelf: Shelf | None  # None when there is no key to look into earlier copies with
    into_folder: bool
    force: bool = False
    update: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        replacing = task.destination.exists() and (self.into_folder or self.force or self.update)
        if replacing:
            refuse_key_or_model(task.destination)
            if kept := self._keep(task, threads):
                return kept
        before = task.source.stat()
        with task.source.open() as file, task.destination.create(overwrite=replacing) as out:
            pieces, whole_because = encrypt_file(file, self.settings, task.modified_ns, _sealed_name(task), threads)
            size = sum(map(out.write, pieces))
            if task.source.stat() != before:
                raise changed_while_read()
        return Outcome(task, size, (f"stored whole: {whole_because}",) if whole_because else ())

    def _keep(self, task: Task, threads: int) -> Outcome | None:
        """Why the earlier copy stays, or None if it is to be replaced."""
        if self.force and not self.into_folder:
            return None
        try:
            with task.destination.open() as copy:
                index = Index.of(copy)
            unchanged = self._unchanged(task, threads)
        except Error as error:
            if self.force:
                return None
            raise ExistsError(f"{task.destination} exists, but {error}", "give --force to replace it") from None
        if not unchanged:
            if self.force or self.update:
                return None
            raise ExistsError(
                f"conflict: it differs in time or content from the source of {task.destination}",
                "give --update to replace that copy, or another output to keep both",
            )
        if not self.force:
            return Outcome(task, notices=tuple(self._unmet(index.header)), skipped=True)
        notice = "its copy was shrunk, and is kept: delete that to store it whole again"
        return None if index.whole else Outcome(task, notices=(notice,), skipped=True)

    def _unmet(self, kept: Header) -> Iterator[str]:
        """What this run asks for, and an earlier copy is seen to lack."""
        readers = self.settings.readers
        if self.settings.floor not in (None, kept.floor):
            yield "its copy keeps another floor: --force changes that of a whole copy"
        if len(kept.slots) < len(readers.recipients) + (readers.owner is not None):
            yield "its copy has fewer recipients: rekey adds them"

    def _unchanged(self, task: Task, threads: int) -> bool:
        if self.shelf is None:
            return self._looks_unchanged(task, threads)
        with task.destination.open() as copy:
            sealed = read_preamble(copy, self.shelf.key)
            if sealed.size != task.size or sealed.time == task.modified_ns:
                return sealed.size == task.size
            opened = self.shelf.opener(task.destination, threads).open(copy)  # Copying a file may change only its time.
            with task.source.open() as source:
                return opened.index.whole and is_copy_of(opened, source)

    def _looks_unchanged(self, task: Task, threads: int) -> bool:
        """By what is public. Times alone would pass a second card's older IMG_0001.JPG for the first's."""
        if (stat := task.destination.stat()) is None or task.modified_ns > stat.modified_ns:
            return False
        with task.destination.open() as copy, task.source.open() as file:
            kept = Index.of(copy)
            pieces, _ = encrypt_file(file, self.settings, task.modified_ns, _sealed_name(task), threads)
            fresh = Index.parse(next(iter(pieces))).keeping(len(kept.marks))
        return (kept.header.shape, kept.marks, kept.lengths) == (fresh.header.shape, fresh.marks, fresh.lengths)


def _sealed_name(task: Task) -> bytes:
    """The task's detail is its path when that is hidden. A name that the stored one gives need not be sealed."""
    return os.fsencode(
        task.detail or ("" if source_name(task.destination.name) == task.source.name else task.source.name)
    )


def leave_out_key(plan: Plan, key: Place) -> None:
    """A copy of the key under itself would pass for a backup, and deleting the sources would then lose every file."""
    itself = key.identity()
    for task in [task for task in plan.tasks if task.source.identity() == itself]:
        plan.tasks.remove(task)
        error = Error("it is the key, and nothing could open its copy", "move it out of what you encrypt, and keep it")
        plan.left_out.append(Outcome(task, error=error))


def hide_names(plan: Plan, key: Key | None, threads: int | None) -> None:
    """Give each task a random name at the top of the folder, or the one that an earlier run gave it."""
    if plan.folder is None:
        raise UsageError("--hide-names needs an output folder", "end the output's name with /")
    folder = plan.folder
    listing = folder.walk(lambda name: "/" in name) if folder.exists() else iter(())
    earlier = [folder.child(name) for name, _ in listing if name.endswith(SUFFIX) and "/" not in name]
    if earlier and key is None:
        raise UsageError(f"only a key can tell what {folder} holds already", "give -k, or an empty folder")

    def sealed_name(place: Place) -> str:
        try:
            with place.open() as file:
                return os.fsdecode(read_preamble(file, key).name) if key else ""
        except Error:  # Another owner's, or damaged: its source, if it is among ours, gets a new copy.
            return ""

    known = dict(zip(in_threads(sealed_name, earlier, threads), earlier, strict=True))
    plan.tasks = [
        replace(
            task, destination=known.get(task.name) or folder.child(stored_name(secrets.token_hex(16))), detail=task.name
        )
        for task in plan.tasks
    ]
    secrets.SystemRandom().shuffle(plan.tasks)  # The order of writing would show the order of the names.
