"""Telling that two outputs would be one file, though their addresses differ."""

import unicodedata
from functools import lru_cache
from typing import Generic, TypeVar

from blindpress.batch.place import Place
from blindpress.errors import StoreError

T = TypeVar("T")


class Outputs(Generic[T]):
    """Who writes each file. A link may lead to its folder, and a disk may ignore case or Unicode's form."""

    def __init__(self) -> None:
        self._writers: dict[str, tuple[tuple[str, T], ...]] = {}  # by the address that the laxest disk would see
        self._resolved = lru_cache(maxsize=1024)(_resolved)

    def reserve(self, place: Place, writer: T) -> T | None:
        """The earlier writer of this file, if there is one."""
        folder = self._resolved(place.parent)
        address = f"{folder.address}/{place.name}"
        earlier = self._writers.get(folded(address), ())
        for other, rival in earlier:
            if other == address or folder.confuses(other, address):
                return rival
        self._writers[folded(address)] = (*earlier, (address, writer))
        return None


def folded(name: str) -> str:
    """As the laxest disk sees it."""
    return unicodedata.normalize("NFD", name).casefold()


def _resolved(folder: Place) -> Place:
    try:
        return folder.resolved()
    except StoreError:  # Writing there will fail, for that file alone.
        return folder
