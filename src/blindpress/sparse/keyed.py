"""Secret unitary transforms (Nakachi and Kiya, section 4.2), derived from a seed.

Stored files depend on every bit of these derivations, which docs/format/keyed.md specifies. They never change.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from blindpress.errors import LimitError, UsageError
from blindpress.sparse.arrays import Array, as_numbers, one_of, precision_of, whole_number

MAX_DENSE_SIZE = 8192  # Drawing the matrix then takes 4 GB.


def keyed_permutation(seed: bytes, size: int) -> Array:
    """The numbers below `size` in a secret order (int64). `items[order]` scrambles; `out[order] = ...` undoes it."""
    words = _words(seed, "permutation", size, whole_number(size, "size", 0))
    order = np.argsort(words)
    ranked = words[order]
    # Only a tie, which a million items have once in 37 million seeds, needs the much slower stable sort.
    return np.argsort(words, kind="stable") if (ranked[1:] == ranked[:-1]).any() else order


def keyed_signs(seed: bytes, size: int) -> Array:
    """`size` secret values of 1 or -1 (int8)."""
    stream = _stream(seed, "signs", size, (whole_number(size, "size", 0) + 7) // 8)
    return 1 - 2 * np.unpackbits(np.frombuffer(stream, np.uint8), count=size, bitorder="little").view(np.int8)


@dataclass(frozen=True, eq=False)
class KeyedTransform:
    """A unitary Q: a dense matrix, or a reordering followed by factors of magnitude one."""

    size: int
    dense: Array | None = field(default=None, repr=False)
    order: Array | slice = field(default_factory=lambda: slice(None), repr=False)
    factors: Array = field(default_factory=lambda: np.ones(1), repr=False)

    @property
    def matrix(self) -> Array:
        """Q (size, size), which acts on columns as in the paper: `apply(rows)` is `rows @ Q.T`."""
        return self.apply(np.eye(self.size)).T

    def apply(self, rows: ArrayLike) -> Array:
        """Scramble signals or atoms, which lie along the last axis. Single precision stays single."""
        values = self._checked(rows)
        if self.dense is not None:
            return values @ _as_precise_as(self.dense.T, values)
        return values[..., self.order] * _as_precise_as(self.factors, values)

    def invert(self, rows: ArrayLike) -> Array:
        """Undo `apply`. After a complex kind the result is complex; take `.real` if the signals were real."""
        values = self._checked(rows)
        if self.dense is not None:
            return values @ _as_precise_as(self.dense.conj(), values)
        unscaled = values * _as_precise_as(self.factors.conj(), values)
        restored = np.empty_like(unscaled)
        restored[..., self.order] = unscaled
        return restored

    def _checked(self, rows: ArrayLike) -> Array:
        values = as_numbers(rows, "rows")
        if values.shape[-1:] != (self.size,):
            raise UsageError(f"rows has shape {values.shape}", f"this transform needs a last axis of {self.size}")
        return values.astype(precision_of(values), copy=False)


def keyed_transform(seed: bytes, size: int, kind: str = "gram-schmidt") -> KeyedTransform:
    """The secret unitary transform of this `kind` for signals of length `size`.

    kind: "gram-schmidt", "complex-gram-schmidt", "permutation", "phase" (complex) or "signs" (the real phases).
    """
    return KINDS[one_of(kind, "kind", KINDS)](seed, whole_number(size, "size"))


def _as_precise_as(numbers: Array, values: Array) -> Array:
    real = values.real.dtype
    return numbers.astype(np.result_type(real, np.complex64) if numbers.dtype.kind == "c" else real, copy=False)


def _stream(seed: bytes, label: str, size: int, length: int) -> bytes:
    if not isinstance(seed, bytes) or not seed:
        raise UsageError("seed must be bytes, and not empty", "make a secret one with secrets.token_bytes(32)")
    prefix = f"blindpress {label}".encode() + b"\0" + int(size).to_bytes(8, "little")
    return hashlib.shake_256(prefix + seed).digest(length)


def _words(seed: bytes, label: str, size: int, count: int) -> Array:
    return np.frombuffer(_stream(seed, label, size, 8 * count), "<u8")


def _uniform(seed: bytes, label: str, size: int, count: int) -> Array:
    """Exact doubles strictly between 0 and 1."""
    return ((_words(seed, label, size, count) >> 12) + 0.5) / 2**52


def _gaussian(seed: bytes, label: str, size: int) -> Array:
    """A complex Gaussian matrix, by Box and Muller's method."""
    if size > MAX_DENSE_SIZE:
        hint = "cut the signals into patches, or choose the kind permutation, phase or signs"
        raise LimitError(f"size is {size}, and the limit for {label} is {MAX_DENSE_SIZE}", hint)
    pairs = _uniform(seed, label, size, 2 * size * size).reshape(size, size, 2)
    return np.sqrt(-2 * np.log(pairs[..., 0])) * np.exp(2j * np.pi * pairs[..., 1])


def _orthonormal(columns: Array) -> KeyedTransform:
    """Gram-Schmidt on the columns, first to last: the one QR whose R has a positive diagonal."""
    q, r = np.linalg.qr(columns)
    return KeyedTransform(len(q), dense=q * np.sign(r.diagonal()))


KINDS: dict[str, Callable[[bytes, int], KeyedTransform]] = {
    "gram-schmidt": lambda seed, size: _orthonormal(_gaussian(seed, "gram-schmidt", size).real),
    "complex-gram-schmidt": lambda seed, size: _orthonormal(_gaussian(seed, "complex-gram-schmidt", size)),
    "permutation": lambda seed, size: KeyedTransform(size, order=keyed_permutation(seed, size)),
    "phase": lambda seed, size: KeyedTransform(size, factors=np.exp(2j * np.pi * _uniform(seed, "phase", size, size))),
    "signs": lambda seed, size: KeyedTransform(size, factors=keyed_signs(seed, size)),
}
