"""What the package accepts as signals, atoms and counts."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from blindpress.errors import UsageError

Array = NDArray[Any]

_PRECISIONS = {given: np.dtype(used) for given, used in zip("efdFDG", "ffdFDD", strict=True)}


def as_numbers(values: ArrayLike, name: str) -> Array:
    """`values` as an array, without a copy if it is one."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise UsageError(f"{name} has rows of different lengths", "pass a rectangular array") from error
    if array.dtype.kind not in "buifc":
        given = f"an array of {array.dtype}" if array.ndim else f"this {type(values).__name__}"
        raise UsageError(f"{name} must be an array of numbers, not {given}", "pass a dense NumPy array")
    if array is not values and np.ma.is_masked(values):
        raise UsageError(f"{name} has masked values", "fill them in, or leave those rows out")
    return array


def as_rows(values: ArrayLike, name: str, length: int | None = None) -> Array:
    """A matrix whose rows have `length` values. A vector is one row."""
    array = as_numbers(values, name)
    rows = array[None] if array.ndim == 1 else array
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise UsageError(f"{name} must be a matrix with columns, not of shape {array.shape}", "put one in each row")
    if length is not None and rows.shape[1] != length:
        raise UsageError(
            f"{name} has rows of length {rows.shape[1]}, where {length} is needed",
            "signals, atoms and codewords are all rows: transpose a matrix that has them in columns",
        )
    return rows


def precision_of(array: Array) -> np.dtype[Any]:
    """The dtype to compute in: single precision stays single, and integers become float64."""
    return _PRECISIONS.get(array.dtype.char, _PRECISIONS["d"])


def for_kernel(array: Array, dtype: np.dtype[Any] | type) -> Array:
    """Contiguous and read-only, whatever it was: each other layout would be compiled separately."""
    view = np.ascontiguousarray(array, dtype).view()
    view = view if view.flags.aligned else view.copy()
    view.setflags(write=False)
    return view


def not_finite(name: str) -> UsageError:
    return UsageError(f"{name} holds NaN, infinity or values too large to square", "remove or rescale those rows")


def whole_number(value: object, name: str, least: int = 1, most: int | None = None) -> int:
    if not isinstance(value, int | np.integer) or value < least or (most is not None and value > most):
        span = f"from {least} up" if most is None else f"from {least} to {most}"
        raise UsageError(f"{name} must be a whole number {span}, not {value!r}", f"change {name}")
    return int(value)


def one_of(value: object, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} can't be {value!r}", f"choose from {', '.join(choices)}")
    return value


def spans(count: int, size: int) -> list[slice]:
    """`count` rows in runs of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
