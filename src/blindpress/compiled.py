"""How kernels are compiled."""

import contextlib
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


def _digest_of_sources() -> str:
    """Of all that kernels are compiled from."""
    here = Path(__file__)
    parts = "codec", "format", "simd", "sparse"
    paths = sorted(path for part in parts for path in (here.parent / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in (here, *paths))).hexdigest()[:12]


_SOURCES = _digest_of_sources()


class _FirstCompilation(event.Listener):
    """Explains the one long wait."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("blindpress."):
            self.said = True
            logging.getLogger("blindpress").info("compiling for this machine; later runs reuse the result")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def kernel_with(**options: Any) -> Callable[[F], F]:
    """A decorator that compiles with Numba's `options`, releases the GIL and caches the result on disk."""

    def compile_lazily(function: F) -> F:
        # Numba names a cached kernel after its function, and notices a change to that one file only. Without this, an
        # upgrade could run old code wherever a kernel calls one in another file.
        function.__qualname__ += f"_{_SOURCES}"
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in every process.
            compiled.enable_caching()
        return cast(F, compiled)

    return compile_lazily


def kernel(function: F) -> F:
    """Compile with exact arithmetic. Indices are not checked, so a kernel must bound whatever a file gave it."""
    return kernel_with()(function)


def bare_kernel(function: F) -> F:
    """A kernel that allocates nothing. It counts no references, which can cost more than its work."""
    return kernel_with(_nrt=False)(function)


def inlined(function: F) -> F:
    """Compile a step of other kernels. It can't allocate, and so passing it an array counts no references."""
    return kernel_with(forceinline=True, _nrt=False)(function)
