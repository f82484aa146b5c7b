"""What this machine held, and has no more."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from blindpress.archive.facts import File, Version
from blindpress.archive.holdings import Holdings
from blindpress.archive.journal import Journal, JournalEntry, Standing
from blindpress.archive.names import folders_of
from blindpress.errors import Error
from blindpress.jobs.owner.backup.decision import Action, Here, InArchive, Options, decide
from blindpress.jobs.owner.backup.sources import Input, Sources, is_mount_point

_MOUNT_POINT = JournalEntry(version=("", 0), standing=Standing.MOUNT_POINT)


class Departure(NamedTuple):
    name: str
    entry: JournalEntry
    versions: list[Version]  # the current ones that it stood for


@dataclass
class Removals:
    """Of one input."""

    source: Input
    sources: Sources
    journal: Journal
    _gone: list[str] = field(init=False)
    _names_before: list[str] = field(init=False)  # this run

    def __post_init__(self) -> None:
        lacking = (name for name in self.journal.names() if self.sources.lacks(self.source, name))
        self._gone = [name for name in lacking if not name.endswith("/")]
        self._names_before = [
            name for name in self.journal.names() if self._gone and name.startswith(self.source.prefix)
        ]

    def departed(self, holdings: Holdings) -> dict[bytes, File]:
        """By content."""
        versions = (version for departure in self._departures(holdings) for version in departure.versions)
        return {file.content: file for file in map(holdings.facts.file_of, versions)}

    def to_end(self, holdings: Holdings, options: Options, unrecorded: set[bytes]) -> list[Departure]:
        """`unrecorded` has the contents of the sources that have no current version: stale ones, and failed ones.

        Raises if it looks as if a disk is not mounted.
        """
        ending = []
        for departure in self._departures(holdings):
            in_archive = InArchive.UNCHANGED if departure.versions else InArchive.CHANGED
            if decide(Here.GONE, in_archive, options) == Action.END:
                ending.append(departure)
        if not ending:
            return []
        # A version stays while a file here stands for it under another name, or has no other copy of its content.
        held = {version.key for departure in self._present(holdings) for version in departure.versions}
        ending = [
            departure
            for departure in ending
            if held.isdisjoint(version.key for version in departure.versions)
            if holdings.facts.file_of(departure.versions[0]).content not in unrecorded
        ]
        if not options.force:
            self._require_mounted(ending)
            self._require_most_to_stay(ending, holdings)
        return ending

    def note(self, ending: list[Departure], holdings: Holdings) -> None:
        """In the journal, so that a file which comes back counts as a change, and not as a stale copy."""
        already_ended = [each for each in self._departures(holdings) if not each.versions] if self.source.tasks else []
        for name, entry, _ in (*ending, *already_ended):
            self.journal.put(name, entry._replace(standing=Standing.DELETED))
        for name in self._gone:
            gone = self.journal.get(name)
            version = holdings.facts.versions.get(gone.version) if gone else None
            if version is None or (version.ended and not self._is_remembered(version, holdings)):
                self.journal.remove(name)
        self._note_mount_points()

    def _is_remembered(self, version: Version, holdings: Holdings) -> bool:
        """Whether its content, if it came back with no entry, would be taken for a stale copy."""
        is_listed = any(not each.ended for each in holdings.versions_of(version.path))
        return is_listed or not holdings.facts.file_of(version).gone

    def _departures(self, holdings: Holdings) -> Iterator[Departure]:
        return self._standing_for(self._gone, holdings)

    def _present(self, holdings: Holdings) -> Iterator[Departure]:
        gone = set(self._gone)
        return self._standing_for([name for name in self.journal.names() if name not in gone], holdings)

    def _standing_for(self, names: list[str], holdings: Holdings) -> Iterator[Departure]:
        for name in names:
            entry = self.journal.get(name)
            basis = holdings.facts.versions.get(entry.version) if entry else None
            if entry and basis and entry.standing == Standing.COPY:
                yield Departure(name, entry, holdings.current_like(basis))

    def _require_most_to_stay(self, ending: list[Departure], holdings: Holdings) -> None:
        """A rename loses nothing, since its new path has been recorded by now."""
        facts = holdings.facts
        keys = {version.key for departure in ending for version in departure.versions}
        staying = {facts.file_of(version).content for version in facts.current() if version.key not in keys}
        lost = {facts.file_of(departure.versions[0]).content for departure in ending} - staying
        before = (each for each in self._standing_for(self._names_before, holdings) if each.versions)
        held = lost | {facts.file_of(each.versions[0]).content for each in before}
        if 2 * len(lost) > len(held):
            raise Error(
                f"--mirror would take {len(lost):,} of {len(held):,} contents out of the listing, so it took none",
                "check the input, and that its disk is mounted; if they should go, give --force",
            )

    def _require_mounted(self, ending: list[Departure]) -> None:
        folders = {folder for departure in ending for folder in folders_of(departure.name)}
        for folder in sorted(folders - self._folders()):
            place = self.source.root.child(folder)
            if self.journal.get(f"{folder}/") and not is_mount_point(place):
                raise Error(
                    f"a disk was mounted on {place}, and is not now, so --mirror took nothing out of the listing",
                    "mount it; if its files should go, give --force",
                )

    def _note_mount_points(self) -> None:
        for folder in self._folders():
            if is_mount_point(self.source.root.child(folder)):
                self.journal.put(f"{folder}/", _MOUNT_POINT)
            else:
                self.journal.remove(f"{folder}/")

    def _folders(self) -> set[str]:
        """Those that hold a source."""
        parents = {task.name.rpartition("/")[0] for task in self.source.tasks} - {""}
        return parents.union(*map(folders_of, parents))
