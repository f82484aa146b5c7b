"""What is particular to FTP and SFTP."""

import json
import os
from pathlib import Path

import pytest
from archives import collection, container, contents, fill
from servers import ftp_server, ssh_server

from blindpress.atomic import partial_name
from blindpress.batch import locate
from blindpress.errors import StoreError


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


def test_an_unknown_ssh_server_is_refused(sftp, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(StoreError, match="known_hosts"):
        locate(f"{sftp.replace('@', ':secret@')}{tmp_path}/a").write(b"x")
    assert contents(tmp_path) == {}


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
    monkeypatch.setenv("HOME", str(tmp_path))
    with ssh_server(tmp_path, "-P write") as url, pytest.raises(StoreError, match="can't write"):
        locate(f"{url}{tmp_path}/out/a").write(bytes(100_000))
    assert contents(tmp_path / "out") == {}
