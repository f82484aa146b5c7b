"""How an error becomes an answer."""

import errno
import logging

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from blindpress import errors
from blindpress.errors import ChangedError, Error
from blindpress.service.users import Rights, User

_log = logging.getLogger("blindpress.service")


class Problem(BaseModel):
    """The body of every answer from 400 up."""

    error: str
    hint: str | None


class Refusal(Error):
    """An error that knows its HTTP status."""

    def __init__(self, status: int, message: str, hint: str | None, headers: dict[str, str] | None = None) -> None:
        super().__init__(message, hint)
        self.status, self.headers = status, headers

    def response(self) -> Response:
        body = Problem(error=plain(str(self)), hint=self.hint).model_dump_json()
        return Response(body, self.status, self.headers, "application/json")


HANDLED = (Error, OSError, HTTPException, RequestValidationError, ClientDisconnect)


async def answer(request: Request, error: Exception) -> Response:
    response = _refusal_for(error, request).response()
    if response.status_code == 405:  # Starlette names the methods of only the first route that has the path.
        described = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path_format", None))
        response.headers["allow"] = ", ".join(described or ["get"]).upper()
    return response


def unmet_condition() -> Refusal:
    return Refusal(412, "the file is not the version that the request names", "fetch it again")


def out_of_room(user: User, cause: str) -> Refusal:
    hint = "delete some files, or ask for more room" if user.rights == Rights.ALL else "ask for more room"
    return Refusal(507, cause, hint)


def file_and_folder() -> Refusal:
    return Refusal(409, "a file and a folder can't share a name", "use another name")


def plain(text: str) -> str:
    """Fit for JSON, even if it names a file whose name is not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def _refusal_for(error: Exception, request: Request) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.status_code, error.detail, "see /openapi.json", dict(error.headers or {}))
        case RequestValidationError():
            causes = "; ".join(f"{cause['loc'][-1]}: {cause['msg']}" for cause in error.errors())
            return Refusal(400, causes, "see /openapi.json")
        case ClientDisconnect():
            return Refusal(400, "the body was cut off", "send it again")
        case errors.MissingError():
            return Refusal(404, "nothing has this name", "check the name")
        case ChangedError() if "if-match" in request.headers:
            return unmet_condition()
        case errors.ExistsError() if "if-none-match" in request.headers:
            return unmet_condition()
        case ChangedError():
            return Refusal(409, "another program changed the file meanwhile", "try again")
        case errors.ExistsError() if request.user.rights < Rights.ALL:
            return Refusal(409, "this name is taken", "use another name")
        case errors.ExistsError():
            return Refusal(409, "this name is taken", "add ?overwrite=true to replace what has it")
        case errors.UsageError():
            return Refusal(400, str(error), error.hint)
        case Error() if not isinstance(error, errors.StoreError):
            return Refusal(422, str(error), error.hint)
    code = getattr(error.__cause__ or error, "errno", None)
    if code in (errno.ENAMETOOLONG, errno.ELOOP):
        return Refusal(400, "the store can't hold this name", "use another, with shorter parts")
    if code in (errno.EISDIR, errno.ENOTDIR):
        return file_and_folder()
    _log.error("%r", str(error))  # It names the store's own paths, which a client is not told.
    if code in (errno.ENOSPC, errno.EDQUOT) and "user" in request.scope:
        return out_of_room(request.user, "the store is full")
    return Refusal(503, "the store can't be used just now", "try again; the service's log has the cause")
