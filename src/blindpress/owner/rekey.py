"""Sealing a file again for other readers, without recoding it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import BinaryIO

from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers, new_seal, seal_of
from blindpress.errors import TargetError
from blindpress.format.container import Index, join
from blindpress.format.floors import Floor
from blindpress.format.wire import Buffer, file_of
from blindpress.owner import stored
from blindpress.owner.opening import read_layers
from blindpress.owner.preamble import Relabel
from blindpress.owner.schemes import scheme_named
from blindpress.provider.info import summary


def rekey(blob: Buffer, key: Key, new_key: Key | None, *, recipients: Iterable[Recipient | str] = ()) -> bytes:
    """Open a file or a model with `key`, and seal it for `new_key` and `recipients` alone."""
    return b"".join(rekey_file(file_of(blob), key, Readers.of(new_key, recipients)))


def rekey_file(
    file: BinaryIO, key: Key, readers: Readers, floor: Floor | None = None, relabel: Relabel = lambda same: same
) -> Iterable[bytes]:
    """The new file in pieces, read while `file` is open. It has a new file key, so no nonce is used twice."""
    index = Index.of(file)
    old = seal_of(index.header, key)
    if not index.has_picture:
        return stored.reseal(file, index, old, readers, relabel)
    if floor is not None and not floor.layers(index.grades):
        raise TargetError(f"it was shrunk to {summary(index)}, below the floor {floor}", "choose a lower floor")
    header, new = new_seal(
        index.header if floor is None else replace(index.header, floor=floor.in_format(index.header.version)), readers
    )
    layers = scheme_named(header.scheme).reseal(index, read_layers(file, index, len(index.marks)), old, new, relabel)
    return [join(header, index.grades, layers, index.filtered)]
