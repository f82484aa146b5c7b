"""The default scheme: the owner codes the image, and seals each layer."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from blindpress.crypto.sealing import Seal
from blindpress.errors import ImageError
from blindpress.format import ladder
from blindpress.format.container import Index
from blindpress.format.marks import WHOLE, marks_for
from blindpress.format.wire import Buffer, Reader
from blindpress.owner import original
from blindpress.owner.preamble import Ending, Preamble, Relabel, relabelled
from blindpress.owner.schemes.scheme import Content, Source

if TYPE_CHECKING:
    from blindpress.codec.models.model import Model


@dataclass(frozen=True)
class _Layered:
    """A stream with the error at each of its cuts. What follows the last of them is the whole layer."""

    ending: Ending
    stream: bytes
    errors: list[float]
    head: bytes = b""  # what the first layer holds besides its share of the stream


def protect(source: Source, model: Model, seal: Seal, threads: int) -> tuple[list[int], list[bytes]]:
    coded = _repack_jpeg(source, threads) or _code(source, model, threads)
    marks = [*marks_for(coded.errors, source.picture.peak), WHOLE]
    edges = [0, *ladder.truncation_points(source.picture.samples[..., 0].size)[: len(coded.errors)], len(coded.stream)]
    contents: list[Buffer] = [memoryview(coded.stream)[start:end] for start, end in pairwise(edges)]
    found = replace(source.preamble, ending=coded.ending)
    if not coded.errors and coded.ending in (Ending.BYTES, Ending.DEFLATED):
        found = replace(found, metadata=b"")  # The source's bytes hold it, and can never be dropped.
    contents[0] = found.to_bytes() + coded.head + contents[0]
    return marks, [seal.seal(content, layer, marks[layer]) for layer, content in enumerate(contents)]


def recover(
    index: Index, layers: Sequence[Buffer], seal: Seal, model: Callable[[], Model], threads: int, glimpse: bool
) -> Content:
    first, *later = _open(index, layers, seal)
    reader = Reader(first)
    found = Preamble.read(reader)
    contents: list[Buffer] = [reader.rest(), *later]
    if found.ending == Ending.JPEG:
        return _recover_jpeg(index, found, b"".join(contents), threads, glimpse)
    if index.whole and found.ending != Ending.SAMPLES:
        return Content(found, original=original.unpack(found, contents[-1:]))
    from blindpress.codec.stages import chain  # The source's bytes need no coder.

    samples = chain.decode(
        b"".join(contents), index.header.shape, model(), whole=index.whole, threads=threads, glimpse=glimpse
    )
    return Content(found, samples)


def preamble(index: Index, first_layer: Buffer, seal: Seal) -> Preamble:
    return Preamble.read(Reader(seal.open(first_layer, 0, index.marks[0])))


def reseal(index: Index, layers: Sequence[Buffer], old: Seal, new: Seal, relabel: Relabel) -> list[Buffer]:
    first, *later = _open(index, layers, old)
    contents = [relabelled(first, relabel), *later]
    return [new.seal(content, layer, index.marks[layer]) for layer, content in enumerate(contents)]


def _open(index: Index, layers: Sequence[Buffer], seal: Seal) -> list[bytes]:
    return [seal.open(sealed, layer, index.marks[layer]) for layer, sealed in enumerate(layers)]


def _repack_jpeg(source: Source, threads: int) -> _Layered | None:
    """A JPEG's own coefficients, if its bytes come back from them."""
    from blindpress import imagefiles

    if source.original is None or imagefiles.source_format(source.picture.metadata) != "jpeg":
        return None
    from blindpress.codec.jpeg import stream

    known = imagefiles.plain_metadata(source.picture.metadata)
    try:
        layouts, coded = stream.encode(source.original, source.picture.samples, known, threads)
    except ImageError:
        return None
    return _Layered(Ending.JPEG, coded.stream, coded.errors, layouts)


def _recover_jpeg(index: Index, found: Preamble, coded: bytes, threads: int, glimpse: bool) -> Content:
    from blindpress import imagefiles
    from blindpress.codec.jpeg import stream

    if not index.whole:
        return Content(found, stream.decode(coded, index.header.shape, threads, glimpse))
    known = imagefiles.plain_metadata(found.metadata)
    return Content(found, original=[stream.rebuild(coded, index.header.shape, known, found.size or 0, threads)])


def _code(source: Source, model: Model, threads: int) -> _Layered:
    """End with the exact samples or with the source's bytes, whichever is allowed and makes the smaller file."""
    from blindpress.codec.stages import chain

    samples, peak = source.picture.samples, source.picture.peak
    if not source.keep_bytes:
        coded = chain.encode(samples, model, peak, threads=threads)
        exact = _Layered(Ending.SAMPLES, coded.stream, coded.errors)
        if source.original is None or len(exact.stream) <= len(source.original) <= 2 * len(exact.stream):
            return exact  # Layers and the source's bytes would be smaller only if deflate halved a compressed file.
    assert source.original is not None
    ending, packed = original.pack(source.original)
    cuts = _cuts_before(packed, source)
    if source.keep_bytes:
        if not cuts:
            return _Layered(ending, packed, [])
        coded = chain.encode(samples, model, peak, limit=cuts[-1], threads=threads)
    cuts = cuts[: len(coded.errors)]
    kept = _Layered(ending, coded.stream[: max(cuts, default=0)] + packed, coded.errors[: len(cuts)])
    return kept if source.keep_bytes or len(kept.stream) < len(exact.stream) else exact


def _cuts_before(packed: bytes, source: Source) -> tuple[int, ...]:
    """The layers that come before the source's bytes add at most half as many again, with their tags and metadata."""
    pixels = source.picture.samples[..., 0].size
    room = len(packed) // 2 - len(source.picture.metadata)
    return ladder.truncation_points(pixels)[: bisect_right(ladder.truncation_points(pixels, overhead=0), room)]
