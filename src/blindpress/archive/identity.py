"""What a file seals of its place in an archive, so that it stands alone. Frozen: see docs/format/archive.md."""

import hmac
from collections.abc import Iterable
from typing import NamedTuple, Self

from blindpress.crypto.archive_keys import FINGERPRINT_BYTES, fingerprint, mac
from blindpress.crypto.keys import Key, Recipient
from blindpress.crypto.sealing import Readers
from blindpress.format.header import OWNER_SLOT, Header
from blindpress.format.wire import Buffer, Reader, counted, varint

ID_BYTES = 12  # of an archive's id, a file's id and a pin
DIGEST_BYTES = 16
NOTHING = bytes(ID_BYTES)
_PROOF_BYTES = 16


class Identity(NamedTuple):
    archive: bytes
    file: bytes
    made: int  # ns since 1970; 0 if unknown
    digest: bytes  # of the source; empty if unknown. A writer with no secret key gives its SHA-256
    readers: frozenset[bytes] = frozenset()  # the recipients' fingerprints
    follows: bytes | None = None  # the id of the file that it replaces, or NOTHING. Release 0.2.0 didn't say.
    proof: bytes = b""

    def sealed(self, path: bytes, readers: Readers) -> bytes:
        """As a file with this path and these readers holds it."""
        fields = self._replace(readers=fingerprints_of(readers.recipients))._fields_to_bytes()
        if readers.owner and readers.recipients:
            return fields + _proof(readers.owner, path, fields)
        return fields

    @classmethod
    def parse(cls, data: bytes) -> Self:
        reader = Reader(data)
        return cls(  # The arguments are read in this order.
            archive=bytes(reader.take(ID_BYTES)),
            file=bytes(reader.take(ID_BYTES)),
            made=reader.varint(),
            digest=bytes(reader.counted()),
            readers=fingerprints_in(reader.counted()),
            follows=None if reader.remaining in (0, _PROOF_BYTES) else bytes(reader.take(ID_BYTES)),
            proof=bytes(reader.rest()),
        )

    def is_proven(self, key: Key, path: bytes) -> bool:
        fields = self._fields_to_bytes()
        return any(hmac.compare_digest(self.proof, _proof(each, path, fields)) for each in (key, *key.others))

    def _fields_to_bytes(self) -> bytes:
        readers = b"".join(sorted(self.readers))
        fields = self.archive + self.file + varint(self.made) + counted(self.digest) + counted(readers)
        return fields + (self.follows or b"")


def fingerprints_in(data: Buffer) -> frozenset[bytes]:
    return frozenset(bytes(data[at : at + FINGERPRINT_BYTES]) for at in range(0, len(data), FINGERPRINT_BYTES))


def fingerprints_of(recipients: Iterable[Recipient]) -> frozenset[bytes]:
    return frozenset(map(fingerprint, recipients))


def pin_of(header: Header) -> bytes:
    """A hash of the header. Every seal covers that, so only a reader of the file can make another with this pin."""
    return mac(b"", b"pin", header.to_bytes(), ID_BYTES)


def digest_of(archive: bytes, sha256: bytes) -> bytes:
    return mac(archive, b"digest", sha256, DIGEST_BYTES)


def slot_types(header: Header) -> bytes:
    return bytes(slot[0] for slot in header.slots)


def is_owners_alone(header: Header) -> bool:
    """Nobody without the secret key can make such a file that opens."""
    return slot_types(header) == bytes([OWNER_SLOT])


def _proof(key: Key, path: bytes, fields: bytes) -> bytes:
    return mac(key.secret, b"proof", path + b"\0" + fields, _PROOF_BYTES)
