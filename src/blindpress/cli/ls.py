"""blindpress ls"""

import gc
import json as json_text
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

from blindpress.archive.listing import Entry
from blindpress.archive.reading import Archive
from blindpress.archive.selection import Selection, unshared
from blindpress.cli import keyring, messages
from blindpress.cli.options import Json, KeyFile
from blindpress.cli.selecting import ALL, AsOf, Choice, Store, archives_at, time_of
from blindpress.errors import UsageError
from blindpress.jobs.wording import count, moment
from blindpress.provider.target import format_size

Rows = list[tuple[str, Entry]]  # each with its archive's folder below the store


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
    if (json and stored_names) or (history and as_of):
        raise UsageError("these options contradict each other", "give --json or --stored-names, --history or --as-of")
    with _no_collection():
        rows, sound = _rows(store, key, choice.selection(), time_of(as_of), history, stored_names, quick)
        if stored_names:
            _print_stored_names(rows)
        elif json:
            lines = (json_text.dumps(_facts(prefix, entry)) for prefix, entry in rows)
            _print(chain("[", (f",\n {line}" if at else line for at, line in enumerate(lines)), ["]\n"]))
        else:
            _print(_line(prefix, entry, history) for prefix, entry in rows)
    sys.stdout.flush()
    size = format_size(sum(entry.file.size for _, entry in rows))
    messages.say(f"{count(len(rows), 'version' if history else 'path')}, of {size} before encryption")
    return 0 if sound else 1


@contextmanager
def _no_collection() -> Iterator[None]:
    """A large catalogue is many small objects and no cycles. Searching it for those would take a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _rows(
    store: str, key: Path, selection: Selection, as_of: int | None, history: bool, stored_names: bool, quick: bool
) -> tuple[Rows, bool]:
    """And whether they can be relied on."""
    rows, sound = Rows(), True
    for archive in archives_at(store, keyring.load_key(key), survey=not quick, sizes=False):
        listed = archive.history() if history else archive.listing(as_of)
        chosen = selection.of(listed, archive.prefix)
        there = [entry for entry in chosen if not entry.file.gone] if history or as_of else chosen
        sound &= _warn(archive, 0 if history else len(chosen) - len(there))
        if stored_names and selection:
            there = _unshared(there, archive.listing() if history or as_of else listed)
        rows += [(archive.prefix, entry) for entry in there]
    selection.report_unmatched(refuse=stored_names)  # Those names are about to be shrunk for good.
    return rows, sound


def _warn(archive: Archive, pruned: int) -> bool:
    """Whether its listing can be relied on."""
    catalogue = archive.catalogue
    faults = archive.faults() if archive.lost else catalogue.faults()
    for name, error in faults.items():
        messages.error(error, f"{str(archive.store).removesuffix('/')}/{name}")
    if catalogue.id and archive.found.waiting:
        messages.notice(
            f"waiting for accept, and not listed: {count(len(archive.found.waiting), 'file')}, which verify names"
        )
    if archive.found.strays:
        messages.notice(f"unreadable or foreign: {count(len(archive.found.strays), 'file')}, which verify names")
    if pruned:
        messages.notice(f"pruned or lost since then, and not listed: {count(pruned, 'path')}")
    return not faults and bool(archive.facts or not archive.found.strays)


def _unshared(chosen: list[Entry], current: list[Entry]) -> list[Entry]:
    kept = unshared(chosen, current)
    if left_out := len(chosen) - len(kept):
        messages.notice(f"left out, for a file that an unselected path shares: {count(left_out, 'path')}")
    return kept


def _print_stored_names(rows: Rows) -> None:
    """In their own order, which tells a provider nothing of the paths'."""
    for name in sorted({prefix + entry.file.stored for prefix, entry in rows}):
        if "\n" in name or "\r" in name:
            messages.notice("it has a line break in its name, and can't be in a list", name)
        else:
            sys.stdout.buffer.write(os.fsencode(name) + b"\n")


def _print(texts: Iterable[str]) -> None:
    """Many at a time, since the output may be unbuffered."""
    rest = iter(texts)
    while some := "".join(islice(rest, 1000)):
        sys.stdout.write(some)


def _facts(prefix: str, entry: Entry) -> dict[str, Any]:
    version, date = entry.version, entry.date
    return {
        "path": prefix + entry.path,
        "date": date and date.isoformat(),
        "rating": entry.rating,
        "bytes": entry.file.size,
        "stored": prefix + entry.file.stored,
        "added": _exactly(version.added),
        "ended": _exactly(version.ended) if version.ended else None,
        "conflict": entry.conflict,
    }


def _exactly(ns: int) -> str:
    """Rounded up, so that it can be given back to --as-of."""
    return datetime.fromtimestamp(-(-ns // 1000) / 10**6).isoformat()


def _line(prefix: str, entry: Entry, history: bool) -> str:
    version, date, rating = entry.version, entry.date, entry.rating or 0
    if history:
        since = moment(version.added) if version.added >= 10**9 else "the start"
        when = f"{since:19}  {moment(version.ended) if version.ended else 'now':19}"
    else:
        when = date.isoformat(" ", "minutes") if date else " " * 16
    stars = "x" if rating < 0 else "*" * rating
    return f"{when}  {stars:5}  {format_size(entry.file.size):>8}  {messages.printable(prefix + entry.path)}\n"
