"""What is particular to the disks of Linux and macOS."""

import errno
import fcntl
import io
import os
import stat
import sys
from types import SimpleNamespace

import pytest
from archives import contents, fill

from blindpress import system
from blindpress.batch import locate
from blindpress.errors import ExistsError, StoreError, UsageError


def failing(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


def test_the_bytes_are_flushed_before_the_name_and_the_name_after(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda fd: seen.append((stat.S_ISDIR(os.fstat(fd).st_mode), path.exists())))
    locate(path := tmp_path / "a").write(b"x")
    assert seen == [(False, False), (True, True)]


def test_a_disk_without_hard_links_is_written_and_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", failing(errno.EPERM))
    with pytest.raises(ExistsError), locate(tmp_path / "a").create() as late:
        late.write(b"second")
        locate(tmp_path / "a").write(b"first")
    assert contents(tmp_path) == {"a": b"first"}


def test_a_private_file_is_private_from_its_first_byte_and_keeps_its_time(tmp_path):
    with locate(tmp_path / "a").create(private=True, modified_ns=10**18):
        assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]
    assert (tmp_path / "a").stat().st_mtime_ns == 10**18


def test_replacing_a_file_lets_no_more_people_read_it(tmp_path):
    locate(tmp_path / "a").write(b"x", private=True)
    locate(tmp_path / "a").write(b"y", overwrite=True)
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_replacing_a_file_locks_no_reader_out(tmp_path):
    path = fill(tmp_path, {"a": b"x"}) / "a"
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(path, *owner)
    path.chmod(0o666)  # more than the usual umask leaves
    locate(path).write(b"y", overwrite=True)
    assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode & 0o777) == (*owner, 0o666)


def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(StoreError):
        locate(tmp_path / "pipe").write(b"x", overwrite=True)
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "", ".", "a//b", "a/", "a\0", "link/x", "link"])
def test_an_untrusted_name_cannot_leave_its_folder(tmp_path, name):
    for folder in ("out", "outside"):
        (tmp_path / folder).mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path / "outside")
    with pytest.raises(UsageError):
        locate(tmp_path / "out").inside(name)


def test_on_macos_the_drive_is_told_to_flush_its_cache(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    locate(tmp_path / "a").write(b"x")
    assert calls == [51, 51]  # the file, and its folder
    monkeypatch.setattr(fcntl, "fcntl", failing(errno.ENOTSUP))  # a share
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    locate(tmp_path / "b").write(b"x")
    assert calls[2:] == ["fsync", "fsync"]


@pytest.mark.parametrize(("flags", "expected"), [(0x40000020, True), (0x20, False)])  # SF_DATALESS, UF_COMPRESSED
def test_on_macos_a_dataless_file_is_a_placeholder(monkeypatch, flags, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        assert system.is_placeholder(SimpleNamespace(st_flags=flags)) is expected


def test_a_mount_that_complains_when_a_replaced_file_is_closed_fails_nothing(tmp_path, monkeypatch):
    class Complaining(io.FileIO):
        def close(self):
            super().close()
            raise OSError(errno.EIO, "corrupted on transfer")

    place = locate(fill(tmp_path, {"a": b"old"}) / "a")
    monkeypatch.setattr(io, "FileIO", Complaining)
    with place.open() as old, place.create(overwrite=old.stat.version) as new:
        new.write(old.read().upper())
    assert contents(tmp_path) == {"a": b"OLD"}
    with pytest.raises(StoreError, match="corrupted"):  # Of a file that is still there, the complaint is true.
        place.read()
