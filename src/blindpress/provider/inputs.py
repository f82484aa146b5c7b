"""What a caller of the library may give as a file: its bytes, its path, or the file itself."""

import errno
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeGuard

from blindpress.errors import StoreError, UsageError
from blindpress.format.key_text import refuse_secret
from blindpress.format.wire import Buffer

Input = Buffer | str | os.PathLike[str] | BinaryIO


def is_input(given: object) -> TypeGuard[Input]:
    return isinstance(given, Buffer | str | os.PathLike) or hasattr(given, "read")


@contextmanager
def reading(given: Input) -> Iterator[BinaryIO]:
    """A seekable file of all of it, wherever its position was. A caller's own file is left open."""
    if not is_input(given) or isinstance(given, io.TextIOBase):
        raise UsageError(f"expected bytes, a path or a binary file, not {type(given).__name__}", "open it with 'rb'")
    if isinstance(given, Buffer):
        yield io.BytesIO(given)  # Bytes are not copied, as a view of them would be.
    elif isinstance(given, str | os.PathLike):
        with _opened(given) as file, reading(file) as seekable:
            yield seekable
    else:
        with _trying("read", given):
            is_seekable = hasattr(given, "seekable") and given.seekable()
            yield given if is_seekable else io.BytesIO(given.read())


def delivered(pieces: Iterable[Buffer], out: BinaryIO | None) -> bytes:
    """A call's result; or no bytes, once it has been written to `out`."""
    if out is None:
        return b"".join(pieces)
    if not hasattr(out, "write") or isinstance(out, io.TextIOBase):
        raise UsageError(f"expected a binary file for out, not {type(out).__name__}", "open it with 'wb'")
    for piece in pieces:
        with _trying("write", out):
            _write_all(piece, out)
    return b""


def _write_all(piece: Buffer, out: BinaryIO) -> None:
    """An unbuffered file may take only the start of what it is given, and returns how much."""
    while len(piece):
        taken: int | None = out.write(piece)
        if taken is None and not isinstance(out, io.RawIOBase):  # A caller's own writer need not count.
            return
        if not taken:
            raise BlockingIOError(errno.EAGAIN, "it takes no more bytes")
        piece = memoryview(piece).cast("B")[taken:]


@contextmanager
def _trying(verb: str, file: BinaryIO) -> Iterator[None]:
    """Gives our errors for those of a caller's file."""
    if getattr(file, "closed", False):
        raise UsageError(f"can't {verb} a closed file", "keep it open until the call returns")
    try:
        yield
    except io.UnsupportedOperation:
        raise UsageError(f"the file is not open to {verb}", f"open it with '{verb[0]}b'") from None
    except OSError as error:
        raise StoreError(f"can't {verb} the file: {error.strerror or error}", "check it, and its disk") from error


def _opened(path: str | os.PathLike[str]) -> BinaryIO:
    if "\0" in str(path):
        raise UsageError("this text is not a path", "give a file's name, or its content as bytes")
    refuse_secret(str(path))
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise StoreError(f"can't read {path}: {error.strerror}", "check the path") from None
