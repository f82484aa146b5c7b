"""An archive of 100,000 files, after 1,000 earlier runs: python -m benchmarks.archive [FILES RUNS]. It needs `weed`."""

import contextlib
import io
import os
import random
import sys
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks.budget import command
from benchmarks.tables import publish
from blindpress import Archive, Key, cli
from blindpress.archive.catalogue import Catalogue
from blindpress.batch import locate
from blindpress.batch.bucket import BucketPlace
from blindpress.parallel import in_threads
from blindpress.provider.target import format_size
from tests.servers import S3_ENVIRONMENT, SeaweedFS

POLICY = """
budget = "200GB"
floor = "quality=65"
shrink-after = "1y"
history = "90d"
[[protect]]
min-rating = 4
[[protect]]
include = ["2003"]
"""


def quietly(*arguments):
    with contextlib.redirect_stderr(said := io.StringIO()):
        assert cli.main([*map(str, arguments)]) == 0, said.getvalue()[-2000:]
    return said.getvalue()


def build(photos, store, key, files, runs):
    """Each run adds one file, but for the last, which adds the rest. A snapshot follows, as one soon would."""
    rng = random.Random(0)
    for number in range(files):
        album = number // 200
        path = photos / f"{2000 + album // 20}/{album % 12 + 1:02} An album's name {album}/IMG_{number:06}.JPG"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rng.randbytes(20))
        os.utime(path, ns=(0, rng.randrange(10**18, 17 * 10**17)))
        if number < runs - 1 or number == files - 1:
            quietly("encrypt", photos, "-k", key, "-o", store)
    Catalogue(locate(store), Key.load(key)).snapshot()


def requests_on_s3(photos, store, key, work):
    """For a backup with nothing new, and for a `tidy` with nothing to do, on a copy of the store."""
    (work / "s3").mkdir()
    with (
        SeaweedFS(work / "s3") as server,
        mock.patch.dict(os.environ, S3_ENVIRONMENT | {"AWS_ENDPOINT_URL": server.url}),
    ):
        server.start()
        bucket = locate("s3://bucket/store")

        def upload(name):
            bucket.child(name)._call("put_object", Body=(store / name).read_bytes())

        in_threads(upload, locate(store).names(), 8)
        with mock.patch.object(BucketPlace, "_call", autospec=True, side_effect=BucketPlace._call) as call:
            assert "encrypted 0 files" in quietly("encrypt", photos, "-k", key, "-o", bucket)
            for_backup = call.call_count
            assert "shrank 0 files" in quietly("tidy", bucket, "-k", key)
        return for_backup, call.call_count - for_backup


def cost(*arguments, state):
    """Processor seconds, and peak memory in MB."""
    before = os.times()
    megabytes = command(*arguments, state=state)[2]
    return sum(os.times()[2:4]) - sum(before[2:4]), megabytes


def measure(photos, store, key, work):
    def timed(*arguments, state=os.environ["XDG_STATE_HOME"]):
        return "{:.1f} s, {:.0f} MB".format(*min(cost(*arguments, "-k", key, state=state) for _ in range(3)))

    records = [record.stat().st_size for record in (store / "_catalogue").iterdir()]
    rows = [
        ("`ls`", timed("ls", store), "3 s, 300 MB"),
        ("A backup with nothing new", timed("encrypt", photos, "-o", store), "That of 0.2.0"),
        (
            "A backup with nothing new and no journal, which reads every file",
            timed("encrypt", photos, "-o", store, state=None),
            "",
        ),
        ("`verify --quick`", timed("verify", store, "--quick"), ""),
    ]
    Archive(store, Key.load(key)).set_policy(POLICY)
    backup_requests, tidy_requests = requests_on_s3(photos, store, key, work)
    return [
        *rows,
        ("`tidy` with nothing to do", timed("tidy", store), "Twice `ls`"),
        ("Requests to S3: that backup; that `tidy`", f"{backup_requests}; {tidy_requests}", "499"),
        ("The catalogue", f"{len(records):,} records, {format_size(sum(records))}", ""),
        ("Its largest snapshot", format_size(max(records)), ""),
    ]


def main(files=100_000, runs=1_000):
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XDG_STATE_HOME=f"{folder}/state"):
        work = Path(folder)
        Key.generate().save(work / "key")
        build(work / "photos", work / "store", work / "key", files, runs)
        rows = measure(work / "photos", work / "store", work / "key", work)
    publish("archive", [f"{files:,} files", "Measured", "Target, at most"], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
