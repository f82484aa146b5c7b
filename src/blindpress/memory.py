"""Sharing memory between tasks that run at once, so that it follows the largest file rather than the threads.

A task says what it needs as soon as it knows, and waits until that fits. Threads that are kept waiting are lent to
the tiles of the tasks that run.
"""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from blindpress import system
from blindpress.parallel import stop_if_interrupted

CODING_BYTES = 6  # for each sample of a picture that is coded or decoded, apart from its tiles
_BYTES_PER_THREAD = 5 << 20  # Tasks that need no more than this never wait.


class Gate:
    """Admits tasks in turn. Together they may need twice what the largest so far did, so two always run at once."""

    def __init__(self, threads: int) -> None:
        self._threads, self._largest = threads, 0
        self._most_bytes = system.memory_bytes() // 2
        self._most_tiles = 2 + threads // 4  # of one task at once, since each holds about 25 MB
        self._held: dict[int, int] = {}  # by thread
        self._queue: deque[int] = deque()
        self._changed = threading.Condition()
        system.share_freed_memory()

    @contextmanager
    def task(self) -> Iterator[None]:
        """What is reserved in this block is given back at its end."""
        token = _gate.set(self)
        try:
            yield
        finally:
            _gate.reset(token)
            self.reserve(0, 1)

    def reserve(self, need: int, threads: int) -> int:
        me = threading.get_ident()
        with self._changed:
            self._largest = max(self._largest, need)
            had = self._held.pop(me, 0)  # No task waits while it holds something, or two could wait for each other.
            self._changed.notify_all()
            if need > had:
                self._queue.append(me)
                self._changed.wait_for(lambda: self._queue[0] == me and self._fits(need))
                self._queue.popleft()
                self._changed.notify_all()
            if need:
                self._held[me] = need
            at_once = max(self._budget() // max(need, 1), 1)
        lent = min(self._threads, 2 * self._most_tiles) // at_once
        return min(max(threads, lent), self._most_tiles)

    def _budget(self) -> int:
        return min(max(2 * self._largest, _BYTES_PER_THREAD * self._threads), self._most_bytes)

    def _fits(self, need: int) -> bool:
        return not self._held or sum(self._held.values()) + need <= self._budget()


_gate: ContextVar[Gate | None] = ContextVar("gate", default=None)


def reserve(need: int, threads: int = 1) -> int:
    """Wait until this task may hold `need` bytes, in place of what it reserved before. Gives its threads from now on.

    Outside a run on several threads, this does nothing.
    """
    if gate := _gate.get():
        threads = gate.reserve(need, threads)
        stop_if_interrupted()
    return threads
