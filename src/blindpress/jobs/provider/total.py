"""`compress --total`: weighing every file, and shrinking each to its share."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from blindpress.batch.indexes import index_at
from blindpress.errors import Error, TargetError
from blindpress.format.container import Index
from blindpress.format.floors import DEFAULT_FLOOR, Measure
from blindpress.format.marks import WHOLE
from blindpress.jobs.provider.shrinking import Change, Shrink, is_ours
from blindpress.jobs.tasks import Outcome, Task
from blindpress.memory import reserve
from blindpress.provider.budget import Choices, share_out
from blindpress.provider.compress import shrink
from blindpress.provider.info import bytes_to_code
from blindpress.provider.target import Target


@dataclass(frozen=True)
class Weigh:
    """Finds the sizes that a file may take. Only a scrambled file that is not yet coded is read past its index."""

    measure: Measure = Measure.QUALITY
    min_quality: float = DEFAULT_FLOOR.value
    model: bytes | None = None

    def __call__(self, task: Task, threads: int) -> Outcome[Choices]:
        try:
            index = index_at(task.source, task.size)
        except Error as error:
            if not is_ours(task.source, error):
                raise
            return Outcome(task, error=error.with_traceback(None), value=Choices.fixed(task.size))
        if index.needs_coding and index.header.floor.least_mark < WHOLE:
            return Outcome(task, value=self._once_coded(task, index, threads))
        return Outcome(task, value=Choices.of(index, self.measure, self.min_quality))

    def _once_coded(self, task: Task, index: Index, threads: int) -> Choices:
        threads = reserve(bytes_to_code(index), threads)
        try:
            coded = shrink(task.source.read(), Target(max_bytes=index.size - 1), self.model, threads)
        except TargetError:  # Coding can't reach the floor, or can't make it smaller.
            return Choices.fixed(index.size)
        return Choices.of(Index.parse(coded), self.measure, self.min_quality).before_coding(index.size)


@dataclass(frozen=True, slots=True, kw_only=True)
class Share(Task):
    max_bytes: int


@dataclass(frozen=True)
class ShrinkToShare:
    work: Shrink

    def __call__(self, task: Share, threads: int) -> Outcome[Change]:
        return replace(self.work, target=Target(max_bytes=task.max_bytes))(task, threads)


def shares_of(weighed: Iterable[Outcome[Choices]], total: int) -> list[Share]:
    """For the files that could be weighed."""
    files = [(outcome.task, outcome.value) for outcome in weighed if outcome.value]
    files.sort(key=lambda file: file[0].source.address)
    taken = share_out([choices for _, choices in files], total)
    return [
        Share(**task.fields(), max_bytes=choices.sizes[choice])
        for (task, choices), choice in zip(files, taken, strict=True)
    ]
