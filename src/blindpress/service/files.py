"""Encrypted files: upload, list, fetch, preview, shrink and delete."""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.convertors import PathConvertor, register_url_convertor

from blindpress.batch import Place, Stat, Task
from blindpress.batch.indexes import first_layers, index_at, span
from blindpress.batch.place import CHUNK_BYTES, DICTIONARIES
from blindpress.batch.served import MODIFIED_HEADER
from blindpress.batch.shrinking import Shrink
from blindpress.errors import Error, MissingError, UsageError
from blindpress.format.container import Index, truncate
from blindpress.provider.info import facts
from blindpress.provider.target import Target, parse_size
from blindpress.service.refusals import Refusal, plain
from blindpress.service.state import BINARY, TAKES_BYTES, State, body_of, state_of


class _AnyName(PathConvertor):
    """Starlette's own pattern refuses a line break, or drops it from the end and so names another file."""

    regex = "(?s:.*)"


register_url_convertor("any_name", _AnyName())
router = APIRouter(prefix="/files", tags=["files"])

_ABOVE_0 = {"type": "number", "exclusiveMinimum": 0}
_TARGETS = {
    "bytes": ({"type": "string"}, "The most bytes that the whole file may have, like 30000 or 30kB."),
    "bpp": (_ABOVE_0, "The most bits per pixel that the whole file may have."),
    "psnr": (_ABOVE_0, "The fewest layers that are sure to give this many dB."),
}
# Described by hand and parsed by `_target`, since FastAPI's own parsing would cost as much as the rest of a preview.
_TARGET_PARAMETERS = [
    {"name": name, "in": "query", "description": f"{text} Give no other target.", "schema": schema}
    for name, (schema, text) in _TARGETS.items()
]
_RANGE_PARAMETER = {"name": "Range", "in": "header", "description": "Like bytes=0-99.", "schema": {"type": "string"}}
_RANGE = re.compile(r"bytes=([0-9]{0,19})-([0-9]{0,19})")


class Paging(BaseModel, extra="forbid"):
    prefix: str = ""
    after: str = ""
    limit: int = Field(1000, ge=1, le=1000)


class Listed(BaseModel):
    name: str
    bytes: int | None = None
    modified_ns: int | None = None
    error: str | None = None


class Page(BaseModel):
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
    try:
        return await state.blocking(_fetch, state, name, target, request.headers.get("range", ""))
    except _NeedsCoding:
        with state.jobs.admit():
            return _bytes(
                await state.jobs.run(_coded_preview, await state.blocking(state.file, name), target, state.model)
            )


@router.head("/{name:any_name}", response_class=Response)
async def describe(name: str, request: Request) -> Response:
    """The stored file's size, and in `X-Modified-Ns` its time."""
    state = state_of(request)
    _, stat = await state.blocking(_existing, state, name)
    headers = {"content-length": str(stat.size), MODIFIED_HEADER: str(stat.modified_ns), "accept-ranges": "bytes"}
    return Response(headers=headers, media_type=BINARY)


@router.put("/{name:any_name}", status_code=201, openapi_extra=TAKES_BYTES)
async def upload(name: str, request: Request, overwrite: bool = False) -> dict[str, Any]:
    """Store an encrypted file. It gets its name only when all of it has come. Answers with its public facts."""
    state = state_of(request)
    place = await state.blocking(state.file, name)
    with tempfile.SpooledTemporaryFile(CHUNK_BYTES // 8) as spool:
        async for piece in body_of(request, state.max_upload):
            await state.blocking(spool.write, piece)
        async with state.changing(name):
            return facts(await state.blocking(_store, state, place, spool, overwrite))


@router.patch("/{name:any_name}", openapi_extra={"parameters": _TARGET_PARAMETERS})
async def shrink_stored(name: str, request: Request) -> dict[str, Any]:
    """Shrink the stored file for good, never below its floor. Answers with its public facts."""
    state = state_of(request)
    work = Shrink(_target(request) or Target(), model=state.model)
    async with state.changing(name):
        place, stat = await state.blocking(_existing, state, name)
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
    async with state.changing(name):
        place, _ = await state.blocking(_existing, state, name)
        await state.blocking(place.delete)


@router.get("")
async def list_files(request: Request, paging: Annotated[Paging, Query()]) -> Page:
    """The files in the folder `prefix`, in order of name. For the next page, give this page's `next` as `after`."""
    state, limit = state_of(request), paging.limit
    listing = _listing(state, paging.prefix.removesuffix("/"), paging.after)
    found = await state.blocking(lambda: list(islice(listing, limit + 1)))
    return Page(files=found[:limit], next=found[limit - 1].name if len(found) > limit else None)


def _listing(state: State, prefix: str, after: str) -> Iterator[Listed]:
    folder, start = (state.file(prefix), f"{prefix}/") if prefix else (state.store, "")
    if not ((stat := folder.stat()) and stat.folder) or (after > start and not after.startswith(start)):
        return
    for below, found in folder.walk(after=after[len(start) :] if after > start else ""):
        name = start + below
        if name.partition("/")[0] == DICTIONARIES or plain(name) != name:  # No URL can name either.
            continue
        if isinstance(found, Error):
            yield Listed(name=name, error="this is not a file that the service can read")
        else:
            yield Listed(name=name, bytes=found.size, modified_ns=found.modified_ns)


def _target(request: Request) -> Target | None:
    given = request.query_params.multi_items()
    if not given:
        return None
    kind, value = given[0]
    if len(given) > 1 or kind not in _TARGETS:
        raise UsageError("give one target and nothing else", "use ?bytes=, ?bpp= or ?psnr=")
    if kind == "bytes":
        return Target(max_bytes=parse_size(value))
    try:
        number = float(value)
    except ValueError:
        raise UsageError(f"{kind} must be a number, not {value!r}", "write it like 0.5 or 30") from None
    return Target(bpp=number) if kind == "bpp" else Target(psnr=number)


def _existing(state: State, name: str) -> tuple[Place, Stat]:
    place = state.file(name)
    if (stat := place.stat()) is None or stat.folder:
        raise MissingError(name)
    return place, stat


def _store(state: State, place: Place, spool: BinaryIO, overwrite: bool) -> Index:
    index = Index.of(spool)
    state.sweep_beside(place)
    with place.create(overwrite=overwrite) as file:
        file.writelines(span(spool, 0, index.size))
    return index


class _NeedsCoding(Exception):
    """The preview is of a scrambled file that has no layers yet."""


def _fetch(state: State, name: str, target: Target | None, wanted: str) -> Response:
    with ExitStack() as cleanup:
        file = cleanup.enter_context(state.file(name).open())
        status, headers = 200, {}
        if target:
            index = Index.of(file)
            if index.needs_coding and not target.met_by(index):
                raise _NeedsCoding
            count = target.layers(index, preview=True)
            length, pieces = index.size_with(count), first_layers(file, index, count)
        else:
            length = size = file.seek(0, os.SEEK_END)
            start, headers = 0, {"accept-ranges": "bytes"}
            if part := _range(wanted, size):
                status, start, length = 206, part.start, len(part)
                headers["content-range"] = f"bytes {start}-{part.stop - 1}/{size}"
            pieces = span(file, start, length)
        if length <= CHUNK_BYTES:
            return _bytes(b"".join(pieces), status, headers)
        headers["content-length"] = str(length)
        return StreamingResponse(_streamed(state, pieces, cleanup.pop_all()), status, headers, BINARY)


def _coded_preview(place: Place, target: Target, model: bytes | None) -> bytes:
    from blindpress.provider.coding import code  # Only a coding process loads the kernels.

    blob = place.read()
    coded = code(blob, target, model, 1)
    index = Index.parse(coded)
    return truncate(coded, target.layers(index, preview=True)) if index.marks[-1] >= target.mark else blob


def _range(header: str, size: int) -> range | None:
    """None for the whole file: HTTP lets a server ignore a header that is malformed or has several ranges."""
    first, last = match.groups() if (match := _RANGE.fullmatch(header)) else ("", "")
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    part = range(size)[int(first) : int(last or size) + 1] if first else range(max(size - int(last), 0), size)
    if not part:
        raise Refusal(416, "the range is past the file's end", "ask for less", {"content-range": f"bytes */{size}"})
    return part


def _bytes(body: bytes, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, headers, BINARY)


async def _streamed(state: State, pieces: Iterator[bytes], cleanup: ExitStack) -> AsyncIterator[bytes]:
    with cleanup:
        while piece := await state.blocking(next, pieces, b""):
            yield piece
