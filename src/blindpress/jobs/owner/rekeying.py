"""Sealing a stored file again."""

from dataclasses import dataclass

from blindpress.batch.place import Overwrite
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import Readers
from blindpress.errors import WrongKeyError
from blindpress.format.container import Index
from blindpress.jobs import Outcome, Task
from blindpress.jobs.guard import refuse_key_or_model
from blindpress.memory import reserve
from blindpress.owner.opening import read_preamble
from blindpress.owner.rekey import rekey_file

_COPIES = 4  # of an image's bytes are held at once. Any other file is streamed.
_RETAINED = "a hard link or the bucket's history keeps the old bytes, which the old keys still open"


@dataclass(frozen=True)
class Rekeying:
    key: Key
    readers: Readers
    force: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        in_place = task.destination == task.source
        with task.source.open() as file:
            index = Index.of(file)
            reserve(_COPIES * index.size if index.header.shape.pixels else 0)
            overwrite: Overwrite
            if in_place:
                destination, overwrite = task.source.resolved(), file.stat.version  # A link stays a link.
            else:
                destination, overwrite = task.destination, self.force and refuse_key_or_model(task.destination)
            try:
                with destination.create(overwrite=overwrite, size=file.stat.size) as out:
                    size = sum(map(out.write, rekey_file(file, self.key, self.readers)))
                return Outcome(task, size, common_notices=(_RETAINED,) * (in_place and file.stat.retained))
            except WrongKeyError:
                if not (in_place and self.readers.owner):
                    raise
                read_preamble(file, self.readers.owner)  # If the new key opens it, an interrupted run did this file.
                return Outcome(task, skipped=True)
