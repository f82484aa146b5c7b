"""Telling that two outputs would be one file, though their addresses differ."""

import unicodedata
from functools import lru_cache
from typing import Generic, TypeVar

from blindpress.batch.place import Place
from blindpress.errors import StoreError

T = TypeVar("T")


class Claims(Generic[T]):
    """Who writes each file. A link may lead to its folder, and a disk may ignore case or Unicode's form."""

    def __init__(self) -> None:
        self._claims: dict[str, tuple[tuple[str, T], ...]] = {}  # by the address that the laxest disk would see
        self._resolved = lru_cache(maxsize=1024)(_resolved)

    def claim(self, place: Place, claimant: T) -> T | None:
        """The earlier claimant of this file, if there is one."""
        folder = self._resolved(place.parent)
        address = f"{folder.address}/{place.name}"
        folded = unicodedata.normalize("NFD", address).casefold()
        earlier = self._claims.get(folded, ())
        for other, rival in earlier:
            if other == address or folder.confuses(other, address):
                return rival
        self._claims[folded] = (*earlier, (address, claimant))
        return None


def _resolved(folder: Place) -> Place:
    try:
        return folder.resolved()
    except StoreError:  # Writing there will fail, for that file alone.
        return folder
