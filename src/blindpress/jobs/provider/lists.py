"""Shrinking only the files that an owner has listed, and copying an archive with its catalogue."""

import codecs
import re
from dataclasses import replace

from blindpress.archive import names
from blindpress.archive.memory import Seen
from blindpress.batch.disk import DiskPlace
from blindpress.batch.indexes import same_bytes
from blindpress.errors import ExistsError, MissingError
from blindpress.jobs.tasks import Plan, Task, failure
from blindpress.system import decode_name


def set_apart(plan: Plan[Task], listing: bytes) -> Plan[Task]:
    """Leave in `plan` the files that are listed, one to a line. Gives the plan that copies the others to an output."""
    known = {outcome.task.name for outcome in plan.left_out}
    known.update(spelling for task in plan.tasks for spelling in _spellings(task))
    is_from_powershell = listing.startswith(codecs.BOM_UTF16_LE)
    text = listing.decode("utf-16", "replace") if is_from_powershell else decode_name(listing).removeprefix("\ufeff")
    lines = re.split(r"[\r\n]", text)
    # Spaces around a name are an editor's, unless a file really has them.
    listed = {line if line in known else line.strip() for line in lines} - {""}
    for name in sorted(listed - known):
        error = MissingError("it is listed, and is not among the inputs", "list the store again")
        plan.left_out.append(failure(Task.about(DiskPlace(name), name), error))
    others = [task for task in plan.tasks if listed.isdisjoint(_spellings(task)) and task.destination != task.source]
    plan.tasks = [task for task in plan.tasks if not listed.isdisjoint(_spellings(task))]
    return replace(plan, tasks=others, left_out=[])


def prepare_copies(plan: Plan[Task], *, dry_run: bool) -> None:
    """Refuse to mix two catalogues in one output. Where there is none yet, forget any that this machine has seen."""
    for task in plan.tasks:
        if not task.name.endswith(names.record_name(names.FIRST_RECORD)) or task.destination == task.source:
            continue
        folder = task.destination.parent.parent
        if task.destination.exists():
            with task.destination.open() as there:
                if not same_bytes([task.source.read()], there):
                    why = f"{folder} holds another archive, or this one from before a rekey"
                    raise ExistsError(why, "give -o a new folder")
        elif not dry_run and Seen.at(folder).archive:
            Seen().remember(folder)


def _spellings(task: Task) -> tuple[str, str]:
    return task.name, task.source.address
