"""sftp://USER@HOST:PORT/PATH, through the system's `ssh`, which brings the user's keys, known hosts and settings."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from blindpress import system
from blindpress.batch.sftp import SftpPlace
from blindpress.batch.sftp_session import Session
from blindpress.errors import UnreachableError

_PASSWORD_VARIABLE = "BLINDPRESS_SSH_PASSWORD"
_SETTINGS = [
    # Whatever the user has set for a login, this is only for files.
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "RequestTTY=no",
    # A server that has been silent for two minutes is given up.
    "ConnectTimeout=120",
    "ServerAliveInterval=30",
    "ServerAliveCountMax=4",
]


class SshPlace(SftpPlace):
    __slots__ = ()

    def _start(self) -> Session:
        login = self._login()
        ssh = self._program("ssh", "install OpenSSH's client")
        account = ["-l", login.user] if login.user else []
        account += ["-p", str(login.port)] if login.port else []
        arguments = [*(f"-o{each}" for each in _SETTINGS), *account, "-s", "--", login.host, "sftp"]
        try:
            if login.password:
                return _start_with_password(ssh, arguments, login.password)
            return Session([ssh, *arguments])
        except ConnectionError as error:
            by_hand = system.quote(["ssh", *account, login.host])
            hint = f"check that this logs in, and the fingerprint of a server that is not in known_hosts: {by_hand}"
            raise UnreachableError(f"can't reach {self}: {error}", hint) from error

    def resolved(self) -> Self:
        with self._trying("find"), suppress(FileNotFoundError):
            return type(self)(self._origin + self._session.real_path(self._path).removesuffix("/"))
        return self.parent.resolved().child(self.name)

    def identity(self) -> str:
        return self._origin + self._path  # Asking the server about every file of a plan would take too long.

    def _replace(self, to: Self, private: bool) -> None:
        session = self._session
        with suppress(OSError):  # As on a disk, the file keeps its permissions.
            session.set_mode(self._path, session.stat(to._path).mode & (0o600 if private else 0o666))
        if session.can_replace:
            session.replace(self._path, to._path)
        else:
            super()._replace(to, private)


def _start_with_password(ssh: str, arguments: list[str], password: str) -> Session:
    """`ssh` takes a password only from a terminal, or from a program that it runs. That can't vouch for a server."""
    with tempfile.TemporaryDirectory() as folder:
        asking = {
            "SSH_ASKPASS": str(system.echo_program(Path(folder), _PASSWORD_VARIABLE)),
            "SSH_ASKPASS_REQUIRE": "force",
            _PASSWORD_VARIABLE: password,
        }
        settings = ["-oStrictHostKeyChecking=yes", "-oNumberOfPasswordPrompts=1", "-oBatchMode=no"]
        return Session([ssh, *settings, *arguments], env=os.environ | asking)
