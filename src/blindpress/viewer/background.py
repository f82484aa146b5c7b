"""A long job that the page watches, and can stop."""

import secrets
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

from blindpress.errors import Error, within_memory
from blindpress.parallel import in_threads, interruption

T = TypeVar("T")
R = TypeVar("R")


class Job(Generic[R]):
    """Runs `work` on a thread of its own."""

    def __init__(self, work: Callable[["Job[R]"], R]) -> None:
        self.id = secrets.token_hex(8)
        self.done = self.total = 0
        self.result: R | None = None
        self.error: Error | None = None
        self._stop, self._counting = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, args=[work])
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive() and not self._stop.is_set()

    def stop(self) -> None:
        self._stop.set()

    def each(self, step: Callable[[T], Any], items: Sequence[T], threads: int) -> list[Any]:
        """`in_threads`, with a count of how far it has got."""

        def counted(item: T) -> Any:
            result = step(item)
            with self._counting:
                self.done += 1
            return result

        self.total = len(items)
        return in_threads(counted, items, threads)

    def progress(self) -> dict[str, Any]:
        error = self.error and {"error": str(self.error), "hint": self.error.hint}
        return {"running": self.running, "done": self.done, "total": self.total, "failure": error}

    def _run(self, work: Callable[["Job[R]"], R]) -> None:
        interruption.set(self._stop)
        try:
            with suppress(KeyboardInterrupt), within_memory():
                self.result = work(self)
        except Error as error:
            self.error = error
