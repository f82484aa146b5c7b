"""Sealing a stored file again."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

from blindpress.archive.facts import File
from blindpress.archive.found import Found, inspect
from blindpress.archive.identity import Identity, fingerprints_of, is_owners_alone, pin_of, slot_types
from blindpress.archive.soundness import ResealedError, confirmed, open_stored
from blindpress.batch.place import OpenFile, Overwrite
from blindpress.crypto.sealing import Readers, is_owners
from blindpress.errors import DamagedError, MissingError, WrongKeyError
from blindpress.format.container import Index
from blindpress.format.floors import Floor
from blindpress.format.header import Header
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.rekey.wishes import Wishes
from blindpress.jobs.tasks import Outcome, Task
from blindpress.memory import reserve
from blindpress.owner.preamble import Preamble
from blindpress.owner.rekey import rekey_file
from blindpress.system import encode_name

_COPIES = 4  # of an image's bytes are held at once. Any other file is streamed.
_RETAINED = "a hard link or the bucket's history keeps the old bytes, which the old keys still open"
_DROPPED = "lost a recipient, who was not listed with -r"


class Move(NamedTuple):
    """What an archive says of a file, and what it is to say."""

    old: File
    new: File  # but for how it is sealed
    archive: bytes  # the new one's id
    path: str
    unique: bool = False  # whether only this very run, or one like it, can have chosen its new name


@dataclass(frozen=True, slots=True, kw_only=True)
class Resealing(Task):
    readers: Readers | None  # None keeps its key slots.
    floor: Floor | None = None
    move: Move | None = None  # None for a loose file

    @property
    def in_place(self) -> bool:
        return self.destination == self.source

    def recorded(self, file: File, index: Index) -> File:
        """As the catalogue should have it, now that it has this index."""
        terms = file.terms._replace(floor=index.header.floor, slots=slot_types(index.header))
        if self.readers:
            terms = terms._replace(readers=fingerprints_of(self.readers.recipients))
        stored_size = index.size if index.whole else 0
        return file._replace(pin=pin_of(index.header), terms=terms, stored_size=stored_size).revised()


@dataclass(frozen=True)
class Reseal:
    """The value is the new file's index."""

    wishes: Wishes
    force: bool = False
    dry_run: bool = False

    def __call__(self, task: Resealing, threads: int) -> Outcome[Index]:
        copied = None if task.in_place else self._copied(task)
        if copied:
            return Outcome(task, skipped=True, value=copied)
        recorded = task.move.old if task.move else None
        with open_stored(task.source, recorded) as file:
            index = Index.of(file)
            if task.in_place and self._is_done(file, index, task):
                return Outcome(task, skipped=True, value=index)
            if task.move:
                self._confirm(task, task.move)
            notices = []
            if task.in_place and file.stat.retained:
                notices.append(_RETAINED)
            if task.in_place and task.readers and _drops_someone(index.header, recorded, task.readers, self.wishes):
                notices.append(_DROPPED)
            if self.dry_run:
                return Outcome(task, bytes_out=index.size, common_notices=tuple(notices))
            sealed = self._seal(file, index, task)
        return Outcome(task, bytes_out=sealed.size, value=sealed, common_notices=tuple(notices))

    def _seal(self, file: OpenFile, index: Index, task: Resealing) -> Index:
        ring = self.wishes.ring
        relabel = None
        if task.readers:
            relabel = partial(_label, found=inspect(file, task.name, ring), move=task.move, readers=task.readers)
        reserve(_COPIES * index.size if index.has_picture else 0)
        overwrite: Overwrite
        if task.in_place:
            destination = task.source.resolved()  # A link stays a link.
            overwrite = file.stat.version
        else:
            destination = task.destination
            overwrite = self.force and refuse_key_or_model(destination)
        with destination.create(overwrite=overwrite, size=file.stat.size) as out:
            pieces = iter(rekey_file(file, ring, task.readers, task.floor, relabel))
            first = next(pieces)
            out.writelines(chain([first], pieces))
            file.close()  # Some disks can't replace a file that is open.
        return Index.parse(first)

    def _confirm(self, task: Resealing, move: Move) -> None:
        """Refuse a file that is not the recorded one: once sealed again, it would pass for the owner's."""
        try:
            with confirmed(task.source, move.old, self.wishes.ring, content_only=True):
                pass
        except ResealedError:
            with task.source.open() as file:
                if not self._has_its_readers(file, task):
                    raise

    def _is_done(self, file: OpenFile, index: Index, task: Resealing) -> bool:
        """Whether this file is as asked already, as after a run that was interrupted."""
        header = index.header
        is_changed = task.move is not None and pin_of(header) != task.move.old.pin
        if not _has_its_floor(index, task):
            return False
        if task.readers is None:
            return task.move is None or pin_of(replace(header, floor=task.move.old.terms.floor)) == task.move.old.pin
        if task.readers.owner is None:  # No key is left to look with.
            is_recorded = task.move is not None and task.move.old.terms.readers == fingerprints_of(
                task.readers.recipients
            )
            return slot_types(header) == task.readers.slot_types and (is_changed or is_recorded)
        return (is_changed or self.wishes.brings_new_key) and self._has_its_readers(file, task)

    def _copied(self, task: Resealing) -> Index | None:
        """The output, if an interrupted run has written it."""
        if task.move is None or task.readers is None or self.force:
            return None
        try:
            with task.destination.open() as file:
                index = Index.of(file)
                if task.readers.owner is None:
                    is_done = task.move.unique and slot_types(index.header) == task.readers.slot_types
                else:
                    is_done = _has_its_floor(index, task) and self._has_its_readers(file, task)
        except (MissingError, DamagedError):
            return None
        return index if is_done else None

    def _has_its_readers(self, file: OpenFile, task: Resealing) -> bool:
        """Whether the new owner has sealed it, as this task would."""
        readers = task.readers
        header = Index.read(file).header
        if readers is None or readers.owner is None or slot_types(header) != readers.slot_types:
            return False
        owner = replace(readers.owner, others=())
        try:
            found = inspect(file, task.name, owner)
        except WrongKeyError:
            return False
        has_recipients = found.file.terms.readers == fingerprints_of(readers.recipients)
        if task.move is None:
            return found.identity is None or is_owners_alone(header) or has_recipients
        is_that_file = found.is_of(task.move.archive) and found.file.id == task.move.new.id
        return is_that_file and has_recipients and is_owners(header, owner)


def _has_its_floor(index: Index, task: Resealing) -> bool:
    if task.floor is None or not index.has_picture:
        return True
    return index.header.floor == task.floor.in_format(index.header.version)


def _drops_someone(header: Header, recorded: File | None, readers: Readers, wishes: Wishes) -> bool:
    if recorded is None:
        return len(header.slots) - 1 > len(readers.recipients)
    return bool(recorded.terms.readers - fingerprints_of([*readers.recipients, wishes.key.recipient]))


def _label(old: Preamble, *, found: Found, move: Move | None, readers: Readers) -> Preamble:
    if move is None:
        if found.identity is None:
            return old
        vouching = readers if found.owners else replace(readers, owner=None)  # A stranger's file gets no proof.
        return replace(old, identity=found.identity.sealed(old.name, vouching))
    is_same_archive = move.new.id == move.old.id
    identity = Identity(
        archive=move.archive,
        file=move.new.id,
        made=move.new.made,
        digest=b"" if move.new.sender else move.new.digest,
        follows=found.identity.follows if found.identity and is_same_archive else None,
    )
    path = encode_name(move.path)
    return replace(old, name=path, identity=identity.sealed(path, readers))
