"""What a backup's inputs hold."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from blindpress.archive import clutter
from blindpress.archive.globs import Globs
from blindpress.archive.names import folders_of
from blindpress.batch import Place, Stat
from blindpress.batch.disk import DiskPlace
from blindpress.batch.place import Listing, Skip
from blindpress.batch.stores import Address
from blindpress.errors import Error, MissingError
from blindpress.jobs import plans
from blindpress.jobs.tasks import Failure, Plan, Task, failure


class EvictedError(MissingError):
    """A sync tool has taken a file off this disk, and left a stub. It has not been deleted."""


@dataclass
class Input:
    """A folder that was given, or the files that were given from one folder."""

    root: Place  # the folder in which its names start
    folder: Place | None = None  # None for files
    prefix: str = ""  # what its names start with
    tasks: list[Task] = field(default_factory=list)

    def holds(self, task: Task) -> bool:
        """Two folders may have one name, so the name alone doesn't tell."""
        if self.folder is None or not task.name.startswith(self.prefix):
            return False
        return self.folder.child(task.name.removeprefix(self.prefix)) == task.source


@dataclass
class Sources:
    plan: Plan[Task]
    inputs: list[Input]
    evicted: list[Failure]
    clutter: int  # how many files and folders were left out as that
    exclusions: Globs

    def __post_init__(self) -> None:
        self.names = {task.name for task in self.plan.tasks}
        self._unreadable = {outcome.task.name for outcome in (*self.plan.left_out, *self.evicted)}
        self._unlisted = {outcome.task.source for outcome in self.plan.left_out}

    def leave_out(self, failures: list[Failure]) -> None:
        """These are there, and can't be stored."""
        self.plan.left_out += failures
        names = {outcome.task.name for outcome in failures}
        for each in self.inputs if names else ():
            each.tasks = [task for task in each.tasks if task.name not in names]

    def lacks(self, source: Input, name: str) -> bool:
        """Whether this run would have seen a file of this name, had it been there."""
        if name in self.names or not name.startswith(source.prefix):
            return False
        if source.folder is None or source.folder in self._unlisted:
            return False
        if name in self._unreadable or not self._unreadable.isdisjoint(folders_of(name)):
            return False
        below = name.removeprefix(source.prefix)
        return not self.exclusions.match(below) and not _is_system_path(below)


def find_sources(
    inputs: Sequence[Address], store: Place, *, exclude: Sequence[str], ignore: Sequence[str], key_file: Place | None
) -> Sources:
    """A glob in `exclude` that matches nothing gets a notice, and one in `ignore` doesn't."""
    walker = Walker()
    plan = plans.plan(inputs, folder_at(store), rename=None, exclude=exclude, ignore=ignore, walk=walker)
    if key_file:
        leave_out_key(plan, key_file)
    evicted = [outcome for outcome in plan.left_out if isinstance(outcome.error, EvictedError)]
    plan.left_out = [outcome for outcome in plan.left_out if not isinstance(outcome.error, EvictedError)]
    return Sources(plan, _by_input(plan), evicted, walker.clutter, Globs([*exclude, *ignore]))


def folder_at(store: Place) -> Place:
    """So that it is taken for a folder, though it doesn't exist yet and the input is one file."""
    return type(store)(f"{store.address.removesuffix('/')}/")


def leave_out_key(plan: Plan[Task], key: Place) -> None:
    """A copy of the key under itself would pass for a backup, and deleting the sources would then lose every file."""
    itself = key.identity()
    stat = key.stat()
    for task in [task for task in plan.tasks if stat and task.size == stat.size and task.source.identity() == itself]:
        plan.tasks.remove(task)
        error = Error("it is the key, and nothing could open its copy", "move it out of what you encrypt, and keep it")
        plan.left_out.append(failure(task, error))


def is_mount_point(folder: Place) -> bool:
    return isinstance(folder, DiskPlace) and os.path.ismount(folder.address)


class Walker:
    """Lists a user's folder, without what only an operating system or a NAS made."""

    def __init__(self) -> None:
        self.clutter = 0

    def __call__(self, folder: Place, skip: Skip | None) -> Listing:
        left_out = set()

        def is_unwanted(name: str) -> bool:
            if skip and skip(name):
                return True
            if clutter.is_system_name(name.rpartition("/")[2]) or (not on_a_disk and _is_system_path(name)):
                left_out.add(name)
                return True
            return False

        on_a_disk = isinstance(folder, DiskPlace)  # Its walk never enters what is skipped. A bucket has no folders.
        for name, stat in folder.walk(is_unwanted, sources=True):
            evicted = clutter.evicted_name(name)
            if not on_a_disk and is_unwanted(name):
                continue
            if isinstance(stat, Stat) and _is_apple_double(folder, name):
                left_out.add(name)
            elif evicted is None:
                yield name, stat
            elif not folder.child(evicted).exists():
                hint = "download it, or turn off Optimise Mac Storage, and run this again"
                yield evicted, EvictedError("iCloud has taken it off this disk", hint)
        self.clutter += len(left_out)


def _is_system_path(name: str) -> bool:
    return any(map(clutter.is_system_name, name.split("/")))


def _is_apple_double(folder: Place, name: str) -> bool:
    """A picture that someone has named so is still a picture."""
    if not name.rpartition("/")[2].startswith(clutter.APPLE_DOUBLE):
        return False
    with suppress(Error):
        start = folder.child(name).read(0, 4096)
        if start.startswith(clutter.APPLE_DOUBLE_MAGIC):
            return True
        from blindpress import imagefiles

        return imagefiles.format_of(start) is None
    return False


def _by_input(plan: Plan[Task]) -> list[Input]:
    """With several inputs, a folder's name is the start of its files' paths, so these begin in its parent."""
    folders = [Input(_parent_of(folder) if prefix else folder, folder, prefix) for folder, prefix in plan.inputs]
    if len(folders) == 1 and not folders[0].prefix:
        folders[0].tasks = plan.tasks
        return folders
    files: dict[Place, Input] = {}
    for task in plan.tasks:
        holders = (each for each in folders if each.holds(task))
        holder = next(holders, None)
        if holder is None:
            root = _parent_of(task.source)
            holder = files.setdefault(root, Input(root))
        holder.tasks.append(task)
    return [*folders, *files.values()]


def _parent_of(place: Place) -> Place:
    if isinstance(place, DiskPlace):  # For `.` too.
        return DiskPlace(os.path.abspath(place.address)).parent  # noqa: PTH100
    return place.parent
