"""From what was decided for each source, and the file that it ended up with, to records and to the journal."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from blindpress.archive.conditions import Conditions
from blindpress.archive.facts import Facts, File, Version, VersionKey
from blindpress.archive.holdings import Holdings
from blindpress.archive.journal import JournalEntry
from blindpress.crypto.keys import Recipient
from blindpress.format.header import SEALED
from blindpress.jobs.owner.backup.decision import Action
from blindpress.jobs.owner.backup.evidence import Source
from blindpress.jobs.owner.backup.ledgers import Ledger
from blindpress.jobs.owner.backup.protection import Protection, is_as_protected


@dataclass
class Change:
    """A new version."""

    source: Source
    action: Action
    path: str
    protection: Protection
    ends: tuple[Version, ...] = ()
    file: File | None = None  # None until it is uploaded, unless it is shared
    uploaded: bool = False  # by this run


@dataclass
class Recorder:
    ledger: Ledger
    conditions: Conditions
    dry_run: bool
    replaced: set[VersionKey] = field(default_factory=set)  # the versions that this run has given other content
    _amendments: Facts = field(default_factory=Facts)

    def keep(self, source: Source, version: Version) -> None:
        """Note that a source has the content of a version that is recorded already."""
        modified = source.stamp.modified
        was_touched = source.entry is not None and source.entry.stamp.modified != modified
        if was_touched and not version.ended and version.modified != modified:
            self._amendments.add(version._replace(modified=modified).revised())
        self._vouch(self.ledger.facts.file_of(version), source, self._amendments)
        _enter(source, version)

    def record(self, changes: list[Change], run_recipients: tuple[Recipient, ...]) -> list[Change]:
        """Each has its file. Gives those whose file `prune` has overtaken, which must be decided again."""
        if self._amendments:
            self._append(self._amendments, run_recipients)
            self._amendments = Facts()
        # A path is shown only to those whom its run, its policy or its earlier version chose.
        groups: dict[tuple[Recipient, ...], list[Change]] = {}
        for change in changes:
            groups.setdefault(change.protection.recipients, []).append(change)
        return [change for offered, group in groups.items() for change in self._record(group, offered)]

    def end(self, versions: Iterable[Version], offered: tuple[Recipient, ...]) -> None:
        now = self.ledger.now()
        self._append(Facts().add(*(version.until(now) for version in versions)), offered)

    def _record(self, changes: list[Change], offered: tuple[Recipient, ...]) -> list[Change]:
        ledger = self.ledger
        ledger.catch_up()
        # Another run may have adopted even a file that this one has just written.
        written = {_file_of(change).id for change in changes if change.uploaded} - ledger.facts.files.keys()
        reused = {_file_of(change).id for change in changes} - written
        claims, overtaken = ([], set()) if self.dry_run else ledger.claim(reused, offered)
        sound = [change for change in changes if _file_of(change).id not in overtaken]
        facts = Facts(claims=dict.fromkeys(claims, True))
        holdings = Holdings(ledger.facts)
        now = ledger.now()
        versions = [self._add(change, facts, holdings, now) for change in sound]
        for change, version in zip(sound, versions, strict=True):
            if change.action == Action.STORE_AGAIN:
                self._retire(change, version, facts, holdings)
        self._append(facts, offered)
        for change, version in zip(sound, versions, strict=True):
            _enter(change.source, version)
        return [change for change in changes if _file_of(change).id in overtaken]

    def _add(self, change: Change, facts: Facts, holdings: Holdings, now: int) -> Version:
        file = _file_of(change)
        known = self.ledger.facts
        if change.uploaded:
            facts.add(file.revised() if file.id in known.files else file)
        elif file.id not in known.files:
            facts.add(file)
        else:
            self._vouch(known.files[file.id], change.source, facts)
        added = file.made if change.uploaded else now
        version = Version.beginning(change.path, file.id, added, change.source.stamp.modified)
        still_held = [each for old in change.ends for each in holdings.current_like(old)]
        if change.action == Action.STORE_AGAIN and not still_held:  # Another run has changed it meanwhile.
            version = version.until(now)
        facts.add(version, *(each.until(added) for each in still_held if each.file != file.id))
        if change.action == Action.REPLACE:
            self.replaced.update(each.key for each in (*change.ends, *still_held))
        return version

    def _retire(self, change: Change, version: Version, facts: Facts, holdings: Holdings) -> None:
        """After a source was stored again: say why, and give the other paths of its old file the new one."""
        new = _file_of(change)
        for old in {self.ledger.facts.file_of(each) for each in change.ends}:
            is_usable = self.conditions.is_usable(old)
            if old.id in self.conditions.missing:
                facts.add(old._replace(stored="").revised())
            elif not is_usable and not old.gone and not old.damaged:
                facts.add(old._replace(damaged=True).revised())
            if change.source.is_shrunk_restore or not self.ledger.knows_paths:
                continue
            if is_usable and not _is_as_good(new, old):
                continue
            for other in holdings.versions_with(old):
                is_ended = other.ended or (other.key in facts.versions and facts.versions[other.key].ended)
                if not is_ended and self.ledger.layout.can_share(new, other.path):
                    facts.add(other.until(version.added))
                    facts.add(Version.beginning(other.path, new.id, version.added, other.modified))

    def _vouch(self, file: File, source: Source, facts: Facts) -> None:
        """A file with no digest, or only a sender's word for one, has now been compared with a source."""
        if file.content == file.id and file.size == source.stamp.size and not source.is_shrunk_restore:
            facts.add(file._replace(digest=source.digest, sender=b"").revised())

    def _append(self, facts: Facts, offered: tuple[Recipient, ...]) -> None:
        if self.dry_run:
            self.ledger.facts.merge(facts)
        else:
            self.ledger.append(facts, offered)


def _enter(source: Source, version: Version) -> None:
    source.journal.put(source.path, JournalEntry(version.key, source.stamp, source.digest, source.quality))


def _file_of(change: Change) -> File:
    assert change.file
    return change.file


def _is_as_good(new: File, old: File) -> bool:
    is_as_faithful = bool(new.stored_size) and new.terms.rebuilt <= old.terms.rebuilt
    return is_as_faithful and new.terms.scheme in (SEALED, old.terms.scheme) and is_as_protected(new.terms, old.terms)
