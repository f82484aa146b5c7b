"""What this machine has sent to a store with only public keys, and so can't read back."""

import os
import secrets
from contextlib import suppress

from blindpress import atomic
from blindpress.archive import records
from blindpress.archive.facts import Facts, File
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.memory import remembering, state_file
from blindpress.batch import Place
from blindpress.crypto.archive_keys import mac
from blindpress.errors import DamagedError


class SenderJournal:
    """Its first line is this sender's id. Each other has a keyed hash of a path, and the file that was sent for it."""

    def __init__(self, store: Place) -> None:
        self._path, self._writable = state_file(store, "sent"), False
        self.id, self._sent = secrets.token_bytes(ID_BYTES), dict[str, File]()
        with remembering(self._path):
            with suppress(FileExistsError), atomic.create(str(self._path), private=True) as file:
                file.write(self.id.hex().encode())
            first, *lines = self._path.read_text(errors="replace").split("\n")
            self.id, self._writable = mac(first.encode(), b"sender", b"", ID_BYTES), True
            for line in lines:
                with suppress(ValueError, DamagedError):  # A kill may have cut it short.
                    path, packed = line.split()
                    (self._sent[path],) = records.unpack(bytes.fromhex(packed)).files.values()

    def files(self) -> list[File]:
        return list(self._sent.values())

    def last(self, path: str) -> File | None:
        return self._sent.get(self._hash(path))

    def add(self, path: str, file: File) -> None:
        self._sent[self._hash(path)] = file = file._replace(taken=None, rating=None)
        if self._writable:
            with remembering(self._path), self._path.open("a") as out:
                out.write(f"\n{self._hash(path)} {records.pack(Facts().add(file)).hex()}")

    def _hash(self, path: str) -> str:
        return mac(self.id, b"path", os.fsencode(path), 16).hex()
