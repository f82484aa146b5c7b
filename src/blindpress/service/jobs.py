"""Coding jobs, in processes of their own, so that neither a slow one nor a crash holds up other requests."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

from blindpress import system
from blindpress.service.refusals import Refusal

R = TypeVar("R")

PLACES_PER_WORKER = 4  # one job runs and the others wait


class Jobs:
    """Used from the event loop's thread only."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.admitted = 0
        self.pool: ProcessPoolExecutor | None = None

    @contextmanager
    def admit(self) -> Iterator[None]:
        """A place in the queue. Take it before reading a job's input, so that it bounds memory too."""
        if self.admitted >= PLACES_PER_WORKER * self.workers:
            raise Refusal(429, "too many coding jobs are waiting", "try again shortly", {"Retry-After": "1"})
        self.admitted += 1
        try:
            yield
        finally:
            self.admitted -= 1

    async def run(self, job: Callable[..., R], *arguments: Any) -> R:
        if self.pool is None:
            self.pool = ProcessPoolExecutor(self.workers, multiprocessing.get_context("spawn"), _start_worker)
        pool = self.pool
        try:
            return await asyncio.wrap_future(pool.submit(job, *arguments))
        except BrokenProcessPool as error:
            if self.pool is pool:
                self.close()
            raise Refusal(503, "a coding process died", "try again; if it recurs, the host may lack memory") from error

    def close(self) -> None:
        if self.pool is not None:
            self.pool.shutdown(wait=False, cancel_futures=True)
            self.pool = None


def _start_worker() -> None:
    system.lower_priority()  # Previews come first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with_server, daemon=True).start()


def _leave_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(0)
