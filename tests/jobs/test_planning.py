import os
import unicodedata
from pathlib import Path

import pytest
from archives import fill

from blindpress.errors import UsageError
from blindpress.jobs import plan


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path, dict.fromkeys(["in/a/b.jpg", "in/c.xmp", "other/c.xmp", "there/x"], b"data")))


def outputs(inputs, out, **options):
    return [str(task.destination) for task in plan(inputs, out, rename=lambda name: f"{name}.bp", **options).tasks]


@pytest.mark.parametrize(
    ("inputs", "out", "expected"),
    [
        (["in/c.xmp"], "new", ["new"]),
        (["in/c.xmp"], "new/", ["new/c.xmp.bp"]),
        (["in/c.xmp"], "there", ["there/c.xmp.bp"]),
        (["in"], "new", ["new/a/b.jpg.bp", "new/c.xmp.bp"]),
        (["in/a"], "new", ["new/b.jpg.bp"]),
        (["in/", "other/."], "new", ["new/in/a/b.jpg.bp", "new/in/c.xmp.bp", "new/other/c.xmp.bp"]),
        (["in/a/b.jpg", "in/c.xmp"], "new", ["new/b.jpg.bp", "new/c.xmp.bp"]),
        (["other"], "other2", ["other2/c.xmp.bp"]),
    ],
)
def test_out_mirrors_in(inputs, out, expected):
    assert outputs(inputs, out) == expected


@pytest.mark.parametrize(
    ("inputs", "out", "cause"),
    [
        (["in/c.xmp", "other/c.xmp"], "new", "both"),
        (["in"], "in/new", "inside"),
        (["in"], "in", "inside"),
        (["."], "new", "inside"),
        (["in"], "link/new", "inside"),
        (["in/c.xmp"], "./in/c.xmp", "replace the input"),
        (["in/c.xmp"], "link/c.xmp", "replace the input"),
        (["in/c.xmp"], "there/x", "replace the input"),
        (["in"], "other/c.xmp", "must be a folder"),
        ([], "new", "no input"),
    ],
)
def test_what_could_lose_a_file_is_refused(inputs, out, cause):
    Path("link").symlink_to("in")
    with pytest.raises(UsageError, match=cause):
        outputs(inputs, out, protect=["there/x"])


def test_an_output_that_is_another_outputs_folder_is_refused():
    fill(Path("in"), {"c.xmp.bp/d": b""})
    with pytest.raises(UsageError, match="both"):
        outputs(["in"], "new")


@pytest.mark.parametrize(
    ("glob", "left"), [("*.xmp", "a/b.jpg"), ("a", "c.xmp"), ("a/", "c.xmp"), ("a/*.jpg", "c.xmp"), ("b.jpg", "c.xmp")]
)
def test_a_glob_excludes_by_name_or_by_path(glob, left):
    planned = plan(["in"], exclude=[glob])
    assert ([task.name for task in planned.tasks], planned.left_out) == ([left], [])


def test_whatever_is_left_out_is_reported(monkeypatch):
    os.mkfifo("in/pipe")
    for name, target in {"broken": "nowhere", "loop": "loop", "up": "..", "linked": "../there/x"}.items():
        Path("in", name).symlink_to(target)
    scandir = os.scandir

    def refusing(path):  # Permissions don't stop root.
        if path.rstrip("/") == "in/a":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        planned = plan(["in", "absent"], "new")
    assert [task.name for task in planned.tasks] == ["in/c.xmp", "in/linked"]
    left_out = [outcome.task.name for outcome in planned.left_out if outcome.status == "failed"]
    assert left_out == ["in/a", "in/broken", "in/loop", "in/pipe", "in/up", "absent"]


def test_odd_names_are_kept():
    names = sorted([os.fsdecode(b"caf\xe9"), "line\nbreak", "-dash", "a*?[b]", "back\\slash", "a::b", " "])
    fill(Path("odd"), dict.fromkeys(names, b""))
    assert outputs(["odd"], "new") == [f"new/{name}.bp" for name in names]


def test_outputs_that_a_link_makes_one_are_refused():
    fill(Path("twins"), {"Day/x.png": b"1", "day/x.png": b"2"})
    assert outputs(["twins"], "there") == ["there/Day/x.png.bp", "there/day/x.png.bp"]
    assert list(Path("there").iterdir()) == [Path("there/x")]
    Path("there/day").symlink_to("Day")
    with pytest.raises(UsageError, match="both"):
        outputs(["twins"], "there")


@pytest.mark.parametrize("twins", [("Day/x.png", "day/x.png"), ("a/X.PNG", "a/x.png"), ("caf\u00e9", "cafe\u0301")])
def test_outputs_that_the_disk_takes_for_one_are_refused(monkeypatch, twins):
    def fold(name):
        return unicodedata.normalize("NFC", name).lower()

    def lax_stat(path, **options):  # as on macOS
        folder, name = os.path.split(path)
        found = [
            entry for entry in Path("there").iterdir() if folder.endswith("there") and fold(entry.name) == fold(name)
        ]
        return stat(found[0] if found else path, **options)

    fill(Path("twins"), dict.fromkeys(twins, b""))
    assert len(outputs(["twins"], "there/new")) == 2
    stat = os.stat
    monkeypatch.setattr(os, "stat", lax_stat)
    with pytest.raises(UsageError, match="both"):
        outputs(["twins"], "there/new")


def test_a_glob_that_matches_nothing_is_named_and_refused_in_place(caplog):
    assert plan(["in"], "new", exclude=["*.xmp", "c.*", "in/a"], ignore=["*.tmp"]).tasks
    (said,) = caplog.messages
    assert "'in/a' matches nothing" in said and "path below the input" in said
    with pytest.raises(UsageError, match="'in/a' matches nothing"):
        plan(["in"], exclude=["*.xmp", "in/a"], in_place=True)
