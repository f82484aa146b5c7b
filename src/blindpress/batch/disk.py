"""Local files, with the standard library alone."""

import errno
import fcntl
import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, Self

from blindpress.batch.place import PARTIAL_NAME, Listing, Place, Skip, Stat
from blindpress.errors import Error, StoreError

_FAULTS = (OSError, UnicodeEncodeError)


class DiskPlace(Place):
    __slots__ = ()

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (os.path.join(os.getcwd(), self.address),)  # A worker has another working folder.

    @property
    def name(self) -> str:
        return os.path.basename(os.path.abspath(self.address))

    @property
    def parent(self) -> Self:
        return type(self)(os.path.dirname(self.address.rstrip("/") or "/") or ".")

    def resolved(self) -> Self:
        with self._trying("find", _FAULTS):
            return type(self)(os.path.realpath(self.address))

    def identity(self) -> Hashable:
        try:
            found = os.stat(self.address)
        except _FAULTS:
            return os.path.abspath(self.address)
        return found.st_dev, found.st_ino

    def stat(self) -> Stat | None:
        with self._trying("read", _FAULTS):
            try:
                found = os.stat(self.address)
            except (FileNotFoundError, NotADirectoryError):
                return None
        if not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)):
            raise StoreError(f"{self} is a pipe, socket or device, not a file", "leave it out with --exclude")
        return Stat(found.st_size, found.st_mtime_ns, stat.S_ISDIR(found.st_mode))

    def walk(self, skip: Skip | None = None, after: str = "") -> Listing:
        pending = self._entries("")
        while pending:
            name = pending.pop()
            done = name <= after and not (name.endswith("/") and after.startswith(name))
            if done or (skip and skip(name.removesuffix("/"))):
                continue
            try:
                if name.endswith("/"):
                    pending += type(self)(os.path.join(self.address, name))._entries(name)
                else:
                    yield name, type(self)(os.path.join(self.address, name))._stat_of_file()
            except Error as error:
                yield name.removesuffix("/"), error

    def _entries(self, prefix: str) -> list[str]:
        """Last first. A folder's name ends in a slash, which makes it sort as the names inside it do."""
        with self._trying("list", _FAULTS), os.scandir(self.address) as entries:
            kept = (entry for entry in entries if not PARTIAL_NAME.fullmatch(entry.name))
            return sorted((prefix + e.name + "/" * e.is_dir(follow_symlinks=False) for e in kept), reverse=True)

    def _stat_of_file(self) -> Stat:
        if (found := self.stat()) is None:
            raise StoreError(f"{self} is a broken link, or has just gone", "leave it out with --exclude")
        if found.folder:
            raise StoreError(f"{self} is a link to a folder", "give it as an input, or leave it out with --exclude")
        return found

    def open(self) -> BinaryIO:
        with self._trying("read", _FAULTS):
            return open(self.address, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK))

    def read(self, start: int = 0, length: int | None = None) -> bytes:
        with self.open() as file, self._trying("read", _FAULTS):
            file.seek(start)
            return file.read(-1 if length is None else length)

    @contextmanager
    def create(
        self, *, overwrite: bool = False, private: bool = False, modified_ns: int | None = None
    ) -> Iterator[BinaryIO]:
        with self._trying("write", _FAULTS):
            if not overwrite and os.path.lexists(self.address):
                raise FileExistsError
            mode = 0o600 if private else 0o666
            if os.path.exists(self.address):
                if not os.path.isfile(self.address):
                    raise StoreError(f"can't write {self}: a folder or device has that name", "choose another name")
                mode &= os.stat(self.address).st_mode  # No more people may read it than could before.
            folder = self.parent.address
            _make_folder(folder)
            with _partial_file(self, mode) as (partial, file):
                yield file
                file.flush()
                if modified_ns is not None:
                    with suppress(OSError, OverflowError):  # A time that this disk can't hold is no reason to fail.
                        os.utime(partial, ns=(modified_ns, modified_ns))
                os.fsync(file.fileno())
                (os.replace if overwrite else _link)(partial, self.address)
            _flush_folder(folder)

    def delete(self) -> None:
        with self._trying("delete", _FAULTS):
            os.unlink(self.address)
            _flush_folder(self.parent.address)

    def sweep(self) -> None:
        with suppress(*_FAULTS), os.scandir(self.address) as entries:
            for entry in entries:
                if PARTIAL_NAME.fullmatch(entry.name) and entry.is_file(follow_symlinks=False):
                    with suppress(OSError), open(entry, "rb") as file:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                        os.unlink(entry)


@contextmanager
def _partial_file(final: DiskPlace, mode: int) -> Iterator[tuple[str, BinaryIO]]:
    """A new hidden file, removed at the end. Its lock tells `sweep` that its writer is alive."""
    while True:
        path = final._partial().address
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            with open(descriptor, "wb") as file:
                with suppress(OSError):  # Where there are no locks, nothing is swept either.
                    fcntl.flock(file, fcntl.LOCK_EX)
                if os.path.exists(path):  # Otherwise it was swept before the lock was taken.
                    yield path, file
                    return
        finally:
            with suppress(FileNotFoundError):
                os.unlink(path)


def _link(partial: str, final: str) -> None:
    """Give `partial` a name that nothing has. A link fails if the name is taken, where a rename would replace it."""
    try:
        os.link(partial, final)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):  # FAT and some shares have no links.
            raise
        if os.path.lexists(final):
            raise FileExistsError from error
        os.rename(partial, final)


def _make_folder(folder: str) -> None:
    """With its parents, each flushed."""
    missing = []
    while not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder) or "."
    for folder in reversed(missing):
        with suppress(FileExistsError):
            os.mkdir(folder)
        _flush_folder(os.path.dirname(folder) or ".")


def _flush_folder(folder: str) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):  # A drop box, or a share that can't.
            raise
