from typing import Self


class PublicKey:
    def __init__(self, data: bytes) -> None:
        self._data = data

    @classmethod
    def from_public_bytes(cls, data: bytes) -> Self:
        return cls(data)

    def public_bytes_raw(self) -> bytes:
        return self._data


class PrivateKey:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    @classmethod
    def from_private_bytes(cls, data: bytes) -> Self:
        return cls(data)
