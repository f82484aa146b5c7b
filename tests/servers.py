"""Real servers on loopback, started for a test or a benchmark."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

TOKEN = "a-token-for-tests"
S3_ENVIRONMENT = {  # With these the client looks nowhere else for a server or for credentials.
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1",
}


@contextmanager
def service(store, *options):
    """`blindpress serve`: its process and its URL."""
    command = [sys.executable, "-m", "blindpress", "serve", str(store), "--port", "0", *options]
    environment = os.environ | {"BLINDPRESS_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("serving"), line + process.stderr.read()
            yield process, line.split()[-1]
        finally:
            process.terminate()


@contextmanager
def cluster(workers):
    """Dask, with one thread in each worker's process: its client."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


class SeaweedFS(ExitStack):
    """An S3 server with a bucket named `bucket`. Set `S3_ENVIRONMENT` first.

    The gateway is a process of its own, which can be killed and started again: the storage behind it takes no upload
    for 15 s after a start. At first it may answer one of two simultaneous uploads with a 500, which clients try again.
    """

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        master, volume, self.filer, self.gateway = ((self._reserve(), self._reserve()) for _ in range(4))
        self.storage = {"master": master, "volume": volume, "filer": self.filer}
        self.url = f"http://127.0.0.1:{self.gateway[0]}"
        credentials = [{"accessKey": "dummy", "secretKey": "dummy-secret"}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        self._run(
            self.filer[0],
            "server -dir=. -ip=127.0.0.1 -master.telemetry=false -master.raftHashicorp -master.electionTimeout=1s",
            "-master.volumeSizeLimitMB=256 -volume.max=32 -volume.minFreeSpace=0 -filer -filer.localSocket=filer.sock",
            *(f"-{part}.port={http} -{part}.port.grpc={grpc}" for part, (http, grpc) in self.storage.items()),
        )
        self.start_gateway()

    def start_gateway(self):
        import s3fs

        self.process = self._run(
            self.gateway[0],
            "s3 -config=s3.json -localSocket=s3.sock -port.iceberg=0",
            "-port={} -port.grpc={} -filer=127.0.0.1:{}.{}".format(*self.gateway, *self.filer),
        )
        store = s3fs.S3FileSystem(endpoint_url=self.url, use_listings_cache=False)
        store.makedirs("bucket", exist_ok=True)
        store.pipe("bucket/ready", b"its volumes come up later than its port")

    def kill_gateway(self):
        self.process.kill()
        self.process.wait()

    def _reserve(self):
        """A port that stays bound but not listening, so that SeaweedFS can take it and the system gives it no other."""
        held = self.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        return held.getsockname()[1]

    def _run(self, port, *options):
        """A process that has begun to listen on `port`."""
        command = ["weed", *" ".join(options).split(), "-ip.bind=127.0.0.1"]
        with (self.folder / "log").open("a") as log:
            process = self.enter_context(subprocess.Popen(command, cwd=self.folder, stderr=log))
        self.callback(process.kill)
        for _ in range(3000):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return process
            if process.poll() is not None:
                break
            time.sleep(0.1)
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-2000:]}")


@contextmanager
def viewer(store, key_file):
    """`blindpress view`: the address that it prints."""
    command = [sys.executable, "-m", "blindpress", "view", str(store), "-k", str(key_file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
