"""Shrinking one file with the key, which shows that it is sound before any of it is given up."""

import io
from dataclasses import dataclass

from blindpress.archive.facts import File
from blindpress.archive.policy import Policy
from blindpress.archive.soundness import authenticate, confirmed
from blindpress.batch.indexes import smaller_form
from blindpress.format.container import Index
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.jobs.owner.tidy.candidates import Reason
from blindpress.jobs.owner.tidy.steps import floor_of, form_for
from blindpress.jobs.tasks import Outcome, Task
from blindpress.memory import reserve

_FIRST_MEASURED_FORMAT = 3  # Earlier ones guessed each layer's quality.
_COPIES = 4  # of the file's bytes are held at once
_RETAINED = "a hard link or the bucket's history keeps the old bytes, so nothing is freed until those go"


@dataclass(frozen=True, slots=True, kw_only=True)
class Shrinking(Task):
    file: File
    quality: float


@dataclass(frozen=True)
class ShrinkIfSound:
    """The value is the new index, or why there is none. In a damaged file, only the last layers may be sound."""

    models: ModelCache
    policy: Policy

    def __call__(self, task: Shrinking, threads: int) -> Outcome[Index | Reason]:
        key = self.models.key
        reserve(_COPIES * task.size)
        with confirmed(task.source, task.file, key) as (stored, index):
            stored.seek(0)
            held = io.BytesIO(stored.read())
            authenticate(held, key)
        floor = floor_of(self.policy, index.header.floor)
        smaller = form_for(index, task.quality, floor)
        if smaller == index:
            return Outcome(task, bytes_out=index.size, skipped=True, value=index)
        if index.header.version < _FIRST_MEASURED_FORMAT:
            from blindpress.owner.true_quality import is_overrated

            # The floor's form too, since only now is there a good picture to compare it with.
            counts = {len(form.grades) for form in (smaller, form_for(index, 0, floor))}
            if is_overrated(held, self.models.opener(task.source, threads), sorted(counts)):
                return Outcome(task, bytes_out=index.size, skipped=True, value=Reason.OVERRATED)
        with task.source.resolved().create(overwrite=stored.stat.version, size=smaller.size) as out:
            out.writelines(smaller_form(held, index, smaller))
        notices = (_RETAINED,) if stored.stat.retained else ()
        return Outcome(task, bytes_out=smaller.size, value=smaller, common_notices=notices)
