"""Decrypting a file to the name and format that it should have."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from blindpress import imagefiles
from blindpress.archive.names import source_name, stored_name, with_suffix
from blindpress.batch import Place
from blindpress.batch.indexes import same_bytes
from blindpress.errors import ExistsError
from blindpress.format.marks import describe, psnr_of
from blindpress.format.wire import Buffer
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.claims import Claims
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.owner.decrypt import as_file
from blindpress.owner.opening import Opened
from blindpress.owner.preamble import Preamble
from blindpress.provider.target import Target


@dataclass(frozen=True)
class Decrypting:
    models: ModelCache
    folder: Place | None  # OUT, when it is one
    format: str | None = None
    preview: Target | bool = False
    salvage: bool = False
    force: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        opener = self.models.opener(task.source, threads)
        with task.source.open() as file:
            opened = opener.salvage(file) if self.salvage else opener.open(file, preview=self.preview)
            if opened.index.header.holds_model:
                return Outcome(task, notices=("is a model, and stays sealed",), skipped=True)
            asked = self.format or self._format_by_name(task, opened)
            pieces, new_format = as_file(opened, asked)
            place = self._place_for(task, opened, new_format)
            try:
                size = self._write(pieces, place, opened.content.preamble)
            except ExistsError as error:
                return Outcome(task, error=ExistsError(str(error), error.hint), value=place)  # for `decrypt_all`
        notices = tuple(self._notices(opened, asked, new_format))
        facts = {"scheme": opened.index.header.scheme, "psnr": psnr_of(opened.index.marks[-1])}
        return Outcome(task, size or 0, notices, skipped=size is None, written=place, value=facts)

    def _format_by_name(self, task: Task, opened: Opened) -> str | None:
        """What OUT's extension asks for. A whole file's own asks for nothing: many a WebP is called `.jpg`."""
        own = source_name(task.name, opened.content.preamble)
        if self.folder or (opened.index.whole and _extension(own) == _extension(task.destination.name)):
            return None
        return imagefiles.format_named(_extension(task.destination.name))

    def _place_for(self, task: Task, opened: Opened, new_format: str | None) -> Place:
        if self.folder is None:
            return task.destination
        name = source_name(task.name, opened.content.preamble)
        if new_format and imagefiles.format_named(_extension(name)) != new_format:
            name = with_suffix(name, imagefiles.extension(new_format))
            if (sibling := task.source.parent.child(stored_name(posixpath.basename(name)))).exists():
                raise _taken_by(sibling, self.folder.inside(name))  # That file has the better claim to its own name.
        return self.folder.inside(name)

    def _write(self, pieces: Iterable[Buffer], place: Place, source: Preamble) -> int | None:
        """The bytes written; None if an earlier run left just these in the folder."""
        overwrite = self.force and refuse_key_or_model(place)
        if self.folder and not self.force and place.exists():
            with place.open() as earlier:
                if same_bytes(pieces, earlier):
                    return None
            raise place.failure("write", FileExistsError())
        with place.create(overwrite=overwrite, private=True, modified_ns=source.time, size=source.size or 0) as out:
            return sum(map(out.write, pieces))

    def _notices(self, opened: Opened, asked: str | None, new_format: str | None) -> Iterable[str]:
        index = opened.index
        if not index.whole:
            how = "salvaged at" if self.salvage else "previewed at" if self.preview else "was shrunk, to"
            yield f"{how} {describe(index.marks[-1])} or better"
        if asked and not index.header.shape.pixels:
            yield "was stored whole, so it keeps its own format"
        if new_format and not (asked or self.folder):
            yield f"written as {new_format}"


def decrypt_all(
    work: Decrypting, plan: Plan, run: Callable[[Decrypting, Plan], Iterator[Outcome]]
) -> Iterator[Outcome]:
    """No output replaces another of the same run, though a sealed name is known only once its file is open.

    So a first pass replaces nothing, which the store ensures for all workers. With `force`, a second one replaces
    the files that were in its way, each once.
    """
    if plan.folder is None:
        yield from run(work, plan)
        return
    claims: Claims[Place] = Claims()
    blocked, again = [], []
    for outcome in run(replace(work, force=False), plan):
        if isinstance(outcome.value, Place):
            blocked.append(outcome)
            continue
        if outcome.written:
            claims.claim(outcome.written, outcome.task.source)
        yield outcome
    for outcome in sorted(blocked, key=lambda outcome: outcome.task.name):
        if rival := claims.claim(outcome.value, outcome.task.source):
            yield replace(outcome, error=_taken_by(rival, outcome.value))
        elif work.force:
            again.append(outcome.task)
        else:
            yield outcome
    if again:
        yield from run(work, replace(plan, tasks=again, left_out=[]))


def _taken_by(rival: Place, place: Place) -> ExistsError:
    return ExistsError(f"{rival} decrypts to {place} too", "decrypt this file alone, to another name")


def _extension(name: str) -> str:
    return posixpath.splitext(name)[1].lower()
