"""`decrypt`: which files of an archive to write, in what order, and what the next backup must know of them."""

import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from blindpress.archive import names
from blindpress.archive.companions import SIDECARS, XMP
from blindpress.archive.conditions import Conditions
from blindpress.archive.entries import Entry
from blindpress.archive.facts import File, by_content
from blindpress.archive.inventory import Inventory
from blindpress.archive.selection import Selection
from blindpress.archive.soundness import is_damage
from blindpress.archive.times import written
from blindpress.batch import Place
from blindpress.batch.stores import Address
from blindpress.errors import Error, MissingError, UsageError
from blindpress.imagefiles.location import LocationError
from blindpress.jobs.outputs import Outputs, folded
from blindpress.jobs.owner.decryption import Decrypt, Decrypted, Decryption, InTheWayError, Listed, taken_by
from blindpress.jobs.owner.inputs import Folder, failures, is_chosen, open_inputs
from blindpress.jobs.owner.reader import correct_dates
from blindpress.jobs.owner.restore_journals import RestoreJournals
from blindpress.jobs.plans import name_outputs
from blindpress.jobs.reports import OnProgress, Report, Workload, followed
from blindpress.jobs.runner import Runner
from blindpress.jobs.tasks import Outcome, Plan, Task
from blindpress.jobs.wording import count
from blindpress.provider.target import Target

_log = logging.getLogger("blindpress")
_MOST_TWINS = 3
_NOT_SENT = "left out, since a smaller copy has no use for a sidecar"
_NOT_CLEANED = "left out, as a sidecar that can't be cleaned of a location"


def restore(
    inputs: Sequence[Address],
    output: Address,
    work: Decrypt,
    selection: Selection,
    runner: Runner,
    *,
    as_of: int | None,
    protect: Sequence[Address],
    progress: OnProgress[Decrypted] | None,
) -> Report[Decrypted]:
    files, folders = open_inputs(inputs, output, work.models.key, selection, any_key=work.salvage)
    if as_of is not None and files.tasks:
        why = f"{files.tasks[0].source} is one file, which has no history"
        raise UsageError(why, "give --as-of an archive's folder")
    plan = Plan([Decryption(**task.fields()) for task in files.tasks], files.left_out, files.folder)
    for folder in folders:
        _add_to_plan(plan, folder, selection, as_of, work.salvage)
    selection.report_unmatched(refuse=not plan)
    safe_name = plan.folder.safe_name if plan.folder else str
    name_outputs(plan, safe_name, protect, may_collide=True)  # A file's name is known only once it is open.
    work = replace(work, folder=plan.folder)
    journals = RestoreJournals(folders, plan.folder, work)
    damaged: dict[Place, list[File]] = defaultdict(list)  # by store

    def outcomes() -> Iterator[Outcome[Decrypted]]:
        for task, outcome in Restore(work, plan, runner).outcomes():
            if task and outcome.value:
                journals.note(task, outcome.value)
            if task and task.listed and is_damage(outcome.error):
                damaged[task.listed.store].append(task.listed.entry.file)
            yield outcome

    try:
        return Report(list(followed(outcomes(), Workload.of(plan.tasks), progress)))
    finally:
        journals.save()
        for inventory, _ in folders:
            _remember_damage(inventory, damaged[inventory.store])


def _remember_damage(inventory: Inventory, files: list[File]) -> None:
    """So that the next backup on this machine mends them."""
    if files and inventory.catalogue.id:
        conditions = Conditions.in_inventory(inventory)
        for file in files:
            conditions.suspect(file)
        conditions.save()


def _add_to_plan(
    plan: Plan[Decryption], folder: Folder, selection: Selection, as_of: int | None, salvage: bool
) -> None:
    """Add an archive's part to the plan."""
    inventory = folder.inventory
    if not salvage:
        inventory.require_no_gap("; or give --salvage, to restore that")
    if selection.by_facts:
        correct_dates(inventory)
    listing = inventory.listing(as_of)
    if as_of is not None and not listing and inventory.facts.versions:
        first = min(version.added for version in inventory.facts.versions.values())
        hint = f"it began at {written(first)}, and ls --history has each version's times"
        raise MissingError(f"{inventory.store} held nothing at {written(as_of)}", hint)
    entries = selection.of(listing, inventory.prefix)
    selection.report_other_kinds(inventory.prefix + entry.path for entry in listing)
    plan.tasks += _tasks(folder, entries)
    for entry in entries:
        if entry.conflict:
            _log.warning("%s has two versions at once: the other is restored as %s", entry.version.path, entry.path)
    if not inventory.catalogue.id:
        _plan_without_catalogue(plan, folder, selection, is_empty=not entries)
        return
    faults = inventory.catalogue.faults() | inventory.uninvited() | inventory.found.strays
    plan.left_out += failures(inventory, faults, selection)
    if inventory.found.left:
        left = count(len(inventory.found.left), "file")
        _log.info("%s came from a run that was stopped or is under way, and is in no record", left)


def _tasks(folder: Folder, entries: list[Entry]) -> Iterator[Decryption]:
    inventory = folder.inventory
    extensions = defaultdict(set)
    for entry in entries:
        stem, extension = posixpath.splitext(entry.path)
        extensions[stem].add(extension.lower())
    usable = (file for file in inventory.facts.files.values() if not file.gone and not file.damaged)
    copies = by_content(sorted(usable, key=inventory.size_of, reverse=True))
    for entry in entries:
        twins = [file for file in copies.get(entry.file.content, [])[: _MOST_TWINS + 1] if file.id != entry.file.id]
        taken = frozenset(extensions.get(entry.path, ()))
        listed = Listed(entry, inventory.store, inventory.id, twins=tuple(twins), taken=taken)
        yield Decryption(**folder.task_for(entry).fields(), listed=listed)


def _plan_without_catalogue(plan: Plan[Decryption], folder: Folder, selection: Selection, *, is_empty: bool) -> None:
    inventory = folder.inventory
    for name, error in inventory.found.strays.items():  # Each may yet be previewed or salvaged.
        if is_chosen(selection, inventory.prefix, name):
            try:
                plan.tasks.append(Decryption(**folder.loose_task(name).fields()))
            except Error:
                plan.left_out += failures(inventory, {name: error})
    if is_empty and inventory.catalogue.replaced:
        plan.left_out += failures(inventory, inventory.catalogue.faults())
    elif inventory.lost or inventory.catalogue.replaced:
        said = "the catalogue of %s is missing, so files get their first names, and some may be missing or old: %s"
        _log.warning(said, inventory.store, "accept rebuilds it")
    uninvited = inventory.uninvited()
    if uninvited:
        said = "not made by you: %s in %s. Anyone with your public key can make one"
        _log.info(said, count(len(uninvited), "file"), inventory.store)


@dataclass
class Restore:
    """No output replaces another of the same run, though a sealed name is known only once its file is open.

    So a first pass replaces nothing, which the store ensures for all workers. With `force`, a second one replaces
    the files that were in its way, each once.
    """

    work: Decrypt
    plan: Plan[Decryption]
    runner: Runner
    _outputs: Outputs[Task] = field(default_factory=Outputs)

    def outcomes(self) -> Iterator[tuple[Decryption | None, Outcome[Decrypted]]]:
        """Each with its task. Sidecars come last, since they follow what became of their pictures."""
        yield from ((None, outcome) for outcome in self.plan.left_out)
        sidecars = [task for task in self.plan.tasks if _is_sidecar(task)]
        pictures: dict[str, Decrypted] = {}
        for task, outcome in self._written([task for task in self.plan.tasks if not _is_sidecar(task)]):
            if outcome.value and sidecars:
                pictures[task.name] = outcome.value
            yield task, outcome
        if isinstance(self.work.preview, Target) and self.work.preview.fit and self.work.no_location:
            yield from ((None, _left_out(task, _NOT_SENT)) for task in sidecars)
            return
        names_in_use = {task.name for task in self.plan.tasks}
        following = [each for task in sidecars for each in _following(task, pictures, names_in_use)]
        for task, outcome in self._written(following):
            if isinstance(outcome.error, LocationError):
                yield None, _left_out(task, _NOT_CLEANED)
            else:
                yield task, outcome

    def _written(self, tasks: list[Decryption]) -> Iterator[tuple[Decryption, Outcome[Decrypted]]]:
        if self.plan.folder is None:
            yield from self._run(self.work, tasks)
            return
        blocked = []
        for task, outcome in self._run(replace(self.work, force=False), tasks):
            if isinstance(outcome.error, InTheWayError):
                blocked.append((task, outcome))
                continue
            if outcome.written:
                self._outputs.reserve(outcome.written, task)
            yield task, outcome
        again = []
        renamed = []
        for task, outcome in sorted(blocked, key=lambda each: each[0].name):
            rival = self._outputs.reserve(outcome.destination, task)
            if rival and task.listed and rival.name != task.name and folded(rival.name) == folded(task.name):
                renamed.append(replace(task, name=names.conflict_name(task.name, task.listed.entry.file.id)))
            elif rival:
                error = taken_by(rival.label or str(rival.source), outcome.destination)
                yield task, replace(outcome, error=error, written=None)
            elif self.work.force:
                again.append(task)
            else:
                yield task, replace(outcome, written=None)
        yield from self._run(self.work, again)
        for task, outcome in self._run(self.work, renamed):
            notice = f"written as {task.name}, since this disk takes its own name for another file's"
            yield task, replace(outcome, notices=(*outcome.notices, notice))

    def _run(self, work: Decrypt, tasks: list[Decryption]) -> Iterator[tuple[Decryption, Outcome[Decrypted]]]:
        by_identity = {id(task): task for task in tasks}
        for outcome in self.runner.run(work, Plan(tasks)):
            yield by_identity[id(outcome.task)], outcome


def _left_out(task: Decryption, notice: str) -> Outcome[Decrypted]:
    return Outcome(replace(task, destination=task.source), skipped=True, common_notices=(notice,))


def _is_sidecar(task: Decryption) -> bool:
    return bool(task.listed and task.listed.entry.pictures and names.extension_of(task.name) in SIDECARS)


def _following(task: Decryption, pictures: dict[str, Decrypted], names_in_use: set[str]) -> Iterator[Decryption]:
    """A picture that got another name, or was turned upright, needs its XMP sidecar to follow."""
    assert task.listed
    top = task.name.removesuffix(task.listed.entry.path)
    paths = [top + path for path in task.listed.entry.pictures] if names.extension_of(task.name) == XMP else []
    changed = {path: pictures[path] for path in paths if path in pictures and _is_changed(path, pictures[path])}
    if len(changed) < len(paths) or not paths:  # Some picture, such as a RAW file, is as it was.
        yield task
    for path, picture in changed.items():
        keeps_name = picture.name == path and len(paths) == 1
        name = task.name if keeps_name else picture.name + task.name[-len(XMP) :]
        if name == task.name or name not in names_in_use:
            names_in_use.add(name)
            yield replace(task, name=name, turn=picture.turn)
        elif len(changed) == len(paths):
            yield task


def _is_changed(path: str, picture: Decrypted) -> bool:
    return picture.turn != 1 or names.extension_of(picture.name) != names.extension_of(path)
