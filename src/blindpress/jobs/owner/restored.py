"""An opened file, as the file that a restore writes."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from blindpress import imagefiles
from blindpress.archive import names
from blindpress.archive.marker import payload_for
from blindpress.format.wire import Buffer
from blindpress.owner.decrypt import as_file
from blindpress.owner.losses import lost_parts
from blindpress.owner.opening import Opened


class MarkerSubject(NamedTuple):
    """What a marker is to say."""

    key: bytes  # an archive's id or, for a file that is in none, a secret key
    file: bytes


class Restored(NamedTuple):
    pieces: Iterable[Buffer]  # which may be read once
    format: str | None  # unless it is the source's
    lost: list[str]  # the source's parts that it lacks, such as a depth map


def restored(
    opened: Opened, subject: MarkerSubject, *, format: str | None = None, no_location: bool = False
) -> Restored:
    """A shrunk picture gets a marker, so that a later backup doesn't take it for a new original.

    A copy for sending gets none.
    """
    pieces, new_format = as_file(_with_room_for_marker(opened), format)
    is_as_it_was = opened.index.whole and not (opened.fit or new_format or no_location)
    if is_as_it_was or not opened.index.has_picture:
        return Restored(pieces, new_format, lost=[])
    data = b"".join(pieces)
    if no_location:
        data = imagefiles.without_location(data)
    elif not (opened.index.whole or opened.fit):
        payload = payload_for(subject.key, subject.file, quality_of(opened), hashlib.sha256(data).digest())
        data = imagefiles.with_marker(data, payload)
    return Restored([data], new_format, lost_parts(opened, data))


def quality_of(opened: Opened) -> int:
    return max(grade.looks for grade in opened.index.grades)


def name_for(path: str, format: str | None) -> str:
    """With the extension of a format that is not its source's."""
    if format is None or imagefiles.format_named(names.extension_of(path)) == format:
        return path
    return names.with_suffix(path, imagefiles.extension(format))


def _with_room_for_marker(opened: Opened) -> Opened:
    """A shrunk JPEG is restored within its source's bytes, and its marker must fit in those too."""
    preamble = opened.content.preamble
    size = preamble.size or 0
    if opened.index.whole or size <= imagefiles.END_BYTES:
        return opened
    smaller = replace(preamble, size=size - imagefiles.END_BYTES)
    return replace(opened, content=replace(opened.content, preamble=smaller))
