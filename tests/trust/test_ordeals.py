"""Real kills, full disks and hard machines, through the real commands: `pytest -m 'slow or long' -s tests/trust`."""

import filecmp
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from archives import contents, fill
from image_files import noise, png
from jpegs import by_pillow
from pictures import photograph
from vector_sets import SETS, vectors_in

import blindpress

ROOT = Path(__file__).resolve().parents[2]
BLINDPRESS = [sys.executable, "-m", "blindpress"]
AS_NOBODY = [shutil.which("unshare"), "--map-user=65534", "--map-group=65534"]  # without root's right to write anywhere
AS_ROOT = ["unshare", "--map-root-user", "--mount"]  # with mounts of its own
RUNS = {"encrypt": "encrypt in -k key -o out --plain-names", "decrypt": "decrypt store -k key -o out"}


def run(line):
    subprocess.run([*BLINDPRESS, *shlex.split(line)], check=True, capture_output=True)


@pytest.fixture
def sources(command):
    """A folder `in`, and its encrypted copy `store`."""
    files = {}
    for n in range(12):
        pixels = photograph(300, 400, top=9 * n, left=n)
        files |= {f"{n % 3}/{n}.jpg": by_pillow(pixels), f"{n % 4}/{n}.png": png(pixels), f"{n}.xmp": b"note" * n}
    files |= {f"videos/{n}.mp4": noise(12_000_000, seed=n).tobytes() for n in range(4)}
    fill(Path("in"), files)
    run("encrypt in -k key -o store")
    run("decrypt store -k key -o plain")
    return contents(Path("plain"))


def finished(folder, key):
    """What the files under final names hold. A damaged one raises."""
    found = {
        name: data for name, data in contents(Path(folder)).items() if not name.endswith((".bp-partial", ".bprecord"))
    }
    return {
        name.removesuffix(".bp"): blindpress.decrypt_file(data, key) if name.endswith(".bp") else data
        for name, data in found.items()
    }


def few_and_many(few, many):
    return [pytest.param(few, marks=pytest.mark.slow), pytest.param(many, marks=pytest.mark.long)]


@pytest.mark.parametrize("wanted", few_and_many(6, 50))
@pytest.mark.parametrize("line", RUNS.values(), ids=RUNS)
def test_a_kill_leaves_no_damaged_file_and_a_rerun_finishes(command, machine, sources, key, line, wanted):
    """Only kills that come while files are being written are counted."""

    def start():
        shutil.rmtree("out", ignore_errors=True)
        machine(str(time.monotonic_ns()))
        process = subprocess.Popen([*BLINDPRESS, *line.split()], stderr=subprocess.DEVNULL)
        while not Path("out").exists() and process.poll() is None:
            time.sleep(0.002)
        return process, time.monotonic()

    process, began = start()
    assert process.wait() == 0
    duration, rng, kills, partials = time.monotonic() - began, random.Random(0), 0, 0
    while kills < wanted:
        process, _ = start()
        time.sleep(rng.uniform(0, duration))
        process.kill()
        if process.wait() == -signal.SIGKILL and (found := finished("out", key)) != sources:
            assert found.items() < sources.items()
            kills, partials = kills + 1, partials + any(Path("out").rglob("*.bp-partial"))
            assert command(line).status == 0
            assert finished("out", key) == sources and not any(Path("out").rglob("*.bp-partial"))
    print(f"\n{line}: {kills} kills, of which {partials} came in the middle of a write")


@pytest.mark.parametrize("rounds", few_and_many(4, 15))
@pytest.mark.parametrize("naming", ["", "--plain-names"])
def test_two_writers_and_a_prune_at_once_and_killed_lose_nothing(command, naming, rounds):
    """Each writer has its own folder of the archive, and they draw on the same contents."""
    rng, kills = random.Random(0), 0
    pool = [rng.randbytes(200_000) for _ in range(150)]
    lines = [f"encrypt {who} empty -k key -o store --mirror --force {naming}" for who in "ab"]
    Path("empty").mkdir()
    for _ in range(rounds):
        for who in "ab":
            shutil.rmtree(who, ignore_errors=True)
            fill(Path(who), {f"{rng.randrange(60)}": rng.choice(pool) for _ in range(40)})
        started = [[*BLINDPRESS, *line.split()] for line in (*lines, "prune store -k key --older-than 0")]
        processes = [subprocess.Popen(each, stderr=subprocess.DEVNULL) for each in started]
        time.sleep(rng.uniform(0.5, 2.5))
        rng.choice(processes).kill()
        statuses = [process.wait() for process in processes]
        kills += -signal.SIGKILL in statuses
        assert set(statuses[:2]) <= {0, -signal.SIGKILL}
        for line, status in zip(lines, statuses, strict=False):
            assert not status or command(line).status == 0
        shutil.rmtree("back", ignore_errors=True)
        assert command("decrypt store -k key -o back").status == 0
        assert all(contents(Path("back", who)) == contents(Path(who)) for who in "ab")
    assert command("prune store -k key --older-than 0").status == command("verify store -k key").status == 0
    print(f"\n{kills} of {rounds} rounds had a kill")


@pytest.mark.slow
@pytest.mark.parametrize("line", RUNS.values(), ids=RUNS)
@pytest.mark.parametrize("size", ["200k", "20m"])
def test_a_full_disk_leaves_no_damaged_file_and_a_rerun_finishes(sources, key, line, size):
    if subprocess.run([*AS_ROOT, "mount", "-t", "tmpfs", "none", "."], capture_output=True).returncode:
        pytest.skip("this system doesn't let a user mount a small disk")
    Path("out").mkdir()
    attempt = shlex.join([*BLINDPRESS, *line.split()])
    script = f"mount -t tmpfs -o size={size} none out; {attempt} && exit 1; cp -r out full; "
    script += f"mount -o remount,size=99m out; {attempt}; cp -r out rerun"
    done = subprocess.run([*AS_ROOT, "sh", "-ec", script], capture_output=True)
    assert done.returncode == 0 and b"the disk is full" in done.stderr, done.stderr
    assert finished("full", key).items() < sources.items() and not any(Path("full").rglob("*.bp-partial"))
    assert finished("rerun", key) == sources


@pytest.mark.long
def test_a_3_gb_file_takes_at_most_300_mb(command):
    # A child's peak counts the memory of the process that forked it, so a small one stands between.
    measure = "import os, sys; _, s, use = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)"
    measure += "; print(use.ru_maxrss); sys.exit(bool(s))"
    lines = ["encrypt video -k key -o a.bp", "compress a.bp -o b.bp --bytes 4GB", "decrypt b.bp -k key -o back"]
    try:
        with Path("video").open("wb") as file:
            file.writelines(os.urandom(10**6) for _ in range(3000))
        for line in [*lines, "verify b.bp -k key"]:
            peak = 1024 * int(subprocess.check_output([sys.executable, "-c", measure, *BLINDPRESS, *line.split()]))
            print(f"\n{line}: {peak / 1e6:.0f} MB")
            assert peak <= 300e6
        assert filecmp.cmp("video", "back", shallow=False)
    finally:
        for name in ("video", "a.bp", "b.bp", "back"):
            Path(name).unlink(missing_ok=True)


@pytest.mark.long
def test_the_package_works_read_only_with_no_home():
    with tempfile.TemporaryDirectory() as top:
        package, work = Path(top, "site/blindpress"), fill(Path(top, "work"), {"a.jpg": by_pillow(photograph())})
        shutil.copytree(Path(blindpress.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
        subprocess.run(["chmod", "-R", "a+rX,a-w", top], check=True)
        work.chmod(0o777)
        options = {"cwd": work, "env": {"HOME": str(package), "PYTHONPATH": str(package.parent)}}
        for line in ("keygen -o key", "encrypt a.jpg -k key -o a.bp", "decrypt a.bp -k key -o b.jpg"):
            subprocess.run([*AS_NOBODY, *BLINDPRESS, *line.split()], check=True, **options)
        assert (work / "b.jpg").read_bytes() == (work / "a.jpg").read_bytes()
        assert not any(package.rglob("__pycache__"))


@pytest.mark.long
def test_files_decode_the_same_on_a_generic_processor_and_with_other_threads(tmp_path):
    """The other machine has no SIMD beyond the oldest, in Numba, NumPy and OpenBLAS alike."""
    from numpy._core._multiarray_umath import __cpu_dispatch__

    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    generic |= {"NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__), "OPENBLAS_CORETYPE": "Prescott"}

    def python(environment, *arguments):
        subprocess.run([sys.executable, *map(str, arguments)], cwd=ROOT, env=os.environ | environment, check=True)

    python(generic, "-m", "tests.vectors.write", tmp_path / "generic", 5)
    python({}, "-m", "tests.vectors.write", tmp_path / "native", 1)
    for vector in (written := vectors_in(tmp_path / "generic")):
        vector.check(threads=1)
        vector.check(threads=2)
    program = "import sys, pathlib, tests.vector_sets as v; [each.check(3) for each in v.vectors_in("
    python(generic, "-c", program + "*map(pathlib.Path, sys.argv[1:]))]", tmp_path / "native", *SETS)
    print(f"\n{len(written)} vectors each way")
