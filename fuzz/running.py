"""Runs a target's cases in a child process, so that a crash or a hang is caught too."""

import itertools
import multiprocessing
import re
import resource
import signal
import time
import traceback
import warnings
from collections import Counter
from multiprocessing.connection import Connection
from random import Random
from types import ModuleType

from numba.core import event

from blindpress import Error
from fuzz import WORK

MEMORY_BYTES = 2 * 10**9
HANG_SECONDS = 60  # of processor time, for one case; a sleeping one gets until SLEEP_SECONDS
SLEEP_SECONDS = 3600
SAVED = 3  # inputs, for each kind of fault
ACCEPTED, FAULT = "accepted", "FAULT: "
_PARTICULARS = re.compile(r"/\S+|[0-9][0-9a-f,.]*")  # paths and numbers, so that like messages are counted together


def case_random(seed: int, number: int) -> Random:
    return Random(f"{seed} {number}")


def limit_memory() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


def fuzz(target: ModuleType, seed: int, seconds: float, cases: float) -> int:
    """Prints how the cases ended, saves inputs that show a fault, and returns the number of faults."""
    name, outcomes, number, spent, slowest = target.__name__.rpartition(".")[2], Counter[str](), 0, 0.0, 0.0
    while spent < seconds and number < cases:
        with _Child(target, seed, number) as child:
            while child.alive and spent < seconds and number < cases:
                outcome, cost = child.next()
                if outcome.startswith(FAULT) and outcomes[outcome] < SAVED:
                    folder = WORK / "found" / f"{name}-{seed}-{number}"
                    folder.mkdir(parents=True, exist_ok=True)
                    for part, data in target.case(case_random(seed, number)).items():
                        (folder / part).write_bytes(data)
                    print(f"{outcome}\n  python -m fuzz {name} --replay {folder}", flush=True)
                outcomes[outcome] += 1
                number, spent, slowest = number + 1, spent + cost, max(slowest, cost)
    faults = sum(count for outcome, count in outcomes.items() if outcome.startswith(FAULT))
    print(
        f"{name}: {number:,} cases in {spent:.0f} s, the slowest {slowest:.1f} s;",
        f"{outcomes[ACCEPTED]:,} accepted; {faults:,} faults",
    )
    for rank, (outcome, count) in enumerate(outcomes.most_common()):
        if rank < 12 or outcome.startswith(FAULT):
            print(f"{count:>10,}  {outcome}", flush=True)
    return faults


class _Child:
    """Runs the cases from `first` on."""

    def __init__(self, target: ModuleType, seed: int, first: int) -> None:
        self._results, sender = multiprocessing.Pipe(duplex=False)
        self._process = multiprocessing.get_context("fork").Process(target=_work, args=(target, seed, first, sender))
        self._process.start()
        sender.close()
        self.alive = True

    def __enter__(self) -> "_Child":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def next(self) -> tuple[str, float]:
        try:
            return self._results.recv()
        except EOFError:
            self._process.join()
            self.alive, status = False, self._process.exitcode
            if status in (-signal.SIGPROF, -signal.SIGALRM):
                return FAULT + "a hang", HANG_SECONDS
            return FAULT + f"a crash, with status {status}", 1.0


def _work(target: ModuleType, seed: int, first: int, results: Connection) -> None:
    warnings.simplefilter("ignore")
    clock = _Clock()
    event.register("numba:compiler_lock", clock)
    for number in itertools.count(first):
        parts = target.case(case_random(seed, number))
        try:
            target.check(parts)
            outcome = ACCEPTED
        except Error as error:
            outcome = f"{type(error).__name__}: {_PARTICULARS.sub('N', ascii(str(error))[1:-1])[:70]}"
        except BaseException as error:  # A panic in a library's Rust is not an Exception.
            place = traceback.extract_tb(error.__traceback__)[-1]
            outcome = FAULT + f"{type(error).__name__} at {place.filename}:{place.lineno}"
        results.send((outcome, clock.lap()))


class _Clock(event.Listener):
    """Processor time, without Numba's compiling. When a lap passes HANG_SECONDS, a signal ends the process."""

    def __init__(self) -> None:
        self._depth, self._began = 0, 0.0
        self.lap()

    def lap(self) -> float:
        began, self._began = self._began, time.process_time()
        signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
        signal.alarm(SLEEP_SECONDS)
        return self._began - began

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._began -= time.process_time()
            signal.setitimer(signal.ITIMER_PROF, 0)

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._began += time.process_time()
            signal.setitimer(signal.ITIMER_PROF, HANG_SECONDS)
