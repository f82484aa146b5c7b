"""A `prune` that trusts nothing, and a backup that mends what `verify` found."""

import shutil
from datetime import datetime
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, flip, listed, qualities, records_in, restored, stored, succeeds, verdicts

from blindpress import Key

BACK_UP = "encrypt photos -k key -o store"
PRUNE = "prune store -k key --older-than"
CAKE, FILM = "Anna's birthday/cake.jpg", "Holiday/film.mp4"
either_naming = pytest.mark.parametrize("naming", ["", "--plain-names"])
DAMAGE = {
    "flipped": flip,
    "flipped in its first layer": lambda path: flip(path, 150),
    "flipped in its header": lambda path: flip(path, 20),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-900]),
    "deleted": Path.unlink,
}


@either_naming
@pytest.mark.parametrize("age", ["10y", "0"])
def test_an_older_copy_outlives_the_loss_of_the_one_that_replaced_it(command, photos, naming, age):
    succeeds(command, f"{BACK_UP} {naming}", f"{BACK_UP} --force")
    stored(command, CAKE).unlink()
    assert command(f"{PRUNE} {age}").status == (age == "0")
    assert restored(command, "--salvage")[CAKE] == restored(command)[CAKE] == LIBRARY[CAKE]


def test_originals_stay_in_the_history_after_they_are_stored_again_shrunk(command, store):
    then = max(row["added"] for row in listed(command).values())
    succeeds(command, f"{BACK_UP} --force --quality 40", f"{PRUNE} 1d")
    assert qualities(command)[CAKE] < 100
    assert restored(command, f"--as-of {then}")[CAKE] == LIBRARY[CAKE]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_version_is_spared_while_its_successor_is_unsound(command, store, photos, damage):
    old = stored(command, FILM)
    fill(photos, {FILM: bytes(range(255, 0, -1)) * 9 + LIBRARY[CAKE]})
    succeeds(command, f"{BACK_UP} --update")
    DAMAGE[damage](stored(command, FILM))
    result = command(f"{PRUNE} 0")
    assert result.status == 1 and "spared" in result.err and old.exists()
    succeeds(command, BACK_UP, "verify store -k key --source photos")
    assert FILM in succeeds(command, f"{PRUNE} 0") and not old.exists()


@pytest.mark.parametrize("which", [-1, -2, -3])
def test_a_file_that_a_lost_record_leaves_with_no_path_comes_back(command, store, photos, machine, which):
    (photos / CAKE).rename(photos / "moved.jpg")
    succeeds(command, f"{BACK_UP} --mirror")
    flip(records_in()[which])
    machine("new")
    assert LIBRARY[CAKE] in restored(command, "--salvage", status=1).values()
    assert command(f"{PRUNE} 0").status == 1
    said = succeeds(command, "accept store -k key")
    succeeds(command, "verify store -k key", f"{PRUNE} 0")
    back = restored(command)
    assert LIBRARY[CAKE] in back.values() and ("moved.jpg" in back or CAKE in said)


@either_naming
@pytest.mark.parametrize("damage", DAMAGE)
def test_the_next_backup_mends_what_verify_found_and_nothing_else(command, photos, naming, damage):
    shutil.copy(photos / CAKE, photos / "best.jpg")
    succeeds(command, f"{BACK_UP} {naming}")
    DAMAGE[damage](stored(command, CAKE))
    result = command("verify store -k key")
    assert result.status == 1 and "doesn't open" not in result.err and "run encrypt" in result.err
    before = files_in()
    said = succeeds(command, BACK_UP)
    assert "made smaller" not in said and len(set(files_in().values()) - set(before.values())) == 1
    succeeds(command, "verify store -k key --source photos")
    assert set(listed(command)) == set(contents(photos))
    assert stored(command, CAKE) == Path("store", f"{CAKE}.bp") or not naming
    succeeds(command, f"{PRUNE} 0", "verify store -k key")


def test_a_cut_file_is_mended_without_a_verify(command, store):
    DAMAGE["cut"](stored(command, CAKE))
    assert "stored again" in succeeds(command, BACK_UP)
    succeeds(command, "verify store -k key --source photos")


def test_a_file_that_was_put_right_is_not_stored_again(command, store):
    flip(stored(command, CAKE))
    assert verdicts(command) == {CAKE: "damaged"}
    flip(stored(command, CAKE))
    before = contents(store)
    succeeds(command, BACK_UP)
    assert contents(store) == before


def test_damage_with_no_source_can_be_accepted_and_still_salvaged(command, store):
    flip(stored(command, CAKE))
    assert f"the damage to {CAKE}" in succeeds(command, "accept store -k key --force")
    assert not verdicts(command) and CAKE in restored(command, "--salvage")


@pytest.mark.parametrize("fate", ["shrunk", "damaged"])
def test_a_restore_that_is_better_than_its_copy_is_stored(command, photos, machine, fate):
    succeeds(command, f"{BACK_UP} --floor none", "compress store --in-place --quality 85")
    succeeds(command, "decrypt store -k key -o restored")
    machine("another")
    good = contents(shutil.copytree("restored", Path("home")))[CAKE]
    assert good != LIBRARY[CAKE]
    if fate == "shrunk":
        succeeds(command, "compress store --in-place --quality 14")
    else:
        flip(stored(command, CAKE))
    assert CAKE in verdicts(command, "--source home")
    succeeds(command, "encrypt home -k key -o store --unshrink", "verify store -k key --source home")
    assert restored(command)[CAKE] == good


def test_the_old_key_begins_no_rival_catalogue_after_a_rekey_that_met_damage(command, store):
    Key.generate().save("new")
    flip(stored(command, CAKE))
    assert command("rekey store --in-place -k key --new-key new").status == 1
    before = contents(store)
    assert "accept" not in command("ls store -k key").err
    assert command("accept store -k key").status == command("accept store -k key --force").status == 1
    assert contents(store) == before
    assert verdicts(command, key="new") == {CAKE: "damaged"}
    succeeds(command, "encrypt photos -k new -o store", "verify store -k new --source photos")


@pytest.mark.parametrize("at", range(4, 24))
def test_damage_to_any_byte_of_a_header_is_found_and_mended(command, at):
    fill(Path("one"), {"a.jpg": LIBRARY["Holiday/beach.jpg"]})
    succeeds(command, "encrypt one -k key -o store")
    path = stored(command, "a.jpg")
    data = bytearray(path.read_bytes())
    data[at] ^= 0x74
    path.write_bytes(data)
    assert verdicts(command)["a.jpg"] in ("damaged", "replaced", "resealed")
    succeeds(command, "encrypt one -k key -o store")
    assert restored(command) == contents(Path("one"))


def test_the_next_backup_mends_what_a_restore_found(command, store):
    flip(stored(command, CAKE))
    restored(command, status=1)
    succeeds(command, BACK_UP)
    assert restored(command)[CAKE] == LIBRARY[CAKE]


def test_a_mended_file_is_pruned_at_any_age_and_its_times_still_restore(command, store):
    damaged = stored(command, CAKE)
    before = datetime.now().isoformat()
    flip(damaged)
    assert verdicts(command)
    succeeds(command, BACK_UP, f"{PRUNE} 10y")
    assert not damaged.exists()
    assert restored(command)[CAKE] == restored(command, f"--as-of {before}")[CAKE] == LIBRARY[CAKE]


@pytest.mark.parametrize(("path", "kept"), [(CAKE, 0), (CAKE, 2000), (FILM, 0)])
def test_a_copy_outlives_a_source_that_was_emptied_or_cut_short(command, store, photos, path, kept):
    sound = stored(command, path)
    fill(photos, {path: LIBRARY[path][:kept]})
    succeeds(command, f"{BACK_UP} --mirror")
    result = command(f"{PRUNE} 0")
    assert result.status == 1 and "is empty or no readable picture" in result.err and sound.exists()
    succeeds(command, f"{PRUNE} 0 --force")
    assert not sound.exists()


def test_a_stale_copy_is_stored_once_it_is_renamed_as_the_notice_says(command, store, photos):
    succeeds(command, "rm store -k key --include cake.jpg", f"{PRUNE} 0")
    assert "rename it" in succeeds(command, BACK_UP) and CAKE not in listed(command)
    (photos / CAKE).rename(photos / "kept.jpg")
    succeeds(command, BACK_UP)
    assert restored(command)["kept.jpg"] == LIBRARY[CAKE]
