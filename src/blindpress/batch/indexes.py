"""Reading no more of a stored file than is needed."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from blindpress.batch.place import Place
from blindpress.batch.streams import CHUNK_BYTES
from blindpress.errors import DamagedError
from blindpress.format.container import INDEX_BYTES, Index
from blindpress.format.wire import Buffer


def index_at(place: Place, size: int) -> Index:
    """From one ranged read of a file whose size a listing gave."""
    index = Index.parse(place.read(0, INDEX_BYTES))
    index.check_size(size)
    return index


def span(file: BinaryIO, start: int, length: int, most: int = CHUNK_BYTES) -> Iterator[bytes]:
    """These bytes of `file`, in pieces of up to `most` bytes."""
    file.seek(start)
    while length:
        if not (piece := file.read(min(length, most))):
            raise DamagedError("the file was cut short while it was read", "run this again")
        length -= len(piece)
        yield piece


def smaller_form(file: BinaryIO, index: Index, smaller: Index) -> Iterator[bytes]:
    """The file with fewer layers, in pieces. The other layers are never read."""
    yield smaller.to_bytes()
    for part in index.spans(smaller):
        yield from span(file, part.start, len(part))


def same_bytes(pieces: Iterable[Buffer], file: BinaryIO) -> bool:
    """Whether the rest of `file` is just these."""
    return all(file.read(len(piece)) == piece for piece in pieces) and not file.read(1)
