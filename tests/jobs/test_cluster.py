import io
import json
import os
import signal
from pathlib import Path

import pytest
from archives import collection, contents, fill, scrambled
from servers import cluster

from blindpress import jobs
from blindpress.cli import main
from blindpress.crypto.sealing import Readers
from blindpress.jobs.provider.shrinking import Shrink
from blindpress.owner import stored
from blindpress.owner.preamble import Preamble
from blindpress.provider.target import Target


@pytest.fixture(scope="module")
def client():
    with cluster(2) as client:
        yield client


@pytest.fixture(autouse=True)
def archive(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # after the workers have started somewhere else
    fill(Path("in"), collection(40) | {"cut.bp": collection(1).popitem()[1][:-1]})


@pytest.mark.parametrize("target", ["--bpp 1", "--total 50kB --min-quality 0"])
def test_a_cluster_writes_the_same_bytes_and_errors_as_a_local_run(client, target, capsys):
    def errors():  # Dask logs there too, and whichever run comes first may say that it compiles.
        return [line for line in capsys.readouterr().err.splitlines() if line.startswith(("error:", "hint:"))]

    fill(Path("in"), scrambled(2))
    assert main(f"compress in -o here {target}".split()) == 1
    said = errors()
    assert main(f"compress in -o there {target} --scheduler {client.scheduler.address}".split()) == 1
    assert errors() == said != []
    assert contents(Path("there")) == contents(Path("here"))


@pytest.mark.parametrize("moment", ["while writing", "after writing"])
def test_a_worker_that_is_killed_midway_changes_nothing(client, tmp_path, moment):
    shrink, killed = Shrink(Target(bpp=1), several=True), tmp_path / "killed"

    def work(task, threads):
        if task.name != "1/0019.png.bp" or killed.exists():
            return shrink(task, threads)
        killed.touch()
        if moment == "after writing":
            shrink(task, threads)
        with task.destination.create(overwrite=True):
            os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2)
    outcomes = list(jobs.run(work, jobs.plan(["in"], "there"), scheduler=client.scheduler.address))
    main(["compress", "in", "-o", "here", "--bpp", "1"])
    assert killed.exists()
    assert [outcome.task.name for outcome in outcomes if outcome.error] == ["cut.bp"]
    assert contents(Path("there")) == contents(Path("here"))


def test_two_files_with_one_sealed_name_never_give_one_output(client, key, capsys):
    key.save("key")
    sealed = [stored.store(io.BytesIO(b"%d" % n), Preamble(name=b"x"), Readers(key)) for n in range(6)]
    fill(Path("store"), {f"{n}.bp": b"".join(pieces) for n, pieces in enumerate(sealed)})
    line = f"decrypt store -k key -o back --force --json --send-key --scheduler {client.scheduler.address}"
    for before in ({}, {"x": b"an older one"}):
        fill(Path("back"), before)
        assert main(line.replace("store", " ".join(map(str, Path("store").iterdir()))).split()) == 1
        (done,) = [row["path"] for row in json.loads(capsys.readouterr().out) if row["status"] != "failed"]
        assert contents(Path("back")) == {"x": Path(done).stem.encode()}


def test_a_cluster_backs_up_checks_and_restores_an_archive(client, key):
    key.save("key")
    sources = contents(fill(Path("photos"), {f"{n}.txt": b"%d" % (n % 4) for n in range(6)}))
    for line in ("encrypt photos -o store", "rekey store --in-place", "verify store", "decrypt store -o back"):
        assert main(f"{line} -k key --send-key --scheduler {client.scheduler.address}".split()) == 0
    assert contents(Path("back")) == sources and len(list(Path("store").glob("*.bp"))) == 4
