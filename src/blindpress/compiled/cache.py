"""Compiled kernels on disk. One that is stale, damaged or unreadable counts as missing, and is compiled again."""

import contextlib
import functools
import hashlib
import inspect
import logging
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, serialize

from blindpress.compiled import sources

_CHECK_BYTES = 32


class KernelCache(caching.FunctionCache):
    """Numba's cache, in the folder that Numba picks, but in files that are checked before they are run."""

    def __init__(self, function: Callable[..., Any], wide_bytes: int) -> None:
        super().__init__(function)
        version = sources.digest(inspect.getfile(function)) + f"{numba.__version__} {wide_bytes}".encode()
        self._cache_file: Any = _CheckedFiles(Path(self.cache_path, self._impl.filename_base), version)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _say_once(f"can't keep the compiled code ({error.strerror}); NUMBA_CACHE_DIR names another folder for it")


class _CheckedFiles:
    """A file for each `key`, which is a kernel's argument types and the processor.

    Each starts with a hash of `version` and of its content, so one test finds a file that is stale, damaged or half
    written. Numba's own files have no checksum, and share an index that can point to old code after a failed write.
    """

    def __init__(self, stem: Path, version: bytes) -> None:
        self._stem, self._version = stem, version

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        if stored[:_CHECK_BYTES] != self._check(content := stored[_CHECK_BYTES:]):
            return None
        stored_key, code = pickle.loads(content)
        return code if stored_key == key else None  # Two types may print alike, and so share a file.

    def save(self, key: Any, code: Any) -> None:
        path, content = self._path(key), serialize.dumps((key, code))
        path.unlink(missing_ok=True)  # It may be another user's, and not writable.
        try:
            path.write_bytes(self._check(content) + content)
        except OSError:
            with contextlib.suppress(OSError):
                path.unlink()  # The command's own output needs the room.
            raise

    def _path(self, key: Any) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.nbc")

    def _check(self, content: bytes) -> bytes:
        return hashlib.sha256(self._version + content).digest()


@functools.cache
def _say_once(message: str) -> None:
    logging.getLogger("blindpress").warning(message)
