"""Checking one stored file: against the catalogue, the policy and its source."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from blindpress.archive import names
from blindpress.archive.conditions import Condition, is_ruined, least_allowed
from blindpress.archive.entries import Entry
from blindpress.archive.found import inspect
from blindpress.archive.identity import digest_of
from blindpress.archive.journal import JournalEntry
from blindpress.archive.policy import Policy
from blindpress.archive.soundness import Verdict, check, confirmed, verdict_of
from blindpress.batch import Place
from blindpress.errors import Error, TargetError
from blindpress.format.container import Index
from blindpress.format.floors import NO_FLOOR, WHOLE_FLOOR, Floor
from blindpress.format.marks import BEST_QUALITY, psnr_of
from blindpress.jobs.owner.backup.hashes import hash_source
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.tasks import Outcome, Task
from blindpress.provider.info import summary


class Checked(NamedTuple):
    verdict: Verdict
    quality: int | None = None  # None unless it is shrunk
    psnr: float | None = None
    matches_source: bool = False
    earlier: bool = False  # whether it is only in the history


class Expected(NamedTuple):
    """What an archive says of a file."""

    entry: Entry
    archive: bytes
    current: bool
    policy: Policy | None = None  # None where there is no catalogue, and so no default floor
    protected: bool = False
    restore: tuple[str, JournalEntry] | None = None  # what this machine restored it as, in the folder of sources


@dataclass(frozen=True, slots=True, kw_only=True)
class Check(Task):
    expected: Expected | None = None  # None for a loose file
    has_rival: bool = False
    sharers: tuple["Check", ...] = ()  # other paths that have this file, and get its outcome


class Finding(NamedTuple):
    checked: Checked
    source: Place | None = None  # that it matches


@dataclass(frozen=True)
class Verify:
    models: ModelCache
    required: Floor = NO_FLOOR
    sources: Place | None = None  # the folder that was encrypted
    quick: bool = False

    def __call__(self, task: Check, threads: int) -> Outcome[Finding]:
        expected = task.expected
        file = expected.entry.file if expected else None
        opener = self.models.opener(task.source, threads)
        index = check(task.source, file, opener, quick=self.quick or bool(self.sources))
        name = task.name if expected else self._name_in(task)
        counts = (expected is None or expected.current) and not index.header.holds_model
        source = self._source_of(name, expected) if counts else None
        quality = self._match(task, source, threads) if source else None
        if self.sources and (source is None or quality is not None):  # A comparison has read all of it otherwise.
            check(task.source, file, opener)
        checked = Checked(
            verdict=verdict_of(index),
            quality=None if index.whole else Condition.of(index).quality,
            psnr=psnr_of(index.promise),
            matches_source=bool(source),
        )
        error = self._shortfall(index, expected, quality) if counts and not index.whole else None
        if error:
            return Outcome(task, error=error, known_as=name, value=Finding(checked._replace(matches_source=False)))
        is_poorer = source and not index.whole and quality is None
        notices = (f"was shrunk, to {summary(index)}: its source is better",) if is_poorer else ()
        return Outcome(task, notices=notices, known_as=name, value=Finding(checked, source))

    def _name_in(self, task: Task) -> str:
        with task.source.open() as file:
            return inspect(file, task.name, self.models.key).path

    def _shortfall(self, index: Index, expected: Expected | None, restored_at: int | None) -> Error | None:
        """Of a shrunk file. `restored_at` is the quality of the restore that stands in its source's place."""
        condition = Condition.of(index)
        shrunk = f"it was shrunk to {summary(index)}"
        if not self.required.layers([condition.last]):
            hint = "keep its source: encrypt --unshrink stores it whole again"
            return TargetError(f"{shrunk}, and must be {self.required}", hint)
        if restored_at is not None and restored_at > condition.quality:
            why = f"{shrunk} after it was restored here at quality {restored_at}"
            return TargetError(why, "keep that copy, and store it with encrypt --unshrink")
        if expected is None or expected.policy is None:
            return None
        file = expected.entry.file
        floor = least_allowed(file, expected.policy, protected=expected.protected, trained=condition.trained)
        if not is_ruined(file, condition, floor):
            return None
        if floor == WHOLE_FLOOR:
            rule = "though the policy keeps it whole"
        elif expected.policy.floor is None:
            rule = f"below the default floor, {floor}"
        else:
            rule = f"below the policy's floor, {floor}"
        return TargetError(f"{shrunk}, {rule}", "run encrypt on its source, which stores it again; or accept it")

    def _source_of(self, name: str, expected: Expected | None) -> Place | None:
        """A restore may stand in its place, under a name of its own."""
        if self.sources is None:
            return None
        candidates = [name, *(name + extension for extension in names.ADDED_EXTENSIONS)]
        if expected and expected.restore:
            candidates.append(expected.restore[0])
        places = (self.sources.child(self.sources.safe_name(each)) for each in candidates)
        return next((place for place in places if place.exists()), None)

    def _match(self, task: Check, source: Place, threads: int) -> int | None:
        """Raises unless the file is a copy of the source. If that is a restore of it, gives its quality."""
        expected = task.expected
        if expected:
            quality = self._as_restore(source, expected, threads)
            if quality is not None:
                return quality
        from blindpress.jobs.owner.likeness import is_copy_of
        from blindpress.owner.decrypt import as_file

        file = expected.entry.file if expected else None
        with confirmed(task.source, file, self.models.key) as (stored, _), source.open() as original:
            opened = self.models.opener(task.source, threads).open(stored)
            if not is_copy_of(opened, original):
                raise _mismatch(source)
            if opened.content.samples is not None:
                deque(as_file(opened)[0], maxlen=0)
        return None

    def _as_restore(self, source: Place, expected: Expected, threads: int) -> int | None:
        """Raises if its digest shows that it is no copy, as it does of an edit too small to see in a shrunk file."""
        file = expected.entry.file
        hashed = hash_source(Task.about(source), threads).value
        assert hashed
        digest = digest_of(expected.archive, hashed.sha256)
        if digest == file.digest:
            return None
        keys = [expected.archive, *(key.secret for key in (self.models.key, *self.models.key.others))]
        for origin in map(hashed.marker.origin, keys) if hashed.marker else ():
            if origin.file == file.id and not origin.edited:
                return origin.quality
        if expected.restore and expected.restore[1].digest == digest and expected.restore[1].quality < BEST_QUALITY:
            return expected.restore[1].quality
        if digest == expected.entry.version.digest:
            return 0
        if file.digest and not (file.terms.rebuilt or file.sender):
            raise _mismatch(source)
        return None


def _mismatch(source: Place) -> Error:
    return Error(f"it doesn't match {source}", "run encrypt --update, which stores a change, and names a stale copy")
