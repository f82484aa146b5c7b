"""Local files, with the standard library alone."""

import os
import stat
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, Self

from blindpress import atomic
from blindpress.batch.place import Listing, Place, Skip, Stat, is_internal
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
            raise StoreError(
                f"{self} is a pipe, socket or device, not a file", "give a file; in a folder, use --exclude"
            )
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
            kept = (entry for entry in entries if not is_internal(entry.name))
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
        with (
            self._trying("write", _FAULTS),
            atomic.create(self.address, overwrite=overwrite, private=private, modified_ns=modified_ns) as file,
        ):
            yield file

    def delete(self) -> None:
        with self._trying("delete", _FAULTS):
            os.unlink(self.address)
            atomic.flush_folder(self.parent.address)

    def sweep(self) -> None:
        atomic.sweep(self.address)
