"""The uploads of one batch: one for each content, however many paths have it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from blindpress.archive.conditions import Conditions
from blindpress.archive.facts import File
from blindpress.archive.holdings import Holdings
from blindpress.archive.identity import NOTHING, Identity
from blindpress.batch.disk import DiskPlace
from blindpress.errors import Error
from blindpress.jobs.owner.backup.changes import Change
from blindpress.jobs.owner.backup.decision import Options
from blindpress.jobs.owner.backup.ledgers import Ledger
from blindpress.jobs.owner.backup.protection import Protector
from blindpress.jobs.owner.backup.upload import StoreSource, Upload, as_if_stored, unused_id
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, failure
from blindpress.system import encode_name


@dataclass
class Uploads:
    ledger: Ledger
    conditions: Conditions
    protector: Protector
    options: Options
    runner: Runner
    dry_run: bool
    written: set[bytes] = field(default_factory=set)  # the ids of all that this run has stored

    def make(self, changes: list[Change], holdings: Holdings) -> Iterator[tuple[Change, Outcome[File]]]:
        """Give a file to each change that has none, unless its outcome is an error."""
        groups: dict[bytes, list[Change]] = {}
        for change in changes:
            if change.file is None:
                id = unused_id(self.ledger.id, self._description(change), self.ledger.facts.files)
                groups.setdefault(id, []).append(change)
        now = self.ledger.now()
        tasks = []
        for id, group in groups.items():
            try:
                tasks.append(self._task(group[0], id, holdings, now))
            except Error as error:
                yield from ((change, failure(change.source.task, error)) for change in group)
        by_name = {group[0].source.task.name: group for group in groups.values()}
        for outcome in self._run(tasks, by_name):
            first, *others = by_name[outcome.path]
            if outcome.value:
                self._give(outcome.value, first, others, outcome)
            yield from ((change, outcome) for change in (first, *others))

    def _run(self, tasks: list[Upload], by_name: dict[str, list[Change]]) -> Iterator[Outcome[File]]:
        ledger = self.ledger
        if self.dry_run:
            return (as_if_stored(task, ledger.layout, by_name[task.name][0].source.digest) for task in tasks)
        work = StoreSource(self.protector.demands.settings, ledger.store, ledger.layout, self.options)
        return self.runner.run(work, Plan(tasks), overlap=not isinstance(ledger.store, DiskPlace))

    def _give(self, file: File, first: Change, others: list[Change], outcome: Outcome[File]) -> None:
        file = file._replace(
            digest=first.source.digest,
            restored_from=first.source.origin,
            terms=file.terms._replace(own_floor=first.protection.own_floor),
        )
        first.uploaded = not outcome.skipped
        for change in (first, *others):
            change.file = file
        if first.uploaded:
            self.written.add(file.id)
            self.conditions.add(file, outcome.bytes_out or file.stored_size)

    def _description(self, change: Change) -> bytes:
        """All that makes one new file differ from another."""
        settings = self.protector.demands.settings
        is_for_one_path = self.ledger.layout.sets_aside or not self.ledger.knows_paths
        manner = (
            change.path if is_for_one_path else None,
            [str(floor) for floor in change.protection.floors],
            sorted(recipient.public for recipient in change.protection.recipients),
            settings.model.id if settings.model else None,
            (settings.quality, settings.keep_bytes, settings.keep_pixels),
        )
        return change.source.digest + encode_name(repr(manner))

    def _task(self, change: Change, id: bytes, holdings: Holdings, now: int) -> Upload:
        ledger = self.ledger
        source = change.source
        assert source.hashed
        name = ledger.layout.name_for(source.task.name, id)
        # With plain names, the latest file of its path has its name.
        files = [ledger.facts.file_of(version) for version in holdings.versions_of(change.path)]
        named = [file for file in files if file.stored == name and not file.gone]
        holder = max(named, key=lambda file: file.made, default=None)
        follows = ledger.id_in_catalogue(ledger.facts.file_of(change.ends[0])) if change.ends else NOTHING
        digest = ledger.sealed_digest(source.hashed.sha256)
        return Upload(
            source=source.task.source,
            name=source.task.name,
            destination=ledger.store.child(name),
            size=source.task.size,
            identity=Identity(archive=ledger.id, file=id, made=now, digest=digest, follows=follows),
            version=source.hashed.version,
            readers=self.protector.readers_for(change.protection),
            floors=change.protection.floors,
            holder=holder.pin if holder else b"",
            holder_is_damaged=holder is not None and not self.conditions.is_usable(holder),
        )
