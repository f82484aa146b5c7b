"""Addresses that outlast a run and hold no name, since a browser writes its history to disk."""

import base64
import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from blindpress.batch import Place
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import derive
from blindpress.errors import UsageError

_PORTS = range(20_000, 32_768)  # below those that Linux gives to outgoing connections


class Addresses:
    def __init__(self, key: Key) -> None:
        self._hashing = derive(key.secret, b"viewer/ids")
        self._sealing = AESSIV(derive(key.secret, b"viewer/searches"))

    def id_of(self, text: str) -> str:
        return hashlib.blake2b(os.fsencode(text), key=self._hashing, digest_size=8).hexdigest()

    def port_for(self, store: Place) -> int:
        return _PORTS[int(self.id_of(f"port\0{store.resolved()}"), 16) % len(_PORTS)]

    def sealed(self, search: str) -> str:
        return base64.urlsafe_b64encode(self._sealing.encrypt(search.encode(), None)).decode().rstrip("=")

    def opened(self, sealed: str) -> str:
        try:
            return self._sealing.decrypt(base64.urlsafe_b64decode(sealed + "=="), None).decode()
        except (InvalidTag, ValueError):
            raise UsageError("this address has a search that was made with another key", "search again") from None
