"""Files that are stored verbatim: one sealed layer of any size, streamed in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import BinaryIO

from blindpress.crypto.sealing import SEGMENT_BYTES, STORED_SEGMENT_BYTES, Readers, Seal, new_seal, sealed_length
from blindpress.errors import DamagedError, Error
from blindpress.format.container import Index
from blindpress.format.floors import WHOLE_FLOOR
from blindpress.format.header import SEALED, Header
from blindpress.format.ladder import TAG_BYTES
from blindpress.format.marks import WHOLE_GRADE
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer, Reader
from blindpress.owner import original
from blindpress.owner.preamble import Kind, Preamble, Relabel, relabelled
from blindpress.owner.sources.source import Content


def store(file: BinaryIO, preamble: Preamble, readers: Readers, model_id: bytes = b"") -> Iterator[bytes]:
    """The encrypted file, in pieces. Its length comes first, so a source that deflates is read twice."""
    size = length = file.seek(0, 2)
    file.seek(max(size - original.CHUNK_BYTES, 0) // 2)
    if original.worth_deflating(file.read(original.CHUNK_BYTES)):
        length = min(size, sum(map(len, original.deflate(_chunks(file)))))
    start = replace(preamble, kind=Kind.KEPT_BYTES, deflated=length < size, size=size).to_bytes()
    body = original.deflate(_chunks(file)) if length < size else _chunks(file)
    header, seal = new_seal(Header(SEALED, Shape(), model_id, WHOLE_FLOOR), readers)
    yield Index(header, (WHOLE_GRADE,), (sealed_length(len(start) + length),)).to_bytes()
    yield from seal.seal_segments(_segments(chain([start], body), len(start) + length), 0, WHOLE_GRADE)
    if file.tell() != size:
        raise changed_while_read()


def recover(file: BinaryIO, index: Index, seal: Seal) -> Content:
    """Each segment is checked before it is given out, but the file is sound only once all have been read."""
    segments = _open(file, index, seal)
    reader = Reader(next(segments))
    preamble = Preamble.read(reader, index.header.version)
    if preamble.kind != Kind.KEPT_BYTES:
        raise DamagedError("the file has neither samples nor its source's bytes")
    return Content(preamble, original=original.unpack(preamble, chain([reader.rest()], segments)))


def reseal(file: BinaryIO, index: Index, old: Seal, readers: Readers, relabel: Relabel) -> Iterator[bytes]:
    (header, new), segments = new_seal(index.header, readers), _open(file, index, old)
    start = relabelled(first := next(segments), index.header.version, relabel)
    length = index.lengths[0] - TAG_BYTES * -(-index.lengths[0] // STORED_SEGMENT_BYTES) + len(start) - len(first)
    yield replace(index, header=header, lengths=(sealed_length(length),)).to_bytes()
    yield from new.seal_segments(_segments(chain([start], segments), length), 0, WHOLE_GRADE)


def _open(file: BinaryIO, index: Index, seal: Seal) -> Iterator[bytes]:
    return seal.open_segments(_chunks(file, index.offset, STORED_SEGMENT_BYTES), 0, WHOLE_GRADE)


def _chunks(file: BinaryIO, start: int = 0, size: int = original.CHUNK_BYTES) -> Iterator[bytes]:
    file.seek(start)
    yield from iter(partial(file.read, size), b"")


def _segments(chunks: Iterable[Buffer], length: int) -> Iterator[Buffer]:
    """`chunks` cut anew into segments. They must add up to `length`."""
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        if (length := length - len(chunk)) < 0:
            raise changed_while_read()
        while len(pending) > SEGMENT_BYTES:
            yield pending[:SEGMENT_BYTES]
            del pending[:SEGMENT_BYTES]
    if length:
        raise changed_while_read()
    yield pending


def changed_while_read() -> Error:
    return Error("the file changed while it was being read", "run again once nothing is writing to it")
