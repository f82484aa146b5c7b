"""`verify`: which files to check, and a verdict for each path."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from blindpress.archive.conditions import Conditions
from blindpress.archive.facts import File, VersionKey
from blindpress.archive.inventory import Inventory
from blindpress.archive.journal import Journal, JournalEntry, Standing
from blindpress.archive.selection import Selection
from blindpress.archive.soundness import Verdict, is_damage, verdict_of
from blindpress.archive.times import written
from blindpress.batch import Place
from blindpress.batch.disk import DiskPlace
from blindpress.batch.stores import Address
from blindpress.errors import DamagedError, Error, MissingError
from blindpress.jobs import plans
from blindpress.jobs.owner.backup.sources import Walker
from blindpress.jobs.owner.inputs import Folder, failures, open_inputs
from blindpress.jobs.owner.reader import correct_dates
from blindpress.jobs.owner.verify_file import Check, Checked, Expected, Finding, Verify
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, Task, failure, with_value
from blindpress.jobs.wording import count

_log = logging.getLogger("blindpress")
_CONFLICT = "two machines wrote this path at once, or it names two pictures, and both versions are kept"
_GIVEN_UP = "is damaged, as you have accepted: decrypt --salvage gives what is left"


@dataclass(frozen=True, repr=False)
class VerifyReport(Report[Checked]):
    @property
    def worst(self) -> tuple[int, str] | None:
        """The quality and the path of the worst picture in the listing. None if all are whole."""
        current = ((each.value, each.path) for each in self if each.value and not each.value.earlier)
        return min(((value.quality, path) for value, path in current if value.quality is not None), default=None)


def verify(
    inputs: Sequence[Address],
    work: Verify,
    selection: Selection,
    runner: Runner,
    *,
    progress: OnProgress[Checked] | None,
) -> VerifyReport:
    files, folders = open_inputs(inputs, None, work.models.key, selection)
    plan = Plan([Check(**task.fields()) for task in files.tasks], files.left_out)
    verification = Verification(plan, selection, work)
    for folder in folders:
        verification.add(folder)
    sources = _sources(work.sources, selection, folders) if work.sources else None
    matched_in_sources = set(selection.excluded) - set(sources.unmatched) if sources is not None else ()
    selection.report_unmatched(but=matched_in_sources)
    if not plan:
        hint = "check the name and the selection, and that the disk is mounted"
        raise MissingError("there is no file to verify", hint)
    if work.quick and all(isinstance(folder.inventory.store, DiskPlace) for folder in folders):
        runner = replace(runner, threads=1)  # There is nothing to wait for, and threads would only take turns.
    verdicts = verification.verdicts(runner.run(work, plan), None if selection.by_facts else sources)
    report = VerifyReport(list(followed(verdicts, Workload.of(plan.tasks), progress)))
    for inventory, _ in folders:
        _say_how_new(inventory)
    return report


def _sources(folder: Place, selection: Selection, folders: list[Folder]) -> Plan[Task]:
    """Those that a backup would store."""
    by_policy = [glob for each in folders for glob in each.inventory.catalogue.policy.exclude]
    sources = plans.plan([folder], ignore=[*selection.excluded, *by_policy], walk=Walker())
    sources.tasks = [task for task in sources.tasks if selection.includes(task.name)]
    return sources


def _say_how_new(inventory: Inventory) -> None:
    catalogue = inventory.catalogue
    if catalogue.id:
        said = "the catalogue of %s has %s, and the newest is of %s"
        _log.info(said, inventory.store, count(len(catalogue.listed), "record"), written(catalogue.clock.newest))
    elif inventory.facts and not inventory.lost:
        _log.info("%s has no catalogue of its own, so nothing shows that all is there", inventory.store)


@dataclass
class Verification:
    """Of all the inputs."""

    plan: Plan[Check]
    selection: Selection
    work: Verify
    _conditions: dict[bytes, Conditions] = field(default_factory=dict)  # by the archive's id

    def add(self, folder: Folder) -> None:
        """Each file is checked once, unless each path has a source to compare."""
        inventory = folder.inventory
        catalogue = inventory.catalogue
        catalogue.check_every_record()
        self.plan.left_out += failures(inventory, inventory.faults(), self.selection)
        if catalogue.id:
            self._conditions[catalogue.id] = Conditions.in_inventory(inventory)
        if self.selection.by_facts:
            correct_dates(inventory)
        listing = inventory.listing()
        policy = catalogue.policy if catalogue.id else None
        protected = {entry.file.id for entry in policy.protected(listing)} if policy else set()
        rivals = {entry.version.path for entry in listing if entry.conflict}
        restores = self._restores(folder)
        groups: dict[str | bytes, list[Check]] = {}
        for entry in self.selection.of(listing, inventory.prefix):
            is_protected = entry.file.id in protected
            expected = Expected(entry, inventory.id, True, policy, is_protected, restores.get(entry.version.key))
            task = Check(**folder.task_for(entry).fields(), expected=expected, has_rival=entry.version.path in rivals)
            groups.setdefault(entry.path if self.work.sources else entry.file.id, []).append(task)
        self.plan.tasks += [replace(first, sharers=tuple(rest)) if rest else first for first, *rest in groups.values()]
        self.plan.tasks += self._earlier(folder, listed={entry.file.id for entry in listing})
        if not self.selection.picks:
            self.plan.tasks += [Check(**folder.loose_task(name).fields()) for name in inventory.found.models]

    def verdicts(self, outcomes: Iterable[Outcome[Finding]], sources: Plan[Task] | None) -> Iterator[Outcome[Checked]]:
        """One for each path; then a failure for each of `sources` that no sound file matched."""
        tasks = {id(task): task for task in self.plan.tasks}
        matched = set()
        try:
            for outcome in outcomes:
                task = tasks.get(id(outcome.task))
                if outcome.value:
                    matched.add(outcome.value.source)
                self._remember(task, outcome)
                yield from _for_each_path(task, outcome)
        finally:
            for conditions in self._conditions.values():
                conditions.save()
        if sources is None:
            return
        unmatched = Error("it has no sound, matching copy", "keep it, and run encrypt again; if it is stale, rename it")
        uncopied = (failure(task, unmatched) for task in sources.tasks if task.source not in matched)
        yield from (with_value(outcome, Checked(Verdict.NO_COPY)) for outcome in (*sources.left_out, *uncopied))

    def _earlier(self, folder: Folder, listed: set[bytes]) -> list[Check]:
        inventory = folder.inventory
        if all(file.id in listed or file.gone for file in inventory.facts.files.values()):
            return []
        checks = {}
        for entry in self.selection.of(inventory.history(), inventory.prefix):
            if entry.file.id not in listed and not entry.file.gone and not entry.file.damaged:
                task = folder.task_for(entry)
                task = replace(task, label=f"an earlier {task.name} ({task.source})")
                checks[entry.file.id] = Check(**task.fields(), expected=Expected(entry, inventory.id, current=False))
        return list(checks.values())

    def _restores(self, folder: Folder) -> dict[VersionKey, tuple[str, JournalEntry]]:
        inventory = folder.inventory
        if self.work.sources is None or not inventory.catalogue.id:
            return {}
        journal = Journal(inventory.store, inventory.id, folder.place_in(self.work.sources))
        entries = ((name, journal.get(name)) for name in journal.names())
        return {
            entry.version: (folder.top + name, entry)
            for name, entry in entries
            if entry and entry.standing == Standing.COPY
        }

    def _remember(self, task: Check | None, outcome: Outcome[Finding]) -> None:
        """So that the next backup on this machine mends it."""
        if task is None or task.expected is None or task.expected.archive not in self._conditions:
            return
        conditions = self._conditions[task.expected.archive]
        if is_damage(outcome.error):
            conditions.suspect(task.expected.entry.file)
        elif outcome.value and not self.work.quick:
            conditions.clear(task.expected.entry.file)


def _for_each_path(task: Check | None, outcome: Outcome[Finding]) -> Iterator[Outcome[Checked]]:
    if outcome.value:
        checked = outcome.value.checked
    else:
        assert outcome.error
        checked = Checked(verdict_of(outcome.error))
    expected = task.expected if task else None
    file: File | None = expected.entry.file if expected else None
    is_given_up = file is not None and file.damaged and isinstance(outcome.error, DamagedError)
    error = None if is_given_up else outcome.error
    first = Outcome(
        outcome.task,
        notices=(_GIVEN_UP,) if is_given_up else outcome.notices,
        skipped=is_given_up,
        error=error,
        known_as=outcome.known_as,
        value=checked._replace(earlier=True) if expected and not expected.current else checked,
        common_notices=("shrunk, within the floor",) if checked.verdict == Verdict.SHRUNK and not error else (),
    )
    yield replace(first, notices=(*first.notices, _CONFLICT)) if task and task.has_rival else first
    for sharer in task.sharers if task else ():
        notices = (*first.notices, _CONFLICT) if sharer.has_rival else first.notices
        yield replace(first, task=replace(sharer, size=0), notices=notices, known_as="")
