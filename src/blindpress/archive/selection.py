"""Choosing from a listing by path, date and rating."""

import logging
import os
from collections.abc import Iterable
from pathlib import PurePath
from typing import TypedDict

from blindpress.archive.entries import Entry
from blindpress.archive.globs import Globs, of_any_kind, report_unmatched
from blindpress.archive.names import SUFFIX, extension_of
from blindpress.archive.times import Moment, wall_clock
from blindpress.errors import UsageError
from blindpress.format.key_text import refuse_secret

RATINGS = range(-1, 6)
_PHOTOGRAPHS = (".jpg", ".jpeg", ".heic", ".heif", ".png", ".webp", ".avif", ".jxl", ".tif", ".tiff")

Glob = str | os.PathLike[str]
GivenGlobs = Glob | Iterable[Glob] | None


class SelectionKeywords(TypedDict, total=False):
    """A selection, as the library's calls take it."""

    include: GivenGlobs
    exclude: GivenGlobs
    before: Moment | None
    after: Moment | None
    min_rating: int | None
    max_rating: int | None


class Selection:
    """Every condition must hold. `after` counts its own moment, and `before` doesn't. Unrated counts as 0.

    A picture's companions are chosen with it, and left out with it, unless a glob names them.
    """

    def __init__(
        self,
        *,
        include: GivenGlobs = (),
        exclude: GivenGlobs = (),
        before: Moment | None = None,
        after: Moment | None = None,
        min_rating: int | None = None,
        max_rating: int | None = None,
    ) -> None:
        self.included = listed(include)
        self.excluded = listed(exclude)
        self.before = None if before is None else wall_clock(before)
        self.after = None if after is None else wall_clock(after)
        self.min_rating = _checked_rating(min_rating)
        self.max_rating = _checked_rating(max_rating)
        self._include = Globs(self.included)
        self._exclude = Globs(self.excluded)
        self._exclude_stored = Globs(glob for glob in self.excluded if glob.endswith(SUFFIX))  # as for `compress`

    def __bool__(self) -> bool:
        return bool(self.excluded) or self.picks

    @property
    def picks(self) -> bool:
        """Whether it does more than leave names out."""
        return bool(self.included) or self.by_facts

    @property
    def by_facts(self) -> bool:
        """Whether it needs more than a path to tell."""
        return any(each is not None for each in (self.before, self.after, self.min_rating, self.max_rating))

    def of(self, entries: Iterable[Entry], prefix: str = "") -> list[Entry]:
        """`prefix` is the archive's own folder, where that lies below the input."""
        entries = list(entries)
        if not self:
            return entries
        pictures = {entry.path: entry.pictures for entry in entries}
        meets = [self._meets(entry, prefix + entry.path) for entry in entries]
        # A companion counts by itself only if a glob names it.
        direct = [met and bool(self.included or not entry.pictures) for entry, met in zip(entries, meets, strict=True)]
        chosen = {entry.path for entry, is_chosen in zip(entries, direct, strict=True) if is_chosen}

        def comes_along(path: str) -> bool:
            """A Live Photo's video may have a sidecar of its own, so this may take two steps."""
            if not pictures.get(path) or self.excludes(prefix + path):
                return False
            return any(picture in chosen or comes_along(picture) for picture in pictures[path])

        return [entry for entry, is_chosen in zip(entries, direct, strict=True) if is_chosen or comes_along(entry.path)]

    def includes(self, path: str) -> bool:
        return not self.included or self._include.match(path)

    def excludes(self, path: str) -> bool:
        by_path = self._exclude.match(path)
        by_stored_name = self._exclude_stored.match(path + SUFFIX)
        return by_path or by_stored_name

    def report_unmatched(self, *, refuse: bool = False, but: Iterable[str] = ()) -> None:
        """`but` has the exclusions that have matched elsewhere."""
        by_stored_name = {glob for glob in self.excluded if glob.endswith(SUFFIX)} - set(self._exclude_stored.unmatched)
        matched = by_stored_name.union(but)
        report_unmatched("--include", self._include.unmatched, refuse=refuse)
        report_unmatched("--exclude", [glob for glob in self._exclude.unmatched if glob not in matched], refuse=refuse)

    def report_other_kinds(self, paths: Iterable[str]) -> None:
        """Someone who asks for `*.jpg` seldom knows that half of their photographs are HEICs."""
        widened = Globs(of_any_kind(glob) or glob for glob in self.included if extension_of(glob) in _PHOTOGRAPHS)
        if not widened:
            return
        missed = [
            path
            for path in paths
            if extension_of(path) in _PHOTOGRAPHS and widened.match(path)
            if not self.includes(path) and not self.excludes(path)
        ]
        if missed:
            said = "--include leaves out pictures of other formats, such as %s (%s in all)"
            logging.getLogger("blindpress").warning(said, missed[0], f"{len(missed):,}")

    def _meets(self, entry: Entry, path: str) -> bool:
        # Both are asked, so that each notes which of its globs have matched.
        excluded = self.excludes(path)
        included = self.includes(path)
        return included and not excluded and self.meets_rating(entry.rating or 0) and self._meets_dates(entry)

    def meets_rating(self, rating: int) -> bool:
        if self.min_rating is not None and rating < self.min_rating:
            return False
        return self.max_rating is None or rating <= self.max_rating

    def _meets_dates(self, entry: Entry) -> bool:
        if self.before is None and self.after is None:
            return True
        date = entry.date
        if date is None:
            return False
        if self.before is not None and date >= self.before:
            return False
        return self.after is None or date >= self.after


def unshared(chosen: list[Entry], current: Iterable[Entry]) -> list[Entry]:
    """Those whose files no other current path has, and so can be shrunk with no harm to one."""
    selected = {entry.version.key for entry in chosen}
    shared = {entry.file.id for entry in current if entry.version.key not in selected}
    return [entry for entry in chosen if entry.file.id not in shared]


def listed(globs: GivenGlobs) -> list[str]:
    """One glob may be given by itself."""
    if globs is None:
        return []
    if isinstance(globs, str) or not isinstance(globs, Iterable):
        return [_text_of(globs)]
    return [_text_of(glob) for glob in globs]


def _text_of(glob: object) -> str:
    if isinstance(glob, os.PathLike):
        glob = PurePath(glob).as_posix()
    if not isinstance(glob, str):
        raise UsageError(f"expected a glob, not {type(glob).__name__}", 'write it like "*.jpg"')
    refuse_secret(glob)
    return glob


def _checked_rating(rating: int | None) -> int | None:
    if rating is not None and (isinstance(rating, bool) or rating not in RATINGS):
        raise UsageError(f"{rating!r} is not a rating", "give a whole number from -1, which is rejected, to 5")
    return rating
