"""Checking an encrypted file and getting at what it holds."""

from __future__ import annotations

import contextlib
import io
import os
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, BinaryIO

from blindpress.codec.view import ALL, View
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import seal_of
from blindpress.errors import DamagedError, TargetError
from blindpress.format.container import Index, shrunk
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
        if not index.spans(kept)[0].stop <= size <= index.size:
            index.check_size(size)
        if not preview:
            check_floor(index)
        return self.recover(file, index, kept, view)

    def salvage(self, file: BinaryIO) -> Opened:
        """From as many leading layers as are present and intact; or from kept bytes, which need only the thumbnail."""
        size, index = file.seek(0, os.SEEK_END), Index.read(file)
        if (verbatim := index.as_verbatim()) != index and index.size <= size:
            with contextlib.suppress(DamagedError):
                file.seek(0)
                return self.recover(io.BytesIO(shrunk(file.read(index.size), index, verbatim)), verbatim, verbatim)
        for count in range(_layers_within(index, size), 0, -1):
            with contextlib.suppress(DamagedError):
                return self.recover(file, index, index.keeping(count))
        raise DamagedError("no layer is intact")

    def recover(self, file: BinaryIO, index: Index, kept: Index, view: View = ALL) -> Opened:
        """From the first layers of the file that has this index."""
        header = index.header
        seal = seal_of(header, self.key)
        if not index.has_picture:
            return Opened(index, stored.recover(file, index, seal))
        threads = reserve(bytes_to_code(kept), self.threads)
        layers = read_layers(file, index, len(kept.grades))

        def model() -> Model:
            return model_with_id(header.model_id, self.find_model)

        return Opened(kept, scheme_named(header.scheme).recover(kept, layers, seal, model, view, threads), view.side)


def check_floor(index: Index) -> None:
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
