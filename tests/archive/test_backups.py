"""What a backup stores, and what it knows that it need not."""

import hashlib
import os
import random
import shutil
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, picture, records_in, restored, rows, stored, succeeds, verdicts

import blindpress
from blindpress import Key
from blindpress.jobs.owner.backup import run

BACK_UP = "encrypt photos -k key -o store"
CAKE = "Anna's birthday/cake.jpg"


def test_a_store_shows_no_name_date_rating_or_hash(command, photos):
    fill(photos, {"Holiday/copy of the cake.jpg": LIBRARY[CAKE]})
    succeeds(command, BACK_UP, "encrypt photos -k key -o second")
    held = contents(Path("store"))
    everything = b"".join([*map(str.encode, held), *held.values()])
    hashes = [hashlib.sha256(data).digest()[:8] for data in LIBRARY.values()]
    secrets = [b"Anna", b"Holiday", b"bank", b".jpg", b"2019:", b"Rating", *hashes, *(h.hex().encode() for h in hashes)]
    assert not [secret for secret in secrets if secret in everything]
    assert len(files_in()) == len(LIBRARY), "a duplicate leaves no trace among the files"
    assert not files_in().keys() & files_in("second").keys(), "no name follows from a content and a key alone"


def test_files_are_not_written_in_the_order_of_their_paths(command):
    fill(Path("photos"), {f"{n:02}": b"%d" % n for n in range(30)})
    succeeds(command, f"{BACK_UP} --threads 1")
    added = [row["added"] for row in listed(command).values()]
    assert added != sorted(added)


def test_a_run_with_nothing_new_changes_nothing_and_reads_no_source(command, store, monkeypatch):
    before = contents(store)
    monkeypatch.setattr("blindpress.jobs.owner.backup.examination.hash_source", None)
    assert "6 skipped" in succeeds(command, BACK_UP, f"{BACK_UP} --mirror")
    assert contents(store) == before


@pytest.mark.parametrize("option", ["", "--update", "--mirror"])
def test_a_rename_a_duplicate_and_a_changed_time_upload_nothing_and_undo_no_shrink(command, store, photos, option):
    succeeds(command, "compress store --in-place --psnr 28")
    before = files_in()
    (photos / "Holiday").rename(photos / "Spain")
    shutil.copy(photos / CAKE, photos / "best.jpg")
    os.utime(photos / "Screenshot bank.png", (10**9, 10**9))
    assert "--unshrink" in succeeds(command, f"{BACK_UP} {option}")
    assert files_in() == before
    now = listed(command)
    assert set(now) == set(contents(photos)) | (set() if option == "--mirror" else set(LIBRARY))
    assert now["best.jpg"]["stored"] == now[CAKE]["stored"]
    restored(command)
    assert Path("back/Screenshot bank.png").stat().st_mtime == 10**9


def test_unshrink_stores_a_source_whole_again_for_every_path_that_shares_it(command, store, photos):
    shutil.copy(photos / CAKE, photos / "best.jpg")
    succeeds(command, BACK_UP, "compress store --in-place --psnr 28")
    (photos / "best.jpg").unlink()
    succeeds(command, f"{BACK_UP} --unshrink", "verify store -k key --require whole")
    assert restored(command)["best.jpg"] == LIBRARY[CAKE]
    assert "deleted 0 files" in succeeds(command, "prune store -k key --older-than 1y")
    assert "deleted 4 files" in succeeds(command, "prune store -k key --older-than 0")


def test_a_run_that_loses_nothing_does_not_take_the_shrunk_file_of_one_beside_it(command, photos, before_write):
    before_write(".bp", 1, lambda: succeeds(command, f"{BACK_UP} --quality 50"))
    succeeds(command, f"{BACK_UP} --threads 1", "verify store -k key --require whole")


def test_an_update_with_an_emptied_source_keeps_the_photograph(command, store, photos):
    (photos / CAKE).write_bytes(b"")
    assert command(BACK_UP).status == 1
    assert "now empty" in succeeds(command, f"{BACK_UP} --update")
    first, second = rows(command("ls store -k key --history --json --include cake.jpg"))
    assert (first["ended"], second["ended"]) == (second["added"], None)
    assert restored(command, f"--as-of {first['added']} --include cake.jpg") == {CAKE: LIBRARY[CAKE]}
    assert restored(command)[CAKE] == b""


def test_a_source_that_goes_back_to_an_earlier_content_uploads_nothing(command, store, photos):
    fill(photos, {CAKE: b"spoilt"})
    succeeds(command, f"{BACK_UP} --update")
    before = files_in()
    fill(photos, {CAKE: LIBRARY[CAKE]})
    succeeds(command, f"{BACK_UP} --update")
    assert (files_in(), restored(command)[CAKE]) == (before, LIBRARY[CAKE])


@pytest.mark.parametrize("naming", ["", "--plain-names"])
def test_a_missing_file_is_stored_again_and_never_shared(command, photos, naming):
    succeeds(command, f"{BACK_UP} {naming}")
    stored(command, CAKE).unlink()
    shutil.copy(photos / CAKE, photos / "best.jpg")
    succeeds(command, BACK_UP, "verify store -k key --source photos")


def test_a_backup_says_that_a_file_is_missing_whose_source_has_gone(command, store, photos):
    stored(command, CAKE).write_bytes(b"")
    (photos / CAKE).unlink()
    assert "lacks 1 file" in succeeds(command, BACK_UP)


@pytest.mark.parametrize("naming", ["", "--plain-names"])
def test_force_replaces_a_copy_that_was_cut_short_and_not_one_that_was_shrunk(command, photos, naming):
    succeeds(command, f"{BACK_UP} {naming}", "compress store --in-place --psnr 28")
    cut, beach = stored(command, CAKE), stored(command, "Holiday/beach.jpg")
    cut.write_bytes(cut.read_bytes()[:-9])
    shrunk = beach.read_bytes()
    succeeds(command, f"{BACK_UP} --force", "verify store -k key")
    assert (restored(command)[CAKE], stored(command, "Holiday/beach.jpg").read_bytes()) == (LIBRARY[CAKE], shrunk)


@pytest.mark.parametrize("option", ["--floor 40", "--keep-bytes", "-r {friend}"])
def test_a_path_shares_no_file_that_is_weaker_than_its_run_asks_for(command, store, friend, option):
    fill(Path("more"), {"again.png": picture(160, format="png")})
    succeeds(command, f"encrypt more -k key -o store {option.format(friend=friend)}")
    assert stored(command, "again.png") != stored(command, "Screenshot bank.png")


def test_a_rerun_for_another_recipient_keeps_no_copy_that_only_the_first_can_read(command, photos, friend):
    other = Key.generate().recipient
    succeeds(command, f"{BACK_UP} -r {other}", BACK_UP, f"{BACK_UP} -r {other}")
    result = command(f"{BACK_UP} -r {friend}")
    assert (result.status, result.err.count("sealed for other recipients")) == (1, len(LIBRARY))
    succeeds(command, f"rekey store --in-place -k key -r {friend}", f"{BACK_UP} -r {friend}")
    assert restored(command, key="friend")[CAKE] == LIBRARY[CAKE]


def test_a_recipient_of_one_run_learns_no_name_from_another(command, store, friend, monkeypatch):
    monkeypatch.setattr("blindpress.archive.catalogue.RECORDS_PER_SNAPSHOT", 2)
    for number in range(3):
        fill(Path("album"), {f"ours {number}": b"%d" % number})
        succeeds(command, f"encrypt album -k key -o store -r {friend}")
    succeeds(command, f"encrypt album -k key -o store -r {friend} --mirror --force")
    assert set(listed(command, "--history", key="friend")) == {"ours 0", "ours 1", "ours 2"}
    assert not verdicts(command, key="friend")
    assert "can only read" in command("encrypt album -k friend -o store").err


def test_a_store_keeps_the_naming_that_it_was_begun_with(command, store, photos):
    assert command(f"{BACK_UP} --plain-names").status == 2
    succeeds(command, "encrypt photos -k key -o plain --plain-names")
    fill(photos, {"new.txt": b"new"})
    assert "rekey" in command("encrypt photos -k key -o plain --hide-names").err
    succeeds(command, "encrypt photos -k key -o plain")
    assert set(files_in("plain")) == {f"{name}.bp" for name in contents(photos)}


def test_with_plain_names_the_newest_version_has_the_name_and_the_history_is_kept(command, photos, key):
    succeeds(command, f"{BACK_UP} --plain-names")
    then = listed(command)["Holiday/film.mp4"]["added"]
    for data in (b"second", b"third"):
        fill(photos, {"Holiday/film.mp4": data})
        succeeds(command, f"{BACK_UP} --update", "verify store -k key")
        assert blindpress.decrypt_file(Path("store/Holiday/film.mp4.bp").read_bytes(), key) == data
    assert restored(command, f"--as-of {then} --include '*.mp4'") == {"Holiday/film.mp4": LIBRARY["Holiday/film.mp4"]}
    assert set(restored(command, store="store/Holiday")) == {"beach.jpg", "beach.jpg.xmp", "film.mp4"}
    succeeds(command, "verify store/Holiday -k key", "prune store -k key --older-than 0", "verify store -k key")
    assert len(files_in()) == len(LIBRARY)


def test_a_killed_run_is_adopted_and_not_uploaded_again(command, photos, before_write):
    before_write(".bprecord", 2)
    with pytest.raises(before_write.Killed):
        command(BACK_UP)
    before = files_in()
    assert set(verdicts(command).values()) == {"unrecorded"}
    assert set(listed(command)) == set(restored(command)) == set(LIBRARY) and not listed(command, "--quick")
    (photos / CAKE).unlink()
    succeeds(command, BACK_UP, "verify store -k key")
    assert files_in() == before and listed(command, "--quick")[CAKE]["rating"] == 5


def test_two_first_runs_at_once_begin_one_archive_and_store_each_file_once(command, photos, before_write):
    for store, ending, nth in [("one", ".bprecord", 1), ("two", ".bp", 3)]:
        line = f"encrypt photos -k key -o {store} --threads 1"
        before_write(ending, nth, lambda line=line: succeeds(command, line))
        succeeds(command, line, f"verify {store} -k key --source photos")
        assert len(files_in(store)) == len(LIBRARY) and set(listed(command, store=store)) == set(LIBRARY)


def test_two_edits_at_once_are_both_kept_and_reported(command, store, photos, before_write):
    fill(shutil.copytree(photos, Path("laptop")), {"Holiday/film.mp4": b"theirs"})
    fill(photos, {"Holiday/film.mp4": b"ours"})
    before_write(".bp", 1, lambda: succeeds(command, "encrypt laptop -k key -o store --update"))
    assert "two machines wrote this path at once" in succeeds(command, f"{BACK_UP} --update", "verify store -k key")
    films = {name: data for name, data in restored(command).items() if name.endswith(".mp4")}
    assert sorted(films.values()) == [b"ours", b"theirs"] and "Holiday/film.mp4" in films
    succeeds(command, f"{BACK_UP} --mirror", "encrypt laptop -k key -o store --mirror")
    assert {name: data for name, data in restored(command).items() if name.endswith(".mp4")} == films
    succeeds(command, "rm store -k key --include '*.conflict-*'")
    assert [data for name, data in restored(command).items() if name.endswith(".mp4")] == [films["Holiday/film.mp4"]]


def test_an_edit_beats_a_removal(command, store, photos, before_write):
    fill(shutil.copytree(photos, Path("laptop")), {"Holiday/film.mp4": b"edited"})
    (photos / "Holiday/film.mp4").unlink()
    before_write(".bprecord", 1, lambda: succeeds(command, "encrypt laptop -k key -o store --update"))
    succeeds(command, f"{BACK_UP} --mirror")
    assert restored(command)["Holiday/film.mp4"] == b"edited"


def test_a_long_run_records_each_batch_and_a_reader_needs_only_the_last_snapshot(command, monkeypatch):
    monkeypatch.setattr(run, "BATCH_FILES", 2)
    monkeypatch.setattr("blindpress.archive.catalogue.RECORDS_PER_SNAPSHOT", 4)
    fill(Path("photos"), files := {f"{n}": random.Random(n).randbytes(9) for n in range(20)})
    succeeds(command, BACK_UP)
    assert len(records_in()) > 10
    for record in records_in()[1:6]:
        record.write_bytes(b"spoilt")
    assert restored(command) == files
    assert len(verdicts(command)) == 5


def test_archives_in_one_folder_are_read_together(command, photos):
    succeeds(command, "encrypt photos/Holiday -k key -o all/trips/2022", "encrypt photos -k key -o all/home")
    assert set(restored(command, store="all")) == {f"home/{name}" for name in LIBRARY} | {
        name.replace("Holiday", "trips/2022") for name in LIBRARY if "Holiday" in name
    }
    stored(command, CAKE, "all/home").unlink()
    assert verdicts(command, store="all") == {f"home/{CAKE}": "missing"}


def test_a_machine_that_can_remember_nothing_still_backs_up(command, photos, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(Path("key").absolute()))
    assert succeeds(command, BACK_UP).count("won't remember") == 1
    assert restored(command)[CAKE] == LIBRARY[CAKE]


def test_another_key_adds_nothing(command, store, friend):
    before = contents(store)
    for line in ["encrypt photos -o store", "ls store", "prune store --older-than 0", "accept store"]:
        result = command(f"{line} -k friend")
        assert result.status == 1 and "doesn't open the catalogue" in result.err
    assert contents(store) == before
