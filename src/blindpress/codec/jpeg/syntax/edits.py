"""Small changes to a file's bytes, which can be undone."""

from collections.abc import Iterable
from typing import NamedTuple

from blindpress.codec.jpeg.syntax.frame import require
from blindpress.format.wire import Buffer, Reader, counted, varint

MOST_EDITS = 1 << 20


class Edit(NamedTuple):
    """Puts `new` in place of the bytes from `start` to `end`. In a list, edits are in order and don't overlap."""

    start: int
    end: int
    new: bytes = b""


def edited(data: Buffer, edits: Iterable[Edit]) -> bytes:
    view, pieces, done = memoryview(data), list[Buffer](), 0
    for start, end, new in edits:
        require(done <= start <= end <= len(data), "an edit is out of place")
        pieces += [view[done:start], new]
        done = end
    return b"".join([*pieces, view[done:]])


def undoing(data: bytes, edits: Iterable[Edit]) -> list[Edit]:
    """The edits that give `data` back from `edited(data, edits)`."""
    undo, shift = [], 0
    for start, end, new in edits:
        undo.append(Edit(start + shift, start + shift + len(new), data[start:end]))
        shift += len(new) - (end - start)
    return undo


def growth(edits: Iterable[Edit]) -> int:
    return sum(len(new) - (end - start) for start, end, new in edits)


def write_edits(edits: list[Edit]) -> bytes:
    fields, done = [varint(len(edits))], 0
    for start, end, new in edits:
        fields += [varint(start - done), varint(end - start), counted(new)]
        done = end
    return b"".join(fields)


def read_edits(reader: Reader) -> list[Edit]:
    count, edits, end = reader.varint(), [], 0
    require(count <= MOST_EDITS, "it has too many edits")
    for _ in range(count):
        start = end + reader.varint()
        end = start + reader.varint()
        edits.append(Edit(start, end, bytes(reader.counted())))
    return edits
