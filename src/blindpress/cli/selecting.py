"""The one way to choose from an archive, which all the owner's commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter, validators

from blindpress.archive.reading import Archive, archives_in
from blindpress.archive.selection import Selection, nanoseconds, parse_time
from blindpress.batch import locate
from blindpress.crypto.keys import Key
from blindpress.errors import MissingError

Rating = Annotated[int | None, Parameter(validator=validators.Number(gte=-1, lte=5))]
AsOf = Annotated[str | None, Parameter(name="--as-of", help="Use the listing of this time, such as 2026-03-01T18:00.")]
Store = Annotated[str, Parameter(name="STORE", help="An archive's folder or URL.")]


@Parameter(name="*", group=Group("Selection", sort_key=9))
@dataclass(frozen=True, kw_only=True)
class Choice:
    """
    Parameters
    ----------
    include
        Only the files and folders whose name or path matches this glob. May be repeated.
    exclude
        Not those that match this one. May be repeated.
    before
        Only what was taken, or else modified, before this date: 2020, 2020-06 or 2020-06-30.
    after
        Only what was taken from the start of this date on.
    min_rating
        Only what has at least this many stars, in its XMP or its sidecar.
    max_rating
        Only what has at most this many. Unrated is 0, and rejected is -1.
    """

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    before: str | None = None
    after: str | None = None
    min_rating: Rating = None
    max_rating: Rating = None

    def selection(self) -> Selection:
        before, after = (None if date is None else parse_time(date) for date in (self.before, self.after))
        return Selection(self.include, self.exclude, before, after, self.min_rating, self.max_rating)


ALL = Choice()


def time_of(as_of: str | None) -> int | None:
    return None if as_of is None else nanoseconds(parse_time(as_of))


def archives_at(
    store: str, key: Key, *, survey: bool = True, sizes: bool = True, any_key: bool = False
) -> list[Archive]:
    """Without a `survey`, the catalogue alone is read, if there is one."""
    folder = locate(store)
    if not folder.can_hold_files():
        raise MissingError(f"there is no folder at {folder}", "check the name, and that the disk is mounted")
    if not survey and (archive := Archive(folder, key)).catalogue.id:
        return [archive]
    return list(archives_in(folder, key, sizes=sizes, any_key=any_key))
