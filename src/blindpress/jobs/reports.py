"""What a call says of its files: as they are done, and at its end."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from blindpress.jobs.tasks import Outcome, Task

V = TypeVar("V")


class Progress(NamedTuple, Generic[V]):
    outcome: Outcome[V]  # of the latest file
    done: int  # files
    total: int  # as far as is known
    share: float  # of the bytes, from 0 to 1


OnProgress = Callable[[Progress[V]], object]


class Workload(NamedTuple):
    files: int = 0
    bytes: int = 0

    @classmethod
    def of(cls, tasks: Iterable[Task]) -> "Workload":
        sizes = [task.size for task in tasks]
        return cls(files=len(sizes), bytes=sum(sizes))


@dataclass(frozen=True)
class Report(Generic[V]):
    """The outcome for each file."""

    outcomes: list[Outcome[V]]

    def __iter__(self) -> Iterator[Outcome[V]]:
        return iter(self.outcomes)

    def __len__(self) -> int:
        return len(self.outcomes)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} files, of which {len(self.failures):,} failed>"

    @property
    def ok(self) -> bool:
        """Whether the command would have exit status 0."""
        return not self.failures

    @property
    def failures(self) -> list[Outcome[V]]:
        return [outcome for outcome in self.outcomes if outcome.error]


def followed(
    outcomes: Iterable[Outcome[V]], workload: Workload, progress: OnProgress[V] | None
) -> Iterator[Outcome[V]]:
    """Pass the outcomes on, and tell `progress` of each."""
    weight = 0  # A file weighs a byte more than it has, so that empty ones count too.
    for done, outcome in enumerate(outcomes, 1):
        weight += outcome.bytes_in + 1
        if progress:
            share = min(weight / max(workload.bytes + workload.files, 1), 1)
            progress(Progress(outcome, done, max(workload.files, done), share))
        yield outcome
