"""`rekey -o` on an archive: all of it with its history, or a selection that shows nothing of the rest."""

import os
import secrets
import time
from collections.abc import Iterator
from dataclasses import replace

from blindpress.archive import names, records
from blindpress.archive.catalogue import Catalogue, next_name
from blindpress.archive.facts import Facts, File, PruneState, Version
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.listing import Entry
from blindpress.archive.names import FIRST_RECORD
from blindpress.archive.records import Record
from blindpress.batch import Place
from blindpress.crypto.archive_keys import mac
from blindpress.errors import UsageError
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.owner.choosing import task_for
from blindpress.jobs.owner.rekeying.file import Move
from blindpress.jobs.owner.rekeying.folder import Folder
from blindpress.jobs.running import Run


class Copying(Folder):
    out: Place

    def outcomes(self, run: Run) -> Iterator[Outcome]:
        done, needed = Facts(), set()
        for outcome in run(self.work, self.plan):
            if outcome.value:
                done.add(self.work.as_sealed(outcome.task.detail.new, outcome.value))
                needed.add(names.model_name(outcome.value.header.model_id))
            yield outcome
        models = [name for name in self.archive.found.models if name in needed or not self.selection]
        yield from run(self.work, Plan([task for task in self._loose(models) if not task.destination.exists()]))
        if done:
            self._record(done.add(*(each for each in self.versions if each.file in done.files)))

    def _tasks(self) -> list[Task]:
        """A whole copy for the owner stays the same archive. Any other has new ids, which a rerun finds again."""
        archive, readers, was_plain = self.archive, self.work.readers, self.archive.catalogue.plain
        self.plain = was_plain and not self.selection if self.plain is None else self.plain
        if self.plain and not (was_plain or self.selection):
            raise UsageError(
                "a copy with plain names can't keep this history", "give a selection, such as --include '*'"
            )
        anew = bool(self.selection) or not archive.catalogue.id or (readers.owner is None and not self.plain)
        asked = os.fsencode(str(self.out.resolved())) + b"".join(sorted(each.public for each in readers.recipients))
        self.id = mac(self.work.key.secret, b"archive", archive.id + asked, ID_BYTES) if anew else archive.id
        self.versions: list[Version] = []
        tasks: dict[bytes, Task] = {}
        entries = self.selection.of(archive.listing() if self.selection else archive.history(), archive.prefix)
        for entry in sorted(
            (each for each in entries if not each.file.gone), key=lambda each: bool(each.version.ended)
        ):
            new, version = self._anew(entry) if anew else (entry.file, entry.version)
            if not self.plain or self.selection:
                new = new._replace(stored=names.stored_name(version.path) if self.plain else names.hidden_name(new.id))
            self.versions.append(version)
            move, place = (
                Move(entry.file, new, self.id, version.path, anew and not self.plain),
                self.out.child(new.stored),
            )
            tasks.setdefault(new.id, replace(task_for(archive, self.top, entry), destination=place, detail=move))
        self._require_room({task.detail.new.stored for task in tasks.values()})
        return secrets.SystemRandom().sample(list(tasks.values()), len(tasks))  # or their order would show

    def _anew(self, entry: Entry) -> tuple[File, Version]:
        """With nothing that ties it to the old archive. A digest can't be keyed again without the source."""
        path = entry.path if self.selection else entry.version.path
        id = mac(self.id, b"file", entry.file.id + os.fsencode(path) * bool(self.plain), ID_BYTES)
        file = entry.file._replace(id=id, digest=b"", sender=b"", restored_from=b"", stage=PruneState.KEPT, revision=0)
        size = entry.version.size if entry.version.size == file.size else None
        version = entry.version._replace(path=path, file=id, size=size, digest=b"", revision=0)
        return file._replace(rating=entry.rating) if self.selection else file, version

    def _require_room(self, ours: set[str]) -> None:
        """The folder may hold only what an earlier run like this one has left."""
        nested = tuple(self.archive.found.nested)
        held = (name for name in (self.out.names() if self.out.exists() else ()) if not name.startswith(nested))
        there = Catalogue(self.out, self.work.ring)
        if (
            any(name not in ours and name.endswith(names.SUFFIX) for name in held)
            or there.id not in (b"", self.id)
            or there.facts.versions.keys() - {each[:2] for each in self.versions}
        ):
            raise UsageError(f"{self.out} holds other files than this would write", "give -o a new folder")

    def _record(self, facts: Facts) -> None:
        """One snapshot, which takes the place of any that an earlier run wrote."""
        there, readers = Catalogue(self.out, self.work.ring), self.work.readers
        name, earlier = next_name(there.listed) if there.listed else FIRST_RECORD, tuple(sorted(there.listed))
        packed = records.pack(facts)
        record = Record(self.id, name, time.time_ns(), bool(self.plain), True, earlier, (), readers.recipients, packed)
        self.out.child(names.record_name(name)).write(records.seal(record, self.work.ring, readers.owner))
        if not earlier:
            there.accept()  # The owner has begun an archive here, whatever this machine saw before.
