"""Telling a decoder that ran out of memory from one that met a damaged file.

Most decoders report both alike. But a damaged image is stored verbatim for good, where a sound one must be tried again.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from blindpress.errors import Error

Result = TypeVar("Result")

_BYTES_PER_SAMPLE, _SPARE_BYTES = 16, 128 << 20  # more than any decoder takes, with its threads and tables
_samples = ContextVar("samples", default=0)


def expect(samples: int) -> None:
    """Note a size that the file's header declares."""
    _samples.set(max(_samples.get(), samples))


def blaming_memory_first(read: Callable[[bytes], Result], data: bytes) -> Result:
    """`read(data)`. A library's error comes through only if it comes twice, with memory to spare after each time.

    Otherwise this raises MemoryError. The second try is for memory that another thread has freed since the first.
    """
    _samples.set(0)
    try:
        return _or_memory_error(read, data)
    except (Error, ImportError, MemoryError):
        raise
    except Exception:
        pass  # Leaving this block frees what the first try holds.
    return _or_memory_error(read, data)


def _or_memory_error(read: Callable[[bytes], Result], data: bytes) -> Result:
    try:
        return read(data)
    except (Error, ImportError):
        raise
    except Exception:
        np.empty(_BYTES_PER_SAMPLE * _samples.get() + len(data) + _SPARE_BYTES, np.uint8)  # reserved, never touched
        raise
