"""How kernels are compiled."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from blindpress.compiled.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])

_NO_C_ENTRY: dict[str, Any] = {"no_cfunc_wrapper": True}  # Nothing calls a kernel from C, and it compiles sooner.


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
        compiled = numba.njit(nogil=True, error_model="numpy", **options, **_NO_C_ENTRY)(function)
        with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in every process.
            compiled._cache = KernelCache(function)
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


def internal(function: F) -> F:
    """As `inlined`, but Python can't call it. Where the arguments hold many arrays, that halves the time to compile."""
    return kernel_with(forceinline=True, _nrt=False, no_cpython_wrapper=True)(function)
