"""A backup of cameras' JPEGs to S3, over a slow line: python -m benchmarks.uplink. It needs `weed`."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

from benchmarks import DATA
from benchmarks.tables import publish
from blindpress import Key
from tests.servers import SeaweedFS, proxy, s3_endpoint

BITS_PER_SECOND = 20e6
DELAY = 0.05  # seconds, for each request
COPIES = 6


class Link:
    """One line, which all the requests share."""

    def __init__(self):
        self.busy = threading.Lock()

    def __call__(self, request, forward):
        time.sleep(DELAY)
        if request.body:
            with self.busy:
                time.sleep(8 * len(request.body) / BITS_PER_SECOND)
        return forward()


def seconds_to_back_up(work, store):
    started = time.perf_counter()
    line = f"encrypt photos -k key -o {store} --threads 1"
    subprocess.run([sys.executable, "-m", "blindpress", *line.split()], cwd=work, check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, XDG_STATE_HOME=f"{folder}/state"):
        work = Path(folder)
        for name in ("photos", "s3"):
            (work / name).mkdir()
        Key.generate().save(work / "key")
        sources = sorted((DATA / "camera/test").glob("*.jpg")) * COPIES
        for number, source in enumerate(sources):  # A byte after each keeps them from being duplicates.
            (work / f"photos/{number}.jpg").write_bytes(source.read_bytes() + bytes([number]))
        with SeaweedFS(work / "s3") as server:
            with s3_endpoint(server.url):
                server.start()
                seconds_to_back_up(work, "s3://bucket/warm")  # A new server holds up its first conditional write.
            coding = seconds_to_back_up(work, "local")
            with proxy(server.url, Link()) as url, s3_endpoint(url):
                both = seconds_to_back_up(work, "s3://bucket/store")
        sending = 8 * sum(path.stat().st_size for path in (work / "local").glob("*.bp")) / BITS_PER_SECOND
    header = [f"{len(sources)} JPEGs", "Coding", "Sending", "The backup", "Over the longer (target: 1.2)"]
    times = [f"{seconds:.1f}" for seconds in (coding, sending, both)]
    publish("uplink", header, [("Seconds", *times, f"{both / max(coding, sending):.2f}")])


if __name__ == "__main__":
    main()
