"""Conditional and range requests, as in sections 13 and 14 of RFC 9110. There are entity tags, and no dates."""

import re

from fastapi import Response
from starlette.datastructures import Headers

from blindpress.batch import Place, Stat
from blindpress.batch.place import Overwrite
from blindpress.service.refusals import Refusal, unmet_condition

_TAG = re.compile(r'(?:W/)?"[^"]*"')
_RANGE = re.compile(r"bytes=([0-9]{0,19})-([0-9]{0,19})")


def etag(stat: Stat, *, preview: bool = False) -> str:
    return f'"{stat.version}{"-preview" * preview}"'


def not_modified(asked: Headers, tag: str) -> Response | None:
    """For a read: the answer, if the client has this version already."""
    _check_if_match(asked, tag)
    return Response(status_code=304, headers={"etag": tag}) if _names(asked, "if-none-match", tag) else None


def required_version(asked: Headers, stat: Stat | None) -> str | None:
    """For a change: the version that the store must still find, if the request has a condition."""
    if not _has_condition(asked):
        return None
    tag = etag(stat) if stat else None
    _check_if_match(asked, tag)
    if _names(asked, "if-none-match", tag):
        raise unmet_condition()
    return stat.version if stat else None


def may_replace(asked: Headers, place: Place, overwrite: bool) -> Overwrite:
    """For an upload. `If-Match` names a file to replace, so it needs no `overwrite`."""
    if not _has_condition(asked):
        return overwrite
    version = required_version(asked, place.stat())
    return version if version and (overwrite or "if-match" in asked) else False


def wanted_range(asked: Headers, tag: str, size: int) -> range | None:
    """None for the whole file: HTTP lets a server ignore a header that is malformed or has several ranges."""
    if asked.get("if-range", tag) != tag:  # The client's part is of another version.
        return None
    first, last = match.groups() if (match := _RANGE.fullmatch(asked.get("range", ""))) else ("", "")
    if not (first or last) or (first and last and int(last) < int(first)):
        return None
    part = range(size)[int(first) : int(last or size) + 1] if first else range(max(size - int(last), 0), size)
    if not part:
        raise Refusal(416, "the range is past the file's end", "ask for less", {"content-range": f"bytes */{size}"})
    return part


def _has_condition(asked: Headers) -> bool:
    return "if-match" in asked or "if-none-match" in asked


def _check_if_match(asked: Headers, tag: str | None) -> None:
    if "if-match" in asked and not _names(asked, "if-match", tag):
        raise unmet_condition()


def _names(asked: Headers, header: str, tag: str | None) -> bool:
    """Only `If-None-Match` takes a weak tag."""
    value = ",".join(asked.getlist(header))
    tags = _TAG.findall(value)
    return tag is not None and (value == "*" or tag in tags or (header == "if-none-match" and f"W/{tag}" in tags))
