"""What `tidy` would free under a policy, by its own rules, and the commands that do it."""

import glob
import heapq
import math
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import tomlkit

from blindpress.archive.conditions import Conditions
from blindpress.archive.inventory import Inventory
from blindpress.archive.policy import Policy
from blindpress.archive.selection import Selection
from blindpress.format.container import Index
from blindpress.format.marks import psnr_of
from blindpress.jobs.owner.archive import Archive
from blindpress.jobs.owner.tidy.candidates import Candidate, Candidates, Reason, candidates_in
from blindpress.jobs.owner.tidy.steps import QUALITIES, Steps, floor_of, form_for
from blindpress.viewer.background import Job
from blindpress.viewer.facts import Json, readable, row
from blindpress.viewer.health import SOUND, Health, versions_in
from blindpress.viewer.library import Item, Library

BUDGET = "budget"  # the choice that is `tidy` with no quality
_OFFERED = (90, 80, 70, 50)
_WORST = 6  # pictures that are offered for a comparison
_NAMED = 50  # of the files that stay as they are for one reason
_AT_ONCE = 4  # files that are read, which hides a remote store's delay
_NOTHING_SMALLER = "no smaller size has this quality and keeps their floor"


class Wishes(NamedTuple):
    """A selection for `tidy`, and additions to the policy."""

    folder: str = ""
    after: str = ""
    before: str = ""
    stars: int = 0  # from which a picture is protected
    young: str = ""  # an age
    budget: str = ""
    spared: tuple[Item, ...] = ()

    def selection(self) -> Selection:
        included = [_glob_for(self.folder)] if self.folder else []
        return Selection(include=included, before=self.before or None, after=self.after or None)

    def options(self) -> Iterator[str]:
        named = {"include": self.folder and _glob_for(self.folder), "after": self.after, "before": self.before}
        return (f"--{name}={shlex.quote(value)}" for name, value in named.items() if value)

    def policy_for(self, inventory: Inventory) -> Policy:
        """The archive's own, with its comments, and with whatever of these it lacks."""
        old = inventory.catalogue.policy
        document = tomlkit.parse(old.text or "")
        stated = document.unwrap()
        wanted = {"shrink-after": self.young, "budget": self.budget}
        changed = {key: value for key, value in wanted.items() if value and stated.get(key) != value}
        inside = [item.entry for item in self.spared if item.entry and item.archive.prefix == inventory.prefix]
        selections: list[Json] = [{"min-rating": self.stars}] if self.stars else []
        selections += [{"include": [_glob_for(entry.version.path)]} for entry in inside]
        protected = stated.get("protect", [])
        protected = protected if isinstance(protected, list) else [protected]
        added = [each for each in selections if each not in protected]
        if not changed and not added:
            return old
        document.update(changed)
        if added and isinstance(document.get("protect"), tomlkit.items.AoT):
            document["protect"].extend(added)
        elif added:
            document["protect"] = protected + added
        return Policy.parse(tomlkit.dumps(document))


@dataclass
class _Weighed(Steps):
    """Steps among files whose indexes have been read already."""

    found: dict[bytes, Index | Reason] = field(default_factory=dict)

    def look(self, candidate: Candidate) -> Index | Reason:
        return self.found[candidate.file.id]


class _Part(NamedTuple):
    """One archive of the store."""

    inventory: Inventory
    conditions: Conditions
    policy: Policy
    candidates: Candidates
    found: dict[bytes, Index | Reason]

    @property
    def size(self) -> int:
        return sum(size for size in self.inventory.found.sizes.values() if size > 0)

    def steps_for(self, choice: int | str) -> Steps:
        candidates = Candidates(self.candidates.oldest_first, dict(self.candidates.left))
        qualities = (choice,) if isinstance(choice, int) else QUALITIES
        steps = _Weighed(self.inventory, self.conditions, self.policy, candidates, qualities, found=self.found)
        steps.free(math.inf if isinstance(choice, int) else self.size - (self.policy.budget or self.size))
        return steps


class Planner:
    def __init__(self, health: Health, key_file: Path) -> None:
        self._health = health
        self._key_file = key_file
        self._found: dict[str, tuple[str, Index | Reason]] = {}  # by stored name, with the version that was read

    def plan(self, library: Library, wishes: Wishes, job: Job[Json]) -> Json:
        inventories = Archive(library.store, library.archives[0].key).inventories()
        versions = versions_in(library.store)
        parts = [self._part(inventory, library, wishes, versions, job) for inventory in inventories]
        budget = sum(part.policy.budget or 0 for part in parts)
        items = [_item_of(library, part, each.file.id) for part in parts for each in part.candidates.oldest_first]
        choices: list[int | str] = [BUDGET, *_OFFERED] if budget else [*_OFFERED]
        return {
            "files": sum(not file.gone for part in parts for file in part.inventory.facts.files.values()),
            "bytes": sum(part.size for part in parts),
            "budget": budget,
            "policy": any(part.policy is not part.inventory.catalogue.policy for part in parts),
            "prunes": any(part.policy.history is not None for part in parts),
            "unchecked": sum(not item or self._health.finding(item, library).verdict not in SOUND for item in items),
            "choices": [self._choice(library, wishes, parts, choice) for choice in choices],
        }

    def _part(
        self, inventory: Inventory, library: Library, wishes: Wishes, versions: dict[str, str], job: Job[Json]
    ) -> _Part:
        inventory.require_fit_to_change()
        conditions = Conditions.in_inventory(inventory)
        policy = wishes.policy_for(inventory)
        candidates = candidates_in(inventory, conditions, policy, wishes.selection(), set())
        steps = Steps(inventory, conditions, policy, candidates)

        def look(candidate: Candidate) -> Index | Reason:
            stored = inventory.prefix + candidate.file.stored
            if any(self._health.finding(item, library).is_fault for item in library.by_stored.get(stored, [])[:1]):
                return Reason.DAMAGED
            version = versions.get(stored, "")
            if stored not in self._found or self._found[stored][0] != version:
                self._found[stored] = version, steps.look(candidate)
            return self._found[stored][1]

        looks = job.each(look, candidates.oldest_first, _AT_ONCE)
        found = {each.file.id: seen for each, seen in zip(candidates.oldest_first, looks, strict=True)}
        candidates.left |= {id: seen for id, seen in found.items() if isinstance(seen, Reason)}
        candidates.oldest_first = [each for each in candidates.oldest_first if each.file.id not in candidates.left]
        return _Part(inventory, conditions, policy, candidates, found)

    def _choice(self, library: Library, wishes: Wishes, parts: list[_Part], choice: int | str) -> Json:
        freed = over = 0
        losing: list[tuple[int, _Part, bytes, float]] = []
        staying: dict[str, list[tuple[_Part, bytes]]] = {}
        for part in parts:
            steps = part.steps_for(choice)
            files = part.inventory.facts.files
            own = sum(part.inventory.size_of(files[id]) - step.size for id, step in steps.taken.items())
            freed += own
            over += max(part.size - own - (part.policy.budget or part.size), 0)
            losing += [(step.quality, part, id, step.asked) for id, step in steps.taken.items()]
            reasons: dict[bytes, str] = dict(steps.candidates.left)
            if choice != BUDGET:
                untouched = (each.file.id for each in part.candidates.oldest_first if each.file.id not in steps.taken)
                reasons |= dict.fromkeys(untouched, _NOTHING_SMALLER)
            for id, reason in reasons.items():
                staying.setdefault(reason, []).append((part, id))
        worst = heapq.nsmallest(_WORST, losing, key=lambda each: each[0])
        return {
            "name": str(choice),
            "freed": freed,
            "over": over,
            "losing": len(losing),
            "worst": [*filter(None, (_loss(library, part, id, asked) for _, part, id, asked in worst))],
            "staying": [_staying(library, reason, files) for reason, files in staying.items()],
            "command": self._commands(library, wishes, parts, choice),
        }

    def _commands(self, library: Library, wishes: Wishes, parts: list[_Part], choice: int | str) -> str:
        """If the policy can't be set, nothing is shrunk."""
        key = shlex.quote(readable(str(self._key_file)))
        commands = []
        for part in parts:
            if part.policy is not part.inventory.catalogue.policy:
                archive = shlex.quote(readable(str(part.inventory.store.resolved())))
                text = shlex.quote(part.policy.text or "")
                commands.append(f"printf %s {text} |\n  blindpress policy {archive} -k {key} --set -")
        store = shlex.quote(readable(str(library.store.resolved())))
        quality = [] if choice == BUDGET else [f"--quality {choice}"]
        commands.append(" ".join([f"blindpress tidy {store} -k {key}", *wishes.options(), *quality]))
        return " &&\n".join(commands)


def _item_of(library: Library, part: _Part, id: bytes) -> Item | None:
    """None for a file that was stored after the library was read."""
    return next(iter(library.by_stored.get(part.inventory.prefix + part.inventory.facts.files[id].stored, ())), None)


def _loss(library: Library, part: _Part, id: bytes, asked: float) -> Json | None:
    item = _item_of(library, part, id)
    index = part.found[id]
    if item is None or isinstance(index, Reason):
        return None
    kept = form_for(index, asked, floor_of(part.policy, index.header.floor))
    measures = {"quality": kept.grades[-1].looks, "psnr": psnr_of(kept.promise), "layers": len(kept.grades)}
    return row(item, library) | {"before": index.size, "after": kept.size} | measures


def _staying(library: Library, reason: str, files: list[tuple[_Part, bytes]]) -> Json:
    items = filter(None, (_item_of(library, part, id) for part, id in files[:_NAMED]))
    return {
        "reason": reason,
        "count": len(files),
        "bytes": sum(part.inventory.size_of(part.inventory.facts.files[id]) for part, id in files),
        "first": [{"id": item.id, "path": readable(item.path)} for item in items],
    }


def _glob_for(path: str) -> str:
    """For this path, and not its namesakes in other folders. What can't be typed is left to a wildcard."""
    return "/" + "".join(letter if letter.isprintable() else "?" for letter in glob.escape(path))
