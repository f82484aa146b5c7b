"""The service as an ASGI application."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request

from blindpress.batch import locate
from blindpress.batch.stores import Address
from blindpress.errors import UsageError
from blindpress.service import codes, files, refusals
from blindpress.service.guard import Guard
from blindpress.service.refusals import Problem, Refusal
from blindpress.service.state import State, state_of

_OPEN_PATHS = ("/health", "/openapi.json")


def create_app(
    store: Address, token: str, *, max_upload: int = 1 << 30, jobs: int = 1, model: bytes | None = None
) -> FastAPI:
    """A service for the folder or bucket `store`.

    `jobs` is how many coding jobs run at once. `model` is the provider's, for scrambled files that embed none.
    """
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("the token must be printable ASCII, with no spaces", "make one with: openssl rand -hex 32")
    state = State(locate(store), max_upload, jobs, model)
    if not state.store.can_hold_files():
        raise UsageError(f"there is no folder or bucket at {state.store}", "make it first")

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
    app.add_middleware(Guard, token=token, open_paths=_OPEN_PATHS)
    return app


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
