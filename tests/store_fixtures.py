import shutil

import pytest
from servers import S3_ENVIRONMENT, SSHD, SeaweedFS, ssh_server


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
    monkeypatch.setenv("HOME", str(sshd[0]))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return sshd[1]
