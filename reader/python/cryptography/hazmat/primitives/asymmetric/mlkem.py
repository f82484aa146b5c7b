from typing import Self

from cryptography._primitives import call
from cryptography.hazmat.primitives.asymmetric._keys import PrivateKey, PublicKey


class MLKEM768PublicKey(PublicKey):
    pass


class MLKEM768PrivateKey(PrivateKey):
    @classmethod
    def from_seed_bytes(cls, data: bytes) -> Self:
        return cls(data)

    def public_key(self) -> MLKEM768PublicKey:
        return MLKEM768PublicKey(call("mlKemPublicKey", self._secret))

    def decapsulate(self, ciphertext: bytes) -> bytes:
        return call("mlKemDecapsulate", self._secret, ciphertext)
