"""Encrypted files: upload, list, fetch, preview, shrink and delete."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import Headers

from blindpress.batch import Place, Stat
from blindpress.batch.indexes import index_at, span
from blindpress.batch.place import DICTIONARIES, Overwrite
from blindpress.batch.served import MODIFIED_HEADER, RETAINED_HEADER
from blindpress.batch.streams import CHUNK_BYTES
from blindpress.errors import Error, MissingError, TargetError, UsageError
from blindpress.format.container import Index, shrunk
from blindpress.jobs import Task
from blindpress.jobs.provider.shrinking import Shrink
from blindpress.provider.info import facts
from blindpress.provider.target import Target, parse_size
from blindpress.service import conditions, downloads
from blindpress.service.guard import within_rights
from blindpress.service.quotas import over_quota
from blindpress.service.refusals import plain
from blindpress.service.state import BINARY, TAKES_BYTES, State, body_of, state_of
from blindpress.service.users import User


class _AnyName(PathConvertor):
    """Starlette's own pattern refuses a line break, or drops it from the end and so names another file."""

    regex = "(?s:.*)"


register_url_convertor("any_name", _AnyName())
router = APIRouter(prefix="/files", tags=["files"])

_ABOVE_0 = {"type": "number", "exclusiveMinimum": 0}
_WHOLE_NUMBER = {"type": "integer", "minimum": 0}
_TARGETS = {
    "quality": (_ABOVE_0, "The fewest layers that should look this good: 50 medium, 70 high, 90 can't be told apart."),
    "fit": (_WHOLE_NUMBER, "The layers that a longer side of this many pixels needs."),
    "bytes": ({"type": "string"}, "The most bytes that the whole file may have, like 30000 or 30kB."),
    "bpp": (_ABOVE_0, "The most bits per pixel that the whole file may have."),
    "psnr": (_ABOVE_0, "The fewest layers that are sure to give this many dB."),
    "max_error": (_WHOLE_NUMBER, "The fewest layers with which no sample is further than this from its original."),
}
# Described by hand and parsed by `_target`, since FastAPI's own parsing would cost as much as the rest of a preview.
_TARGET_PARAMETERS = [
    {"name": name, "in": "query", "description": f"{text} Give no other target.", "schema": schema}
    for name, (schema, text) in _TARGETS.items()
]
_RANGE_PARAMETER = {"name": "Range", "in": "header", "description": "Like bytes=0-99.", "schema": {"type": "string"}}


class Paging(BaseModel, extra="forbid"):
    prefix: str = ""
    after: str = ""
    limit: int = Field(1000, ge=1, le=1000)


class Listed(BaseModel):
    name: str
    bytes: int | None = None
    modified_ns: int | None = None
    etag: str | None = None
    error: str | None = None


class Listing(BaseModel):
    files: list[Listed]
    next: str | None


@router.get(
    "/{name:any_name}",
    response_class=Response,
    responses={status: {"content": {BINARY: {}}} for status in (200, 206)},
    openapi_extra={"parameters": [*_TARGET_PARAMETERS, _RANGE_PARAMETER]},
)
async def fetch(name: str, request: Request) -> Response:
    """The file, a `Range` of it, or with a target a preview: a smaller file, which may be below the floor."""
    state, target = state_of(request), _target(request)
    found = await state.blocking(_fetch, state, request.user, name, target, request.headers)
    if isinstance(found, Response):
        return found
    with state.jobs.admit():
        place = await state.blocking(state.file, request.user, name)
        preview = await state.jobs.run(_coded_preview, place, found.version, target, state.model)
        return await state.blocking(downloads.of_bytes, state, preview, {"etag": conditions.etag(found, preview=True)})


@router.head("/{name:any_name}", response_class=Response)
async def describe(name: str, request: Request) -> Response:
    """The stored file's size, its `ETag`, and in `X-Modified-Ns` its time."""
    state = state_of(request)
    if name and name == request.user.folder:
        raise MissingError(name)
    stat = await state.blocking(lambda: _existing(state.file(request.user, name)))
    headers = {"content-length": str(stat.size), MODIFIED_HEADER: str(stat.modified_ns), "accept-ranges": "bytes"}
    headers |= {"etag": conditions.etag(stat)} | ({RETAINED_HEADER: "true"} if stat.retained else {})
    return conditions.not_modified(request.headers, headers["etag"]) or Response(headers=headers, media_type=BINARY)


@router.put("/{name:any_name}", status_code=201, openapi_extra=TAKES_BYTES)
async def upload(name: str, request: Request, overwrite: bool = False) -> dict[str, Any]:
    """Store an encrypted file. It gets its name only when all of it has come. Answers with its public facts."""
    state = state_of(request)
    user = request.user
    place = await state.blocking(state.file, user, name)
    if user.quota is not None and int(request.headers.get("content-length", 0)) > user.quota:
        raise over_quota(user, user.quota)
    with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as spool:
        async for piece in body_of(request, state.max_upload):
            await state.blocking(spool.write, piece)
        async with state.changing(place):
            allowed = await state.blocking(conditions.may_replace, request.headers, place, overwrite)
            index = await state.blocking(Index.of, spool)
            allowed = await state.blocking(within_rights, user, place, allowed)
            await state.blocking(state.refuse_unstorable, user, place, allowed)
            async with state.room(user, place, index.size):
                await state.blocking(_store, state, place, spool, index.size, allowed)
            return facts(index)


@router.patch("/{name:any_name}", openapi_extra={"parameters": _TARGET_PARAMETERS})
async def shrink_stored(name: str, request: Request) -> dict[str, Any]:
    """Shrink the stored file for good, never below its floor. Answers with its public facts."""
    state, target = state_of(request), _target(request) or Target()
    place = await state.blocking(state.file, request.user, name)
    async with state.changing(place), state.room(request.user, place):
        stat = await state.blocking(_existing, place)
        work = Shrink(target, model=state.model, version=conditions.required_version(request.headers, stat))
        task = Task(place, name, place, stat.size)
        await state.blocking(state.sweep_beside, place)
        if (await state.blocking(index_at, place, stat.size)).needs_coding:
            with state.jobs.admit():
                outcome = await state.jobs.run(work, task, 1)
        else:
            outcome = await state.blocking(work, task, 1)
        return facts(await state.blocking(index_at, place, outcome.bytes_out))


@router.delete("/{name:any_name}", status_code=204)
async def delete(name: str, request: Request) -> None:
    """Delete the file."""
    state = state_of(request)
    place = await state.blocking(state.file, request.user, name)
    async with state.changing(place), state.room(request.user, place):
        stat = await state.blocking(_existing, place)
        await state.blocking(place.delete, conditions.required_version(request.headers, stat))


@router.get("")
async def list_files(request: Request, paging: Annotated[Paging, Query()]) -> Listing:
    """The files in the folder `prefix`, in order of name. For the next page, give this page's `next` as `after`."""
    state, limit = state_of(request), paging.limit
    listing = _listing(state, request.user, paging.prefix.removesuffix("/"), paging.after)
    found = await state.blocking(lambda: list(islice(listing, limit + 1)))
    return Listing(files=found[:limit], next=found[limit - 1].name if len(found) > limit else None)


def _listing(state: State, user: User, prefix: str, after: str) -> Iterator[Listed]:
    if not prefix or f"{user.folder}/".startswith(f"{prefix}/"):  # Above her folder, a user sees only what is in it.
        prefix = user.folder
    folder = state.folder(user) if prefix == user.folder else state.file(user, prefix)
    start = f"{prefix}/" if prefix else ""
    if not ((stat := folder.stat()) and stat.folder) or (after > start and not after.startswith(start)):
        return
    for below, found in folder.walk(after=after[len(start) :] if after > start else ""):
        name = start + below
        if name.partition("/")[0] == DICTIONARIES or plain(name) != name:  # No URL can name either.
            continue
        if isinstance(found, Error):
            yield Listed(name=name, error="this is not a file that the service can read")
        else:
            yield Listed(name=name, bytes=found.size, modified_ns=found.modified_ns, etag=conditions.etag(found))


def _target(request: Request) -> Target | None:
    given = request.query_params.multi_items()
    if not given:
        return None
    kind, value = given[0]
    if len(given) > 1 or kind not in _TARGETS:
        raise UsageError(
            "give one target and nothing else", "use ?quality=, ?fit=, ?bytes=, ?bpp=, ?psnr= or ?max_error="
        )
    if kind == "bytes":
        return Target(max_bytes=parse_size(value))
    try:
        number: Any = int(value) if _TARGETS[kind][0] is _WHOLE_NUMBER else float(value)
    except ValueError:
        raise UsageError(f"{kind} must be a number, not {value!r}", "write it like 0.5 or 30") from None
    return Target(**{kind: number})


def _existing(place: Place) -> Stat:
    stat = place.stat()
    if stat is None or stat.folder:
        raise MissingError(place.name)
    return stat


def _store(state: State, place: Place, spool: BinaryIO, size: int, overwrite: Overwrite) -> None:
    state.sweep_beside(place)
    with place.create(overwrite=overwrite, size=size) as file:
        file.writelines(span(spool, 0, size))


def _fetch(state: State, user: User, name: str, target: Target | None, asked: Headers) -> Response | Stat:
    """The answer or, if the preview is of a scrambled file that has no layers yet, the version to code."""
    with ExitStack() as cleanup:
        file = cleanup.enter_context(state.file(user, name).open(read_ahead=0))
        size, status, head = file.stat.size, 200, b""
        headers = {"etag": conditions.etag(file.stat, preview=target is not None)}
        if unchanged := conditions.not_modified(asked, headers["etag"]):
            return unchanged
        if target:
            index = Index.of(file)
            if not index.has_picture and not target.met_by(index):
                raise TargetError("this file holds no picture, so it has no preview", "fetch it with no target")
            if index.needs_coding and not target.met_by(index):
                return file.stat
            kept = target.meet(index, preview=True)
            head, (part,) = kept.to_bytes(), index.spans(kept)
        else:
            headers["accept-ranges"], part = "bytes", range(size)
            if wanted := conditions.wanted_range(asked, headers["etag"], size):
                status, part = 206, wanted
                headers["content-range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
        return downloads.of_file(state, head, file, part, status, headers, cleanup)


def _coded_preview(place: Place, version: str, target: Target, model: bytes | None) -> bytes:
    from blindpress.provider.coding import code  # Only a coding process loads the kernels.

    blob = place.read(version=version)
    coded = code(blob, target, model, 1)
    index = Index.parse(coded)
    return shrunk(coded, index, target.meet(index, preview=True)) if target.level.layers(index.grades) else blob
