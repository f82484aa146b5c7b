"""Conditional changes on S3's servers, which differ. Each one's way is learned from its first answer, and then kept.

Amazon, MinIO, R2     If-Match: "etag", as HTTP has it
Ceph, DigitalOcean    answer 412 to that, and take If-Match: etag
Backblaze             answers 501 to any condition
"""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import Enum, auto

from blindpress.atomic import FileChangedError
from blindpress.batch.place import Overwrite

_UNMET = ("PreconditionFailed", "412")


class Way(Enum):
    STANDARD = auto()
    UNQUOTED = auto()
    NO_CONDITION = auto()  # Then the look that comes before each change is the only check.


@dataclass
class _Lesson:
    way: Way | None = None
    learning: threading.Lock = field(default_factory=threading.Lock)


lessons: dict[Hashable, _Lesson] = {}


def send_conditionally(
    send: Callable[..., object], overwrite: Overwrite, kind: Hashable, check: Callable[[], object]
) -> None:
    """Make a request that changes an object, if `overwrite` allows it.

    `kind` names the server and the request. `check` looks at the object, and raises unless `overwrite` allows it.
    """
    if overwrite is True:
        send()
        return
    lesson = lessons.setdefault((kind, bool(overwrite)), _Lesson())
    try:
        with lesson.learning:  # Other threads wait, or each would send its file twice.
            if lesson.way is None:
                lesson.way = _learn(send, overwrite, check)
                return
        send(**_condition(overwrite, lesson.way))
    except OSError as error:
        if error_code(error) in (*_UNMET, "ConditionalRequestConflict"):
            raise (FileChangedError if overwrite else FileExistsError) from error
        if overwrite and isinstance(error, FileNotFoundError):
            raise FileChangedError from error
        raise


def _learn(send: Callable[..., object], overwrite: Overwrite, check: Callable[[], object]) -> Way:
    """Makes the request, and gives the way in which it was taken."""
    try:
        send(**_condition(overwrite, Way.STANDARD))
        return Way.STANDARD
    except OSError as error:
        if error_code(error) == "NotImplemented":
            way = Way.NO_CONDITION
        elif error_code(error) in _UNMET and overwrite:
            way = Way.UNQUOTED
        else:
            raise
    check()
    send(**_condition(overwrite, way))
    return way


def _condition(overwrite: Overwrite, way: Way) -> dict[str, str]:
    if way == Way.NO_CONDITION:
        return {}
    if not overwrite:
        return {"IfNoneMatch": "*"}
    return {"IfMatch": f'"{overwrite}"' if way == Way.STANDARD else str(overwrite)}


def error_code(error: OSError) -> str | None:
    """S3's own name for what s3fs raised."""
    return getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
