import io
import threading
import time
from pathlib import Path

import pytest
from archives import fill
from pictures import photograph
from PIL import Image

from blindpress import memory
from blindpress.batch import locate
from blindpress.jobs import Outcome, Plan, Task, run
from blindpress.jobs.owner.footprint import bytes_to_encrypt
from blindpress.owner.encrypt import encrypt_file
from blindpress.owner.schemes import sealed

MB = 1 << 20


class Meter:
    """The most that was in progress at once."""

    def __init__(self):
        self.now, self.most, self.lock = 0, 0, threading.Lock()

    def hold(self, amount=1):
        with self.lock:
            self.now += amount
            self.most = max(self.most, self.now)
        time.sleep(0.01)
        with self.lock:
            self.now -= amount


def run_all(work, sizes, threads):
    tasks = [Task(locate(f"f{n}"), str(n), locate(f"f{n}"), size) for n, size in enumerate(sizes)]
    return list(run(work, Plan(tasks), threads=threads))


def test_tasks_together_need_at_most_twice_the_largest_and_all_finish():
    meter = Meter()

    def work(task, threads):
        memory.reserve(task.size // 2)  # A task may find that it needs more.
        memory.reserve(task.size)
        meter.hold(task.size)
        if task.name == "3":
            raise KeyError
        return Outcome(task)

    outcomes = run_all(work, [200 * MB, 10 * MB, 150 * MB, 90 * MB] * 10, threads=16)
    assert [outcome.task.name for outcome in outcomes if outcome.error] == ["3"]
    assert len(outcomes) == 40 and meter.most <= 400 * MB


@pytest.mark.parametrize(
    ("threads", "need", "at_once", "tiles"), [(2, 200, 2, 1), (4, 200, 2, 2), (16, 200, 2, 6), (16, 5, 16, 1)]
)
def test_threads_go_to_files_that_fit_and_the_rest_to_tiles(threads, need, at_once, tiles):
    together = threading.Barrier(at_once, timeout=20)

    def work(task, threads):
        threads = memory.reserve(task.size, threads)
        together.wait()
        return Outcome(task, value=threads)

    outcomes = run_all(work, [need * MB] * 64, threads)
    assert not any(outcome.error for outcome in outcomes)
    assert {outcome.value for outcome in outcomes if int(outcome.task.name) < 32} == {tiles}


@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "bmp", "avif"])
def test_a_flat_picture_is_weighed_by_its_samples_and_not_by_its_bytes(format):
    Image.new("RGB", (600, 400)).save(file := io.BytesIO(), format)
    assert 1 <= bytes_to_encrypt(file, file.tell()) / (memory.CODING_BYTES * 600 * 400 * 3) < 1.5
    assert bytes_to_encrypt(io.BytesIO(b"a video"), 10**10) == 0


def test_the_owners_commands_code_two_large_images_at_a_time(command, monkeypatch):
    def metered(function):
        return lambda *arguments: meters[-1].hold() or function(*arguments)

    Image.fromarray(photograph()).save(file := io.BytesIO(), "png")
    fill(Path("photos"), {f"{number}.png": file.getvalue() for number in range(16)})
    monkeypatch.setattr(memory, "_BYTES_PER_THREAD", 0)  # so that these count as large
    monkeypatch.setattr("blindpress.owner.encrypt.encrypt_file", metered(encrypt_file))
    monkeypatch.setattr(sealed, "recover", metered(sealed.recover))
    meters = []
    for line in ("encrypt photos -o store", "decrypt store -o back", "verify store"):
        meters.append(Meter())
        assert command(f"{line} -k key --threads 16").status == 0
    assert all(1 <= meter.most <= 2 for meter in meters)
