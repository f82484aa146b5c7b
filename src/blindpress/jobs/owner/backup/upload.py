"""Storing one source in an archive, without losing what has its name."""

import secrets
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from blindpress.archive import names
from blindpress.archive.facts import File, Terms
from blindpress.archive.found import Found, described, inspect
from blindpress.archive.identity import ID_BYTES, Identity, fingerprints_of, pin_of
from blindpress.batch import Place
from blindpress.batch.indexes import span
from blindpress.batch.place import OpenFile, Overwrite
from blindpress.crypto.archive_keys import mac
from blindpress.crypto.sealing import Readers
from blindpress.errors import ChangedError, Error, ExistsError, MissingError, StoreError
from blindpress.format.container import Index
from blindpress.format.floors import NO_FLOOR, Floor
from blindpress.format.header import SEALED
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.backup.decision import Options
from blindpress.jobs.owner.backup.layouts import Layout
from blindpress.jobs.owner.encryption import Label, write_encrypted
from blindpress.jobs.tasks import Outcome, Task
from blindpress.owner.preamble import Kind, Preamble
from blindpress.owner.settings import Settings
from blindpress.system import encode_name


@dataclass(frozen=True, slots=True, kw_only=True)
class Upload(Task):
    identity: Identity  # `made` is the earliest that it may be.
    version: str  # of the source, when it was hashed
    readers: Readers
    floors: tuple[Floor, ...]
    holder: bytes = b""  # the pin of the recorded file that has its name
    holder_is_damaged: bool = False


def unused_id(archive: bytes, description: bytes, taken: Container[bytes]) -> bytes:
    """Two runs that store one content in one way choose the same, so only one of them writes it."""
    ids = (mac(archive, b"file", b"%d " % number + description, ID_BYTES) for number in count())
    return next(id for id in ids if id not in taken)


@dataclass(frozen=True)
class StoreSource:
    """The value is the new file. If another run has stored it, the outcome is skipped."""

    settings: Settings
    store: Place
    layout: Layout
    options: Options

    def __call__(self, task: Upload, threads: int) -> Outcome[File]:
        name = self.layout.name_for(task.name, task.identity.file)
        place = self.store.child(name)
        try:
            occupant = place.open()
        except MissingError:
            return self._write(task, name, threads, overwrite=False)
        with occupant:
            twin = self._twin(occupant, name, task)
            if twin:
                return Outcome(task, skipped=True, written=place, value=twin)
            overwrite = self.layout.sets_aside and self._make_room(place, occupant, name, task)
        if overwrite:
            return self._write(task, name, threads, overwrite=overwrite)
        other = task.identity._replace(file=secrets.token_bytes(ID_BYTES))
        return self(replace(task, identity=other), threads)

    def _write(self, task: Upload, name: str, threads: int, *, overwrite: Overwrite) -> Outcome[File]:
        place = self.store.child(name)
        try:
            made = write_encrypted(
                replace(task, destination=place),
                replace(self.settings, readers=task.readers),
                _label(task, made=max(time.time_ns(), task.identity.made)),
                threads=threads,
                overwrite=overwrite,
                version=task.version,
                floors=task.floors,
            )
        except ExistsError as error:
            raise ChangedError(str(error), "run this again") from None  # Another run was quicker: look again.
        assert made.value
        file = made.value.file._replace(stored=name)
        return Outcome(
            task, made.bytes_out, made.notices, written=place, value=file, common_notices=made.common_notices
        )

    def _twin(self, occupant: OpenFile, name: str, task: Upload) -> File | None:
        """The very file that this task would write. Its id says how it was made."""
        if task.readers.owner:
            found = self._inspected(occupant, name, task)
            if not (found and found.is_of(task.identity.archive) and found.file.id == task.identity.file):
                return None
            return found.file if found.file.stored_size or self.settings.quality else None
        index = _index_of(occupant)
        if index is None or self.layout.sets_aside or index.size != occupant.stat.size:
            return None
        # Only this machine can have chosen that name, in a run that was killed before it could note so.
        label = _label(task, made=task.identity.made)
        preamble = Preamble(Kind.KEPT_BYTES, size=task.size, name=label.name, identity=label.identity)
        return described(index, preamble, name, key=None).file

    def _make_room(self, place: Place, occupant: OpenFile, name: str, task: Upload) -> Overwrite:
        """Copy aside what has a plain name, since only `prune` may delete. Gives the version that may be replaced."""
        refuse_key_or_model(place)
        index = _index_of(occupant)
        pin = pin_of(index.header) if index else b""
        is_readable = bool(self._inspected(occupant, name, task) if task.readers.owner else index)
        is_expected = bool(task.holder) and (pin == task.holder or task.holder_is_damaged)
        if not is_expected and not is_readable:
            if not self.options.force:
                raise ExistsError(f"{place} exists, but is damaged or for another key", "give --force to replace it")
            return occupant.stat.version
        if not is_expected and not self.options.stores_changes:
            hint = "give --update to keep both, or another output"
            raise ExistsError(f"conflict: {place} exists, and nothing shows that it is a copy of this", hint)
        size = occupant.stat.size
        aside = self.store.child(names.aside_name(pin if is_readable else task.holder, name))
        with suppress(ExistsError), aside.create(size=size) as out:
            out.writelines(span(occupant, 0, size))
        return occupant.stat.version

    def _inspected(self, occupant: OpenFile, name: str, task: Upload) -> Found | None:
        assert task.readers.owner
        try:
            return inspect(occupant, name, task.readers.owner)
        except StoreError:
            raise
        except Error:
            return None


def as_if_stored(task: Upload, layout: Layout, digest: bytes) -> Outcome[File]:
    """For a dry run."""
    floor = task.floors[0] if task.floors else NO_FLOOR
    file = File(
        id=task.identity.file,
        pin=task.identity.file,
        stored=layout.name_for(task.name, task.identity.file),
        terms=Terms(SEALED, floor, task.readers.slot_types, fingerprints_of(task.readers.recipients)),
        size=task.size,
        digest=digest,
        stored_size=max(task.size, 1),
        made=task.identity.made,
    )
    return Outcome(task, value=file)


def _label(task: Upload, *, made: int) -> Label:
    path = encode_name(task.name)
    return Label(name=path, identity=task.identity._replace(made=made).sealed(path, task.readers))


def _index_of(file: OpenFile) -> Index | None:
    try:
        return Index.read(file)
    except StoreError:
        raise
    except Error:
        return None
