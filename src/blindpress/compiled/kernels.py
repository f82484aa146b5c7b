"""Stand-ins for Numba's functions and intrinsics, which import Numba only when something has to be compiled."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from blindpress.compiled import calls, library, sources

_intrinsic_modules: list[str] = []


class Deferred:
    """Stands for what `make` gives, both in Python and in a kernel."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._made: Any = None

    def resolve(self) -> Any:
        if self._made is None:
            from blindpress.compiled import jit

            with jit.lock:
                # They also define operators, which Numba overlooks if they arrive in the middle of a compilation.
                for module in _intrinsic_modules:
                    importlib.import_module(module)
                if self._made is None:
                    self._made = self._make()
        return self._made

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.resolve()(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Python's own probes, such as for `__wrapped__`.
            raise AttributeError(name)
        return getattr(self.resolve(), name)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks this of a global that a kernel uses."""
        from blindpress.compiled import jit

        return jit.type_of(self.resolve())


def deferred_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which gives a stand-in for any name in this module of intrinsics."""
    _intrinsic_modules.append(module)

    @functools.cache
    def stand_in(name: str) -> Deferred:
        if name.startswith("_"):
            raise AttributeError(name)
        return Deferred(lambda: getattr(importlib.import_module(module), name))

    return stand_in


class Kernel(Deferred):
    """Runs the library's code if it has some for the arguments' types, and Numba's if not."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(self._new_dispatcher)
        functools.update_wrapper(self, function)
        self.function = function
        self.options = options
        self.name = calls.name_of(function)
        self._entries: dict[tuple[Any, ...], calls.Entry | None] = {}
        library.current()  # Checking it reads most sources, and more cheaply.
        sources.remember(function.__code__.co_filename)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        compiled = library.current()
        if compiled is None or self.name not in compiled.kernels:
            return self.resolve()(*arguments, **keywords)
        arguments = calls.in_order(self.function, arguments, keywords)
        types, values = calls.flatten(arguments)
        if types not in self._entries:
            self._entries[types] = compiled.entry(self.name, calls.describe(arguments))
        entry = self._entries[types]
        if entry is None:
            return self.resolve()(*arguments)
        return entry.call(arguments, values)

    def _new_dispatcher(self) -> Any:
        from blindpress.compiled import jit

        return jit.dispatcher(self.function, self.options)
