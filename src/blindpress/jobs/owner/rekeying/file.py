"""Sealing a stored file again."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from blindpress.archive.checking import ResealedError, confirm, open_stored
from blindpress.archive.facts import File
from blindpress.archive.found import Found, inspect
from blindpress.archive.identity import Identity, is_owners_alone, pin_of, slot_types
from blindpress.batch.place import OpenFile, Overwrite
from blindpress.crypto.archive_keys import fingerprint
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import DamagedError, MissingError, WrongKeyError
from blindpress.format.container import Index
from blindpress.format.floors import NO_FLOOR, Floor
from blindpress.jobs import Outcome, Task
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.memory import reserve
from blindpress.owner.preamble import Preamble
from blindpress.owner.rekey import rekey_file

_COPIES = 4  # of an image's bytes are held at once. Any other file is streamed.
_RETAINED = "a hard link or the bucket's history keeps the old bytes, which the old keys still open"
_DROPPED = "lost a recipient, who was not listed with -r"


class Move(NamedTuple):
    """The detail of a task that an archive lists. A loose file's has none."""

    old: File
    new: File  # but for how it is sealed
    archive: bytes  # the new one's id
    path: str
    unique: bool = False  # whether only this very run, or one like it, can have chosen its new name


@dataclass(frozen=True)
class Rekeying:
    """The value is the new file's index."""

    key: Key
    readers: Readers
    force: bool = False
    floor: Floor | None = None

    @cached_property
    def ring(self) -> Key:
        """The new key and the old as one, so that a resumed run can open every file."""
        first, *others = dict.fromkeys(
            replace(each, others=()) for key in (self.readers.owner, self.key) if key for each in (key, *key.others)
        )
        return replace(first, others=tuple(others))

    def as_sealed(self, file: File, index: Index) -> File:
        """As the catalogue should have it, now that this work has given it that index."""
        terms = file.terms._replace(floor=index.header.floor, slots=self.readers.slot_types, readers=self._fingerprints)
        return file.amended(pin=pin_of(index.header), terms=terms, stored_size=index.size if index.whole else 0)

    @cached_property
    def _fingerprints(self) -> frozenset[bytes]:
        return frozenset(map(fingerprint, self.readers.recipients))

    def __call__(self, task: Task, threads: int) -> Outcome:
        move: Move | None = task.detail
        in_place = task.destination == task.source
        if not in_place and (done := self._copied(task)):
            return Outcome(task, skipped=True, value=done)
        with open_stored(task.source, move and move.old) as file:
            index = Index.of(file)
            if in_place and self._is_done(file, index, task):
                return Outcome(task, skipped=True, value=index)
            if move:
                self._confirm(file, move)
            found = inspect(file, task.name, self.ring)
            reserve(_COPIES * index.size if index.has_picture else 0)
            overwrite: Overwrite
            if in_place:
                destination, overwrite = task.source.resolved(), file.stat.version  # A link stays a link.
            else:
                destination, overwrite = task.destination, self.force and refuse_key_or_model(task.destination)
            with destination.create(overwrite=overwrite, size=file.stat.size) as out:
                pieces = iter(
                    rekey_file(file, self.ring, self.readers, self.floor, lambda old: self._label(old, found, move))
                )
                first = next(pieces)
                size = sum(map(out.write, chain([first], pieces)))
        dropped = in_place and move and move.old.terms.readers - self._fingerprints
        notices = (_RETAINED,) * (in_place and file.stat.retained) + (_DROPPED,) * bool(dropped)
        return Outcome(task, size, value=Index.parse(first), common_notices=notices)

    def _label(self, old: Preamble, found: Found, move: Move | None) -> Preamble:
        if move:
            new, path = move.new, os.fsencode(move.path)
            identity = Identity(move.archive, new.id, new.made, b"" if new.sender else new.digest)
            return replace(old, name=path, identity=identity.sealed(path, self.readers))
        readers = self.readers if found.owners else replace(self.readers, owner=None)  # which gives it no proof
        return replace(old, identity=found.identity.sealed(old.name, readers)) if found.identity else old

    def _confirm(self, file: OpenFile, move: Move) -> None:
        """Refuse a file that is not the recorded one: once sealed again, it would pass for the owner's."""
        try:
            confirm(file, move.old, self.ring, content_only=True)
        except ResealedError:
            if inspect(file, move.path, self.ring).file.terms.readers != self._fingerprints:
                raise

    def _is_done(self, file: OpenFile, index: Index, task: Task) -> bool:
        """Whether an interrupted run has changed this file in place."""
        move: Move | None = task.detail
        changed = bool(move and pin_of(index.header) != move.old.pin)
        if self.readers.owner is None:  # No key is left to look with.
            return slot_types(index.header) == self.readers.slot_types and (
                changed or bool(move and self._is_recorded(move.old))
            )
        new_key = replace(self.readers.owner, others=()) not in (replace(self.key, others=()), *self.key.others)
        return (changed or new_key) and self._is_as_asked(file, index, task)

    def _is_recorded(self, file: File) -> bool:
        return (file.terms.slots, file.terms.readers) == (
            self.readers.slot_types,
            self._fingerprints,
        ) and self.floor in (None, NO_FLOOR)

    def _copied(self, task: Task) -> Index | None:
        """The output, if an interrupted run has written it."""
        move: Move | None = task.detail
        if move is None or self.force:
            return None
        try:
            with task.destination.open() as file:
                index = Index.of(file)
                if self.readers.owner is None:
                    return index if move.unique and slot_types(index.header) == self.readers.slot_types else None
                return index if self._is_as_asked(file, index, task) else None
        except (MissingError, DamagedError):
            return None

    def _is_as_asked(self, file: OpenFile, index: Index, task: Task) -> bool:
        assert self.readers.owner
        try:
            found = inspect(file, task.name, replace(self.readers.owner, others=()))
        except WrongKeyError:
            return False
        move, header = task.detail, index.header
        floor = self.floor is None or not index.has_picture or header.floor == self.floor.in_format(header.version)
        if not (floor and slot_types(header) == self.readers.slot_types):
            return False
        if not move:
            return found.identity is None or is_owners_alone(header) or found.file.terms.readers == self._fingerprints
        return (
            found.is_of(move.archive)
            and found.file.id == move.new.id
            and found.file.terms.readers == self._fingerprints
        )
