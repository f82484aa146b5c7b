"""The bearer token, and the rights that go with it."""

import hashlib
from collections.abc import Container, Iterable

from starlette.types import ASGIApp, Receive, Scope, Send

from blindpress.batch.place import Overwrite, Place
from blindpress.service.refusals import Refusal
from blindpress.service.users import Rights, User

_NEEDED = {"GET": Rights.READ, "HEAD": Rights.READ, "POST": Rights.READ, "PUT": Rights.ADD}  # Any other needs all.


class Guard:
    """Checks a request before routing and before any body is read, so that no route can forget to."""

    def __init__(
        self, app: ASGIApp, token: str = "", open_paths: Container[str] = (), users: Iterable[User] = ()
    ) -> None:
        """Give `users`, or one `token` that may do everything."""
        if token:
            users = [User("owner", token)]
        self.app = app
        self.open_paths = open_paths
        self.users = {_digest(user.token.encode()): user for user in users}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in self.open_paths:
            return await self.app(scope, receive, send)
        user = self._user(scope)
        if user is None:
            hint = "send the header Authorization: Bearer TOKEN"
            refusal = Refusal(401, "the token is missing or wrong", hint, {"WWW-Authenticate": "Bearer"})
        elif user.rights < _NEEDED.get(scope["method"], Rights.ALL):
            refusal = _lacking_rights(user)
        else:
            scope["user"] = user
            return await self.app(scope, receive, send)
        await refusal.response()(scope, receive, send)

    def _user(self, scope: Scope) -> User | None:
        kind, _, token = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
        return self.users.get(_digest(token.strip())) if kind.lower() == b"bearer" else None


def within_rights(user: User, place: Place, overwrite: Overwrite) -> Overwrite:
    """What an upload may replace."""
    if user.rights == Rights.ALL:
        return overwrite
    if overwrite and place.exists():
        raise _lacking_rights(user)
    return False


def _lacking_rights(user: User) -> Refusal:
    allowed = "only read" if user.rights == Rights.READ else "add files, but not replace, shrink or delete one"
    return Refusal(403, f"this token may {allowed}", "use one that has more rights")


def _digest(token: bytes) -> bytes:
    """The time that it takes to look up a digest tells nothing of any token."""
    return hashlib.sha256(token).digest()
