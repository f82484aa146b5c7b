"""Comparing a source with stored files, where nothing that is recorded can tell what it is."""

from contextlib import suppress
from dataclasses import dataclass

from blindpress.archive.facts import File
from blindpress.archive.found import have_other_dates, with_date
from blindpress.archive.soundness import confirmed
from blindpress.batch import Place
from blindpress.errors import DamagedError, MissingError, WrongKeyError
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.tasks import Outcome, Task

# An edit may leave the size of these as it was, so a shrunk copy of one counts only if the time is the same too.
_UNCOMPRESSED = ("bmp", "pnm", "tiff", "dicom")


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison(Task):
    store: Place
    files: list[File]


@dataclass(frozen=True)
class FindCopy:
    """The value is the first of a task's files that is a copy of its source."""

    models: ModelCache

    def __call__(self, task: Comparison, threads: int) -> Outcome[File]:
        copies = (file for file in task.files if self._is_copy(task, file, threads))
        return Outcome(task, value=next(copies, None))

    def _is_copy(self, task: Comparison, file: File, threads: int) -> bool:
        from blindpress import imagefiles
        from blindpress.jobs.owner.likeness import is_copy_of

        place = task.store.child(file.stored)
        with (
            task.source.open() as source,
            suppress(DamagedError, MissingError, WrongKeyError),
            confirmed(place, file, self.models.key, content_only=True) as (copy, index),
        ):
            if not index.whole and file.size != task.size:
                return False
            opened = self.models.opener(place, threads).open(copy)
            has_same_time = opened.content.preamble.time == task.modified_ns
            if not (index.whole or has_same_time) and imagefiles.format_of(source.read(4096)) in _UNCOMPRESSED:
                return False
            source.seek(0)
            return is_copy_of(opened, source)
        return False


@dataclass(frozen=True)
class FindAnotherPicture:
    """The value is whether a source has another date than its one stored file, and other pixels."""

    models: ModelCache

    def __call__(self, task: Comparison, threads: int) -> Outcome[bool]:
        from blindpress.imagefiles.metadata import dating
        from blindpress.jobs.owner.likeness import looks_like

        (file,) = task.files
        place = task.store.child(file.stored)
        with task.source.open() as source:
            if not have_other_dates(file, with_date(file, dating.of_file(source))):
                return Outcome(task, value=False)
            with (
                suppress(DamagedError, MissingError, WrongKeyError),
                confirmed(place, file, self.models.key, content_only=True) as (copy, _),
            ):
                return Outcome(task, value=not looks_like(copy, self.models.opener(place, threads), source))
        return Outcome(task, value=True)
