"""Which stored files `tidy` may shrink, and why it leaves each of the others."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from blindpress.archive.conditions import Conditions
from blindpress.archive.entries import Entry
from blindpress.archive.facts import File
from blindpress.archive.inventory import Inventory
from blindpress.archive.policy import Policy
from blindpress.archive.selection import Selection
from blindpress.archive.times import SECOND


class Reason(StrEnum):
    """For which a file is left as it is."""

    PROTECTED = "protected"
    YOUNG = "younger than shrink-after"
    UNSELECTED = "not selected, or shared with a path that is not"
    DAMAGED = "missing or damaged"
    VERBATIM = "videos and other files that can't be shrunk"
    UNCODED = "scrambled, and not yet coded by compress"
    ATTACHED = "from an earlier release, and may lose an HDR gain map or a video: store them again with encrypt --force"
    OVERRATED = "from an earlier release, which overrated their quality: store them again with encrypt --force"
    AT_FLOOR = "at their floor"


class Candidate(NamedTuple):
    file: File
    path: str  # one of its paths: the latest picture's
    date: datetime


@dataclass
class Candidates:
    oldest_first: list[Candidate] = field(default_factory=list)
    left: dict[bytes, Reason] = field(default_factory=dict)  # by the file's id

    def count(self) -> Counter[Reason]:
        return Counter(self.left.values())


def candidates_in(
    inventory: Inventory, conditions: Conditions, policy: Policy, selection: Selection, spared: set[bytes]
) -> Candidates:
    """Earlier versions take room too, and so are among them. `spared` are about to be pruned."""
    listing = inventory.listing()
    listed = {entry.file.id for entry in listing}
    earlier = [entry for entry in inventory.history() if entry.file.id not in listed and not entry.file.gone]
    protected = {entry.version.path for entry in policy.protected(listing)}
    protected_before = {entry.file.id for entry in policy.protected(earlier)}
    chosen = {entry.version.key for entries in (listing, earlier) for entry in selection.of(entries, inventory.prefix)}
    youngest = _oldest_to_leave(inventory, policy)

    def reason_for(entry: Entry, date: datetime) -> Reason | None:
        if entry.version.path in protected or entry.file.id in protected_before:
            return Reason.PROTECTED
        if not conditions.is_usable(entry.file):
            return Reason.DAMAGED
        if entry.file.terms.pictureless:
            return Reason.VERBATIM
        if entry.version.key not in chosen:
            return Reason.UNSELECTED
        return Reason.YOUNG if youngest and date > youngest else None

    found = Candidates()
    files: dict[bytes, Candidate] = {}
    for entry in (*listing, *earlier):
        id = entry.file.id
        if id in spared:
            continue
        date = entry.date or datetime.max  # What has no date may be new.
        reason = reason_for(entry, date)
        if reason and found.left.get(id) != Reason.PROTECTED:
            found.left[id] = reason
        if id not in files or date > files[id].date:
            files[id] = Candidate(entry.file, entry.path, date)
    free = (candidate for id, candidate in files.items() if id not in found.left)
    found.oldest_first = sorted(free, key=lambda candidate: (candidate.date, candidate.path))
    return found


def _oldest_to_leave(inventory: Inventory, policy: Policy) -> datetime | None:
    if not policy.shrink_after:
        return None
    now = inventory.catalogue.clock.trusted_now()
    return datetime.fromtimestamp(max(now - policy.shrink_after, 0) // SECOND)
