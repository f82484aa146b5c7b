"""What is particular to FTP and SFTP."""

import json
import os
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from archives import collection, container, contents, fill
from servers import ftp_server, ssh_server

from blindpress.atomic import partial_name
from blindpress.batch import locate
from blindpress.errors import StoreError, UnreachableError


@pytest.fixture
def ftp(tmp_path):
    (tmp_path / "served").mkdir()
    with ftp_server(tmp_path / "served") as url:
        yield url


def test_a_folder_that_cannot_be_listed_is_a_failure(command, ftp):
    fill(Path("served"), {"a.bp": container(), "locked/b.bp": container(), "z.bp": container()})
    result = command(f"compress {ftp} -o out --bytes 1MB")
    assert (result.status, set(contents(Path("out")))) == (1, {"a.bp", "z.bp"})
    assert "locked" in result.err


def test_a_password_is_never_printed(command, ftp):
    fill(Path("served"), collection(1) | {"junk": b"junk"})
    lines = [f"info {ftp}", f"compress {ftp} -o out --bpp 1 --json", f"info {ftp}/absent", f"serve {ftp}/absent {ftp}"]
    lines += [f"info {ftp.replace('55', '556')}", f"info {ftp.replace('%2F', '/')}", f"compress {ftp} -o {ftp} --bpp 1"]
    for line in lines:
        status, out, err = command(line)
        assert status and err and "pa55" not in out + err, line
    assert json.loads(command(f"info {ftp} --json").out)[0]["path"].startswith("ftp://me:***@127.0.0.1:")
    assert "pa55" not in repr(locate(ftp))


def test_a_partial_file_is_cleared_after_a_day(command, ftp):
    dead, alive = partial_name(), partial_name()
    fill(Path("served"), {"a.bp": container(), dead: b"", alive: b""})
    os.utime(f"served/{dead}", (10**9, 10**9))
    assert command(f"compress {ftp} --in-place --bpp 1").status == 0
    assert set(contents(Path("served"))) == {"a.bp", alive}


@pytest.fixture
def own_server(sftp, tmp_path, monkeypatch):
    """One whose client's files the test may change: their folder, and its URL."""
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with ssh_server(tmp_path) as url:
        yield tmp_path / ".ssh", url


@pytest.mark.parametrize("login", ["@", ":secret@"])
def test_an_unknown_ssh_server_is_refused(own_server, tmp_path, login):
    keys, url = own_server
    (keys / "known_hosts").write_text("")
    with pytest.raises(StoreError, match="Host key verification failed") as refusal:
        locate(f"{url.replace('@', login)}{tmp_path}/a").write(b"x")
    assert "known_hosts" in refusal.value.hint and not (tmp_path / "a").exists()


def test_many_threads_share_one_login_with_the_users_settings_and_authorities(own_server, command, tmp_path):
    keys, _ = own_server
    with (keys / "known_hosts").open("a") as known:
        known.write(f"@cert-authority *.example.org {(keys / 'host.pub').read_text()}")
    fill(Path("in"), files := collection(24))
    assert command(f"compress in -o sftp://box{tmp_path}/out --bytes 1MB --threads 16").status == 0
    assert contents(Path("out")) == files
    assert (tmp_path / "log").read_text().count("Accepted publickey") == 1


def test_the_password_in_a_url_reaches_ssh(own_server, tmp_path):
    keys, url = own_server
    password = "a $b/'c\"%"
    subprocess.run(["ssh-keygen", "-q", "-p", "-N", password, "-f", keys / "id_ed25519"], check=True)
    with pytest.raises(StoreError, match="Permission denied"):
        locate(f"{url.replace('@', ':wrong@')}{tmp_path}/a").write(b"x")
    locate(url.replace("@", f":{quote(password, safe='')}@") + f"{tmp_path}/a").write(b"x")
    assert (tmp_path / "a").read_bytes() == b"x"


def test_a_session_that_breaks_is_an_error_and_the_next_request_starts_another(sftp, tmp_path):
    place = locate(f"{sftp}{fill(tmp_path, {'a': b'old'})}/a")
    with pytest.raises(UnreachableError), place.create(overwrite=True) as file:
        file.write(bytes(100_000))
        place._session._process.kill()
        file.write(bytes(5_000_000))
    assert (place.read(), contents(tmp_path)) == (b"old", {"a": b"old"})


def test_a_server_without_openssh_s_rename_has_its_files_replaced(sftp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with ssh_server(tmp_path, "-P posix-rename") as url:
        locate(f"{url}{fill(tmp_path / 'out', {'a': b'old'})}/a").write(b"new", overwrite=True)
    assert contents(tmp_path / "out") == {"a": b"new"}


def test_over_sftp_a_link_stays_a_link_and_permissions_are_kept(command, sftp, tmp_path):
    fill(Path("photos"), {"a.txt": b"words"})
    assert command(f"encrypt photos -k key -o {sftp}{tmp_path}/store --plain-names").status == 0
    before = Path("store/a.txt.bp").read_bytes()
    Path("store/a.txt.bp").chmod(0o640)
    Path("link.bp").symlink_to("store/a.txt.bp")
    assert command(f"rekey {sftp}{tmp_path}/link.bp -k key --in-place").status == 0
    assert Path("link.bp").is_symlink() and Path("store/a.txt.bp").read_bytes() != before
    assert command(f"decrypt {sftp}{tmp_path}/store -k key -o {sftp}{tmp_path}/back").status == 0
    assert contents(Path("back")) == {"a.txt": b"words"}
    assert [Path(name).stat().st_mode & 0o777 for name in ("store/a.txt.bp", "back/a.txt")] == [0o640, 0o600]


def test_over_sftp_a_write_that_the_server_refuses_is_noticed(sftp, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    with ssh_server(tmp_path, "-P write") as url, pytest.raises(StoreError, match="can't write"):
        locate(f"{url}{tmp_path}/out/a").write(bytes(100_000))
    assert contents(tmp_path / "out") == {}
