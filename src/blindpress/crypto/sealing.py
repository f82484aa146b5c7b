"""File keys, key slots, and the authenticated encryption of layers."""

import hmac
import logging
import secrets
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from blindpress.crypto.keys import Key, Recipient
from blindpress.errors import DamagedError, UsageError, WrongKeyError
from blindpress.format import limits
from blindpress.format.container import ATTACHMENTS_LAYER, KEPT_BYTES_LAYER
from blindpress.format.header import MOST_SLOT_BYTES, OWNER_SLOT, POST_QUANTUM_SLOT, PUBLIC_KEY_SLOT, SLOT_BYTES, Header
from blindpress.format.ladder import TAG_BYTES
from blindpress.format.marks import WHOLE, Grade
from blindpress.format.wire import Buffer

SEGMENT_BYTES = 1 << 20  # of content. A whole layer is sealed in segments, so that any size can be streamed.
STORED_SEGMENT_BYTES = SEGMENT_BYTES + TAG_BYTES
_HPKE = {
    slot_type: hpke.Suite(kem, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
    for slot_type, kem in {PUBLIC_KEY_SLOT: hpke.KEM.X25519, POST_QUANTUM_SLOT: hpke.KEM.MLKEM768_X25519}.items()
}
_MOST_POST_QUANTUM = MOST_SLOT_BYTES // (1 + SLOT_BYTES[POST_QUANTUM_SLOT])
_LABEL = b"blindpress/1/"
_NAMED_LAYERS = {KEPT_BYTES_LAYER: "the last layer", ATTACHMENTS_LAYER: "its gain map or video"}
_NONCE = struct.Struct(">xHQ?")  # the layer, the segment, and whether that is the last


def derive(secret: bytes, purpose: bytes, salt: bytes | None = None) -> bytes:
    """A 32-byte key for one purpose."""
    return HKDF(SHA256(), 32, salt, _LABEL + purpose).derive(secret)


def sealed_length(length: int) -> int:
    """Of a whole layer with this much content."""
    return length + TAG_BYTES * max(-(-length // SEGMENT_BYTES), 1)


@dataclass(frozen=True)
class Readers:
    """Who will be able to open a file: its owner, holders of other keys, or both."""

    owner: Key | None = None
    recipients: tuple[Recipient, ...] = ()

    @classmethod
    def of(cls, key: Key | None, recipients: Iterable[Recipient | str] | Recipient | str = ()) -> Self:
        listed = recipients if isinstance(recipients, Iterable) and not isinstance(recipients, str) else [recipients]
        unique = tuple(dict.fromkeys(r if isinstance(r, Recipient) else Recipient.parse(str(r)) for r in listed))
        if key is None and not unique:
            raise UsageError("nobody could decrypt the result", "give a key, a recipient, or both")
        limits.check("recipients", len(unique) + (key is not None), limits.RECIPIENTS)
        _check_post_quantum(key if key is None else _checked(key), unique)
        if key and key.others:
            logging.getLogger("blindpress").info("the key file has several keys: files are sealed for its first")
        return cls(key, unique)

    @property
    def slot_types(self) -> bytes:
        return bytes([OWNER_SLOT] * bool(self.owner) + [*map(_slot_type, self.recipients)])


def _check_post_quantum(owner: Key | None, recipients: Sequence[Recipient]) -> None:
    """Any slot gives the file away, so one X25519 slot would undo the rest. An owner's is symmetric, and doesn't."""
    count = sum(recipient.post_quantum for recipient in recipients)
    if count < len(recipients) and (count or (owner and owner.post_quantum)):
        raise UsageError(
            "a recipient that is not post-quantum would undo the protection of a key that is",
            "ask for a post-quantum public key, or make that reader copies: rekey --drop-key -r KEY -o FOLDER",
        )
    limits.check("post-quantum recipients", count, _MOST_POST_QUANTUM)


class Seal:
    """Seals and opens layers under one key. A layer's place and grade are part of what is checked.

    Given several keys, it keeps the first that opens a segment.
    """

    def __init__(self, *layer_keys: bytes) -> None:
        self._ciphers = [ChaCha20Poly1305(layer_key) for layer_key in layer_keys]
        self._proven = False  # whether it has opened anything

    def seal(self, content: Buffer, layer: int, grade: Grade) -> bytes:
        """Each layer may be sealed once only."""
        pieces = _pieces(content, SEGMENT_BYTES) if grade.mark == WHOLE else [content]
        return b"".join(self.seal_segments(pieces, layer, grade))

    def open(self, sealed: Buffer, layer: int, grade: Grade) -> bytes:
        pieces = _pieces(sealed, STORED_SEGMENT_BYTES) if grade.mark == WHOLE else [sealed]
        return b"".join(self.open_segments(pieces, layer, grade))

    def seal_segments(self, segments: Iterable[Buffer], layer: int, grade: Grade) -> Iterator[bytes]:
        for number, last, segment in _numbered(segments):
            yield self._ciphers[0].encrypt(_NONCE.pack(layer, number, last), segment, grade.to_bytes())

    def open_segments(self, segments: Iterable[Buffer], layer: int, grade: Grade) -> Iterator[bytes]:
        for number, last, segment in _numbered(segments):
            yield self.open_segment(segment, layer, grade, number=number, last=last)

    def open_segment(self, segment: Buffer, layer: int, grade: Grade, *, number: int, last: bool) -> bytes:
        try:
            return self._decrypt(_NONCE.pack(layer, number, last), segment, grade.to_bytes())
        except InvalidTag:
            if not self._proven:  # The very first tag is the only test of an owner's key.
                raise _wrong_key() from None
            salvage = ", or keep its earlier layers with decrypt --salvage" if layer else ""
            which = _NAMED_LAYERS.get(layer, f"layer {layer + 1}")
            raise DamagedError(f"{which} was damaged or changed", f"restore it from a copy{salvage}") from None

    def _decrypt(self, nonce: bytes, segment: Buffer, associated: bytes) -> bytes:
        for cipher in self._ciphers:
            with suppress(InvalidTag):
                content = cipher.decrypt(nonce, segment, associated)
                self._ciphers, self._proven = [cipher], True
                return content
        raise InvalidTag


def new_seal(header: Header, readers: Readers) -> tuple[Header, Seal]:
    """Draw a file key, and give the header a slot for each reader."""
    if readers.owner:
        salt = secrets.token_bytes(SLOT_BYTES[OWNER_SLOT])
        file_key, slots = _owners_file_key(readers.owner, salt, readers.slot_types), [bytes([OWNER_SLOT]) + salt]
    else:
        file_key, slots = secrets.token_bytes(32), []
    slots += [_wrap(file_key, recipient) for recipient in readers.recipients]
    header = replace(header, slots=tuple(slots), commitment=_commitment(file_key, slots))
    return header, Seal(_layer_key(file_key, header))


def seal_of(header: Header, key: Key) -> Seal:
    """The seal that `key` finds in a slot. A lone owner's slot gives one for any key; a wrong one opens nothing."""
    types, keys = bytes(slot[0] for slot in header.slots), (_checked(key), *key.others)
    file_keys = filter(None, (_unwrap(slot, types, each) for slot in header.slots for each in keys))
    matching = (each for each in file_keys if hmac.compare_digest(header.commitment, _commitment(each, header.slots)))
    found = list(islice(matching, 1 if header.commitment else None))  # With no commitment, only a tag can tell.
    if not found:
        raise _wrong_key()
    return Seal(*(_layer_key(file_key, header) for file_key in found))


def is_owners(header: Header, key: Key) -> bool:
    """Whether the file has an owner's slot for this key. A lone one has no commitment, so only a tag can deny it."""
    types = bytes(slot[0] for slot in header.slots)
    salts = [slot[1:] for slot in header.slots if slot[0] == OWNER_SLOT]
    file_keys = (_owners_file_key(each, salt, types) for salt in salts for each in (_checked(key), *key.others))
    return any(hmac.compare_digest(header.commitment, _commitment(each, header.slots)) for each in file_keys)


def _checked(key: Key) -> Key:
    if not isinstance(key, Key):
        raise UsageError(f"expected a Key, not {type(key).__name__}", "use Key.generate() or Key.load(path)")
    return key


def _slot_type(key: Key | Recipient) -> int:
    return POST_QUANTUM_SLOT if key.post_quantum else PUBLIC_KEY_SLOT


def _wrap(file_key: bytes, recipient: Recipient) -> bytes:
    slot_type = _slot_type(recipient)
    try:
        return bytes([slot_type]) + _HPKE[slot_type].encrypt(file_key, recipient.for_hpke(), _LABEL + b"slot")
    except ValueError:
        raise WrongKeyError(f"{recipient!s:.62} is not a usable public key", "ask its holder for it again") from None


def _owners_file_key(key: Key, salt: bytes, slot_types: bytes) -> bytes:
    """A recipient learns this key. Without `slot_types`, they could seal files that have only the owner's slot."""
    return derive(key.secret, b"file key" + slot_types, salt)


def _unwrap(slot: bytes, slot_types: bytes, key: Key) -> bytes | None:
    if slot[0] == OWNER_SLOT:
        return _owners_file_key(key, slot[1:], slot_types)
    if slot[0] == _slot_type(key):
        with suppress(InvalidTag):
            return _HPKE[slot[0]].decrypt(slot[1:], key.for_hpke(), _LABEL + b"slot")
    return None


def _commitment(file_key: bytes, slots: Sequence[bytes]) -> bytes:
    return derive(file_key, b"commitment") if len(slots) > 1 else b""


def _layer_key(file_key: bytes, header: Header) -> bytes:
    return derive(file_key, b"layers", header.to_bytes())


def _pieces(data: Buffer, size: int) -> list[memoryview]:
    view = memoryview(data)
    return [view[start : start + size] for start in range(0, len(view), size)]


def _numbered(segments: Iterable[Buffer]) -> Iterator[tuple[int, bool, Buffer]]:
    """There is always a segment, and the last is marked, so a layer can't be cut between two."""
    rest = iter(segments)
    number, current = 0, next(rest, b"")
    for following in rest:
        yield number, False, current
        number, current = number + 1, following
    yield number, True, current


def _wrong_key() -> WrongKeyError:
    return WrongKeyError(
        "this key doesn't open the file",
        "use the key that it was encrypted for; if this is that key, the start of the file is damaged",
    )
