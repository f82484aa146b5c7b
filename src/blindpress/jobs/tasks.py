"""The work on one file, and what became of it. A job that needs to know more of a file makes a subclass of `Task`."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Generic, Never, TypedDict, TypeVar, cast

from blindpress.batch.place import Place
from blindpress.errors import Error


class TaskFields(TypedDict):
    source: Place
    name: str
    destination: Place
    size: int
    modified_ns: int
    label: str


@dataclass(frozen=True, slots=True)
class Task:
    source: Place
    name: str  # the source's name as OUT mirrors it, with / between its parts
    destination: Place  # the source itself when there is no OUT
    size: int = 0
    modified_ns: int = 0
    fingerprint: str = ""  # as the listing gave it
    placeholder: bool = False  # The source's content is in the cloud, and not on its disk.
    label: str = ""  # what messages call it, where the source's address would tell the user nothing

    @classmethod
    def about(cls, place: Place, name: str = "") -> "Task":
        """For an outcome that is no work on a file."""
        return Task(source=place, name=name or place.name, destination=place)

    def fields(self) -> TaskFields:
        """With which a subclass's task is made from this one."""
        return TaskFields(
            source=self.source,
            name=self.name,
            destination=self.destination,
            size=self.size,
            modified_ns=self.modified_ns,
            label=self.label,
        )


class Status(StrEnum):
    DONE = "done"
    SKIPPED = "skipped"
    FAILED = "failed"


T = TypeVar("T", bound=Task)
V = TypeVar("V")
V_co = TypeVar("V_co", covariant=True)


@dataclass(frozen=True, slots=True)
class Outcome(Generic[V_co]):
    """What became of a task. With an error it failed, even if something was written."""

    task: Task
    bytes_out: int = 0
    notices: tuple[str, ...] = ()
    skipped: bool = False
    error: Error | None = None
    written: Place | None = None  # when that is not the task's destination
    value: V_co | None = None  # whatever else the work found out
    common_notices: tuple[str, ...] = ()  # those that many files may share, and that are said once, with a count
    known_as: str = ""  # the file's path, when only opening it could tell
    stored_as: str = ""  # the name, in the task's destination, of a copy that was there already
    counted: bool = True  # False for what a summary should not count among the files, such as a catalogue's record

    @property
    def path(self) -> str:
        return self.known_as or self.task.name

    @property
    def status(self) -> Status:
        if self.error:
            return Status.FAILED
        return Status.SKIPPED if self.skipped else Status.DONE

    @property
    def bytes_in(self) -> int:
        return self.task.size

    @property
    def destination(self) -> Place:
        if self.stored_as:
            return self.task.destination.child(self.stored_as)
        return self.written or self.task.destination


Failure = Outcome[Never]


def failure(task: Task, error: Error) -> Failure:
    return Outcome(task, error=error)


def with_value(outcome: Outcome[object], value: V | None) -> Outcome[V]:
    """The same outcome, as another job reports it."""
    return cast(Outcome[V], replace(outcome, value=value))


@dataclass
class Plan(Generic[T]):
    tasks: list[T] = field(default_factory=list)
    left_out: list[Failure] = field(default_factory=list)  # what can't be read
    folder: Place | None = None  # OUT, when it is a folder
    several: bool = False  # false when the input is one file
    in_place: bool = False  # whether the work will replace its sources
    unmatched: list[str] = field(default_factory=list)  # the globs that left nothing out
    inputs: list[tuple[Place, str]] = field(default_factory=list)  # the folders, each with what its names start with

    def __len__(self) -> int:
        return len(self.tasks) + len(self.left_out)
