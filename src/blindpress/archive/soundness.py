"""Whether a stored file is the one that the catalogue names, and is sound."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from typing import BinaryIO

from blindpress.archive.facts import File
from blindpress.archive.found import inspect
from blindpress.archive.identity import is_owners_alone, pin_of
from blindpress.batch import Place
from blindpress.batch.place import OpenFile
from blindpress.crypto.keys import Key
from blindpress.errors import DamagedError, Error, MissingError, StoreError, WrongKeyError
from blindpress.format.container import Index
from blindpress.format.limits import PIXELS_VARIABLE
from blindpress.owner.models import model_with_id
from blindpress.owner.opening import Opener, check_floor

REPAIR = "run encrypt on its source, which mends it; or take it from another copy; or accept --force gives it up"


class Verdict(StrEnum):
    WHOLE = "whole"
    SHRUNK = "shrunk"
    MISSING = "missing"
    DAMAGED = "damaged"
    REPLACED = "replaced"  # Another file, or an older version, is in its place.
    RESEALED = "resealed"  # It has the right content, and other readers or another floor than were recorded.
    OTHER_KEY = "another key's"
    UNRECORDED = "unrecorded"  # The owner stored it, and no record says so.
    NOT_YOURS = "not made by you"
    NO_COPY = "no copy"  # Of a source.
    UNCHECKED = "unchecked"  # The store failed, or a model is lacking.


class ReplacedError(DamagedError):
    """Another file is in the place of the one that the catalogue names."""


class ResealedError(DamagedError):
    """A file was sealed again, or put back to before it was, and the catalogue doesn't say so."""


class UnrecordedError(Error):
    """A file of the owner's is not where any record puts it."""


class NotYoursError(Error):
    """A file is in no record, and nothing shows that the owner made it for this archive."""


_VERDICTS: dict[type[Error], Verdict] = {
    ReplacedError: Verdict.REPLACED,
    ResealedError: Verdict.RESEALED,
    UnrecordedError: Verdict.UNRECORDED,
    NotYoursError: Verdict.NOT_YOURS,
    DamagedError: Verdict.DAMAGED,
    MissingError: Verdict.MISSING,
    WrongKeyError: Verdict.OTHER_KEY,
}


def verdict_of(result: Index | Error) -> Verdict:
    """For what `check` gave or raised."""
    if isinstance(result, Index):
        return Verdict.WHOLE if result.whole else Verdict.SHRUNK
    return next((verdict for kind, verdict in _VERDICTS.items() if isinstance(result, kind)), Verdict.UNCHECKED)


def is_damage(error: Error | None) -> bool:
    """Whether storing the file's source again is the cure."""
    return isinstance(error, DamagedError) and not isinstance(error, ResealedError)


def check(place: Place, expected: File | None, opener: Opener, *, quick: bool = False) -> Index:
    """Raises what is wrong with the file. `quick` reads its header alone, and so can't see damage to its layers."""
    with confirmed(place, expected, opener.key) as (file, index):
        if quick:
            index.check_size(file.stat.size)
            check_floor(index)
            if index.has_picture and len(index.header.model_id) > 1:
                model_with_id(index.header.model_id, opener.find_model)
            return index
        from blindpress.owner.decrypt import as_file

        opened = opener.open(file)
        deque(as_file(opened)[0], maxlen=0)  # All that decrypt would do, but write.
        return opened.index


def authenticate(file: BinaryIO, key: Key) -> None:
    """Raises unless every byte is as it was sealed. It decodes nothing, and so is far quicker than `check`."""
    from blindpress.owner.rekey import rekey_file

    check_floor(Index.of(file))
    deque(rekey_file(file, key, readers=None), maxlen=0)


@contextmanager
def confirmed(
    place: Place, expected: File | None, key: Key, *, content_only: bool = False
) -> Iterator[tuple[OpenFile, Index]]:
    """The file, open, and its index. For `content_only`, a copy that only the owner could have sealed will do."""
    with open_stored(place, expected) as file:
        index = confirm(file, expected, key, content_only=content_only)
        try:
            yield file, index
        except WrongKeyError:
            # Damage to a first layer looks like a wrong key. But the key that opened its record is the right one.
            if expected is None:
                raise
            raise DamagedError("its first layer was damaged, or a rekey could not seal it again", REPAIR) from None
        except DamagedError as error:
            if expected is None or isinstance(error, ReplacedError | ResealedError):
                raise
            raise DamagedError(str(error), f"run encrypt on its source, which mends it; or {error.hint}") from None


def confirm(file: OpenFile, expected: File | None, key: Key, *, content_only: bool = False) -> Index:
    """Raises unless this is that file."""
    try:
        index = Index.read(file)
    except Error as error:
        # This release has read its record, and so knows its format. Only the user's own limit is no damage.
        if expected is None or isinstance(error, StoreError | DamagedError) or PIXELS_VARIABLE in str(error):
            raise
        raise DamagedError("its header was damaged", REPAIR) from None
    if expected and pin_of(index.header) != expected.pin:
        _explain_other_header(file, index, expected, key, content_only)
    return index


def open_stored(place: Place, expected: File | None) -> OpenFile:
    if expected and expected.gone:
        raise MissingError("it was pruned" if expected.stored else "it was given up as lost", "choose a later time")
    try:
        return place.open()
    except MissingError:
        if expected is None:
            raise
        raise MissingError("it is missing from the store", REPAIR) from None


def _explain_other_header(file: OpenFile, index: Index, expected: File, key: Key, content_only: bool) -> None:
    try:
        found = inspect(file, expected.stored, key)
    except StoreError:
        raise
    except Error:
        raise ReplacedError("its header was changed, or a stranger's file is in its place", REPAIR) from None
    # Its floor alone may have been changed, by a run that was killed before it could record that.
    has_same_slots = pin_of(replace(index.header, floor=expected.terms.floor)) == expected.pin
    if not has_same_slots and (not found.owners or found.file.id != expected.id):
        what = f"a copy of {found.path}" if found.owners else "a file that you didn't make"
        hint = "restore it from another copy of the store; or run accept --force, which finds it or gives it up"
        raise ReplacedError(f"it was swapped, or put back to an older version: {what} is in its place", hint)
    if not (content_only and (has_same_slots or is_owners_alone(index.header))):
        raise ResealedError(
            "it is not sealed as the catalogue says: it was put back to before a rekey, or a rekey didn't finish",
            "run that rekey or tidy again; or accept --force, to take the file as it is",
        )
