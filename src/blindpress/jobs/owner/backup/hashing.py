"""Reading sources to learn what they hold."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from blindpress import imagefiles
from blindpress.archive.checking import confirm
from blindpress.archive.facts import File, telling_size
from blindpress.archive.marker import MARKER_BYTES, Marker
from blindpress.batch import Place
from blindpress.batch.indexes import span
from blindpress.batch.place import OpenFile
from blindpress.errors import DamagedError, MissingError, WrongKeyError
from blindpress.jobs import Outcome, Task
from blindpress.jobs.owner.comparing import is_copy_of
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.memory import reserve
from blindpress.owner.encrypt import LARGEST_IMAGE_FILE
from blindpress.owner.stored import changed_while_read

# An edit may leave the size of these as it was, so a shrunk copy of one counts only if the time is the same too.
_UNCOMPRESSED = ("bmp", "pnm", "tiff", "dicom")


class HashedSource(NamedTuple):
    sha256: bytes
    version: str  # in its own store
    modified: int
    size: int | None  # None if a further change might not show in its time
    marker: Marker | None


def hash_source(task: Task, threads: int) -> Outcome:
    """The value is a `HashedSource`."""
    with task.source.open() as file:
        read, stat, hashed = time.time_ns(), file.stat, hashlib.sha256()
        try:
            for piece in span(file, 0, stat.size):
                hashed.update(piece)
        except DamagedError:
            raise changed_while_read() from None
        if file.read(1):  # as in /proc, or while it is written
            raise changed_while_read()
        size = telling_size(stat.size, stat.modified_ns, read)
        return Outcome(
            task, value=HashedSource(hashed.digest(), stat.version, stat.modified_ns, size, _marker_in(file))
        )


def _marker_in(file: OpenFile) -> Marker | None:
    file.seek(max(file.stat.size - imagefiles.END_BYTES, 0))
    payload = imagefiles.marker_in(file.read(imagefiles.END_BYTES))
    if payload is None or len(payload) != MARKER_BYTES or file.stat.size > LARGEST_IMAGE_FILE:
        return None
    reserve(2 * file.stat.size)
    file.seek(0)
    unmarked = imagefiles.without_marker(file.read())
    return Marker(payload, hashlib.sha256(unmarked[0] if unmarked else b"").digest())


@dataclass(frozen=True)
class Comparing:
    """Where no digest can tell. A task's detail lists stored files, and the value is the id of a copy among them."""

    models: ModelCache

    def __call__(self, task: Task, threads: int) -> Outcome:
        copies = (file.id for place, file in task.detail if self._is_copy(task, place, file, threads))
        return Outcome(task, value=next(copies, None))

    def _is_copy(self, task: Task, place: Place, file: File, threads: int) -> bool:
        with task.source.open() as source, suppress(DamagedError, MissingError, WrongKeyError), place.open() as copy:
            confirm(copy, file, self.models.key, content_only=True)
            opened, format = self.models.opener(place, threads).open(copy), imagefiles.format_of(source.read(4096))
            source.seek(0)
            same_time = opened.content.preamble.time == task.modified_ns
            return (opened.index.whole or same_time or format not in _UNCOMPRESSED) and is_copy_of(opened, source)
        return False
