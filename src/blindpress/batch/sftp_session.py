"""A client for version 3 of SFTP (draft-ietf-secsh-filexfer-02), over the pipes of a program that we start.

All threads share one session, and so one connection. Each request has a number, and one thread hands every answer to
whoever waits for that number. Every failure is an `OSError`, and the end of the session is a `ConnectionError`.
"""

import errno
import io
import itertools
import os
import struct
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from enum import IntEnum
from typing import IO, Any, NamedTuple, cast

from blindpress import system
from blindpress.format.wire import Buffer

PIECE_BYTES = 32 << 10  # Every server takes this much in one read or write.
IN_FLIGHT = 64  # pieces of one file, so that a distant server is kept busy

_LONGEST_PACKET = 1 << 20
_POSIX_RENAME = b"posix-rename@openssh.com"
_TO_READ = 0x01
_TO_WRITE_ANEW = 0x02 | 0x08 | 0x10  # write, create and truncate
_HAS_SIZE = 0x01
_HAS_OWNER = 0x02
_HAS_MODE = 0x04
_HAS_TIMES = 0x08
_HAS_EXTENSIONS = 0x80000000
_OK = 0
_END = 1
_ERRORS = {2: errno.ENOENT, 3: errno.EACCES}


class _Kind(IntEnum):
    INIT = 1
    VERSION = 2
    OPEN = 3
    CLOSE = 4
    READ = 5
    WRITE = 6
    FSTAT = 8
    SETSTAT = 9
    OPENDIR = 11
    READDIR = 12
    REMOVE = 13
    MKDIR = 14
    REALPATH = 16
    STAT = 17
    RENAME = 18
    STATUS = 101
    EXTENDED = 200


class Attributes(NamedTuple):
    """Each is 0 if the server doesn't tell it."""

    size: int
    mode: int
    modified: int  # in seconds


class _Packet:
    def __init__(self, data: bytes) -> None:
        self.kind = data[0]
        self._rest = io.BytesIO(data[1:])

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self._take(size))

    def string(self) -> bytes:
        return self._take(self.number())

    def strings(self) -> Iterator[bytes]:
        """As many as are left."""
        while length := self._rest.read(4):
            yield self._take(int.from_bytes(length))

    def attributes(self) -> Attributes:
        flags = self.number()
        size = self.number(8) if flags & _HAS_SIZE else 0
        self._take(8 if flags & _HAS_OWNER else 0)
        mode = self.number() if flags & _HAS_MODE else 0
        self._take(4 if flags & _HAS_TIMES else 0)  # when it was last read
        modified = self.number() if flags & _HAS_TIMES else 0
        for _ in range(2 * self.number() if flags & _HAS_EXTENSIONS else 0):
            self.string()
        return Attributes(size, mode, modified)

    def _take(self, size: int) -> bytes:
        data = self._rest.read(size)
        if len(data) < size:
            raise ConnectionError("the server's answer is malformed")
        return data


class Session:
    def __init__(self, command: list[str], **options: Any) -> None:
        """`options` are for `subprocess.Popen`."""
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the session
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._messages, **options)
        # With no buffer of ours, a forked process has nothing to send again when it ends.
        self._requests = cast(io.BufferedWriter, self._process.stdin).raw
        self._answers = cast(IO[bytes], self._process.stdout)
        self._sending = threading.Lock()
        self._numbers = itertools.count()
        self._waiting: dict[int, Future[_Packet]] = {}
        self.ended: str | None = None  # why
        try:
            self._send(_Kind.INIT, _number(3))
            greeting = self._receive()
            greeting.number()
            self.can_replace = _POSIX_RENAME in greeting.strings()
        except BaseException as error:
            self._end(error)
            if isinstance(error, OSError):
                raise ConnectionError(self.ended) from None
            raise
        threading.Thread(target=self._hand_out_answers, daemon=True).start()

    def close(self) -> None:
        """The program ends by itself once its input does."""
        with suppress(OSError):
            self._requests.close()
        try:
            self._process.wait(timeout=3)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def stat(self, path: str) -> Attributes:
        return self._ask(_Kind.STAT, _name(path)).attributes()

    def real_path(self, path: str) -> str:
        answer = self._ask(_Kind.REALPATH, _name(path))
        answer.number()
        return system.decode_name(answer.string())

    def list_folder(self, path: str) -> dict[str, Attributes]:
        found = {}
        with self._opened(_Kind.OPENDIR, _name(path)) as handle:
            while answer := _unless_at_end(self._begin(_Kind.READDIR, handle)):
                for _ in range(answer.number()):
                    name = system.decode_name(answer.string())
                    answer.string()  # as `ls -l` would show it
                    found[name] = answer.attributes()
        return {name: attributes for name, attributes in found.items() if name not in (".", "..")}

    def read(self, path: str, start: int, length: int | None) -> bytes:
        with self._opened(_Kind.OPEN, _name(path), _number(_TO_READ), _number(0)) as handle:
            if length is not None and length <= PIECE_BYTES:
                return self._piece(handle, start, length, self._begin_read(handle, start, length))
            size = self._ask(_Kind.FSTAT, handle).attributes().size
            end = size if length is None else min(start + length, size)
            pieces = []
            asked: deque[tuple[int, int, Future[_Packet]]] = deque()
            for offset in range(start, end, PIECE_BYTES):
                wanted = min(PIECE_BYTES, end - offset)
                asked.append((offset, wanted, self._begin_read(handle, offset, wanted)))
                if len(asked) == IN_FLIGHT:
                    pieces.append(self._piece(handle, *asked.popleft()))
            pieces += [self._piece(handle, *each) for each in asked]
            return b"".join(pieces)

    def _begin_read(self, handle: bytes, offset: int, length: int) -> Future[_Packet]:
        return self._begin(_Kind.READ, handle, _number(offset, 8), _number(length))

    def _piece(self, handle: bytes, offset: int, length: int, asked: Future[_Packet]) -> bytes:
        """A server may send less than was asked for, though the file goes on."""
        data = b""
        while (answer := _unless_at_end(asked)) and (more := answer.string()):
            data += more
            if len(data) >= length:
                break
            asked = self._begin_read(handle, offset + len(data), length - len(data))
        return data

    @contextmanager
    def writer(self, path: str, mode: int | None) -> Iterator["FileWriter"]:
        """To a new file. Only when the block has ended without an error has the server taken all of it."""
        with self._opened(_Kind.OPEN, _name(path), _number(_TO_WRITE_ANEW), _with_mode(mode)) as handle:
            writer = FileWriter(self, handle)
            yield writer
            writer.wait()

    def set_mode(self, path: str, mode: int) -> None:
        self._ask(_Kind.SETSTAT, _name(path), _with_mode(mode))

    def make_folder(self, path: str) -> None:
        self._ask(_Kind.MKDIR, _name(path), _with_mode(None))

    def remove(self, path: str) -> None:
        self._ask(_Kind.REMOVE, _name(path))

    def rename(self, old: str, new: str) -> None:
        """By the protocol, this fails if the name is taken."""
        self._ask(_Kind.RENAME, _name(old), _name(new))

    def replace(self, old: str, new: str) -> None:
        """OpenSSH's extension, for a server that `can_replace`."""
        self._ask(_Kind.EXTENDED, _string(_POSIX_RENAME), _name(old), _name(new))

    @contextmanager
    def _opened(self, kind: _Kind, *fields: bytes) -> Iterator[bytes]:
        handle = _string(self._ask(kind, *fields).string())
        try:
            yield handle
        except BaseException:
            with suppress(OSError):
                self._ask(_Kind.CLOSE, handle)
            raise
        self._ask(_Kind.CLOSE, handle)

    def _ask(self, kind: _Kind, *fields: bytes) -> _Packet:
        return _success(self._begin(kind, *fields))

    def _begin(self, kind: _Kind, *fields: Buffer) -> Future[_Packet]:
        answer: Future[_Packet] = Future()
        with self._sending:
            number = next(self._numbers) % (1 << 32)
            self._waiting[number] = answer
            if self.ended:
                raise ConnectionError(self.ended)
            try:
                self._send(kind, _number(number), *fields)
            except (OSError, ValueError):  # The program has gone. The thread that reads will say why.
                pass
            except BaseException:  # Ctrl-C has left half of a request in the pipe.
                self._requests.close()
                raise
        return answer

    def _send(self, kind: _Kind, *fields: Buffer) -> None:
        rest = memoryview(b"".join([struct.pack(">IB", 1 + sum(map(len, fields)), kind), *fields]))
        while rest:
            rest = rest[self._requests.write(rest) :]

    def _receive(self) -> _Packet:
        start = self._answers.read(4)
        length = int.from_bytes(start)
        if length > _LONGEST_PACKET:
            raise ConnectionError("the server doesn't speak SFTP, or its login prints a message")
        data = self._answers.read(length)
        if len(start) < 4 or not 0 < len(data) == length:
            raise BrokenPipeError
        return _Packet(data)

    def _hand_out_answers(self) -> None:
        try:
            while True:
                packet = self._receive()
                self._waiting.pop(packet.number()).set_result(packet)
        except (OSError, KeyError) as error:
            self._end(error)

    def _end(self, cause: BaseException) -> None:
        self.close()
        self._answers.close()
        with self._messages as messages:
            messages.seek(max(messages.seek(0, os.SEEK_END) - 2000, 0))
            said = messages.read().decode(errors="replace").strip().splitlines()
        if type(cause) is ConnectionError:
            said = [str(cause)]
        self.ended = " ".join(said[-2:]) or "the connection was closed"
        while self._waiting:
            self._waiting.popitem()[1].set_exception(ConnectionError(self.ended))


class FileWriter:
    def __init__(self, session: Session, handle: bytes) -> None:
        self._session = session
        self._handle = handle
        self._offset = 0
        self._sent: deque[Future[_Packet]] = deque()

    def write(self, data: Buffer) -> None:
        view = memoryview(data)
        for start in range(0, len(view), PIECE_BYTES):
            piece = view[start : start + PIECE_BYTES]
            where = _number(self._offset, 8)
            self._sent.append(self._session._begin(_Kind.WRITE, self._handle, where, _number(len(piece)), piece))
            self._offset += len(piece)
            self.wait(but_for=IN_FLIGHT)

    def wait(self, but_for: int = 0) -> None:
        while len(self._sent) > but_for:
            _success(self._sent.popleft())


def _success(asked: Future[_Packet]) -> _Packet:
    answer = _unless_at_end(asked)
    if answer is None:
        raise OSError(errno.EIO, "the transfer broke off")
    return answer


def _unless_at_end(asked: Future[_Packet]) -> _Packet | None:
    """The answer, or None if it says that the file or the folder has no more."""
    answer = asked.result()
    if answer.kind != _Kind.STATUS:
        return answer
    status = answer.number()
    if status == _END:
        return None
    if status != _OK:
        message = next(answer.strings(), b"").decode(errors="replace")
        raise OSError(_ERRORS.get(status, errno.EIO), message or "the server refuses")
    return answer


def _number(value: int, size: int = 4) -> bytes:
    return value.to_bytes(size)


def _string(data: bytes) -> bytes:
    return _number(len(data)) + data


def _name(path: str) -> bytes:
    return _string(system.encode_name(path))


def _with_mode(mode: int | None) -> bytes:
    return _number(0) if mode is None else _number(_HAS_MODE) + _number(mode)
