"""Sealing a file again for other readers, without recoding it."""

import io
from collections.abc import Iterable
from typing import BinaryIO

from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers, new_seal, seal_of
from blindpress.format.container import Index, join
from blindpress.format.wire import Buffer, view_of
from blindpress.owner import stored
from blindpress.owner.opening import read_layers
from blindpress.owner.schemes import scheme_named


def rekey(blob: Buffer, key: Key, new_key: Key | None, *, recipients: Iterable[Recipient | str] = ()) -> bytes:
    """Open a file or a model with `key`, and seal it for `new_key` and `recipients` alone."""
    return b"".join(rekey_file(io.BytesIO(view_of(blob)), key, Readers.of(new_key, recipients)))


def rekey_file(file: BinaryIO, key: Key, readers: Readers) -> Iterable[bytes]:
    """The new file in pieces, read while `file` is open. It has a new file key, so no nonce is used twice."""
    index = Index.of(file)
    old = seal_of(index.header, key)
    if not index.header.shape.pixels:
        return stored.reseal(file, index, old, readers)
    header, new = new_seal(index.header, readers)
    layers = scheme_named(header.scheme).reseal(index, read_layers(file, index, len(index.marks)), old, new)
    return [join(header, index.marks, layers)]
