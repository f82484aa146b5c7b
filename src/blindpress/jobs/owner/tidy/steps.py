"""How far to shrink each picture: through qualities 90, 80, 70 and so on, at each of them the oldest first."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from blindpress.archive.conditions import Conditions
from blindpress.archive.inventory import Inventory
from blindpress.archive.policy import Policy
from blindpress.archive.soundness import confirmed
from blindpress.errors import DamagedError, MissingError
from blindpress.format.container import INDEX_BYTES, Index
from blindpress.format.floors import DEFAULT_FLOOR, NO_FLOOR, Floor, Measure
from blindpress.jobs.owner.tidy.candidates import Candidate, Candidates, Reason
from blindpress.owner.opening import check_floor, read_preamble
from blindpress.parallel import in_threads
from blindpress.provider.target import fewest_layers

QUALITIES = tuple(range(90, -1, -10))  # Each file stops at its floor.
_AT_ONCE = 8  # files that are read
_LOOK_AHEAD = 64  # files that are read before they may be needed


class Step(NamedTuple):
    """A file, shrunk for one of the qualities."""

    asked: float
    size: int
    quality: int


def form_for(index: Index, quality: float, floor: Floor) -> Index:
    """The fewest layers that keep the quality, this floor and the file's own.

    It never drops the layers before kept bytes. That would free a little today, and leave nothing to shrink tomorrow.
    """
    every_layer = len(index.grades)
    needed = [each.layers(index.grades) or every_layer for each in (Floor(quality, Measure.QUALITY), floor)]
    kept = index.keeping(max(fewest_layers(index), *needed)).promising(floor.mark)
    is_worth_it = kept.size < index.as_verbatim().size and len(kept.grades) < every_layer
    return kept if is_worth_it else index


def floor_of(policy: Policy, own: Floor) -> Floor:
    """Under `tidy`, even a file that has no floor keeps the default one, unless the policy names another."""
    if policy.floor is not None:
        return policy.floor
    return DEFAULT_FLOOR if own == NO_FLOOR else NO_FLOOR


@dataclass
class Steps:
    """Reads each file's index only when its turn may come."""

    inventory: Inventory
    conditions: Conditions
    policy: Policy
    candidates: Candidates
    qualities: tuple[float, ...] = QUALITIES
    taken: dict[bytes, Step] = field(default_factory=dict)  # by the file's id
    fetched: int = 0  # bytes, to plan
    _known: dict[bytes, list[Step]] = field(default_factory=dict)

    def free(self, wanted: float) -> int:
        """Take steps until they free this many bytes, or there are none. Gives what they free."""
        freed = 0
        for place, quality in enumerate(self.qualities):
            waiting = [each for each in self.candidates.oldest_first if self._may_shrink(each, quality)]
            for position, candidate in enumerate(waiting):
                if freed >= wanted:
                    return freed
                if candidate.file.id not in self._known:
                    self._read(waiting[position : position + _LOOK_AHEAD])
                freed += self._take(candidate, place)
        return freed

    def size_of(self, candidate: Candidate) -> int:
        """Once the steps are made."""
        step = self.taken.get(candidate.file.id)
        return step.size if step else self.inventory.size_of(candidate.file)

    def _take(self, candidate: Candidate, place: int) -> int:
        steps = self._known[candidate.file.id]
        size = self.size_of(candidate)
        if not steps or steps[place].size >= size:
            return 0
        self.taken[candidate.file.id] = steps[place]
        return size - steps[place].size

    def _may_shrink(self, candidate: Candidate, quality: float) -> bool:
        """By what this machine remembers, so that a monthly run needn't read every index again."""
        condition = self.conditions.remembered(candidate.file)
        return condition is None or (condition.next_quality is not None and condition.next_quality >= quality)

    def _read(self, candidates: Iterable[Candidate]) -> None:
        unknown = [each for each in candidates if each.file.id not in self._known]
        for candidate, found in zip(unknown, in_threads(self.look, unknown, _AT_ONCE), strict=True):
            file = candidate.file
            self.fetched += min(INDEX_BYTES, self.inventory.size_of(file))
            if isinstance(found, Reason):
                self.candidates.left[file.id] = found
                self._known[file.id] = []
                if found == Reason.DAMAGED:
                    self.conditions.suspect(file)
                continue
            self.conditions.remember(file, found)
            floor = floor_of(self.policy, found.header.floor)
            forms = {quality: form_for(found, quality, floor) for quality in self.qualities}
            self._known[file.id] = [Step(asked, form.size, form.grades[-1].looks) for asked, form in forms.items()]

    def look(self, candidate: Candidate) -> Index | Reason:
        from blindpress.owner.losses import at_risk

        key = self.inventory.key
        try:
            with confirmed(self.inventory.place_of(candidate.file), candidate.file, key) as (stored, index):
                index.check_size(stored.stat.size)
                check_floor(index)
                if index.verbatim:
                    return Reason.VERBATIM
                if index.needs_coding:
                    return Reason.UNCODED
                is_old = index.header.version < 3 and index.whole
                return Reason.ATTACHED if is_old and at_risk(index, read_preamble(stored, key, index)) else index
        except (DamagedError, MissingError):
            return Reason.DAMAGED
