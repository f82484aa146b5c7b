"""`tidy` on one archive."""

import logging
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from typing import NamedTuple

from blindpress.archive import dates
from blindpress.archive.conditions import Conditions
from blindpress.archive.inventory import Inventory
from blindpress.archive.policy import Policy
from blindpress.archive.selection import Selection
from blindpress.errors import DamagedError, Error, TargetError
from blindpress.format.container import Index
from blindpress.jobs.owner.enforcement import Enforcement
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.owner.prune import Delete, Pruning
from blindpress.jobs.owner.tidy.candidates import Reason, candidates_in
from blindpress.jobs.owner.tidy.shrink import ShrinkIfSound, Shrinking
from blindpress.jobs.owner.tidy.steps import QUALITIES, Steps
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, Task, failure, with_value
from blindpress.jobs.wording import count
from blindpress.provider.target import Target, format_size

_log = logging.getLogger("blindpress")
_WORTH_A_NOTICE = (Reason.DAMAGED, Reason.UNCODED, Reason.ATTACHED, Reason.OVERRATED)
_NAMED = 3  # files, in a notice
_RECORD_BYTES = 10_000  # of a record with no facts, and the most readers


class Work(StrEnum):
    SEAL = "seal"  # with a higher floor, or more readers
    PRUNE = "prune"
    SHRINK = "shrink"


class Tidied(NamedTuple):
    action: Work
    quality: int | None = None  # that a shrunk picture is left with


@dataclass(frozen=True, repr=False)
class TidyReport(Report[Tidied]):
    size: int = 0  # of the store, afterwards
    budget: int | None = None

    @property
    def freed(self) -> int:
        return sum(outcome.bytes_in - outcome.bytes_out for outcome in self._done(Work.PRUNE, Work.SHRINK))

    @property
    def sent(self) -> int:
        return sum(outcome.bytes_out for outcome in self._done(Work.SEAL, Work.SHRINK))

    @property
    def fetched(self) -> int:
        """Of the files that were changed. Each is read in full, to see that it is sound."""
        return sum(outcome.bytes_in for outcome in self._done(Work.SEAL, Work.SHRINK))

    @property
    def worst(self) -> list[tuple[int, str]]:
        """The quality and the path of each picture that was shrunk, the worst first."""
        return sorted((each.value.quality or 0, each.path) for each in self._done(Work.SHRINK) if each.value)

    def _done(self, *actions: Work) -> list[Outcome[Tidied]]:
        return [each for each in self if each.status == "done" and each.value and each.value.action in actions]


def tidy(
    inventories: list[Inventory],
    selection: Selection,
    models: ModelCache,
    runner: Runner,
    *,
    quality: float | None,
    dry_run: bool,
    progress: OnProgress[Tidied] | None,
) -> TidyReport:
    if quality is not None:
        Target(quality=quality)  # This checks it.
    if selection:  # What a mistyped glob was meant to spare would be shrunk for good.
        for inventory in inventories:
            selection.of(inventory.history(), inventory.prefix)
        selection.report_unmatched(refuse=True)
    runs = [Tidying(inventory, selection, models, runner, quality, dry_run) for inventory in inventories]
    outcomes = list(followed(chain.from_iterable(run.outcomes() for run in runs), Workload(), progress))
    return TidyReport(outcomes, size=runs[0].size, budget=runs[0].policy.budget)


@dataclass
class Tidying:
    """With a `quality`, it shrinks the selection to that, and the budget plays no part."""

    inventory: Inventory
    selection: Selection
    models: ModelCache
    runner: Runner
    quality: float | None = None
    dry_run: bool = False

    def __post_init__(self) -> None:
        self.inventory.require_fit_to_change()
        self.policy = self.inventory.catalogue.policy
        self.size = sum(size for size in self.inventory.found.sizes.values() if size > 0)
        self._doomed: set[bytes] = set()

    def outcomes(self) -> Iterator[Outcome[Tidied]]:
        inventory = self.inventory
        if not self.policy and self.quality is None:
            _log.info("%s has no policy, so there is nothing to do: set one, or give --quality", inventory.store)
            return
        records = len(inventory.catalogue.listed)
        self._correct_dates()
        self.conditions = Conditions.in_inventory(inventory)
        try:
            yield from self._seal()
            yield from self._prune()
            if len(inventory.catalogue.listed) > records:  # Its own records count too.
                self._survey_again()
            yield from self._shrink()
        finally:
            if not self.dry_run:
                self.conditions.save()

    def _correct_dates(self) -> None:
        inventory = self.inventory
        if not self.dry_run:
            inventory.adopt()
        dated = dates.read_again(inventory, dates.outdated(inventory.facts))
        if self.dry_run:
            inventory.suppose(dated)
        else:
            inventory.catalogue.append(dated)

    def _survey_again(self) -> None:
        self.conditions.save()
        self.inventory.survey()
        self.inventory.adopt()
        self.conditions = self.conditions.with_sizes(self.inventory.found.sizes)
        self.size = sum(size for size in self.inventory.found.sizes.values() if size > 0)

    def _seal(self) -> Iterator[Outcome[Tidied]]:
        for outcome in Enforcement(self.inventory, self.conditions).outcomes(self.runner, dry_run=self.dry_run):
            yield with_value(outcome, Tidied(Work.SEAL))

    def _prune(self) -> Iterator[Outcome[Tidied]]:
        files = self.inventory.facts.files.values()
        if self.policy.history is None and not any(file.damaged and not file.gone for file in files):
            return
        try:
            plan = Pruning(self.inventory, self.conditions, self.policy.history, dry_run=self.dry_run).plan()
        except Error as error:
            yield failure(Task.about(self.inventory.store), error)
            return
        self._doomed = {task.file.id for task in plan.tasks}
        for outcome in self.runner.run(Delete(self.inventory.key, self.dry_run), plan):
            if outcome.status == "done":
                self.size -= outcome.bytes_in
            yield with_value(outcome, Tidied(Work.PRUNE))

    def _shrink(self) -> Iterator[Outcome[Tidied]]:
        """If a file turns out to be damaged or overrated, others have to make up for it."""
        if self.quality is None and self._excess() <= 0:
            return
        candidates = candidates_in(self.inventory, self.conditions, self.policy, self.selection, self._doomed)
        qualities = QUALITIES if self.quality is None else (self.quality,)
        while True:
            steps = Steps(self.inventory, self.conditions, self.policy, candidates, qualities)
            steps.free(self._excess() if self.quality is None else math.inf)
            failed: set[bytes] = set()
            yield from self._make(steps, failed)
            candidates.oldest_first = [each for each in candidates.oldest_first if each.file.id not in failed]
            if not failed or self.quality is not None:
                break
        self._say_what_was_left(steps)
        if self._excess() > 0 and self.quality is None:
            yield failure(Task.about(self.inventory.store), too_large(steps, self.size, self.policy))
        elif self._excess() > 0:
            _log.info("the store is still over its budget: tidy with no --quality sees to that")

    def _make(self, steps: Steps, failed: set[bytes]) -> Iterator[Outcome[Tidied]]:
        tasks = {}
        for file, path, _ in steps.candidates.oldest_first:
            if file.id in steps.taken:
                place = self.inventory.place_of(file)
                name = self.inventory.prefix + path
                size = self.inventory.size_of(file)
                tasks[place] = Shrinking(
                    place, name, place, size, label=name, file=file, quality=steps.taken[file.id].asked
                )
        if self.dry_run:
            for task in tasks.values():
                step = steps.taken[task.file.id]
                self.size -= task.size - step.size
                yield Outcome(task, bytes_out=step.size, value=Tidied(Work.SHRINK, step.quality))
            return
        work = ShrinkIfSound(self.models, self.policy)
        for outcome in self.runner.run(work, Plan(list(tasks.values()), in_place=True)):
            file = tasks[outcome.task.source].file
            quality = None
            if isinstance(outcome.value, Index):
                self.size -= outcome.bytes_in - outcome.bytes_out
                self.conditions.remember(file, outcome.value)
                quality = outcome.value.grades[-1].looks
            else:
                failed.add(file.id)
                steps.candidates.left[file.id] = outcome.value or Reason.DAMAGED
            if isinstance(outcome.error, DamagedError):
                self.conditions.suspect(file)
            yield with_value(outcome, Tidied(Work.SHRINK, quality))

    def _excess(self) -> int:
        return 0 if self.policy.budget is None else self.size - self.policy.budget

    def _say_what_was_left(self, steps: Steps) -> None:
        reasons = _WORTH_A_NOTICE if self.quality is None else (*_WORTH_A_NOTICE, Reason.PROTECTED, Reason.YOUNG)
        left = steps.candidates.left
        for reason in reasons:
            ids = {id for id, why in left.items() if why == reason}
            paths = sorted(
                {each.path for each in self.inventory.facts.versions.values() if each.file in ids} if ids else ()
            )
            if paths:
                names = ", ".join(paths[:_NAMED]) + (", ..." if len(paths) > _NAMED else "")
                _log.warning("%s left alone (%s): %s", count(len(ids), "file"), names, reason)


def too_large(steps: Steps, size: int, policy: Policy) -> TargetError:
    """Says where the bytes are, once every step is made."""
    inventory = steps.inventory
    left = steps.candidates.left
    held: Counter[str] = Counter()
    for id, reason in left.items():
        held[reason.split(":")[0]] += inventory.size_of(inventory.facts.files[id])
    held[Reason.AT_FLOOR] = sum(
        steps.size_of(each) for each in steps.candidates.oldest_first if each.file.id not in left
    )
    parts = "; ".join(f"{format_size(amount)} {reason}" for reason, amount in held.most_common() if amount)
    enough = size + len(policy.text or "") + _RECORD_BYTES  # The new policy takes room too.
    remedies = [f"raise the budget to {format_size(enough, offered=True)}"]
    if held[Reason.AT_FLOOR]:
        remedies.append("lower the floor, in the policy and with rekey --floor")
    if held[Reason.PROTECTED]:
        remedies.append("protect less")
    if held[Reason.YOUNG]:
        remedies.append("shorten shrink-after")
    if any(
        version.ended and not inventory.facts.file_of(version).gone for version in inventory.facts.versions.values()
    ):
        remedies.append("keep less history")
    budget = format_size(policy.budget or 0)
    return TargetError(
        f"the store can't be made smaller than {format_size(size)}, and the budget is {budget}: {parts}",
        f"{'; '.join(remedies)}; or rm what you can spare",
    )
