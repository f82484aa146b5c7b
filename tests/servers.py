"""Real servers on loopback, started for a test or a benchmark."""

import getpass
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from urllib.parse import quote

TOKEN = "a-token-for-tests"
FTP_PASSWORD = "pa55/w@rd"
SSH = Path("/usr/bin/ssh")
SSHD = Path("/usr/sbin/sshd")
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
        limited = {"name": "limited", "credentials": [{"accessKey": "limited", "secretKey": "limited-secret"}]}
        limited["actions"] = [f"{action}:bucket/limited/*" for action in ("Read", "Write", "List")]
        (folder / "s3.json").write_text(json.dumps({"identities": [identity, limited]}))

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
        return _listening(process, port, self.folder / "log")


@contextmanager
def s3_endpoint(url):
    """S3's client goes to this server for a while."""
    import s3fs

    s3fs.S3FileSystem.clear_instance_cache()
    try:
        with mock.patch.dict(os.environ, S3_ENVIRONMENT | {"AWS_ENDPOINT_URL": url}):
            yield
    finally:
        s3fs.S3FileSystem.clear_instance_cache()


class Request(NamedTuple):
    method: str
    path: str
    headers: http.client.HTTPMessage
    body: bytes


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


def s3_error(status, code, message=""):
    return Answer(status, f"<Error><Code>{code}</Code><Message>{message or code}</Message></Error>".encode())


def _like_ceph(request, forward):
    """And DigitalOcean: the quotes are taken for part of the ETag."""
    if request.method != "GET" and request.headers.get("if-match", "").startswith('"'):
        return s3_error(412, "PreconditionFailed")
    return forward()


def _like_google(request, forward):
    if any(name.lower().startswith(("x-amz-checksum", "x-amz-sdk-checksum")) for name in request.headers):
        return s3_error(403, "SignatureDoesNotMatch")
    return forward()


def _like_backblaze(request, forward):
    if request.method != "GET" and ("if-match" in request.headers or "if-none-match" in request.headers):
        return s3_error(501, "NotImplemented")
    return forward()


QUIRKS = {"Ceph": _like_ceph, "Google": _like_google, "Backblaze": _like_backblaze}


@contextmanager
def proxy(upstream, behave):
    """Stands before another loopback server: its URL. `behave(request, forward)` gives each `Answer`."""

    def forward(request):
        connection = http.client.HTTPConnection(upstream.removeprefix("http://"))
        try:
            connection.request(request.method, request.path, request.body, dict(request.headers))
            answer = connection.getresponse()
            return Answer(answer.status, answer.read(), tuple(answer.getheaders()))
        finally:
            connection.close()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = Request(self.command, self.path, self.headers, body)
            answer = behave(request, lambda: forward(request))
            headers = {name.lower(): value for name, value in answer.headers if name.lower() != "transfer-encoding"}
            headers.setdefault("content-length", str(len(answer.body)))
            self.send_response_only(answer.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

        def handle(self):
            with suppress(ConnectionError):  # A client may hang up on a connection that it kept.
                super().handle()

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = do_PROPFIND = do_MKCOL = do_MOVE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _listening(process, port, log):
    for _ in range(3000):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return process
        if process.poll() is not None:
            break
        time.sleep(0.1)
    raise RuntimeError(f"{process.args[0]} did not start:\n{log.read_text()[-2000:]}")


@contextmanager
def ssh_server(home, sftp_options=""):
    """OpenSSH, for SFTP alone: its URL. `home` gets a program `ssh`, which knows this server and no other."""
    (keys := home / ".ssh").mkdir()
    for name in ("host", "id_ed25519"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (keys / "known_hosts").write_text(f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
    client = [f"UserKnownHostsFile {keys}/known_hosts", "GlobalKnownHostsFile none", f"IdentityFile {keys}/id_ed25519"]
    client += ["IdentitiesOnly yes", "IdentityAgent none", "BatchMode yes", "Host box", "HostName 127.0.0.1"]
    (keys / "config").write_text("\n".join([*client, f"Port {port}"]))
    (home / "ssh").write_text(f'#!/bin/sh\nexec {SSH} -F {keys}/config "$@"\n')  # It doesn't go by HOME.
    (home / "ssh").chmod(0o755)
    settings = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {keys}/host", f"AuthorizedKeysFile {keys}/id_ed25519.pub"]
    settings += ["PidFile none", "StrictModes no", "AuthenticationMethods publickey", "DisableForwarding yes"]
    settings += ["Subsystem sftp internal-sftp", f"ForceCommand internal-sftp {sftp_options}"]
    (home / "sshd_config").write_text("\n".join(settings))
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # The system's own service would have made it.
    with subprocess.Popen([SSHD, "-D", "-f", home / "sshd_config", "-E", home / "log"]) as process:
        try:
            _listening(process, port, home / "log")
            yield f"sftp://{getpass.getuser()}@127.0.0.1:{port}"
        finally:
            process.terminate()


@contextmanager
def webdav_server(folder):
    """rclone's: its process and its URL."""
    command = ["rclone", "serve", "webdav", str(folder), "--addr=127.0.0.1:0", "--config="]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://127[\d.:]+", line)))
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield process, url
        finally:
            process.terminate()
            process.wait()


@contextmanager
def ftp_server(folder, *, mlsd=True):
    """pyftpdlib: its URL. It refuses to list a folder named `locked`."""
    from pyftpdlib.authorizers import DummyAuthorizer
    from pyftpdlib.filesystems import AbstractedFS
    from pyftpdlib.handlers import FTPHandler
    from pyftpdlib.ioloop import IOLoop
    from pyftpdlib.servers import FTPServer

    class Files(AbstractedFS):
        def chdir(self, path):  # pyftpdlib's own changes this process's working folder.
            os.scandir(path).close()
            self.cwd = self.fs2ftp(path)

        def listdir(self, path):
            if Path(path).name == "locked":
                raise PermissionError(13, "Permission denied")
            return super().listdir(path)

    class Handler(FTPHandler):
        authorizer, abstracted_fs, auth_failed_timeout = DummyAuthorizer(), Files, 0.001

        def pre_process_command(self, line, command, argument):
            if command == "MLSD" and not mlsd:  # as in vsftpd, where NLST takes the options of ls
                return self.respond("500 Unknown command.")
            return super().pre_process_command(line, command, "" if argument == "-a" else argument)

    Handler.authorizer.add_user("me", FTP_PASSWORD, str(folder), perm="elradfmw")
    server, stop = FTPServer(("127.0.0.1", 0), Handler, IOLoop()), threading.Event()

    def serve():
        while not stop.is_set():
            server.ioloop.loop(0.02, blocking=False)
        server.close_all()

    url = f"ftp://me:{quote(FTP_PASSWORD, safe='')}@127.0.0.1:{server.address[1]}"
    (thread := threading.Thread(target=serve)).start()
    try:
        yield url
    finally:
        stop.set()
        thread.join()


@contextmanager
def viewer(store, key_file, *options, **process_options):
    """`blindpress view`: its process, and the address that it prints."""
    command = [sys.executable, "-m", "blindpress", "view", str(store), "-k", str(key_file), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **process_options) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.terminate()
