"""A file or folder in any store: what the commands read and write."""

import errno
import io
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple, Self

from blindpress.atomic import PARTIAL_NAME
from blindpress.errors import Error, ExistsError, MissingError, StoreError, UnreachableError, UsageError
from blindpress.format.wire import Buffer

CHUNK_BYTES = 8 << 20  # the most of a stream that is held at once
DICTIONARIES = ".blindpress-dictionaries"  # the folder in which the service keeps them, inside its store

Skip = Callable[[str], bool]


def is_internal(name: str) -> bool:
    """Whether a file or folder is one of the program's own, which no walk lists."""
    return name == DICTIONARIES or bool(PARTIAL_NAME.fullmatch(name))


class Stat(NamedTuple):
    size: int
    modified_ns: int
    folder: bool = False


Listing = Iterator[tuple[str, Stat | Error]]


@dataclass(frozen=True, slots=True)
class Place(ABC):
    """Only an address: making one touches nothing, and it can be pickled. Every failure is a `StoreError`."""

    address: str

    def __str__(self) -> str:
        return self.address

    @property
    def name(self) -> str:
        return self.address.rstrip("/").rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.address.rstrip("/").rpartition("/")[0])

    def child(self, name: str) -> Self:
        """The place at a relative name with `/` between its parts. It follows links: see `inside`."""
        if any(part in ("", ".", "..") for part in name.split("/")) or "\0" in name:
            raise self._outside(name)
        return type(self)(f"{self.address.removesuffix('/')}/{name}")

    def inside(self, name: str) -> Self:
        """`child` for a name that anyone may have chosen: not even a link leads it out of this folder."""
        found = self.child(name)
        if not self.holds(found):
            raise self._outside(name)
        return found

    def _outside(self, name: str) -> UsageError:
        return UsageError(f"{name!r} is not a name inside the folder", "use a relative name, with no . or .. in it")

    def holds(self, other: "Place") -> bool:
        """Whether `other` is this folder or lies in it."""
        return f"{other.resolved()}/".startswith(f"{self.resolved().address.removesuffix('/')}/")

    def resolved(self) -> Self:
        """This place under its plainest address, with no link in it."""
        return type(self)(self.address.removesuffix("/"))

    def identity(self) -> Hashable:
        """Equal for two addresses of one file."""
        return self.resolved()

    @abstractmethod
    def stat(self) -> Stat | None:
        """None if nothing is here."""

    def exists(self) -> bool:
        return self.stat() is not None

    @abstractmethod
    def walk(self, skip: Skip | None = None, after: str = "") -> Listing:
        """Every file below this folder, or why it can't be read, in order of relative name from `after` on.

        What `skip` accepts need not be looked at: it may be listed or not.
        """

    @abstractmethod
    def read(self, start: int = 0, length: int | None = None) -> bytes:
        """Just these bytes; fewer if the file ends first."""

    def open(self) -> BinaryIO:
        """A seekable reader."""
        if (stat := self.stat()) is None or stat.folder:
            raise self.failure("read", FileNotFoundError())
        return io.BufferedReader(_Ranges(self, stat), buffer_size=1)

    @abstractmethod
    def create(
        self, *, overwrite: bool = False, private: bool = False, modified_ns: int | None = None
    ) -> AbstractContextManager[BinaryIO]:
        """A writer whose bytes get this name, all at once and durably, only if its block ends without an error.

        Raises `ExistsError` unless `overwrite`. Only a disk keeps `private` (owner-only) and `modified_ns`.
        """

    def write(
        self, data: Buffer, *, overwrite: bool = False, private: bool = False, modified_ns: int | None = None
    ) -> None:
        """`create`, for bytes that are at hand."""
        with self.create(overwrite=overwrite, private=private, modified_ns=modified_ns) as file:
            file.write(data)

    @abstractmethod
    def delete(self) -> None: ...

    def sweep(self) -> None:  # noqa: B027 - only a disk has anything to clear
        """Clear from this folder what killed writers left."""

    def failure(self, verb: str, cause: BaseException) -> StoreError:
        """Our error for what a store raised."""
        if isinstance(cause, FileExistsError):
            return ExistsError(f"{self} already exists", "give --force to replace it")
        if isinstance(cause, FileNotFoundError) or (
            verb == "read" and isinstance(cause, IsADirectoryError | NotADirectoryError)
        ):
            return MissingError(f"can't {verb} {self}: there is no such file", "check the name")
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return StoreError(f"can't {verb} {self}: the disk is full", "free some space, then run this again")
        if isinstance(cause, UnicodeEncodeError):
            return StoreError(f"can't {verb} {self}: its name is not UTF-8, which this store needs", "rename it")
        reason = " ".join(str(getattr(cause, "strerror", None) or cause).split()) or type(cause).__name__
        if isinstance(cause, PermissionError):
            return StoreError(f"can't {verb} {self}: {reason}", "check its permissions, or your credentials")
        # A client library raises errors of its own when it gets no usable answer, and built-in ones about one file.
        if isinstance(cause, ConnectionError | TimeoutError) or type(cause).__module__ != "builtins":
            return UnreachableError(
                f"can't {verb} {self}: {reason}", "check that the store is up, and your credentials"
            )
        return StoreError(f"can't {verb} {self}: {reason}", "check the name and the store, then run this again")

    @contextmanager
    def _trying(self, verb: str, faults: type[Exception] | tuple[type[Exception], ...] = Exception) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except faults as cause:
            raise self.failure(verb, cause) from cause


class _Ranges(io.RawIOBase):
    """A file over ranged reads. It fetches no more than was asked for at first, and more as reading goes on."""

    def __init__(self, place: Place, stat: Stat) -> None:
        self.place, self.stat, self.size = place, stat, stat.size
        self.position = self.start = 0
        self.held = b""

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self.position = offset + (0, self.position, self.size)[whence]
        return self.position

    def readinto(self, buffer: Any) -> int:
        if self.position >= self.size:
            return 0
        if not 0 <= self.position - self.start < len(self.held):
            self._fetch(max(len(buffer), min(2 * len(self.held), CHUNK_BYTES) if self.start else 0))
        part = memoryview(self.held)[self.position - self.start :][: len(buffer)]
        buffer[: len(part)] = part
        self.position += len(part)
        return len(part)

    def readall(self) -> bytes:
        if self.position >= self.size:
            return b""
        self._fetch(self.size)
        self.position += len(self.held)
        return self.held

    def _fetch(self, length: int) -> None:
        fetched = self.place.read(self.position, min(length, self.size - self.position))
        if self.held and self.place.stat() != self.stat:  # Parts of two versions would make a damaged file.
            raise StoreError(f"{self.place} changed while it was read", "run this again")
        self.start, self.held = self.position, fetched
