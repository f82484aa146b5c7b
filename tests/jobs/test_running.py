import subprocess
import sys
import threading
import time

import pytest
from archives import collection, contents, fill

from blindpress.batch import locate
from blindpress.errors import DamagedError, Error, UnreachableError
from blindpress.jobs import Outcome, Plan, Task, run
from blindpress.parallel import in_threads


def plan_of(sizes):
    return Plan([Task(locate(f"f{n}"), str(n), locate(f"f{n}"), size) for n, size in enumerate(sizes)])


@pytest.mark.parametrize("threads", [1, 3])
def test_one_bad_file_does_not_stop_the_rest(threads):
    faults = {"1": DamagedError("bad"), "2": OSError(5, "Input/output error"), "3": MemoryError(), "4": KeyError()}

    def work(task, threads):
        if task.name in faults:
            raise faults[task.name]
        return Outcome(task)

    outcomes = list(run(work, plan_of([1] * 30), threads=threads))
    assert sorted(int(outcome.task.name) for outcome in outcomes) == list(range(30))
    assert {outcome.task.name for outcome in outcomes if isinstance(outcome.error, Error)} == set(faults)


def test_few_tasks_are_started_ahead_of_the_reader():
    started = []
    outcomes = run(lambda task, _: started.append(task) or Outcome(task), plan_of([1] * 1000), threads=2)
    next(outcomes)
    time.sleep(0.05)
    outcomes.close()
    assert len(started) <= 8


def test_threads_go_between_many_files_and_within_few():
    def shares(sizes):
        outcomes = run(lambda task, threads: Outcome(task, value=threads), plan_of(sizes), threads=8)
        return [outcome.value for outcome in sorted(outcomes, key=lambda outcome: int(outcome.task.name))]

    assert shares([1000]) == [8]
    assert shares([1000] * 50)[:40] == [1] * 40
    assert shares([10**9] + [1000] * 50)[0] == 8


def test_a_store_that_stops_answering_stops_the_run():
    def work(task, threads):
        raise UnreachableError("gone")

    with pytest.raises(UnreachableError, match="99 of 100 files to go"):
        list(run(work, plan_of([1] * 100), threads=1))


@pytest.mark.parametrize("step", ["reading", "coding tiles"])
def test_ctrl_c_stops_work_that_is_under_way_on_other_threads(tmp_path, step):
    place, began, steps = locate(fill(tmp_path, {"a": bytes(2000)}) / "a"), threading.Event(), []

    def slow(_):
        began.set()
        time.sleep(0.005)
        steps.append(1)

    def work(task, threads):
        if task.name == "0":
            began.wait()
        elif step == "reading":
            with place.open() as file:
                list(map(slow, iter(lambda: file.read(1), b"")))
        else:
            in_threads(slow, range(2000), 2)
        return Outcome(task)

    outcomes = run(work, plan_of([1, 1]), threads=2)
    next(outcomes)
    with pytest.raises(KeyboardInterrupt):
        outcomes.throw(KeyboardInterrupt)
    assert len(steps) < 2000


KILLER = """
import itertools, os, shutil, signal, sys
from pathlib import Path
import blindpress.cli.compress
from blindpress.cli import main

def run(fatal=None):
    "The command's status, in a child that is killed just before its `fatal` operation on a file in `out`."
    def count(event, arguments, operations=itertools.count()):
        if arguments and str(arguments[0]).removeprefix(os.getcwd() + "/").startswith("out/"):
            if next(operations) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)

    if not (child := os.fork()):
        sys.addaudithook(count)
        os._exit(main(sys.argv[1:]))
    return os.waitpid(child, 0)[1]

def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

def reset():
    shutil.rmtree("out", ignore_errors=True)
    if "--in-place" in sys.argv:
        shutil.copytree("in", "out")

reset()
assert run() == 0
before, after, partials = files("in"), files("out"), 0
for fatal in itertools.count():
    reset()
    if run(fatal) == 0:
        break
    for name, data in files("out").items():
        partials += name.suffix == ".bp-partial"
        assert name.suffix == ".bp-partial" or data == after[name] or ("out" == sys.argv[2] and data == before[name])
    assert run() == 0
    assert files("out") == after
assert partials >= len(after)
"""


@pytest.mark.parametrize("where", [["in", "-o", "out"], ["out", "--in-place"]])
def test_a_kill_at_any_moment_damages_nothing_and_a_rerun_finishes(tmp_path, where):
    files = collection(4)
    fill(tmp_path / "in", files)
    command = [
        sys.executable,
        "-c",
        KILLER,
        "compress",
        *where,
        "--total",
        "5kB",
        "--min-quality",
        "0",
        "--threads",
        "2",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-2000:]
    assert contents(tmp_path / "in") == files
