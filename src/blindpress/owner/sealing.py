"""File keys, key slots, and the authenticated encryption of layers."""

import hmac
import secrets
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from blindpress.errors import DamagedError, UsageError, WrongKeyError
from blindpress.format import limits
from blindpress.format.header import OWNER_SLOT, PUBLIC_KEY_SLOT, SLOT_BYTES, Header
from blindpress.format.ladder import TAG_BYTES
from blindpress.format.marks import WHOLE
from blindpress.format.wire import Buffer
from blindpress.owner.keys import Key, Recipient

SEGMENT_BYTES = 1 << 20  # of content. A whole layer is sealed in segments, so that any size can be streamed.
STORED_SEGMENT_BYTES = SEGMENT_BYTES + TAG_BYTES
_HPKE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_LABEL = b"blindpress/1/"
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
        return cls(key if key is None else _checked(key), unique)


class Seal:
    """Seals and opens layers under one key. A layer's place and mark are part of what is checked."""

    def __init__(self, layer_key: bytes) -> None:
        self._cipher = ChaCha20Poly1305(layer_key)

    def seal(self, content: Buffer, layer: int, mark: int) -> bytes:
        """Each layer may be sealed once only."""
        pieces = _pieces(content, SEGMENT_BYTES) if mark == WHOLE else [content]
        return b"".join(self.seal_segments(pieces, layer, mark))

    def open(self, sealed: Buffer, layer: int, mark: int) -> bytes:
        pieces = _pieces(sealed, STORED_SEGMENT_BYTES) if mark == WHOLE else [sealed]
        return b"".join(self.open_segments(pieces, layer, mark))

    def seal_segments(self, segments: Iterable[Buffer], layer: int, mark: int) -> Iterator[bytes]:
        for nonce, segment in _with_nonces(segments, layer):
            yield self._cipher.encrypt(nonce, segment, bytes([mark]))

    def open_segments(self, segments: Iterable[Buffer], layer: int, mark: int) -> Iterator[bytes]:
        for nonce, segment in _with_nonces(segments, layer):
            try:
                yield self._cipher.decrypt(nonce, segment, bytes([mark]))
            except InvalidTag:
                if not any(nonce[:-1]):  # The very first tag is the only test of an owner's key.
                    raise _wrong_key() from None
                salvage = ", or keep its earlier layers with decrypt --salvage" if layer else ""
                raise DamagedError(
                    f"layer {layer + 1} was damaged or changed", f"restore it from a copy{salvage}"
                ) from None


def new_seal(header: Header, readers: Readers) -> tuple[Header, Seal]:
    """Draw a file key, and give the header a slot for each reader."""
    if readers.owner:
        salt = secrets.token_bytes(SLOT_BYTES[OWNER_SLOT])
        types = bytes([OWNER_SLOT, *[PUBLIC_KEY_SLOT] * len(readers.recipients)])
        file_key, slots = _owners_file_key(readers.owner, salt, types), [bytes([OWNER_SLOT]) + salt]
    else:
        file_key, slots = secrets.token_bytes(32), []
    slots += [_wrap(file_key, recipient) for recipient in readers.recipients]
    header = replace(header, slots=tuple(slots), commitment=_commitment(file_key, slots))
    return header, _layer_seal(file_key, header)


def seal_of(header: Header, key: Key) -> Seal:
    """The seal that `key` finds in a slot. A lone owner's slot gives one for any key; a wrong one opens nothing."""
    types = bytes(slot[0] for slot in header.slots)
    for slot in header.slots:
        file_key = _unwrap(slot, types, _checked(key))
        if file_key and hmac.compare_digest(header.commitment, _commitment(file_key, header.slots)):
            return _layer_seal(file_key, header)
    raise _wrong_key()


def _checked(key: Key) -> Key:
    if not isinstance(key, Key):
        raise UsageError(f"expected a Key, not {type(key).__name__}", "use Key.generate() or Key.load(path)")
    return key


def _wrap(file_key: bytes, recipient: Recipient) -> bytes:
    try:
        wrapped = _HPKE.encrypt(file_key, X25519PublicKey.from_public_bytes(recipient.public), _LABEL + b"slot")
    except ValueError:
        raise WrongKeyError(f"{recipient} is not a usable public key", "ask its holder for it again") from None
    return bytes([PUBLIC_KEY_SLOT]) + wrapped


def _owners_file_key(key: Key, salt: bytes, slot_types: bytes) -> bytes:
    """A recipient learns this key. Without `slot_types`, they could seal files that have only the owner's slot."""
    return derive(key.secret, b"file key" + slot_types, salt)


def _unwrap(slot: bytes, slot_types: bytes, key: Key) -> bytes | None:
    if slot[0] == OWNER_SLOT:
        return _owners_file_key(key, slot[1:], slot_types)
    try:
        return _HPKE.decrypt(slot[1:], X25519PrivateKey.from_private_bytes(key.secret), _LABEL + b"slot")
    except InvalidTag:
        return None


def _commitment(file_key: bytes, slots: Sequence[bytes]) -> bytes:
    return derive(file_key, b"commitment") if len(slots) > 1 else b""


def _layer_seal(file_key: bytes, header: Header) -> Seal:
    return Seal(derive(file_key, b"layers", header.to_bytes()))


def _pieces(data: Buffer, size: int) -> list[memoryview]:
    view = memoryview(data)
    return [view[start : start + size] for start in range(0, len(view), size)]


def _with_nonces(segments: Iterable[Buffer], layer: int) -> Iterator[tuple[bytes, Buffer]]:
    """There is always a segment, and the last is marked, so a layer can't be cut between two."""
    rest = iter(segments)
    number, current = 0, next(rest, b"")
    for following in rest:
        yield _NONCE.pack(layer, number, False), current
        number, current = number + 1, following
    yield _NONCE.pack(layer, number, True), current


def _wrong_key() -> WrongKeyError:
    return WrongKeyError(
        "this key doesn't open the file",
        "use the key that it was encrypted for; if this is that key, the start of the file is damaged",
    )
