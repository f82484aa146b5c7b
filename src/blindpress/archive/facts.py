"""What a catalogue knows: files, versions of paths, and claims. Facts merge in any order: a state-based CRDT."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Self

from blindpress.format.floors import Floor

DAY_NS = 24 * 3600 * 10**9  # for which a claim holds
_COARSEST_TICK_NS = 2 * 10**9  # of a file's time: FAT's


class PruneState(IntEnum):
    """How far `prune` has got with a file. It never goes back."""

    KEPT = 0
    ANNOUNCED = 1  # No new version may use it.
    DELETED = 2


class Terms(NamedTuple):
    """How a file is sealed: what a later run may ask more of."""

    scheme: str
    floor: Floor
    slots: bytes  # their types
    readers: frozenset[bytes]  # the recipients' fingerprints, if they are known
    rebuilt: bool  # whether, whole, it gives the source's samples and metadata, and not its bytes


class File(NamedTuple):
    """An encrypted file."""

    id: bytes
    pin: bytes
    digest: bytes  # of its source; empty if unknown
    sender: bytes  # empty, unless someone else made it and no source of the owner's has been compared with it
    restored_from: bytes  # the id of the file whose shrunk restore was edited to give its source
    size: int  # of its source
    stored_size: int  # when it was whole; 0 if it was shrunk before it was recorded
    made: int  # ns since 1970; 0 if unknown
    taken: int | None  # seconds since 1970 on the camera's clock
    rating: int | None
    stage: int
    terms: Terms
    revision: int
    stored: str  # its name in the store; empty once it is given up as lost

    @property
    def gone(self) -> bool:
        """Whether the owner knows that it is no longer there."""
        return self.stage == PruneState.DELETED or not self.stored

    @property
    def content(self) -> bytes:
        """Equal for two files of one source, where that is known."""
        return self.digest or self.id

    def amended(self, **changes: Any) -> Self:
        return self._replace(revision=self.revision + 1, **changes)


class Version(NamedTuple):
    """That a path had a file's content, from one time until another. Times are ns since 1970."""

    path: str
    added: int
    file: bytes  # its id
    ended: int = 0  # 0 while it is current
    modified: int | None = None  # the source's time
    size: int | None = None  # the source's, if a change would show in its time
    digest: bytes = b""  # the source's, if that is not the file's own
    revision: int = 0

    def amended(self, **changes: Any) -> Self:
        return self._replace(revision=self.revision + 1, **changes)

    def until(self, time: int) -> Self:
        """Ended at `time`, but after it began: the clock of the machine that added it may be ahead of ours."""
        return self._replace(ended=max(time, self.added + 1))


Claim = tuple[bytes, int]  # a file's id, and when a run set out to use it


@dataclass
class Facts:
    files: dict[bytes, File] = field(default_factory=dict)
    versions: dict[tuple[str, int], Version] = field(default_factory=dict)  # by path, and when it was added
    claims: dict[Claim, bool] = field(default_factory=dict)  # whether each is released

    def __bool__(self) -> bool:
        return bool(self.files or self.versions or self.claims)

    def add(self, *facts: File | Version) -> Self:
        for fact in facts:
            if isinstance(fact, File):
                self.files[fact.id] = _merged_file(self.files.get(fact.id, fact), fact)
            else:
                self.versions[fact[:2]] = _merged_version(self.versions.get(fact[:2], fact), fact)
        return self

    def merge(self, other: "Facts") -> Self:
        both: list[File | Version] = [self.files[key] for key in other.files.keys() & self.files.keys()]
        both += [self.versions[key] for key in other.versions.keys() & self.versions.keys()]
        self.files |= other.files
        self.versions |= other.versions
        self.claims |= {claim: released or self.claims.get(claim, False) for claim, released in other.claims.items()}
        return self.add(*both)

    def claimed(self, now: int) -> set[bytes]:
        """The ids of the files that a run may be about to use."""
        return {file for (file, time), released in self.claims.items() if not released and time > now - DAY_NS}


def by_path(versions: Iterable[Version]) -> dict[str, list[Version]]:
    grouped: dict[str, list[Version]] = {}
    for version in versions:
        grouped.setdefault(version.path, []).append(version)
    return grouped


def telling_size(size: int, modified: int | None, read: int) -> int | None:
    """`size`, if a change after the time `read` would give the source another time. A store may give only seconds."""
    return size if modified and (modified % 10**9 or modified < read - _COARSEST_TICK_NS) else None


def _merged_file(one: File, other: File) -> File:
    newer = max(one, other, key=lambda file: (file.revision, file.pin, file.stored, file.digest, file.sender))
    return newer._replace(stage=max(one.stage, other.stage))


def _merged_version(one: Version, other: Version) -> Version:
    newer = max(one, other, key=lambda each: (each.revision, each.file, each.modified or 0, each.size or 0))
    return newer._replace(ended=min(filter(None, (one.ended, other.ended)), default=0))
