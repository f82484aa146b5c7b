"""The default scheme: the owner codes the image, cuts the stream into layers, and seals each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from blindpress.codec.view import View
from blindpress.crypto.sealing import Readers, Seal, new_seal, sealed_length
from blindpress.errors import DamagedError
from blindpress.format import attachments, marks
from blindpress.format.container import ATTACHMENTS_LAYER, Index, join
from blindpress.format.header import Header
from blindpress.format.marks import WHOLE_GRADE
from blindpress.format.wire import Buffer, Reader
from blindpress.owner import sources
from blindpress.owner.preamble import Kind, Preamble, Relabel, relabelled
from blindpress.owner.sources.source import Content, Reading, Source

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model


def protect(source: Source, model: Model, header: Header, readers: Readers, threads: int) -> bytes:
    attached = source.picture.attachments
    if source.original and attached:
        source = replace(source, original=attachments.cut_out(source.original, attached))
    stream = sources.code(source, model, threads)
    edges = [0, *stream.points, len(stream.data)]
    grades = (*stream.grades, WHOLE_GRADE)
    first, *later = (memoryview(stream.data)[start:end] for start, end in pairwise(edges))
    header = replace(header, estimates=grades[0].quality is not None, kept=stream.kept)
    block = attachments.to_bytes(attached)
    header, seal = new_seal(replace(header, attachments=sealed_length(len(block)) if block else 0), readers)
    layers = _seal(Index(header, grades, ()), [stream.start + first, *later], seal)
    return join(header, grades, layers, attachments=seal.seal(block, ATTACHMENTS_LAYER, WHOLE_GRADE) if block else b"")


def recover(
    index: Index, layers: Sequence[Buffer], seal: Seal, model: Callable[[], Model], view: View, threads: int
) -> Content:
    contents = _open(index, layers, seal)
    for layer in _labelled(index):
        reader = Reader(contents[layer])
        found, contents[layer] = Preamble.read(reader, index.header.version), reader.rest()
    if index.header.version > 1 and (found.kind == Kind.KEPT_BYTES) != bool(index.header.kept):
        raise DamagedError("the header is wrong about which layers can be dropped with no loss")
    view = view._replace(leeway=marks.leeway(index.marks[-1], index.promise, found.peak))
    kind, reading = sources.kind_named(found.kind), Reading(index.header, found, model, view, threads)
    return kind.restore(contents, reading) if index.whole else Content(found, kind.draw(b"".join(contents), reading))


def preamble(index: Index, first_layer: Buffer, seal: Seal) -> Preamble:
    reader = Reader(_open(index, [first_layer], seal)[0])
    found = Preamble.read(reader, index.header.version)
    return sources.completed(found, reader.rest()) if index.grades[0] == WHOLE_GRADE else found


def reseal(index: Index, layers: Sequence[Buffer], old: Seal, new: Seal, relabel: Relabel) -> list[Buffer]:
    contents = _open(index, layers, old)
    for layer in _labelled(index):
        contents[layer] = relabelled(contents[layer], index.header.version, relabel)
    return _seal(index, contents, new)


def _labelled(index: Index) -> list[int]:
    """The layers that start with a preamble: the first, and one that may become the first."""
    alone = index.whole and index.header.kept and not index.header.kept.thumbnail
    return sorted({0, len(index.grades) - 1 if alone else 0})


def _seal(index: Index, contents: Sequence[Buffer], seal: Seal) -> list[Buffer]:
    return [seal.seal(content, index.seal_number(n), index.grades[n]) for n, content in enumerate(contents)]


def _open(index: Index, layers: Sequence[Buffer], seal: Seal) -> list[Buffer]:
    return [seal.open(sealed, index.seal_number(n), index.grades[n]) for n, sealed in enumerate(layers)]
