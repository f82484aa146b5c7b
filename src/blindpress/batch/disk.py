"""Local files. An address has `/` between its parts on every system."""

import io
import os
import stat
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, Self
from weakref import WeakSet

from blindpress import atomic, system
from blindpress.batch.place import READ_AHEAD, OpenFile, Overwrite, Stat
from blindpress.batch.tree import Entries, TreePlace
from blindpress.errors import ExistsError, StoreError

_FAULTS = (OSError, UnicodeEncodeError)


class _Readers(threading.local):
    """The files that a thread has open."""

    def __init__(self) -> None:
        self.files: WeakSet[OpenFile] = WeakSet()


_readers = _Readers()


class DiskPlace(TreePlace):
    __slots__ = ()

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        absolute = os.path.join(os.getcwd(), self.address)  # A worker has another working folder.
        return type(self), (system.address_of(absolute),)

    @property
    def _path(self) -> str:
        return system.path_of(self.address)

    def safe_name(self, name: str) -> str:
        return system.safe_name(name)

    @property
    def name(self) -> str:
        return os.path.basename(os.path.abspath(self.address))

    @property
    def parent(self) -> Self:
        drive, path = os.path.splitdrive(self.address)
        return type(self)(drive + os.path.dirname(path.rstrip("/") or "/") or ".")

    def resolved(self) -> Self:
        with self._trying("find", _FAULTS):
            return type(self)(system.address_of(os.path.realpath(self._path)))

    def inside(self, name: str) -> Self:
        """Only a link can lead out, so the folders above this one needn't be looked at unless there is one."""
        found = self.child(name)
        rest = name
        with self._trying("find", _FAULTS):
            while rest:
                if system.is_link(system.path_of(self._prefix + rest)):
                    return super().inside(name)
                rest = rest.rpartition("/")[0]
        return found

    def identity(self) -> Hashable:
        try:
            found = os.stat(self._path)
        except _FAULTS:
            return os.path.abspath(self.address)
        return found.st_dev, found.st_ino

    def stat(self) -> Stat | None:
        with self._trying("read", _FAULTS):
            try:
                found = os.stat(self._path)
            except (FileNotFoundError, NotADirectoryError):
                return None
        if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
            raise self._not_a_file()
        return _stat_of(self._path, found)

    def _entries(self) -> Entries:
        with self._trying("list", _FAULTS), os.scandir(self._path) as entries:
            return {entry.name + "/" * system.is_folder(entry): None for entry in entries}

    @classmethod
    def _stat_of_file(cls, address: str) -> Stat:
        """A backup asks this of every file, so the usual case makes no `Place`."""
        try:
            path = system.path_of(address)
            found = os.stat(path)
            if stat.S_ISREG(found.st_mode):
                return _stat_of(path, found)
        except _FAULTS:
            pass
        return super()._stat_of_file(address)

    def open(self, read_ahead: int = READ_AHEAD) -> OpenFile:
        with self._trying("read", _FAULTS):
            raw = io.FileIO(self._path, opener=system.open_to_read)
            found = os.fstat(raw.fileno())
            file = _DiskFile(raw, _stat_of(self._path, found), self)
        if not stat.S_ISREG(found.st_mode):
            file.close()
            raise self._not_a_file()
        return file

    def _not_a_file(self) -> StoreError:
        return StoreError(f"{self} is a pipe, socket or device, not a file", "give a file; in a folder, use --exclude")

    def read(self, start: int = 0, length: int | None = None, version: str | None = None) -> bytes:
        with self.open() as file, self._trying("read", _FAULTS):
            self._require(version or True, file.stat, "read")
            file.seek(start)
            return file.read(-1 if length is None else length)

    @contextmanager
    def create(
        self, *, overwrite: Overwrite = False, private: bool = False, modified_ns: int | None = None, size: int = 0
    ) -> Iterator[BinaryIO]:
        with (
            self._trying("write", _FAULTS),
            atomic.create(self._path, overwrite=overwrite, private=private, modified_ns=modified_ns) as file,
        ):
            yield file
            if overwrite:
                self._close_own_readers()

    def delete(self, version: str | None = None) -> None:
        with self._trying("delete", _FAULTS):
            self._close_own_readers()
            atomic.delete(self._path, version)

    def _close_own_readers(self) -> None:
        if system.CHANGES_OPEN_FILES:
            return
        found = self.stat()
        for file in list(_readers.files):
            if found and file.stat.version == found.version:
                file.close()

    def failure(self, verb: str, cause: BaseException) -> StoreError:
        if isinstance(cause, FileExistsError) and not os.path.isfile(self._path):
            return ExistsError(f"{self} is a folder, a device or a broken link", "move it, or choose another name")
        return super().failure(verb, cause)

    def sweep(self) -> None:
        atomic.sweep(self._path)


class _DiskFile(OpenFile):
    def __init__(self, raw: io.RawIOBase, stat: Stat, place: DiskPlace) -> None:
        super().__init__(raw, stat)
        self._place = place
        if not system.CHANGES_OPEN_FILES:
            _readers.files.add(self)

    def close(self) -> None:
        """An rclone mount now checks what was read against the file of that name, which may have been replaced."""
        try:
            super().close()
        except OSError as error:
            now = self._place.stat()
            if now and now.version == self.stat.version:
                raise self._place.failure("read", error) from error


def _stat_of(path: str, found: os.stat_result) -> Stat:
    if stat.S_ISDIR(found.st_mode):
        return Stat(found.st_size, found.st_mtime_ns, folder=True)
    version = atomic.version_of(found)
    retained = found.st_nlink > 1
    change_mark = hex(system.change_time(path, found))
    return Stat(found.st_size, found.st_mtime_ns, False, version, retained, change_mark, system.is_placeholder(found))
