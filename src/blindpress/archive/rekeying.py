"""Sealing a stored file again."""

from dataclasses import dataclass

from blindpress.batch import Outcome, Task
from blindpress.batch.guard import refuse_key_or_model
from blindpress.errors import WrongKeyError
from blindpress.owner.keys import Key
from blindpress.owner.opening import read_preamble
from blindpress.owner.rekey import rekey_file
from blindpress.owner.sealing import Readers


@dataclass(frozen=True)
class Rekeying:
    key: Key
    readers: Readers
    force: bool = False

    def __call__(self, task: Task, threads: int) -> Outcome:
        in_place = task.destination == task.source
        if self.force and not in_place:
            refuse_key_or_model(task.destination)
        with task.source.open() as file:
            try:
                with task.destination.create(overwrite=in_place or self.force) as out:
                    size = sum(map(out.write, rekey_file(file, self.key, self.readers)))
                return Outcome(task, size)
            except WrongKeyError:
                if not (in_place and self.readers.owner):
                    raise
                read_preamble(file, self.readers.owner)  # If the new key opens it, an interrupted run did this file.
                return Outcome(task, skipped=True)
