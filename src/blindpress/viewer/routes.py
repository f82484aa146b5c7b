"""The owner's page over HTTP: what any page can ask, and checking and planning too. Nothing here changes the store."""

import asyncio
import json
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from blindpress.batch import Place
from blindpress.errors import Error, UsageError, within_memory
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.parallel import interruption
from blindpress.viewer import facts, finding, pictures
from blindpress.viewer.background import Job
from blindpress.viewer.facts import Json, readable
from blindpress.viewer.handlers import PAGE_OF_ITEMS, Browsing, Fields, Handler
from blindpress.viewer.planning import Planner, Wishes
from blindpress.viewer.saving import Form, Saver

_MOST_FAULTS = 500  # that a check lists

R = TypeVar("R")
router = APIRouter()


class Viewer(Browsing):
    """All that a run of the viewer holds."""

    def __init__(self, store: Place, models: ModelCache, key_file: Path, token: str, threads: int) -> None:
        super().__init__(store, models, threads)
        self._key_file = key_file
        self.planner = Planner(self.health, key_file)
        self.saver = Saver(self.health, self.painter, token)
        self.checking: Job[None] | None = None
        self.planning: Job[Json] | None = None
        self.handlers |= {
            "spot": self._spot,
            "sizes": lambda fields: self.read(fields, lambda reading: facts.sizes(reading, self.painter)),
            "ciphertext": lambda fields: self.read(fields, pictures.ciphertext),
            "link": self._link,
            "check": self._check_state,
            "plan": self._plan_state,
        }
        self.actions: dict[str, Handler] = {
            "check-one": lambda fields: self.health.check_one(self.library.item(fields.text("id"))),
            "check": self._start_check,
            "plan": self._start_plan,
        }

    def act(self, path: str, fields: Fields) -> Any:
        if path not in self.actions:
            raise UsageError("the page asked for something unknown", "reload it")
        return self.actions[path](fields)

    def warm_up(self) -> None:
        """Load the code that the newest files need, which takes seconds, so that the first screen doesn't."""
        newest = finding.finder_of(self.library).find(finding.Query())[:PAGE_OF_ITEMS]
        for item in list({Path(item.name).suffix.lower(): item for item in newest}.values())[:4]:
            with suppress(Error), self.health.reading(item) as reading:
                self.painter.thumbnail(reading, 256)
                self.painter.preview(reading, 1000)

    def stop(self) -> None:
        for job in self.checking, self.planning:
            if job:
                job.stop()

    def _spot(self, fields: Fields) -> Any:
        layers = fields.number("layers", 1)
        return self.read(fields, lambda reading: self.painter.worst_spot(reading, layers, fields.number("frame")))

    def _link(self, fields: Fields) -> Json:
        if fields.text("form") not in list(Form):
            raise UsageError("the page asked for an unknown form of a file", "reload it")
        return self.saver.link(self.library.item(fields.text("id")), Form(fields.text("form")), fields.number("frame"))

    def _start_check(self, fields: Fields) -> None:
        if fields.flag("stop"):
            if self.checking:
                self.checking.stop()
        elif not (self.checking and self.checking.running):
            self.checking = Job(partial(self.health.check_all, self.watcher))

    def _check_state(self, fields: Fields) -> Json:
        progress = self.checking and self.checking.progress()
        library = self.library
        if fields.flag("compare"):
            self.health.compare_with_store(library)
        counts, faults = self.health.summary(library)
        catalogues = [archive.catalogue for archive in library.archives if archive.catalogue.id]
        return {
            "progress": progress,
            "checkedAt": self.health.checked_at // 10**6,
            "counts": counts,
            "faults": [facts.fault(library, stored, found) for stored, found in faults[:_MOST_FAULTS]],
            "repairs": facts.repairs(library, self._key_file, [found for _, found in faults]),
            "moreFaults": max(len(faults) - _MOST_FAULTS, 0),
            "newestRecord": max((catalogue.clock.newest for catalogue in catalogues), default=0) // 10**6,
            "uncatalogued": any(archive.facts and not archive.catalogue.id for archive in library.archives),
        }

    def _start_plan(self, fields: Fields) -> Json:
        library = self.watcher.look()
        asked = {id: library.current_of(id) for id in fields.text("spare").split(",") if id}
        spared = {id: item for id, item in asked.items() if item}
        wishes = Wishes(
            folder=library.album(fields.text("album")),
            after=fields.text("after"),
            before=fields.text("before"),
            stars=fields.number("stars", 0, 5),
            young=fields.text("young"),
            budget=fields.text("budget"),
            spared=tuple(spared.values()),
        )
        if self.planning:
            self.planning.stop()
        self.planning = job = Job(partial(self.planner.plan, library, wishes))
        rows = [{"id": id, "name": readable(item.path)} for id, item in spared.items()]
        return {"job": job.id, "trail": facts.trail(library, wishes.folder), "spared": rows}

    def _plan_state(self, fields: Fields) -> Json | None:
        """None once another page has asked for a plan."""
        latest = self.planning
        return latest.progress() | {"plan": latest.result} if latest and latest.id == fields.text("job") else None


def answer(value: Any, status: int = 200) -> Response:
    """Escaped to ASCII, since a message may quote a name that is not Unicode."""
    return Response(json.dumps(value), status, media_type="application/json")


@router.get("/api/{path}")
async def ask(request: Request, path: str) -> Response:
    viewer: Viewer = request.app.state.viewer
    return answer(await _while_wanted(request, partial(viewer.answer, path, request.query_params)))


@router.post("/api/{path}")
async def act(request: Request, path: str) -> Response:
    viewer: Viewer = request.app.state.viewer
    return answer(await _while_wanted(request, partial(viewer.act, path, Fields(request.query_params))))


@router.get("/file")
def file(request: Request, id: str, form: Form, frame: int, ticket: str) -> Response:
    viewer: Viewer = request.app.state.viewer
    viewer.saver.admit(id, form, frame, ticket)
    return viewer.saver.send(viewer.library.item(id), form, frame, request.headers.get("range", ""))


async def _while_wanted(request: Request, work: Callable[[], R]) -> R:
    """`work` on another thread. A decoder stops at its next tile if the browser drops the request."""
    dropped = threading.Event()

    def run() -> R:
        interruption.set(dropped)
        try:
            with within_memory():
                return work()
        except KeyboardInterrupt:
            raise ClientDisconnect from None

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        dropped.set()

    watching = asyncio.create_task(watch())
    try:
        return await asyncio.to_thread(run)
    finally:
        dropped.set()
        watching.cancel()
