"""Locking a secret key with a passphrase: Argon2id, then ChaCha20-Poly1305."""

import secrets
import unicodedata
from collections.abc import Callable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from blindpress.crypto.key_files import MAKE_ONE, checked_text
from blindpress.errors import UsageError, WrongKeyError

_COST = bytes([16, 3, 4])  # log2 of the memory in KiB, passes, lanes: RFC 9106's second recommendation
_MOST_COST = bytes([20, 8, 16])
_SALT_BYTES = 16
LOCK_BYTES = len(_COST) + _SALT_BYTES + 16  # what locking adds, with the tag

Passphrase = str | Callable[[], str] | None  # A function is called only if the key is locked.


def lock(secret: bytes, passphrase: str) -> bytes:
    if not passphrase:
        raise UsageError("the passphrase is empty", "choose a long one, or make a key without a passphrase")
    salt = secrets.token_bytes(_SALT_BYTES)
    return _COST + salt + _cipher(passphrase, _COST, salt).encrypt(bytes(12), secret, None)


def unlock(locked: bytes, passphrase: Passphrase) -> bytes:
    cost, salt, sealed = locked[:3], locked[3 : 3 + _SALT_BYTES], locked[3 + _SALT_BYTES :]
    if cost[0] < 10 or not all(0 < value <= most for value, most in zip(cost, _MOST_COST, strict=True)):
        raise WrongKeyError("the key asks for an Argon2 cost outside the limits", MAKE_ONE)
    if passphrase is None:
        raise WrongKeyError("the key needs its passphrase", "give it as the second argument")
    passphrase = passphrase() if callable(passphrase) else passphrase
    try:
        return _cipher(passphrase, cost, salt).decrypt(bytes(12), sealed, None)
    except InvalidTag:
        raise WrongKeyError("the passphrase is wrong", "try again; locked keys in one file must share it") from None


def _cipher(passphrase: str, cost: bytes, salt: bytes) -> ChaCha20Poly1305:
    # Keyboards differ in how they spell an accented letter.
    password = unicodedata.normalize("NFC", checked_text("passphrase", passphrase)).encode(errors="surrogateescape")
    argon2 = Argon2id(salt=salt, length=32, memory_cost=1 << cost[0], iterations=cost[1], lanes=cost[2])
    return ChaCha20Poly1305(argon2.derive(password))
