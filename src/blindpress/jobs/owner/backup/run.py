"""A backup, from its sources to an outcome for each."""

import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace

from blindpress.archive.facts import File, Version
from blindpress.archive.holdings import Holdings
from blindpress.archive.journal import Journal, Standing
from blindpress.batch import Place
from blindpress.errors import Error, ExistsError
from blindpress.format.floors import WHOLE_FLOOR
from blindpress.jobs.owner.backup.changes import Change, Recorder
from blindpress.jobs.owner.backup.decision import Action, Here, InArchive, Options, decide
from blindpress.jobs.owner.backup.evidence import Source
from blindpress.jobs.owner.backup.examination import Examiner, Unread, alone
from blindpress.jobs.owner.backup.ledgers import Ledger
from blindpress.jobs.owner.backup.protection import Protector, foresee_protected
from blindpress.jobs.owner.backup.removals import Removals
from blindpress.jobs.owner.backup.situations import Assessor, Situation
from blindpress.jobs.owner.backup.sources import Sources
from blindpress.jobs.owner.backup.uploads import Uploads
from blindpress.jobs.owner.demands import weaker_copy
from blindpress.jobs.owner.encryption import KEEP_THEIR_BYTES
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Task, failure
from blindpress.jobs.wording import count
from blindpress.owner.settings import Settings

BATCH_FILES = 2000
BATCH_BYTES = 1 << 30
_FEWEST_FILES = 32  # in a batch, however large they are, so that every thread has work

_IDLE = (Action.KEEP, Action.STALE, Action.REFUSE)  # They write nothing.

_log = logging.getLogger("blindpress")
_SHARED = "stored already under another name, so nothing was uploaded"
_KEPT_SHRUNK = "kept as it was made smaller in the store: --unshrink stores the source whole again"
_KEPT_VERBATIM = "kept verbatim, as it was stored: --keep-pixels changes a stored copy only with --force"
_STALE = "stale, and left alone: the archive has changed or removed it. To store it, rename it"
_EVICTED = "iCloud has taken it off this disk, so it stays as it was stored"
_CONFLICT = "the archive has another version that this doesn't follow, so both stay, as a conflict"
_EMPTIED = "it is now empty. Its earlier version stays: see ls --history"
_MENDED = "its copy was missing, damaged or shrunk too far, so it was stored again"


@dataclass
class Backup:
    """It works in batches, so that a kill loses little, and a source is still cached when it is read again."""

    sources: Sources
    ledger: Ledger  # It is open.
    settings: Settings
    options: Options
    models: ModelCache | None  # None for a writer with only public keys
    runner: Runner
    dry_run: bool = False

    def __post_init__(self) -> None:
        self.conditions = self.ledger.conditions()
        self.protector = Protector(self.settings, self.ledger)
        self.recorder = Recorder(self.ledger, self.conditions, self.dry_run)
        self.uploads = Uploads(self.ledger, self.conditions, self.protector, self.options, self.runner, self.dry_run)
        self.journals: dict[Place, Journal] = {}
        for each in self.sources.inputs:
            if each.root not in self.journals:
                self.journals[each.root] = Journal(self.ledger.store, self.ledger.id, each.root)
        folders = [each for each in self.sources.inputs if each.folder and self.ledger.knows_paths]
        self.removals = [Removals(each, self.sources, self.journals[each.root]) for each in folders]
        self.departed: dict[bytes, File] = {}
        self.unrecorded: set[bytes] = set()  # the contents of the sources that are stale, or that failed

    def outcomes(self) -> Iterator[Outcome[Action]]:
        self._say_what_is_left_out()
        unread: list[Unread] = []
        yield from self._settle_by_journal(unread)
        yield from self._store_all(unread)
        yield from self._store_all(self._left_behind())
        for removals in self.removals:
            yield from self._end(removals)
        self._save()
        self._say_what_is_lacking()

    # The files that the journal vouches for.

    def _settle_by_journal(self, unread: list[Unread]) -> Iterator[Outcome[Action]]:
        """Those with which there is something to do go to `unread`, with all that have changed."""
        holdings = Holdings(self.ledger.facts)
        for removals in self.removals:
            self.departed |= removals.departed(holdings)
        assessor = self._assessor(holdings)
        yield from self._evicted(holdings)
        if self.ledger.policy.protect:
            changed = [task for task, journal in self._tasks() if self._vouched(task, journal) is None]
            self.protector.protected = foresee_protected(self.ledger.policy, self.ledger.facts, changed, self.runner)
        facts = self.ledger.facts
        here = (each for each in facts.current() if each.path in self.sources.names or not self.ledger.knows_paths)
        self.conditions.prefetch(map(facts.file_of, here))
        for task, journal in self._tasks():
            source = self._vouched(task, journal)
            if source and source.entry:
                situation = assessor.at_a_glance(source, facts.versions[source.entry.version])
                action = self._decide(source, situation)
                if action in _IDLE:
                    yield self._left_alone(source, situation, action)
                    continue
            unread.append((task, journal))

    def _tasks(self) -> Iterator[Unread]:
        for each in self.sources.inputs:
            journal = self.journals[each.root]
            yield from ((task, journal) for task in each.tasks)

    def _vouched(self, task: Task, journal: Journal) -> Source | None:
        path = self.ledger.path_for(task.name)
        entry = journal.get(path)
        if entry is None or entry.standing != Standing.COPY or not entry.stamp.vouches_for(task):
            return None
        version = self.ledger.facts.versions.get(entry.version)
        if version is None:
            return None
        file = self.ledger.facts.file_of(version)
        return Source(task, path, journal, entry, entry.stamp, entry.digest, frozenset([file.content]), entry.quality)

    # The files that have to be read.

    def _store_all(self, unread: list[Unread]) -> Iterator[Outcome[Action]]:
        for batch in _batches(unread, shuffled=self.ledger.layout.hides_order):
            while batch:
                again: list[Unread] = []
                yield from self._store(batch, again)
                batch = again
            self._save()

    def _left_behind(self) -> list[Unread]:
        """Two files here may stand for one version. If one has replaced it, the other needs a version of its own."""
        left = []
        for task, journal in self._tasks() if self.recorder.replaced else ():
            path = self.ledger.path_for(task.name)
            entry = journal.get(path)
            if entry and entry.standing == Standing.COPY and entry.version in self.recorder.replaced:
                journal.put(path, entry._replace(standing=Standing.DELETED))
                left.append((task, journal))
        return left

    def _store(self, batch: list[Unread], again: list[Unread]) -> Iterator[Outcome[Action]]:
        examiner = Examiner(self.ledger, self.models, self.runner)
        sources = examiner.hashed(batch)
        self.ledger.catch_up()
        holdings = Holdings(self.ledger.facts)
        sources = examiner.identified(sources, holdings)
        assessor = self._assessor(holdings)
        situations = examiner.with_other_pictures([(source, assessor.assess(source)) for source in sources])
        self.unrecorded |= examiner.failed_contents
        yield from examiner.failures
        changes: list[Change] = []
        for source, situation in situations:
            action = self._decide(source, situation)
            if action == Action.JOIN:
                self.recorder.keep(source, situation.versions[0])
                situation = assessor.unchanged(source, situation.versions[0])
                action = self._decide(source, situation)
            elif situation.here == Here.UNCHANGED and source.entry:
                self.recorder.keep(source, self._version_of(source, situation))
            if action in _IDLE:
                yield self._left_alone(source, situation, action)
            else:
                changes.append(self._change(source, situation, action, assessor))
        yield from self._make(changes, holdings, again)

    # Deciding, and acting on it.

    def _assessor(self, holdings: Holdings) -> Assessor:
        return Assessor(
            holdings, self.conditions, self.protector, self.ledger.layout, self.sources.names, self.departed
        )

    def _decide(self, source: Source, situation: Situation) -> Action:
        options = self.options
        if situation.here == Here.UNCHANGED and situation.versions and (options.force or options.unshrink):
            file = self.ledger.facts.file_of(situation.versions[0])
            is_poorer = source.is_shrunk_restore and file.digest != source.digest
            if file.id in self.uploads.written or (is_poorer and situation.archive != InArchive.SHRUNK):
                options = Options()  # Nothing is stored twice in a run, or from a restore that is no better.
        return decide(situation.here, situation.archive, options)

    def _version_of(self, source: Source, situation: Situation) -> Version:
        assert source.entry
        return situation.versions[0] if situation.versions else self.ledger.facts.versions[source.entry.version]

    def _left_alone(self, source: Source, situation: Situation, action: Action) -> Outcome[Action]:
        if action == Action.STALE:
            self.unrecorded |= source.contents
            return Outcome(alone(source.task), skipped=True, value=action, common_notices=(_STALE,))
        file = self.ledger.facts.file_of(situation.versions[0])
        if action == Action.REFUSE:
            return replace(self._failed(source, self._refusal(situation, file)), value=action)
        notices = tuple(self.protector.demands.caveats(file.terms))
        if situation.archive == InArchive.SHRUNK and not self.settings.quality:
            notices += (_KEPT_SHRUNK,)
        if self.settings.keep_pixels and self._is_verbatim_scan(source, file):
            notices += (_KEPT_VERBATIM,)
        return Outcome(source.task, skipped=True, stored_as=file.stored, value=action, common_notices=notices)

    def _is_verbatim_scan(self, source: Source, file: File) -> bool:
        """Whether it is in a format that --keep-pixels applies to, and can't be shrunk though its floor allows it."""
        from blindpress import imagefiles

        if file.terms.pictureless or file.terms.rebuilt or file.terms.floor == WHOLE_FLOOR:
            return False
        condition = self.conditions.in_full(file)
        if condition is None or not condition.whole or condition.next_quality is not None:
            return False
        try:
            return imagefiles.format_of(source.task.source.read(0, 4096)) in KEEP_THEIR_BYTES
        except Error:  # It is stored already, so this is no failure of the backup.
            return False

    def _refusal(self, situation: Situation, file: File) -> Error:
        if situation.here != Here.UNCHANGED:
            hint = "give --update to store it too. The earlier version stays"
            return ExistsError("conflict: it differs from the version that this machine has stored", hint)
        whole = situation.archive == InArchive.WEAKER
        return weaker_copy(self.protector.weakness(file, whole=whole) or "", whole=whole)

    def _failed(self, source: Source, error: Error) -> Outcome[Action]:
        self.unrecorded |= source.contents
        return failure(alone(source.task), error)

    def _change(self, source: Source, situation: Situation, action: Action, assessor: Assessor) -> Change:
        before = [self.ledger.facts.file_of(version) for version in situation.versions]
        before += [self.departed[content] for content in source.contents if content in self.departed]
        path = assessor.path_to_share(source) if self.ledger.knows_paths else None
        paths = [source.path, path or source.path, *(version.path for version in situation.versions)]
        protection = self.protector.of(paths=paths, before=before)
        ends = situation.versions if action in (Action.REPLACE, Action.STORE_AGAIN) else ()
        if path and action != Action.STORE_AGAIN:
            file = assessor.file_to_share(source, path, protection, unshrink=self.options.unshrink)
            if file:
                return Change(source, action, path, protection, ends, file)
        return Change(source, action, source.path, protection, ends)

    def _make(self, changes: list[Change], holdings: Holdings, again: list[Unread]) -> Iterator[Outcome[Action]]:
        """Each upload is reported when it is done, and each shared file once that is recorded."""
        for change, outcome in self.uploads.make(changes, holdings):
            if outcome.error:
                yield self._failed(change.source, outcome.error)
            elif change.uploaded:
                notices, common = self._notices(change)
                yield Outcome(
                    change.source.task,
                    bytes_out=outcome.bytes_out,
                    notices=notices if _EMPTIED in notices else outcome.notices + notices,
                    written=outcome.written,
                    value=change.action,
                    common_notices=outcome.common_notices + common,
                )
        made = [change for change in changes if change.file]
        overtaken = self.recorder.record(made, self.settings.readers.recipients)
        again += [(change.source.task, change.source.journal) for change in overtaken]
        redone = {change.source.path for change in overtaken}
        for change in made:
            if change.file and not change.uploaded and change.source.path not in redone:
                place = self.ledger.store.child(change.file.stored)
                notices, _ = self._notices(change)
                task = change.source.task
                yield Outcome(task, notices=notices, written=place, value=change.action, common_notices=(_SHARED,))
        if any(change.uploaded for change in made) and not self.dry_run:
            self.ledger.settle()

    def _notices(self, change: Change) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Its own, and those that it may have in common with many."""
        before = [self.ledger.facts.file_of(version) for version in change.ends]
        if change.action == Action.ADD_BESIDE:
            return (_CONFLICT,), ()
        if not change.source.stamp.size and any(file.size for file in before):
            return (_EMPTIED,), ()
        was_asked_for = self.options.force or self.options.unshrink
        common = tuple(self.protector.demands.floor_caveats(change.protection.inherited))
        if change.action == Action.STORE_AGAIN and not was_asked_for:
            common += (_MENDED,)
        return (), common

    # The files that have gone.

    def _end(self, removals: Removals) -> Iterator[Outcome[Action]]:
        if self.options.mirror:
            self.ledger.catch_up()
        holdings = Holdings(self.ledger.facts)
        try:
            ending = removals.to_end(holdings, self.options, self.unrecorded)
        except Error as error:
            yield failure(Task.about(removals.source.folder or removals.source.root), error)
            return
        removals.note(ending, holdings)
        if not ending:
            return
        self._save()
        versions = [version for departure in ending for version in departure.versions]
        self.recorder.end(versions, self.settings.readers.recipients)
        for departure in ending:
            task = Task.about(removals.source.root.child(departure.name), departure.versions[0].path)
            yield Outcome(replace(task, label=task.name), value=Action.END, counted=False)

    def _evicted(self, holdings: Holdings) -> Iterator[Outcome[Action]]:
        for outcome in self.sources.evicted:
            if any(not version.ended for version in holdings.versions_of(self.ledger.path_for(outcome.path))):
                yield Outcome(outcome.task, skipped=True, value=Action.KEEP, common_notices=(_EVICTED,))
            else:
                yield outcome

    def _save(self) -> None:
        if not self.dry_run:
            for journal in self.journals.values():
                journal.save()
            self.conditions.save()

    def _say_what_is_left_out(self) -> None:
        if self.sources.clutter:
            _log.info(
                "left out, as only an operating system or a NAS made them: %s", count(self.sources.clutter, "file")
            )
        is_new_here = any(not journal.existed for journal in self.journals.values())
        if is_new_here and self.ledger.facts.versions:
            _log.info("this machine has no journal of that input, so this run reads every file, and removes nothing")

    def _say_what_is_lacking(self) -> None:
        files = self.ledger.facts.files
        lacking = [id for id in self.conditions.missing | self.conditions.unsound if not files[id].gone]
        lacking = [id for id in lacking if not files[id].damaged]
        if lacking and self.ledger.knows_paths:
            _log.warning("the store lacks %s of the archive's: verify says which", count(len(lacking), "file"))


def _batches(unread: list[Unread], *, shuffled: bool) -> Iterator[list[Unread]]:
    if shuffled:
        secrets.SystemRandom().shuffle(unread)
    batch: list[Unread] = []
    size = 0
    for task, journal in unread:
        batch.append((task, journal))
        size += task.size
        if len(batch) >= BATCH_FILES or (size >= BATCH_BYTES and len(batch) >= _FEWEST_FILES):
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch
