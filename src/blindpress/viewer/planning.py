"""What `compress` would free of a selection at each quality, by its own rules, and the command that does it."""

import glob
import heapq
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blindpress.archive.selection import Selection, unshared
from blindpress.errors import Error, UnreachableError
from blindpress.format.container import Index
from blindpress.format.marks import psnr_of
from blindpress.jobs import Task
from blindpress.jobs.provider.shrinking import Shrink
from blindpress.provider.target import Target
from blindpress.viewer.background import Job
from blindpress.viewer.facts import Json, readable, row
from blindpress.viewer.health import SOUND, Health, versions_in
from blindpress.viewer.library import Item, Library

CHOICES = {  # by name: the option of `compress`, and its target
    "lossless": ("--max-error 0", Target(max_error=0)),
    **{str(quality): (f"--quality {quality}", Target(quality=quality)) for quality in (90, 80, 70, 50)},
}
_WORST = 6  # pictures that are offered for a comparison
_AT_ONCE = 4  # files that are read, which hides a remote store's delay


class Scope(NamedTuple):
    """A selection that `ls` can make too."""

    folder: str = ""
    after: str = ""
    before: str = ""
    max_rating: int | None = None
    spared: tuple[str, ...] = ()  # paths

    def selection(self) -> Selection:
        return Selection(
            include=self._included(),
            exclude=[*map(_glob_for, self.spared)],
            before=self.before or None,
            after=self.after or None,
            max_rating=self.max_rating,
        )

    def options(self) -> Iterator[str]:
        yield from (f"--include={shlex.quote(each)}" for each in self._included())
        yield from (f"--exclude={shlex.quote(_glob_for(path))}" for path in self.spared)
        dates = {"after": self.after, "before": self.before}
        yield from (f"--{name}={shlex.quote(date)}" for name, date in dates.items() if date)
        yield from [] if self.max_rating is None else [f"--max-rating={self.max_rating}"]

    def _included(self) -> list[str]:
        return [f"{_glob_for(self.folder)}/*"] if self.folder else []


class Step(NamedTuple):
    """What one choice does to one file."""

    size: int
    loses: bool = False
    quality: int = 0
    mark: int = 0
    layers: int | None = None  # unknown for a scrambled file that is not yet coded
    made_verbatim: bool = False
    missed: bool = False  # whether `compress` reports that it can't meet the target


class Weighed(NamedTuple):
    version: str
    size: int
    fixed: bool  # whether no choice can touch it, as for a video
    retained: bool
    steps: tuple[Step, ...]  # one for each choice


class Planner:
    def __init__(self, health: Health, key_file: Path) -> None:
        self._health, self._key_file = health, key_file
        self._weighed: dict[str, Weighed] = {}

    def plan(self, library: Library, scope: Scope, job: Job[Json]) -> Json:
        items, shared = _chosen(library, scope)
        versions = versions_in(library.store)
        found = job.each(lambda item: self._weigh(item, versions.get(item.stored, "")), items, _AT_ONCE)
        files = [(item, weighed) for item, weighed in zip(items, found, strict=True) if weighed]
        return {
            "files": len(files),
            "bytes": sum(weighed.size for _, weighed in files),
            "unreadable": len(items) - len(files),
            "shared": shared,
            "fixed": sum(weighed.fixed for _, weighed in files),
            "unchecked": sum(self._health.finding(item, library).verdict not in SOUND for item, _ in files),
            "choices": [self._choice(library, scope, files, at, name) for at, name in enumerate(CHOICES)],
        }

    def _choice(self, library: Library, scope: Scope, files: list[tuple[Item, Weighed]], at: int, name: str) -> Json:
        steps = [(item, weighed, weighed.steps[at]) for item, weighed in files]
        changed = [(weighed, step) for _, weighed, step in steps if step.size != weighed.size]
        losing = [each for each in steps if each[2].loses]
        worst = heapq.nsmallest(_WORST, losing, key=lambda each: (each[2].quality, each[2].mark))
        store, key = (shlex.quote(readable(str(each))) for each in (library.store.resolved(), self._key_file))
        listing = " ".join([f"blindpress ls {store} -k {key} --stored-names", *scope.options()])
        return {
            "name": name,
            "freed": sum(weighed.size - step.size for weighed, step in changed if not weighed.retained),
            "retained": sum(weighed.retained for weighed, _ in changed),
            "losing": len(losing),
            "madeVerbatim": sum(step.made_verbatim for *_, step in steps),
            "missed": sum(step.missed for *_, step in steps),
            "worst": [row(item, library) | _loss(weighed, step) for item, weighed, step in worst],
            "command": f"{listing} |\n  blindpress compress {store} --files-from - --in-place {CHOICES[name][0]}",
        }

    def _weigh(self, item: Item, version: str) -> Weighed | None:
        """None for a file that `compress` can't read either."""
        if (known := self._weighed.get(item.stored)) and known.version == version:
            return known
        try:
            with item.place.open() as file:
                index, stat = Index.of(file), file.stat
            steps = tuple(_step(item, index, target) for _, target in CHOICES.values())
        except UnreachableError:
            raise
        except Error:
            return None
        self._weighed[item.stored] = weighed = Weighed(stat.version, index.size, index.verbatim, stat.retained, steps)
        return weighed


def _chosen(library: Library, scope: Scope) -> tuple[list[Item], int]:
    """An item for each file that `ls --stored-names` gives, and how many paths it leaves out as shared."""
    selection, items, shared = scope.selection(), dict[str, Item](), 0
    for archive in library.archives:
        listed = {item.entry.path: item for item in library.current if item.archive is archive and item.entry}
        entries = [item.entry for item in listed.values() if item.entry]
        kept = unshared(chosen := selection.of(entries, archive.prefix), entries)
        items |= {listed[entry.path].stored: listed[entry.path] for entry in kept}
        shared += len(chosen) - len(kept)
    return [item for stored, item in items.items() if "\n" not in stored and "\r" not in stored], shared


def _step(item: Item, index: Index, target: Target) -> Step:
    if not target.applies_to(index):
        return Step(index.size)
    if index.needs_coding:  # Only coding it can tell.
        outcome = Shrink(target, several=True, dry_run=True)(Task(item.place, item.stored, item.place), 1)
        change = outcome.value
        assert change
        return Step(
            outcome.bytes_out, change.after < change.before, change.quality, change.after, missed=bool(outcome.error)
        )
    kept, miss = target.nearest(index)
    loses, verbatim = not kept.whole and kept.size < index.size, kept.verbatim and kept != index
    return Step(kept.size, loses, kept.grades[-1].looks, kept.promise, len(kept.grades), verbatim, bool(miss))


def _loss(weighed: Weighed, step: Step) -> Json:
    sizes = {"before": weighed.size, "after": step.size}
    return sizes | {"quality": step.quality, "psnr": psnr_of(step.mark), "layers": step.layers}


def _glob_for(path: str) -> str:
    """What can't be typed is left to a wildcard."""
    return "".join(letter if letter.isprintable() else "?" for letter in glob.escape(path))
