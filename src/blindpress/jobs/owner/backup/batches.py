"""A backup works in batches, so that a kill loses little, and a source is still cached when it is read again."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

from blindpress.errors import UsageError
from blindpress.jobs import Outcome, Plan, Task
from blindpress.jobs.owner.backup.hashing import HashedSource, hash_source
from blindpress.jobs.running import Run

BATCH_FILES, BATCH_BYTES = 2000, 1 << 30
_FEWEST_FILES = 32  # however large, so that every thread has work


def batches(tasks: list[Task], *, shuffled: bool) -> Iterator[list[Task]]:
    """`shuffled` where names are hidden, or the order of uploads would show how the names sort."""
    if shuffled:
        secrets.SystemRandom().shuffle(tasks := list(tasks))
    batch: list[Task] = []
    size = 0
    for task in tasks:
        batch.append(task)
        size += task.size
        if len(batch) >= BATCH_FILES or (size >= BATCH_BYTES and len(batch) >= _FEWEST_FILES):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def hashed(tasks: list[Task], run: Run, failed: list[Outcome]) -> list[tuple[Task, HashedSource]]:
    """In the order given. Those that can't be read go to `failed`."""
    sources = {}
    for outcome in run(hash_source, Plan([replace(task, destination=task.source) for task in tasks])):
        if outcome.error:
            failed.append(outcome)
        else:
            sources[outcome.task.name] = outcome.value
    return [(task, sources[task.name]) for task in tasks if task.name in sources]


def require_naming(store: object, plain: bool, asked: bool | None) -> None:
    """A store keeps the way that it was begun."""
    if asked is not None and asked != plain:
        if plain:
            raise UsageError(f"{store} shows its names", "hide them in a copy: rekey STORE -k KEY -o NEW --hide-names")
        raise UsageError(f"{store} hides its names", "leave out --plain-names, or use another folder")
