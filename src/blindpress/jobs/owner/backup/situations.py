"""How a source stands to the journal and to the archive: what `decide` is told."""

from dataclasses import dataclass
from typing import NamedTuple

from blindpress.archive import names
from blindpress.archive.conditions import Condition, Conditions, is_ruined
from blindpress.archive.facts import File, PruneState, Version
from blindpress.archive.holdings import Holdings
from blindpress.archive.journal import Standing
from blindpress.jobs.owner.backup.decision import Here, InArchive
from blindpress.jobs.owner.backup.evidence import Source, paths_it_may_have
from blindpress.jobs.owner.backup.layouts import Layout
from blindpress.jobs.owner.backup.protection import Protection, Protector

_BEST_FIRST = (InArchive.UNCHANGED, InArchive.SHRUNK, InArchive.WEAKER, InArchive.SHRUNK_AND_WEAKER, InArchive.UNFIT)


class Situation(NamedTuple):
    here: Here
    archive: InArchive
    # The current versions that the source stood for, the best first. For SAME_CONTENT, the version that has it.
    versions: tuple[Version, ...] = ()


@dataclass
class Assessor:
    """It decides nothing, and changes nothing."""

    holdings: Holdings
    conditions: Conditions
    protector: Protector
    layout: Layout
    names_here: set[str]  # of all this run's sources
    departed: dict[bytes, File]  # by content, the current files of what was here and has gone

    def assess(self, source: Source) -> Situation:
        entry = source.entry
        if entry is None:
            was_moved = not self.departed.keys().isdisjoint(source.contents)  # That is a change that was made here.
            return self._against_its_path(source, Here.CHANGED if was_moved else Here.NOT_IN_JOURNAL)
        basis = self.holdings.facts.versions.get(entry.version)
        if basis is None or entry.standing == Standing.DELETED:  # The catalogue has lost it, or it has come back.
            return self._against_its_path(source, Here.CHANGED)
        if entry.standing == Standing.COPY and self._has(basis, source):
            return self.unchanged(source, basis)
        held = self.holdings.current_like(basis)
        # An edit of `b.heic.jpg` is no new version of `b.heic` while that is here too.
        is_spoken_for = basis.path != source.path and basis.path in self.names_here
        if is_spoken_for or not held:
            return self._against_its_path(source, Here.CHANGED)
        return Situation(Here.CHANGED, InArchive.UNCHANGED, tuple(held))

    def at_a_glance(self, source: Source, basis: Version) -> Situation:
        """`unchanged`, which most files spare the search for other versions of their path."""
        if not basis.ended and self._fitness(source, basis) == InArchive.UNCHANGED:
            return Situation(Here.UNCHANGED, InArchive.UNCHANGED, (basis,))
        return self.unchanged(source, basis)

    def unchanged(self, source: Source, basis: Version) -> Situation:
        """Of a source that has the content of this version."""
        held = self.holdings.current_like(basis)
        if not held:
            return Situation(Here.UNCHANGED, InArchive.CHANGED)
        if len(held) > 1:
            held.sort(key=lambda version: _BEST_FIRST.index(self._fitness(source, version)))
        return Situation(Here.UNCHANGED, self._fitness(source, held[0]), tuple(held))

    def path_to_share(self, source: Source) -> str | None:
        """The path under which it could share a stored file. None if that would be restored under the wrong name."""
        if not source.is_shrunk_restore:
            return source.path
        origin = self.holdings.facts.files[source.origin]
        extensions = {names.extension_of(version.path) for version in self.holdings.versions_with(origin)}
        if names.extension_of(source.path) in extensions:
            return source.path
        stem = source.path.rpartition(".")[0]
        has_added_extension = names.extension_of(source.path) in names.ADDED_EXTENSIONS
        if has_added_extension and names.extension_of(stem) in extensions and stem not in self.names_here:
            return stem
        return None

    def file_to_share(self, source: Source, path: str, protection: Protection, *, unshrink: bool) -> File | None:
        """The best stored copy of it, if one is good enough."""
        if self.layout.sets_aside:  # Only the path's own files can have its name.
            own = map(self.holdings.facts.file_of, self.holdings.versions_of(path))
            copies = [file for file in own if file.content in source.contents]
        else:
            copies = list(self.holdings.files_with(source.contents))
        best = None
        best_quality = -1
        for file in copies:
            if file.stage != PruneState.KEPT or not self.layout.can_share(file, path):
                continue
            condition = self.conditions.of(file)
            if condition is None or not self.protector.is_kept_by(file, protection):
                continue
            is_poorer = condition.quality < source.quality_beside(file)
            if is_poorer and (unshrink or self._is_too_poor(source, path, file, condition)):
                continue
            if condition.quality > best_quality:
                best = file
                best_quality = condition.quality
        return best

    def _against_its_path(self, source: Source, here: Here) -> Situation:
        versions = [version for path in paths_it_may_have(source) for version in self.holdings.versions_of(path)]
        same = [version for version in versions if self._has(version, source)]
        for version in same:
            if not version.ended:
                return Situation(here, InArchive.SAME_CONTENT, (version,))
        path = self.path_to_share(source) or source.path
        is_listed = any(version.path == path and not version.ended and self._is_stored(version) for version in versions)
        if here == Here.NOT_IN_JOURNAL:
            # A path that has left the listing, and been pruned too, is as good as new.
            for version in sorted(same, key=lambda each: -each.ended):
                if is_listed or self._is_stored(version):
                    return Situation(here, InArchive.SAME_CONTENT, (version,))
        return Situation(here, InArchive.OTHER_CONTENT if is_listed else InArchive.NO_SUCH_PATH)

    def _fitness(self, source: Source, version: Version) -> InArchive:
        file = self.holdings.facts.file_of(version)
        condition = self.conditions.of(file)
        if condition is None:
            return InArchive.UNFIT
        is_poorer = condition.quality < source.quality_beside(file)
        if is_poorer and self._is_too_poor(source, version.path, file, condition):
            return InArchive.UNFIT
        if self.protector.weakness(file, whole=condition.whole):
            return InArchive.WEAKER if condition.whole else InArchive.SHRUNK_AND_WEAKER
        return InArchive.SHRUNK if is_poorer else InArchive.UNCHANGED

    def _is_too_poor(self, source: Source, path: str, file: File, condition: Condition) -> bool:
        if self.protector.protects(source.path, path):
            return True
        return is_ruined(file, condition, self.protector.least_for(file, trained=condition.trained))

    def _has(self, version: Version, source: Source) -> bool:
        return self.holdings.facts.file_of(version).content in source.contents

    def _is_stored(self, version: Version) -> bool:
        return not self.holdings.facts.file_of(version).gone
