"""How kernels are compiled: ahead of time if a library has them (`library.py`), or else by Numba when first called.

Only the second way imports Numba. A kernel that Python calls takes and gives arrays, numbers, None and tuples of those.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from blindpress.compiled.kernels import Deferred as Deferred
from blindpress.compiled.kernels import Kernel
from blindpress.compiled.kernels import deferred_names as deferred_names
from blindpress.compiled.library import current_target as current_target

F = TypeVar("F", bound=Callable[..., Any])


def kernel_with(**options: Any) -> Callable[[F], F]:
    """A decorator that compiles with Numba's `options`, releases the GIL and caches the result on disk."""

    def compile_lazily(function: F) -> F:
        return cast(F, Kernel(function, options))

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
