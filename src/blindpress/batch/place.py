"""A file or folder in any store: what the commands read and write.

Every file has a *version*, like HTTP's ETag, which `stat`, `walk` and `open` give. A read, a write or a delete that
is given a version happens only if the file still has it, and otherwise raises `ChangedError`. So this loses no one
else's change:

    with place.open() as old, place.create(overwrite=old.stat.version) as new:
        new.write(edited(old.read()))

Windows can't replace or delete a file that is open, so there that closes this thread's readers of it.
"""

import errno
import io
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import BinaryIO, NamedTuple, Self

from blindpress.atomic import PARTIAL_NAME, FileChangedError, is_partial, partial_name
from blindpress.batch.streams import RangeReader
from blindpress.errors import ChangedError, Error, ExistsError, MissingError, StoreError, UnreachableError, UsageError
from blindpress.format.wire import Buffer
from blindpress.parallel import stop_if_interrupted

READ_AHEAD = 8 << 20  # the most that a remote file's reader fetches before it is asked for
DICTIONARIES = ".blindpress-dictionaries"  # the folder in which the service keeps them, inside its store
_NO_NAMES = frozenset(["", ".", ".."])
_PASSWORD = re.compile(r"(://[^/:]*:)[^/]+@")
_RCLONE_SECRET = re.compile(r"""(,\w*(?:pass|secret|token|key)\w*=)(?:'[^']*'|"[^"]*"|[^,:]*)""")  # in rclone's remotes
_REFUSED_HEADER = re.compile(r"(Invalid header value) .*")  # Python quotes the value, which may be a credential.

Overwrite = bool | str  # what a write may replace: nothing, anything, or just this version
Skip = Callable[[str], bool]


def is_internal(name: str, sources: bool = False) -> bool:
    """Whether the file with this relative name is one of the program's own, which a walk doesn't list.

    Among a user's `sources`, only what is sure to be ours is left out.
    """
    if not name.startswith(".") and "/." not in name:
        return False
    folder, _, last = name.rpartition("/")
    if sources:
        return is_partial(last)
    is_dictionary = folder.rpartition("/")[2] == DICTIONARIES and last.endswith(".npy")
    return is_dictionary or is_partial(last) or bool(PARTIAL_NAME.fullmatch(last))


def without_passwords(text: str) -> str:
    """With the password of each URL or remote hidden."""
    if "rclone:" in text:
        text = _RCLONE_SECRET.sub(r"\1***", text)
    return _PASSWORD.sub(r"\1***@", text) if "@" in text else text


class Stat(NamedTuple):
    size: int
    modified_ns: int  # 0 if the store gives no time
    folder: bool = False
    version: str = ""  # of a file: printable ASCII, with no quotes
    retained: bool = False  # a hard link or the bucket's history would keep these bytes; a listing may not know
    change_mark: str = ""  # see `fingerprint`; only a disk has one
    placeholder: bool = False  # its content is in a cloud, and reading it would download it

    @property
    def fingerprint(self) -> str:
        """Differs whenever the content may have changed, even if the size and the time were put back.

        A disk also changes it when a file is renamed, linked or given other permissions. Elsewhere it is the version.
        """
        return self.version + self.change_mark


class OpenFile(io.BufferedReader):
    """One version of a file, however long it is read for."""

    def __init__(self, raw: io.RawIOBase, stat: Stat, buffer_size: int = io.DEFAULT_BUFFER_SIZE) -> None:
        super().__init__(raw, buffer_size)
        self.stat = stat

    def read(self, size: int | None = -1, /) -> bytes:
        stop_if_interrupted()
        return super().read(size)


Listing = Iterator[tuple[str, Stat | Error]]


@dataclass(frozen=True, slots=True, repr=False)
class Place(ABC):
    """Only an address: making one touches nothing, and it can be pickled. Every failure is a `StoreError`."""

    address: str

    def __str__(self) -> str:
        return without_passwords(self.address)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    @property
    def name(self) -> str:
        return self.address.rstrip("/").rpartition("/")[2]

    @property
    def parent(self) -> Self:
        return type(self)(self.address.rstrip("/").rpartition("/")[0])

    def child(self, name: str) -> Self:
        """The place at a relative name with `/` between its parts. It follows links: see `inside`."""
        if not _NO_NAMES.isdisjoint(name.split("/")) or "\0" in name:
            raise self._outside(name)
        if self.safe_name(name) != name:  # On Windows, \ and C: would lead elsewhere.
            raise UsageError(f"this system allows no file to be named {name!r}", "give it another name")
        return type(self)(self._prefix + name)

    @property
    def _prefix(self) -> str:
        """What the address of everything in this folder begins with."""
        return self.address.removesuffix("/") + "/"

    def safe_name(self, name: str) -> str:
        """A relative name, changed if this store forbids it. Only a disk under Windows changes any."""
        return name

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
        return other.resolved()._prefix.startswith(self.resolved()._prefix)

    def resolved(self) -> Self:
        """This place under its plainest address, with no link in it."""
        return type(self)(self.address.removesuffix("/"))

    def identity(self) -> Hashable:
        """Equal for two addresses of one file."""
        return self.resolved()

    def confuses(self, first: str, second: str) -> bool:
        """Whether this folder takes two names that differ, in case or in Unicode's form, for one."""
        return False

    @abstractmethod
    def stat(self) -> Stat | None:
        """None if nothing is here."""

    def exists(self) -> bool:
        return self.stat() is not None

    def can_hold_files(self) -> bool:
        """Whether this is a folder, or the part of a bucket that would be one."""
        return (stat := self.stat()) is not None and stat.folder

    @abstractmethod
    def walk(self, skip: Skip | None = None, after: str = "", *, sources: bool = False) -> Listing:
        """Every file below this folder, or why it can't be read, in order of relative name from `after` on.

        What `skip` accepts need not be looked at: it may be listed or not. Give `sources` for a user's own folder,
        in which a file may have a name like one of ours.
        """

    def names(self) -> Iterator[str]:
        """Those that `walk` gives, in any order. A store with real folders is spared a look at each file."""
        return (name for name, _ in self.walk())

    @abstractmethod
    def read(self, start: int = 0, length: int | None = None, version: str | None = None) -> bytes:
        """Just these bytes; fewer if the file ends first."""

    def open(self, read_ahead: int = READ_AHEAD) -> OpenFile:
        """A seekable reader."""
        if (stat := self.stat()) is None or stat.folder:
            raise self.failure("read", FileNotFoundError())
        ranges = RangeReader(lambda start, length: self.read(start, length, stat.version), stat.size, read_ahead)
        return OpenFile(ranges, stat, buffer_size=1)

    @abstractmethod
    def create(
        self, *, overwrite: Overwrite = False, private: bool = False, modified_ns: int | None = None, size: int = 0
    ) -> AbstractContextManager[BinaryIO]:
        """A writer whose bytes get this name, all at once and durably, only if its block ends without an error.

        Raises `ExistsError` if the name is taken, unless `overwrite`. A disk keeps `modified_ns` and, as SFTP does,
        `private` (owner-only). `size` is about how much will be written, which a bucket must know past 150 GB.
        """

    def write(
        self, data: Buffer, *, overwrite: Overwrite = False, private: bool = False, modified_ns: int | None = None
    ) -> None:
        """`create`, for bytes that are at hand."""
        with self.create(overwrite=overwrite, private=private, modified_ns=modified_ns, size=len(data)) as file:
            file.write(data)

    @abstractmethod
    def delete(self, version: str | None = None) -> None: ...

    def try_changes(self) -> None:
        """Raises unless this folder's files may be replaced and deleted. No call tells, so a new one is tried."""
        trial = self.child(partial_name())  # If a kill leaves the file, no walk lists it, and a sweep clears it.
        with suppress(MissingError):  # A store that forbids deleting refuses this too, before it has a file to keep.
            trial.delete()
        trial.write(b"")
        try:
            trial.write(b"", overwrite=True)
        finally:
            trial.delete()

    def sweep(self) -> None:  # noqa: B027 - not every store has anything to clear
        """Clear from this folder what killed writers left."""

    def _require(self, overwrite: Overwrite, found: Stat | None, verb: str = "write") -> None:
        """Raise unless `overwrite` allows what was `found` here."""
        if not overwrite and found:
            raise self.failure(verb, FileExistsError())
        if overwrite and overwrite is not True and overwrite != (found and found.version):
            raise self.failure(verb, FileChangedError())

    def failure(self, verb: str, cause: BaseException) -> StoreError:
        """Our error for what a store raised."""
        if isinstance(cause, FileChangedError):
            return ChangedError(f"can't {verb} {self}: another program changed it meanwhile", "run this again")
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
        reason = _REFUSED_HEADER.sub(r"\1", without_passwords(reason))
        if isinstance(cause, PermissionError):
            return StoreError(f"can't {verb} {self}: {reason}", "check its permissions, or your credentials")
        # A client library raises errors of its own when it gets no usable answer, and built-in ones about one file.
        if isinstance(cause, ConnectionError | TimeoutError | EOFError) or type(cause).__module__ != "builtins":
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
