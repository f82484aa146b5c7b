"""Windows. `posix` says what each function is for."""

import msvcrt
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from blindpress.system import win32
from blindpress.system.windows_text import quote as quote
from blindpress.system.windows_text import safe_name as safe_name

assert sys.platform == "win32"

CHANGES_OPEN_FILES = False
APART_FROM_CTRL_C: dict[str, Any] = {"creationflags": 0x200}  # CREATE_NEW_PROCESS_GROUP

# FILE_ATTRIBUTE_OFFLINE, _RECALL_ON_OPEN and _RECALL_ON_DATA_ACCESS, which OneDrive and its like set.
_NOT_HERE = 0x1000 | 0x40000 | 0x400000
_LONGEST_PLAIN_PATH = 210  # of 260, which leaves room for a partial file's name
_ALLOWED = re.compile(r"\(A;[^;]*;[^;]*;[^;]*;[^;]*;([^;)]+)\)")  # whom an entry in SDDL gives rights
_ADMINISTRATORS = {"SY", "BA", "LA", "OW"}  # the system, its administrators, the first of them, and the file's owner
_WAITS = (0.01, 0.05, 0.2, 0.5, 1, 2)  # in seconds, for a file that is in use


def usual_state_folder() -> Path:
    import platformdirs

    return platformdirs.user_state_path("blindpress", appauthor=False)


def address_of(path: str) -> str:
    drive, rest = os.path.splitdrive(path)
    if drive and not rest:  # A name can't be joined to C:, which is that drive's working folder.
        path = os.path.abspath(path)
    return path.replace("\\", "/").replace("//?/UNC/", "//", 1).removeprefix("//?/")


def path_of(address: str) -> str:
    """Only with this prefix may a path be long."""
    path = os.path.abspath(address)
    if len(path) <= _LONGEST_PLAIN_PATH:
        return address
    return "\\\\?\\UNC" + path[1:] if path.startswith("\\\\") else "\\\\?\\" + path


def encode_name(name: str) -> bytes:
    try:
        return name.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # Windows lets a name hold half of a character.
        return os.fsencode(name)


def decode_name(stored: bytes) -> str:
    return stored.decode(errors="surrogateescape")


def is_folder(entry: os.DirEntry[str]) -> bool:
    if not entry.is_dir(follow_symlinks=False):
        return False
    return entry.stat(follow_symlinks=False).st_reparse_tag != stat.IO_REPARSE_TAG_MOUNT_POINT  # a junction


def is_link(path: str) -> bool:
    try:
        return os.lstat(path).st_reparse_tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    except OSError:
        return False


def is_placeholder(found: os.stat_result) -> bool:
    return bool(found.st_file_attributes & _NOT_HERE)


def change_time(path: str, found: os.stat_result) -> int:
    """Here Python's `st_ctime` is when the file was made."""
    try:
        handle = win32.create_file(path, win32.FILE_READ_ATTRIBUTES, win32.SHARE_ALL, win32.OPEN_EXISTING)
        try:
            return win32.change_time(handle)
        finally:
            win32.close(handle)
    except OSError:
        return found.st_ctime_ns


def others_can_read(path: str) -> bool:
    rights = win32.rights_of(path)
    allowed = set(_ALLOWED.findall(rights))
    return "NO_ACCESS_CONTROL" in rights or bool(allowed - _ADMINISTRATORS - {win32.current_user()})


def command_to_make_private(path: str) -> str:
    return quote(["icacls", path, "/inheritance:r", "/grant:r", f"*{win32.current_user()}:F"])


def open_to_read(path: str, flags: int) -> int:
    if os.path.isdir(path):  # Windows would blame permissions.
        raise IsADirectoryError(path)
    return os.open(path, flags)


def open_new(path: str, *, private: bool, replacing: str | None) -> int:
    rights = None
    if private:
        rights = f"D:P(A;;FA;;;{win32.current_user()})(A;;FA;;;SY)"
    elif replacing:
        with suppress(OSError):
            rights = win32.rights_of(replacing)
    access = win32.GENERIC_WRITE | win32.FILE_READ_ATTRIBUTES
    handle = win32.create_file(path, access, win32.SHARE_ALL, win32.CREATE_NEW, rights=rights)
    return msvcrt.open_osfhandle(handle, os.O_WRONLY | os.O_NOINHERIT)


def remove_abandoned(path: str) -> None:
    """A file that anyone has open can't be opened unshared."""
    flags = win32.FILE_FLAG_DELETE_ON_CLOSE
    win32.close(win32.create_file(path, win32.DELETE, win32.SHARE_NOTHING, win32.OPEN_EXISTING, flags))


def set_time(descriptor: int, modified_ns: int) -> None:
    win32.set_time(msvcrt.get_osfhandle(descriptor), modified_ns)


def flush(descriptor: int) -> None:
    os.fsync(descriptor)


def flush_folder(folder: str) -> None:
    """A folder can't be flushed. `rename` asks Windows to write through instead."""


@contextmanager
def changing(path: str, lock_path: str) -> Iterator[None]:
    """A file that is open can't be replaced, and a lock on it would stop its readers."""
    import filelock

    if not os.path.lexists(path):
        yield
        return
    with filelock.FileLock(lock_path):
        yield
    with suppress(OSError):  # If another has it open, that one removes it.
        remove_abandoned(lock_path)


def rename(old: str, new: str, *, replace: bool) -> None:
    _once_free(lambda: win32.move_file(old, new, replace))


def remove(path: str) -> None:
    _once_free(lambda: os.unlink(path))


def _once_free(change: Callable[[], None]) -> None:
    """A virus scanner, an indexer or another run may have the file open for a moment."""
    for seconds in _WAITS:
        try:
            return change()
        except PermissionError:
            time.sleep(seconds)
    try:
        change()
    except PermissionError as error:
        raise PermissionError(error.errno, "it is read-only, or another program has it open") from error


def memory_bytes() -> int:
    return win32.memory_bytes()


def share_freed_memory() -> None:
    """Windows's threads share one heap already."""


def lower_priority() -> None:
    win32.lower_priority()


def echo_program(folder: Path, variable: str) -> Path:
    script = folder / "echo.cmd"
    script.write_text(f"@setlocal EnableDelayedExpansion\n@echo(!{variable}!\n")  # Then cmd reads no sign in it.
    return script
