"""Decrypting a file to the name and format that it should have."""

import hashlib
import io
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from blindpress import imagefiles
from blindpress.archive import names
from blindpress.archive.entries import Entry
from blindpress.archive.facts import File
from blindpress.archive.identity import Identity, pin_of, slot_types
from blindpress.archive.journal import Stamp
from blindpress.archive.soundness import confirmed
from blindpress.batch import Place
from blindpress.batch.indexes import same_bytes
from blindpress.batch.place import OpenFile
from blindpress.errors import DamagedError, ExistsError, MissingError
from blindpress.format.header import OWNER_SLOT
from blindpress.format.marks import BEST_QUALITY, psnr_of
from blindpress.format.wire import Buffer
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.owner.restored import MarkerSubject, Restored, name_for, quality_of, restored
from blindpress.jobs.tasks import Outcome, Task
from blindpress.owner.opening import Opened
from blindpress.owner.plaintext import Plaintext
from blindpress.provider.info import summary
from blindpress.provider.target import Target

_NOT_RESIZED = "written at full size, since only pictures can be made smaller"


class Listed(NamedTuple):
    """What an archive says of a file that is to be restored."""

    entry: Entry
    store: Place
    archive: bytes
    twins: tuple[File, ...] = ()  # other copies of its source, in case its own is lost
    taken: frozenset[str] = frozenset()  # the extensions with which its path would be another's


@dataclass(frozen=True, slots=True, kw_only=True)
class Decryption(Task):
    listed: Listed | None = None  # None for a loose file, whose name is known only once it is open
    turn: int = 1  # For a sidecar: the orientation from which its picture was turned upright.


class Decrypted(NamedTuple):
    name: str  # below the output folder
    scheme: str
    psnr: float | None
    quality: int  # BEST_QUALITY if nothing is lost
    turn: int  # the orientation from which the picture was turned upright; 1 if it wasn't
    sha256: bytes = b""
    stamp: Stamp = Stamp()


class InTheWayError(ExistsError):
    """Another file has an output's name."""


@dataclass(frozen=True)
class Decrypt:
    models: ModelCache
    folder: Place | None = None  # OUT, when it is one
    format: str | None = None
    preview: Target | bool = False
    salvage: bool = False
    force: bool = False
    no_location: bool = False

    def __call__(self, task: Decryption, threads: int) -> Outcome[Decrypted]:
        if task.listed is None:
            return self._decrypt(task, task.source, None, threads)
        file = task.listed.entry.file
        if not task.listed.twins:
            return self._decrypt(task, task.source, file, threads)
        try:
            return replace(self, salvage=False)._decrypt(task, task.source, file, threads)
        except (DamagedError, MissingError) as error:
            fault = str(error)
        for twin in task.listed.twins:
            try:
                outcome = replace(self, salvage=False)._decrypt(
                    task, task.listed.store.child(twin.stored), twin, threads
                )
            except (DamagedError, MissingError):
                continue
            return replace(outcome, notices=(f"came from another copy in the store, since {fault}", *outcome.notices))
        return self._decrypt(task, task.source, file, threads)

    def _decrypt(self, task: Decryption, place: Place, file: File | None, threads: int) -> Outcome[Decrypted]:
        opener = self.models.opener(place, threads)
        with confirmed(place, file, self.models.key, content_only=True) as (stored, _):
            opened = opener.salvage(stored) if self.salvage else opener.open(stored, preview=self.preview)
            if opened.index.header.holds_model:
                return Outcome(task, notices=("is a model, and stays sealed",), skipped=True)
            path = task.name if task.listed else names.source_name(task.name, opened.content.preamble.name)
            asked = self.format or self._format_by_name(task, path, opened)
            result = self._restored(task, stored, file, opened, asked)
            name = self._name_for(task, path, result.format)
            output = self.folder.inside(name) if self.folder else task.destination
            facts = Decrypted(
                name=name,
                scheme=opened.index.header.scheme,
                psnr=psnr_of(opened.index.promise),
                quality=BEST_QUALITY if opened.index.whole else min(quality_of(opened), BEST_QUALITY - 1),
                turn=_turn_of(opened, result),
            )
            hashed = hashlib.sha256()
            try:
                size = self._write(_hashing(result.pieces, hashed), output, opened, task)
            except ExistsError as error:
                return Outcome(task, error=InTheWayError(str(error), error.hint), written=output, known_as=path)
        stat = output.stat()
        notices = list(self._notices(opened, asked, result))
        if self.folder and self.folder.safe_name(path) != path:
            notices.append(f"written as {name}, since this system allows no file to have its own name")
        is_full_size = isinstance(self.preview, Target) and self.preview.fit and not opened.index.has_picture
        return Outcome(
            task,
            bytes_out=size or 0,
            notices=tuple(notices),
            common_notices=(_NOT_RESIZED,) if is_full_size else (),
            skipped=size is None,
            written=output,
            known_as=path,
            value=facts._replace(sha256=hashed.digest(), stamp=Stamp.of(stat) if stat else Stamp()),
        )

    def _restored(
        self, task: Decryption, stored: OpenFile, file: File | None, opened: Opened, format: str | None
    ) -> Restored:
        result = restored(opened, self._subject(task, file, opened), format=format, no_location=self.no_location)
        if task.turn != 1:
            turned = imagefiles.upright_sidecar(b"".join(result.pieces), task.turn)
            return result._replace(pieces=[imagefiles.without_location(turned) if self.no_location else turned])
        if self.no_location and not opened.index.has_picture:  # A video is cleaned as it is written.
            from blindpress.imagefiles.location import pieces_without_location

            source = io.BufferedReader(Plaintext(stored, opened.index, self.models.key))
            return result._replace(pieces=pieces_without_location(source))
        return result

    def _subject(self, task: Decryption, file: File | None, opened: Opened) -> MarkerSubject:
        header = opened.index.header
        sealed = opened.content.preamble.identity
        if task.listed and file:
            return MarkerSubject(key=task.listed.archive or self.models.key.secret, file=file.id)
        if sealed and OWNER_SLOT in slot_types(header):
            identity = Identity.parse(sealed)
            return MarkerSubject(key=identity.archive, file=identity.file)
        return MarkerSubject(key=self.models.key.secret, file=pin_of(header))

    def _format_by_name(self, task: Task, path: str, opened: Opened) -> str | None:
        """What OUT's extension asks for. A whole file's own asks for nothing: many a WebP is called `.jpg`."""
        extension = names.extension_of(task.destination.name)
        if self.folder or (opened.index.whole and extension == names.extension_of(path)):
            return None
        return imagefiles.format_named(extension)

    def _name_for(self, task: Decryption, path: str, format: str | None) -> str:
        """Another file has the better claim to its own name than this one has to that name with an extension added."""
        name = name_for(path, format)
        if self.folder is None:
            return name
        if name != path and task.listed and names.extension_of(name) in task.listed.taken:
            name = names.conflict_name(name, task.listed.entry.file.id)
        elif name != path and not task.listed:
            sibling = task.source.parent.child(names.stored_name(posixpath.basename(name)))
            if sibling.exists():
                raise taken_by(name, self.folder.inside(name))
        return self.folder.safe_name(name)

    def _write(self, pieces: Iterable[Buffer], place: Place, opened: Opened, task: Decryption) -> int | None:
        """The bytes written; None if an earlier run left just these."""
        was_restored = bool(task.listed and task.listed.entry.file.restored_from)  # and then stored in its own right
        is_lossy = bool(opened.fit) or not opened.index.whole or task.turn != 1 or was_restored
        overwrite = self.force and not is_lossy and refuse_key_or_model(place)
        if (self.folder or self.force) and not overwrite and place.exists():
            with place.open() as earlier:
                if same_bytes(pieces, earlier):
                    return None
            if is_lossy:  # What is there may be its original.
                why = f"{place} already exists, and a shrunk picture replaces nothing"
                raise ExistsError(why, "choose another output, or move that file away")
            raise place.failure("write", FileExistsError())
        preamble = opened.content.preamble
        modified = task.listed.entry.version.modified if task.listed else preamble.time
        with place.create(overwrite=overwrite, private=True, modified_ns=modified, size=preamble.size or 0) as out:
            return sum(map(out.write, pieces))

    def _notices(self, opened: Opened, asked: str | None, result: Restored) -> Iterator[str]:
        index = opened.index
        if self.salvage and not index.whole:
            yield f"salvaged at {summary(index)}"
        elif not index.whole and not opened.fit:  # A layer's quality is that of the full picture.
            yield f"previewed at {summary(index)}" if self.preview else f"was shrunk, to {summary(index)}"
        if result.lost:
            yield f"comes back without its {' and its '.join(result.lost)}"
        if asked and not index.has_picture:
            yield "was stored verbatim, so it keeps its own format"
        if result.format and not (asked or self.folder):
            yield f"written as {result.format}"


def taken_by(rival: str, place: Place) -> ExistsError:
    return ExistsError(f"{rival} decrypts to {place} too", "decrypt this file alone, to another name or folder")


def _hashing(pieces: Iterable[Buffer], hashed: "hashlib._Hash") -> Iterator[Buffer]:
    for piece in pieces:
        hashed.update(piece)
        yield piece


def _turn_of(opened: Opened, result: Restored) -> int:
    """A picture that is written from its samples comes out upright."""
    is_own_file = opened.index.whole and result.format is None and not opened.fit
    metadata = opened.content.preamble.metadata
    if is_own_file or not metadata:
        return 1
    return imagefiles.stored_orientation(metadata, opened.index.header.shape.dimensions)
