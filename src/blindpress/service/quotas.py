"""Keeping a folder within its quota, and making room in it by shrinking."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from blindpress.batch import Place, Stat
from blindpress.batch.indexes import index_at
from blindpress.errors import ChangedError, Error, MissingError, StoreError, UnreachableError
from blindpress.format.floors import NO_FLOOR
from blindpress.jobs import Task
from blindpress.jobs.provider.shrinking import Shrink
from blindpress.provider.budget import Choices, share_out
from blindpress.provider.target import Target, format_size
from blindpress.service.refusals import Refusal, out_of_room
from blindpress.service.users import User

SPARE = 0.01  # of the quota is freed beyond what an upload needs, or each later one would weigh every file again

Blocking = Callable[..., Awaitable[Any]]


class Ledger:
    """The bytes in one folder, with those that uploads under way will add. Used from the event loop's thread only.

    The folder is listed at the start, and again before any upload is refused or any file is shrunk.
    """

    def __init__(self, folder: Place, blocking: Blocking) -> None:
        self._folder = folder
        self._blocking = blocking
        self._used = _total(_files_in(folder))
        self._turn = asyncio.Lock()
        self._under_way = 0
        self._settled = asyncio.Event()  # Set while no change is under way.
        self._settled.set()

    @asynccontextmanager
    async def changing(self, user: User, place: Place, size: int) -> AsyncIterator[None]:
        """Within this, the file at `place` may be changed, and grow to `size`. Refuses if there is no room."""
        async with self._turn:
            before = await self._blocking(_size_of, place)
            growth = max(size - before, 0)
            if growth and user.quota is not None and self._used + growth > user.quota:
                await self._settled.wait()
                await self._make_room(user, user.quota, place, growth)
            self._used += growth
            self._under_way += 1
            self._settled.clear()
        try:
            yield
        finally:
            try:
                with suppress(StoreError):  # Then the count stays too high, until the next listing.
                    after = await self._blocking(_size_of, place)
                    self._used += after - before - growth
            finally:
                self._under_way -= 1
                if not self._under_way:
                    self._settled.set()

    async def _make_room(self, user: User, quota: int, place: Place, growth: int) -> None:
        files = await self._blocking(_files_in, self._folder)
        self._used = _total(files)
        if self._used + growth > quota and user.shrink:
            self._used -= await self._blocking(_shrink, files, place, quota - growth, int(quota * SPARE))
        if self._used + growth > quota:
            raise over_quota(user, quota)


def over_quota(user: User, quota: int) -> Refusal:
    return out_of_room(user, f"this would pass the quota of {format_size(quota)}")


def _size_of(place: Place) -> int:
    stat = place.stat()
    return stat.size if stat and not stat.folder else 0


def _files_in(folder: Place) -> dict[Place, Stat]:
    """Dictionaries too."""
    found = {}
    for name, stat in folder.walk(sources=True) if folder.exists() else ():
        if isinstance(stat, Stat):
            found[folder.child(name)] = stat
        elif isinstance(stat, UnreachableError):
            raise stat
    return found


def _total(files: dict[Place, Stat]) -> int:
    return sum(stat.size for stat in files.values())


def _shrink(files: dict[Place, Stat], spared: Place, total: int, spare: int) -> int:
    """Bring the files to `total`, as `compress --total` would, or else change none. Gives the bytes that were freed."""
    choices = [Choices.fixed(stat.size) if place == spared else _choices(place, stat) for place, stat in files.items()]
    least = sum(each.sizes[0] for each in choices)
    if least > total:
        return 0
    freed = 0
    taken = share_out(choices, max(total - spare, least))
    for (place, stat), each, number in zip(files.items(), choices, taken, strict=True):
        if each.sizes[number] < stat.size:
            work = Shrink(Target(max_bytes=each.sizes[number]), version=stat.version)
            with suppress(ChangedError, MissingError):  # Another program has the file now.
                freed += stat.size - work(Task(place, place.name, place, stat.size), 1).bytes_out
    return freed


def _choices(place: Place, stat: Stat) -> Choices:
    """Only a floor is its owner's word that a file may be shrunk."""
    try:
        index = index_at(place, stat.size)
    except UnreachableError:
        raise
    except Error:
        return Choices.fixed(stat.size)
    if index.header.floor == NO_FLOOR or index.needs_coding:
        return Choices.fixed(stat.size)
    return Choices.of(index)
