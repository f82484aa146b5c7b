"""The page and its data as an ASGI application.

The token travels in the address's fragment and then in a header. A cookie would also go to other users' servers on
this machine, since cookies ignore ports.
"""

import json
import os
from collections.abc import Awaitable, Callable
from importlib.resources import files
from itertools import islice
from typing import Annotated, Any
from urllib.parse import quote_from_bytes, unquote_to_bytes

from fastapi import Depends, FastAPI, Query, Request, Response
from starlette.middleware.trustedhost import TrustedHostMiddleware

from blindpress.archive.names import MODEL_SUFFIX, RECORD_SUFFIX
from blindpress.batch import Place
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.service import refusals
from blindpress.service.guard import Guard
from blindpress.viewer.pictures import Stored

PAGE_OF_NAMES = 500
_ASSETS = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_HEADERS = {
    "Cache-Control": "no-store",  # or the browser would write the pictures to its disk cache
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(store: Place, models: ModelCache, token: str, threads: int) -> FastAPI:
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(refusals.HANDLED, refusals.answer))

    def stored(id: str) -> Stored:
        name = _name_of(id)
        return Stored(store.inside(name), name, models, threads)

    File = Annotated[Stored, Depends(stored)]

    @app.get("/files")
    def listing(after: str = "") -> list[str]:
        names = (
            name for name, _ in store.walk(after=_name_of(after)) if not name.endswith((MODEL_SUFFIX, RECORD_SUFFIX))
        )
        return [quote_from_bytes(os.fsencode(name)) for name in islice(names, PAGE_OF_NAMES)]

    @app.get("/facts")
    def facts(file: File) -> Response:
        return _json(file.describe())

    @app.get("/sizes")
    def sizes(file: File) -> Response:
        return _json(file.sizes())

    @app.get("/thumbnail")
    def thumbnail(file: File) -> Response:
        return Response(file.thumbnail(), media_type="image/png")

    @app.get("/picture")
    def picture(file: File, layers: Annotated[int | None, Query(ge=1)] = None) -> Response:
        return Response(file.picture(layers), media_type="image/png")

    @app.get("/ciphertext")
    def ciphertext(file: File) -> Response:
        return Response(file.ciphertext(), media_type="image/png")

    for path in _ASSETS:
        app.get(path)(_asset)
    app.add_middleware(Guard, token=token, open_paths=_ASSETS)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])  # against DNS rebinding
    app.middleware("http")(_with_headers)
    return app


def _name_of(id: str) -> str:
    """An id is a name's bytes, quoted, since a name need not be UTF-8."""
    return os.fsdecode(unquote_to_bytes(id))


def _json(value: Any) -> Response:
    return Response(json.dumps(value), media_type="application/json")


def _asset(request: Request) -> Response:
    name, kind = _ASSETS[request.scope["path"]]
    return Response((files(__package__) / name).read_bytes(), media_type=kind)


async def _with_headers(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await answer(request)
    response.headers.update(_HEADERS)
    return response
