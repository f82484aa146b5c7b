"""Shrinking one file with the key, which shows that it is sound before any of it is given up."""

import io
from dataclasses import dataclass

from blindpress.archive.facts import File
from blindpress.archive.policy import Policy
from blindpress.archive.soundness import authenticate, confirmed
from blindpress.batch.indexes import smaller_form
from blindpress.crypto.keys import Key
from blindpress.format.container import Index
from blindpress.jobs.owner.tidy.steps import floor_of, form_for
from blindpress.jobs.tasks import Outcome, Task
from blindpress.memory import reserve

_COPIES = 4  # of the file's bytes are held at once
_RETAINED = "a hard link or the bucket's history keeps the old bytes, so nothing is freed until those go"


@dataclass(frozen=True, slots=True, kw_only=True)
class Shrinking(Task):
    file: File
    quality: float


@dataclass(frozen=True)
class ShrinkIfSound:
    """The value is the new index. In a damaged file, the layers that would go may be the only sound ones."""

    key: Key
    policy: Policy

    def __call__(self, task: Shrinking, threads: int) -> Outcome[Index]:
        reserve(_COPIES * task.size)
        with confirmed(task.source, task.file, self.key) as (stored, index):
            stored.seek(0)
            held = io.BytesIO(stored.read())
            authenticate(held, self.key)
        smaller = form_for(index, task.quality, floor_of(self.policy, index.header.floor))
        if smaller == index:
            return Outcome(task, bytes_out=index.size, skipped=True, value=index)
        with task.source.resolved().create(overwrite=stored.stat.version, size=smaller.size) as out:
            out.writelines(smaller_form(held, index, smaller))
        notices = (_RETAINED,) if stored.stat.retained else ()
        return Outcome(task, bytes_out=smaller.size, value=smaller, common_notices=notices)
