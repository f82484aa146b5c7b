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


class SeaweedFS:
    """An S3 server that can be killed and started again on the same data.

    Just after it starts it may answer one of two simultaneous uploads with a 500, which S3 clients try again.
    """

    def __init__(self, folder):
        self.folder = folder
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        with ExitStack() as held:
            sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
            self.ports = {name: found.getsockname()[1] for name, found in zip(names, sockets, strict=True)}
        self.url = f"http://127.0.0.1:{self.ports['s3.port']}"
        credentials = [{"accessKey": "dummy", "secretKey": "dummy-secret"}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        """With a bucket named `bucket`. Set `S3_ENVIRONMENT` first."""
        import s3fs

        options = (
            "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.raftHashicorp "
            "-master.electionTimeout=1s -master.volumeSizeLimitMB=256 -volume.max=32 -volume.minFreeSpace=0 "
            "-filer -filer.localSocket=filer.sock -s3 -s3.localSocket=s3.sock -s3.config=s3.json -s3.port.iceberg=0"
        )
        ports = [f"-{name}={port}" for name, port in self.ports.items()]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(["weed", "server", *options.split(), *ports], cwd=self.folder, stderr=log)
        for _ in range(1200):
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["s3.port"])):
                store = s3fs.S3FileSystem(endpoint_url=self.url, use_listings_cache=False)
                store.makedirs("bucket", exist_ok=True)
                return store.pipe("bucket/ready", b"its volumes come up later than its port")
            if self.process.poll() is not None:
                break
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-2000:]}")

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def viewer(store, key_file):
    """`blindpress view`: the address that it prints."""
    command = [sys.executable, "-m", "blindpress", "view", str(store), "-k", str(key_file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
