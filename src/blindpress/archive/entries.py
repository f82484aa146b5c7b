"""A row of a listing."""

import re
from datetime import datetime
from typing import NamedTuple

from blindpress.archive.facts import File, Version
from blindpress.archive.times import SECOND, camera_clock

_ENOUGH_DIGITS = re.compile(r"(?:\D*+\d){8}")  # for a date


class Entry(NamedTuple):
    """A version, with all that is known of it."""

    path: str  # Where two versions conflict, the earlier is under a name of its own.
    version: Version
    file: File
    taken: int | None  # seconds since 1970 on the camera's clock, by its sidecars or else by its own tags
    day_only: bool  # `taken` has no time of day.
    rating: int | None  # the highest of its own and its sidecars'
    pictures: tuple[str, ...] = ()  # for a companion, the paths of the pictures that it belongs to

    @classmethod
    def of(cls, version: Version, file: File) -> "Entry":
        return cls(version.path, version, file, file.taken, file.day_only, file.rating)

    @property
    def conflict(self) -> bool:
        return self.path != self.version.path

    @property
    def size(self) -> int:
        """Of its source."""
        return self.file.size

    @property
    def date(self) -> datetime | None:
        """When it was taken; or else the date in its name; or else, in local time, when its source was modified."""
        try:
            if self.taken is not None:
                return camera_clock(self.taken)
            return _date_in_name(self.version.path) or self._modified()
        except (OverflowError, ValueError, OSError):
            return None

    @property
    def has_time_of_day(self) -> bool:
        if self.taken is not None:
            return not self.day_only
        in_name = _date_in_name(self.version.path)
        return in_name is None or in_name.time() != datetime.min.time()

    def _modified(self) -> datetime | None:
        if self.version.modified is None:
            return None
        return datetime.fromtimestamp(self.version.modified // SECOND)


def _date_in_name(path: str) -> datetime | None:
    name = path.rpartition("/")[2]
    if not _ENOUGH_DIGITS.match(name):  # Most listings then need no image code.
        return None
    from blindpress.imagefiles.metadata import dating

    return dating.of_name(name).taken
