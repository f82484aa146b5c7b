"""Stores that are reached by an SFTP session with a program: the system's `ssh`, or `rclone`."""

import atexit
import os
import shutil
import stat
import threading
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from blindpress.batch.file_servers import FileServerPlace, file_stat
from blindpress.batch.place import Stat
from blindpress.batch.renaming import Send
from blindpress.batch.sftp_session import Attributes, Session
from blindpress.batch.tree import Entries
from blindpress.errors import StoreError, UnreachableError

_STAGED = ".bp-new"

_sessions: dict[tuple[int, str], Session] = {}  # by process and server
_starting = threading.Lock()


class SftpPlace(FileServerPlace):
    __slots__ = ()

    @abstractmethod
    def _start(self) -> Session: ...

    @property
    def _session(self) -> Session:
        key = (os.getpid(), self._origin)
        with _starting:
            if key not in _sessions or _sessions[key].ended:
                _sessions[key] = self._start()
            return _sessions[key]

    def _program(self, name: str, hint: str) -> str:
        path = shutil.which(name)
        if path is None:
            raise UnreachableError(f"{self} needs the program {name}, which is not installed", hint)
        return path

    def stat(self) -> Stat | None:
        with self._trying("read"):
            try:
                found = _stat_of(self._session.stat(self._path))
            except FileNotFoundError:
                return None
        if found is None:
            raise StoreError(f"{self} is a pipe, socket or device, not a file", "leave it out with --exclude")
        return found

    def _entries(self) -> Entries:
        with self._trying("list"):
            listed = self._session.list_folder(self._path)
        return {name + "/" if stat.S_ISDIR(each.mode) else name: _stat_of(each) for name, each in listed.items()}

    def _download(self, start: int, length: int | None) -> bytes:
        return self._session.read(self._path, start, length)

    @contextmanager
    def _upload(self, private: bool) -> Iterator[Send]:
        self.parent._make_folders()
        with self._session.writer(self._path, 0o600 if private else None) as writer:
            yield writer.write

    def _make_folder(self) -> None:
        self._session.make_folder(self._path)

    def _rename(self, to: Self, replace: bool, private: bool) -> None:
        if replace and to.exists():
            self._replace(to, private)
            return
        try:
            self._session.rename(self._path, to._path)
        except OSError:
            to._expect(False, "write")
            raise

    def _replace(self, to: Self, private: bool) -> None:
        """For a server that must delete the old file first. Meanwhile the new one has a name that no sweep clears."""
        staged = type(self)(to.address + _STAGED)
        with suppress(FileNotFoundError):
            staged._remove()
        self._session.rename(self._path, staged._path)
        try:
            to._remove()
            self._session.rename(staged._path, to._path)
        except OSError as error:
            hint = f"its new content is in {staged}: give that the name {to.name}"
            raise StoreError(str(to.failure("replace", error)), hint) from error

    def _remove(self) -> None:
        self._session.remove(self._path)


def _stat_of(found: Attributes) -> Stat | None:
    """None for a link or a device."""
    if stat.S_ISDIR(found.mode):
        return Stat(0, 0, folder=True)
    return file_stat(found.size, found.modified) if stat.S_ISREG(found.mode) else None


@atexit.register
def hang_up() -> None:
    """End this process's sessions. The next request starts another."""
    for key in list(_sessions):
        if key[0] == os.getpid():
            _sessions.pop(key).close()
