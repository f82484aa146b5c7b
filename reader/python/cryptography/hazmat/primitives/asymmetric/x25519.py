from cryptography._primitives import call
from cryptography.hazmat.primitives.asymmetric._keys import PrivateKey, PublicKey


class X25519PublicKey(PublicKey):
    pass


class X25519PrivateKey(PrivateKey):
    def public_key(self) -> X25519PublicKey:
        return X25519PublicKey(call("x25519PublicKey", self._secret))

    def exchange(self, peer: X25519PublicKey) -> bytes:
        return call("x25519Exchange", self._secret, peer.public_bytes_raw())
