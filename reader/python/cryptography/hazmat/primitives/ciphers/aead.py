from collections.abc import Buffer

from cryptography._primitives import call
from cryptography.exceptions import InvalidTag


class ChaCha20Poly1305:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def encrypt(self, nonce: bytes, data: Buffer, associated_data: bytes | None) -> bytes:
        return call("seal", self._key, nonce, data, associated_data or b"")

    def decrypt(self, nonce: bytes, data: Buffer, associated_data: bytes | None) -> bytes:
        try:
            return call("open", self._key, nonce, data, associated_data or b"")
        except ValueError:
            raise InvalidTag from None
