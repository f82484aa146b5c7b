"""A backup with only public keys. It can't read the catalogue, so it goes by its journal, and hashes every source."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from blindpress.archive import names
from blindpress.archive.facts import File, PruneState, Terms
from blindpress.archive.identity import digest_of
from blindpress.archive.journal import SenderJournal
from blindpress.batch import Place, Stat
from blindpress.errors import ExistsError
from blindpress.format.floors import NO_FLOOR
from blindpress.format.header import SEALED
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.owner.backup.batches import batches, hashed, require_naming
from blindpress.jobs.owner.backup.hashing import HashedSource
from blindpress.jobs.owner.backup.matching import KEPT_SHRUNK, Options
from blindpress.jobs.owner.backup.uploading import Uploading, UploadOrder, unused_id
from blindpress.jobs.owner.encrypting import Demands, weaker_copy
from blindpress.jobs.running import Run
from blindpress.owner.encrypt import Settings

_log = logging.getLogger("blindpress")


@dataclass
class Sending:
    store: Place
    settings: Settings
    options: Options
    run: Run

    def __post_init__(self) -> None:
        listing = self.store.walk() if self.store.exists() else ()
        self.sizes = {
            name: stat.size for name, stat in listing if isinstance(stat, Stat) and name.endswith(names.SUFFIX)
        }
        self.journal, self.demands = SenderJournal(self.store), Demands(self.settings)

    def naming(self, plain: bool | None) -> bool:
        """Whether names are to be plain. Plain names in the store don't decide it: a provider could plant them."""
        hidden = sum(map(names.is_hidden, self.sizes))
        sent = [file for file in self.journal.files() if file.stored in self.sizes]
        if sent:
            require_naming(self.store, shown := not names.is_hidden(sent[-1].stored), plain)
            return shown
        if hidden == len(self.sizes) > 0:
            require_naming(self.store, False, plain)
        elif self.sizes and plain is None:
            _log.info("%s shows names, but with no key these are hidden unless you give --plain-names", self.store)
        return bool(plain)

    def outcomes(self, plan: Plan, plain: bool) -> Iterator[Outcome]:
        yield from plan.left_out
        work = Uploading(self.settings, self.store, self.journal.id, plain, self.options.update, self.options.force)
        for batch in batches(plan.tasks, shuffled=not plain):
            settled: list[Outcome] = []
            uploads = []
            for task, source in hashed(batch, self.run, settled):
                if outcome := self._kept(task, source):
                    settled.append(outcome)
                else:
                    uploads.append(work.task_for(task, self._order(task, source)))
            yield from settled
            for outcome in self.run(work, Plan(uploads)) if uploads else ():
                if not outcome.error:
                    self.journal.add(outcome.task.name, self._sent(outcome))
                yield replace(outcome, value=None)

    def _kept(self, task: Task, source: HashedSource) -> Outcome | None:
        """Why nothing is to be sent."""
        file, options = self.journal.last(task.name), self.options
        if file is None or not self.sizes.get(file.stored):
            return None
        whole, error = 0 < file.stored_size <= self.sizes[file.stored], None
        if file.digest != digest_of(self.journal.id, source.sha256):
            hint = "give --update to store it as the next version, or another output to keep both"
            error = ExistsError("conflict: it differs from what this machine has sent under that name", hint)
            return None if options.update else Outcome(task, error=error)
        if options.afresh if whole else options.unshrink:
            return None
        if weakness := self.demands.weakness(file.terms, whole):
            error = weaker_copy(weakness, whole)
        notices = (KEPT_SHRUNK,) * (not (whole or self.settings.quality))
        return Outcome(task, skipped=True, error=error, written=self.store.child(file.stored), common_notices=notices)

    def _order(self, task: Task, source: HashedSource) -> UploadOrder:
        """After a kill, the same order gives the same name, which shows that the file was sent."""
        before, settings = self.journal.last(task.name), self.settings
        asked = sorted(self.demands.readers), settings.floor, settings.keep_bytes, settings.quality
        content = source.sha256 + os.fsencode(f"{task.name}\0{before and before.id.hex()}\0{asked}")
        content += settings.model.id if settings.model else b""
        id = unused_id(self.journal.id, content, ())
        return UploadOrder(task.name, id, source.sha256, source.version, *(before.pin, before.made) if before else ())

    def _sent(self, outcome: Outcome) -> File:
        order: UploadOrder = outcome.task.detail
        digest, settings = digest_of(self.journal.id, order.digest), self.settings
        if outcome.value:
            return outcome.value.file._replace(digest=digest)
        scheme, stored = settings.model.scheme if settings.model else SEALED, names.hidden_name(order.id)
        terms = Terms(
            scheme,
            settings.floor or NO_FLOOR,
            settings.readers.slot_types,
            self.demands.readers,
            not settings.keep_bytes,
        )
        size = self.sizes.get(stored, 0)
        return File(
            order.id, b"", digest, b"", b"", outcome.task.size, size, 0, None, None, PruneState.KEPT, terms, 0, stored
        )
