"""What the page can ask for. Nothing here writes to the store."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from blindpress.batch import Place
from blindpress.errors import Error, UnreachableError
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.viewer import facts, finding, pictures
from blindpress.viewer.background import Job, while_wanted
from blindpress.viewer.cache import Cache
from blindpress.viewer.facts import Json, readable
from blindpress.viewer.health import Finding, Health, Reading
from blindpress.viewer.library import Item, Library, Watcher
from blindpress.viewer.planning import Planner, Scope
from blindpress.viewer.saving import Form, Saver

PAGE_OF_ITEMS = 200
LONGEST_SIDE = 8192  # of anything that is drawn at once
_MOST_FAULTS, _MOST_ALBUMS = 500, 24  # that are listed by a check, and above a gallery

Side = Annotated[int, Query(ge=1, le=LONGEST_SIDE)]
Count = Annotated[int, Query(ge=0)]
router = APIRouter()


class Viewer:
    """All that a run of the viewer holds."""

    def __init__(self, store: Place, models: ModelCache, key_file: Path, token: str, threads: int) -> None:
        self.watcher, self.health = Watcher(store, models.key), Health(models, threads)
        self.painter, self.planner = pictures.Painter(), Planner(self.health, key_file)
        self.saver = Saver(self.health, self.painter, token)
        self.facts = Cache[Json](64, lambda _: 1)
        self.checking: Job[None] | None = None
        self.planning: Job[Json] | None = None

    @property
    def library(self) -> Library:
        return self.watcher.library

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


async def _viewer(request: Request) -> Viewer:
    return request.app.state.viewer


This = Annotated[Viewer, Depends(_viewer)]


def answer(value: Any, status: int = 200) -> Response:
    """Escaped to ASCII, since a message may quote a name that is not Unicode."""
    return Response(json.dumps(value), status, media_type="application/json")


# The library


@router.get("/api/library")
def library_state(viewer: This) -> Response:
    """The page asks every few seconds."""
    library = viewer.watcher.look()
    state = {"edition": str(library.read_at), "name": readable(library.store.name), "earlier": len(library.earlier)}
    return answer(state | {"faults": viewer.health.count_faults(library)})


@router.get("/api/seal")
async def seal(viewer: This, search: Annotated[str, Query(min_length=1, max_length=200)]) -> Response:
    return answer(viewer.library.addresses.sealed(search))


@lru_cache(maxsize=4)
def _found(library: Library, query: finding.Query) -> list[Item]:
    return finding.finder_of(library).find(query)


async def _query(viewer: This, album: str = "", q: str = "", stars: Count = 0, earlier: bool = False) -> finding.Query:
    return finding.Query(viewer.library.album(album), q and viewer.library.addresses.opened(q), stars, earlier)


Asked = Annotated[finding.Query, Depends(_query)]


@router.get("/api/listing")
def listing(viewer: This, query: Asked, locate: str = "") -> Response:
    """`locate` has ids, whose positions are wanted."""
    library, ids = viewer.library, set(filter(None, locate.split(",")))
    items, finder = _found(library, query), finding.finder_of(library)
    inside = query.folder and f"{query.folder}/"
    folders = finder.folders(query.search) if (query.search or inside) and not query.earlier else []
    albums = [_album(library, each) for each in [each for each in folders if each.startswith(inside)][:_MOST_ALBUMS]]
    return answer(
        {
            "edition": str(library.read_at),
            "months": finding.months_of(items),
            "positions": {item.id: at for at, item in enumerate(items) if item.id in ids} if ids else {},
            "search": query.search,
            "trail": facts.trail(library, query.folder),
            "albums": albums,
            "first": [*map(facts.row, items[:PAGE_OF_ITEMS])],
        }
    )


@router.get("/api/items")
def page_of_items(viewer: This, query: Asked, start: Count) -> Response:
    return answer([*map(facts.row, _found(viewer.library, query)[start : start + PAGE_OF_ITEMS])])


@router.get("/api/albums")
def albums(viewer: This) -> Response:
    return answer([_album(viewer.library, folder) for folder in viewer.library.by_folder if folder])


def _album(library: Library, folder: str) -> Json:
    """Its cover is the newest of its best-rated pictures."""
    items = finding.without_sidecars(library.by_folder[folder]) or library.by_folder[folder]
    cover = max(items, key=lambda item: (bool(item.entry and item.entry.taken), facts.row(item)["stars"] or 0))
    above, _, name = readable(folder).rpartition("/")
    return {
        "id": library.album_id(folder),
        "name": name,
        "above": above,
        "count": len(items),
        "cover": facts.row(cover),
    }


# One file


def _with_condition(viewer: Viewer, item: Item, read: Callable[[Reading], Json]) -> Json:
    """A file that can't be read is an answer too: its `failure` says why."""
    try:
        with viewer.health.reading(item) as reading:
            found = read(reading)
    except UnreachableError:
        raise
    except Error as error:
        found = {"failure": facts.condition(Finding.of(error))}
    return found | {"condition": facts.condition(viewer.health.finding(item, viewer.library))}


async def _read(request: Request, viewer: Viewer, id: str, read: Callable[[Reading], Any]) -> Response:
    def work() -> Response:
        with viewer.health.reading(viewer.library.item(id)) as reading:
            found = read(reading)
        return answer(pictures.data_url(found) if isinstance(found, bytes) else found)

    return await while_wanted(request, work)


@router.get("/api/thumbnail")
async def thumbnail(request: Request, viewer: This, id: str, side: Annotated[int, Query(ge=1, le=512)]) -> Response:
    def read(reading: Reading) -> Json:
        drawn, index = viewer.painter.thumbnail(reading, side), reading.index
        image = pictures.data_url(drawn) if drawn else None
        return {"image": image, "shrunk": not index.whole, "frames": index.header.shape.frames}

    return answer(await while_wanted(request, partial(_with_condition, viewer, viewer.library.item(id), read)))


@router.get("/api/facts")
def file_facts(viewer: This, id: str) -> Response:
    def read(reading: Reading) -> Json:
        stored = viewer.facts.get(reading.edition, lambda: facts.stored(reading, viewer.painter))
        return {"stored": stored, "edition": reading.file.stat.version}

    library = viewer.library
    return answer(facts.listed(item := library.item(id), library) | _with_condition(viewer, item, read))


@router.get("/api/preview")
async def preview(request: Request, viewer: This, id: str, side: Side, frame: Count = 0) -> Response:
    return await _read(request, viewer, id, lambda reading: viewer.painter.preview(reading, side, frame))


@router.get("/api/exact")
async def exact(request: Request, viewer: This, id: str, side: Side, frame: Count = 0, layers: Count = 0) -> Response:
    return await _read(request, viewer, id, lambda reading: viewer.painter.exact(reading, layers or None, frame, side))


@router.get("/api/region")
async def region(
    request: Request, viewer: This, id: str, x: Count, y: Count, w: Side, h: Side, frame: Count = 0, layers: Count = 0
) -> Response:
    part = slice(y, y + h), slice(x, x + w)
    return await _read(request, viewer, id, lambda one: viewer.painter.exact(one, layers or None, frame, region=part))


@router.get("/api/spot")
async def spot(request: Request, viewer: This, id: str, layers: Side, frame: Count = 0) -> Response:
    return await _read(request, viewer, id, lambda reading: viewer.painter.worst_spot(reading, layers, frame))


@router.get("/api/sizes")
async def sizes(request: Request, viewer: This, id: str) -> Response:
    return await _read(request, viewer, id, lambda reading: facts.sizes(reading, viewer.painter))


@router.get("/api/ciphertext")
async def ciphertext(request: Request, viewer: This, id: str) -> Response:
    return await _read(request, viewer, id, pictures.ciphertext)


@router.get("/api/link")
async def link(request: Request, viewer: This, id: str, form: Form, frame: Count = 0) -> Response:
    return answer(await while_wanted(request, partial(viewer.saver.link, viewer.library.item(id), form, frame)))


@router.get("/file")
def file(request: Request, viewer: This, id: str, form: Form, frame: Count, ticket: str) -> Response:
    viewer.saver.admit(id, form, frame, ticket)
    return viewer.saver.send(viewer.library.item(id), form, frame, request.headers.get("range", ""))


# Checking and planning


@router.post("/api/check-one")
async def check_one(request: Request, viewer: This, id: str) -> Response:
    return answer(await while_wanted(request, partial(viewer.health.check, viewer.library.item(id))))


@router.post("/api/check")
async def start_check(viewer: This, stop: bool = False) -> Response:
    if viewer.checking and stop:
        viewer.checking.stop()
    elif not (stop or (viewer.checking and viewer.checking.running)):
        viewer.checking = Job(partial(viewer.health.check_all, viewer.watcher))
    return answer(None)


@router.get("/api/check")
def check_state(viewer: This, compare: bool = False) -> Response:
    progress, library = viewer.checking and viewer.checking.progress(), viewer.library
    if compare:
        viewer.health.compare_with_store(library)
    counts, faults = viewer.health.summary(library)
    catalogues = [archive.catalogue for archive in library.archives if archive.catalogue.id]
    return answer(
        {
            "progress": progress,
            "checkedAt": viewer.health.checked_at // 10**6,
            "counts": counts,
            "faults": [
                {"name": readable(name), "id": item and item.id} | facts.condition(found)
                for name, item, found in faults[:_MOST_FAULTS]
            ],
            "moreFaults": max(len(faults) - _MOST_FAULTS, 0),
            "newestRecord": max((catalogue.newest for catalogue in catalogues), default=0) // 10**6,
            "uncatalogued": any(archive.facts and not archive.catalogue.id for archive in library.archives),
        }
    )


@router.post("/api/plan")
def start_plan(
    viewer: This,
    album: str = "",
    after: str = "",
    before: str = "",
    most: Annotated[int | None, Query(ge=-1, le=5)] = None,
    spare: str = "",
) -> Response:
    library = viewer.watcher.look()
    spared = [library.item(id) for id in spare.split(",") if id]
    scope = Scope(library.album(album), after, before, most, tuple(item.path for item in spared))
    if viewer.planning:
        viewer.planning.stop()
    viewer.planning = job = Job(partial(viewer.planner.plan, library, scope))
    return answer({"job": job.id, "trail": facts.trail(library, scope.folder), "spared": [*map(facts.row, spared)]})


@router.get("/api/plan")
def plan_state(viewer: This, job: str) -> Response:
    """None once another page has asked for a plan."""
    latest = viewer.planning
    return answer(latest.progress() | {"plan": latest.result} if latest and latest.id == job else None)
