"""Encrypting a file, and adding to a folder only what it lacks."""

import os
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from blindpress.archive.names import SUFFIX, source_name, stored_name
from blindpress.batch import Place, Stat
from blindpress.batch.place import OpenFile
from blindpress.crypto.keys import Key
from blindpress.errors import ChangedError, Error, ExistsError, UnreachableError, UsageError
from blindpress.format.container import Index
from blindpress.format.header import POST_QUANTUM_SLOT, PUBLIC_KEY_SLOT, Header
from blindpress.format.marks import NO_FLOOR
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.comparing import is_copy_of
from blindpress.jobs.owner.footprint import bytes_to_encrypt
from blindpress.jobs.owner.model_cache import ModelCache, has_fewer_readers
from blindpress.memory import reserve
from blindpress.owner.encrypt import Settings, encrypt_file
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Ending, Preamble
from blindpress.owner.stored import changed_while_read
from blindpress.parallel import in_threads

_COARSEST_TICK_NS = 2 * 10**9  # FAT's


@dataclass(frozen=True)
class Encrypting:
    settings: Settings
    models: ModelCache | None  # None when there is no key to look into earlier copies with
    into_folder: bool
    force: bool = False
    update: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        overwrite = (self.into_folder or self.force or self.update) and refuse_key_or_model(task.destination)
        if overwrite and (kept := self._keep(task, threads)):
            return kept
        with task.source.open() as file, task.destination.create(overwrite=overwrite, size=file.stat.size) as out:
            pieces, whole_because = self._encrypt(task, file, threads)
            size = sum(map(out.write, pieces))
            if (after := task.source.stat()) is None or after.version != file.stat.version:
                raise changed_while_read()
        return Outcome(task, size, (f"stored whole: {whole_because}",) if whole_because else ())

    def _encrypt(self, task: Task, file: OpenFile, threads: int) -> tuple[Iterable[bytes], Error | None]:
        threads = reserve(need := bytes_to_encrypt(file, file.stat.size), threads)
        made = encrypt_file(file, self.settings, Preamble(time=file.stat.modified_ns, name=_sealed_name(task)), threads)
        reserve(min(need, file.stat.size))  # The picture is gone, and a slow upload should hold no other task up.
        return made

    def _keep(self, task: Task, threads: int) -> Outcome | None:
        """Why the earlier copy stays, or None if it is to be replaced."""
        if self.force and not self.into_folder:
            return None
        try:
            with task.destination.open() as copy:
                index = Index.of(copy)
                sealed = read_preamble(copy, self.models.key) if self.models else None
                unchanged = self._unchanged(task, copy, sealed, threads)
        except (ChangedError, UnreachableError):  # These say nothing against the copy.
            raise
        except Error as error:
            if self.force:
                return None
            raise ExistsError(f"{task.destination} exists, but {error}", "give --force to replace it") from None
        if not unchanged:
            if self.force or self.update:
                return None
            raise ExistsError(
                f"conflict: it differs in time or content from the source of {task.destination}",
                "give --update to replace that copy, or another output to keep both",
            )
        if self.force and index.whole:
            return None
        if weakness := self._weakness(index, sealed):
            hint = "give --force to replace it" if index.whole else "it was shrunk: delete it to store it whole again"
            raise ExistsError(f"conflict: its copy {task.destination} {weakness}", hint)
        return Outcome(task, skipped=True, common_notices=tuple(self._caveats(index.header)))

    def _weakness(self, kept: Index, sealed: Preamble | None) -> str | None:
        """What this run asks for, and an earlier copy is seen to lack."""
        header, model = kept.header, self.settings.model
        if header.scrambled and header.scheme != (model and model.scheme):
            return f"is only scrambled, by {header.scheme}"
        if header.floor < (self.settings.floor or NO_FLOOR):
            return "has a lower floor"
        if has_fewer_readers(header, self.settings.readers):
            return "has fewer recipients, which rekey can add"
        if POST_QUANTUM_SLOT in self.settings.readers.slot_types and PUBLIC_KEY_SLOT in (s[0] for s in header.slots):
            return "has a recipient that is not post-quantum, which rekey can change"
        if self.settings.keep_bytes and kept.whole and sealed and sealed.ending == Ending.SAMPLES:
            return "would rebuild the file, and lacks its own bytes"
        return None

    def _caveats(self, kept: Header) -> Iterator[str]:
        if self.force:
            yield "the copy was shrunk, and is kept: delete it to store the source whole again"
        if self.settings.floor not in (None, kept.floor) and kept.shape.pixels:
            yield "the copy keeps its higher floor: --force changes that of a whole copy"
        if self.settings.readers.recipients:
            yield "the copy keeps its own recipients, whom a file doesn't name: if they were others, run rekey"

    def _unchanged(self, task: Task, copy: OpenFile, sealed: Preamble | None, threads: int) -> bool:
        if not (self.models and sealed):
            return self._looks_unchanged(task, copy, threads)
        same_time = sealed.time == task.modified_ns
        if sealed.size != task.size or (same_time and _time_tells(task.modified_ns, copy.stat)):
            return sealed.size == task.size
        opened = self.models.opener(task.destination, threads).open(copy)  # Copying a file may change only its time.
        with task.source.open() as source:
            return (opened.index.whole or same_time) and is_copy_of(opened, source)

    def _looks_unchanged(self, task: Task, copy: OpenFile, threads: int) -> bool:
        """By what is public. Times alone would pass a second card's older IMG_0001.JPG for the first's."""
        kept = Index.of(copy)
        if task.modified_ns > copy.stat.modified_ns or not (task.modified_ns or kept.header.shape.pixels):
            return False
        with task.source.open() as file:
            pieces, _ = self._encrypt(task, file, threads)
            fresh = Index.parse(next(iter(pieces))).keeping(len(kept.marks))
        return (kept.header.shape, kept.marks, kept.lengths) == (fresh.header.shape, fresh.marks, fresh.lengths)


def _time_tells(modified_ns: int, copy: Stat) -> bool:
    """Whether a source that changed would have another time. A store may give none, or only whole seconds."""
    return bool(modified_ns % 10**9) or 0 < modified_ns < copy.modified_ns - _COARSEST_TICK_NS


def _sealed_name(task: Task) -> bytes:
    """The task's detail is its path when that is hidden. A name that the stored one gives need not be sealed."""
    return os.fsencode(
        task.detail or ("" if source_name(task.destination.name) == task.source.name else task.source.name)
    )


def leave_out_key(plan: Plan, key: Place) -> None:
    """A copy of the key under itself would pass for a backup, and deleting the sources would then lose every file."""
    itself = key.identity()
    for task in [task for task in plan.tasks if task.source.identity() == itself]:
        plan.tasks.remove(task)
        error = Error("it is the key, and nothing could open its copy", "move it out of what you encrypt, and keep it")
        plan.left_out.append(Outcome(task, error=error))


def hide_names(plan: Plan, key: Key | None, threads: int | None) -> None:
    """Give each task a random name at the top of the folder, or the one that an earlier run gave it."""
    if plan.folder is None:
        raise UsageError("--hide-names needs an output folder", "end the output's name with /")
    folder = plan.folder
    listing = folder.walk(lambda name: "/" in name) if folder.exists() else iter(())
    earlier = [folder.child(name) for name, _ in listing if name.endswith(SUFFIX) and "/" not in name]
    if earlier and key is None:
        raise UsageError(f"only a key can tell what {folder} holds already", "give -k, or an empty folder")

    def sealed_name(place: Place) -> str:
        try:
            with place.open() as file:
                return os.fsdecode(read_preamble(file, key).name) if key else ""
        except Error:  # Another owner's, or damaged: its source, if it is among ours, gets a new copy.
            return ""

    known = dict(zip(in_threads(sealed_name, earlier, threads), earlier, strict=True))
    plan.tasks = [
        replace(
            task, destination=known.get(task.name) or folder.child(stored_name(secrets.token_hex(16))), detail=task.name
        )
        for task in plan.tasks
    ]
    secrets.SystemRandom().shuffle(plan.tasks)  # The order of writing would show the order of the names.
