"""From IN... and OUT to a list of tasks, refusing what could lose a file before anything is written."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from blindpress.archive.clutter import is_clutter
from blindpress.archive.globs import Globs, report_unmatched
from blindpress.archive.names import folders_of
from blindpress.batch.place import Listing, Place, Skip, Stat
from blindpress.batch.stores import Address, locate
from blindpress.errors import Error, UsageError
from blindpress.format.header import MAGIC
from blindpress.jobs.outputs import Outputs
from blindpress.jobs.tasks import Plan, T, Task, failure

Walk = Callable[[Place, Skip | None], Listing]  # lists an input that is a folder


def every_file(folder: Place, skip: Skip | None) -> Listing:
    return folder.walk(skip)


def no_file(folder: Place, skip: Skip | None) -> Listing:
    return iter(())


def stored_files(folder: Place, skip: Skip | None) -> Listing:
    """Without what other programs have left in a store. An encrypted file is never that, whatever its name."""
    for name, stat in folder.walk(skip):
        if not is_clutter(name) or (isinstance(stat, Stat) and _is_encrypted(folder, name)):
            yield name, stat


def plan(
    inputs: Sequence[Address],
    out: Address | None = None,
    *,
    rename: Callable[[str], str] | None = str,
    exclude: Iterable[str] = (),
    ignore: Iterable[str] = (),
    protect: Iterable[Address] = (),
    in_place: bool = False,
    walk: Walk = every_file,
) -> Plan[Task]:
    """A task for each input that is a file, and for each file that `walk` finds in one that is a folder.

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
    planned = Plan[Task](several=len(roots) > 1 or bool(folders), in_place=in_place)
    planned.folder = target and _as_folder(target, folders, planned.several)
    planned.inputs = [(folder, f"{folder.name}/" if len(roots) > 1 else "") for folder in folders]
    exclude = list(exclude)
    exclusions = Globs([*exclude, *ignore])
    for source, name, stat in _sources(roots, exclusions.match if exclusions else None, walk):
        if isinstance(stat, Error):
            planned.left_out.append(failure(Task.about(source, name), stat))
        else:
            planned.tasks.append(_task(source, name, target or source, stat))
    planned.unmatched = exclusions.unmatched
    report_unmatched("--exclude", [glob for glob in planned.unmatched if glob in exclude], refuse=in_place)
    if target is None:  # A file may be named twice. In place, a link must not lead to it again either.
        once = {task.source.resolved() if in_place else task.source: task for task in planned.tasks}
        planned.tasks = list(once.values())
    elif rename or not planned.folder:
        name_outputs(planned, rename or str, protect)
    elif len(roots) > 1:
        _refuse_equal_names(planned.tasks)
    return planned


def name_outputs(
    planned: Plan[T], rename: Callable[[str], str], protect: Iterable[Address] = (), *, may_collide: bool = False
) -> None:
    """Give each task its place in the output folder, if there is one, and refuse any that could lose a file."""
    if planned.folder:
        named = []
        for task in planned.tasks:
            try:
                named.append(replace(task, destination=planned.folder.child(rename(task.name))))
            except Error as error:
                planned.left_out.append(failure(replace(task, destination=task.source), error))
        planned.tasks = named
    if not may_collide:
        _refuse_collisions(planned.tasks)
    _refuse_overwriting_inputs(planned.tasks, map(locate, protect))


def names_one_file(inputs: Sequence[Address], out: Address) -> bool:
    """Whether `out` is the output file itself, and not a folder."""
    if len(inputs) != 1:
        return False
    stat = _look_at(locate(inputs[0]))
    return _as_folder(locate(out), [], several=isinstance(stat, Stat) and stat.folder) is None


def _task(source: Place, name: str, destination: Place, stat: Stat) -> Task:
    return Task(
        source=source,
        name=name,
        destination=destination,
        size=stat.size,
        modified_ns=stat.modified_ns,
        fingerprint=stat.fingerprint,
        placeholder=stat.placeholder,
    )


def _is_encrypted(folder: Place, name: str) -> bool:
    try:
        return folder.child(name).read(0, len(MAGIC)) == MAGIC
    except Error:
        return False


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
    roots: list[tuple[Place, Stat | Error]], skip: Skip | None, walk: Walk
) -> Iterator[tuple[Place, str, Stat | Error]]:
    for root, stat in roots:
        if isinstance(stat, Stat) and stat.folder:
            prefix = f"{root.name}/" if len(roots) > 1 else ""
            yield from _sources_in(root, prefix, skip, walk)
        elif not (skip and skip(root.name)):
            yield root, root.name, stat


def _sources_in(root: Place, prefix: str, skip: Skip | None, walk: Walk) -> Iterator[tuple[Place, str, Stat | Error]]:
    try:
        for name, found in walk(root, skip):
            if skip and skip(name):
                continue
            try:
                yield root.child(name), prefix + name, found
            except Error as error:  # A bucket's keys may hold anything, even `..`.
                yield root, prefix + name, error
    except Error as error:
        yield root, root.name, error


def _refuse_equal_names(tasks: list[Task]) -> None:
    named: dict[str, Task] = {}
    for task in tasks:
        first = named.setdefault(task.name, task)
        if first is not task:
            raise _collision(replace(first, destination=first.destination.child(first.name)), task)


def _refuse_collisions(tasks: Sequence[Task]) -> None:
    outputs: Outputs[Task] = Outputs()
    for task in tasks:
        first = outputs.reserve(task.destination, task)
        if first:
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


def _refuse_overwriting_inputs(tasks: Sequence[Task], protected: Iterable[Place]) -> None:
    inputs = {place.identity(): place for place in (*protected, *(task.source for task in tasks))}
    for task in tasks:
        place = inputs.get(task.destination.identity())
        if place:
            raise UsageError(f"the output {task.destination} would replace the input {place}", "give -o another name")
