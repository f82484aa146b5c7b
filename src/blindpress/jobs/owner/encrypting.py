"""Encrypting one file, and telling whether an earlier copy is as good as a run asks for."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from blindpress.archive.facts import Terms
from blindpress.archive.found import Found, described, inspect, start_of
from blindpress.archive.names import source_name
from blindpress.batch import Place
from blindpress.batch.place import Overwrite
from blindpress.crypto.archive_keys import fingerprint
from blindpress.errors import ChangedError, Error, ExistsError, UnreachableError
from blindpress.format.container import Index
from blindpress.format.floors import NO_FLOOR, WHOLE_FLOOR
from blindpress.format.header import OWNER_SLOT, POST_QUANTUM_SLOT, PUBLIC_KEY_SLOT, SEALED
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.comparing import is_copy_of
from blindpress.jobs.owner.footprint import bytes_to_encrypt
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.memory import reserve
from blindpress.owner.encrypt import Settings, encrypt_file
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind, Preamble
from blindpress.owner.stored import changed_while_read


def write_encrypted(
    task: Task, settings: Settings, name: bytes, identity: bytes, overwrite: Overwrite, version: str, threads: int
) -> Outcome:
    """The source must have this `version`, if one is given. The value is the new file, as `inspect` would find it."""
    with task.source.open() as file, task.destination.create(overwrite=overwrite, size=file.stat.size) as out:
        if version not in ("", file.stat.version):
            raise changed_while_read()
        start, label = start_of(file), Preamble(time=file.stat.modified_ns, name=name, identity=identity)
        threads = reserve(need := bytes_to_encrypt(file, file.stat.size), threads)
        pieces, verbatim_because = encrypt_file(file, settings, label, threads)
        reserve(min(need, file.stat.size))  # The picture is gone, and a slow upload should hold no other task up.
        first = next(rest := iter(pieces))
        size = sum(map(out.write, chain([first], rest)))
        if (after := task.source.stat()) is None or after.version != file.stat.version:
            raise changed_while_read()
    found = _described(first, label, file.stat.size, start, settings, task.destination.name)
    notices = (f"stored verbatim: {verbatim_because}",) if verbatim_because else ()
    return Outcome(task, size, notices, value=found, common_notices=tuple(_remarks(Index.parse(first), settings)))


def _remarks(index: Index, settings: Settings) -> Iterator[str]:
    if not index.whole:
        yield f"shrunk to quality {settings.quality:g} before it was stored"
    elif index.verbatim and index.has_picture and index.header.floor != WHOLE_FLOOR:
        yield "stored verbatim, and can't be shrunk: smaller sizes that are good enough would add too many bytes"


def _described(first: bytes, label: Preamble, size: int, start: bytes, settings: Settings, name: str) -> Found:
    """From the first piece that was written: all of an image, or the index of a file that is streamed."""
    index, key = Index.parse(first), settings.readers.owner
    if key and index.has_picture:
        sealed = read_preamble(io.BytesIO(first), key)
    else:  # A writer with no key can't tell whether an image will be rebuilt, unless it has asked that it isn't.
        kind = (
            Kind.SAMPLES
            if start.startswith((b"\x89PNG", b"II", b"MM")) and not settings.keep_bytes
            else Kind.KEPT_BYTES
        )
        sealed = Preamble(kind, size=size, time=label.time, name=label.name, identity=label.identity)
    return described(index, sealed, start, name, key, 0)


@dataclass(frozen=True)
class Demands:
    """What a run asks of the files that it keeps."""

    settings: Settings

    @cached_property
    def readers(self) -> frozenset[bytes]:
        owner = self.settings.readers.owner
        return frozenset(map(fingerprint, self.settings.readers.recipients)) - {owner and fingerprint(owner.recipient)}

    def weakness(self, terms: Terms, whole: bool = True) -> str | None:
        """What a file is known to lack."""
        model, recipients = self.settings.model, sum(slot != OWNER_SLOT for slot in terms.slots)
        if terms.scheme not in (SEALED, model and model.scheme):
            return f"is only scrambled, by {terms.scheme}"
        if not terms.floor.covers(self.settings.floor or NO_FLOOR):
            return "has a lower floor, which rekey --floor can raise"
        if POST_QUANTUM_SLOT in self.settings.readers.slot_types and PUBLIC_KEY_SLOT in terms.slots:
            return "has a recipient that is not post-quantum, which rekey can change"
        if recipients < len(self.readers):
            return "has fewer recipients, which rekey can add"
        if terms.readers and not self.readers <= terms.readers:
            return "is sealed for other recipients, which rekey can change"
        if self.settings.keep_bytes and whole and terms.rebuilt:
            return "would rebuild the file, and lacks its own bytes"
        return None

    def are_met_by(self, terms: Terms) -> bool:
        """Whether a file surely has all that this run asks for, so that another path may share it."""
        return not self.weakness(terms) and self.readers <= terms.readers

    def caveats(self, terms: Terms) -> Iterator[str]:
        """Of a copy that is kept."""
        if self.settings.floor not in (None, terms.floor) and terms.floor != WHOLE_FLOOR:
            yield "the copy keeps its higher floor: rekey --floor changes that"
        if not self.readers <= terms.readers:
            yield "the copy is too old to name its recipients: if they were others, run rekey"


def weaker_copy(weakness: str, whole: bool) -> ExistsError:
    hint = "give --force to replace it" if whole else "it was shrunk: give --unshrink to store it whole again"
    return ExistsError(f"conflict: its copy {weakness}", hint)


@dataclass(frozen=True)
class Encrypting:
    """To an output that is one file, and in no archive."""

    settings: Settings
    models: ModelCache | None  # None when there is no key to look into an earlier copy with
    force: bool = False
    update: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        overwrite = (self.force or self.update) and refuse_key_or_model(task.destination)
        if overwrite and not self.force and self._is_current(task, threads):
            return Outcome(task, skipped=True)
        name = "" if source_name(task.destination.name) == task.source.name else task.source.name
        made = write_encrypted(task, self.settings, os.fsencode(name), b"", overwrite, "", threads)
        return Outcome(task, made.bytes_out, made.notices, common_notices=made.common_notices)

    def _is_current(self, task: Task, threads: int) -> bool:
        try:
            with task.destination.open() as copy, task.source.open() as source:
                index = Index.of(copy)
                if not self.models:
                    return False
                file, version, *_ = inspect(copy, task.destination.name, self.models.key)
                comparable = file.size == task.size and (index.whole or version.modified == task.modified_ns)
                if not (comparable and is_copy_of(self.models.opener(task.destination, threads).open(copy), source)):
                    return False
        except (ChangedError, UnreachableError):  # These say nothing against the copy.
            raise
        except Error as error:
            raise ExistsError(f"{task.destination} exists, but {error}", "give --force to replace it") from None
        if weakness := Demands(self.settings).weakness(file.terms, index.whole):
            raise weaker_copy(weakness, whole=True)
        return True


def leave_out_key(plan: Plan, key: Place) -> None:
    """A copy of the key under itself would pass for a backup, and deleting the sources would then lose every file."""
    itself = key.identity()
    for task in [task for task in plan.tasks if task.source.identity() == itself]:
        plan.tasks.remove(task)
        error = Error("it is the key, and nothing could open its copy", "move it out of what you encrypt, and keep it")
        plan.left_out.append(Outcome(task, error=error))
