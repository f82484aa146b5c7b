"""Writing a local file so that a kill, a power cut or a full disk leaves all of it or none."""

import errno
import fcntl
import os
import re
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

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
    mode, old = 0o600 if private else 0o666, _stat(path)
    if old:
        if not stat.S_ISREG(old.st_mode):
            raise OSError(errno.EISDIR, "a folder or device has that name", path)
        mode &= old.st_mode  # No more people may read it than could before.
    folder = os.path.dirname(path) or "."
    _make_folder(folder)
    with _partial_file(folder, mode) as (partial, file):
        if old and not private:
            _take_over(file.fileno(), old)
        yield file
        file.flush()
        if old and modified_ns is None:  # Inodes are reused, and the disk's clock is too coarse to tell versions apart.
            modified_ns = time.time_ns()
        if modified_ns is not None:
            with suppress(OSError, OverflowError):  # A time that this disk can't hold is no reason to fail.
                os.utime(partial, ns=(modified_ns, modified_ns))
        _flush(file.fileno())
        if overwrite:
            with _locked(path, None if overwrite is True else overwrite):
                os.replace(partial, path)
        else:
            _link(partial, path)
    flush_folder(folder)


def delete(path: str, version: str | None = None) -> None:
    """With a `version`, raises `FileChangedError` unless the file still has it."""
    with _locked(path, version):
        os.unlink(path)
    flush_folder(os.path.dirname(path) or ".")


def sweep(folder: str) -> None:
    """Remove the partial files of writers that were killed."""
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        for entry in entries:
            if is_partial(entry.name) and entry.is_file(follow_symlinks=False):
                with suppress(OSError), open(entry, "rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    os.unlink(entry)


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


@contextmanager
def _locked(path: str, version: str | None) -> Iterator[None]:
    """Whoever replaces or deletes a file locks it first, so that no one comes between this check and the change."""
    while True:
        with ExitStack() as lock:
            locked = None
            with suppress(OSError):  # There is no file, or this disk has no locks.
                access = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY  # NFS locks only for writers.
                lock.callback(os.close, descriptor := os.open(path, access | os.O_NONBLOCK))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                locked = os.fstat(descriptor)
            found = _stat(path)
            if version and (found is None or version_of(found) != version):
                raise FileChangedError(path)
            if not (locked and found) or os.path.samestat(locked, found):  # Or it was replaced while we waited.
                yield
                return


@contextmanager
def _partial_file(folder: str, mode: int) -> Iterator[tuple[str, BinaryIO]]:
    """A new hidden file, removed at the end. Its lock tells `sweep` that its writer is alive."""
    while True:
        path = os.path.join(folder, partial_name())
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


def _take_over(descriptor: int, old: os.stat_result) -> None:
    """As far as we may, so that a job run by root, or under another umask, locks no reader out."""
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
        os.fchmod(descriptor, old.st_mode & 0o666)
        os.fchown(descriptor, old.st_uid, -1)


def _link(partial: str, final: str) -> None:
    """Give `partial` a name that nothing has. A link fails if the name is taken, where a rename would replace it."""
    try:
        os.link(partial, final)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):  # FAT and some shares have no links.
            raise
        if os.path.lexists(final):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), final) from error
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
        flush_folder(os.path.dirname(folder) or ".")


def flush_folder(folder: str) -> None:
    """Make a change to the folder's names outlast a power cut."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):  # A drop box, or a share that can't.
            raise


def _flush(descriptor: int) -> None:
    """On macOS, `fsync` stops at the drive's cache. Its shares have nothing more than `fsync`."""
    if (full_sync := getattr(fcntl, "F_FULLFSYNC", None)) is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)
