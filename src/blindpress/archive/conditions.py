"""What state each stored file is in, with as few requests as can be.

A file that has the size that it was stored with is whole. Any other needs a look at its index, which this machine
remembers for as long as the size stays. It also remembers what `verify` found wrong, so that the next backup mends it.
"""

import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, Self

from blindpress.archive.facts import Facts, File
from blindpress.archive.inventory import Inventory
from blindpress.archive.notebook import Notebook
from blindpress.archive.policy import Policy
from blindpress.archive.soundness import ResealedError, authenticate, confirmed
from blindpress.batch import Place
from blindpress.crypto.keys import Key
from blindpress.errors import DamagedError, MissingError, WrongKeyError
from blindpress.format.container import Index
from blindpress.format.floors import DEFAULT_FLOOR, NO_FLOOR, WHOLE_FLOOR, Floor
from blindpress.format.marks import WHOLE_GRADE, Grade
from blindpress.owner.opening import check_floor
from blindpress.parallel import in_threads
from blindpress.provider.target import fewest_layers

_LAYOUT = 1
_ROW = struct.Struct("<qqh?BBqBBq")
_SUSPECT = b"?"  # in place of a row
_NONE = -1
_AT_ONCE = 8  # files that are read


class Condition(NamedTuple):
    """Of a sound file."""

    size: int
    last: Grade = WHOLE_GRADE  # what it has
    least: Grade = WHOLE_GRADE  # what its floor would leave
    least_size: int = 0
    next_quality: int | None = None  # what it would have with one layer less, if its floor allows that
    trained: bool = False  # whether its model is not a built-in one

    @classmethod
    def of(cls, index: Index) -> Self:
        least = index.keeping(fewest_layers(index))
        can_shrink = len(least.grades) < len(index.grades)
        return cls(
            size=index.size,
            last=_grade_of(index),
            least=_grade_of(least),
            least_size=least.size,
            next_quality=max(grade.looks for grade in index.grades[:-1]) if can_shrink else None,
            trained=len(index.header.model_id) > 1,
        )

    @property
    def whole(self) -> bool:
        return self.last.mark == WHOLE_GRADE.mark

    @property
    def quality(self) -> int:
        return self.last.looks


def least_allowed(file: File, policy: Policy, *, protected: bool, trained: bool) -> Floor:
    """What the owner wants a file to keep, over and above the floor in its header."""
    if protected:
        return WHOLE_FLOOR
    if policy.floor is not None:
        return policy.floor
    if trained or file.terms.own_floor or file.terms.floor != NO_FLOOR:
        return NO_FLOOR
    return DEFAULT_FLOOR


def is_ruined(file: File, condition: Condition, floor: Floor) -> bool:
    """Whether it is below that floor, with no word from the owner."""
    return not floor.layers([condition.last]) and condition.quality < file.accepted


class Conditions:
    """`sizes` is the store's listing. With no `key`, only what is public in a file is looked at."""

    def __init__(self, store: Place, archive: bytes, facts: Facts, sizes: dict[str, int], key: Key | None) -> None:
        self._store = store
        self._facts = facts
        self._sizes = sizes
        self._key = key
        self._notebook = Notebook(store, archive, kind="files", layout=_LAYOUT)
        self._suspects = {bytes.fromhex(pin) for pin in self._notebook.names() if self._notebook.get(pin) == _SUSPECT}
        self.unsound: set[bytes] = set()  # the ids of the files that this run has found so
        self.missing = _missing(facts, sizes)

    @classmethod
    def in_inventory(cls, inventory: Inventory) -> Self:
        """It must have been surveyed with sizes."""
        return cls(inventory.store, inventory.id, inventory.facts, inventory.found.sizes, inventory.key)

    def with_sizes(self, sizes: dict[str, int]) -> Self:
        """After the store was listed again."""
        self._sizes = sizes
        self.missing = _missing(self._facts, sizes)
        return self

    def is_usable(self, file: File) -> bool:
        """As far as is known without reading it."""
        return not (file.gone or file.damaged or file.id in self.missing or file.id in self.unsound)

    def of(self, file: File) -> Condition | None:
        """None if it is missing or damaged. Of a whole file, only `size` and `last` are sure to be filled in."""
        if not self.is_usable(file):
            return None
        if self._looks_whole(file):
            return Condition(file.stored_size)
        return self.in_full(file)

    def in_full(self, file: File) -> Condition | None:
        if self.is_usable(file) and not self.remembered(file):
            self._note(file, self._read(file))
        return self.remembered(file) if self.is_usable(file) else None

    def prefetch(self, files: Iterable[File], *, in_full: bool = False) -> None:
        """Read the indexes that `of` or `in_full` would need, several at a time."""
        unknown = {
            file.id: file
            for file in files
            if self.is_usable(file) and (in_full or not self._looks_whole(file)) and not self.remembered(file)
        }
        for file, index in zip(unknown.values(), in_threads(self._read, unknown.values(), _AT_ONCE), strict=True):
            self._note(file, index)

    def remember(self, file: File, index: Index) -> None:
        """After this run has read all of a file, or has written it."""
        self._suspects.discard(file.pin)
        self._sizes[file.stored] = index.size
        self._notebook.put(file.pin.hex(), _packed(Condition.of(index)))

    def add(self, file: File, size: int) -> None:
        """It has just been stored."""
        self._sizes[file.stored] = size

    def suspect(self, file: File) -> None:
        self._suspects.add(file.pin)
        self.unsound.add(file.id)
        self._notebook.put(file.pin.hex(), _SUSPECT)

    def clear(self, file: File) -> None:
        """All of it was read, and is sound."""
        if file.pin in self._suspects:
            self._suspects.discard(file.pin)
            self._notebook.remove(file.pin.hex())

    def save(self) -> None:
        if self._notebook.names():
            pins = {file.pin.hex() for file in self._facts.files.values() if not file.gone}
            for pin in set(self._notebook.names()) - pins:
                self._notebook.remove(pin)
        self._notebook.save()

    def _size_of(self, file: File) -> int:
        """One that was recorded after the store was listed is taken to be as it was stored."""
        return self._sizes.get(file.stored, file.stored_size)

    def _looks_whole(self, file: File) -> bool:
        return file.stored_size > 0 and self._size_of(file) == file.stored_size and file.pin not in self._suspects

    def remembered(self, file: File) -> Condition | None:
        row = self._notebook.get(file.pin.hex())
        if row is None or row == _SUSPECT:
            return None
        condition = _unpacked(row)
        return condition if condition.size == self._size_of(file) else None

    def _read(self, file: File) -> Index | None:
        """A suspect is read in full, since someone may have put a sound copy back."""
        place = self._store.child(file.stored)
        try:
            if self._key:
                with suppress(ResealedError):  # A rekey has not finished. That is for `verify` to report.
                    return self._read_with(self._key, place, file)
            with place.open() as stored:
                index = Index.of(stored)
            check_floor(index)
            return index
        except (DamagedError, MissingError, WrongKeyError):
            return None

    def _read_with(self, key: Key, place: Place, file: File) -> Index:
        with confirmed(place, file, key, content_only=True) as (stored, index):
            index.check_size(stored.stat.size)
            check_floor(index)
            if file.pin in self._suspects:
                authenticate(stored, key)
            return index

    def _note(self, file: File, index: Index | None) -> None:
        if index is None:
            self.suspect(file)
        else:
            self.remember(file, index)


def _missing(facts: Facts, sizes: dict[str, int]) -> set[bytes]:
    """The ids of the files that the store's listing lacks, or whose plain name has since been given to another."""
    missing = set()
    holders: dict[str, File] = {}
    for file in facts.files.values():
        if file.gone:
            continue
        rival = holders.setdefault(file.stored, file)
        if not sizes.get(file.stored) or rival.made > file.made:
            missing.add(file.id)
        elif rival is not file:
            missing.add(rival.id)
            holders[file.stored] = file
    return missing


def _grade_of(index: Index) -> Grade:
    if index.whole:
        return WHOLE_GRADE
    return Grade(mark=index.promise, quality=max(grade.looks for grade in index.grades), max_error=index.max_error)


def _packed(condition: Condition) -> bytes:
    return _ROW.pack(
        condition.size,
        condition.least_size,
        _NONE if condition.next_quality is None else condition.next_quality,
        condition.trained,
        *_numbers_of(condition.last),
        *_numbers_of(condition.least),
    )


def _unpacked(row: bytes) -> Condition:
    size, least_size, next_quality, trained, *grades = _ROW.unpack(row)
    return Condition(
        size=size,
        last=_grade_from(*grades[:3]),
        least=_grade_from(*grades[3:]),
        least_size=least_size,
        next_quality=None if next_quality == _NONE else next_quality,
        trained=trained,
    )


def _numbers_of(grade: Grade) -> tuple[int, int, int]:
    return grade.mark, grade.looks, _NONE if grade.max_error is None else grade.max_error


def _grade_from(mark: int, quality: int, max_error: int) -> Grade:
    return Grade(mark=mark, quality=quality, max_error=None if max_error == _NONE else max_error)
