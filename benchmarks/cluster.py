"""Coding scrambled files on one Dask worker and on two: python -m benchmarks.cluster [COPIES]"""

import os
import sys
import tempfile
import time
from pathlib import Path

import blindpress
from benchmarks.budget import KODAK
from benchmarks.tables import publish
from blindpress import cli, sparse
from tests.archives import contents, fill
from tests.servers import cluster

PIXELS = 768 * 512
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": "268435456", "MALLOC_MMAP_THRESHOLD_": "33554432"}  # as the docs advise


def seconds(source, out, *options):
    began = time.perf_counter()
    assert cli.main(["compress", str(source), "-o", str(out), "--bpp", "1", *options]) == 0
    return time.perf_counter() - began


def main(copies=8):
    os.environ |= ALLOCATOR
    key, paths = blindpress.Key.generate(), sorted(KODAK.glob("*.png"))
    model = blindpress.model_from("unitary", sparse.overcomplete_dct((8, 8), 256))
    blobs = [blindpress.encrypt(path, key, model=model) for path in paths] * int(copies)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        fill(work / "in", {f"{number}.bp": blob for number, blob in enumerate(blobs)})
        fill(work / "few", {f"{number}.bp": blob for number, blob in enumerate(blobs[:4])})
        seconds(work / "few", work / "warm")
        taken = {"No cluster, one thread": seconds(work / "in", work / "local", "--threads", "1")}
        for workers, name in enumerate(["One worker", "Two workers (target: 1.6×)"], 1):
            with cluster(workers) as client:
                options = "--scheduler", client.scheduler.address
                seconds(work / "few", work / f"warm{workers}", *options)
                taken[name] = seconds(work / "in", work / str(workers), *options)
            assert contents(work / str(workers)) == contents(work / "local")
    rows = [
        [name, f"{spent:.1f}", f"{len(blobs) * PIXELS / spent / 1e6:.2f}", f"{taken['One worker'] / spent:.2f}×"]
        for name, spent in taken.items()
    ]
    publish("cluster-speed", [f"{len(blobs)} files on", "Seconds", "Megapixels a second", "Against one worker"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
