"""What the words of a search mean. A date may be written in any of the usual ways."""

import re
import unicodedata
from datetime import datetime
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_ACCENTS = re.compile("[\u0300-\u036f]")
# Letters that Unicode doesn't take apart into a plain one and an accent.
_PLAIN = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"})

_MONTH = "(?P<name>" + "|".join(name[:length] for name in _MONTHS for length in range(len(name), 2, -1)) + r")\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4})"
_DATES = [
    re.compile(rf"(?<!\S){pattern},?(?!\S)")
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>\d{{1,2}})(?:[-/.](?P<day>\d{{1,2}}))?[-/.]?",
        rf"(?P<day>\d{{1,2}})[-/.](?P<either>\d{{1,2}})[-/.]{_YEAR}",
        rf"(?P<month>\d{{1,2}})[/.]{_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? {_YEAR})?",
        rf"{_MONTH}(?:,? {_YEAR})?",
        _YEAR,
    )
]


class Date(NamedTuple):
    """0 is any."""

    year: int
    month: int
    day: int

    def holds(self, date: datetime) -> bool:
        return self.year in (0, date.year) and self.month in (0, date.month) and self.day in (0, date.day)


class Term(NamedTuple):
    """It finds a file whose path has its text, or whose date is one of its dates."""

    text: re.Pattern[str]
    dates: tuple[Date, ...] = ()

    def finds(self, text: str, date: datetime | None) -> bool:
        if date and any(each.holds(date) for each in self.dates):
            return True
        return bool(self.text.search(text))


def terms_of(search: str) -> list[Term]:
    """A file must be found by all of them."""
    left = " ".join(folded(search).split())
    terms = []
    for pattern in _DATES:
        for found in pattern.finditer(left):
            terms.append(Term(_as_written(found), _dates_in(found.groupdict())))
        left = pattern.sub("\n", left)
    return terms + [Term(re.compile(re.escape(word))) for word in left.split()]


def folded(text: str) -> str:
    """Without case or accents, and alike for the two ways in which a system may write an é."""
    if text.isascii():
        return text.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(_PLAIN)


def _as_written(date: re.Match[str]) -> re.Pattern[str]:
    """A folder may be named so. A day's number must not be the end of another number there."""
    text = re.escape(date[0].removesuffix(","))
    return re.compile(rf"(?<!\d){text}(?!\d)" if date.groupdict().get("day") else text)


def _dates_in(parts: dict[str, str | None]) -> tuple[Date, ...]:
    year, month, day, either = (int(parts.get(name) or 0) for name in ("year", "month", "day", "either"))
    if either:  # The day comes first in most countries, and the month in some.
        return Date(year, either, day), Date(year, day, either)
    if parts.get("name"):
        month = next(number for number, name in enumerate(_MONTHS, 1) if name.startswith(parts["name"] or ""))
    return (Date(year, month, day),)
