"""Whether a stored file is the one that the catalogue names, and is sound."""

from collections import deque
from enum import StrEnum

from blindpress.archive.facts import File
from blindpress.archive.found import inspect
from blindpress.archive.identity import is_owners_alone, pin_of
from blindpress.batch import Place
from blindpress.batch.place import OpenFile
from blindpress.crypto.keys import Key
from blindpress.errors import DamagedError, Error, MissingError, StoreError, WrongKeyError
from blindpress.format.container import Index
from blindpress.owner.models import model_with_id
from blindpress.owner.opening import Opener, check_floor

REPAIR = "restore it from another copy of the store; or delete it, and run encrypt on its source"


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


def check(place: Place, expected: File | None, opener: Opener, *, quick: bool = False) -> Index:
    """Raises what is wrong with the file. `quick` reads its header alone, and so can't see damage to its layers."""
    with open_stored(place, expected) as file:
        if expected:
            confirm(file, expected, opener.key)
        if quick:
            check_floor(index := Index.of(file))
            if index.has_picture and len(index.header.model_id) > 1:
                model_with_id(index.header.model_id, opener.find_model)
            return index
        from blindpress.owner.decrypt import as_file

        opened = opener.open(file)
        deque(as_file(opened)[0], maxlen=0)  # All that decrypt would do, but write.
        return opened.index


def open_stored(place: Place, expected: File | None) -> OpenFile:
    if expected and expected.gone:
        raise MissingError("it was pruned" if expected.stored else "it was given up as lost", "choose a later time")
    try:
        return place.open()
    except MissingError:
        if expected is None:
            raise
        hint = "restore it from another copy of the store, or run encrypt on its source; accept --force gives it up"
        raise MissingError("it is missing from the store", hint) from None


def confirm(file: OpenFile, expected: File, key: Key, *, content_only: bool = False) -> None:
    """Raises unless this is that file. For `content_only`, a copy that only the owner could have sealed will do."""
    header = Index.read(file).header
    if pin_of(header) == expected.pin:
        return
    try:
        found = inspect(file, expected.stored, key)
    except StoreError:
        raise
    except Error:
        raise ReplacedError("its header was changed, or a stranger's file is in its place", REPAIR) from None
    if not found.owners or found.file.id != expected.id:
        what = f"a copy of {found.version.path}" if found.owners else "a file that you didn't make"
        hint = "restore it from another copy of the store; or run accept --force, which finds it or gives it up"
        raise ReplacedError(f"it was swapped, or put back to an older version: {what} is in its place", hint)
    if not (content_only and is_owners_alone(header)):
        raise ResealedError(
            "it is not sealed as the catalogue says: it was put back to before a rekey, or a rekey didn't finish",
            "run that rekey on the whole store again; or accept --force, to take the file as it is",
        )
