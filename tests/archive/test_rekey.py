"""`rekey` on an archive."""

import contextlib
import shutil
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, records_in, restored, stored, succeeds, verdicts

import blindpress
from blindpress import Key, sparse
from blindpress.archive import records
from blindpress.archive.identity import Identity
from blindpress.owner.opening import read_preamble

CAKE, FILM = "Anna's birthday/cake.jpg", "Holiday/film.mp4"


@pytest.fixture(params=["", "--plain-names"])
def then(request, command, photos, friend):
    """Makes a store whose film was then edited. Gives the time before that."""
    succeeds(command, f"encrypt photos -k key -o store {request.param}")
    time = max(row["added"] for row in listed(command).values())
    fill(photos, {FILM: b"the new cut"})
    succeeds(command, "encrypt photos -k key -o store --update")
    return time


def opens(place, key):
    with place.open("rb") as file, contextlib.suppress(blindpress.WrongKeyError):
        return read_preamble(file, key)


def all_in(store):
    return [path for path in Path(store).rglob("*") if path.is_file()]


@pytest.mark.parametrize("step", [(".bp", 3), (".bprecord", 1), (".bprecord", 3)])
@pytest.mark.parametrize("change", ["--new-key friend", "--drop-key -r {friend}"])
def test_a_change_of_key_can_be_resumed_and_covers_the_history(command, then, key, friend, before_write, step, change):
    line = f"rekey store --in-place -k key --threads 1 {change.format(friend=friend)}"
    before_write(*step)
    with pytest.raises(before_write.Killed):
        command(line)
    succeeds(command, line, "verify store -k friend --source photos")
    assert not any(opens(place, key) for place in all_in("store"))
    assert restored(command, f"--as-of {then}", key="friend")[FILM] == LIBRARY[FILM]


def test_after_a_change_of_key_a_backup_still_knows_every_content(command, then, photos):
    succeeds(command, "rekey store --in-place -k key --new-key friend")
    before = files_in()
    shutil.copytree(photos, "copied", copy_function=shutil.copy)
    succeeds(command, "encrypt copied -k friend -o store --mirror")
    assert files_in() == before


def test_a_recipient_is_added_to_everything_and_removed_from_everything(command, then, friend):
    succeeds(command, f"rekey store --in-place -k key -r {friend}", "verify store -k friend --source photos")
    assert "lost a recipient" in succeeds(command, "rekey store --in-place -k key --drop-recipients")
    assert not any(opens(place, Key.load("friend")) for place in all_in("store"))
    assert not verdicts(command)


def test_a_whole_copy_keeps_the_history_and_can_be_resumed(command, then, before_write):
    line = "rekey store -k key --new-key friend -o copy --threads 1"
    before_write(".bp", 4)
    with pytest.raises(before_write.Killed):
        command(line)
    assert "3 skipped" in succeeds(command, line)
    succeeds(command, "verify copy -k friend --source photos")
    assert set(files_in("copy")) == set(files_in())
    assert listed(command, f"--as-of {then}", "copy", "friend") == listed(command, f"--as-of {then}")


def test_plain_names_are_hidden_in_a_copy(command, photos):
    succeeds(command, "encrypt photos -k key -o store --plain-names", "rekey store -k key -o hidden --hide-names")
    before = files_in("hidden")
    (photos / "Holiday").rename(photos / "Spain")
    succeeds(command, "encrypt photos -k key -o hidden --mirror", "verify hidden -k key --source photos")
    assert files_in("hidden") == before and all(len(name) == 27 for name in before)
    assert command("rekey store -k key -o hidden --hide-names").status == 2


def test_an_album_is_shared_with_no_name_id_or_hash_from_outside_it(command, store, photos, key, friend):
    fill(photos, {"For Gran/1.jpg": LIBRARY[CAKE], "For Gran/2.jpg": LIBRARY[CAKE]})
    succeeds(command, "encrypt photos -k key -o store")
    line = f"rekey store -k key --include 'For Gran' -r {friend} --drop-key -o gran"
    assert "1 skipped" in succeeds(command, line, line)
    theirs = Key.load("friend")
    assert restored(command, store="gran", key="friend") == {f"For Gran/{n}.jpg": LIBRARY[CAKE] for n in (1, 2)}
    assert not verdicts(command, store="gran", key="friend")
    assert not any(opens(place, key) for place in all_in("gran"))
    seen = b"".join(records.unseal(each.read_bytes(), theirs).signed(theirs) for each in records_in("gran"))
    seen += b"".join(opens(place, theirs).to_bytes() for place in Path("gran").glob("*.bp"))
    ours = Identity.parse(opens(stored(command, CAKE), key).identity)
    assert b"For Gran" in seen and not [each for each in (b"Anna", b"cake", *ours[:2], ours.digest) if each in seen]
    assert command(f"rekey store -k key --include Holiday -r {friend} --drop-key -o gran").status == 2


def test_a_recipient_can_make_an_album_their_own(command, store, friend):
    succeeds(command, f"rekey store -k key --include Holiday -r {friend} --drop-key -o theirs")
    succeeds(command, "rekey theirs --in-place -k friend", "decrypt theirs -k friend -o home")
    before = files_in("theirs")
    assert "another key" not in succeeds(command, "encrypt home -k friend -o theirs", "verify theirs -k friend")
    assert files_in("theirs") == before


def test_a_shared_album_has_the_model_that_it_needs_and_no_other(command, photos, key, friend):
    blindpress.save_model(blindpress.model_from("unitary", sparse.overcomplete_dct((8, 8), 64)), "model", key)
    succeeds(command, "encrypt photos -k key -o store --model model")
    for number, glob in enumerate(["*.mp4", "cake.jpg"]):
        succeeds(command, f"rekey store -k key --include {glob} -r {friend} -o {number}", f"verify {number} -k friend")
        assert len(list(Path(str(number)).glob("*.bpmodel"))) == number


def test_favourites_are_protected_later(command, store):
    succeeds(command, "rekey store --in-place -k key --min-rating 4 --floor whole")
    succeeds(command, "compress store --in-place --psnr 25", "verify store -k key --min-rating 4 --require whole")
    assert set(verdicts(command, "--require whole")) == {"Anna's birthday/candles.jpg", "Screenshot bank.png"}
    assert "below" in command("rekey store --in-place -k key --floor whole").err
    assert len(verdicts(command)) == 0


def test_a_part_of_an_archive_cannot_go_to_another_key_in_place(command, store, friend, key):
    before = contents(store)
    assert command("rekey store --in-place -k key --new-key friend --exclude Holiday").status == 2
    assert contents(store) == before
    succeeds(command, f"encrypt photos/Holiday -r {key.recipient} -o store")
    assert "wait for accept" in command("rekey store --in-place -k key --new-key friend").err
    succeeds(command, "accept store -k key", "rekey store --in-place -k key --new-key friend", "verify store -k friend")


def test_a_run_with_the_old_key_adds_no_record_after_a_change_of_key(command, store, photos, friend, before_write):
    fill(photos, {"new": b"new"})
    change = "rekey store --in-place -k key --new-key friend"
    before_write(".bp", 1, lambda: succeeds(command, change))
    assert "run that rekey once more" in command("encrypt photos -k key -o store").err
    succeeds(command, change, "verify store -k friend --source photos")
