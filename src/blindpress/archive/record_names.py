"""The names of a catalogue's records: a number that is higher than its parents', and a random part."""

import re
import secrets
from collections.abc import Iterable

from blindpress.archive import clutter
from blindpress.archive.names import CATALOGUE, FIRST_RECORD, RECORD_SUFFIX
from blindpress.batch import Place, Stat
from blindpress.errors import Error

_NAME = re.compile(rf"{FIRST_RECORD}|[0-9]{{8}}-[0-9a-f]{{16}}")


def is_record_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def records_in(store: Place) -> dict[str, Stat | Error]:
    """By name, without the folder or the suffix."""
    folder = store.child(CATALOGUE)
    if not folder.exists():
        return {}
    return {
        name.removesuffix(RECORD_SUFFIX): stat
        for name, stat in folder.walk()
        if name.endswith(RECORD_SUFFIX) and "/" not in name and not clutter.is_clutter(name)
    }


def number_of(name: str) -> int:
    return int(name[:8]) if is_record_name(name) else 0


def next_name(earlier: Iterable[str]) -> str:
    number = max(map(number_of, earlier), default=0) + 1
    return f"{number:08}-{secrets.token_hex(8)}"
