"""Writing a local file so that a kill, a power cut or a full disk leaves all of it or none."""

import errno
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from blindpress import system

PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.bp-partial")


class FileChangedError(OSError):
    """A file is no longer the version that was expected, or has gone."""


def partial_name() -> str:
    """A new name for a file that is not yet complete. Its last eight digits are a checksum of the first eight."""
    return _partial_name(os.urandom(4).hex())


def is_partial(name: str) -> bool:
    """Whether a name begins with one that `partial_name` gave. A user's file that only looks like one doesn't."""
    return bool(PARTIAL_NAME.match(name)) and name.startswith(_partial_name(name[1:9]))


def _partial_name(digits: str) -> str:
    return f".{digits}{zlib.crc32(digits.encode()):08x}.bp-partial"


def version_of(found: os.stat_result) -> str:
    """Differs once the file has been written to, or replaced."""
    return f"{found.st_ino:x}-{found.st_size:x}-{found.st_mtime_ns:x}"


@contextmanager
def create(
    path: str, *, overwrite: bool | str = False, private: bool = False, modified_ns: int | None = None
) -> Iterator[BinaryIO]:
    """A writer whose bytes get the name `path` only if its block ends without an error. Makes missing folders.

    Raises `FileExistsError` unless `overwrite`. If that is a version, raises `FileChangedError` unless the file still
    has it. A `private` file is readable by its owner only; any other takes the owner and permissions of the file that
    it replaces.
    """
    if not overwrite and os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
    old = _stat(path)
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(errno.EISDIR, "a folder or device has that name", path)
    folder = os.path.dirname(path) or "."
    _make_folder(folder)
    with _partial_file(folder, private=private, replacing=path if old else None) as (partial, file):
        yield file
        file.flush()
        if old and modified_ns is None:  # Inodes are reused, and the disk's clock is too coarse to tell versions apart.
            modified_ns = time.time_ns()
        if modified_ns is not None:
            with suppress(OSError, OverflowError):  # A time that this disk can't hold is no reason to fail.
                system.set_time(file.fileno(), modified_ns)
        system.flush(file.fileno())
        if overwrite:
            with _locked(path, None if overwrite is True else overwrite):
                system.rename(partial, path, replace=True)
        else:
            system.rename(partial, path, replace=False)
    system.flush_folder(folder)


def delete(path: str, version: str | None = None) -> None:
    """With a `version`, raises `FileChangedError` unless the file still has it."""
    with _locked(path, version):
        system.remove(path)
    system.flush_folder(os.path.dirname(path) or ".")


def sweep(folder: str) -> None:
    """Remove the partial files of writers that were killed."""
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            if is_partial(entry.name) and entry.is_file(follow_symlinks=False):
                with suppress(OSError):
                    system.remove_abandoned(entry.path)


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


@contextmanager
def _locked(path: str, version: str | None) -> Iterator[None]:
    """Whoever replaces or deletes a file locks it first, so that no one comes between this check and the change."""
    folder, name = os.path.split(path)
    lock_name = _partial_name(f"{zlib.crc32(system.encode_name(name.casefold())):08x}") + ".lock"
    with system.changing(path, os.path.join(folder, lock_name)):
        if version:
            found = _stat(path)
            if found is None or version_of(found) != version:
                raise FileChangedError(path)
        yield


@contextmanager
def _partial_file(folder: str, *, private: bool, replacing: str | None) -> Iterator[tuple[str, BinaryIO]]:
    """A new hidden file, which `sweep` spares, and which is removed at the end."""
    while True:
        path = os.path.join(folder, partial_name())
        descriptor = system.open_new(path, private=private, replacing=replacing)
        try:
            with open(descriptor, "wb") as file:
                if os.path.exists(path):  # Otherwise it was swept before it could be locked.
                    yield path, file
                    return
        finally:
            with suppress(FileNotFoundError):
                system.remove(path)


def _make_folder(folder: str) -> None:
    """With its parents, each flushed."""
    missing = []
    while not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder) or "."
    for folder in reversed(missing):
        with suppress(FileExistsError):
            os.mkdir(folder)
        system.flush_folder(os.path.dirname(folder) or ".")
