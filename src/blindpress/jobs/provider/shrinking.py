"""`compress` on a stored file."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO, NamedTuple

from blindpress.atomic import FileChangedError
from blindpress.batch.indexes import same_bytes, smaller_form, span
from blindpress.batch.place import OpenFile, Overwrite, Place
from blindpress.errors import Error, StoreError, TargetError
from blindpress.format.container import RECORD_ID, Index
from blindpress.format.header import MAGIC
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.jobs.tasks import Outcome, Task
from blindpress.memory import reserve
from blindpress.provider.compress import shrink
from blindpress.provider.info import bytes_to_code
from blindpress.provider.target import Target

_MADE_VERBATIM = "nothing is lost, but only its thumbnail is left of the smaller sizes, so it can't be shrunk again"
_LEFT_VERBATIM = "stored verbatim, and can't be shrunk"


class Change(NamedTuple):
    """What became of an image: the value of an outcome."""

    before: int  # the mark that it was sure to have
    after: int
    quality: int  # that is left
    lossless: int = 0  # the bytes that the file, as it is now stored, could free with no loss
    retained: bool = False  # whether the store keeps the bytes that were replaced


@dataclass(frozen=True)
class Shrink:
    """The work on one file. It holds no key. A task whose destination is its source is done in place."""

    target: Target | None  # None copies the file as it is.
    several: bool = False  # If so, a file that fails is written as best it can be, and a rerun skips what is done.
    overwrite: bool = False
    dry_run: bool = False
    model: bytes | None = None  # the provider's, for scrambled files that embed none
    version: str | None = None  # if given, a source that has another is refused

    def __call__(self, task: Task, threads: int) -> Outcome[Change]:
        with task.source.open() as source:
            if self.version not in (None, source.stat.version):
                raise task.source.failure("read", FileChangedError())
            try:
                before = Index.of(source)
            except Error as error:
                if not (self.several and is_ours(task.source, error)):
                    raise
                size = source.stat.size
                outcome = self._store(task, source, partial(span, source, 0, size), size, changed=False)
                return replace(outcome, error=error.with_traceback(None))
            file, index, kept, miss = self._choose(source, before, threads)
            if miss and not self.several:
                raise miss
            changed = file is not source or kept != before
            outcome = self._store(task, source, partial(smaller_form, file, index, kept), kept.size, changed)
        if not before.has_picture:
            return replace(outcome, error=miss, counted=before.header.model_id != RECORD_ID)
        retained = changed and task.destination == task.source and source.stat.retained
        stored = before if self.dry_run else kept
        lossless = stored.size - stored.as_verbatim().size
        change = Change(before.stated_mark, kept.stated_mark, kept.grades[-1].looks, lossless, retained)
        notices = (_MADE_VERBATIM,) if changed and kept.verbatim else ()
        remarks = () if miss else self._why_not_smaller(before, index, kept)
        return replace(outcome, error=miss, value=change, notices=notices, common_notices=remarks)

    def _why_not_smaller(self, before: Index, coded: Index, kept: Index) -> tuple[str, ...]:
        """For a file that keeps more than the target needs. `coded` is the index that `kept` was chosen from."""
        if self.target is None or self.target.met_by(before):
            return ()
        if before.verbatim:
            return (_LEFT_VERBATIM,)
        with_no_floor, _ = self.target.nearest(coded, preview=True)
        if len(with_no_floor.grades) < len(kept.grades):
            return (
                f"held at the owner's floor, {kept.header.floor}, which only the owner can lower, by rekey --floor",
            )
        return ()

    def _choose(self, file: BinaryIO, index: Index, threads: int) -> tuple[BinaryIO, Index, Index, Error | None]:
        """The file to take layers from, its index, the index to keep, and why that misses the target if it does."""
        target = self.target
        if target is None or index.header.holds_model or (self.several and not target.applies_to(index)):
            return file, index, index, None
        if not index.needs_coding:
            return file, index, *target.nearest(index)
        threads = reserve(bytes_to_code(index), threads)
        file.seek(0)
        blob = file.read()
        miss: Error | None = None
        try:
            shrunk = shrink(blob, target, self.model, threads)
        except Error as error:
            shrunk = (error.nearest if isinstance(error, TargetError) else None) or blob
            miss = type(error)(str(error), error.hint)
        if shrunk != blob:
            file, index = io.BytesIO(shrunk), Index.parse(shrunk)
        return file, index, index, miss

    def _store(
        self, task: Task, source: OpenFile, pieces: Callable[[], Iterator[bytes]], size: int, changed: bool
    ) -> Outcome[Change]:
        destination, in_place = task.destination, task.destination == task.source
        overwrite: Overwrite = False
        if in_place and not changed:
            return Outcome(task, size, skipped=True)
        if in_place:
            destination, overwrite = destination.resolved(), source.stat.version  # A link stays a link.
        elif found := destination.stat():
            again = self.several or self.overwrite
            if again and found.size == size and not found.folder and _holds(destination, pieces()):
                return Outcome(task, size, skipped=True)
            if not self.overwrite:
                raise destination.failure("write", FileExistsError())
            overwrite = refuse_key_or_model(destination)
        if not self.dry_run:
            with destination.create(overwrite=overwrite, size=size) as out:
                out.writelines(pieces())
                source.close()  # Some disks can't replace a file that is open.
        return Outcome(task, size)


def is_ours(source: Place, error: Error) -> bool:
    """A damaged file is carried along, as its owner may salvage it. Any other may be plaintext, and is not spread."""
    return not isinstance(error, StoreError) and source.read(0, len(MAGIC)) == MAGIC


def _holds(place: Place, pieces: Iterable[bytes]) -> bool:
    with place.open() as file:
        return same_bytes(pieces, file)
