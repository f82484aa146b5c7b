"""From IN... and OUT to a list of tasks, refusing what could lose a file before anything is written."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from blindpress.batch.place import Place, Skip, Stat
from blindpress.batch.stores import Address, locate
from blindpress.errors import Error, UsageError
from blindpress.jobs.claims import Claims
from blindpress.jobs.exclusions import Exclusions, folders_of

_MATCHED_AGAINST = "a glob is matched against the name of each file and folder, and against its path below the input"
_log = logging.getLogger("blindpress.batch")


@dataclass(frozen=True, slots=True)
class Task:
    source: Place
    name: str  # the source's name as OUT mirrors it, with / between its parts
    destination: Place  # the source itself when there is no OUT
    size: int = 0
    modified_ns: int = 0
    detail: Any = None  # whatever else the work needs to know of this one file


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of a task. With an error it failed, even if something was written."""

    task: Task
    bytes_out: int = 0
    notices: tuple[str, ...] = ()
    skipped: bool = False
    error: Error | None = None
    written: Place | None = None  # when that is not the task's destination
    value: Any = None  # whatever else the work found out
    common_notices: tuple[str, ...] = ()  # those that many files may share, and that are said once, with a count

    @property
    def status(self) -> str:
        return "failed" if self.error else "skipped" if self.skipped else "done"

    @property
    def bytes_in(self) -> int:
        return self.task.size

    @property
    def destination(self) -> Place:
        return self.written or self.task.destination


@dataclass
class Plan:
    tasks: list[Task] = field(default_factory=list)
    left_out: list[Outcome] = field(default_factory=list)  # what can't be read, each with its error
    folder: Place | None = None  # OUT, when it is a folder
    several: bool = False  # false when the input is one file
    in_place: bool = False  # whether the work will replace its sources
    unmatched: list[str] = field(default_factory=list)  # the globs that left nothing out

    def __len__(self) -> int:
        return len(self.tasks) + len(self.left_out)


def plan(
    inputs: Sequence[Address],
    out: Address | None = None,
    *,
    rename: Callable[[str], str] = str,
    exclude: Iterable[str] = (),
    ignore: Iterable[str] = (),
    protect: Iterable[Address] = (),
    in_place: bool = False,
) -> Plan:
    """A task for each file under `inputs`.

    `rename` gives the relative name in `out` for a source's. A glob in `exclude` leaves out each file or folder
    whose name, or whose path below its input, it matches. One that matches nothing is logged or, `in_place`, refused;
    one in `ignore` need not match. No output may be an input or one of `protect`.
    """
    if not inputs:
        raise UsageError("no input was given", "give a file, a folder or a URL")
    roots = [(root, _look_at(root)) for root in map(locate, inputs)]
    folders = [root for root, stat in roots if isinstance(stat, Stat) and stat.folder]
    target = None if out is None else locate(out)
    several = len(roots) > 1 or bool(folders)
    planned = Plan(folder=target and _as_folder(target, folders, several), several=several, in_place=in_place)
    exclusions = Exclusions([*(exclude := list(exclude)), *ignore])
    for source, name, stat in _sources(roots, exclusions.match if exclusions.unmatched else None):
        try:
            if isinstance(stat, Error):
                raise stat
            destination = planned.folder.child(rename(name)) if planned.folder else target or source
            planned.tasks.append(Task(source, name, destination, stat.size, stat.modified_ns))
        except Error as error:
            planned.left_out.append(Outcome(Task(source, name, source), error=error))
    planned.unmatched = exclusions.unmatched
    _report_unmatched([glob for glob in planned.unmatched if glob in exclude], in_place)
    if target is None:  # A file may be named twice. In place, a link must not lead to it again either.
        planned.tasks = list({t.source.resolved() if in_place else t.source: t for t in planned.tasks}.values())
    else:
        _refuse_collisions(planned.tasks)
        _refuse_overwriting_inputs(planned.tasks, map(locate, protect))
    return planned


def _look_at(root: Place) -> Stat | Error:
    try:
        return root.stat() or root.failure("read", FileNotFoundError())
    except Error as error:
        return error


def _as_folder(out: Place, folders: list[Place], several: bool) -> Place | None:
    """`out`, unless it names the one output file."""
    stat = out.stat()
    if not (several or out.address.endswith("/") or (stat and stat.folder)):
        return None
    if stat and not stat.folder:
        raise UsageError(f"{out} is a file, and the output must be a folder", "give -o a folder")
    for folder in folders:
        if folder.holds(out):
            raise UsageError(f"the output {out} is inside the input {folder}", "give -o a folder outside it")
    return out


def _report_unmatched(globs: list[str], in_place: bool) -> None:
    for glob in globs:
        if in_place:  # What it was meant to spare would be changed for good.
            raise UsageError(f"--exclude {glob!r} matches nothing", _MATCHED_AGAINST)
        _log.warning("--exclude %r matches nothing: %s", glob, _MATCHED_AGAINST)


def _sources(roots: list[tuple[Place, Stat | Error]], skip: Skip | None) -> Iterator[tuple[Place, str, Stat | Error]]:
    for root, stat in roots:
        if isinstance(stat, Error) or not stat.folder:
            if not (skip and skip(root.name)):
                yield root, root.name, stat
            continue
        prefix = f"{root.name}/" if len(roots) > 1 else ""
        try:
            for name, found in root.walk(skip):
                if not (skip and skip(name)):
                    try:
                        yield root.child(name), prefix + name, found
                    except Error as error:  # A bucket's keys may hold anything, even `..`.
                        yield root, prefix + name, error
        except Error as error:
            yield root, root.name, error


def _refuse_collisions(tasks: list[Task]) -> None:
    claims: Claims[Task] = Claims()
    for task in tasks:
        if first := claims.claim(task.destination, task):
            raise _collision(first, task)
    writers = {task.destination.address: task for task in tasks}
    for task in tasks:
        for folder in folders_of(task.destination.address):
            if folder in writers:
                raise _collision(writers[folder], task)


def _collision(first: Task, second: Task) -> UsageError:
    return UsageError(
        f"{first.source} and {second.source} would both be written to {first.destination}",
        "give them in separate runs, each with its own -o",
    )


def _refuse_overwriting_inputs(tasks: list[Task], protected: Iterable[Place]) -> None:
    inputs = {place.identity(): place for place in (*protected, *(task.source for task in tasks))}
    for task in tasks:
        if place := inputs.get(task.destination.identity()):
            raise UsageError(f"the output {task.destination} would replace the input {place}", "give -o another name")
