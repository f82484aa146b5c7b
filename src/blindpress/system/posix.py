"""Linux and macOS."""

import errno
import fcntl
import os
import shlex
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

CHANGES_OPEN_FILES = True  # whether a file can be replaced or deleted while it is open
APART_FROM_CTRL_C: dict[str, Any] = {"start_new_session": True}  # for `subprocess.Popen`

_DATALESS = 0x40000000  # macOS's SF_DATALESS
_M_ARENA_MAX = -8  # of glibc's malloc.h


def usual_state_folder() -> Path:
    return Path(os.path.expanduser("~/.local/state/blindpress"))  # Unlike pathlib's, this never raises.


def address_of(path: str) -> str:
    """A path as a store's address, which has `/` between its parts."""
    return path


def path_of(address: str) -> str:
    """An address as the system's calls need it."""
    return address


def safe_name(name: str) -> str:
    """A relative name, with `/` between its parts, changed as far as this system needs to give it to a file."""
    return name


def encode_name(name: str) -> bytes:
    """A file's name as it is stored: UTF-8, but for a name that never was."""
    return os.fsencode(name)


def decode_name(stored: bytes) -> str:
    """It takes any bytes, and `encode_name` gives them back."""
    return os.fsdecode(stored)


def quote(words: Iterable[str]) -> str:
    """A command as it is typed into this system's shell."""
    return shlex.join(words)


def is_folder(entry: os.DirEntry[str]) -> bool:
    """A link to a folder is none."""
    return entry.is_dir(follow_symlinks=False)


def is_link(path: str) -> bool:
    return os.path.islink(path)


def is_placeholder(found: os.stat_result) -> bool:
    """Whether a file's content is in a cloud and not on this disk, so that reading it would download it."""
    if sys.platform == "darwin":
        return bool(found.st_flags & _DATALESS)
    return False


def change_time(path: str, found: os.stat_result) -> int:
    """When anything about a file last changed. A program that puts the time of modification back doesn't touch it."""
    return found.st_ctime_ns


def others_can_read(path: str) -> bool:
    """Whether anyone but its owner, and the system's administrators, has rights to a file."""
    return bool(os.stat(path).st_mode & 0o066)


def command_to_make_private(path: str) -> str:
    return quote(["chmod", "600", path])


def open_to_read(path: str, flags: int) -> int:
    """An opener that doesn't wait for a pipe's writer."""
    return os.open(path, flags | os.O_NONBLOCK)


def open_new(path: str, *, private: bool, replacing: str | None) -> int:
    """A new file to write. It can be renamed while it is open, and until it is closed `remove_abandoned` spares it.

    Only its owner can read a `private` one. Any other gets the permissions of the file that it is `replacing`.
    """
    mode = 0o600 if private else 0o666
    old = None
    if replacing:
        with suppress(FileNotFoundError):
            old = os.stat(replacing)
            mode &= old.st_mode  # No more people may read it than could before.
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with suppress(OSError):  # Where there are no locks, nothing is removed either.
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    if old and not private:
        _take_over(descriptor, old)
    return descriptor


def _take_over(descriptor: int, old: os.stat_result) -> None:
    """As far as we may, so that a job run by root, or under another umask, locks no reader out."""
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
        os.fchmod(descriptor, old.st_mode & 0o666)
        os.fchown(descriptor, old.st_uid, -1)


def remove_abandoned(path: str) -> None:
    """Raises `OSError` if the file's writer is alive."""
    with open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        os.unlink(path)


def set_time(descriptor: int, modified_ns: int) -> None:
    os.utime(descriptor, ns=(modified_ns, modified_ns))


def flush(descriptor: int) -> None:
    """Make a file's bytes outlast a power cut. On macOS `fsync` stops at the drive's cache, but a share has no more."""
    full_sync = getattr(fcntl, "F_FULLFSYNC", None)
    if full_sync is not None:
        try:
            fcntl.fcntl(descriptor, full_sync)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def flush_folder(folder: str) -> None:
    """Make a change to the folder's names outlast a power cut."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            flush(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):  # A drop box, or a share that can't.
            raise


@contextmanager
def changing(path: str, lock_path: str) -> Iterator[None]:
    """Held by whoever replaces or deletes `path`. A system that can't lock the file itself locks `lock_path`."""
    while True:
        try:
            access = os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY  # NFS locks only for writers.
            descriptor = os.open(path, access | os.O_NONBLOCK)
        except OSError:  # There is no file to lock.
            break
        try:
            if _lock_current(descriptor, path):
                yield
                return
        finally:
            with suppress(OSError):  # A mounted remote may complain that the file has gone.
                os.close(descriptor)
    yield


def _lock_current(descriptor: int, path: str) -> bool:
    """False if the file was replaced while we waited for its lock."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except OSError:  # This disk has no locks, or the file has gone.
        return True


def rename(old: str, new: str, *, replace: bool) -> None:
    """Unless `replace`, raises `FileExistsError` if the name is taken. The file may keep its old name too."""
    if replace:
        os.replace(old, new)
        return
    try:
        os.link(old, new)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):  # FAT and some shares have no links.
            raise
        if os.path.lexists(new):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), new) from error
        os.rename(old, new)


def remove(path: str) -> None:
    os.unlink(path)


def memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def share_freed_memory() -> None:
    """With an arena for each thread, glibc would keep what each one last freed."""
    import ctypes

    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


def lower_priority() -> None:
    os.nice(10)


def echo_program(folder: Path, variable: str) -> Path:
    """A new program in `folder`, which prints this variable of its environment."""
    script = folder / "echo"
    script.write_text(f'#!/bin/sh\nprintf "%s\\n" "${variable}"\n')
    script.chmod(0o700)
    return script
