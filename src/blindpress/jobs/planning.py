"""From IN... and OUT to a list of tasks, refusing what could lose a file before anything is written."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from blindpress.archive.globs import Globs, folders_of, report_unmatched
from blindpress.batch.place import Place, Skip, Stat
from blindpress.batch.stores import Address, locate
from blindpress.errors import Error, UsageError
from blindpress.jobs.claims import Claims


@dataclass(frozen=True, slots=True)
class Task:
    source: Place
    name: str  # the source's name as OUT mirrors it, with / between its parts
    destination: Place  # the source itself when there is no OUT
    size: int = 0
    modified_ns: int = 0
    detail: Any = None  # whatever else the work needs to know of this one file
    label: str = ""  # what messages call it, where the source's address would tell the user nothing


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
    inputs: list[tuple[Place, str]] = field(default_factory=list)  # the folders, each with what its names start with

    def __len__(self) -> int:
        return len(self.tasks) + len(self.left_out)


def plan(
    inputs: Sequence[Address],
    out: Address | None = None,
    *,
    rename: Callable[[str], str] | None = str,
    exclude: Iterable[str] = (),
    ignore: Iterable[str] = (),
    protect: Iterable[Address] = (),
    in_place: bool = False,
    walk: bool = True,
) -> Plan:
    """A task for each file under `inputs` or, without `walk`, for each that is itself an input.

    `rename` gives the relative name in `out` for a source's; with None, the caller will name the outputs in a folder.
    A glob in `exclude` leaves out each file or folder whose name, or whose path below its input, it matches. One that
    matches nothing is logged or, `in_place`, refused; one in `ignore` need not match. No output may be an input or
    one of `protect`.
    """
    if not inputs:
        raise UsageError("no input was given", "give a file, a folder or a URL")
    roots = [(root, _look_at(root)) for root in map(locate, inputs)]
    folders = [root for root, stat in roots if isinstance(stat, Stat) and stat.folder]
    target = None if out is None else locate(out)
    several = len(roots) > 1 or bool(folders)
    planned = Plan(folder=target and _as_folder(target, folders, several), several=several, in_place=in_place)
    planned.inputs = [(folder, f"{folder.name}/" if len(roots) > 1 else "") for folder in folders]
    exclusions = Globs([*(exclude := list(exclude)), *ignore])
    for source, name, stat in _sources(roots, exclusions.match if exclusions else None, walk):
        if isinstance(stat, Error):
            planned.left_out.append(Outcome(Task(source, name, source), error=stat))
        else:
            planned.tasks.append(Task(source, name, target or source, stat.size, stat.modified_ns))
    planned.unmatched = exclusions.unmatched
    report_unmatched("--exclude", [glob for glob in planned.unmatched if glob in exclude], refuse=in_place)
    if target is None:  # A file may be named twice. In place, a link must not lead to it again either.
        planned.tasks = list({t.source.resolved() if in_place else t.source: t for t in planned.tasks}.values())
    elif rename or not planned.folder:
        name_outputs(planned, rename or str, protect)
    else:
        _refuse_equal_names(planned.tasks)
    return planned


def name_outputs(
    planned: Plan, rename: Callable[[str], str], protect: Iterable[Address] = (), *, may_collide: bool = False
) -> None:
    """Give each task its place in the output folder, if there is one, and refuse any that could lose a file."""
    if planned.folder:
        tasks, planned.tasks = planned.tasks, []
        for task in tasks:
            try:
                planned.tasks.append(replace(task, destination=planned.folder.child(rename(task.name))))
            except Error as error:
                planned.left_out.append(Outcome(replace(task, destination=task.source), error=error))
    if not may_collide:
        _refuse_collisions(planned.tasks)
    _refuse_overwriting_inputs(planned.tasks, map(locate, protect))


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


def _sources(
    roots: list[tuple[Place, Stat | Error]], skip: Skip | None, walk: bool
) -> Iterator[tuple[Place, str, Stat | Error]]:
    for root, stat in roots:
        if isinstance(stat, Error) or not stat.folder:
            if not (skip and skip(root.name)):
                yield root, root.name, stat
            continue
        prefix = f"{root.name}/" if len(roots) > 1 else ""
        try:
            for name, found in root.walk(skip) if walk else ():
                if not (skip and skip(name)):
                    try:
                        yield root.child(name), prefix + name, found
                    except Error as error:  # A bucket's keys may hold anything, even `..`.
                        yield root, prefix + name, error
        except Error as error:
            yield root, root.name, error


def _refuse_equal_names(tasks: list[Task]) -> None:
    named: dict[str, Task] = {}
    for task in tasks:
        if (first := named.setdefault(task.name, task)) is not task:
            raise _collision(replace(first, destination=first.destination.child(first.name)), task)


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
