"""Reading again the dates and ratings that release 0.2.0 recorded. It knew fewer places where a file may hold them."""

from collections.abc import Iterable

from blindpress.archive.facts import Facts, File
from blindpress.archive.found import inspect
from blindpress.archive.inventory import Inventory
from blindpress.archive.soundness import confirmed
from blindpress.errors import DamagedError, MissingError, WrongKeyError
from blindpress.parallel import in_threads

_AT_ONCE = 8  # files that are read
_SECONDS_IN_A_DAY = 86400


def outdated(facts: Facts) -> list[File]:
    return [file for file in facts.files.values() if not file.dated and not file.gone]


def doubtful(facts: Facts) -> list[File]:
    """Those of them that got no date, or no time of day. The others' dates are right."""
    return [file for file in outdated(facts) if file.taken is None or file.taken % _SECONDS_IN_A_DAY == 0]


def read_again(inventory: Inventory, files: Iterable[File]) -> Facts:
    """The facts that date these files. One that can't be read keeps what it had."""

    def dated(file: File) -> File | None:
        try:
            with confirmed(inventory.place_of(file), file, inventory.key, content_only=True) as (stored, _):
                now = inspect(stored, file.stored, inventory.key).file
        except (DamagedError, MissingError, WrongKeyError):
            return None
        return with_date_of(now, file)._replace(terms=file.terms._replace(pictureless=now.terms.pictureless))

    return Facts().add(*filter(None, in_threads(dated, files, _AT_ONCE)))


def with_date_of(witness: File, file: File) -> File:
    """A rating only rises here: a copy that `rekey` made may have been given its sidecar's."""
    ratings = [rating for rating in (witness.rating, file.rating) if rating is not None]
    return file._replace(
        taken=file.taken if witness.taken is None else witness.taken,
        day_only=witness.day_only,
        rating=max(ratings, default=None),
        dated=True,
    ).revised()
