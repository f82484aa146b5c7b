from contextlib import suppress

from cryptography._primitives import call
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric._keys import PrivateKey, PublicKey


class Ed25519PublicKey(PublicKey):
    def verify(self, signature: bytes, data: bytes) -> None:
        with suppress(ValueError):
            if call("ed25519Verify", self._data, signature, data):
                return
        raise InvalidSignature


class Ed25519PrivateKey(PrivateKey):
    def public_key(self) -> Ed25519PublicKey:
        return Ed25519PublicKey(call("ed25519PublicKey", self._secret))
