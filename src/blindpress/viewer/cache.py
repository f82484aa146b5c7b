"""Results that are kept in memory, up to a budget."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Drops the least recently used, but never the latest. Those who ask for one result at once share the work."""

    def __init__(self, budget: int, weigh: Callable[[T], int]) -> None:
        self._room, self._weigh = budget, weigh
        self._kept: OrderedDict[Hashable, T] = OrderedDict()
        self._pending: set[Hashable] = set()
        self._changed = threading.Condition()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._changed:
            self._changed.wait_for(lambda: key not in self._pending)
            if key in self._kept:
                self._kept.move_to_end(key)
                return self._kept[key]
            self._pending.add(key)
        try:
            self._keep(key, made := make())
            return made
        finally:
            with self._changed:
                self._pending.remove(key)
                self._changed.notify_all()

    def _keep(self, key: Hashable, value: T) -> None:
        with self._changed:
            self._kept[key] = value
            self._room -= self._weigh(value)
            while self._room < 0 and len(self._kept) > 1:
                self._room += self._weigh(self._kept.popitem(last=False)[1])
