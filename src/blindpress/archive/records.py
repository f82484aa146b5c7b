"""A record of the catalogue, to and from its bytes. Frozen: see docs/format/archive.md."""

import io
from dataclasses import dataclass
from typing import Self

from blindpress.archive import packing
from blindpress.archive.facts import Facts
from blindpress.archive.identity import ID_BYTES
from blindpress.crypto.archive_keys import AUTHOR_BYTES, SIGNATURE_BYTES, author_of, is_signed, sign
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers, seal_of
from blindpress.errors import DamagedError, Error
from blindpress.format import limits
from blindpress.format.container import RECORD_ID, Index
from blindpress.format.wire import Buffer, Reader, counted, varint
from blindpress.owner import stored
from blindpress.owner.preamble import Preamble

RECORD_BYTES = 256 << 20

_PLAIN = 1
_SNAPSHOT = 2


class NewerRecordError(Error):
    """A later release wrote it. If its author is the owner, it is no damage, and can't be waived."""

    author = b""
    archive = b""


@dataclass(frozen=True, kw_only=True)
class Record:
    archive: bytes
    name: str
    time: int
    packed: Buffer  # its facts. Most records are read only to be checked or passed over, so these stay as bytes.
    steady_since: int = 0  # when the records' times last leapt ahead by years
    plain: bool = False
    snapshot: bool = False
    parents: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()
    recipients: tuple[Recipient, ...] = ()
    author: bytes = b""
    layout: int = packing.LAYOUT

    def facts(self) -> Facts:
        return packing.unpack(self.packed, self.layout)

    def signed(self, key: Key) -> bytes:
        flags = (_PLAIN if self.plain else 0) | (_SNAPSHOT if self.snapshot else 0)
        fields = [bytes([self.layout, flags]), self.archive, counted(self.name.encode()), varint(self.time)]
        if self.layout > 1:
            fields.append(varint(self.steady_since))
        fields.append(packing.pack_names(self.parents))
        fields.append(packing.pack_names(self.waived))
        fields.append(packing.pack_recipients(self.recipients))
        body = b"".join([*fields, self.packed])
        return author_of(key, self.archive) + sign(key, self.archive, body) + body

    @classmethod
    def parse(cls, content: Buffer) -> Self:
        """Its signature is checked. Whether its author may write this archive is for the caller to say."""
        reader = Reader(content)
        author = bytes(reader.take(AUTHOR_BYTES))
        signature = bytes(reader.take(SIGNATURE_BYTES))
        if not is_signed(author, signature, reader.data[reader.position :]):
            raise DamagedError("its signature is wrong")
        layout = reader.byte()
        flags = reader.byte()
        archive = bytes(reader.take(ID_BYTES))
        if not 1 <= layout <= packing.LAYOUT or flags > _PLAIN | _SNAPSHOT:
            error = NewerRecordError("it holds something that this version doesn't know", "upgrade blindpress")
            error.author = author
            error.archive = archive
            raise error
        return cls(  # The arguments are read in this order.
            name=bytes(reader.counted()).decode(errors="replace"),
            time=reader.varint(),
            steady_since=reader.varint() if layout > 1 else 0,
            parents=tuple(packing.unpack_names(reader)),
            waived=tuple(packing.unpack_names(reader)),
            recipients=packing.unpack_recipients(reader),
            packed=reader.rest(),
            archive=archive,
            plain=bool(flags & _PLAIN),
            snapshot=bool(flags & _SNAPSHOT),
            author=author,
            layout=layout,
        )


def seal(record: Record, signer: Key, owner: Key | None) -> bytes:
    """The stored file, which `owner` and the record's recipients can open."""
    content = record.signed(signer)
    limits.check("bytes of catalogue", len(content), RECORD_BYTES)
    readers = Readers(owner, record.recipients)
    return b"".join(stored.store(io.BytesIO(content), Preamble(), readers, RECORD_ID))


def unseal(blob: bytes, key: Key) -> Record:
    file = io.BytesIO(blob)
    index = Index.of(file)
    if not index.header.holds_model or index.header.model_id != RECORD_ID:
        raise DamagedError("it is not a record")
    content = stored.recover(file, index, seal_of(index.header, key))
    limits.check("bytes of catalogue", content.preamble.size or 0, RECORD_BYTES)
    return Record.parse(b"".join(content.original or ()))
