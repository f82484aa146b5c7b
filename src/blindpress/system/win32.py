"""The calls of Windows's own interface that Python doesn't offer. Each raises `OSError` if it fails."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int64, c_void_p
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPWSTR
from functools import cache
from typing import Any

assert sys.platform == "win32"

GENERIC_WRITE = 0x40000000
DELETE = 0x10000
FILE_READ_ATTRIBUTES = 0x80
SHARE_NOTHING = 0
SHARE_ALL = 7
CREATE_NEW = 1
OPEN_EXISTING = 3
FILE_FLAG_DELETE_ON_CLOSE = 0x4000000

_MOVEFILE_REPLACE_EXISTING = 1
_MOVEFILE_WRITE_THROUGH = 8
_BELOW_NORMAL_PRIORITY_CLASS = 0x4000
_TOKEN_QUERY = 8
_TOKEN_USER = 1
_FILE_BASIC_INFO = 0
_SE_FILE_OBJECT = 1
_DACL_SECURITY_INFORMATION = 4
_SDDL_REVISION = 1
_THIS_PROCESS = HANDLE(-1)
_TICKS_BEFORE_1970 = 116_444_736_000_000_000  # of 100 ns, since 1601

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_security = ctypes.WinDLL("advapi32", use_last_error=True)
_kernel.CreateFileW.restype = HANDLE
_kernel.CreateFileW.argtypes = [LPCWSTR, DWORD, DWORD, c_void_p, DWORD, DWORD, HANDLE]


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (("length", DWORD), ("descriptor", c_void_p), ("inherit", BOOL))


class _BasicInfo(ctypes.Structure):
    _fields_ = (*((time, c_int64) for time in ("created", "read", "written", "changed")), ("attributes", DWORD))


def create_file(path: str, access: int, share: int, how: int, flags: int = 0, rights: str | None = None) -> int:
    """A handle. A new file gets `rights`, which are written in SDDL, or else inherits its folder's."""
    attributes = byref(_attributes_for(rights)) if rights else None
    handle = _kernel.CreateFileW(path, access, share, attributes, how, flags, None)
    _check(handle != HANDLE(-1).value)
    return handle


def close(handle: int) -> None:
    _kernel.CloseHandle(HANDLE(handle))


def move_file(old: str, new: str, replace: bool) -> None:
    flags = _MOVEFILE_WRITE_THROUGH | (_MOVEFILE_REPLACE_EXISTING if replace else 0)
    _check(_kernel.MoveFileExW(old, new, flags))


def change_time(handle: int) -> int:
    info = _BasicInfo()
    _check(_kernel.GetFileInformationByHandleEx(HANDLE(handle), _FILE_BASIC_INFO, byref(info), ctypes.sizeof(info)))
    return (info.changed - _TICKS_BEFORE_1970) * 100


def set_time(handle: int, modified_ns: int) -> None:
    ticks = modified_ns // 100 + _TICKS_BEFORE_1970
    if not 0 < ticks < 1 << 63:
        raise OverflowError
    _check(_kernel.SetFileTime(HANDLE(handle), None, byref(c_int64(ticks)), byref(c_int64(ticks))))


def rights_of(path: str) -> str:
    """Who may do what to a file, in SDDL."""
    with _allocated(c_void_p()) as descriptor, _allocated(LPWSTR()) as text:
        wanted = _DACL_SECURITY_INFORMATION
        code = _security.GetNamedSecurityInfoW(path, _SE_FILE_OBJECT, wanted, None, None, None, None, byref(descriptor))
        if code:
            raise ctypes.WinError(code)
        to_text = _security.ConvertSecurityDescriptorToStringSecurityDescriptorW
        _check(to_text(descriptor, _SDDL_REVISION, wanted, byref(text), None))
        return text.value


@cache
def current_user() -> str:
    """As SDDL names a user: S-1-5-21-..."""
    token = HANDLE()
    _check(_security.OpenProcessToken(_THIS_PROCESS, _TOKEN_QUERY, byref(token)))
    try:
        user = (c_void_p * 32)()  # It begins with the address of the identifier, which follows.
        _check(_security.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), byref(DWORD())))
    finally:
        _kernel.CloseHandle(token)
    with _allocated(LPWSTR()) as text:
        _check(_security.ConvertSidToStringSidW(c_void_p(user[0]), byref(text)))
        return text.value


def memory_bytes() -> int:
    status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, and then the physical memory's
    _check(_kernel.GlobalMemoryStatusEx(status))
    return status[1]


def lower_priority() -> None:
    _check(_kernel.SetPriorityClass(_THIS_PROCESS, _BELOW_NORMAL_PRIORITY_CLASS))


@cache
def _attributes_for(rights: str) -> _SecurityAttributes:
    """Files have few different rights, so each descriptor is kept."""
    descriptor = c_void_p()
    from_text = _security.ConvertStringSecurityDescriptorToSecurityDescriptorW
    _check(from_text(rights, _SDDL_REVISION, byref(descriptor), None))
    return _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)


@contextmanager
def _allocated(pointer: Any) -> Iterator[Any]:
    """For a call that allocates its answer."""
    try:
        yield pointer
    finally:
        _kernel.LocalFree(pointer)


def _check(succeeded: object) -> None:
    if not succeeded:
        raise ctypes.WinError(ctypes.get_last_error())
