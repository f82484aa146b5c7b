"""An archive's keyed hashes, signatures and sealed notes. Frozen: see docs/format/archive.md."""

import hashlib
import hmac
import secrets

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from blindpress.crypto.keys import Key, Recipient
from blindpress.format.wire import Buffer

AUTHOR_BYTES = 32
SIGNATURE_BYTES = 64
FINGERPRINT_BYTES = 8
_NONCE_BYTES = 12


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


def seal_note(archive: bytes, purpose: bytes, content: Buffer) -> bytes:
    """For what a machine keeps about an archive. Only someone who knows the archive's id can read or change it."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    return nonce + ChaCha20Poly1305(mac(archive, b"note", purpose)).encrypt(nonce, content, None)


def open_note(archive: bytes, purpose: bytes, sealed: bytes) -> bytes | None:
    """None if it is damaged, or was sealed for something else."""
    cipher = ChaCha20Poly1305(mac(archive, b"note", purpose))
    try:
        return cipher.decrypt(sealed[:_NONCE_BYTES], memoryview(sealed)[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError):
        return None


def _signing_key(key: Key, archive: bytes) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(mac(key.secret, b"author", archive))
