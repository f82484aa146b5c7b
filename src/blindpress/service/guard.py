"""The bearer token."""

import hmac
from collections.abc import Container

from starlette.types import ASGIApp, Receive, Scope, Send

from blindpress.service.refusals import Refusal


class Guard:
    """Checks the token before routing and before any body is read, so that no route can forget to."""

    def __init__(self, app: ASGIApp, token: str, open_paths: Container[str]) -> None:
        self.app, self.token, self.open_paths = app, token.encode(), open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in self.open_paths or self._admits(scope):
            return await self.app(scope, receive, send)
        hint = "send the header Authorization: Bearer TOKEN"
        refusal = Refusal(401, "the token is missing or wrong", hint, {"WWW-Authenticate": "Bearer"})
        await refusal.response()(scope, receive, send)

    def _admits(self, scope: Scope) -> bool:
        kind, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return kind.lower() == b"bearer" and hmac.compare_digest(token.strip(), self.token)
