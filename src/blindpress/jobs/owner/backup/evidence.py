"""Which of an archive's contents a source has.

Its digest usually says. But a restore may have other bytes than its original: then the journal or its marker says.
Only where none of those can is it compared with a stored file.
"""

from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from blindpress.archive import names
from blindpress.archive.facts import Facts, File
from blindpress.archive.holdings import Holdings
from blindpress.archive.journal import Journal, JournalEntry, Stamp, Standing
from blindpress.archive.marker import Marker, Origin
from blindpress.format.marks import BEST_QUALITY
from blindpress.jobs.owner.backup.hashes import Hashed
from blindpress.jobs.tasks import Task

_MOST_COMPARED = 3  # stored files, with one source


class Source(NamedTuple):
    """A file here, and all that is known of its content."""

    task: Task
    path: str  # its name, as the ledger has it
    journal: Journal
    entry: JournalEntry | None
    stamp: Stamp
    digest: bytes
    contents: frozenset[bytes]  # the `content` of each file that is a copy of it, or that it is a restore of
    quality: int = BEST_QUALITY  # lower for a shrunk restore
    origin: bytes = b""  # the id of the file that it is a shrunk restore of, edited or not
    hashed: Hashed | None = None  # None if the journal has spared reading it

    @property
    def is_shrunk_restore(self) -> bool:
        return self.quality < BEST_QUALITY

    def quality_beside(self, file: File) -> int:
        """A shrunk restore that was stored in its own right is the original of that file."""
        return BEST_QUALITY if file.digest == self.digest else self.quality


@dataclass
class Witnesses:
    """`marker_keys` are the archive's id and, for what was restored from no archive, the secret keys."""

    holdings: Holdings
    marker_keys: list[bytes]
    _restores: dict[Journal, dict[bytes, JournalEntry]] = field(default_factory=dict)

    def testify(self, source: Source) -> Source:
        """The source, with all that is known of it short of a comparison."""
        files = self.holdings.restores_known_as(source.digest) if source.hashed else []
        source = source._replace(contents=frozenset([source.digest, *(file.content for file in files)]))
        source = self._by_journal(source)
        if source.hashed and source.hashed.marker:
            source = self._by_marker(source, source.hashed.marker)
        return source

    def _by_journal(self, source: Source) -> Source:
        own = source.entry
        if own and own.standing != Standing.GOING_BACK and own.digest == source.digest:
            entry: JournalEntry | None = own
        else:  # It may be a restore that was renamed.
            entry = self._restores_in(source.journal).get(source.digest)
        file = self._file_of(entry)
        if entry and file:
            origin = file.id if entry.quality < BEST_QUALITY else b""
            return source._replace(contents=source.contents | {file.content}, quality=entry.quality, origin=origin)
        edited = self._file_of(own)
        if own and edited and own.quality < BEST_QUALITY:  # An editor may have dropped its marker.
            return source._replace(origin=edited.id)
        return source._replace(origin=edited.restored_from) if edited else source

    def _by_marker(self, source: Source, marker: Marker) -> Source:
        origin = origin_of(marker, self.marker_keys, self.holdings.facts)
        if origin is None:  # It was restored from another archive, so the id is one that no file here has.
            return source._replace(origin=source.origin or marker.origin(self.marker_keys[0]).file)
        if origin.edited:
            return source._replace(origin=origin.file)
        content = self.holdings.facts.files[origin.file].content
        quality = source.quality if source.is_shrunk_restore else min(origin.quality, BEST_QUALITY - 1)
        return source._replace(contents=source.contents | {content}, quality=quality, origin=origin.file)

    def _restores_in(self, journal: Journal) -> dict[bytes, JournalEntry]:
        """By digest, the entries whose bytes are not their file's source's."""
        if journal not in self._restores:
            self._restores[journal] = {
                entry.digest: entry
                for entry in filter(None, map(journal.get, journal.names()))
                if entry.standing == Standing.COPY
                if (file := self._file_of(entry)) and file.digest != entry.digest
            }
        return self._restores[journal]

    def _file_of(self, entry: JournalEntry | None) -> File | None:
        version = self.holdings.facts.versions.get(entry.version) if entry else None
        return self.holdings.facts.file_of(version) if version else None


def origin_of(marker: Marker, keys: list[bytes], facts: Facts) -> Origin | None:
    origins = (marker.origin(key) for key in keys)
    return next((origin for origin in origins if origin.file in facts.files), None)


def worth_comparing(source: Source, holdings: Holdings) -> list[File]:
    """The stored files that only a comparison could show to be copies of it."""
    versions = sorted(holdings.versions_of(source.path), key=lambda each: (bool(each.ended), -each.added))
    own = [holdings.facts.file_of(version) for version in versions]
    if source.is_shrunk_restore or any(file.content in source.contents for file in own):
        return []
    size = source.stamp.size
    likely = [file for file in own if file.terms.rebuilt or (file.content == file.id and file.size == size)]
    if next(holdings.files_with(source.contents), None) is None:
        name = source.path.rpartition("/")[2]

        def unlikeness(file: File) -> tuple[bool, bool]:
            paths = (version.path for version in holdings.versions_with(file))
            return file.digest != source.digest, not any(path.rpartition("/")[2] == name for path in paths)

        likely += sorted(islice(holdings.undigested(size), 1000), key=unlikeness)
    return list({file.id: file for file in likely if not file.gone}.values())[:_MOST_COMPARED]


def paths_it_may_have(source: Source) -> list[str]:
    """A restore adds to a path the mark of a conflict, and to a shrunk picture's an extension."""
    paths = [source.path, names.without_conflict(source.path)]
    if source.is_shrunk_restore and names.extension_of(source.path) in names.ADDED_EXTENSIONS:
        paths += [path.rpartition(".")[0] for path in paths]
    return list(dict.fromkeys(paths))
