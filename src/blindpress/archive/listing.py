"""What an archive held at one time: a row for each path."""

import posixpath
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from operator import itemgetter
from typing import NamedTuple

from blindpress.archive.facts import Facts, File, Version, by_path

SIDECAR = ".xmp"
_EPOCH = datetime(1970, 1, 1)


class Entry(NamedTuple):
    """A version, with all that is known of it."""

    path: str  # Where two machines' versions conflict, the earlier is under a name of its own.
    version: Version
    file: File
    taken: int | None  # seconds since 1970 on the camera's clock. A sidecar has its picture's date
    rating: int | None  # its sidecar's, or else its own

    @property
    def conflict(self) -> bool:
        return self.path != self.version.path

    @property
    def date(self) -> datetime | None:
        """When it was taken or else, in local time, when its source was modified."""
        try:
            if self.taken is not None:
                return _EPOCH + timedelta(seconds=self.taken)
            return None if self.version.modified is None else datetime.fromtimestamp(self.version.modified // 10**9)
        except (OverflowError, ValueError):
            return None


def seconds(clock: datetime) -> int:
    """A time with no zone, as a catalogue holds it."""
    return (clock - _EPOCH) // timedelta(seconds=1)


def listing(facts: Facts, as_of: int | None = None) -> list[Entry]:
    """In order of path. One of an earlier time may have files that are gone."""
    if as_of is None:
        held = (each for each in facts.versions.values() if not each.ended and not facts.files[each.file].gone)
    else:
        held = (each for each in facts.versions.values() if each.added <= as_of and not 0 < each.ended <= as_of)
    entries: list[Entry] = []
    for path, versions in by_path(held).items():
        if len(versions) == 1:
            entries.append(_entry(path, versions[0], facts))
        else:
            entries += _rivals(versions, facts)
    return sorted(_with_sidecars(entries), key=itemgetter(0))


def history(facts: Facts, path: str | None = None) -> list[Entry]:
    """Every version of a path, or of all, in order of path and time."""
    versions = sorted((each for each in facts.versions.values() if path in (None, each.path)), key=itemgetter(0, 1))
    return _with_sidecars([_entry(version.path, version, facts) for version in versions])


def _entry(path: str, version: Version, facts: Facts) -> Entry:
    file = facts.files[version.file]
    return Entry(path, version, file, file.taken, file.rating)


def _rivals(versions: Iterable[Version], facts: Facts) -> Iterator[Entry]:
    """One for each content. The owner's own file comes before any that was sent, and then the latest first."""
    contents: dict[bytes, Version] = {}
    for version in sorted(versions, key=lambda each: (bool(facts.files[each.file].sender), -each.added)):
        contents.setdefault(facts.files[version.file].content, version)
    latest, *others = contents.values()
    yield _entry(latest.path, latest, facts)
    stem, extension = posixpath.splitext(latest.path)
    yield from (_entry(f"{stem}.conflict-{each.file[:4].hex()}{extension}", each, facts) for each in others)


def _with_sidecars(entries: list[Entry]) -> list[Entry]:
    """A picture and its sidecar get one date and one rating, so that a selection keeps them together."""
    sidecars = {entry.path[:-4]: at for at, entry in enumerate(entries) if entry.path[-4:].lower() == SIDECAR}
    for at, entry in enumerate(entries if sidecars else ()):
        beside = sidecars.get(entry.path, sidecars.get(posixpath.splitext(entry.path)[0]))
        if beside is not None and entry.path[-4:].lower() != SIDECAR:
            sidecar = entries[beside]
            rating = entry.rating if sidecar.file.rating is None else sidecar.file.rating
            entries[at] = entry._replace(
                taken=sidecar.file.taken if entry.taken is None else entry.taken, rating=rating
            )
            date = entries[at].date
            entries[beside] = sidecar._replace(taken=None if date is None else seconds(date), rating=rating)
    return entries
