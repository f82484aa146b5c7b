"""A backup by the owner, who can read the catalogue and add to it."""

import logging
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from blindpress.archive import names
from blindpress.archive.checking import check
from blindpress.archive.facts import Facts, File, Version
from blindpress.archive.found import adoption
from blindpress.archive.identity import ID_BYTES, digest_of
from blindpress.archive.reading import Archive
from blindpress.batch import Place
from blindpress.errors import DamagedError, Error, MissingError, UsageError, WrongKeyError
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.owner.backup import mirroring
from blindpress.jobs.owner.backup.batches import batches, hashed, require_naming
from blindpress.jobs.owner.backup.hashing import Comparing
from blindpress.jobs.owner.backup.matching import Match, Matcher, Options
from blindpress.jobs.owner.backup.recording import record
from blindpress.jobs.owner.backup.uploading import Uploading, UploadOrder, unused_id
from blindpress.jobs.owner.choosing import about, failures
from blindpress.jobs.owner.encrypting import Demands
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.running import Run
from blindpress.jobs.wording import count
from blindpress.owner.encrypt import Settings

_log = logging.getLogger("blindpress")
_SHARED = "stored already under another name, so nothing was uploaded"
_EMPTIED = "it is now empty. Its earlier version stays until it is pruned: see ls --history"


def open_archive(store: Place, models: ModelCache, plain: bool | None) -> tuple[Archive, bool]:
    """The archive that a backup will add to, and whether its names are plain. Nothing is written yet."""
    archive = Archive(store, models.key)
    archive.require_owner()
    archive.survey(ours_only=True)
    archive.require_owner()
    if archive.catalogue.id:
        require_naming(store, archive.catalogue.plain, plain)
        return archive, archive.catalogue.plain
    if archive.lost:
        hint = "restore it from another copy of the store; or run accept, to rebuild it from the files"
        raise MissingError(f"the catalogue of {store} is missing", hint)
    if archive.id:
        raise UsageError(f"{store} is a folder inside an archive", "give -o the archive's top")
    if not archive.found.waiting and any(isinstance(why, WrongKeyError) for why in archive.found.strays.values()):
        raise WrongKeyError(f"this key opens none of the files in {store}", "use their key, or another folder")
    earlier = [each.file.stored for each in archive.found.waiting if each.predates_archives]
    if not earlier:
        return archive, bool(plain)
    require_naming(store, shown := not any(map(names.is_hidden, earlier)), plain)
    if shown and plain is None:
        _log.info("%s keeps its plain names: rekey --hide-names makes a copy that hides them", store)
    return archive, shown


@dataclass
class Backup:
    archive: Archive
    plain: bool
    settings: Settings
    models: ModelCache
    options: Options
    run: Run
    _began: int = field(default_factory=time.time_ns)
    _absent: set[bytes] = field(default_factory=set)
    _shrunk: set[bytes] = field(default_factory=set)
    _sources: set[str] = field(default_factory=set)
    _seen: set[str] = field(default_factory=set)  # the paths that the sources stand for

    def outcomes(self, plan: Plan, mirror: bool = False, exclude: Sequence[str] = ()) -> Iterator[Outcome]:
        yield from plan.left_out
        if not (plan.tasks or self.archive.catalogue.id):
            return
        yield from self._prepare()
        catalogue, self._sources = self.archive.catalogue, {task.name for task in plan.tasks}
        covered = mirroring.covered(catalogue.facts, plan, exclude) if mirror else []
        to_read: list[Task] = []
        yield from self._settle_unread(plan.tasks, to_read)
        for batch in batches(to_read, shuffled=not self.plain):
            while batch:
                again: list[Task] = []
                yield from self._store(batch, again)
                batch = again
        if mirror:
            yield from self._mirror(covered)
        if missing := {each.file for each in catalogue.facts.versions.values()} & self._absent:
            _log.warning("the store lacks %s of the archive's: verify says which", count(len(missing), "file"))

    def _prepare(self) -> Iterator[Outcome]:
        """Begin the catalogue, or adopt what a killed run left; and see which files are there."""
        archive, catalogue = self.archive, self.archive.catalogue
        for folder in (archive.store, archive.store.child(names.CATALOGUE)):
            folder.sweep()
        if catalogue.id:
            yield from failures(archive, catalogue.faults())
        else:
            if catalogue.replaced:
                _log.warning(
                    "this machine has seen an archive in %s, which has gone: verify will say so", archive.store
                )
            id = secrets.token_bytes(ID_BYTES)
            earlier = [each.joining(id) for each in archive.found.waiting if each.predates_archives]
            if not catalogue.begin(
                id, self.plain, adoption(catalogue.facts, earlier), self.settings.readers.recipients
            ):
                require_naming(archive.store, catalogue.plain, self.plain)
            archive.survey(ours_only=True)
        self._see_what_is_there()
        archive.adopt()
        if waiting := len(archive.found.waiting):
            _log.info("waiting for accept: %s, which verify names", count(waiting, "file"))

    def _see_what_is_there(self) -> None:
        """By the store's listing alone. A file that is recorded later is taken to be there."""
        archive, holders = self.archive, _holders(self.archive.facts)
        for file in (file for file in archive.facts.files.values() if not file.gone):
            size = archive.found.sizes.get(file.stored, 0)
            smaller = 0 < size < file.stored_size or not file.stored_size
            if not size or holders[file.stored] is not file or (smaller and self._is_unsound(file)):
                self._absent.add(file.id)
            elif smaller:
                self._shrunk.add(file.id)

    def _is_unsound(self, file: File) -> bool:
        """--force replaces a copy that was cut short, and not one that was shrunk."""
        try:
            place = self.archive.place_of(file)
            return self.options.afresh and not check(place, file, self.models.opener(place), quick=True)
        except (DamagedError, MissingError):
            return True

    def _matcher(self) -> Matcher:
        catalogue, key = self.archive.catalogue, self.models.key
        marker_keys = [catalogue.id, *(each.secret for each in (key, *key.others))]
        given = Demands(self.settings), self.options, self._sources, self._absent, self._shrunk, self._began
        return Matcher(catalogue.facts, catalogue.id, self.plain, marker_keys, *given)

    def _settle_unread(self, tasks: list[Task], to_read: list[Task]) -> Iterator[Outcome]:
        matcher, changed = self._matcher(), []
        for task in tasks:
            self._seen.update((task.name, matcher.stem(task.name)))
            try:
                match = matcher.unread(task)
            except Error as error:
                yield Outcome(task, error=error)
                continue
            if match is None:
                to_read.append(task)
            elif match.ends or match.copies & self._absent:
                changed.append(match)
            else:
                yield self._outcome(match)
        yield from self._record(changed, set(), to_read)

    def _store(self, tasks: list[Task], again: list[Task]) -> Iterator[Outcome]:
        failed: list[Outcome] = []
        matches = self._matches(tasks, failed)
        yield from failed
        fresh: set[bytes] = set()
        uploads, matches = [each for each in matches if not each.file], [each for each in matches if each.file]
        yield from self._upload(uploads, matches, fresh)
        yield from self._record(matches, fresh, again)
        if self.plain and fresh and self.archive.store.child(names.EARLIER).exists():  # Record what was set aside.
            self.archive.survey(ours_only=True, sizes=False)
            self.archive.adopt()

    def _matches(self, tasks: list[Task], failed: list[Outcome]) -> list[Match]:
        sources, matches = hashed(tasks, self.run, failed), []
        self.archive.catalogue.catch_up()
        matcher = self._matcher()
        copies = {task.name: matcher.copies(task, source) for task, source in sources}
        doubts = ((task, matcher.doubtful(task)) for task, _ in sources if not copies[task.name])
        comparisons = [
            replace(task, destination=task.source, detail=[(self.archive.place_of(file), file) for file in files])
            for task, files in doubts
            if files
        ]
        for outcome in self.run(Comparing(self.models), Plan(comparisons)) if comparisons else ():
            if outcome.error:
                failed.append(outcome)
                del copies[outcome.task.name]
            elif outcome.value:
                copies[outcome.task.name] = matcher.copies_of([outcome.value])
        for task, source in sources:
            try:
                matches += [matcher.match(task, source, copies[task.name])] if task.name in copies else []
            except Error as error:
                failed.append(Outcome(task, error=error))
        return matches

    def _upload(self, uploads: list[Match], done: list[Match], fresh: set[bytes]) -> Iterator[Outcome]:
        """Once for each content. The outcomes of the other paths that have it come when they are recorded."""
        catalogue, options = self.archive.catalogue, self.options
        work = Uploading(self.settings, self.archive.store, catalogue.id, self.plain, options.update, options.force)
        holders = _holders(catalogue.facts) if self.plain and uploads else {}
        groups: dict[bytes, list[Match]] = {}
        tasks = []
        for match in uploads:
            assert match.source
            digest = digest_of(catalogue.id, match.source.sha256)
            id = unused_id(catalogue.id, digest + os.fsencode(match.path) * self.plain, catalogue.facts.files)
            if id not in groups:
                holder = holders.get(names.stored_name(match.path))
                after = max((each.added for each in match.ends), default=0)
                order = UploadOrder(match.path, id, digest, match.source.version, holder.pin if holder else b"", after)
                tasks.append(work.task_for(match.task, order))
            groups.setdefault(id, []).append(match)
        for outcome in self.run(work, Plan(tasks)) if tasks else ():
            first, *others = groups[outcome.task.detail.id]
            if outcome.error:
                yield from (Outcome(match.task, error=outcome.error) for match in (first, *others))
                continue
            file = outcome.value.file
            done += [match._replace(file=file) for match in others]
            done.append(first._replace(file=file, reported=not outcome.skipped))
            if not outcome.skipped:
                fresh.add(file.id)
                emptied = not file.size and any(catalogue.facts.files[each.file].size for each in first.ends)
                yield replace(outcome, value={"name": first.path}, notices=(_EMPTIED,) if emptied else outcome.notices)

    def _record(self, matches: list[Match], fresh: set[bytes], again: list[Task]) -> Iterator[Outcome]:
        lost = record(self.archive.catalogue, matches, fresh, self._absent, self.settings.readers.recipients)
        self._absent.update(match.file.id for match in lost if match.file)
        again += [match.task for match in lost]
        redone = {match.task.name for match in lost}
        yield from (self._outcome(each) for each in matches if not each.reported and each.task.name not in redone)

    def _outcome(self, match: Match) -> Outcome:
        assert match.file
        place, kept = self.archive.place_of(match.file), bool(match.same and match.same.file == match.file.id)
        notices = match.notices if kept else (_SHARED,)
        return Outcome(match.task, skipped=kept, written=place, value={"name": match.path}, common_notices=notices)

    def _mirror(self, covered: list[Version]) -> Iterator[Outcome]:
        catalogue = self.archive.catalogue
        catalogue.catch_up()
        try:
            removal = mirroring.removal(catalogue.facts, covered, self._seen, self.options.force)
        except Error as error:
            yield Outcome(about(self.archive.store), error=error)
            return
        catalogue.append(removal, self.settings.readers.recipients)
        if removal:
            _log.info(
                "%s left the listing; the history keeps all until you prune", count(len(removal.versions), "path")
            )


def _holders(facts: Facts) -> dict[str, File]:
    """By stored name. A plain one whose file went missing may since have been given to another."""
    return {file.stored: file for file in sorted(facts.files.values(), key=lambda file: file.made) if not file.gone}
