import errno
import fcntl
import os
import pickle
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Barrier
from types import SimpleNamespace

import pytest
from archives import contents, fill

from blindpress import system
from blindpress.atomic import partial_name
from blindpress.batch import locate
from blindpress.errors import ExistsError, MissingError, StoreError, UsageError


def failing(code):
    def fail(*arguments):
        raise OSError(code, os.strerror(code))

    return fail


def test_a_file_has_no_name_until_it_is_complete(tmp_path):
    with locate(tmp_path / "a/b").create() as file:
        file.write(b"half")
        assert not (tmp_path / "a/b").exists()
        assert list(locate(tmp_path).walk()) == []
    assert contents(tmp_path) == {"a/b": b"half"}


def test_an_error_while_writing_leaves_the_old_file(tmp_path):
    fill(tmp_path, {"a": b"old"})
    with pytest.raises(KeyboardInterrupt), locate(tmp_path / "a").create(overwrite=True) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": b"old"}


def test_the_bytes_are_flushed_before_the_name_and_the_name_after(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda fd: seen.append((stat.S_ISDIR(os.fstat(fd).st_mode), path.exists())))
    locate(path := tmp_path / "a").write(b"x")
    assert seen == [(False, False), (True, True)]


def test_of_writers_that_race_for_a_name_exactly_one_wins(tmp_path):
    barrier = Barrier(4)

    def write(number):
        with locate(tmp_path / "a").create() as file:
            file.write(bytes([number]) * 1000)
            barrier.wait()
        return number

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(write, number) for number in range(4)]
    (winner,) = [future.result() for future in futures if not isinstance(future.exception(), ExistsError)]
    assert contents(tmp_path) == {"a": bytes([winner]) * 1000}


def test_a_disk_without_hard_links_is_written_and_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "link", failing(errno.EPERM))
    with pytest.raises(ExistsError), locate(tmp_path / "a").create() as late:
        late.write(b"second")
        locate(tmp_path / "a").write(b"first")
    assert contents(tmp_path) == {"a": b"first"}


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(StoreError, match="the disk is full"):
        locate(tmp_path / "a").write(b"x")
    assert contents(tmp_path) == {}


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


def test_the_longest_name_can_be_written(tmp_path):
    locate(tmp_path / ("n" * 255)).write(b"x")
    assert contents(tmp_path) == {"n" * 255: b"x"}


def test_sweeping_takes_what_the_dead_left_and_spares_a_live_writer(tmp_path):
    fill(tmp_path, {partial_name(): b"dead", ".mine.bp-partial": b"kept"})
    with locate(tmp_path / "a").create() as file:
        file.write(b"alive")
        locate(tmp_path).sweep()
    assert contents(tmp_path) == {"a": b"alive", ".mine.bp-partial": b"kept"}


LOOK_ALIKES = [".0123456789abcdef.bp-partial", ".blindpress-dictionaries/a.npy", "a/.fedcba9876543210.bp-partial/b"]


def test_a_users_files_with_names_like_ours_are_listed_as_sources_and_never_swept(tmp_path):
    folder = locate(fill(tmp_path, files := dict.fromkeys(LOOK_ALIKES, b"mine")))
    folder.sweep()
    assert contents(tmp_path) == files
    with folder.child("being written").create():
        assert [name for name, _ in folder.walk(sources=True)] == LOOK_ALIKES


def test_such_files_are_listed_once_they_are_stored_under_plain_names(tmp_path):
    folder = locate(fill(tmp_path, stored := {f"{name}.bp": b"" for name in LOOK_ALIKES}))
    assert [name for name, _ in folder.walk()] == sorted(folder.names()) == list(stored)


def test_what_a_kill_during_the_check_for_case_leaves_is_unlisted_and_swept(tmp_path, monkeypatch):
    folder = locate(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(type(folder), "delete", lambda place: None)
        folder.confuses("a.jpg", "A.jpg")
    assert len(contents(tmp_path)) == 1
    assert list(folder.walk()) == list(folder.walk(sources=True)) == []
    folder.sweep()
    assert contents(tmp_path) == {}


def test_a_fingerprint_shows_an_edit_that_keeps_the_size_and_the_time(tmp_path):
    path = fill(tmp_path, {"a": b"one"}) / "a"
    before = locate(path).stat()
    assert dict(locate(tmp_path).walk())["a"].fingerprint == before.fingerprint
    time.sleep(0.03)  # a tick of the disk's clock
    path.write_bytes(b"two")
    os.utime(path, ns=(before.modified_ns, before.modified_ns))
    after = locate(path).stat()
    assert (after.size, after.modified_ns) == (before.size, before.modified_ns)
    assert after.fingerprint != before.fingerprint


@pytest.mark.parametrize(
    ("platform", "found", "expected"),
    [
        ("win32", {"st_file_attributes": 0x400620}, True),  # RECALL_ON_DATA_ACCESS, on a sparse reparse point
        ("win32", {"st_file_attributes": 0x80420}, False),  # PINNED: always kept on this device
        ("darwin", {"st_flags": 0x40000020}, True),  # SF_DATALESS and UF_COMPRESSED
        ("darwin", {"st_flags": 0x20}, False),
    ],
)
def test_a_file_whose_content_is_in_a_cloud_is_a_placeholder(monkeypatch, platform, found, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        assert system.is_placeholder(SimpleNamespace(**found)) is expected


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/x", "", ".", "a//b", "a/", "a\0", "link/x", "link"])
def test_an_untrusted_name_cannot_leave_its_folder(tmp_path, name):
    for folder in ("out", "outside"):
        (tmp_path / folder).mkdir()
    (tmp_path / "out/link").symlink_to(tmp_path / "outside")
    with pytest.raises(UsageError):
        locate(tmp_path / "out").inside(name)


def test_a_walk_is_in_order_of_name_and_resumes_anywhere(tmp_path):
    names = sorted(["a.b", "a/b", "a/c/d", "a0", "a-/z", "b", "é", "a/c.x"])
    folder = locate(fill(tmp_path, dict.fromkeys(names, b"")))
    for after in ["", "a", "a/", "a/c", *names]:
        assert [name for name, _ in folder.walk(after=after)] == [name for name in names if name > after]


def test_a_missing_file_is_our_error(tmp_path):
    with pytest.raises(MissingError):
        locate(tmp_path / "a").read()


def test_a_place_means_the_same_file_in_another_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path, {"a/b": b"x"}))
    sent = pickle.dumps(locate("a/b"))
    monkeypatch.chdir("a")
    assert pickle.loads(sent).read() == b"x"


def test_no_writer_comes_between_the_check_of_a_version_and_the_rename(tmp_path, monkeypatch):
    place, replace, intruder = locate(fill(tmp_path, {"a": b"first"}) / "a"), os.replace, []

    def slowly(*names):
        if not intruder:
            intruder.append(pool.submit(place.write, b"theirs", overwrite=True))
            wait(intruder, timeout=0.3)
        replace(*names)

    monkeypatch.setattr(os, "replace", slowly)
    with ThreadPoolExecutor(1) as pool:
        place.write(b"ours", overwrite=place.stat().version)
    assert contents(tmp_path) == {"a": b"theirs"}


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
