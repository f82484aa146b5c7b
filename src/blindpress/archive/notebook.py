"""A sealed table that this machine keeps about one archive, such as a journal. Losing one never loses a file."""

from array import array
from collections.abc import Iterable
from itertools import accumulate, pairwise

from blindpress import atomic
from blindpress.archive.memory import state_file, write_state
from blindpress.archive.packing import pack_names, unpack_names
from blindpress.batch import Place
from blindpress.crypto.archive_keys import mac, open_note, seal_note
from blindpress.format.wire import Reader, counted
from blindpress.system import encode_name


class Notebook:
    """Rows of bytes, by name. One that is damaged, or in another release's layout, counts as missing."""

    def __init__(self, store: Place, archive: bytes, *, kind: str, layout: int, subject: str = "") -> None:
        self._archive = archive
        self._purpose = encode_name(f"{kind} {layout} {subject}")
        self._path = state_file(store, f"{mac(archive, b'notebook', self._purpose, 8).hex()}.{kind}")
        self._changes: dict[str, bytes | None] = {}
        self._version = self._version_on_disk()
        rows = self._read()
        self.existed = rows is not None
        self._rows = rows or {}

    def names(self) -> Iterable[str]:
        return self._rows.keys()

    def get(self, name: str) -> bytes | None:
        return self._rows.get(name)

    def put(self, name: str, row: bytes) -> None:
        if self._rows.get(name) != row:
            self._rows[name] = row
            self._changes[name] = row

    def remove(self, name: str) -> None:
        if self._rows.pop(name, None) is not None:
            self._changes[name] = None

    def save(self, *, even_if_empty: bool = False) -> None:
        if not self._changes and (self._version or not even_if_empty):
            return
        if self._version_on_disk() != self._version:  # Another run has saved it meanwhile.
            merged = (self._read() or {}) | self._changes
            self._rows = {name: row for name, row in merged.items() if row is not None}
        lengths = array("I", map(len, self._rows.values()))
        content = b"".join([pack_names(self._rows), counted(lengths.tobytes()), *self._rows.values()])
        write_state(self._path, seal_note(self._archive, self._purpose, content))
        self._version = self._version_on_disk()
        self._changes.clear()

    def _version_on_disk(self) -> str:
        try:
            return atomic.version_of(self._path.stat())
        except OSError:
            return ""

    def _read(self) -> dict[str, bytes] | None:
        try:
            content = open_note(self._archive, self._purpose, self._path.read_bytes())
        except OSError:
            return None
        if content is None:
            self._version = ""
            return None
        reader = Reader(content)
        names = unpack_names(reader)
        lengths = array("I", bytes(reader.counted()))
        edges = pairwise(accumulate(lengths, initial=reader.position))
        return {name: content[start:end] for name, (start, end) in zip(names, edges, strict=True)}
