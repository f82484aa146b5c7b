"""The service as an ASGI application."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request
from fastapi.middleware.cors import CORSMiddleware

from blindpress.batch import locate
from blindpress.batch.served import MODIFIED_HEADER, RETAINED_HEADER
from blindpress.batch.stores import Address
from blindpress.errors import UsageError
from blindpress.service import codes, files, refusals
from blindpress.service.guard import Guard
from blindpress.service.refusals import Problem, Refusal
from blindpress.service.state import State, state_of
from blindpress.service.users import User, refuse_overlapping_folders

_OPEN_PATHS = ("/health", "/openapi.json")
_EXPOSED = ("accept-ranges", "content-range", "etag", "retry-after", MODIFIED_HEADER, RETAINED_HEADER)


def create_app(
    store: Address,
    users: str | Sequence[User],
    *,
    max_upload: int = 1 << 30,
    jobs: int = 1,
    model: bytes | None = None,
    origins: Sequence[str] = (),
) -> FastAPI:
    """A service for the folder or bucket `store`, and for these `users`, or for one token that may do everything.

    `jobs` is how many coding jobs run at once. `model` is the provider's, for scrambled files that embed none.
    Pages from `origins` may call it from a browser.
    """
    if isinstance(users, str):
        users = [User("owner", users)]
    origins = [_origin(each) for each in origins]
    store = locate(store)
    if not store.can_hold_files():
        raise UsageError(f"there is no folder or bucket at {store}", "make it first")
    refuse_overlapping_folders(users, lambda folder: str((store.child(folder) if folder else store).resolved()))
    state = State(store, users, max_upload, jobs, model)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        state.close()

    app = _Service(
        title="blindpress",
        version="1",
        summary="Store encrypted images, and shrink them with no key.",
        docs_url=None,  # FastAPI's pages load scripts from a CDN.
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        exception_handlers=dict.fromkeys(refusals.HANDLED, refusals.answer),
        responses={"default": {"model": Problem, "description": "A refusal"}},
    )
    app.state.shared = state
    app.include_router(files.router)
    app.include_router(codes.router)
    app.get("/health", openapi_extra={"security": []})(health)
    app.add_middleware(Guard, users=users, open_paths=_OPEN_PATHS)
    if origins:  # It comes before the guard, since a browser asks its leave with no token.
        app.add_middleware(
            CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"], expose_headers=_EXPOSED
        )
    return app


def _origin(given: str) -> str:
    """As a browser sends it."""
    origin = given.lower().removesuffix("/")
    if origin != "*" and not re.fullmatch(r"https?://[\w.:\[\]-]+", origin, re.ASCII):
        raise UsageError(f"{given!r} is not an origin", "write it like https://photos.example.org, with no path")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


async def health(request: Request) -> dict[str, str]:
    """200 while the store answers, and 503 otherwise."""
    state = state_of(request)
    if not await state.blocking(state.store.can_hold_files):
        raise Refusal(503, "the store is gone", "mount it again")
    return {"status": "ok"}


class _Service(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the token, which `Guard` checks out of FastAPI's sight."""
        description = super().openapi()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return description | {"security": [{"token": []}]}
