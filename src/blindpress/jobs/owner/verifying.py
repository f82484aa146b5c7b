"""Checking stored files with the key, against the catalogue and against their sources."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from blindpress.archive.checking import Verdict, check, confirm, verdict_of
from blindpress.archive.facts import File
from blindpress.archive.found import inspect
from blindpress.archive.identity import digest_of
from blindpress.archive.selection import Selection
from blindpress.batch import Place
from blindpress.errors import Error, TargetError
from blindpress.format.floors import NO_FLOOR, Floor
from blindpress.format.marks import psnr_of
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.owner.backup.hashing import HashedSource, hash_source
from blindpress.jobs.owner.backup.matching import ADDED_EXTENSIONS
from blindpress.jobs.owner.choosing import Input, about, failures, loose_task, task_for
from blindpress.jobs.owner.comparing import is_copy_of
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.owner.decrypt import as_file
from blindpress.provider.info import summary

_CONFLICT = "two machines wrote this path at once, or two senders did, and both versions are kept"


class Expected(NamedTuple):
    """The detail of a task that an archive lists, and whose name is its path. A loose file's has none."""

    file: File
    archive: bytes
    current: bool
    conflict: bool
    aliases: frozenset[bytes]  # the digests of restores that a backup has found to be of this file
    sharers: tuple[Task, ...] = ()  # other paths that have this file, and get its outcome


@dataclass(frozen=True)
class Verifying:
    models: ModelCache
    required: Floor = NO_FLOOR
    sources: Place | None = None  # the folder that was encrypted
    quick: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        expected: Expected | None = task.detail
        opener, name = self.models.opener(task.source, threads), task.name
        index = check(task.source, expected and expected.file, opener, quick=self.quick or bool(self.sources))
        if expected is None:
            with task.source.open() as file:
                name = inspect(file, task.name, self.models.key).version.path
        counts = (expected is None or expected.current) and not index.header.holds_model
        source = self._source_of(name) if counts else None
        restored = bool(source and expected and self._is_restore(source, expected, threads))
        if source and not restored:
            self._compare(task, source, expected, threads)
        elif self.sources:
            check(task.source, expected and expected.file, opener)
        if counts and (index.promise < self.required.mark or not self.required.layers(index.grades)):
            raise TargetError(
                f"it was shrunk to {summary(index)}, and must be {self.required}",
                "keep its source",
            )
        better = source and not (index.whole or restored)
        notices = (f"was shrunk, to {summary(index)}: its source is better",) if better else ()
        facts = {
            "name": name,
            "psnr": psnr_of(index.promise),
            "matches_source": bool(source),
            "verdict": verdict_of(index),
        }
        return Outcome(task, notices=notices, value=(facts, source))

    def _source_of(self, name: str) -> Place | None:
        """A restore of a shrunk picture may stand in its place, with an extension added."""
        places = (self.sources.child(name + end) for end in ("", *ADDED_EXTENSIONS)) if self.sources else ()
        return next((place for place in places if place.exists()), None)

    def _is_restore(self, place: Place, expected: Expected, threads: int) -> bool:
        """Raises if its digest shows that it is no copy, as it does of an edit too small to see in a shrunk file."""
        file, source = expected.file, hash_source(about(place), threads).value
        assert isinstance(source, HashedSource)
        digest = digest_of(expected.archive, source.sha256)
        keys = [expected.archive, *(each.secret for each in (self.models.key, *self.models.key.others))]
        if source.marker and any(source.marker.file(k) == file.id and source.marker.is_unedited(k) for k in keys):
            return True
        if file.digest and digest not in (file.digest, *expected.aliases) and not (file.terms.rebuilt or file.sender):
            raise _mismatch(place)
        return digest in expected.aliases

    def _compare(self, task: Task, source: Place, expected: Expected | None, threads: int) -> None:
        """This reads all of the file, and so stands for a full check."""
        with task.source.open() as file, source.open() as original:
            if expected:
                confirm(file, expected.file, self.models.key)
            opened = self.models.opener(task.source, threads).open(file)
            if not is_copy_of(opened, original):
                raise _mismatch(source)
            if opened.content.samples is not None:
                deque(as_file(opened)[0], maxlen=0)


def _mismatch(source: Place) -> Error:
    return Error(f"it doesn't match {source}", "if the source has changed, run encrypt --update")


def plan_check(planned: Plan, source: Input, selection: Selection, each_path: bool) -> None:
    """Add an archive's part of `verify` to the plan: each file once, unless `each_path` has a source to compare."""
    archive, top = source
    archive.catalogue.check_every_record()
    planned.left_out += failures(archive, archive.faults(), selection)
    current, tasks = selection.of(archive.listing(), archive.prefix), dict[object, list[Task]]()
    listed, rivals = {entry.file.id for entry in archive.listing()}, {e.version.path for e in current if e.conflict}
    for entry in current:
        aliases = frozenset(filter(None, [entry.version.digest]))
        expected = Expected(entry.file, archive.id, True, entry.version.path in rivals, aliases)
        task = replace(task_for(archive, top, entry), detail=expected)
        tasks.setdefault(entry.path if each_path else entry.file.id, []).append(task)
    for entry in selection.of(archive.history(), archive.prefix):
        if entry.file.id not in listed and not entry.file.gone:
            task = task_for(archive, top, entry)
            expected = Expected(entry.file, archive.id, False, False, frozenset())
            tasks[entry.file.id] = [replace(task, detail=expected, label=f"an earlier {task.name} ({task.source})")]
    planned.tasks += [replace(task, detail=task.detail._replace(sharers=tuple(rest))) for task, *rest in tasks.values()]
    if not selection.picks:
        planned.tasks += [loose_task(archive, top, name) for name in archive.found.models]


def with_verdicts(outcomes: Iterable[Outcome], sources: Plan | None, complete: bool) -> Iterator[Outcome]:
    """One for each path; then, if the check was `complete`, a failure for each source that no sound file matched."""
    matched = set()
    for outcome in outcomes:
        expected: Expected | None = outcome.task.detail
        facts, source = outcome.value or ({"name": outcome.task.name, "matches_source": False}, None)
        if isinstance(outcome.error, TargetError):
            facts["verdict"] = Verdict.SHRUNK
        elif outcome.error:
            facts["verdict"] = verdict_of(outcome.error)
        facts["earlier"] = bool(expected and not expected.current)
        common = ("shrunk, within the floor",) * (facts["verdict"] == Verdict.SHRUNK and not outcome.error)
        matched.add(source)
        for at, task in enumerate((outcome.task, *(expected.sharers if expected else ()))):
            notices = outcome.notices + (_CONFLICT,) * bool(task.detail and task.detail.conflict)
            row = facts | {"name": task.name} if at else facts
            yield replace(
                outcome, task=replace(task, size=0) if at else task, value=row, notices=notices, common_notices=common
            )
    if sources is not None and complete:
        yield from sources.left_out
        for task in sources.tasks:
            if task.source not in matched:
                yield Outcome(task, error=Error("it has no sound, matching copy", "keep it, and run encrypt again"))
