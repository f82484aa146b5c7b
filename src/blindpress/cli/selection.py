"""The one way to choose from an archive, which all the owner's commands share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter, validators

from blindpress.archive.selection import SelectionKeywords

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
        Only what has at least this many stars, in its own tags or a sidecar's.
    max_rating
        Only what has at most this many. Unrated is 0, and rejected is -1.
    """

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    before: str | None = None
    after: str | None = None
    min_rating: Rating = None
    max_rating: Rating = None

    def keywords(self) -> SelectionKeywords:
        return SelectionKeywords(
            include=self.include or None,
            exclude=self.exclude,
            before=self.before,
            after=self.after,
            min_rating=self.min_rating,
            max_rating=self.max_rating,
        )


ALL = Choice()
