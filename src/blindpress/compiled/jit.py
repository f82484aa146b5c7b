"""Kernels that Numba compiles when they are first called."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import compiler_lock, event, registry

from blindpress.compiled import library
from blindpress.compiled.cache import KernelCache

# Numba's own. A second lock could deadlock with it, since a compilation resolves the stand-ins that it meets.
lock = compiler_lock.global_compiler_lock

# Nothing calls a kernel from C, and it compiles sooner without that wrapper.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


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


def dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    options = _OPTIONS | options
    if library.building:  # The build needs LLVM's input, which the cache lacks, and has its own way in from Python.
        options["no_cpython_wrapper"] = True
        return numba.njit(**options)(function)
    compiled = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # Nowhere to write: compile in every process.
        compiled._cache = KernelCache(function, library.current_target().wide_bytes)
    return compiled


def type_of(value: Any) -> Any:
    context = registry.cpu_target.typing_context
    context.refresh()  # An intrinsic that was made a moment ago is not known to it yet.
    return context.resolve_value_type(value)
