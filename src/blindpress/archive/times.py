"""Times and ages: as a catalogue holds them, in nanoseconds, and as people write them."""

import re
from datetime import UTC, date, datetime, timedelta

from blindpress.errors import UsageError

MICROSECOND = 1000
MILLISECOND = 1000 * MICROSECOND
SECOND = 1000 * MILLISECOND
DAY = 86400 * SECOND
YEAR = 365 * DAY

Moment = str | int | date  # ISO 8601, a year, a date or a datetime
Age = str | timedelta

_UNITS = {"s": SECOND, "min": 60 * SECOND, "h": 3600 * SECOND, "d": DAY, "w": 7 * DAY, "y": YEAR}
_EPOCH = datetime(1970, 1, 1)


def wall_clock(moment: Moment) -> datetime:
    """As a local clock shows it. A year, a month or a day stands for its start."""
    time = _parsed(moment)
    if time.tzinfo is None:
        return time
    return time.astimezone().replace(tzinfo=None)


def instant(moment: Moment) -> int:
    """Refuses a local time that came twice, because the clocks went back."""
    time = _parsed(moment)
    if time.tzinfo is None and _is_repeated(time):
        first, second = (time.replace(fold=fold).astimezone().isoformat() for fold in (0, 1))
        raise UsageError(f"{moment} came twice, when the clocks went back", f"write {first} or {second}")
    whole_seconds = int(time.replace(microsecond=0).timestamp())
    return whole_seconds * SECOND + time.microsecond * MICROSECOND


def written(time: int, unit: int = SECOND) -> str:
    """In local time, and rounded up to `unit`, so that it can be given back to --as-of."""
    microseconds = -(-time // unit) * unit // MICROSECOND
    local = (_EPOCH.replace(tzinfo=UTC) + timedelta(microseconds=microseconds)).astimezone()
    on_the_wall = local.replace(tzinfo=None)
    if _is_repeated(on_the_wall):
        return local.isoformat()
    return on_the_wall.isoformat()


def parse_age(age: Age) -> int:
    """There is no unit m, which could be a month or a minute."""
    if isinstance(age, timedelta) and age >= timedelta(0):
        return age // timedelta(microseconds=1) * MICROSECOND
    text = str(age).strip().lower()
    if text == "0":
        return 0
    found = re.fullmatch(rf"([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?) ?({'|'.join(_UNITS)})", text)
    if not found:
        raise UsageError(f"{age!r} is not an age", f"write it like 30d, with one of the units {', '.join(_UNITS)}")
    return round(float(found[1]) * _UNITS[found[2]])


def camera_seconds(clock: datetime) -> int:
    """A time with no zone, as a catalogue holds it."""
    return (clock - _EPOCH) // timedelta(seconds=1)


def camera_clock(seconds: int) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def _parsed(moment: Moment) -> datetime:
    text = str(moment)
    if re.fullmatch(r"[0-9]{4}", text):
        text += "-01"
    if re.fullmatch(r"[0-9]{4}-[0-9]{2}", text):
        text += "-01"
    try:
        time = datetime.fromisoformat(text)
        time.astimezone()  # This fails for a year that the system can't count.
    except (ValueError, OverflowError, OSError):
        hint = "write it like 2024, 2024-06-30 or 2024-06-30T18:00"
        raise UsageError(f"{moment!r} is not a date or a time", hint) from None
    return time


def _is_repeated(local: datetime) -> bool:
    return local.replace(fold=0).timestamp() < local.replace(fold=1).timestamp()
