"""The service as an ASGI application."""

import hmac
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from blindpress.batch import locate
from blindpress.batch.stores import Address
from blindpress.errors import UsageError
from blindpress.service import codes, files, refusals
from blindpress.service.refusals import Problem, Refusal
from blindpress.service.state import State, state_of

_OPEN_PATHS = ("/health", "/openapi.json")


def create_app(store: Address, token: str, *, max_upload: int = 1 << 30, jobs: int = 1) -> FastAPI:
    """A service for the folder or bucket `store`. `jobs` is how many coding jobs run at once."""
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("the token must be printable ASCII, with no spaces", "make one with: openssl rand -hex 32")
    state = State(locate(store), max_upload, jobs)
    if not state.reachable():
        raise UsageError(f"there is no folder or bucket at {store}", "make it first")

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
    app.add_middleware(_Guard, token=token)
    return app


async def health(request: Request) -> dict[str, str]:
    """200 while the store answers, and 503 otherwise."""
    state = state_of(request)
    if not await state.blocking(state.reachable):
        raise Refusal(503, "the store is gone", "mount it again")
    return {"status": "ok"}


class _Service(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """With the token, which `_Guard` checks out of FastAPI's sight."""
        description = super().openapi()
        description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return description | {"security": [{"token": []}]}


class _Guard:
    """Checks the token before routing and before any body is read, so that no route can forget to."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app, self.token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in _OPEN_PATHS or self._admits(scope):
            return await self.app(scope, receive, send)
        hint = "send the header Authorization: Bearer TOKEN"
        refusal = Refusal(401, "the token is missing or wrong", hint, {"WWW-Authenticate": "Bearer"})
        await refusal.response()(scope, receive, send)

    def _admits(self, scope: Scope) -> bool:
        kind, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return kind.lower() == b"bearer" and hmac.compare_digest(token.strip(), self.token)
