"""What every request shares: the store, its limits, and the rules for names and bodies."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from fastapi import Request

from blindpress.batch import Place
from blindpress.batch.place import DICTIONARIES, Overwrite, is_internal
from blindpress.errors import ExistsError, UsageError
from blindpress.provider.target import format_size
from blindpress.service.jobs import Jobs
from blindpress.service.quotas import Ledger
from blindpress.service.refusals import Refusal, file_and_folder
from blindpress.service.users import User

R = TypeVar("R")

BINARY = "application/octet-stream"
TAKES_BYTES = {
    "requestBody": {"required": True, "content": {BINARY: {"schema": {"type": "string", "format": "binary"}}}}
}

_STORE_THREADS = 32
_NAME_BYTES = 1024  # S3's limit
_PART_BYTES = 255  # of a name between two slashes, on every common disk
_DEEPEST = 16  # folders, each of which takes room on a disk that no quota counts
_SILENCE = 60  # seconds that a body may stall


class State:
    def __init__(self, store: Place, users: Iterable[User], max_upload: int, jobs: int, model: bytes | None) -> None:
        self.store, self.max_upload = store.resolved(), max_upload
        self.jobs, self.model = Jobs(jobs), model
        self._threads = ThreadPoolExecutor(_STORE_THREADS)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.downloads = 0  # under way
        self._swept: set[Place] = set()
        limited = list({user.folder for user in users if user.quota is not None})
        self._ledgers = dict(zip(limited, self._threads.map(self._open_ledger, limited), strict=True))

    def close(self) -> None:
        self.jobs.close()
        self._threads.shutdown()

    async def blocking(self, function: Callable[..., R], *arguments: Any) -> R:
        """Whatever touches the store goes through here, off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    def changing(self, place: Place) -> asyncio.Lock:
        """Held to change a file, so that this process's own changes to it wait for one another, and don't conflict."""
        return self._locks.setdefault(place.address.casefold(), asyncio.Lock())

    def room(self, user: User, place: Place, size: int = 0) -> AbstractAsyncContextManager[None]:
        """Entered after `changing`, to change a file or let it grow to `size`. It keeps the folder's quota."""
        ledger = self._ledgers.get(user.folder)
        return ledger.changing(user, place, size) if ledger else nullcontext()

    def refuse_unstorable(self, user: User, place: Place, overwrite: Overwrite) -> None:
        """Called before `room`, so that nothing is shrunk for an upload that must fail."""
        if user.quota is None:
            return
        folder = self.folder(user)
        parts = place.address.removeprefix(f"{folder.address}/").split("/")
        if len(parts) - 1 > _DEEPEST:
            raise UsageError(f"under a quota, a file may be at most {_DEEPEST} folders deep", "use a shorter name")
        if any(len(part.encode()) > _PART_BYTES for part in parts):
            raise UsageError("the store can't hold this name", "use another, with shorter parts")
        for part in parts[:-1]:
            folder = folder.child(part)
            above = folder.stat()
            if above and not above.folder:
                raise file_and_folder()
        found = place.stat()
        if found and found.folder:
            raise file_and_folder()
        if found and not overwrite:
            raise ExistsError(place.name)

    def folder(self, user: User) -> Place:
        return self.store.child(user.folder) if user.folder else self.store

    def file(self, user: User, name: str) -> Place:
        """A name outside the user's folder gets one answer, whether or not anything has it."""
        if user.folder:
            if not name.startswith(f"{user.folder}/"):
                raise outside_folder(user)
            name = name.removeprefix(f"{user.folder}/")
        if name.partition("/")[0].casefold() == DICTIONARIES or is_internal(name.casefold()):
            raise UsageError("names like this one are the service's own", "use another name")
        return self._inside(user, name)

    def dictionary(self, user: User, name: str) -> Place:
        return self._inside(user, f"{DICTIONARIES}/{name}.npy")

    def _inside(self, user: User, name: str) -> Place:
        if len(f"{user.folder}{name}".encode()) > _NAME_BYTES:
            raise UsageError("the store can't hold this name", f"use another, of at most {_NAME_BYTES} bytes")
        return self.folder(user).inside(name)

    def _open_ledger(self, name: str) -> Ledger:
        folder = self.store.child(name)
        self._swept.add(folder)
        folder.sweep()
        return Ledger(folder, self.blocking)

    def sweep_beside(self, place: Place) -> None:
        """Clear what a killed service left, the first time that this one writes to a folder."""
        if (folder := place.parent) not in self._swept:
            if len(self._swept) > 10_000:
                self._swept.clear()
            self._swept.add(folder)
            folder.sweep()


async def body_of(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The request's body in pieces, whether or not it declares its length."""
    too_large = Refusal(413, f"the body is over the limit of {format_size(limit)}", "send a smaller one")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    pieces = request.stream()
    try:
        while piece := await asyncio.wait_for(anext(pieces, b""), _SILENCE):
            if (limit := limit - len(piece)) < 0:
                raise too_large
            yield piece
    except TimeoutError:
        raise Refusal(408, "the body stopped coming", "send it again") from None


def outside_folder(user: User) -> Refusal:
    return Refusal(403, f"this token is only for the folder {user.folder}", f"use names that begin with {user.folder}/")


def state_of(request: Request) -> State:
    return request.app.state.shared
