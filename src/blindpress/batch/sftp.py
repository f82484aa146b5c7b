"""sftp://USER@HOST:PORT/PATH. The server must be in ~/.ssh/known_hosts."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

from blindpress import extras
from blindpress.batch.file_servers import TIMEOUT, FileServerPlace, Login, file_stat
from blindpress.batch.place import Stat
from blindpress.batch.renaming import Send
from blindpress.batch.streams import CHUNK_BYTES
from blindpress.batch.tree import Entries
from blindpress.errors import StoreError, UnreachableError
from blindpress.format.wire import Buffer


class _Connection(NamedTuple):
    ssh: Any
    files: Any

    def close(self) -> None:
        self.ssh.close()


class _RefuseUnknownServers:
    """A paramiko policy. Whoever posed as the server would get the password, and the files that are decrypted to it."""

    def missing_host_key(self, client: Any, hostname: str, key: Any) -> None:
        hint = "log in once with ssh, and check the fingerprint that it shows"
        raise UnreachableError(f"the server {hostname} is not in ~/.ssh/known_hosts", hint)


class SftpPlace(FileServerPlace):
    __slots__ = ()

    def _connect(self, login: Login) -> _Connection:
        ssh = extras.require("paramiko", "stores").SSHClient()
        try:
            ssh.load_system_host_keys()
            ssh.set_missing_host_key_policy(_RefuseUnknownServers())
            ssh.connect(login.host, login.port or 22, login.user, login.password, timeout=TIMEOUT)
            files = ssh.open_sftp()
        except BaseException:
            ssh.close()
            raise
        files.get_channel().settimeout(TIMEOUT)
        return _Connection(ssh, files)

    def resolved(self) -> Self:
        with self._trying("find"), self._client() as (_, files), suppress(FileNotFoundError):
            return type(self)(self._origin + files.normalize(self._path).removesuffix("/"))
        return self.parent.resolved().child(self.name)

    def identity(self) -> str:
        return self._origin + self._path  # Asking the server about every file of a plan would take too long.

    def stat(self) -> Stat | None:
        with self._trying("read"), self._client() as (_, files):
            try:
                found = files.stat(self._path)
            except FileNotFoundError:
                return None
        if (known := _stat_of(found)) is None:
            raise StoreError(f"{self} is a pipe, socket or device, not a file", "leave it out with --exclude")
        return known

    def _entries(self) -> Entries:
        with self._trying("list"), self._client() as (_, files):
            listed = files.listdir_attr(self._path)
        return {each.filename + "/" * stat.S_ISDIR(each.st_mode): _stat_of(each) for each in listed}

    def _download(self, start: int, length: int | None) -> bytes:
        with self._client() as (_, files), files.open(self._path, "rb") as file:
            size = file.stat().st_size
            end = size if length is None else min(start + length, size)
            return b"".join(file.readv([(start, end - start)])) if start < end else b""

    @contextmanager
    def _upload(self, private: bool) -> Iterator[Send]:
        self.parent._make_folders()
        with self._client() as (_, files), files.open(self._path, "wb", bufsize=0) as file:
            if private:
                file.chmod(0o600)

            def send(data: Buffer) -> None:
                """paramiko looks at the answers to pipelined writes only at the next write that is not."""
                for start in range(0, len(data), CHUNK_BYTES):
                    piece = bytes(data[start : start + CHUNK_BYTES])
                    file.set_pipelined(True)
                    file.write(piece[:-1])
                    file.set_pipelined(False)
                    file.write(piece[-1:])

            yield send

    def _make_folder(self) -> None:
        with self._client() as (_, files):
            files.mkdir(self._path)

    def _rename(self, to: Self, replace: bool, private: bool) -> None:
        if not replace:
            try:
                with self._client() as (_, files):
                    files.rename(self._path, to._path)  # SFTP's own refuses a name that is taken.
            except OSError:
                to._expect(False, "write")
                raise
            return
        with self._client() as (_, files):
            with suppress(OSError):  # As on a disk, the file keeps its permissions.
                files.chmod(self._path, files.stat(to._path).st_mode & (0o600 if private else 0o666))
            files.posix_rename(self._path, to._path)

    def _remove(self) -> None:
        with self._client() as (_, files):
            files.remove(self._path)


def _stat_of(found: Any) -> Stat | None:
    """None for a link or a device."""
    if stat.S_ISDIR(found.st_mode):
        return Stat(0, 0, folder=True)
    return file_stat(found.st_size, found.st_mtime or 0) if stat.S_ISREG(found.st_mode) else None
