"""`rekey` on a folder that has no catalogue, and gets none; and what it does for any folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from blindpress.archive.reading import Archive
from blindpress.archive.selection import Selection
from blindpress.batch import Place
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.owner.choosing import failures, loose_task
from blindpress.jobs.owner.rekeying.file import Rekeying
from blindpress.jobs.running import Run


@dataclass
class Folder:
    """Making one checks that the work can be done, and writes nothing."""

    archive: Archive
    top: str
    out: Place | None  # None in place
    selection: Selection
    work: Rekeying
    plain: bool | None = None  # as the user asked
    plan: Plan = field(default_factory=Plan)

    def __post_init__(self) -> None:
        archive = self.archive
        archive.require_no_gap()
        errors = archive.found.strays | (archive.uninvited() if archive.id else {})
        self.plan = Plan(self._tasks(), list(failures(archive, errors, self.selection)), in_place=not self.out)

    def outcomes(self, run: Run) -> Iterator[Outcome]:
        models = self._loose([] if self.selection.picks else self.archive.found.models)
        return run(self.work, replace(self.plan, tasks=self.plan.tasks + models))

    def _tasks(self) -> list[Task]:
        archive = self.archive
        chosen = {entry.version.path for entry in self.selection.of(archive.history(), archive.prefix)}
        found = (each for each in archive.found.left + archive.found.waiting if each.version.path in chosen)
        return self._loose(
            sorted({each.file.stored for each in found} - (archive.uninvited().keys() if archive.id else set()))
        )

    def _loose(self, names: Iterable[str]) -> list[Task]:
        tasks = {name: loose_task(self.archive, self.top, name) for name in names}
        if self.out:
            return [replace(task, destination=self.out.child(name)) for name, task in tasks.items()]
        return list({task.source.resolved(): task for task in tasks.values()}.values())  # A link may lead to another.
