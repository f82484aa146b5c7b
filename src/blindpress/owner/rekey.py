"""Sealing a file again for other readers, without recoding it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import STORED_SEGMENT_BYTES, Readers, new_seal, seal_of
from blindpress.errors import TargetError
from blindpress.format.container import Index, join
from blindpress.format.floors import Floor
from blindpress.format.marks import WHOLE_GRADE
from blindpress.owner import stored
from blindpress.owner.opening import read_layers, resealed_attachments
from blindpress.owner.preamble import Relabel
from blindpress.owner.schemes import scheme_named
from blindpress.provider.info import summary
from blindpress.provider.inputs import Input, reading


def rekey(blob: Input, key: Key, new_key: Key | None, *, recipients: Iterable[Recipient | str] = ()) -> bytes:
    """Open a file or a model with `key`, and seal it for `new_key` and `recipients` alone."""
    with reading(blob) as file:
        return b"".join(rekey_file(file, key, Readers.of(new_key, recipients)))


def rekey_file(
    file: BinaryIO, key: Key, readers: Readers | None, floor: Floor | None = None, relabel: Relabel | None = None
) -> Iterable[bytes]:
    """The new file in pieces, read while `file` is open. With new `readers`, it has a new file key.

    With None, it keeps its key slots, and so whoever they are for. It can then have no other label: a new floor
    changes the layers' key, but the same key would be used with the same nonces for other content.
    """
    if readers is None and relabel is not None:
        raise ValueError("a file that keeps its key slots keeps its label")
    relabel = relabel or (lambda same: same)
    index = Index.of(file)
    old = seal_of(index.header, key)
    if not index.has_picture:
        return stored.reseal(file, index, old, readers, relabel) if readers else _as_it_is(file, key)
    header = index.header
    if floor is not None:
        if not floor.layers(index.grades):
            raise TargetError(f"it was shrunk to {summary(index)}, below the floor {floor}", "choose a lower floor")
        header = replace(header, floor=floor.in_format(header.version))
    if readers is None:
        new = seal_of(header, key)
    else:
        header, new = new_seal(header, readers)
    layers = scheme_named(header.scheme).reseal(index, read_layers(file, index, len(index.marks)), old, new, relabel)
    return [join(header, index.grades, layers, index.filtered, resealed_attachments(file, index, old, new))]


def _as_it_is(file: BinaryIO, key: Key) -> Iterator[bytes]:
    """A file with no picture has no floor to change. Each segment is authenticated before it is passed on."""
    index = Index.read(file)
    seal = seal_of(index.header, key)
    yield index.to_bytes()
    segments = -(-index.lengths[0] // STORED_SEGMENT_BYTES)
    for number in range(segments):
        segment = file.read(STORED_SEGMENT_BYTES)
        seal.open_segment(segment, 0, WHOLE_GRADE, number=number, last=number == segments - 1)
        yield segment
