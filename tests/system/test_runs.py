"""Whole commands that overlap and are killed. .ci/run runs this on Linux, and under Wine."""

import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import succeeds


def start(line):
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-m", "blindpress", *line.split()], stdin=pipe, stdout=pipe, stderr=pipe)


def kill_once_it_writes(process, folder):
    there = len(list(folder.rglob("*")))
    while len(list(folder.rglob("*"))) < there + 3 and process.poll() is None:
        time.sleep(0.002)
    process.kill()
    process.communicate()


@pytest.fixture
def files(command):
    rng = random.Random(0)
    made = {f"{who}/{who}{number}.bin": rng.randbytes(300_000) for who in "ab" for number in range(40)}
    fill(Path(), made)
    return {Path(name).name: data for name, data in made.items()}


def test_two_backups_at_once_of_which_one_is_killed_lose_nothing(command, files):
    succeeds(command, "encrypt a/a0.bin a/a1.bin -k key -o store")
    with start("encrypt a -k key -o store") as finishing:
        kill_once_it_writes(start("encrypt b -k key -o store"), Path("store"))
        messages = finishing.communicate()[1]
    assert finishing.returncode == 0, messages
    succeeds(command, "encrypt b -k key -o store", "verify store -k key", "decrypt store -k key -o back")
    assert contents(Path("back")) == files
    assert not list(Path("store").rglob("*.bp-partial*"))


def test_a_restore_that_is_killed_leaves_only_whole_files_and_is_finished_by_the_next(command, files):
    succeeds(command, "encrypt a -k key -o store")
    kill_once_it_writes(start("decrypt store -k key -o back"), Path("back"))
    named = {name: data for name, data in contents(Path("back")).items() if not name.startswith(".")}
    assert named.items() <= files.items()
    succeeds(command, "decrypt store -k key -o back")
    assert contents(Path("back")) == contents(Path("a"))
