"""--mirror, --as-of and prune."""

import os
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, restored, stored, succeeds

MIRROR, PRUNE = "encrypt photos -k key -o store --mirror", "prune store -k key --older-than"
CAKE, FILM = "Anna's birthday/cake.jpg", "Holiday/film.mp4"
DAY = 86400 * 10**9


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on by some days."""

    def move(days):
        monkeypatch.setattr(time, "time_ns", lambda before=time.time_ns: before() + int(days * DAY))

    return move


def test_only_a_mirror_takes_a_path_out_and_an_earlier_listing_keeps_it(command, store, photos):
    then = datetime.now(UTC).isoformat()
    (photos / FILM).unlink()
    succeeds(command, "encrypt photos -k key -o store --update")
    assert FILM in listed(command)
    assert "1 path left the listing" in succeeds(command, MIRROR)
    assert FILM not in restored(command) and restored(command, f"--as-of {then}")[FILM] == LIBRARY[FILM]
    assert not listed(command, "--as-of 2001")


def test_a_mirror_spares_what_was_excluded_unreadable_or_not_among_its_inputs(command, photos, monkeypatch):
    fill(Path("papers"), {"a": b"a", "b": b"b", "c": b"c"})
    fill(Path("third"), {"d": b"d"})
    succeeds(command, "encrypt photos papers third -k key -o store")
    before, scandir = set(listed(command)), os.scandir
    (photos / FILM).unlink()
    Path("papers/a").unlink()
    Path("papers/b").unlink()
    Path("papers/b").symlink_to("an unmounted disk")

    def refusing(path):  # Permissions don't stop root.
        if "birthday" in str(path):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert command("encrypt photos papers -k key -o store --mirror --exclude 'Holiday/*.mp4'").status == 1
    assert before - set(listed(command)) == {"papers/a"}
    shutil.rmtree("papers")
    assert command("encrypt third papers -k key -o store --mirror --force").status == 1
    assert before - set(listed(command)) == {"papers/a"}


def test_losing_over_half_of_the_contents_needs_force_and_a_rename_loses_none(command, store, photos):
    before = files_in()
    Path("new").mkdir()
    photos.rename("new/2024")
    Path("new").rename(photos)
    succeeds(command, MIRROR)
    assert set(listed(command)) == {f"2024/{name}" for name in LIBRARY}
    shutil.rmtree(photos / "2024/Holiday")
    (photos / "2024" / CAKE).unlink()
    result = command(MIRROR)
    assert result.status == 1 and "4 of 6" in result.err and len(listed(command)) == 6
    succeeds(command, f"{MIRROR} --force")
    assert len(listed(command)) == 2 and files_in() == before


def test_prune_deletes_only_what_no_listing_within_the_age_needs(command, store, photos, later):
    then = datetime.now().isoformat()
    film, cake = stored(command, FILM), stored(command, CAKE)
    (photos / FILM).unlink()
    succeeds(command, MIRROR)
    later(20)
    fill(photos, {CAKE: b"edited"})
    succeeds(command, MIRROR)
    later(20)
    before = contents(store)
    assert FILM in command(f"{PRUNE} 30d --dry-run").out and contents(store) == before
    succeeds(command, f"{PRUNE} 41d")
    assert contents(store) == before
    succeeds(command, f"{PRUNE} 30d", "verify store -k key --source photos")
    assert (film.exists(), cake.exists()) == (False, True)
    assert set(listed(command, f"--as-of {then}")) == set(restored(command, f"--as-of {then}", status=1))
    assert set(LIBRARY) - set(contents(Path("back"))) == {FILM}


@pytest.fixture
def comes_back(command, store, photos):
    """The film has left the listing, and is among the sources again under another name."""
    (photos / FILM).unlink()
    succeeds(command, MIRROR)
    fill(photos, {"found.mp4": LIBRARY[FILM]})


@pytest.mark.parametrize("step", [1, 2])
def test_a_prune_at_any_step_of_a_run_that_reuses_a_file_loses_nothing(command, comes_back, before_write, step):
    before_write(".bprecord", step, lambda: succeeds(command, f"{PRUNE} 0"))
    succeeds(command, MIRROR, "verify store -k key --source photos")
    assert not before_write.pending


@pytest.mark.parametrize("step", [(".bprecord", 1), (".bprecord", 2), (".bp", 1)])
def test_a_run_that_reuses_a_file_at_any_step_of_a_prune_loses_nothing(command, comes_back, before_write, step):
    before_write(*step, lambda: succeeds(command, MIRROR))
    succeeds(command, f"{PRUNE} 0", "verify store -k key --source photos")
    assert not before_write.pending


def test_a_file_that_is_in_no_record_gets_a_day(command, store, photos, before_write, later):
    """While one run waits to record its file, another adopts it, takes it out again, and prunes."""
    shutil.copytree(photos, "laptop")
    fill(photos, {"new": b"new"})
    other = ["encrypt laptop -k key -o store --mirror", "rm store -k key --include new", f"{PRUNE} 0"]
    before_write(".bprecord", 1, lambda: succeeds(command, *other))
    succeeds(command, MIRROR, f"{PRUNE} 0")
    assert len(files_in()) == len(LIBRARY) + 1
    later(1.1)
    succeeds(command, f"{PRUNE} 0", "verify store -k key")
    assert len(files_in()) == len(LIBRARY)


@pytest.mark.parametrize("age", ["30", "1m", "-1d", "soon"])
def test_an_age_needs_a_unit_that_has_one_meaning(command, store, age):
    assert command(f"{PRUNE}={age}").status == 2
