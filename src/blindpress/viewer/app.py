"""The page and its data as an ASGI application, and what keeps them private.

The token travels in the address's fragment and then in a header. A cookie would also go to other users' servers on
this machine, since cookies ignore ports.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files

from fastapi import FastAPI, Request, Response
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from blindpress.errors import Error, UsageError
from blindpress.service import refusals
from blindpress.service.guard import Guard
from blindpress.viewer.routes import Viewer, answer, router

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_HEADERS = {
    "cache-control": "no-store",  # or the browser would write the pictures to its disk cache
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "media-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'"  # No text can become markup, even by a mistake of ours.
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


def create_app(viewer: Viewer, token: str) -> ASGIApp:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        viewer.stop()

    app = FastAPI(openapi_url=None, lifespan=lifespan, exception_handlers=dict.fromkeys(refusals.HANDLED, _refuse))
    app.state.viewer, assets = viewer, _assets()

    async def asset(request: Request) -> Response:
        return Response(assets[request.url.path][0], media_type=assets[request.url.path][1])

    app.include_router(router)
    for path in assets:
        app.add_route(path, asset)
    guarded = Guard(app, token, open_paths={*assets, "/file"})  # That asks for a ticket instead.
    return _with_headers(TrustedHostMiddleware(guarded, ["127.0.0.1", "localhost"]))  # against DNS rebinding


def _assets() -> dict[str, tuple[bytes, str]]:
    static = files(__package__) / "static"
    found = {f"/{kind}/{each.name}": each for kind in ("css", "js") for each in (static / kind).iterdir()}
    return {
        path: (file.read_bytes(), _TYPES[file.name.rpartition(".")[2]])
        for path, file in (found | {"/": static / "index.html"}).items()
        if file.name.endswith(tuple(f".{extension}" for extension in _TYPES))
    }


async def _refuse(request: Request, error: Exception) -> Response:
    """The owner may be told all of a cause, where the service keeps the store's paths from its clients."""
    if not isinstance(error, Error) or isinstance(error, refusals.Refusal):
        return await refusals.answer(request, error)
    return answer({"error": str(error), "hint": error.hint}, 400 if isinstance(error, UsageError) else 422)


def _with_headers(app: ASGIApp) -> ASGIApp:
    headers = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            starts = message["type"] == "http.response.start"
            await send({**message, "headers": [*message["headers"], *headers]} if starts else message)

        await app(scope, receive, send_with_headers)

    return wrapped
