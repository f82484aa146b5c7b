"""Giving stored files the floors and the readers that the policy asks for. It never lowers or drops one."""

from collections.abc import Iterator
from dataclasses import replace

from blindpress.archive.conditions import Condition, Conditions
from blindpress.archive.entries import Entry
from blindpress.archive.facts import File
from blindpress.archive.identity import fingerprints_of
from blindpress.archive.inventory import Inventory
from blindpress.errors import DamagedError, Error
from blindpress.format.container import Index
from blindpress.format.floors import NO_FLOOR, WHOLE_FLOOR, Floor, Measure
from blindpress.jobs.owner.inputs import Folder
from blindpress.jobs.owner.rekey.in_place import Sealed, collecting, new_pins, resealing
from blindpress.jobs.owner.rekey.loose import plan_loose
from blindpress.jobs.owner.rekey.sealing import Reseal, Resealing
from blindpress.jobs.owner.rekey.wishes import Wishes
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, failure

_FILES_PER_RECORD = 2000  # so that a kill leaves few files that are not sealed as the catalogue says


class Enforcement:
    """Making one plans the work, and writes nothing. An archive with no policy has none."""

    def __init__(self, inventory: Inventory, conditions: Conditions, listing: list[Entry] | None = None) -> None:
        self._inventory = inventory
        self._conditions = conditions
        self._policy = inventory.catalogue.policy
        key = inventory.key
        self._recipients = tuple(each for each in self._policy.recipients if each != key.recipient)
        self._wishes = Wishes(key=key, owner=key)
        self.plan = Plan[Resealing]()
        if self._policy:
            self._plan(inventory.listing() if listing is None else listing)

    def outcomes(self, runner: Runner, *, dry_run: bool = False) -> Iterator[Outcome[Index]]:
        catalogue = self._inventory.catalogue
        work = Reseal(self._wishes, dry_run=dry_run)
        yield from self.plan.left_out
        for start in range(0, len(self.plan.tasks), _FILES_PER_RECORD):
            tasks = self.plan.tasks[start : start + _FILES_PER_RECORD]
            files = {task.source: task.move.old for task in tasks if task.move}
            done: Sealed = {}
            for outcome in collecting(runner.run(work, Plan(tasks, in_place=not dry_run)), tasks, done):
                if isinstance(outcome.error, DamagedError):
                    self._conditions.suspect(files[outcome.task.source])
                yield outcome
            if done and not dry_run:
                catalogue.catch_up()
                catalogue.append(new_pins(catalogue, done))
        if not dry_run and not set(self._recipients) <= set(catalogue.recipients):
            yield from (outcome for outcome in runner.run(work, self._models()) if outcome.error)
            catalogue.snapshot()

    def _plan(self, listing: list[Entry]) -> None:
        facts = self._inventory.facts
        protected = {entry.file.id for entry in self._policy.protected(listing)}
        readers = fingerprints_of(self._recipients)
        floor = self._policy.floor or NO_FLOOR
        # Most files have the same terms, so each of those is looked at once.
        all_terms = {file.terms for file in facts.files.values()}
        lacking = {terms for terms in all_terms if not terms.floor.covers(floor) or not readers <= terms.readers}
        wanted = {
            file.id: WHOLE_FLOOR if file.id in protected else floor
            for file in facts.files.values()
            if file.terms in lacking or (file.id in protected and file.terms.floor != WHOLE_FLOOR)
            if self._conditions.is_usable(file)
        }
        self._conditions.prefetch(facts.files[id] for id in wanted)
        versions = sorted(
            (each for each in facts.versions.values() if each.file in wanted), key=lambda each: each.added
        )
        for version in {each.file: each for each in versions}.values():
            file = facts.file_of(version)
            self._add(
                Entry.of(version, file), self._raised_floor(file, wanted[file.id]), not readers <= file.terms.readers
            )

    def _add(self, entry: Entry, floor: Floor | None, lacks_readers: bool) -> None:
        if not self._conditions.is_usable(entry.file):
            return
        folder = Folder(self._inventory, self._inventory.prefix)
        wishes = replace(self._wishes, floor=floor)
        if lacks_readers:
            try:
                self.plan.tasks.append(resealing(folder, entry, replace(wishes, added=self._recipients)))
                return
            except Error as error:
                self.plan.left_out.append(failure(folder.task_for(entry), error))
        if floor is not None:
            self.plan.tasks.append(resealing(folder, entry, wishes))

    def _raised_floor(self, file: File, wanted: Floor) -> Floor | None:
        """None if its own will do. A file that is below what is wanted is held at what it has."""
        condition = self._conditions.of(file)
        if condition is None:
            return None
        if not wanted.layers([condition.last]):
            wanted = Floor(condition.quality, Measure.QUALITY)
        if file.terms.floor.covers(wanted):
            return None
        if wanted.covers(file.terms.floor):
            return wanted
        # They are in different measures, so only the file's own layers show which is the higher.
        in_full: Condition | None = self._conditions.in_full(file)
        return None if in_full is None or wanted.layers([in_full.least]) else wanted

    def _models(self) -> Plan[Resealing]:
        """A model doesn't say who reads it, so it is sealed for all who can read a file."""
        inventory = self._inventory
        in_use = frozenset().union(*{file.terms.readers for file in inventory.facts.files.values() if not file.gone})
        known = self._wishes.kept_of(inventory.catalogue.public_keys(in_use))
        wishes = replace(self._wishes, listed=(*known, *self._recipients))
        folder = Folder(inventory, inventory.prefix)
        return plan_loose(map(folder.loose_task, inventory.found.models), wishes)
