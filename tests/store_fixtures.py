import os
import shutil
import uuid

import pytest
from servers import QUIRKS, S3_ENVIRONMENT, SSHD, SeaweedFS, proxy, s3_endpoint, ssh_server, webdav_server

from blindpress.batch.sftp import hang_up


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    import s3fs

    if not shutil.which("weed"):
        pytest.skip("SeaweedFS (weed) is not on the PATH")
    with SeaweedFS(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in (S3_ENVIRONMENT | {"AWS_ENDPOINT_URL": server.url}).items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        server.start()
        yield server
    s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    if not SSHD.exists():
        pytest.skip("OpenSSH's server (sshd) is not installed")
    with ssh_server(home := tmp_path_factory.mktemp("ssh")) as url:
        yield home, url


@pytest.fixture
def sftp(sshd, monkeypatch):
    """The server's URL. The client sees no key but the test's own."""
    monkeypatch.setenv("PATH", str(sshd[0]), prepend=os.pathsep)
    yield sshd[1]
    hang_up()


@pytest.fixture
def webdav(tmp_path_factory, monkeypatch):
    """A WebDAV server that is rclone's only remote, `dav`: its folder, its process and its URL."""
    if not shutil.which("rclone"):
        pytest.skip("rclone is not on the PATH")
    folder = tmp_path_factory.mktemp("webdav")
    with webdav_server(folder) as (process, url):
        settings = {"CONFIG": os.devnull, "CONFIG_DAV_TYPE": "webdav", "CONFIG_DAV_URL": url, "LOW_LEVEL_RETRIES": "1"}
        for name, value in settings.items():
            monkeypatch.setenv(f"RCLONE_{name}", value)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield folder, process, url
        hang_up()


@pytest.fixture(params=["WebDAV", "OpenSSH", *QUIRKS])
def remote_store(request, tmp_path_factory):
    """The address of a store that is not there yet, on each kind of server that people rent."""
    if request.param == "WebDAV":
        request.getfixturevalue("webdav")
        yield "rclone:dav:store"
    elif request.param == "OpenSSH":
        yield f"{request.getfixturevalue('sftp')}{tmp_path_factory.mktemp('served')}/store"
    else:
        with proxy(request.getfixturevalue("s3").url, QUIRKS[request.param]) as url, s3_endpoint(url):
            yield f"s3://bucket/{uuid.uuid4().hex}"
