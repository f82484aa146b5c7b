"""Several machines, stale copies, and disks that come and go. None of these may end what another stored."""

import os
import shutil
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, picture, restored, rows, succeeds

MIRROR = "encrypt photos -k key -o store --mirror"
UPDATE = "encrypt photos -k key -o store --update"
PRUNE = "prune store -k key --older-than 0"
CAKE, FILM = "Anna's birthday/cake.jpg", "Holiday/film.mp4"
either_naming = pytest.mark.parametrize("naming", ["", "--plain-names"])


def forget_journals():
    for path in Path(os.environ["XDG_STATE_HOME"], "blindpress").glob("*.journal"):
        path.unlink()


@either_naming
@pytest.mark.parametrize("has_backed_up", [True, False])
@pytest.mark.parametrize("option", ["--update", "--mirror", "--force"])
def test_a_stale_copy_never_becomes_current(command, photos, machine, naming, has_backed_up, option):
    laptop = f"encrypt {shutil.copytree(photos, 'laptop')} -k key -o store {option}"
    machine("desk")
    succeeds(command, f"{UPDATE} {naming}")
    if has_backed_up:
        machine("laptop")
        succeeds(command, laptop)
    machine("desk")
    fill(photos, {FILM: b"the new cut"})
    succeeds(command, UPDATE, PRUNE)
    machine("laptop")
    said = succeeds(command, laptop)
    succeeds(command, PRUNE)
    assert restored(command)[FILM] == b"the new cut" and "stale" in said and FILM in said


@either_naming
def test_a_mirror_ends_only_what_its_own_machine_has_seen(command, photos, machine, naming):
    succeeds(command, f"{MIRROR} {naming}")
    machine("laptop")
    fill(Path("laptop"), {"theirs.txt": b"theirs"})
    succeeds(command, "encrypt laptop -k key -o store --mirror --force")
    machine("desk")
    succeeds(command, MIRROR, MIRROR, PRUNE)
    assert set(listed(command)) == {*LIBRARY, "theirs.txt"}


@either_naming
def test_two_contents_that_never_met_both_stay(command, photos, machine, naming):
    succeeds(command, f"{UPDATE} {naming}")
    machine("laptop")
    fill(Path("laptop"), {FILM: b"another film"})
    assert "both stay" in succeeds(command, "encrypt laptop -k key -o store --mirror")
    succeeds(command, PRUNE)
    assert {LIBRARY[FILM], b"another film"} <= set(restored(command).values())


def test_each_input_has_its_own_half(command, photos):
    fill(Path("usb"), {"a": b"a", "b": b"b"})
    line = "encrypt photos usb -k key -o store --mirror"
    succeeds(command, line)
    shutil.rmtree("usb")
    Path("usb").mkdir()
    (photos / FILM).unlink()
    result = command(line)
    assert result.status == 1 and "usb: --mirror would take 2 of 2" in result.err
    assert f"photos/{FILM}: left the listing" in result.err
    assert {"usb/a", "usb/b"} < set(listed(command)) and f"photos/{FILM}" not in listed(command)


def test_a_disk_that_was_mounted_inside_an_input_is_not_taken_for_deleted(command, photos, monkeypatch):
    fill(photos, {"usb/a": b"a"})
    with monkeypatch.context() as patch:
        patch.setattr("os.path.ismount", lambda path: path.endswith("usb"))
        succeeds(command, MIRROR)
    (photos / "usb/a").unlink()
    result = command(MIRROR)
    assert result.status == 1 and "mounted" in result.err and "usb/a" in listed(command)


@pytest.mark.parametrize("keyed", [True, False])
def test_a_store_that_is_not_mounted_is_not_begun_again(command, photos, key, keyed):
    line = "encrypt photos -o disk " + ("-k key" if keyed else f"-r {key.recipient}")
    succeeds(command, line)
    Path("disk").rename("unmounted")
    Path("disk").mkdir()
    result = command(line)
    assert result.status == 1 and "--new" in result.err and not contents(Path("disk"))
    succeeds(command, f"{line} --new", line)
    assert restored(command, store="disk").keys() == LIBRARY.keys()


def test_losing_the_journal_removes_nothing_and_is_said_once(command, store, photos):
    before = contents(store)
    forget_journals()
    (photos / FILM).unlink()
    assert "no journal" in succeeds(command, f"{MIRROR} --force")
    assert "no journal" not in succeeds(command, f"{MIRROR} --force")
    assert contents(store) == before


def test_a_damaged_journal_is_a_lost_one(command, store, photos):
    (journal,) = Path(os.environ["XDG_STATE_HOME"], "blindpress").glob(f"{store_hash(store)}*.journal")
    journal.write_bytes(journal.read_bytes()[:-1])
    (photos / FILM).unlink()
    assert "no journal" in succeeds(command, MIRROR) and FILM in listed(command)


def store_hash(store):
    from blindpress.archive.memory import state_file
    from blindpress.batch import locate

    return state_file(locate(store), "x").stem


def test_no_journal_holds_a_name_or_a_content_s_hash_in_the_clear(command, photos, machine, key):
    machine("one")
    succeeds(command, MIRROR, f"encrypt photos -r {key.recipient} -o sent", "decrypt store -k key -o back")
    state = b"".join(contents(Path(os.environ["XDG_STATE_HOME"])).values())
    assert len(state) > 1000 and not [word for word in (b"Anna", b"film", b"photos") if word in state]


def test_a_file_that_icloud_has_evicted_is_not_deleted(command, store, photos):
    (photos / CAKE).unlink()
    fill(photos, {"Anna's birthday/.cake.jpg.icloud": b"bplist00"})
    assert "iCloud" in succeeds(command, MIRROR)
    succeeds(command, PRUNE)
    assert restored(command)[CAKE] == LIBRARY[CAKE] and set(listed(command)) == set(LIBRARY)
    fill(photos, {".never stored.jpg.icloud": b"bplist00"})
    assert command(MIRROR).status == 1


def test_a_placeholder_is_neither_fetched_again_nor_deleted(command, store, photos, monkeypatch):
    (photos / FILM).chmod(0o600)  # which, like an eviction, changes the file's fingerprint
    monkeypatch.setattr("blindpress.system.is_placeholder", lambda found: True)
    monkeypatch.setattr("blindpress.jobs.owner.backup.examination.hash_source", None)
    assert "6 skipped" in succeeds(command, MIRROR)


@pytest.mark.parametrize("keyed", [True, False])
def test_a_camera_that_uses_a_name_again_ends_no_picture(command, key, keyed):
    line = "encrypt card -o store --update " + ("-k key" if keyed else f"-r {key.recipient}")
    pictures = [picture(0, "2019:01:01 10:00:00"), picture(300, "2024:06:06 18:00:00")]
    for data in pictures:
        fill(Path("card"), {"IMG_1.jpg": data})
        succeeds(command, line, "accept store -k key")
    succeeds(command, PRUNE)
    back = restored(command)
    assert back["IMG_1.jpg"] == pictures[1] and sorted(back.values()) == sorted(pictures)


@pytest.mark.parametrize("edit", [picture(0, "2020:02:02 10:00:00"), picture(300, "2019:01:01 10:00:00")])
def test_a_corrected_date_or_a_crop_is_the_next_version(command, edit):
    for data in (picture(0, "2019:01:01 10:00:00"), edit):
        fill(Path("photos"), {"a.jpg": data})
        succeeds(command, UPDATE)
    assert restored(command) == {"a.jpg": edit}


def test_each_version_from_a_sender_is_in_some_listing(command, key):
    for data in (b"first", b"second"):
        fill(Path("card"), {"a": data})
        succeeds(command, f"encrypt card -r {key.recipient} -o store --update")
    succeeds(command, "accept store -k key")
    since = command("ls store -k key --history").out.split()[0]
    assert restored(command, f"--as-of {since}") == {"a": b"first"}
    assert restored(command) == {"a": b"second"}


def test_what_was_removed_stays_out_though_its_source_is_here(command, store, photos):
    before = contents(store)
    assert command("rm store -k key --include film.mp4 --dry-run").out == f"{FILM}\n" and contents(store) == before
    assert command("rm store -k key").status == command("rm store -k key --include nothing").status == 2
    succeeds(command, "rm store -k key --include film.mp4")
    assert FILM in listed(command, "--history")
    succeeds(command, MIRROR, PRUNE, UPDATE, "verify store -k key")
    assert set(listed(command)) == set(LIBRARY) - {FILM} and len(files_in()) == len(LIBRARY) - 1


def test_a_file_that_comes_back_from_the_bin_is_listed_again(command, store, photos):
    (photos / FILM).unlink()
    succeeds(command, MIRROR)
    fill(photos, {FILM: LIBRARY[FILM]})
    succeeds(command, MIRROR, PRUNE)
    assert restored(command)[FILM] == LIBRARY[FILM]


def test_a_rename_to_a_name_that_it_had_elsewhere_loses_nothing(command, store, photos, machine):
    (photos / FILM).rename(photos / "film.mp4")
    succeeds(command, MIRROR)
    machine("laptop")
    succeeds(command, "decrypt store -k key -o laptop")
    Path("laptop/film.mp4").rename(f"laptop/{FILM}")
    succeeds(command, "encrypt laptop -k key -o store --mirror", PRUNE)
    assert set(restored(command)) == set(LIBRARY)


@pytest.mark.parametrize("change", [b"spoilt", None])
def test_going_back_is_a_change(command, store, photos, machine, change):
    then = max(row["added"] for row in listed(command).values())
    fill(photos, {FILM: change, "later": b"later"}) if change else (photos / FILM).unlink()
    succeeds(command, MIRROR)
    machine("new")
    succeeds(command, f"decrypt store -k key -o home --as-of {then}", "encrypt home -k key -o store --mirror", PRUNE)
    assert restored(command)[FILM] == LIBRARY[FILM] and ("later" in listed(command)) == bool(change)


def test_a_restored_conflict_is_settled_by_keeping_one_of_the_two(command, store, machine):
    machine("laptop")
    fill(Path("laptop"), {FILM: b"another film"})
    succeeds(command, "encrypt laptop -k key -o store", "decrypt store -k key -o home")
    (earlier,) = Path("home/Holiday").glob("film.conflict-*")
    before = files_in()
    succeeds(command, "encrypt home -k key -o store --mirror")
    assert restored(command) == contents(Path("home"))
    earlier.replace(f"home/{FILM}")
    succeeds(command, "encrypt home -k key -o store --mirror")
    assert restored(command) == contents(Path("home")) and files_in() == before


def test_a_dry_run_names_what_would_change_and_writes_nothing(command, store, photos, machine):
    fill(photos, {FILM: b"the new cut", "new": b"new"})
    (photos / CAKE).unlink()
    before = contents(store)
    lines = command(f"{MIRROR} --dry-run").out.splitlines()
    assert [line.split(None, 1) for line in lines] == [["end", CAKE], ["change", FILM], ["add", "new"]]
    assert contents(store) == before
    done = {row["name"]: row["action"] for row in rows(command(f"{MIRROR} --json")) if row["status"] == "done"}
    assert done == {CAKE: "end", FILM: "replace", "new": "add"}
    assert succeeds(command, "encrypt photos -k key -o other --dry-run") and not Path("other").exists()
