"""What an owner wants of an archive: written in TOML, and kept in a sealed record."""

import difflib
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from blindpress.archive.entries import Entry
from blindpress.archive.selection import RATINGS, Selection, SelectionKeywords
from blindpress.archive.times import parse_age
from blindpress.crypto.keys import Recipient
from blindpress.errors import Error, UsageError
from blindpress.format.floors import Floor
from blindpress.format.key_text import shows_secret
from blindpress.provider.target import parse_size

LONGEST_TEXT = 1 << 20

_KEYS = ("floor", "recipients", "exclude", "budget", "shrink-after", "history", "protect")
_SELECTION_KEYS = ("include", "exclude", "before", "after", "min-rating", "max-rating")

T = TypeVar("T")
Table = Mapping[str, object]


@dataclass(frozen=True, kw_only=True)
class Policy:
    """With no text, it is the policy of an archive that was never given one."""

    text: str | None = None
    floor: Floor | None = None
    recipients: tuple[Recipient, ...] = ()
    exclude: tuple[str, ...] = ()
    budget: int | None = None  # bytes
    shrink_after: int = 0  # an age, in nanoseconds
    history: int | None = None  # the same
    protect: tuple[SelectionKeywords, ...] = ()

    def __bool__(self) -> bool:
        return self.text is not None

    @classmethod
    def parse(cls, text: str) -> "Policy":
        if shows_secret(text):
            raise UsageError("the policy holds a secret key", "list public keys, which start with age1")
        if len(text) > LONGEST_TEXT:
            raise UsageError("the policy is longer than 1 MiB", "check that this is the right file")
        try:
            table = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise UsageError(f"the policy is not TOML: {error}", 'write each line like budget = "200GB"') from None
        _refuse_unknown(table, _KEYS, "the policy")
        return cls(
            text=text,
            floor=_value(table, "floor", _floor),
            recipients=_value(table, "recipients", _recipients) or (),
            exclude=_value(table, "exclude", _texts) or (),
            budget=_value(table, "budget", _budget),
            shrink_after=_value(table, "shrink-after", lambda value: parse_age(str(value))) or 0,
            history=_value(table, "history", lambda value: parse_age(str(value))),
            protect=_value(table, "protect", _selections) or (),
        )

    def protected(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that are to be kept whole. One may come more than once."""
        return [entry for keywords in self.protect for entry in Selection(**keywords).of(entries)]

    def text_with(self, recipients: Iterable[Recipient]) -> str:
        """The same policy for other recipients. Its comments stay."""
        import tomlkit

        document = tomlkit.parse(self.text or "")
        document["recipients"] = [str(recipient) for recipient in recipients]
        return tomlkit.dumps(document)


def _refuse_unknown(table: Table, known: Sequence[str], where: str) -> None:
    for key in table:
        if key in known:
            continue
        alike = difflib.get_close_matches(key.lower(), known, n=1)
        if key in _KEYS:
            hint = "put it above the first [[protect]]"
        elif key in _SELECTION_KEYS:
            hint = "put it below a line [[protect]]"
        elif alike:
            hint = f"did you mean {alike[0]}?"
        else:
            hint = f"its keys are {', '.join(known)}"
        raise UsageError(f"{where} has no key called {key!r}", hint)


def _value(table: Table, key: str, parse: Callable[[object], T]) -> T | None:
    if key not in table:
        return None
    try:
        return parse(table[key])
    except Error as error:
        raise UsageError(f"the policy's {key}: {error}", error.hint) from None


def _floor(value: object) -> Floor:
    """A policy speaks of qualities, so a bare number is more likely one of those than the PSNR that --floor takes."""
    text = str(value).strip()
    if text.replace(".", "").isdecimal():
        raise UsageError(f"{text} could be a quality or a PSNR", f'write "quality={text}" or "{text}dB"')
    return Floor.parse(text)


def _texts(value: object) -> tuple[str, ...]:
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and each for each in values):
        raise UsageError(f"{value!r} is not a list of texts", 'write it like ["one", "two"]')
    return tuple(map(str, values))


def _recipients(value: object) -> tuple[Recipient, ...]:
    return tuple(dict.fromkeys(map(Recipient.parse, _texts(value))))


def _budget(value: object) -> int:
    size = parse_size(str(value))
    if not size:
        raise UsageError("no archive fits in 0 bytes", "for no limit, leave the line out")
    return size


def _selections(value: object) -> tuple[SelectionKeywords, ...]:
    tables = value if isinstance(value, list) else [value]
    if not all(isinstance(table, dict) for table in tables):
        raise UsageError(f"{value!r} is not a selection", "write [[protect]] on a line, and its conditions below that")
    return tuple(_selection(table) for table in tables if isinstance(table, dict))


def _selection(table: Table) -> SelectionKeywords:
    _refuse_unknown(table, _SELECTION_KEYS, "a selection")
    keywords = SelectionKeywords(
        include=_texts(table.get("include", [])),
        exclude=_texts(table.get("exclude", [])),
        before=str(table["before"]) if "before" in table else None,
        after=str(table["after"]) if "after" in table else None,
        min_rating=_rating(table.get("min-rating")),
        max_rating=_rating(table.get("max-rating")),
    )
    selection = Selection(**keywords)
    if not selection:
        raise UsageError("a selection has no condition", 'to keep everything whole, write floor = "whole"')
    if selection.before and selection.after and selection.before <= selection.after:
        raise UsageError("no date is both before the one and after the other", "give each its own [[protect]]")
    if not any(map(selection.meets_rating, RATINGS)):
        raise UsageError("min-rating is above max-rating", "give each its own [[protect]]")
    return keywords


def _rating(value: object) -> int | None:
    if value is None or isinstance(value, int):
        return value
    raise UsageError(f"{value!r} is not a rating", "give a whole number from -1 to 5, without quotes")
