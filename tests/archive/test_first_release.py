"""Stores that have no catalogue, made of the first release's files."""

import os
import shutil
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import files_in, listed, restored, succeeds, verdicts
from vector_sets import SETS

import blindpress

VECTORS = next(folder for folder in SETS if folder.name == "1")
BACK_UP = "encrypt photos -k old -o store"


@pytest.fixture
def sources(command):
    """Makes `store`, and `photos` from it."""
    shutil.copy(VECTORS / "owner.key", "old")
    files = {"trip/a.bmp.bp": "bmp.bp", "trip/b.jpg.bp": "jpeg.bp", "c.png.bp": "png.bp", "again.png.bp": "png.bp"}
    fill(Path("store"), {name: (VECTORS / vector).read_bytes() for name, vector in files.items()})
    succeeds(command, "decrypt store -k old -o photos")
    found = contents(Path("photos"))
    assert set(found) == {name.removesuffix(".bp") for name in files}
    return found


def test_it_is_read_as_it_is_and_gains_a_catalogue_at_its_next_backup(command, sources):
    before = contents(Path("store"))
    assert "has no catalogue" in succeeds(command, "verify store -k old --source photos")
    assert set(listed(command, "--include trip", key="old")) == {"trip/a.bmp", "trip/b.jpg"}
    assert contents(Path("store")) == before
    fill(Path("photos"), {"new.txt": b"new"})
    assert "keeps its plain names" in succeeds(command, BACK_UP)
    assert set(files_in().items() - before.items()) == {("new.txt.bp", Path("store/new.txt.bp").read_bytes())}
    Path("store/c.png.bp").unlink()
    Path("store/trip/a.bmp.bp").write_bytes(before["trip/b.jpg.bp"])
    assert verdicts(command, key="old") == {"c.png": "missing", "trip/a.bmp": "replaced"}


def test_copied_sources_undo_no_shrink(command, sources):
    succeeds(command, "compress store/trip/b.jpg.bp --in-place --psnr 25")
    before = files_in()
    for place in Path("photos").rglob("*"):
        os.utime(place)
    succeeds(command, f"{BACK_UP} --update")
    assert files_in() == before


def test_its_restored_pictures_are_known(command, sources):
    succeeds(command, "compress store --in-place --psnr 25", "decrypt store -k old -o home")
    before = files_in()
    succeeds(command, "encrypt home -k old -o store --mirror")
    assert files_in() == before and restored(command, key="old").keys() == contents(Path("home")).keys()


def test_an_update_keeps_its_file_as_history(command, sources):
    fill(Path("photos"), {"trip/b.jpg": b""})
    succeeds(command, f"{BACK_UP} --update", "verify store -k old")
    assert restored(command, "--as-of 2020 --include b.jpg", key="old") == {"trip/b.jpg": sources["trip/b.jpg"]}


def test_its_names_can_be_hidden(command, sources):
    succeeds(command, "rekey store -k old -o hidden --hide-names")
    before = files_in("hidden")
    Path("photos/trip").rename("photos/tour")
    succeeds(command, "encrypt photos -k old -o hidden --mirror", "verify hidden -k old --source photos")
    assert files_in("hidden") == before and all(len(name) == 27 for name in before)


def test_another_key_begins_no_archive_in_it(command, sources):
    assert "opens none" in command("encrypt photos -k key -o store").err
    assert not Path("store/_catalogue").exists()


def test_of_two_copies_with_one_hidden_name_the_newer_source_s_has_it(command, key):
    for time, data in enumerate([b"old", b"new"], 1):
        os.utime(fill(Path("photos"), {"a.txt": data}) / "a.txt", (time, time))
        succeeds(command, f"encrypt photos/a.txt -k key -o {9 - time}")
        fill(Path("store"), {f"{9 - time:032}.bp": Path(str(9 - time)).read_bytes()})
    assert blindpress.decrypt_file(Path("8").read_bytes(), key) == b"old"
    back = restored(command)
    assert back.pop("a.txt") == b"new" and list(back.values()) == [b"old"]
    fill(Path("photos"), {"b.txt": b"b"})
    succeeds(command, "encrypt photos -k key -o store")
    assert not any("txt" in name for name in files_in())
