"""Decrypting a file to the name and format that it should have."""

import hashlib
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from blindpress import imagefiles
from blindpress.archive.checking import confirm, open_stored
from blindpress.archive.facts import File
from blindpress.archive.identity import Identity, pin_of, slot_types
from blindpress.archive.marker import payload_for
from blindpress.archive.names import source_name, stored_name, with_suffix
from blindpress.batch import Place
from blindpress.batch.indexes import same_bytes
from blindpress.errors import ExistsError
from blindpress.format.header import OWNER_SLOT
from blindpress.format.marks import psnr_of
from blindpress.format.wire import Buffer
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.claims import Claims
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.owner.decrypt import as_file
from blindpress.owner.opening import Opened
from blindpress.provider.info import summary
from blindpress.provider.target import Target


class ListedFile(NamedTuple):
    """The detail of a task that an archive lists, and whose name is its path. A loose file's has none."""

    file: File
    archive: bytes
    modified: int | None
    taken: frozenset[str]  # the extensions with which its path would be another's


@dataclass(frozen=True)
class Decrypting:
    models: ModelCache
    folder: Place | None  # OUT, when it is one
    format: str | None = None
    preview: Target | bool = False
    salvage: bool = False
    force: bool = False
    no_location: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        opener = self.models.opener(task.source, threads)
        listed: ListedFile | None = task.detail
        with open_stored(task.source, listed and listed.file) as file:
            if listed:
                confirm(file, listed.file, self.models.key, content_only=True)
            opened = opener.salvage(file) if self.salvage else opener.open(file, preview=self.preview)
            if opened.index.header.holds_model:
                return Outcome(task, notices=("is a model, and stays sealed",), skipped=True)
            asked = self.format or self._format_by_name(task, opened)
            pieces, new_format = as_file(_with_room_for_marker(opened), asked)
            place = self._place_for(task, opened, new_format)
            if self.no_location:
                pieces = _without_location(pieces)
            elif not (opened.index.whole or opened.fit):  # A copy for sending gets no marker.
                pieces = self._marked(pieces, opened, listed)
            try:
                size = self._write(pieces, place, opened, listed)
            except ExistsError as error:
                return Outcome(task, error=ExistsError(str(error), error.hint), value=place)  # for `decrypt_all`
        notices = tuple(self._notices(opened, asked, new_format))
        facts = {
            "name": _path_of(task, opened),
            "scheme": opened.index.header.scheme,
            "psnr": psnr_of(opened.index.promise),
        }
        return Outcome(task, size or 0, notices, skipped=size is None, written=place, value=facts)

    def _format_by_name(self, task: Task, opened: Opened) -> str | None:
        """What OUT's extension asks for. A whole file's own asks for nothing: many a WebP is called `.jpg`."""
        own = _path_of(task, opened)
        if self.folder or (opened.index.whole and _extension(own) == _extension(task.destination.name)):
            return None
        return imagefiles.format_named(_extension(task.destination.name))

    def _place_for(self, task: Task, opened: Opened, new_format: str | None) -> Place:
        if self.folder is None:
            return task.destination
        name = _path_of(task, opened)
        if new_format and imagefiles.format_named(_extension(name)) != new_format:
            name = with_suffix(name, imagefiles.extension(new_format))
            sibling = task.source.parent.child(stored_name(posixpath.basename(name)))
            if _extension(name) in task.detail.taken if task.detail else sibling.exists():
                raise _taken_by(name, self.folder.inside(name))  # That file has the better claim to its own name.
        return self.folder.inside(name)

    def _marked(self, pieces: Iterable[Buffer], opened: Opened, listed: ListedFile | None) -> list[bytes]:
        """So that a later backup knows it for what it is, and doesn't store it as a new original."""
        header, sealed = opened.index.header, opened.content.preamble.identity
        if listed:
            archive, id = listed.archive, listed.file.id
        elif sealed and OWNER_SLOT in slot_types(header):
            archive, id, *_ = Identity.parse(sealed)
        else:
            archive, id = b"", pin_of(header)
        data = b"".join(pieces)
        payload = payload_for(archive or self.models.key.secret, id, hashlib.sha256(data).digest())
        return [imagefiles.with_marker(data, payload)]

    def _write(self, pieces: Iterable[Buffer], place: Place, opened: Opened, listed: ListedFile | None) -> int | None:
        """The bytes written; None if an earlier run left just these."""
        sealed, lossy = opened.content.preamble, bool(opened.fit) or not opened.index.whole
        overwrite = self.force and not lossy and refuse_key_or_model(place)
        if (self.folder or self.force) and not overwrite and place.exists():
            with place.open() as earlier:
                if same_bytes(pieces, earlier):
                    return None
            if lossy:  # What is there may be its original.
                raise ExistsError(
                    f"{place} already exists, and a shrunk picture replaces nothing", "choose another output"
                )
            raise place.failure("write", FileExistsError())
        modified = listed.modified if listed else sealed.time
        with place.create(overwrite=overwrite, private=True, modified_ns=modified, size=sealed.size or 0) as out:
            return sum(map(out.write, pieces))

    def _notices(self, opened: Opened, asked: str | None, new_format: str | None) -> Iterable[str]:
        index = opened.index
        if not index.whole and (self.salvage or not opened.fit):  # A layer's quality is that of the full picture.
            how = "salvaged at" if self.salvage else "previewed at" if self.preview else "was shrunk, to"
            yield f"{how} {summary(index)}"
        if asked and not index.has_picture:
            yield "was stored verbatim, so it keeps its own format"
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
    claims: Claims[str] = Claims()
    blocked, again = [], []
    for outcome in run(replace(work, force=False), plan):
        if isinstance(outcome.value, Place):
            blocked.append(outcome)
            continue
        if outcome.written:
            claims.claim(outcome.written, outcome.task.label or str(outcome.task.source))
        yield outcome
    for outcome in sorted(blocked, key=lambda outcome: outcome.task.name):
        if rival := claims.claim(outcome.value, outcome.task.label or str(outcome.task.source)):
            yield replace(outcome, error=_taken_by(rival, outcome.value))
        elif work.force:
            again.append(outcome.task)
        else:
            yield outcome
    if again:
        yield from run(work, replace(plan, tasks=again, left_out=[]))


def _with_room_for_marker(opened: Opened) -> Opened:
    """A shrunk JPEG is restored within its source's bytes, and its marker must fit in those too."""
    sealed = opened.content.preamble
    if opened.index.whole or (sealed.size or 0) <= imagefiles.END_BYTES:
        return opened
    smaller = replace(sealed, size=(sealed.size or 0) - imagefiles.END_BYTES)
    return replace(opened, content=replace(opened.content, preamble=smaller))


def _without_location(pieces: Iterable[Buffer]) -> list[bytes]:
    """What is no image is refused by its start, so a video is never held in memory."""
    start, rest = b"", iter(pieces)
    while len(start) < 4096 and (piece := next(rest, None)) is not None:
        start += piece
    return [imagefiles.without_location(b"".join(chain([start], rest)) if imagefiles.format_of(start) else start)]


def _path_of(task: Task, opened: Opened) -> str:
    return task.name if task.detail else source_name(task.name, opened.content.preamble.name)


def _taken_by(rival: str, place: Place) -> ExistsError:
    return ExistsError(f"{rival} decrypts to {place} too", "decrypt this file alone, to another name or folder")


def _extension(name: str) -> str:
    return posixpath.splitext(name)[1].lower()
