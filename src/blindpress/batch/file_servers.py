"""What FTP and SFTP share: a login in the URL, and real folders."""

import time
from abc import abstractmethod
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from blindpress.atomic import is_partial
from blindpress.batch.place import Stat
from blindpress.batch.renaming import RenamingPlace
from blindpress.batch.tree import TreePlace
from blindpress.errors import Error, UsageError

_ABANDONED_NS = 24 * 3600 * 10**9


class Login(NamedTuple):
    host: str
    port: int | None
    user: str | None
    password: str | None


class FileServerPlace(TreePlace, RenamingPlace):
    """All that follows the host is the path, as it is written: a name may hold `?`, `#` or `%`."""

    __slots__ = ()

    @abstractmethod
    def _make_folder(self) -> None: ...

    @property
    def _origin(self) -> str:
        return "/".join(self.address.split("/", 3)[:3])

    @property
    def _path(self) -> str:
        return "/" + self.address.removeprefix(self._origin).strip("/")

    def _login(self) -> Login:
        account, _, server = self._origin.partition("://")[2].rpartition("@")
        user, _, password = account.partition(":")
        host, port = server.rsplit(":", 1) if ":" in server.rpartition("]")[2] else (server, "")
        if not host or (port and not port.isdecimal()):
            raise UsageError(f"{self} names no server", "write it like sftp://user@host:22/folder")
        return Login(host.strip("[]"), int(port) if port else None, unquote(user) or None, unquote(password) or None)

    def _make_folders(self) -> None:
        """This one and those above it, which another writer may be making too."""
        if self._path == "/" or self.exists():
            return
        self.parent._make_folders()
        try:
            self._make_folder()
        except OSError:
            if not self.exists():
                raise

    def sweep(self) -> None:
        """No lock shows that a writer is alive, so a partial file gets a day."""
        with suppress(Error):
            for name in filter(is_partial, self._entries()):
                if (stat := self.child(name).stat()) and 0 < stat.modified_ns < time.time_ns() - _ABANDONED_NS:
                    self.child(name).delete()


def file_stat(size: int, seconds: int) -> Stat:
    """These servers tell no more of a version than its size and its time, in whole seconds."""
    return Stat(size, seconds * 10**9, version=f"{size:x}-{seconds:x}")
