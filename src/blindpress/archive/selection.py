"""Choosing from a listing by path, date and rating; and times as people write them."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime

from blindpress.archive.globs import Globs, report_unmatched
from blindpress.archive.listing import Entry
from blindpress.archive.names import SUFFIX
from blindpress.errors import UsageError

_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


class Selection:
    """Every condition must hold. `after` counts its own moment, and `before` doesn't. Unrated counts as 0."""

    def __init__(
        self,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        before: datetime | None = None,
        after: datetime | None = None,
        min_rating: int | None = None,
        max_rating: int | None = None,
    ) -> None:
        self.include, self.exclude = Globs(include), Globs(exclude)
        self._stored = Globs(glob for glob in exclude if glob.endswith(SUFFIX))  # as one writes for `compress`
        self.before, self.after = (each and each.astimezone().replace(tzinfo=None) for each in (before, after))
        self.min_rating, self.max_rating = min_rating, max_rating

    def __bool__(self) -> bool:
        return bool(self.exclude) or self.picks

    @property
    def picks(self) -> bool:
        """Whether it does more than leave names out."""
        return bool(self.include) or self.by_facts

    @property
    def by_facts(self) -> bool:
        """Whether it needs more than a path to tell."""
        return bool(self.before or self.after) or (self.min_rating, self.max_rating) != (None, None)

    def of(self, entries: Iterable[Entry], prefix: str = "") -> list[Entry]:
        """`prefix` is the archive's own folder, where that lies below the input."""
        return [each for each in entries if self._has(each, prefix + each.path)] if self else list(entries)

    def excludes(self, path: str) -> bool:
        return self.exclude.match(path) | self._stored.match(path + SUFFIX)

    def report_unmatched(self, *, refuse: bool = False, but: Iterable[str] = ()) -> None:
        """`but` has the exclusions that have matched elsewhere."""
        used = {glob for glob in self.exclude.unmatched if glob.endswith(SUFFIX)} - set(self._stored.unmatched) | set(
            but
        )
        report_unmatched("--include", self.include.unmatched, refuse=refuse)
        report_unmatched("--exclude", [glob for glob in self.exclude.unmatched if glob not in used], refuse=refuse)

    def _has(self, entry: Entry, path: str) -> bool:
        if self.excludes(path) | (bool(self.include) and not self.include.match(path)):
            return False
        if self.before or self.after:
            date = entry.date
            if date is None or (self.before and date >= self.before) or (self.after and date < self.after):
                return False
        rating = entry.rating or 0
        return (self.min_rating is None or rating >= self.min_rating) and (
            self.max_rating is None or rating <= self.max_rating
        )


def unshared(chosen: list[Entry], current: Iterable[Entry]) -> list[Entry]:
    """Those whose files no other current path has, and so can be shrunk with no harm to one."""
    selected = {entry.version[:2] for entry in chosen}
    shared = {entry.file.id for entry in current if entry.version[:2] not in selected}
    return [entry for entry in chosen if entry.file.id not in shared]


def parse_time(text: str) -> datetime:
    """ISO 8601, in local time unless it says. A year, a month or a day stands for its start."""
    whole = text + "-01-01"[len(text) - 4 :] if re.fullmatch(r"[0-9]{4}(-[0-9]{2})?", text) else text
    try:
        return datetime.fromisoformat(whole).astimezone()
    except (ValueError, OverflowError):
        raise UsageError(
            f"{text!r} is not a date or a time", "write it like 2024, 2024-06-30 or 2024-06-30T18:00"
        ) from None


def parse_age(text: str) -> int:
    """In nanoseconds. There is no unit m, which could be a month or a minute."""
    found = re.fullmatch(rf"0|([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?) ?({'|'.join(_SECONDS)})", text.strip().lower())
    if not found:
        raise UsageError(f"{text!r} is not an age", f"write it like 30d, with one of the units {', '.join(_SECONDS)}")
    return round(float(found[1]) * _SECONDS[found[2]] * 10**9) if found[1] else 0


def nanoseconds(time: datetime) -> int:
    """Since 1970."""
    return int(time.replace(microsecond=0).timestamp()) * 10**9 + time.microsecond * 1000
