"""Addresses that outlast a run and hold no name, since a browser writes its history to disk."""

import base64
import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from blindpress.batch import Place
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import derive
from blindpress.errors import UsageError

_PORTS = range(20_000, 32_768)  # below those that Linux gives to outgoing connections
_NONCE_BYTES = 12
_ID_LENGTH = 16


class Addresses:
    def __init__(self, key: Key) -> None:
        self._hashing = derive(key.secret, b"viewer/ids")
        self._sealing = ChaCha20Poly1305(derive(key.secret, b"viewer/searches"))
        self._nonces = derive(key.secret, b"viewer/nonces")

    def id_of(self, text: str) -> str:
        return hashlib.blake2b(os.fsencode(text), key=self._hashing, digest_size=_ID_LENGTH // 2).hexdigest()

    def item_id(self, version: str, stored: str) -> str:
        """Its second half is its stored file's, which a rename doesn't change."""
        return self.id_of(version) + self.id_of(stored)

    def port_for(self, store: Place) -> int:
        return _PORTS[int(self.id_of(f"port\0{store.resolved()}"), 16) % len(_PORTS)]

    def sealed(self, search: str) -> str:
        """The nonce is a keyed hash of the text, so that one search has one address."""
        text = search.encode(errors="replace")
        nonce = hashlib.blake2b(text, key=self._nonces, digest_size=_NONCE_BYTES).digest()
        return base64.urlsafe_b64encode(nonce + self._sealing.encrypt(nonce, text, None)).decode().rstrip("=")

    def opened(self, sealed: str) -> str:
        try:
            data = base64.urlsafe_b64decode(sealed + "==")
            return self._sealing.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], None).decode()
        except (InvalidTag, ValueError):
            raise UsageError("this address has a search that was made with another key", "search again") from None


def file_part(item_id: str) -> str:
    return item_id[-_ID_LENGTH:]
