"""RFC 5869, for keys no longer than one hash."""

import hmac

from cryptography.hazmat.primitives.hashes import SHA256


def extract(salt: bytes, material: bytes) -> bytes:
    return hmac.digest(salt, material, SHA256.name)


def expand(key: bytes, info: bytes, length: int) -> bytes:
    block = hmac.digest(key, info + b"\1", SHA256.name)
    if length > len(block):
        raise NotImplementedError("the reader derives no key that long")
    return block[:length]


class HKDF:
    def __init__(self, algorithm: SHA256, length: int, salt: bytes | None, info: bytes) -> None:
        self._length = length
        self._salt = salt or b""
        self._info = info

    def derive(self, material: bytes) -> bytes:
        return expand(extract(self._salt, material), self._info, self._length)
