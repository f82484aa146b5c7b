"""`rekey --in-place` on an archive: its files, then a record of their new pins, then every record."""

from collections.abc import Iterator
from dataclasses import replace

from blindpress.archive import names, records
from blindpress.archive.facts import Facts, Version
from blindpress.archive.listing import Entry
from blindpress.archive.records import Record
from blindpress.errors import ChangedError, UsageError
from blindpress.format.container import Index
from blindpress.jobs import Outcome, Task
from blindpress.jobs.owner.choosing import task_for
from blindpress.jobs.owner.rekeying.file import Move
from blindpress.jobs.owner.rekeying.folder import Folder
from blindpress.jobs.running import Run

_ROUNDS = 3  # while other runs keep adding files


class InPlace(Folder):
    def outcomes(self, run: Run) -> Iterator[Outcome]:
        yield from self.plan.left_out
        archive, done, tasks = self.archive, dict[bytes, Index](), self.plan.tasks
        for _ in range(_ROUNDS):
            if archive.catalogue.mine:
                archive.adopt()
            known, failed = set(archive.catalogue.facts.files), []
            for outcome in run(self.work, replace(self.plan, tasks=tasks, left_out=[])):
                if outcome.error:
                    failed.append(outcome)  # It may be only that another run has moved the file.
                else:
                    done[outcome.task.detail.old.id] = outcome.value
                    yield outcome
            archive.catalogue.catch_up()
            if settled := bool(self.selection) or archive.catalogue.facts.files.keys() <= known:
                break
            archive.survey()
            tasks = [task for task in self._tasks() if task.detail.old.id not in done]
        yield from failed
        if not self.selection:
            others = self._loose(archive.found.models + archive.found.spares + [f.stored for f in archive.found.pruned])
            yield from run(self.work, replace(self.plan, tasks=others, left_out=[]))
        self._record(done)
        if not settled:
            raise ChangedError(f"other runs keep adding to {archive.store}, with the old keys", "run this again")

    def _tasks(self) -> list[Task]:
        archive, owner = self.archive, self.work.readers.owner
        same_key = owner is not None and owner.secret == self.work.key.secret
        if self.selection and not (same_key and archive.catalogue.mine):
            hint = "leave out the selection, or give -o"
            raise UsageError("an archive has one owner, so only all of it can go to another key", hint)
        if not same_key and archive.found.waiting:
            hint = "accept them, or move them out of the store: verify names them"
            raise UsageError(f"{archive.store} has files that wait for accept, and would keep the old key", hint)
        entries = {entry.file.id: entry for entry in self._entries()}
        for file in () if self.selection else archive.facts.files.values():
            if file.id not in entries and file.stored in archive.found.sizes:  # It was replaced, and waits for prune.
                path = names.source_name(file.stored)
                entries[file.id] = Entry(path, Version(path, 0, file.id), file, None, None)
        return [
            replace(task_for(archive, self.top, each), detail=Move(each.file, each.file, archive.id, each.version.path))
            for each in entries.values()
            if not each.file.gone
        ]

    def _entries(self) -> list[Entry]:
        archive = self.archive
        return self.selection.of(archive.listing() if self.selection else archive.history(), archive.prefix)

    def _record(self, done: dict[bytes, Index]) -> None:
        catalogue, recipients = self.archive.catalogue, self.work.readers.recipients
        known = catalogue.facts.merge(self.archive.unrecorded()).files
        resealed = (self.work.as_sealed(known[id], index) for id, index in done.items())
        facts = Facts().add(*(file for file in resealed if file.pin != known[file.id].pin))
        if self.selection:  # With their versions, which a new recipient has not seen.
            catalogue.append(facts.add(*(e.version for e in self._entries() if e.file.id in facts.files)), recipients)
        else:
            catalogue.facts.merge(facts)
            catalogue.snapshot(recipients)
            catalogue.each_record(self._seal_again)

    def _seal_again(self, record: Record) -> None:
        readers = self.work.readers
        blob = records.seal(replace(record, recipients=readers.recipients), self.work.ring, readers.owner)
        self.archive.store.child(names.record_name(record.name)).write(blob, overwrite=True)
