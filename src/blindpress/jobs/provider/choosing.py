"""Shrinking only the files that an owner has listed, and copying an archive with its catalogue."""

import os
from dataclasses import replace

from blindpress.archive import names
from blindpress.archive.memory import Seen
from blindpress.batch.disk import DiskPlace
from blindpress.batch.indexes import same_bytes
from blindpress.errors import ExistsError, MissingError
from blindpress.jobs.planning import Outcome, Plan, Task


def set_apart(plan: Plan, listing: bytes) -> Plan:
    """Leave in `plan` the files that are listed, one to a line. Gives the plan that copies the others to an output."""
    listed = {os.fsdecode(line) for line in listing.removeprefix(b"\xef\xbb\xbf").splitlines() if line}
    spellings = [(task, {task.name, task.source.address}) for task in plan.tasks]
    plan.tasks = [task for task, each in spellings if each & listed]
    others = [task for task, each in spellings if not each & listed and task.destination != task.source]
    known = {name for _, each in spellings for name in each} | {outcome.task.name for outcome in plan.left_out}
    for name in sorted(listed - known):
        place, error = (
            DiskPlace(name),
            MissingError("it is listed, and is not among the inputs", "list the store again"),
        )
        plan.left_out.append(Outcome(Task(place, name, place), error=error))
    return replace(plan, tasks=[replace(task, detail=max(task.size, 1)) for task in others], left_out=[])


def prepare_copies(plan: Plan, *, dry_run: bool) -> None:
    """Refuse to mix two catalogues in one output. Where there is none yet, forget any that this machine has seen."""
    for task in plan.tasks:
        if task.name.endswith(names.record_name(names.FIRST_RECORD)) and task.destination != task.source:
            folder = task.destination.parent.parent
            if task.destination.exists():
                with task.destination.open() as there:
                    if not same_bytes([task.source.read()], there):
                        why = f"{folder} holds another archive, or this one from before a rekey"
                        raise ExistsError(why, "give -o a new folder")
            elif not dry_run and Seen.at(folder).archive:
                Seen().remember(folder)
