"""blindpress ls"""

import gc
import json as json_text
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice

from blindpress.archive.entries import Entry
from blindpress.archive.times import MICROSECOND, SECOND, written
from blindpress.cli import keyring, messages
from blindpress.cli.options import Json, KeyFile
from blindpress.cli.selection import ALL, AsOf, Choice, Store
from blindpress.errors import UsageError
from blindpress.jobs.wording import count
from blindpress.provider.target import format_size
from blindpress.system import encode_name


def run(
    store: Store,
    /,
    *,
    key: KeyFile,
    as_of: AsOf = None,
    history: bool = False,
    stored_names: bool = False,
    quick: bool = False,
    json: Json = False,
    choice: Choice = ALL,
) -> int:
    """List an archive's paths, each with its date, rating and size.

    Parameters
    ----------
    history
        List every version that is still stored, with the times from and until which it held.
    stored_names
        List the stored files, for compress --files-from. One that an unselected path shares is left out.
    quick
        Read the catalogue alone. That is far quicker in a bucket, and misses the files that no record has yet.
    """
    if json and stored_names:
        raise UsageError("--json and --stored-names contradict each other", "give one of them")
    archive = keyring.open_archive(store, key)
    with _no_collection():
        listing = archive.listing(as_of=as_of, history=history, quick=quick, unshared=stored_names, **choice.keywords())
        for address, error in listing.faults.items():
            messages.error(error, address)
        if stored_names:
            _print_stored_names(listing)
        elif json:
            lines = (json_text.dumps(_facts(entry)) for entry in listing)
            _print(chain("[", islice(lines, 1), (f",\n {line}" for line in lines), ["]\n"]))
        else:
            _print(_line(entry, history) for entry in listing)
    sys.stdout.flush()
    size = format_size(sum(entry.size for entry in listing))
    messages.say(f"{count(len(listing), 'version' if history else 'path')}, of {size} before encryption")
    return 0 if listing.ok else 1


@contextmanager
def _no_collection() -> Iterator[None]:
    """A large catalogue is many small objects and no cycles. Searching it for those would take a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _print_stored_names(entries: list[Entry]) -> None:
    """In their own order, which tells a provider nothing of the paths'."""
    for name in sorted({entry.file.stored for entry in entries}):
        if "\n" in name or "\r" in name:
            messages.notice("it has a line break in its name, and can't be in a list", name)
        else:
            sys.stdout.buffer.write(encode_name(name) + b"\n")


def _print(texts: Iterable[str]) -> None:
    """Many at a time, since the output may be unbuffered."""
    rest = iter(texts)
    while some := "".join(islice(rest, 1000)):
        sys.stdout.write(some)


def _facts(entry: Entry) -> dict[str, object]:
    version = entry.version
    date = entry.date
    return {
        "path": entry.path,
        "date": date.isoformat() if date else None,
        "rating": entry.rating,
        "bytes": entry.size,
        "stored": entry.file.stored,
        "added": written(version.added, MICROSECOND),
        "ended": written(version.ended, MICROSECOND) if version.ended else None,
        "conflict": entry.conflict,
    }


def _line(entry: Entry, history: bool) -> str:
    rating = entry.rating or 0
    stars = "x" if rating < 0 else "*" * rating
    when = _lifetime(entry) if history else _date(entry)
    return f"{when}  {stars:5}  {format_size(entry.size):>8}  {messages.printable(entry.path)}\n"


def _lifetime(entry: Entry) -> str:
    version = entry.version
    since = written(version.added) if version.added >= SECOND else "the start"
    until = written(version.ended) if version.ended else "now"
    return f"{since:19}  {until:19}"


def _date(entry: Entry) -> str:
    date = entry.date
    if date is None:
        return " " * 16
    return date.isoformat(" ", "minutes") if entry.has_time_of_day else f"{date.date().isoformat():16}"
