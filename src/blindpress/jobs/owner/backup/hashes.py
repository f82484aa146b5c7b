"""Reading a source to learn what it holds."""

import hashlib
import time
from typing import NamedTuple

from blindpress.archive.journal import Stamp
from blindpress.archive.marker import MARKER_LENGTHS, Marker
from blindpress.archive.times import MILLISECOND, SECOND
from blindpress.batch.indexes import span
from blindpress.batch.place import OpenFile
from blindpress.errors import DamagedError
from blindpress.jobs.tasks import Outcome, Task
from blindpress.memory import reserve
from blindpress.owner.settings import LARGEST_IMAGE_FILE
from blindpress.owner.stored import changed_while_read

_TICK = 20 * MILLISECOND  # of the clock that gives files their times, where those have fractions of a second


class Hashed(NamedTuple):
    sha256: bytes
    version: str  # in its own store
    stamp: Stamp
    marker: Marker | None


def hash_source(task: Task, threads: int) -> Outcome[Hashed]:
    with task.source.open() as file:
        stat = file.stat
        age = time.time_ns() - stat.modified_ns
        if 0 <= age < _TICK:  # A second write within the tick would leave no trace, so let the tick pass.
            time.sleep((_TICK - age) / SECOND)
        stamp = Stamp.of(stat)
        hashed = hashlib.sha256()
        try:
            for piece in span(file, 0, stat.size):
                hashed.update(piece)
        except DamagedError:
            raise changed_while_read() from None
        if file.read(1):  # as in /proc, or while it is written
            raise changed_while_read()
        return Outcome(task, value=Hashed(hashed.digest(), stat.version, stamp, _marker_in(file)))


def _marker_in(file: OpenFile) -> Marker | None:
    from blindpress import imagefiles

    payload = imagefiles.marker_of(file)
    if payload is None or len(payload) not in MARKER_LENGTHS or file.stat.size > LARGEST_IMAGE_FILE:
        return None
    reserve(2 * file.stat.size)
    file.seek(0)
    unmarked = imagefiles.without_marker(file.read())
    return Marker(payload, hashlib.sha256(unmarked[0] if unmarked else b"").digest())
