"""`prune`: the only thing that deletes, and so it trusts nothing.

docs/format/archive.md says why it is safe beside a backup.
"""

import time
from dataclasses import dataclass, field
from functools import cached_property

from blindpress.archive.conditions import Condition, Conditions, is_ruined, least_allowed
from blindpress.archive.facts import Claim, Facts, File, PruneState, by_content
from blindpress.archive.found import inspect
from blindpress.archive.holdings import Holdings
from blindpress.archive.identity import pin_of
from blindpress.archive.inventory import Inventory
from blindpress.archive.soundness import authenticate, confirmed
from blindpress.archive.times import written
from blindpress.batch.place import OpenFile
from blindpress.crypto.keys import Key
from blindpress.errors import DamagedError, Error, MissingError, WrongKeyError
from blindpress.format.container import Index
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, Task, failure
from blindpress.parallel import in_threads

_AT_ONCE = 4  # files that are checked
_RETAINED = "a hard link or the bucket's history keeps its bytes"


@dataclass(frozen=True, slots=True, kw_only=True)
class Deletion(Task):
    file: File


def prune(
    inventories: list[Inventory],
    age: int,
    runner: Runner,
    *,
    dry_run: bool,
    force: bool,
    progress: OnProgress[None] | None,
) -> Report[None]:
    outcomes: list[Outcome[None]] = []
    for inventory in inventories:
        conditions = Conditions.in_inventory(inventory)
        plan = Pruning(inventory, conditions, age, force=force, dry_run=dry_run).plan()
        if not dry_run:
            conditions.save()
        outcomes += followed(runner.run(Delete(inventory.key, dry_run), plan), Workload.of(plan.tasks), progress)
    return Report(outcomes)


@dataclass
class Pruning:
    """`force` also deletes what only a shrunk restore, a spoilt source, a lost file or a doubtful clock replaced."""

    inventory: Inventory
    conditions: Conditions
    age: int | None  # None keeps every version
    force: bool = False
    dry_run: bool = False
    _faults: dict[bytes, Error | None] = field(default_factory=dict)  # of the files that have been read

    def plan(self) -> Plan[Deletion]:
        """The files to delete. Unless it is a dry run, the catalogue says that they have gone when this returns."""
        inventory = self.inventory
        inventory.require_fit_to_change()
        if self.dry_run:
            now = time.time_ns()
            inventory.suppose(Facts(claims={Claim(each.file.id, now): False for each in inventory.found.left}))
        else:
            inventory.adopt()
        nested = tuple(inventory.found.nested)
        candidates = [file for file in self._unneeded() if not file.stored.startswith(nested)]
        if candidates:
            self._require_steady_clock()
        objections = self._objections(candidates)
        doomed = [file for file in candidates if file.id not in objections]
        if doomed and not self.dry_run:
            doomed = self._announced(doomed)
        present = [file for file in doomed + inventory.found.pruned if file.stored in inventory.found.sizes]
        return Plan(
            tasks=[self._task(file) for file in present],
            left_out=[failure(self._task(file), objections[file.id]) for file in candidates if file.id in objections],
            several=True,
        )

    def _unneeded(self) -> list[File]:
        """The files that were in no listing for that long or that are mended, and that no run is about to use."""
        facts = self.inventory.facts
        now = time.time_ns()
        in_use = {version.file for version in facts.current()} | facts.claimed(now)
        left_at: dict[bytes, int] = {}
        for version in facts.versions.values():
            if version.file not in in_use:
                left_at[version.file] = max(left_at.get(version.file, 0), version.ended)
        unused = [file for file in facts.files.values() if file.id not in in_use and not file.gone]
        return [
            file
            for file in unused
            if self._is_mended(file) or self._has_aged(left_at.get(file.id) or self._replaced_at(file), now)
        ]

    def _has_aged(self, left: int | None, now: int) -> bool:
        if left is None or self.age is None:
            return False
        return self.age == 0 or left <= now - self.age  # An age of 0 has passed, whatever the clocks say.

    def _is_mended(self, file: File) -> bool:
        """A damaged file whose source was stored whole again is no history, and would only use up the budget."""
        return file.damaged and any(each.stored_size for each in self._current_files.get(file.content, ()))

    def _replaced_at(self, file: File) -> int | None:
        """Release 0.2.0 moved a file's versions to the copy that replaced it, and left it with none."""
        later = [twin.made for twin in self._holdings.files_with(frozenset([file.content])) if twin.made > file.made]
        return min(later, default=None)

    def _require_steady_clock(self) -> None:
        now = time.time_ns()
        leap = self.inventory.catalogue.clock.steady_at(now)
        if self.age and leap > now - self.age and not self.force:
            raise Error(
                f"the time leapt ahead by years, to {written(leap)}, so the age of what is older can't be trusted",
                "check the clock; if it is right, give --force",
            )

    def _objections(self, candidates: list[File]) -> dict[bytes, Error]:
        """Why each must be spared. What replaced a file is read in full."""
        heirs = {file.id: self._heirs(file) for file in candidates}
        to_read = {heir.id: heir for groups in heirs.values() for group in groups for heir in group[:1]}
        self._faults = dict(zip(to_read, in_threads(self._fault, to_read.values(), _AT_ONCE), strict=True))
        originals = {file.restored_from for file in self.inventory.facts.files.values()}
        objections = {}
        for file in candidates:
            if not self.inventory.size_of(file):  # There is nothing to spare.
                continue
            objection = next(filter(None, map(self._fault_of_all, heirs[file.id])), None)
            if objection is None and file.id in originals and not self.force:
                objection = self._if_better_than_its_restore(file)
            if objection is None and not self.force:
                objection = self._if_its_source_was_spoilt(file, [group[0] for group in heirs[file.id]])
            if objection:
                objections[file.id] = objection
        return objections

    def _heirs(self, file: File) -> list[list[File]]:
        """For each content that took its place, or that it has itself, the current files that have that content."""
        facts = self.inventory.facts
        contents = {file.content}
        for version in self._holdings.versions_with(file):
            later = [each for each in self._holdings.versions_of(version.path) if each.added >= version.added]
            contents.update(facts.file_of(each).content for each in later)
        return [self._current_files[content] for content in sorted(contents) if content in self._current_files]

    @cached_property
    def _holdings(self) -> Holdings:
        return Holdings(self.inventory.facts)

    @cached_property
    def _current_files(self) -> dict[bytes, list[File]]:
        facts = self.inventory.facts
        return by_content({version.file: facts.file_of(version) for version in facts.current()}.values())

    def _fault_of_all(self, copies: list[File]) -> Error | None:
        """None if one of them is sound."""
        for file in copies:
            if file.id not in self._faults:
                self._faults[file.id] = self._fault(file)
            if self._faults[file.id] is None:
                return None
        if self.force and all(file.gone or file.damaged for file in copies):  # The owner has given them up.
            return None
        path = self._path_of(copies[0])
        why = f"it is spared, since {path}, which took its place, is not sound: {self._faults[copies[0].id]}"
        return DamagedError(why, "run encrypt on that source, which mends it; or restore this with decrypt --as-of")

    def _fault(self, file: File) -> Error | None:
        inventory = self.inventory
        try:
            with confirmed(inventory.place_of(file), file, inventory.key, content_only=True) as (stored, index):
                authenticate(stored, inventory.key)
        except (DamagedError, MissingError) as error:
            if not file.gone:
                self.conditions.suspect(file)
            return error.with_traceback(None)
        condition = Condition.of(index)
        floor = least_allowed(file, inventory.catalogue.policy, protected=False, trained=condition.trained)
        if is_ruined(file, condition, floor):
            return Error(f"it was shrunk to quality {condition.quality}")
        return None

    def _if_better_than_its_restore(self, file: File) -> Error | None:
        condition = self.conditions.of(file)
        if condition is None or not condition.whole:
            return None
        return Error(
            "it is a whole original, and what took its place was made from a shrunk restore of it",
            "restore it with decrypt --as-of; or give --force to delete it",
        )

    def _if_its_source_was_spoilt(self, file: File, heirs: list[File]) -> Error | None:
        """A failing disk or an interrupted copy changes a source too, and a backup can't tell that from an edit."""
        if not heirs or not all(self._is_spoilt(heir, earlier=file) for heir in heirs):
            return None
        return Error(
            f"it is spared, since {self._path_of(heirs[0])}, which took its place, is empty or no readable picture",
            "look at that file, and restore this with decrypt --as-of; or give prune --force",
        )

    def _is_spoilt(self, later: File, *, earlier: File) -> bool:
        if later.content == earlier.content or earlier.damaged:
            return False
        if earlier.size > 0 and later.size == 0:
            return True
        return later.terms.pictureless and not earlier.terms.pictureless and self._has_picture(earlier)

    def _has_picture(self, file: File) -> bool:
        """Release 0.2.0 didn't record that."""
        try:
            with confirmed(self.inventory.place_of(file), file, self.inventory.key, content_only=True) as (_, index):
                return index.has_picture
        except (DamagedError, MissingError):
            return False

    def _announced(self, doomed: list[File]) -> list[File]:
        """Those that no backup has claimed or used by the time that it could know."""
        catalogue = self.inventory.catalogue
        catalogue.append(Facts().add(*(file._replace(stage=PruneState.ANNOUNCED) for file in doomed)))
        catalogue.catch_up()
        self.inventory.require_fit_to_change()
        announced = {file.id for file in doomed}
        doomed = [file for file in self._unneeded() if file.id in announced]
        catalogue.append(Facts().add(*(file._replace(stage=PruneState.DELETED) for file in doomed)))
        return doomed

    def _path_of(self, file: File) -> str:
        latest = max(self._holdings.versions_with(file), key=lambda version: version.added, default=None)
        return self.inventory.prefix + latest.path if latest else "a replaced copy"

    def _task(self, file: File) -> Deletion:
        place = self.inventory.place_of(file)
        path = self._path_of(file)
        return Deletion(place, path, place, self.inventory.size_of(file), label=f"{path} ({place})", file=file)


@dataclass(frozen=True)
class Delete:
    key: Key
    dry_run: bool = False

    def __call__(self, task: Deletion, threads: int) -> Outcome[None]:
        try:
            with task.source.open() as file:
                if self._is_another(file, task.file):
                    return Outcome(task, skipped=True)
            if not self.dry_run:
                task.source.delete(file.stat.version)
        except MissingError:
            return Outcome(task, skipped=True)
        return Outcome(task, common_notices=(_RETAINED,) if file.stat.retained else ())

    def _is_another(self, file: OpenFile, doomed: File) -> bool:
        """A plain name may have just been given to a new version, and a provider may have swapped two files."""
        try:
            if pin_of(Index.read(file).header) == doomed.pin:
                return False
        except DamagedError:
            return False
        try:
            return inspect(file, doomed.stored, self.key).file.id != doomed.id
        except (DamagedError, WrongKeyError):
            return not doomed.damaged
