"""An archive's keyed hashes (HMAC-SHA-256) and signatures (Ed25519). Frozen: see docs/format/archive.md."""

import hashlib
import hmac

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from blindpress.crypto.keys import Key, Recipient
from blindpress.format.wire import Buffer

AUTHOR_BYTES, SIGNATURE_BYTES, FINGERPRINT_BYTES = 32, 64, 8


def mac(key: bytes, purpose: bytes, data: bytes, length: int = 32) -> bytes:
    return hmac.digest(key, b"blindpress/archive/" + purpose + b"\0" + data, "sha256")[:length]


def fingerprint(recipient: Recipient) -> bytes:
    return mac(b"", b"recipient", recipient.public, FINGERPRINT_BYTES)


def author_of(key: Key, archive: bytes) -> bytes:
    """The public key that checks this owner's records. It differs from one archive to the next."""
    return _signing_key(key, archive).public_key().public_bytes_raw()


def sign(key: Key, archive: bytes, message: Buffer) -> bytes:
    return _signing_key(key, archive).sign(hashlib.sha256(message).digest())


def is_signed(author: bytes, signature: bytes, message: Buffer) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(author).verify(signature, hashlib.sha256(message).digest())
    except InvalidSignature:
        return False
    return True


def _signing_key(key: Key, archive: bytes) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(mac(key.secret, b"author", archive))
