"""How Python calls a kernel that was compiled ahead of time. `building/entries.py` writes the other side.

An entry point is `int entry(slot *arguments, slot *results)`. A slot has 8 bytes, and tuples are flattened.

| Type | As an argument | As a result |
| --- | --- | --- |
| An integer or a bool; a float | An int64; a float64 | The same |
| An array | The address of its fields in NumPy's `PyArrayObject` | Its allocation or 0, its data, shape and strides |
| None | Nothing | Nothing |

If it returns other than 0, the first two results are the address and the size of a pickled exception.

A *signature* gives the arguments' types in Numba's notation, such as `(uint8[:, ::1], (int64, boolean))`.
"""

import ctypes
import importlib
import inspect
import pickle
import struct
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

_OBJECT_HEADER = object.__basicsize__
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)  # ctypes releases the GIL for the call.
_RELEASE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_FLOATS = (float, np.floating)
# Kernels reckon with an int32 as with an int64. It is what NumPy gives by default in a browser.
_SCALARS = {int: "int64", np.int32: "int64", float: "float64", bool: "boolean", np.bool_: "boolean", type(None): "none"}


def name_of(thing: Any) -> str:
    """Of a kernel, or of a class of named tuples."""
    return f"{thing.__module__.removeprefix('blindpress.')}.{thing.__qualname__}"


def named(name: str) -> Any:
    module, _, thing = name.rpartition(".")
    return getattr(importlib.import_module(f"blindpress.{module}"), thing)


def describe(value: Any) -> str:
    """Its type, as in a signature. Being read-only is no part of it, since that changes no code."""
    if isinstance(value, np.ndarray):
        axes = [":"] * value.ndim
        if axes and value.flags.c_contiguous:
            axes[-1] = "::1"
        return f"{value.dtype.name if value.dtype.isnative else 'swapped'}[{', '.join(axes)}]"
    if isinstance(value, tuple):
        name = name_of(type(value)) if hasattr(value, "_fields") else ""
        return f"{name}({', '.join(map(describe, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, np.number) and type(value) not in _SCALARS:
        return value.dtype.name
    return next((_SCALARS[kind] for kind in type(value).__mro__ if kind in _SCALARS), "unknown")


def best_fit(given: str, declared: Collection[str]) -> str | None:
    """The same signature, or else one that has arrays of any layout where `given` has contiguous ones."""

    def fits(signature: str) -> bool:
        ours, theirs = given.split("]"), signature.split("]")
        return len(ours) == len(theirs) and all(
            part in (own, own.replace("::1", ":")) for own, part in zip(ours, theirs, strict=True)
        )

    return given if given in declared else next(filter(fits, declared), None)


def in_order(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """All of a call's arguments, by position."""
    if not keywords and len(arguments) == function.__code__.co_argcount:
        return arguments
    bound = inspect.signature(function).bind(*arguments, **keywords)
    bound.apply_defaults()
    return bound.args


def flatten(arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], list[Any]]:
    """A key that is the same only for the same signature, and is quicker to make; and the slots' values."""
    types: list[Any] = []
    values: list[Any] = []
    _flatten(arguments, types, values)
    return tuple(types), values


def _flatten(items: tuple[Any, ...], types: list[Any], values: list[Any]) -> None:
    for item in items:
        if isinstance(item, np.ndarray):
            types.append((item.dtype, item.ndim, item.flags.c_contiguous))
            values.append(id(item) + _OBJECT_HEADER)
        elif isinstance(item, tuple):
            types.append((type(item), len(item)))
            _flatten(item, types, values)
        else:
            types.append(type(item))
            if item is not None:
                values.append(int(item) if type(item) is np.bool_ else item)


class Entry:
    """One kernel's code for one signature. `result` is "none", a scalar's name, or a dict for an array or a tuple."""

    def __init__(self, address: int, release: int, result: Any) -> None:
        self._function = _ENTRY(address)
        self._release = _RELEASE(release)
        self._result = result
        self._results = struct.Struct("=" + _slots(result))
        self._room = ctypes.c_int64 * max(self._results.size // 8, 2)
        self._arguments: struct.Struct | None = None

    def call(self, arguments: tuple[Any, ...], values: list[Any]) -> Any:
        if self._arguments is None:
            self._arguments = struct.Struct("=" + "".join("d" if isinstance(each, _FLOATS) else "q" for each in values))
        room = self._room()
        if self._function(self._arguments.pack(*values), room):
            kind, details, _ = pickle.loads(ctypes.string_at(room[0], room[1]))
            raise kind(*details or ())
        return self._take(self._result, iter(self._results.unpack_from(room)), arguments)

    def _take(self, result: Any, slots: Iterator[Any], arguments: tuple[Any, ...]) -> Any:
        if result == "none":
            return None
        if isinstance(result, str):
            return bool(next(slots)) if result == "boolean" else next(slots)
        if "dtype" in result:
            return np.asarray(_Memory(result, slots, arguments, self._release))
        items = [self._take(item, slots, arguments) for item in result["items"]]
        return named(result["name"])(*items) if result["name"] else tuple(items)


def _slots(result: Any) -> str:
    """As `struct` names them."""
    if isinstance(result, str):
        return {"none": "", "float32": "d", "float64": "d", "uint64": "Q"}.get(result, "q")
    if "dtype" in result:
        return "qq" + "qq" * result["ndim"]
    return "".join(map(_slots, result["items"]))


class _Memory:
    """Of an array that a kernel gave back. NumPy keeps this for as long as the array or any view of it."""

    def __init__(self, result: Any, slots: Iterator[int], arguments: Any, release: Callable[[int], None]) -> None:
        self._release = release
        self._allocation = next(slots)
        self._arguments = None if self._allocation else arguments  # What the kernel didn't allocate is a view of these.
        self.__array_interface__ = {
            "version": 3,
            "typestr": result["dtype"],
            "data": (next(slots), result["readonly"]),
            "shape": tuple(next(slots) for _ in range(result["ndim"])),
            "strides": tuple(next(slots) for _ in range(result["ndim"])),
        }

    def __del__(self) -> None:
        self._release(self._allocation)
