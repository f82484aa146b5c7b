"""ftp://USER:PASSWORD@HOST:PORT/PATH, with the standard library's client."""

import atexit
import errno
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, Self

from blindpress.batch.file_servers import FileServerPlace, Login, file_stat
from blindpress.batch.place import Stat
from blindpress.batch.renaming import Send
from blindpress.batch.tree import Entries

_FOLDER = Stat(0, 0, folder=True)
_UNKNOWN_COMMAND = ("500", "502")
_FULL = ("452", "552")
_GONE = ("421", "425", "530")
_TIMEOUT = 120  # seconds of silence
_IDLE_SECONDS = 30  # well within the time after which a server hangs up

_idle: defaultdict[tuple[int, str], list[tuple[float, Any]]] = defaultdict(list)  # by process and server


class FtpPlace(FileServerPlace):
    __slots__ = ()

    def _connect(self, login: Login) -> Any:
        import ftplib  # It loads TLS, which a command on a disk need not wait for.

        client = ftplib.FTP(timeout=_TIMEOUT)
        try:
            client.connect(login.host, login.port or 0)
            client.login(login.user or "", login.password or "")
            client.voidcmd("TYPE I")
        except BaseException:
            client.close()
            raise
        return client

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        """A connection for this block alone. After an error its state is unknown, so it is not used again."""
        idle = _idle[os.getpid(), self._origin]
        while True:
            try:
                since, client = idle.pop()
            except IndexError:
                client = self._connect(self._login())
                break
            if time.monotonic() - since < _IDLE_SECONDS:
                break
            client.close()
        try:
            yield client
        except BaseException:
            client.close()
            raise
        idle.append((time.monotonic(), client))

    @contextmanager
    def _client(self) -> Iterator[Any]:
        """A refusal is about one file, unless its code says otherwise."""
        import ftplib

        try:
            with self._connection() as client:
                yield client
        except (ftplib.error_perm, ftplib.error_temp) as refusal:
            code = str(refusal)[:3]
            kind = ConnectionError if code in _GONE else OSError
            raise kind(errno.ENOSPC if code in _FULL else errno.EIO, str(refusal)) from None

    def stat(self) -> Stat | None:
        with self._trying("read"), self._client() as client:
            return _stat_at(client, self._path)

    def _entries(self) -> Entries:
        import ftplib

        with self._trying("list"), self._client() as client:
            client.cwd(self._path)
            try:
                listed = dict(client.mlsd())
            except ftplib.error_perm as refusal:
                if not str(refusal).startswith(_UNKNOWN_COMMAND):
                    raise
                listed = {name: {} for name in client.nlst("-a")}  # vsftpd has no MLSD.
            client.voidcmd("TYPE I")  # A listing is sent as text.
            entries: Entries = {}
            for name, facts in listed.items():
                kind = facts.get("type", "").lower()
                if name in (".", "..") or kind in ("cdir", "pdir"):
                    continue
                if kind == "file" and "size" in facts:
                    entries[name] = file_stat(int(facts["size"]), _seconds(facts.get("modify")))
                else:
                    stat = _FOLDER if kind == "dir" else _stat_at(client, f"{self._path.removesuffix('/')}/{name}")
                    entries[name + "/" * (stat is _FOLDER)] = stat
            return entries

    def _download(self, start: int, length: int | None) -> bytes:
        import ftplib

        with self._client() as client:
            if (size := _size_at(client, self._path)) is None:
                raise FileNotFoundError
            if start >= size:
                return b""
            with client.transfercmd(f"RETR {self._path}", start or None) as data, data.makefile("rb") as file:
                received = file.read(length)
            try:
                client.voidresp()
            except ftplib.error_temp:
                if len(received) != length:  # Otherwise it only says that we hung up once we had enough.
                    raise
            return received

    @contextmanager
    def _upload(self, private: bool) -> Iterator[Send]:
        self.parent._make_folders()
        with self._client() as client:
            with client.transfercmd(f"STOR {self._path}") as data:

                def send(piece: Any) -> None:
                    try:
                        data.sendall(piece)
                    except ConnectionError:  # A server that hangs up says why, such as that its disk is full.
                        client.voidresp()
                        raise

                yield send
            client.voidresp()

    def _make_folder(self) -> None:
        with self._client() as client:
            client.mkd(self._path)

    def _rename(self, to: Self, replace: bool, private: bool) -> None:
        with self._client() as client:
            client.rename(self._path, to._path)

    def _remove(self) -> None:
        with self._client() as client:
            if _size_at(client, self._path) is None:
                raise FileNotFoundError
            client.delete(self._path)


def _answer(client: Any, command: str) -> str | None:
    """What follows the reply's code, or None if the server refuses."""
    import ftplib

    try:
        return client.voidcmd(command)[4:].strip()
    except ftplib.error_perm:
        return None


def _size_at(client: Any, path: str) -> int | None:
    size = _answer(client, f"SIZE {path}")
    return None if size is None else int(size)


def _stat_at(client: Any, path: str) -> Stat | None:
    if _answer(client, f"CWD {path}") is not None:
        return _FOLDER
    if (size := _size_at(client, path)) is None:
        return None
    return file_stat(size, _seconds(_answer(client, f"MDTM {path}")))


def _seconds(stamp: str | None) -> int:
    """From a time of RFC 3659."""
    return int(datetime.strptime(stamp[:14], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()) if stamp else 0


@atexit.register
def _hang_up() -> None:
    for (process, _), idle in _idle.items():
        while idle and process == os.getpid():
            idle.pop()[1].close()
