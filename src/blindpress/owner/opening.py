"""Checking an encrypted file and getting at what it holds."""

from __future__ import annotations

import contextlib
import io
import os
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, BinaryIO

from blindpress.codec.view import ALL, View
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Seal, seal_of
from blindpress.errors import DamagedError, TargetError, WrongKeyError
from blindpress.format import attachments
from blindpress.format.container import ATTACHMENTS_LAYER, Index, shrunk
from blindpress.format.marks import WHOLE, WHOLE_GRADE, Grade
from blindpress.format.wire import Reader
from blindpress.memory import reserve
from blindpress.owner import stored
from blindpress.owner.models import ModelFinder, model_with_id
from blindpress.owner.preamble import Preamble
from blindpress.owner.schemes import scheme_named
from blindpress.owner.sources.source import Content
from blindpress.provider.info import bytes_to_code, summary
from blindpress.provider.target import Target

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model


@dataclass(frozen=True)
class Opened:
    index: Index  # of the layers that were used
    content: Content
    fit: int | None = None  # the longer side that was asked for. The samples may be larger, but need not be full size


@dataclass(frozen=True)
class Opener:
    """Opens seekable files with one key."""

    key: Key
    find_model: ModelFinder
    threads: int = 1

    def open(self, file: BinaryIO, *, preview: Target | bool = False, view: View = ALL) -> Opened:
        """A `preview` ignores the floor. If it is a target, only the layers that meet it are read, or need be there."""
        size, index = file.seek(0, os.SEEK_END), Index.read(file)
        kept = index
        if isinstance(preview, Target) and (index.has_picture or preview.max_bytes):
            if index.needs_coding and not (preview.fit or preview.met_by(index)):
                raise TargetError("a scrambled file has no preview until it is coded", "run compress on it first")
            kept, view = preview.meet(index, preview=True), view._replace(side=preview.fit)
            if (budget := preview.budget(index.header.shape)) and budget <= size < index.spans(kept)[0].stop:
                kept = index.keeping(max(_layers_within(index, size), 1))  # The table is longer than a shrunk file's.
        if preview and size < index.size:
            kept = kept.for_preview()
        if not index.spans(kept)[-1].stop <= size <= index.size:
            index.check_size(size)
        if not preview:
            check_floor(index)
        return self._recover(file, index, kept, view)

    def salvage(self, file: BinaryIO) -> Opened:
        """From as many leading layers as are present and intact; or from kept bytes, which need only the thumbnail."""
        size, index = file.seek(0, os.SEEK_END), Index.read(file)
        usable = index if self._has_sound_attachments(file, index, size) else index.for_preview()
        verbatim = usable.as_verbatim()
        if verbatim != usable and index.layers_end + usable.attached <= size:
            with contextlib.suppress(DamagedError):
                file.seek(0)
                return self._recover(io.BytesIO(shrunk(file.read(index.size), index, verbatim)), verbatim, verbatim)
        for count in range(_layers_within(index, size), 0, -1):
            with contextlib.suppress(DamagedError):
                return self._recover(file, index, usable.keeping(count))
        raise DamagedError("no layer is intact")

    def recover(self, file: BinaryIO, index: Index, kept: Index, view: View = ALL) -> Opened:
        """A preview, from the first layers of the file that has this index."""
        return self._recover(file, index, kept.for_preview(), view)

    def _recover(self, file: BinaryIO, index: Index, kept: Index, view: View = ALL) -> Opened:
        header = index.header
        seal = seal_of(header, self.key)
        if not index.has_picture:
            return Opened(index, stored.recover(file, index, seal))
        threads = reserve(bytes_to_code(kept), self.threads)
        layers = read_layers(file, index, len(kept.grades))

        def model() -> Model:
            return model_with_id(header.model_id, self.find_model)

        content = scheme_named(header.scheme).recover(kept, layers, seal, model, view, threads)
        if kept.attached:
            content = _with_attachments(content, _open_attachments(file, index, seal))
        if kept.detached and kept.whole:
            return _as_shrunk(Opened(kept, content, view.side))
        return Opened(kept, content, view.side)

    def _has_sound_attachments(self, file: BinaryIO, index: Index, size: int) -> bool:
        if not index.attached or size < index.size:
            return False
        try:
            _open_attachments(file, index, seal_of(index.header, self.key))
        except (DamagedError, WrongKeyError):  # With no other tag to go by, damage looks like a wrong key.
            return False
        return True


def resealed_attachments(file: BinaryIO, index: Index, old: Seal, new: Seal) -> bytes:
    """Empty if the file has none."""
    if index.detached:
        check_floor(index)
    return new.seal(_open_attachments(file, index, old), ATTACHMENTS_LAYER, WHOLE_GRADE) if index.attached else b""


def _open_attachments(file: BinaryIO, index: Index, seal: Seal) -> bytes:
    """Their content, from a file whose size has been checked."""
    file.seek(index.layers_end)
    return seal.open(file.read(index.attached), ATTACHMENTS_LAYER, WHOLE_GRADE)


def _with_attachments(content: Content, block: bytes) -> Content:
    attached = attachments.parse(block, content.preamble.size or 0)
    original = None if content.original is None else [attachments.put_back(b"".join(content.original), attached)]
    return replace(content, original=original, attachments=attached)


def _as_shrunk(opened: Opened) -> Opened:
    """Without its attachments, a whole file gives the source's picture but not the source, and must not pass for it."""
    from blindpress import imagefiles

    index = replace(opened.index, grades=(*opened.index.grades[:-1], Grade(WHOLE - 1)))
    content = opened.content
    if content.samples is not None:
        return replace(opened, index=index, content=replace(content, original=None))
    picture = imagefiles.read(b"".join(content.original or ()))
    if picture.samples.shape != index.header.shape.dimensions:
        raise DamagedError("the header is wrong about the picture's size")
    preamble = replace(content.preamble, metadata=content.preamble.metadata or picture.metadata)
    return replace(opened, index=index, content=Content(preamble, picture.samples))


def check_floor(index: Index) -> None:
    """That a provider has dropped nothing that it had to keep."""
    if index.detached:
        raise DamagedError(
            "the file's gain map or video was dropped",
            "restore it from another copy; if it is a preview that you asked for, decrypt it with --preview",
        )
    if not index.header.floor.layers(index.grades):
        raise DamagedError(
            f"the file was cut to {summary(index)}, below its floor ({index.header.floor})",
            "restore it from another copy; if it is a preview that you asked for, decrypt it with --preview",
        )


def _layers_within(index: Index, size: int) -> int:
    return sum(index.offset + end <= size for end in accumulate(index.lengths))


def read_layers(file: BinaryIO, index: Index, count: int) -> list[memoryview]:
    if _layers_within(index, size := file.seek(0, os.SEEK_END)) < count:  # A read allocates all that it asks for.
        index.check_size(size)
    file.seek(0)  # All of a BytesIO is read with no copy.
    reader = Reader(file.read(index.offset + sum(index.lengths[:count])))
    reader.take(index.offset)
    return [reader.take(length) for length in index.lengths[:count]]


def read_preamble(file: BinaryIO, key: Key, index: Index | None = None) -> Preamble:
    """From the first layer alone. Unless its `index` is given, the file must have all of its layers."""
    index = index or Index.of(file)
    seal = seal_of(index.header, key)
    if not index.has_picture:
        return stored.recover(file, index, seal).preamble
    (first,) = read_layers(file, index, 1)
    return scheme_named(index.header.scheme).preamble(index, first, seal)
