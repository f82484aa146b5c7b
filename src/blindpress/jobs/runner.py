"""Work on every task of a plan, on threads or on a Dask cluster."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import TypeVar

from blindpress import extras
from blindpress.batch.place import Place
from blindpress.errors import ChangedError, Error, UnreachableError, within_memory
from blindpress.jobs import cores
from blindpress.jobs.tasks import Outcome, Plan, T, Task
from blindpress.memory import Gate
from blindpress.parallel import interruption, thread_count

V = TypeVar("V")
Work = Callable[[T, int], Outcome[V]]  # is given a task, and the threads that it may use

_IN_FLIGHT = 4  # tasks handed out for each worker's thread
_ATTEMPTS = 3  # at a file that others keep changing
_FEWEST_SLOTS = 16  # A cluster may grow once it has work.
_WAITING = 3  # tasks that may wait for a store, beside those that compute


@dataclass(frozen=True)
class Runner:
    """With a `scheduler`, work is pickled and sent to its workers, with all that it holds, and may run twice."""

    threads: int | None = None
    scheduler: str | None = None

    def run(self, work: Work[T, V], plan: Plan[T], *, overlap: bool = False) -> Iterator[Outcome[V]]:
        """An outcome for each file of `plan`, as they come. What `work` raises fails that file alone.

        It starts again if it raises `ChangedError`. With `overlap`, a few more tasks run than there are threads, and
        the work must say when it is `cores.computing`.
        """
        yield from plan.left_out
        folders = {task.destination.parent for task in plan.tasks if plan.in_place or task.destination != task.source}
        _sweep(folders)  # What a killed run left may be what fills the disk.
        with closing(self._outcomes(work, plan.tasks, overlap)) as outcomes:
            for count, outcome in enumerate(outcomes, 1):
                if outcome.written:
                    folders.add(outcome.destination.parent)
                yield outcome
                left = len(plan.tasks) - count
                if left and isinstance(outcome.error, UnreachableError):
                    raise UnreachableError(
                        f"stopped with {left:,} of {len(plan):,} files to go, since each would fail in the same way",
                        "nothing is lost: run this again to finish",
                    )
        _sweep(folders)

    def _outcomes(self, work: Work[T, V], tasks: Sequence[T], overlap: bool) -> Generator[Outcome[V]]:
        threads = thread_count(self.threads)
        workers = threads + _WAITING if overlap else threads
        if not tasks:
            return
        if self.scheduler:
            with _cluster(self.scheduler) as (executor, slots):
                yield from _submitted(work, _with_threads(tasks, 1), executor, slots)
        elif min(workers, len(tasks)) == 1:  # On this thread, where Ctrl-C stops it at once.
            yield from (_attempt(work, task, threads) for task in tasks)
        else:
            gated = partial(_gated, Gate(threads), threading.Semaphore(threads), work)
            with _threads(workers) as executor:
                yield from _submitted(gated, _with_threads(tasks, threads), executor, workers)


def run(
    work: Work[T, V], plan: Plan[T], *, threads: int | None = None, scheduler: str | None = None
) -> Iterator[Outcome[V]]:
    return Runner(threads, scheduler).run(work, plan)


def _sweep(folders: Iterable[Place]) -> None:
    for folder in folders:
        folder.sweep()


def _submitted(
    work: Work[T, V], waiting: Iterator[tuple[T, int]], executor: Executor, slots: int
) -> Iterator[Outcome[V]]:
    flying: dict[Future[Outcome[V]], T] = {}
    while True:
        for task, threads in islice(waiting, _IN_FLIGHT * slots - len(flying)):
            flying[executor.submit(_attempt, work, task, threads)] = task
        if not flying:
            return
        for future in wait(flying, return_when=FIRST_COMPLETED).done:
            yield _collect(future, flying.pop(future))


def _with_threads(tasks: Sequence[T], threads: int) -> Iterator[tuple[T, int]]:
    """Each task with threads for its share of the bytes still to do: one each among many, and all for the last."""
    left = sum(task.size + 1 for task in tasks)
    for task in tasks:
        yield task, max(1, round(threads * (task.size + 1) / left))
        left -= task.size + 1


def _gated(gate: Gate, free_cores: threading.Semaphore, work: Work[T, V], task: T, threads: int) -> Outcome[V]:
    with gate.task(), cores.sharing(free_cores):
        return work(task, threads)


def _attempt(work: Work[T, V], task: T, threads: int) -> Outcome[V]:
    try:
        with within_memory():
            for _ in range(_ATTEMPTS - 1):
                with suppress(ChangedError):
                    return work(task, threads)
            return work(task, threads)
    except Error as error:
        error.__cause__ = error.__context__ = None  # Their frames hold whole images.
        return Outcome(task, error=error.with_traceback(None))
    except OSError as error:
        return Outcome(task, error=task.source.failure("read", error))
    except Exception as error:
        return Outcome(task, error=Error(f"unexpected {type(error).__name__}: {error}", "please report this as a bug"))


def _collect(future: Future[Outcome[V]], task: Task) -> Outcome[V]:
    try:
        return replace(future.result(), task=task)
    except CancelledError:
        return Outcome(task, error=_cluster_gone())
    except Exception as error:  # Only a cluster gets here: the task kept killing its worker, or could not be sent.
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return Outcome(task, error=Error(f"the cluster failed: {cause}", "see the workers' logs, then run this again"))


@contextmanager
def _threads(threads: int) -> Iterator[Executor]:
    stop = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=interruption.set, initargs=(stop,))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(scheduler: str) -> Iterator[tuple[Executor, int]]:
    distributed = extras.require("distributed", "cluster")
    try:
        distributed.comm.resolve_address(scheduler)  # A client with a malformed one holds up the exit for a minute.
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"can't reach the scheduler at {scheduler}: {error}", "check the address") from error
    with client:
        try:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), _FEWEST_SLOTS)
        except Exception as error:
            if client.status == "running":
                raise
            raise _cluster_gone() from error


def _cluster_gone() -> Error:
    return UnreachableError("the cluster's scheduler went away", "start it, then run this again")
