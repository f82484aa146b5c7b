"""What a disk promises on every system."""

import errno
import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Barrier

import pytest
from archives import contents, fill

from blindpress import system
from blindpress.atomic import partial_name
from blindpress.batch import locate
from blindpress.errors import ExistsError, MissingError, StoreError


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


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(StoreError, match="the disk is full"):
        locate(tmp_path / "a").write(b"x")
    assert contents(tmp_path) == {}


def test_the_longest_name_can_be_written(tmp_path):
    locate(tmp_path / ("n" * 255)).write(b"x")
    assert [(name, found.size) for name, found in locate(tmp_path).walk()] == [("n" * 255, 1)]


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


def test_a_walk_is_in_order_of_name_and_resumes_anywhere(tmp_path):
    names = sorted(["a.b", "a/b", "a/c/d", "a0", "a-/z", "b", "é", "a/c.x"])
    folder = locate(fill(tmp_path, dict.fromkeys(names, b"")))
    for after in ["", "a", "a/", "a/c", *names]:
        assert [name for name, _ in folder.walk(after=after)] == [name for name in names if name > after]


def test_a_file_is_replaced_or_deleted_by_one_who_still_has_it_open(tmp_path):
    place = locate(fill(tmp_path, {"a": b"old"}) / "a")
    with place.open() as old, place.create(overwrite=old.stat.version) as new:
        new.write(old.read().upper())
    with place.open() as file:
        assert file.read() == b"OLD"
        place.delete(file.stat.version)
    assert contents(tmp_path) == {}


def test_a_missing_file_is_our_error(tmp_path):
    with pytest.raises(MissingError):
        locate(tmp_path / "a").read()


def test_a_place_means_the_same_file_in_another_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path, {"a/b": b"x"}))
    sent = pickle.dumps(locate("a/b"))
    monkeypatch.chdir("a")
    assert pickle.loads(sent).read() == b"x"


def test_no_writer_comes_between_the_check_of_a_version_and_the_rename(tmp_path, monkeypatch):
    place, replace, intruder = locate(fill(tmp_path, {"a": b"first"}) / "a"), system.rename, []

    def slowly(*names, **options):
        if not intruder:
            intruder.append(pool.submit(place.write, b"theirs", overwrite=True))
            wait(intruder, timeout=0.3)
        replace(*names, **options)

    monkeypatch.setattr(system, "rename", slowly)
    with ThreadPoolExecutor(1) as pool:
        place.write(b"ours", overwrite=place.stat().version)
    assert contents(tmp_path) == {"a": b"theirs"}


def test_a_private_file_is_its_owners_alone_from_the_start_and_when_it_is_replaced(tmp_path):
    place = locate(tmp_path / "a")
    with place.create(private=True, modified_ns=10**18) as file:
        file.write(b"x")
        assert [system.others_can_read(str(path)) for path in tmp_path.iterdir()] == [False]
    assert place.stat().modified_ns == 10**18
    place.write(b"y", overwrite=True)
    assert not system.others_can_read(place.address)
    locate(tmp_path / "b").write(b"x")
    assert system.others_can_read(str(tmp_path / "b"))


def python(program, *arguments):
    command = [sys.executable, "-c", f"import sys; from blindpress.batch import *\n{program}", *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def test_a_killed_writer_leaves_the_old_file_and_its_own_is_swept_only_once_it_is_dead(tmp_path):
    folder = locate(fill(tmp_path, {"a": b"old"}))
    program = """with locate(sys.argv[1]).create(overwrite=True) as file:
        file.write(bytes(100_000)); print(flush=True); input()"""
    with python(program, tmp_path / "a") as writer:
        writer.stdout.readline()
        folder.sweep()
        assert len(list(tmp_path.iterdir())) == 2
        writer.kill()
    assert [name for name, _ in folder.walk()] == ["a"]
    folder.sweep()
    assert contents(tmp_path) == {"a": b"old"}


def test_processes_that_race_to_replace_a_file_lose_no_change(tmp_path):
    fill(tmp_path, {"count": b""})
    program = """place = locate(sys.argv[1]); print(flush=True); input(); done = 0
while done < 20:
    with place.open() as file:
        data = file.read()
    try:
        place.write(data + b"x", overwrite=file.stat.version); done += 1
    except ChangedError:
        pass"""
    writers = [python(program, tmp_path / "count") for _ in range(3)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        os.write(writer.stdin.fileno(), b"\n")
    for writer in writers:
        writer.communicate()
    assert contents(tmp_path) == {"count": b"x" * 60}


def test_a_lock_file_keeps_another_process_out_until_its_holder_dies(tmp_path):
    program = "from blindpress import system\nwith system.locked(sys.argv[1]): print(flush=True); input()"

    def take():
        with system.locked(tmp_path / "lock"):
            return True

    with ThreadPoolExecutor(1) as pool, python(program, tmp_path / "lock") as holder:
        holder.stdout.readline()
        taken = pool.submit(take)
        assert not wait([taken], timeout=0.2).done
        holder.kill()
        assert taken.result()
