"""What a catalogue knows: files, versions of paths, claims, recipients and the policy.

Two sets of facts merge to the same result in any order (they are a state-based CRDT), so machines need no lock.
All times are nanoseconds since 1970, unless a field says otherwise.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple, Self

from blindpress.archive.times import DAY, MICROSECOND
from blindpress.crypto.keys import Recipient
from blindpress.format.floors import Floor
from blindpress.format.marks import BEST_QUALITY

CLAIM_LIFETIME = DAY


class PruneState(IntEnum):
    """How far `prune` has got with a file. It never goes back."""

    KEPT = 0
    ANNOUNCED = 1  # No new version may use it.
    DELETED = 2


class Terms(NamedTuple):
    """How a file is sealed."""

    scheme: str
    floor: Floor
    slots: bytes  # the type of each key slot
    readers: frozenset[bytes]  # the recipients' fingerprints, if they are known
    rebuilt: bool = False  # Whole, it gives the source's samples and metadata, but not its bytes.
    pictureless: bool = False  # It is known to hold no picture, so its floor was nobody's choice.
    own_floor: bool = False  # The owner named its floor, so the default one doesn't apply.


class File(NamedTuple):
    """An encrypted file."""

    id: bytes
    pin: bytes
    stored: str  # its name in the store; empty once it is given up as lost
    terms: Terms
    size: int  # of its source
    digest: bytes = b""  # of its source; empty if unknown
    stored_size: int = 0  # when it was whole; 0 if it was shrunk before it was recorded
    made: int = 0  # 0 if unknown
    sender: bytes = b""  # who made it, unless that is the owner, or a source of the owner's has matched it
    restored_from: bytes = b""  # the id of a file whose shrunk restore, edited or not, was its source
    taken: int | None = None  # seconds since 1970 on the camera's clock
    day_only: bool = False  # `taken` has no time of day.
    rating: int | None = None
    dated: bool = False  # False if release 0.2.0, which read fewer kinds of date, gave `taken` and `rating`.
    damaged: bool = False  # The owner knows that it is, and keeps it only to salvage.
    accepted: int = BEST_QUALITY  # The owner has accepted that it is shrunk to this quality.
    stage: int = PruneState.KEPT
    revision: int = 0

    @property
    def gone(self) -> bool:
        """Whether the owner knows that it is no longer in the store."""
        return self.stage == PruneState.DELETED or not self.stored

    @property
    def content(self) -> bytes:
        """Equal for two files that are known to have one source. A sender's word for a digest doesn't count."""
        if self.digest and not self.sender:
            return self.digest
        return self.id

    @property
    def source(self) -> bytes:
        """The same, taking a sender's word. That will do to show two files as one, and never to spare an upload."""
        return self.digest or self.id

    def revised(self) -> Self:
        """As a fact that overrides the one that it was made from."""
        return self._replace(revision=self.revision + 1)


VersionKey = tuple[str, int]  # a version's path and serial


class Version(NamedTuple):
    """That a path had a file's content, from one time until another."""

    path: str
    serial: int  # tells it from the path's other versions
    file: bytes  # its id
    added: int
    ended: int = 0  # 0 while it is current
    modified: int | None = None  # the source's time
    digest: bytes = b""  # of a restore of its file, which release 0.2.0 found in the source's place
    revision: int = 0

    @classmethod
    def beginning(cls, path: str, file: bytes, added: int, modified: int | None) -> Self:
        """Two runs that record one upload give it one serial, and two different files at one moment get two."""
        serial = added ^ int.from_bytes(file[:7])
        return cls(path=path, serial=serial, file=file, added=added, modified=modified)

    @property
    def key(self) -> VersionKey:
        return self.path, self.serial

    def until(self, time: int) -> Self:
        """Ended at `time`, but late enough after its start for a listing to show it."""
        return self._replace(ended=max(time, self.added + 2 * MICROSECOND))

    def revised(self) -> Self:
        """As a fact that overrides the one that it was made from."""
        return self._replace(revision=self.revision + 1)


class Claim(NamedTuple):
    """That a run set out to give a file another path, and that `prune` must leave it meanwhile."""

    file: bytes
    time: int


class PolicyText(NamedTuple):
    """Of two, the greater holds."""

    revision: int = 0  # 0 if none was ever set
    text: str = ""


@dataclass
class Facts:
    files: dict[bytes, File] = field(default_factory=dict)
    versions: dict[VersionKey, Version] = field(default_factory=dict)
    claims: dict[Claim, bool] = field(default_factory=dict)  # whether each is released
    recipients: set[Recipient] = field(default_factory=set)  # the public keys behind the files' fingerprints
    policy: PolicyText = field(default_factory=PolicyText)

    def __bool__(self) -> bool:
        return bool(self.files or self.versions or self.claims or self.policy.revision)

    def add(self, *facts: File | Version) -> Self:
        for fact in facts:
            if isinstance(fact, File):
                self.files[fact.id] = _merged_file(self.files.get(fact.id, fact), fact)
            else:
                self.versions[fact.key] = _merged_version(self.versions.get(fact.key, fact), fact)
        return self

    def merge(self, other: "Facts") -> Self:
        # Few facts are in both, so the rest are copied in bulk.
        our_files = [self.files[key] for key in other.files.keys() & self.files.keys()]
        our_versions = [self.versions[key] for key in other.versions.keys() & self.versions.keys()]
        self.files |= other.files
        self.versions |= other.versions
        self.add(*our_files, *our_versions)
        for claim, released in other.claims.items():
            self.claims[claim] = released or self.claims.get(claim, False)
        self.recipients |= other.recipients
        self.policy = max(self.policy, other.policy)
        return self

    def file_of(self, version: Version) -> File:
        return self.files[version.file]

    def current(self) -> Iterable[Version]:
        return (version for version in self.versions.values() if not version.ended)

    def open_claims(self) -> list[Claim]:
        return [claim for claim, released in self.claims.items() if not released]

    def claimed(self, now: int) -> set[bytes]:
        """The ids of the files that a run may be about to use."""
        return {claim.file for claim in self.open_claims() if claim.time > now - CLAIM_LIFETIME}


def by_path(versions: Iterable[Version]) -> dict[str, list[Version]]:
    grouped: dict[str, list[Version]] = {}
    for version in versions:
        grouped.setdefault(version.path, []).append(version)
    return grouped


def by_content(files: Iterable[File]) -> dict[bytes, list[File]]:
    grouped: dict[bytes, list[File]] = {}
    for file in files:
        grouped.setdefault(file.content, []).append(file)
    return grouped


def _merged_file(one: File, other: File) -> File:
    newer = max(one, other, key=_precedence)
    return newer._replace(stage=max(one.stage, other.stage))


def _precedence(file: File) -> tuple[object, ...]:
    how_sealed = (file.pin, file.stored, file.digest, file.sender)
    return file.revision, *how_sealed, file.damaged, file.dated, file.accepted, file.taken or 0


def _merged_version(one: Version, other: Version) -> Version:
    newer = max(one, other, key=lambda version: (version.revision, version.file, version.modified or 0))
    ends = [version.ended for version in (one, other) if version.ended]
    return newer._replace(added=min(one.added, other.added), ended=min(ends, default=0))
