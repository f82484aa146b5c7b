"""Giving a path to the files that no sound record gives one: those of a killed run, a sender, or a lost record."""

from collections.abc import Iterable

from blindpress.archive.catalogue import Catalogue
from blindpress.archive.companions import SIDECARS
from blindpress.archive.facts import Facts, File, Version, by_path
from blindpress.archive.found import Found, have_other_dates, inspect
from blindpress.archive.names import extension_of
from blindpress.archive.record_names import number_of
from blindpress.archive.soundness import confirmed
from blindpress.archive.times import SECOND
from blindpress.errors import DamagedError, MissingError


def adoption(known: Facts, found: Iterable[Found], now: int) -> Facts:
    """The facts that make the owner's files versions of their paths, from when each was made."""
    adopter = _Adopter(known, found)
    for each in adopter.in_order():
        added = min(each.file.made, now)
        adopter.add(each, added=added, replacing_at=added)
    return adopter.added


def acceptance(known: Facts, found: Iterable[Found], now: int) -> Facts:
    """The same from `now`, for files whose maker's clock can't be trusted.

    Several versions of one path begin a little apart, so that each is in some listing.
    """
    adopter = _Adopter(known, found)
    to_come = {path: len(files) for path, files in adopter.by_path.items()}
    for each in adopter.in_order():
        to_come[each.path] -= 1
        adopter.add(each, added=now - 2 * SECOND * to_come[each.path], replacing_at=now)
    return adopter.added


class _Adopter:
    """A file ends only what it says that it replaces. Any other version stays current beside it."""

    def __init__(self, known: Facts, found: Iterable[Found]) -> None:
        self._new = {each.file.id: each for each in found if each.file.id not in known.files}
        self.by_path: dict[str, list[Found]] = {}
        for each in self._new.values():
            self.by_path.setdefault(each.path, []).append(each)
        self._known = known
        concerned = known.versions.values() if self._new else ()
        self._versions = by_path(version for version in concerned if version.path in self.by_path)
        self.added = Facts()

    def in_order(self) -> list[Found]:
        return sorted(self._new.values(), key=lambda each: (each.file.made, each.modified or 0, each.file.id))

    def add(self, found: Found, *, added: int, replacing_at: int) -> None:
        versions = self._versions.setdefault(found.path, [])
        version = found.version(added)
        if not found.file.made:  # The first release didn't say, so the newer source has the path.
            version = found.version(len(versions))
        replaced = [each for each in versions if not each.ended and self._is_replaced(each, found)]
        if not replaced and self._is_late_copy(found):
            version = version.until(replacing_at)
        for each in replaced:
            ended = each.until(replacing_at)
            versions[versions.index(each)] = ended
            self.added.add(self._file(each.file), ended)
        versions.append(version)
        self.added.add(found.file, version)

    def _is_replaced(self, version: Version, by: Found) -> bool:
        old = self._file(version.file)
        if by.identity is None or old.sender != by.file.sender:
            return False
        follows = by.identity.follows
        # Only the owner's run can look at the earlier picture, and release 0.2.0 didn't.
        is_unchecked = follows is None or bool(by.file.sender)
        if is_unchecked and have_other_dates(old, by.file) and extension_of(by.path) not in SIDECARS:
            return False
        if follows is None:
            return old.made < by.file.made
        predecessor = self._file_if_known(follows)
        return predecessor is not None and predecessor.source == old.source

    def _is_late_copy(self, found: Found) -> bool:
        """Whether it is only a better copy of a version, which has been replaced or removed since."""
        follows = found.identity.follows if found.identity else None
        predecessor = self._file_if_known(follows) if follows else None
        if predecessor is None or predecessor.source != found.file.source:
            return False
        return any(version.file == predecessor.id for version in self._versions[found.path])

    def _file(self, id: bytes) -> File:
        return self.added.files.get(id) or self._known.files[id]

    def _file_if_known(self, id: bytes) -> File | None:
        return self.added.files.get(id) or self._known.files.get(id)


def revival(catalogue: Catalogue, facts: Facts) -> Facts:
    """The facts that list again each file whose only current path a lost record may have held.

    A path is given to a file either in the record of its upload, or after a record that claims it. So the files at
    risk are those that were made just before the lost record, and those whose claim was never released. If several
    records in a row are lost, so is that evidence, and every file is at risk.
    """
    numbers = {number_of(name) for name in catalogue.lost()}
    if not numbers:
        return Facts()
    times = catalogue.times()
    windows = [_window(number, times) for number in numbers]
    is_long_gap = any(number > 1 and number - 1 not in times for number in numbers)
    claimed = {claim.file for claim in facts.open_claims()}
    listed = {facts.file_of(version).content for version in facts.current() if not facts.file_of(version).gone}
    revived = Facts()
    for version in sorted(facts.versions.values(), key=lambda each: each.added):
        file = facts.file_of(version)
        is_at_risk = is_long_gap or file.id in claimed or any(file.made in window for window in windows)
        if is_at_risk and not file.gone and file.content not in listed:
            listed.add(file.content)
            # From its first time, so that a later version keeps the path.
            revived.add(file, Version.beginning(version.path, file.id, version.added + 1, version.modified))
    # A later record may have named a file again, as when it was set aside, without the version that is lost.
    pathless = facts.files.keys() - {version.file for version in facts.versions.values()}
    for file in (facts.files[id] for id in sorted(pathless)):
        found = None if file.gone or file.content in listed else _inspected(catalogue, file)
        if found:
            listed.add(file.content)
            revived.add(file, Version.beginning(found.path, file.id, file.made, found.modified))
    return revived


def _inspected(catalogue: Catalogue, file: File) -> Found | None:
    place = catalogue.store.child(file.stored)
    try:
        with confirmed(place, file, catalogue.key, content_only=True) as (stored, _):
            return inspect(stored, file.stored, catalogue.key)
    except (DamagedError, MissingError):
        return None


def _window(number: int, times: dict[int, list[int]]) -> range:
    """The times at which a file may have been made, if the record with this number was the first to name it."""
    before = [time for each, found in times.items() if each < number - 1 for time in found]
    after = [time for each, found in times.items() if each > number for time in found]
    return range(max(before, default=0), min(after, default=2**63))
