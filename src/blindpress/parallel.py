"""Threads for kernels that release the GIL, and Ctrl-C for work on other threads."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from numbers import Integral
from typing import TypeVar

from blindpress.errors import UsageError

T = TypeVar("T")
R = TypeVar("R")

# Python gives Ctrl-C to the main thread alone. Whoever runs work on another sets this there, to pass it on.
interruption: ContextVar[threading.Event | None] = ContextVar("interruption", default=None)


def stop_if_interrupted() -> None:
    """Long work calls this between its steps."""
    if (event := interruption.get()) and event.is_set():
        raise KeyboardInterrupt


def thread_count(threads: int | None) -> int:
    """`threads`, or every core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or threads < 1:
        raise UsageError(f"threads must be a whole number from 1 up, not {threads!r}", "leave it out to use every core")
    return int(threads)


def in_threads(work: Callable[[T], R], items: Iterable[T], threads: int | None) -> list[R]:
    """`work` on each item, in order. The pool lives for one call, since a global one hangs after a fork."""

    def step(item: T) -> R:
        stop_if_interrupted()
        return work(item)

    pending, context = list(items), copy_context()
    workers = min(thread_count(threads), len(pending))
    if workers <= 1:
        return [step(item) for item in pending]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda item: context.copy().run(step, item), pending))
