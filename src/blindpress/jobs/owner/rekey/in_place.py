"""`rekey --in-place` on an archive: its files, then a record of their new pins, then every record."""

from collections.abc import Iterator
from dataclasses import replace

from blindpress.archive import names, records
from blindpress.archive.catalogue import Catalogue
from blindpress.archive.entries import Entry
from blindpress.archive.facts import Facts, PolicyText, Version
from blindpress.errors import ChangedError, Error, UsageError
from blindpress.format.container import Index
from blindpress.jobs.owner.inputs import Folder
from blindpress.jobs.owner.rekey.loose import LooseFolder
from blindpress.jobs.owner.rekey.sealing import Move, Resealing
from blindpress.jobs.owner.rekey.wishes import UnknownReaderError, Wishes
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan

_ROUNDS = 3  # while other runs keep adding files

Sealed = dict[bytes, tuple[Resealing, Index]]  # by the file's id


class InPlace(LooseFolder):
    def outcomes(self, runner: Runner) -> Iterator[Outcome[Index]]:
        if self.work.dry_run:
            yield from runner.run(self.work, self.plan)
            return
        yield from self.plan.left_out
        catalogue = self.inventory.catalogue
        done: Sealed = {}
        tasks = self.plan.tasks
        for _ in range(_ROUNDS):
            if catalogue.mine:
                self.inventory.adopt()
            known = set(catalogue.facts.files)
            failed = []  # It may be only that another run has moved the file.
            for outcome in collecting(runner.run(self.work, Plan(tasks, in_place=True)), tasks, done):
                if outcome.error:
                    failed.append(outcome)
                else:
                    yield outcome
            catalogue.catch_up()
            is_settled = bool(self.selection) or catalogue.facts.files.keys() <= known
            if is_settled:
                break
            self.inventory.survey()
            tasks = [task for task in self._plan().tasks if task.move and task.move.old.id not in done]
        yield from failed
        if not self.selection:
            found = self.inventory.found
            yield from runner.run(
                self.work, self._loose(found.models + found.spares + [f.stored for f in found.pruned])
            )
        self._record(done)
        if not is_settled:
            raise ChangedError(f"other runs keep adding to {self.inventory.store}, with the old keys", "run this again")

    def _plan(self) -> Plan[Resealing]:
        inventory = self.inventory
        catalogue = inventory.catalogue
        catalogue.clock.require_sound()
        if self.selection and not (self.wishes.keeps_key and catalogue.mine):
            hint = "leave out the selection, or give -o"
            raise UsageError("an archive has one owner, so only all of it can go to another key", hint)
        if not self.wishes.keeps_key and inventory.found.waiting:
            hint = "accept them, or move them out of the store: verify names them"
            raise UsageError(f"{inventory.store} has files that wait for accept, and would keep the old key", hint)
        wishes = self.wishes
        if self.selection and wishes.listed is not None:  # Only a rekey of the whole archive changes the policy.
            wishes = replace(wishes, added=catalogue.policy.recipients)
        entries = {entry.file.id: entry for entry in self._entries() if not entry.file.gone}
        for file in () if self.selection else inventory.facts.files.values():
            if file.id not in entries and not file.gone and file.stored in inventory.found.sizes:
                # Release 0.2.0 has replaced it, and it waits for prune.
                entries[file.id] = Entry.of(Version.beginning(names.source_name(file.stored), file.id, 0, None), file)
        # What is known to be damaged can't be sealed again. A change of keys must say that it keeps the old ones.
        only_floor = wishes.keeps_key and wishes.listed is None
        usable = [entry for entry in entries.values() if not (only_floor and entry.file.damaged)]
        try:
            return Plan([resealing(self.folder, entry, wishes) for entry in usable])
        except UnknownReaderError as error:
            raise UsageError(f"a file of {inventory.store} can't be sealed again: {error}", error.hint) from None

    def _entries(self) -> list[Entry]:
        inventory = self.inventory
        return self.selection.of(inventory.listing() if self.selection else inventory.history(), inventory.prefix)

    def _record(self, done: Sealed) -> None:
        catalogue = self.inventory.catalogue
        catalogue.facts.merge(self.inventory.unrecorded())
        facts = new_pins(catalogue, done)
        if self.wishes.floor is not None:
            chosen = (facts.files.get(id) or catalogue.facts.files[id].revised() for id in done)
            facts = Facts().add(*(file._replace(terms=file.terms._replace(own_floor=True)) for file in chosen))
        keeps_readers = all(task.readers is None for task, _ in done.values()) and self.wishes.listed is None
        if self.selection or (keeps_readers and catalogue.mine and self.wishes.keeps_key):
            # With their versions, which a new recipient has not seen.
            facts.add(*(entry.version for entry in self._entries() if entry.file.id in facts.files))
            catalogue.append(facts, self.wishes.audience_of(catalogue.recipients))
            return
        if self.wishes.listed is not None and catalogue.policy:
            text = catalogue.policy.text_with(self.wishes.listed)
            facts.policy = PolicyText(catalogue.facts.policy.revision + 1, text)
        catalogue.facts.merge(facts)
        catalogue.facts.recipients.update(self.wishes.listed or ())
        catalogue.snapshot(self.wishes.audience_of(catalogue.recipients))
        seal_records_again(catalogue, self.wishes)


def resealing(folder: Folder, entry: Entry, wishes: Wishes) -> Resealing:
    inventory = folder.inventory
    readers = wishes.readers_for(entry.file.terms, inventory.catalogue, relabels=False)
    move = Move(old=entry.file, new=entry.file, archive=inventory.id, path=entry.version.path)
    return Resealing(**folder.task_for(entry).fields(), readers=readers, floor=wishes.floor, move=move)


def collecting(outcomes: Iterator[Outcome[Index]], tasks: list[Resealing], done: Sealed) -> Iterator[Outcome[Index]]:
    """Pass the outcomes on, and put each new index in `done`."""
    by_identity = {id(task): task for task in tasks}
    for outcome in outcomes:
        task = by_identity.get(id(outcome.task))
        if task and task.move and outcome.value:
            done[task.move.new.id] = task, outcome.value
        yield outcome


def new_pins(catalogue: Catalogue, done: Sealed) -> Facts:
    known = catalogue.facts.files
    files = (task.recorded(known[id], index) for id, (task, index) in done.items())
    return Facts().add(*(file for file in files if file.pin != known[file.id].pin))


def seal_records_again(catalogue: Catalogue, wishes: Wishes) -> None:
    """Each under its own name, and signed with the new key."""
    for record in catalogue.every_record():
        try:
            audience = wishes.audience_of(record.recipients)
        except Error:  # Nobody but the key that is given up could read it. The snapshot has its facts.
            audience = wishes.audience_of(catalogue.recipients)
        blob = records.seal(replace(record, recipients=audience), wishes.ring, wishes.owner)
        catalogue.store.child(names.record_name(record.name)).write(blob, overwrite=True)
