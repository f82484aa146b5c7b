"""Decrypting a file to the name and format that it should have."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field

from blindpress.archive.names import source_name, stored_name, with_suffix
from blindpress.archive.shelf import Shelf
from blindpress.batch import Outcome, Place, Task
from blindpress.batch.guard import refuse_key_or_model
from blindpress.batch.indexes import same_bytes
from blindpress.errors import ExistsError
from blindpress.format.marks import describe, psnr_of
from blindpress.format.wire import Buffer
from blindpress.owner import images
from blindpress.owner.decrypt import as_file
from blindpress.owner.opening import Opened
from blindpress.provider.target import Target


@dataclass(frozen=True)
class Decrypting:
    shelf: Shelf
    folder: Place | None  # OUT, when it is one
    format: str | None = None
    preview: Target | bool = False
    salvage: bool = False
    force: bool = False
    _claimed: dict[str, Place] = field(default_factory=dict)  # A sealed name is known only once its file is open.

    def __call__(self, task: Task, threads: int) -> Outcome:
        opener = self.shelf.opener(task.source, threads)
        with task.source.open() as file:
            opened = opener.salvage(file) if self.salvage else opener.open(file, preview=self.preview)
            if opened.index.header.holds_model:
                return Outcome(task, notices=("is a model, and stays sealed",), skipped=True)
            asked = self.format or self._format_by_name(task, opened)
            pieces, new_format = as_file(opened, asked)
            place = self._place_for(task, opened, new_format)
            size = self._write(pieces, place, opened.content.preamble.time)
        notices = tuple(self._notices(opened, asked, new_format))
        facts = {"scheme": opened.index.header.scheme, "psnr": psnr_of(opened.index.marks[-1])}
        return Outcome(task, size or 0, notices, skipped=size is None, written=place, value=facts)

    def _format_by_name(self, task: Task, opened: Opened) -> str | None:
        """What OUT's extension asks for. A whole file's own asks for nothing: many a WebP is called `.jpg`."""
        own = source_name(task.name, opened.content.preamble)
        if self.folder or (opened.index.whole and _extension(own) == _extension(task.destination.name)):
            return None
        return images.format_named(_extension(task.destination.name))

    def _place_for(self, task: Task, opened: Opened, new_format: str | None) -> Place:
        if self.folder is None:
            return task.destination
        name = source_name(task.name, opened.content.preamble)
        rival = task.source
        if new_format and images.format_named(_extension(name)) != new_format:
            name = with_suffix(name, images.extension(new_format))
            if (sibling := task.source.parent.child(stored_name(posixpath.basename(name)))).exists():
                rival = sibling  # That file has the better claim to its own name.
        place = self.folder.inside(name)
        if (rival := self._claimed.setdefault(place.address, rival)) != task.source:
            raise ExistsError(f"{rival} decrypts to {place} too", "decrypt this file alone, to another name")
        return place

    def _write(self, pieces: Iterable[Buffer], place: Place, time: int | None) -> int | None:
        """The bytes written; None if an earlier run left just these in the folder."""
        if self.force:
            refuse_key_or_model(place)
        elif self.folder and place.exists():
            with place.open() as earlier:
                if same_bytes(pieces, earlier):
                    return None
            raise place.failure("write", FileExistsError())
        with place.create(overwrite=self.force, private=True, modified_ns=time) as out:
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


def _extension(name: str) -> str:
    return posixpath.splitext(name)[1].lower()
