"""What a backup should do with each source, given what the catalogue says. Nothing here touches a store."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from blindpress import imagefiles
from blindpress.archive.facts import Facts, File, PruneState, Version, by_path
from blindpress.archive.identity import digest_of
from blindpress.archive.names import stored_name
from blindpress.errors import ExistsError
from blindpress.jobs import Task
from blindpress.jobs.owner.backup.hashing import HashedSource
from blindpress.jobs.owner.encrypting import Demands, weaker_copy

ADDED_EXTENSIONS = (".jpg", ".png", ".tif", ".dcm")  # that `decrypt` may put after a shrunk picture's name
_MOST_COMPARED = 3  # stored files, with one source
KEPT_SHRUNK = "kept as it was made smaller in the store: --unshrink stores the source whole again"


@dataclass(frozen=True)
class Options:
    update: bool = False  # store the sources that have changed
    force: bool = False  # replace whole copies that are weaker than the run asks for
    afresh: bool = False  # and those that aren't
    unshrink: bool = False


class Match(NamedTuple):
    task: Task
    source: HashedSource | None  # None if its size and time made it needless to read
    path: str
    copies: frozenset[bytes]  # the ids of the files that have its content
    file: File | None  # the one to use; None if it is to be uploaded
    same: Version | None = None  # the current version that has its content
    ends: tuple[Version, ...] = ()
    restored: bool = False  # whether it is a shrunk picture as `decrypt` wrote it
    restored_from: bytes = b""  # the file of which it is such a picture, edited
    notices: tuple[str, ...] = ()
    reported: bool = False  # whether its outcome has been given


@dataclass
class Matcher:
    """For the facts as they are now."""

    facts: Facts
    archive: bytes
    plain: bool
    marker_keys: list[bytes]
    demands: Demands
    options: Options
    sources: set[str]  # the names of all this run's
    absent: set[bytes]  # the ids of files that should be in the store
    shrunk: set[bytes]
    began: int  # the run

    def by_time(self, task: Task) -> Version | None:
        """The version that had this size and time when it was read."""
        for version in chain(self._current.get(task.name, ()), self._current.get(self.stem(task.name), ())):
            if (version.size, version.modified) == (task.size, task.modified_ns) and not self._file(version).sender:
                return version
        return None

    def unread(self, task: Task) -> Match | None:
        """The match, if there is no need to read the source."""
        version = None if self.options.afresh else self.by_time(task)
        if version and (version.digest or self._file(version).digest):
            match = self._for_current(task, None, version.path, self.copies_of([version.file]), bool(version.digest))
            return match if match and match.file else None
        return None

    def copies(self, task: Task, source: HashedSource) -> frozenset[bytes]:
        """The files that are known to have this content."""
        ids = list(self._by_digest.get(digest_of(self.archive, source.sha256), ()))
        if (version := self.by_time(task)) and not (version.digest or self._file(version).digest):
            ids.append(version.file)  # It has no digest yet, as a file of the first release.
        origin, unedited = self._origin(source)
        return self.copies_of(ids + [origin] * unedited)

    def copies_of(self, ids: Iterable[bytes]) -> frozenset[bytes]:
        files = [self.facts.files[id] for id in ids]
        twins = (self._by_digest.get(file.digest, ()) for file in files if not file.sender)
        return frozenset(chain((file.id for file in files), *twins))

    def doubtful(self, task: Task) -> list[File]:
        """The files that only a comparison could show to be copies: a digest is unknown, or a restore has another."""
        name = posixpath.basename(task.name)
        alike = chain(self._unsure.get((name, task.modified_ns), ()), self._unsure.get((name, task.size), ()))
        files = chain(map(self._file, self._current.get(task.name, ())), islice(alike, _MOST_COMPARED))
        return list({file.id: file for file in files if self._could_be(file, task.size)}.values())[:_MOST_COMPARED]

    def match(self, task: Task, source: HashedSource, copies: frozenset[bytes]) -> Match:
        origin, restored = self._origin(source)
        path, current = self._path_of(task, source, restored)
        if restored and (beside := self._beside_its_original(task, source, copies)):
            return beside
        if found := self._for_current(task, source, path, copies, restored):
            return found
        same = next((version for version in current if version.file in copies), None)
        if current and not (same or self.options.update):
            hint = "give --update to store it as the next version, or another output to keep both"
            raise ExistsError(f"conflict: it differs from the stored version of {current[0].path}", hint)
        if same and self._file(same).size != task.size:  # Its file is missing, and this is only a restore of that.
            same = None
        ends = self._own(each for each in current if each is not same) if self.options.update or not same else ()
        if ends and not origin and (source.marker or ends[0].path != task.name):
            origin = ends[0].file
        file = next(self._shareable(path, copies, restored), None)
        return Match(task, source, path if file else task.name, copies, file, same, ends, restored, origin)

    def stem(self, name: str) -> str:
        """The path that a shrunk picture restored under this name would have had, unless that is a source too."""
        stem, extension = posixpath.splitext(name)
        return stem if extension in ADDED_EXTENSIONS and stem not in self.sources and name not in self._current else ""

    def _for_current(
        self, task: Task, source: HashedSource | None, path: str, copies: frozenset[bytes], restored: bool
    ) -> Match | None:
        """The match, if the path's current version has this content and its file is in the store."""
        current = self._current.get(path, [])
        there = [version for version in current if version.file in copies and self._is_there(self._file(version))]
        if not there:
            return None
        same = max(there, key=lambda each: (not self.demands.weakness(self._file(each).terms), each.added))
        ends = self._own(each for each in current if each is not same) if self.options.update else ()
        file, whole, options = self._file(same), same.file not in self.shrunk, self.options
        weakness = self.demands.weakness(file.terms, whole)
        again = (options.afresh or bool(options.force and weakness)) if whole else options.unshrink
        if again and file.made < self.began and not (restored and (source or not whole)):
            return Match(task, source, path, copies, None, same, ends)
        if again and not source:  # Only reading it tells a rebuilt picture, which will do, from a shrunk one.
            return None
        if weakness:
            raise weaker_copy(weakness, whole)
        notices = (
            *self.demands.caveats(file.terms),
            *[KEPT_SHRUNK] * (not (whole or restored or self.demands.settings.quality)),
        )
        return Match(task, source, path, copies, file, same, ends, restored, notices=notices)

    def _path_of(self, task: Task, source: HashedSource, restored: bool) -> tuple[str, list[Version]]:
        """Its path in the archive, and the versions that it follows. `b.heic.jpg` may stand for `b.heic`."""
        if stem := self.stem(task.name):
            current = self._current.get(stem, [])
            if restored and (current or imagefiles.format_named(posixpath.splitext(stem)[1])):
                return stem, current
            if source.marker or any(version.file in self.shrunk for version in current):
                return task.name, current  # It was edited. The two could not both be restored.
        return task.name, self._current.get(task.name, [])

    def _beside_its_original(self, task: Task, source: HashedSource, copies: frozenset[bytes]) -> Match | None:
        """A picture that was restored into the folder of its own source needs no path."""
        stem = posixpath.splitext(task.name)[0]
        for version in self._current.get(stem, ()) if stem in self.sources else ():
            if version.file in copies and self._is_there(file := self._file(version)):
                return Match(task, None, stem, copies, file, version, restored=True)
        return None

    def _shareable(self, path: str, copies: frozenset[bytes], restored: bool) -> Iterator[File]:
        """The whole ones first."""
        for id in sorted(copies, key=lambda id: (id in self.shrunk, id)):
            file = self.facts.files[id]
            wanted = restored or not (self.options.unshrink and id in self.shrunk)
            named_so = not self.plain or file.stored == stored_name(path)
            usable = file.stage == PruneState.KEPT and self._is_there(file) and self.demands.are_met_by(file.terms)
            if wanted and named_so and usable:
                yield file

    def _origin(self, source: HashedSource) -> tuple[bytes, bool]:
        """The file that a source was restored from, if its marker says, and whether it is still as it was then."""
        for key in self.marker_keys if source.marker else ():
            assert source.marker
            if (id := source.marker.file(key)) in self.facts.files:
                return id, source.marker.is_unedited(key)
        return b"", False

    def _could_be(self, file: File, size: int) -> bool:
        if not self._is_there(file):
            return False
        rebuilt = file.terms.rebuilt and file.id not in self.shrunk
        return rebuilt or (file.size == size and (not file.digest or bool(file.sender)))

    def _is_there(self, file: File) -> bool:
        return not file.gone and file.id not in self.absent

    def _own(self, versions: Iterable[Version]) -> tuple[Version, ...]:
        """What someone else sent is no earlier state of the owner's source, so a backup never ends it."""
        return tuple(version for version in versions if not self._file(version).sender)

    def _file(self, version: Version) -> File:
        return self.facts.files[version.file]

    @cached_property
    def _current(self) -> dict[str, list[Version]]:
        return by_path(version for version in self.facts.versions.values() if not version.ended)

    @cached_property
    def _by_digest(self) -> dict[bytes, list[bytes]]:
        found = defaultdict(list)
        for file in self.facts.files.values():
            if file.digest and not file.sender:
                found[file.digest].append(file.id)
        for version in self.facts.versions.values():
            if version.digest:
                found[version.digest].append(version.file)
        return found

    @cached_property
    def _unsure(self) -> dict[tuple[str, int | None], list[File]]:
        """The files that no digest can match to a source, by (base name, time) and by (base name, size)."""
        found: dict[tuple[str, int | None], list[File]] = defaultdict(list)
        for version in self.facts.versions.values():
            file, name = self._file(version), posixpath.basename(version.path)
            if unknown := not file.digest or file.sender:
                found[name, file.size].append(file)
            if unknown or file.terms.rebuilt:
                found[name, version.modified].append(file)
        return found
