"""A date and a rating, and dates as cameras and programs write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

_YEARS = range(1800, 2200)
_UNSET = (datetime(1904, 1, 1), datetime(1970, 1, 1))  # zero on QuickTime's clock and on Unix's
_LONGEST_TEXT = 80
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAYS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"^(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        r"^(?P<year>\d{4})(?:[-:/.] ?(?P<month>\d\d?)(?:[-:/.] ?(?P<day>\d\d?))?|$)",
        rf"\b(?P<day>\d\d?)[ -]+{_MONTH}[ ,-]+(?P<year>\d{{4}})",  # 5 Mar 2019, as in mail
        rf"\b{_MONTH} +(?P<day>\d\d?),? +(?P<year>\d{{4}})",  # March 5, 2019
        rf"\b{_MONTH} +(?P<day>\d\d?)(?= +[\d:]+ +(?:[a-z]+ +)?(?P<year>\d{{4}}))",  # Mar  5 10:11:12 2019, as in C
    )
]
_TIME = re.compile(
    r"[T ,:/]*(?:at )?(?P<hour>\d\d?)[:.]? ?(?P<minute>\d\d?)(?:[:.]? ?(?P<second>\d\d?))?(?:\.\d+)?"
    r"\s*(?P<half>[AP]M)?\s*(?P<utc>(?:Z|UTC|GMT)$)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Dated:
    taken: datetime | None = None  # on a wall clock, with no zone
    rating: int | None = None  # from -1, which is rejected, to 5
    day_only: bool = False  # No time of day is known, so `taken` is the start of a day, a month or a year.


def combined(candidates: Iterable[Dated]) -> Dated:
    """The first date and the highest rating. A day with no time takes that of a later candidate on the same day."""
    best = Dated()
    ratings = []
    for each in candidates:
        if each.rating is not None:
            ratings.append(each.rating)
        if each.taken is None:
            continue
        if best.taken is None or (best.day_only and best.taken.date() == each.taken.date()):
            best = each
    return replace(best, rating=max(ratings, default=None))


def of_text(data: bytes, *, convert_utc: bool = False) -> Dated:
    """The clock's time as it is written, whatever zone follows. With `convert_utc`, one in UTC becomes local time."""
    text = data[:_LONGEST_TEXT].partition(b"\0")[0].decode(errors="replace").strip()
    found = next(filter(None, (pattern.search(text) for pattern in _DAYS)), None)
    if found is None:
        return Dated()
    month = (found["month"] or "1").lower()
    number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
    day = of_day(int(found["year"]), number, int(found["day"] or 1))
    time = _TIME.match(text, found.end())
    if time is None:
        return day
    dated = with_time(day, int(time["hour"]), int(time["minute"]), int(time["second"] or 0), time["half"] or "")
    return as_local(dated) if convert_utc and time["utc"] else dated


def of_day(year: int, month: int, day: int) -> Dated:
    """No date for the zeros of a camera whose clock was never set."""
    try:
        taken = datetime(year, month, day)
    except ValueError:
        return Dated()
    return Dated(taken, day_only=True) if year in _YEARS else Dated()


def with_time(day: Dated, hour: int, minute: int, second: int, half: str = "") -> Dated:
    """`half` is AM, PM or nothing. A time that no clock shows leaves the day as it is."""
    if day.taken is None or hour > 24 or minute > 59 or second > 60:
        return day
    if half:
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    # Some Android cameras count hours from 1 to 24, and so write 24:10 for ten past midnight on that same day.
    taken = day.taken.replace(hour=hour % 24, minute=minute, second=min(second, 59))
    return Dated() if taken in _UNSET else Dated(taken)


def as_local(dated: Dated) -> Dated:
    """A time in UTC, on this machine's clock."""
    if dated.taken is None or dated.day_only:
        return dated
    return of_unix_time(int(dated.taken.replace(tzinfo=UTC).timestamp()))


def of_unix_time(seconds: int, offset: timedelta | None = None) -> Dated:
    """On a clock that is `offset` ahead of UTC, or else on this machine's."""
    if seconds == 0 or not _YEARS[0] < 1970 + seconds // (365 * 86400) < _YEARS[-1]:
        return Dated()
    moment = datetime(1970, 1, 1) + timedelta(seconds=seconds)
    if offset is None:  # Windows knows no zone for a time before 1970, so that takes the zone of 2 January 1970.
        offset = datetime.fromtimestamp(max(seconds, 86400), UTC).astimezone().utcoffset()
    return Dated(moment + (offset or timedelta()))
