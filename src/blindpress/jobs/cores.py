"""Letting some tasks wait for a store while others compute, with no more computing at once than there are threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar

_cores: ContextVar[threading.Semaphore | None] = ContextVar("cores", default=None)


@contextmanager
def sharing(cores: threading.Semaphore) -> Iterator[None]:
    token = _cores.set(cores)
    try:
        yield
    finally:
        _cores.reset(token)


@contextmanager
def computing() -> Iterator[None]:
    """Wait for a core, and hold it for this block."""
    with _cores.get() or nullcontext():
        yield
