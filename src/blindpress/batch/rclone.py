"""rclone:REMOTE:PATH, through `rclone serve sftp`, which brings every provider that rclone knows."""

import re
from typing import Self

from blindpress import system
from blindpress.batch.sftp import SftpPlace
from blindpress.batch.sftp_session import Session
from blindpress.errors import StoreError, UnreachableError, UsageError

# A remote may be given by its kind, with settings, like :webdav,url='https://host':. A / after it is the root.
_ORIGIN = re.compile(r"""rclone::?(?:[^:/'"]|'[^']*'|"[^"]*")+:/?""")
_LOG_PREFIX = re.compile(r"\d{4}/\d\d/\d\d [\d:]+ [A-Z]+ *: ")
_NO_ANSWER = re.compile(r"dial tcp|couldn't fetch token|401 Unauthorized")  # Then every file would fail alike.
_OPTIONS = [
    "--ask-password=false",  # It would read one from our requests.
    "--vfs-cache-mode=off",  # A file that has been closed has been uploaded.
    "--vfs-write-wait=2m",  # Its threads may take a file's pieces out of turn.
    "--vfs-case-insensitive=true",  # Many providers are, and a.jpg would silently replace A.jpg.
    "--dir-cache-time=10s",  # It sees another machine's change only when it lists the folder again.
    "--use-server-modtime",  # A bucket's listing then needs no request for each file.
]


class RclonePlace(SftpPlace):
    __slots__ = ()

    @classmethod
    def parse(cls, address: str) -> Self:
        if not _ORIGIN.match(address):
            hint = "write it like rclone:drive:photos; `rclone listremotes` shows yours"
            raise UsageError(f"{cls(address)} names no remote of rclone", hint)
        return cls(address).resolved()

    @property
    def _origin(self) -> str:
        match = _ORIGIN.match(self.address)
        assert match
        return match[0]

    @property
    def _prefix(self) -> str:
        return self._origin if self._path == "/" else super()._prefix

    @property
    def name(self) -> str:
        return self._path.rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self._origin + self._path.rpartition("/")[0].removeprefix("/"))

    def resolved(self) -> Self:
        return type(self)(self._origin + self._path.removeprefix("/"))

    def _start(self) -> Session:
        rclone = self._program("rclone", "install it from https://rclone.org, and add the remote with: rclone config")
        command = [rclone, "serve", "sftp", "--stdio", *_OPTIONS, "--", self._origin.removeprefix("rclone:")]
        try:
            return Session(command, **system.APART_FROM_CTRL_C)  # It must stay, to remove what was half written.
        except ConnectionError as error:
            raise self.failure("reach", error) from error

    def failure(self, verb: str, cause: BaseException) -> StoreError:
        if isinstance(cause, OSError) and _NO_ANSWER.search(str(cause)):
            cause = ConnectionError(cause.strerror or str(cause))
        error = super().failure(verb, cause)
        if isinstance(error, UnreachableError):
            hint = f"check that this works: {system.quote(['rclone', 'lsd', str(type(self)(self._origin))[7:]])}"
            return UnreachableError(_LOG_PREFIX.sub("", str(error)), hint)
        return error
