"""Storing one source in an archive, without losing what has its name."""

import os
import secrets
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from blindpress.archive import names
from blindpress.archive.found import Found, inspect
from blindpress.archive.identity import ID_BYTES, Identity, pin_of
from blindpress.batch import Place
from blindpress.batch.indexes import span
from blindpress.batch.place import OpenFile, Overwrite
from blindpress.crypto.archive_keys import mac
from blindpress.errors import ChangedError, Error, ExistsError, MissingError, StoreError
from blindpress.format.container import Index
from blindpress.jobs import Outcome, Task
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.encrypting import Demands, write_encrypted
from blindpress.owner.encrypt import Settings


class UploadOrder(NamedTuple):
    """A task's detail."""

    path: str
    id: bytes
    digest: bytes
    version: str  # of the source, when it was hashed
    replaces: bytes = b""  # the pin of the file that is known to have its plain name
    after: int = 0  # the time of what it follows, since a camera's clock may have been reset


def unused_id(archive: bytes, content: bytes, taken: Container[bytes]) -> bytes:
    """Two runs that store one content at once choose the same, so only one of them writes it."""
    ids = (mac(archive, b"file", b"%d " % number + content, ID_BYTES) for number in count())
    return next(id for id in ids if id not in taken)


@dataclass(frozen=True)
class Uploading:
    """The value is a `Found`. If another run has stored it, the outcome is skipped, and with no key has no value."""

    settings: Settings
    store: Place
    archive: bytes
    plain: bool
    update: bool = False
    force: bool = False

    def task_for(self, task: Task, order: UploadOrder) -> Task:
        return replace(task, destination=self.store.child(self._name(order)), detail=order)

    def __call__(self, task: Task, threads: int) -> Outcome:
        order: UploadOrder = task.detail
        overwrite: Overwrite = False
        try:
            occupant = task.destination.open()
        except MissingError:
            pass
        else:
            with occupant:
                if not (self.plain or self.settings.readers.owner):  # Only this machine can have chosen that name.
                    return Outcome(task, skipped=True)
                if twin := self._twin(occupant, order):
                    return Outcome(task, skipped=True, value=twin)
                if not self.plain:
                    return self._under_another_name(task, threads)
                overwrite = self._make_room(task.destination, occupant, order)
        path = os.fsencode(order.path)
        identity = Identity(self.archive, order.id, max(time.time_ns(), order.after + 1), order.digest).sealed(
            path, self.settings.readers
        )
        try:
            made = write_encrypted(task, self.settings, path, identity, overwrite, order.version, threads)
        except ExistsError as error:
            raise ChangedError(str(error), "run this again") from None  # Another run was quicker: look again.
        found: Found = made.value
        return replace(made, value=found._replace(file=found.file._replace(stored=self._name(order))))

    def _name(self, order: UploadOrder) -> str:
        return names.stored_name(order.path) if self.plain else names.hidden_name(order.id)

    def _under_another_name(self, task: Task, threads: int) -> Outcome:
        other = self.task_for(task, task.detail._replace(id=secrets.token_bytes(ID_BYTES)))
        return replace(self(other, threads), task=task, written=other.destination)

    def _found(self, occupant: OpenFile, name: str) -> Found | None:
        try:
            return inspect(occupant, name, key) if (key := self.settings.readers.owner) else None
        except StoreError:
            raise
        except Error:
            return None

    def _twin(self, occupant: OpenFile, order: UploadOrder) -> Found | None:
        found = self._found(occupant, self._name(order))
        same = found and found.is_of(self.archive) and (found.file.id, found.file.digest) == (order.id, order.digest)
        whole_enough = found and (found.file.stored_size or self.settings.quality)
        return (
            found if found and same and whole_enough and Demands(self.settings).are_met_by(found.file.terms) else None
        )

    def _make_room(self, place: Place, occupant: OpenFile, order: UploadOrder) -> Overwrite:
        """Copy aside what has a plain name, since only `prune` may delete. Gives the version that may be replaced."""
        refuse_key_or_model(place)
        name = self._name(order)
        try:
            index = Index.of(occupant)
        except StoreError:
            raise
        except Error:
            index = None
        if index is None or (self.settings.readers.owner and not self._found(occupant, name)):
            if not self.force:
                raise ExistsError(f"{place} exists, but is damaged or for another key", "give --force to replace it")
        elif not (self.update or pin_of(index.header) == order.replaces):
            hint = "give --update to store this as its next version, or another output to keep both"
            raise ExistsError(f"conflict: {place} exists, and nothing shows that it is a copy of this", hint)
        else:
            aside = self.store.child(names.aside_name(pin_of(index.header), name))
            with suppress(ExistsError), aside.create(size=index.size) as out:
                out.writelines(span(occupant, 0, index.size))
        return occupant.stat.version
