"""What is particular to Windows."""

import pickle
import threading
from types import SimpleNamespace

import pytest
from archives import contents, fill

from blindpress import system
from blindpress.batch import locate
from blindpress.errors import MissingError, StoreError, UsageError

FORBIDDEN = ["..\\x", "a\\..\\..\\x", "C:x", "C:/x", "\\x", "a:stream", "nul", "a/aux.jpg", "a.", ".. ", "what?"]


@pytest.mark.parametrize("name", FORBIDDEN)
def test_no_name_leaves_a_folder_and_each_has_a_safe_one_inside(tmp_path, name):
    folder = locate(tmp_path / "out")
    with pytest.raises(UsageError):
        folder.child(name)
    safe = folder.safe_name(name)
    folder.inside(safe).write(b"x")
    assert contents(tmp_path) == {f"out/{safe}": b"x"}


def test_an_address_has_slashes_however_the_path_was_written(tmp_path):
    place = locate(f"{tmp_path}\\a\\b.jpg")
    assert (place.name, place.parent.name) == ("b.jpg", "a")
    assert locate(tmp_path).holds(place) and not locate(f"{tmp_path}\\a\\b").holds(place)
    assert "\\" not in place.resolved().address + pickle.loads(pickle.dumps(locate("a"))).address
    assert locate("C:\\a").parent == locate("C:\\") == locate("C:\\").parent
    assert locate("\\\\host\\share\\a").parent.child("b").address == "//host/share/b"


def test_a_path_may_be_longer_than_260_signs(tmp_path):
    name = "/".join(["a folder with a long name"] * 14)
    place = locate(tmp_path).inside(name)
    place.write(b"old")
    place.write(b"new", overwrite=place.stat().version)
    assert (list(locate(tmp_path).names()), place.read()) == ([name], b"new")


def test_names_that_differ_in_case_are_one(tmp_path):
    assert locate(tmp_path).confuses("a.jpg", "A.jpg")
    assert not locate(tmp_path).confuses("a.jpg", "b.jpg")


def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path):
    place = locate(fill(tmp_path, {"a": b"old"}) / "a")
    threading.Timer(0.2, (tmp_path / "a").open("rb").close).start()
    place.write(b"new", overwrite=True)
    assert contents(tmp_path) == {"a": b"new"}


def test_a_file_that_stays_open_is_kept_and_the_cause_is_named(tmp_path):
    place = locate(fill(tmp_path, {"a": b"old"}) / "a")
    with (tmp_path / "a").open("rb"), pytest.raises(StoreError, match="another program has it open"):
        place.write(b"new", overwrite=True)
    assert contents(tmp_path) == {"a": b"old"}


def test_a_folder_is_no_file_to_read(tmp_path):
    with pytest.raises(MissingError):
        locate(tmp_path).read()


@pytest.mark.parametrize(("attributes", "expected"), [(0x400620, True), (0x80420, False)])  # online only; pinned
def test_a_file_that_onedrive_keeps_online_is_a_placeholder(attributes, expected):
    assert system.is_placeholder(SimpleNamespace(st_file_attributes=attributes)) is expected


def test_the_machines_memory_is_known():
    assert 1 << 28 < system.memory_bytes() < 1 << 46
