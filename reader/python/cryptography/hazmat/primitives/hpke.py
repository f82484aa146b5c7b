"""Opening a single message in HPKE's base mode (RFC 9180), with HKDF-SHA256 and ChaCha20-Poly1305."""

import hashlib
from enum import IntEnum
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey, MLKEM768PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import expand, extract

_X25519_BYTES = 32
_ML_KEM_BYTES = 1088  # of a ciphertext


class KEM(IntEnum):
    X25519 = 0x0020
    MLKEM768_X25519 = 0x647A


class KDF(IntEnum):
    HKDF_SHA256 = 0x0001


class AEAD(IntEnum):
    CHACHA20_POLY1305 = 0x0003


class MLKEM768X25519PublicKey(NamedTuple):
    lattice: MLKEM768PublicKey
    curve: X25519PublicKey


class MLKEM768X25519PrivateKey(NamedTuple):
    lattice: MLKEM768PrivateKey
    curve: X25519PrivateKey


class _Labelled(NamedTuple):
    """HKDF with a suite's labels: section 4."""

    suite: bytes

    def extract(self, salt: bytes, label: bytes, material: bytes) -> bytes:
        return extract(salt, b"HPKE-v1" + self.suite + label + material)

    def expand(self, key: bytes, label: bytes, info: bytes, length: int) -> bytes:
        return expand(key, length.to_bytes(2) + b"HPKE-v1" + self.suite + label + info, length)


class Suite:
    def __init__(self, kem: KEM, kdf: KDF, aead: AEAD) -> None:
        self._kem = kem
        self._kdf = _Labelled(b"HPKE" + kem.to_bytes(2) + kdf.to_bytes(2) + aead.to_bytes(2))

    def decrypt(self, data: bytes, key: X25519PrivateKey | MLKEM768X25519PrivateKey, info: bytes) -> bytes:
        """`data` is the encapsulated key, and then the sealed message. Section 5.1 has the key schedule."""
        decapsulate, length = _KEMS[self._kem]
        try:
            shared = decapsulate(data[:length], key)
        except ValueError:
            raise InvalidTag from None
        context = b"\0" + self._kdf.extract(b"", b"psk_id_hash", b"") + self._kdf.extract(b"", b"info_hash", info)
        secret = self._kdf.extract(shared, b"secret", b"")
        cipher = ChaCha20Poly1305(self._kdf.expand(secret, b"key", context, 32))
        return cipher.decrypt(self._kdf.expand(secret, b"base_nonce", context, 12), data[length:], None)


def _diffie_hellman(encapsulated: bytes, key: X25519PrivateKey) -> bytes:
    """Section 4.1."""
    kdf = _Labelled(b"KEM" + KEM.X25519.to_bytes(2))
    agreed = kdf.extract(b"", b"eae_prk", key.exchange(X25519PublicKey(encapsulated)))
    return kdf.expand(agreed, b"shared_secret", encapsulated + key.public_key().public_bytes_raw(), 32)


def _x_wing(encapsulated: bytes, key: MLKEM768X25519PrivateKey) -> bytes:
    ephemeral = encapsulated[_ML_KEM_BYTES:]
    secrets = key.lattice.decapsulate(encapsulated[:_ML_KEM_BYTES]) + key.curve.exchange(X25519PublicKey(ephemeral))
    return hashlib.sha3_256(secrets + ephemeral + key.curve.public_key().public_bytes_raw() + b"\\.//^\\").digest()


_KEMS = {KEM.X25519: (_diffie_hellman, _X25519_BYTES), KEM.MLKEM768_X25519: (_x_wing, _ML_KEM_BYTES + _X25519_BYTES)}
