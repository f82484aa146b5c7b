"""`rekey -o` on an archive: all of it with its history, or a selection that shows nothing of the rest."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

from blindpress.archive import names, packing, records
from blindpress.archive.audiences import able_to_read
from blindpress.archive.catalogue import Catalogue
from blindpress.archive.clutter import is_clutter
from blindpress.archive.entries import Entry
from blindpress.archive.facts import Facts, File, PolicyText, PruneState, Version
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.memory import Seen
from blindpress.archive.record_names import next_name
from blindpress.archive.records import Record
from blindpress.batch import Place
from blindpress.crypto.archive_keys import mac
from blindpress.errors import UsageError
from blindpress.format.container import Index
from blindpress.jobs.owner.rekey.in_place import Sealed, collecting
from blindpress.jobs.owner.rekey.loose import LooseFolder
from blindpress.jobs.owner.rekey.sealing import Move, Resealing
from blindpress.jobs.owner.rekey.wishes import UnknownReaderError
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan
from blindpress.system import encode_name


class Copy(LooseFolder):
    """A whole copy for the owner stays the same archive. Any other has new ids, which a rerun finds again."""

    out: Place

    def outcomes(self, runner: Runner) -> Iterator[Outcome[Index]]:
        done: Sealed = {}
        yield from collecting(runner.run(self.work, self.plan), self.plan.tasks, done)
        needed = {names.model_name(index.header.model_id) for _, index in done.values()}
        models = self._loose(name for name in self.inventory.found.models if name in needed or not self.selection)
        models.tasks = [task for task in models.tasks if not task.destination.exists()]
        yield from runner.run(self.work, models)
        if done and not self.work.dry_run:
            self._record(done)

    def _plan(self) -> Plan[Resealing]:
        inventory = self.inventory
        was_plain = inventory.catalogue.plain
        if self.plain is None:
            self.plain = was_plain and not self.selection
        if self.plain and not (was_plain or self.selection):
            hint = "give a selection, such as --include '*'"
            raise UsageError("a copy with plain names can't keep this history", hint)
        has_no_owner = self.wishes.owner is None and not self.plain
        self._is_new = bool(self.selection) or not inventory.catalogue.id or has_no_owner
        self._id = self._new_id() if self._is_new else inventory.id
        self._versions: list[Version] = []
        tasks: dict[bytes, Resealing] = {}
        listing = inventory.listing() if self.selection else inventory.history()
        entries = self.selection.of(listing, inventory.prefix)
        self.selection.report_other_kinds(inventory.prefix + entry.path for entry in listing)
        for entry in sorted(entries, key=lambda each: bool(each.version.ended)):
            if not entry.file.gone and not (entry.file.damaged and entry.version.ended):
                file, version = self._anew(entry) if self._is_new else (entry.file, entry.version)
                self._versions.append(version)
                if file.id not in tasks:
                    tasks[file.id] = self._task(entry, file, version.path)
        self._require_room({task.move.new.stored for task in tasks.values() if task.move})
        return Plan(secrets.SystemRandom().sample(list(tasks.values()), len(tasks)))  # Their order would show.

    def _new_id(self) -> bytes:
        recipients = sorted(each.public for each in self.wishes.listed or ())
        asked = encode_name(str(self.out.resolved())) + b"".join(recipients)
        return mac(self.wishes.key.secret, b"archive", self.inventory.id + asked, ID_BYTES)

    def _task(self, entry: Entry, file: File, path: str) -> Resealing:
        if not self.plain:
            file = file._replace(stored=names.hidden_name(file.id))
        elif self.selection:
            file = file._replace(stored=names.stored_name(path))
        try:
            readers = self.wishes.readers_for(entry.file.terms, self.inventory.catalogue, relabels=True)
        except UnknownReaderError as error:
            raise UsageError(f"{entry.path} can't be copied: {error}", error.hint) from None
        move = Move(old=entry.file, new=file, archive=self._id, path=path, unique=self._is_new and not self.plain)
        task = replace(self.folder.task_for(entry), destination=self.out.child(file.stored))
        return Resealing(**task.fields(), readers=readers, floor=self.wishes.floor, move=move)

    def _anew(self, entry: Entry) -> tuple[File, Version]:
        """With nothing that ties it to the old archive. A digest can't be keyed again without the source."""
        path = entry.path if self.selection else entry.version.path
        id = mac(self._id, b"file", entry.file.id + (encode_name(path) if self.plain else b""), ID_BYTES)
        file = entry.file._replace(id=id, digest=b"", sender=b"", restored_from=b"", stage=PruneState.KEPT, revision=0)
        if self.selection:
            file = file._replace(rating=entry.rating)
        version = Version.beginning(path, id, entry.version.added, entry.version.modified)
        return file, version._replace(ended=entry.version.ended)

    def _require_room(self, ours: set[str]) -> None:
        """The folder may hold only what an earlier run like this one has left."""
        nested = tuple(self.inventory.found.nested)
        held = [name for name in (self.out.names() if self.out.exists() else ()) if not name.startswith(nested)]
        there = Catalogue(self.out, self.wishes.ring)
        has_other_files = any(
            name not in ours and name.endswith(names.SUFFIX) and not is_clutter(name) for name in held
        )
        has_other_versions = there.facts.versions.keys() - {version.key for version in self._versions}
        if has_other_files or has_other_versions or there.id not in (b"", self._id):
            raise UsageError(f"{self.out} holds other files than this would write", "give -o a new folder")

    def _record(self, done: Sealed) -> None:
        """One snapshot, which takes the place of any that an earlier run wrote."""
        facts = Facts()
        for task, index in done.values():
            assert task.move and task.readers
            file = task.recorded(task.move.new, index)
            own_floor = file.terms.own_floor or self.wishes.floor is not None
            facts.add(file._replace(terms=file.terms._replace(own_floor=own_floor)))
            facts.recipients.update(task.readers.recipients)
        facts.add(*(version for version in self._versions if version.file in facts.files))
        policy = self.inventory.catalogue.policy
        if policy and not self._is_new:
            text = (
                self.inventory.facts.policy.text if self.wishes.listed is None else policy.text_with(self.wishes.listed)
            )
            facts.policy = PolicyText(self.inventory.facts.policy.revision + 1, text)
        earlier = tuple(sorted(Catalogue(self.out, self.wishes.ring).listed))
        offered = sorted(facts.recipients, key=lambda each: each.public)
        record = Record(
            archive=self._id,
            name=next_name(earlier) if earlier else names.FIRST_RECORD,
            time=self.inventory.catalogue.clock.now(),
            packed=packing.pack(facts),
            plain=bool(self.plain),
            snapshot=True,
            parents=earlier,
            recipients=self.wishes.audience_of(able_to_read(facts.files.values(), offered)),
        )
        self.out.child(names.record_name(record.name)).write(records.seal(record, self.wishes.ring, self.wishes.owner))
        if not earlier:  # The owner has begun an archive here, whatever this machine saw before.
            Seen().remember(self.out)
