"""What this machine has sent to a store with only public keys. It stands in for the catalogue, which it can't read."""

import secrets
from contextlib import suppress

from blindpress import atomic
from blindpress.archive import packing
from blindpress.archive.facts import Facts, Version
from blindpress.archive.identity import ID_BYTES
from blindpress.archive.memory import remembering, state_file
from blindpress.batch import Place
from blindpress.crypto.archive_keys import mac
from blindpress.errors import DamagedError
from blindpress.system import encode_name


class SentLog:
    """Its first line gives this sender's id. Each other has facts, in which a path is only a keyed hash."""

    def __init__(self, store: Place) -> None:
        self._path = state_file(store, "sent")
        try:
            text = self._path.read_text(errors="replace")
        except OSError:
            text = secrets.token_hex(ID_BYTES)
        self._seed, *lines = text.split("\n")
        self.id = mac(self._seed.encode(), b"sender", b"", ID_BYTES)
        self.facts = Facts()
        latest: dict[str, Version] = {}
        for line in lines:
            with suppress(ValueError, DamagedError):  # A kill may have cut it short.
                self._read(line, latest)

    def hashed(self, path: str) -> str:
        return mac(self.id, b"path", encode_name(path), 16).hex()

    def begin(self) -> None:
        """Before anything is sent, so that the run after a kill has the same id."""
        with (
            remembering(self._path),
            suppress(FileExistsError),
            atomic.create(str(self._path), private=True) as file,
        ):
            file.write(self._seed.encode())

    def append(self, facts: Facts) -> None:
        self.facts.merge(facts)
        files = [self.facts.file_of(version) for version in facts.versions.values()] + list(facts.files.values())
        undated = {file.id: file._replace(taken=None, rating=None) for file in files}
        packed = packing.pack(Facts(files=undated, versions=facts.versions, recipients=facts.recipients))
        with remembering(self._path), self._path.open("a") as out:
            out.write(f"\n{packing.LAYOUT} {packed.hex()}")

    def _read(self, line: str, latest: dict[str, Version]) -> None:
        head, packed = line.split()
        if head == str(packing.LAYOUT):
            self.facts.merge(packing.unpack(bytes.fromhex(packed)))
            return
        # Release 0.2.0 wrote a path's hash, and the file that took the place of its earlier one.
        (file,) = packing.unpack(bytes.fromhex(packed), layout=1).files.values()
        version = Version.beginning(head, file.id, added=file.made, modified=None)
        if head in latest and latest[head].key != version.key:
            self.facts.add(latest[head].until(file.made))
        latest[head] = version
        self.facts.add(file, version)
