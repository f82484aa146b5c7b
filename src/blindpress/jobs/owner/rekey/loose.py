"""`rekey` on files that no catalogue lists, and what it does for any folder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from blindpress.archive.catalogue import Catalogue
from blindpress.archive.found import inspect
from blindpress.archive.selection import Selection
from blindpress.batch import Place
from blindpress.errors import Error, UnreachableError
from blindpress.format.container import Index
from blindpress.jobs.owner.inputs import Folder, failures
from blindpress.jobs.owner.rekey.sealing import Reseal, Resealing
from blindpress.jobs.owner.rekey.wishes import Wishes
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, Task, failure


def plan_loose(tasks: Iterable[Task], wishes: Wishes, catalogue: Catalogue | None = None) -> Plan[Resealing]:
    """Only a file itself can say who reads it now."""
    plan = Plan[Resealing]()
    for task in tasks:
        try:
            if wishes.listed is None:
                with task.source.open() as file:
                    terms = inspect(file, task.name, wishes.ring).file.terms
                readers = wishes.readers_for(terms, catalogue, relabels=False)
            else:
                readers = wishes.listed_readers()
            plan.tasks.append(Resealing(**task.fields(), readers=readers, floor=wishes.floor))
        except UnreachableError:
            raise
        except Error as error:
            plan.left_out.append(failure(replace(task, destination=task.source), error))
    return plan


@dataclass
class LooseFolder:
    """One that has no catalogue, and gets none. Making one checks that the work can be done, and writes nothing."""

    folder: Folder
    out: Place | None  # None in place
    selection: Selection
    work: Reseal
    plain: bool | None = None  # as the user asked
    plan: Plan[Resealing] = field(default_factory=Plan)

    def __post_init__(self) -> None:
        self.inventory = self.folder.inventory
        self.wishes = self.work.wishes
        self.inventory.require_no_gap()
        self._uninvited = self.inventory.uninvited() if self.inventory.id else {}
        self.plan = self._plan()
        self.plan.left_out += failures(self.inventory, self.inventory.found.strays | self._uninvited, self.selection)
        self.plan.in_place = self.out is None and not self.work.dry_run

    def outcomes(self, runner: Runner) -> Iterator[Outcome[Index]]:
        yield from runner.run(self.work, self.plan)
        if not self.selection.picks:
            yield from runner.run(self.work, self._loose(self.inventory.found.models))

    def _plan(self) -> Plan[Resealing]:
        inventory = self.inventory
        chosen = {entry.version.path for entry in self.selection.of(inventory.history(), inventory.prefix)}
        stored = {each.file.stored for each in inventory.found.left + inventory.found.waiting if each.path in chosen}
        return self._loose(sorted(stored - self._uninvited.keys()))

    def _loose(self, stored: Iterable[str]) -> Plan[Resealing]:
        tasks = {name: self.folder.loose_task(name) for name in stored}
        if self.out:
            placed = [replace(task, destination=self.out.child(name)) for name, task in tasks.items()]
        else:  # A link may lead to another.
            placed = list({task.source.resolved(): task for task in tasks.values()}.values())
        return plan_loose(placed, self.wishes, self.inventory.catalogue)
