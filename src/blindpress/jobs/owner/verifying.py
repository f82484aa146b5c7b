"""Checking stored files with the key."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from blindpress.archive.names import source_name
from blindpress.batch import Place
from blindpress.errors import Error
from blindpress.format.marks import NO_FLOOR, WHOLE, describe, psnr_of
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.owner.comparing import is_copy_of
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.owner.decrypt import as_file


@dataclass(frozen=True)
class Verifying:
    models: ModelCache
    required: int = NO_FLOOR  # a mark
    sources: Place | None = None  # the folder that was encrypted

    def __call__(self, task: Task, threads: int) -> Outcome:
        with task.source.open() as file:
            opened = self.models.opener(task.source, threads).open(file)
            name, mark = source_name(task.name, opened.content.preamble), opened.index.marks[-1]
            source = self.sources.child(name) if self.sources else None
            compared = source is not None and source.exists()
            if source and compared:
                with source.open() as original:
                    if not is_copy_of(opened, original):
                        raise Error(f"it doesn't match {source}", "move this copy away, and encrypt again")
            if not compared or opened.content.samples is not None:
                deque(as_file(opened)[0], maxlen=0)  # All that decrypt would do, but write.
        if mark < self.required and not opened.index.header.holds_model:
            raise Error(f"it was shrunk to {describe(mark)}, and must be {describe(self.required)}", "keep its source")
        notices = (f"was shrunk, to {describe(mark)}: its source is better",) if compared and mark != WHOLE else ()
        return Outcome(task, notices=notices, value={"name": name, "psnr": psnr_of(mark), "matches_source": compared})


def with_missing_copies(outcomes: Iterable[Outcome], sources: Plan) -> Iterator[Outcome]:
    """`outcomes`, and then a failure for each source that no sound file matched."""
    matched = set()
    for outcome in outcomes:
        if not outcome.error and outcome.value["matches_source"]:
            matched.add(outcome.value["name"])
        yield outcome
    yield from sources.left_out
    for task in sources.tasks:
        if task.name not in matched:
            yield Outcome(task, error=Error("it has no sound, matching copy", "keep it, and run encrypt again"))
