"""With no policy: floors and readers that only rise, and no shrinking that ruins a picture."""

import random
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, floors, listed, picture, qualities, restored, stored, succeeds, verdicts

import blindpress
from blindpress import Key

BACK_UP = "encrypt photos -k key -o store"
CAKE, CANDLES = "Anna's birthday/cake.jpg", "Anna's birthday/candles.jpg"
EDITED = picture(15, "2019:05:04 15:30:00", stars=5)


@pytest.mark.parametrize("change", ["--min-rating 4 --floor whole", "--floor 30", "", "--new-key new"])
def test_a_rekey_keeps_its_readers(command, photos, friend, change):
    Key.generate().save("new")
    succeeds(command, f"{BACK_UP} -r {friend}", f"rekey store --in-place -k key {change}")
    succeeds(command, "accept store -k friend")
    assert restored(command, key="friend")[CAKE] == LIBRARY[CAKE]


def test_a_rekey_keeps_the_readers_of_a_file_that_names_none(command, photos, friend):
    Key.generate().save("new")
    succeeds(command, f"encrypt photos/Holiday/beach.jpg -k key -r {friend} -o a.bp")
    succeeds(command, "rekey a.bp --in-place -k key --floor whole", "decrypt a.bp -k friend -o a.jpg")
    assert blindpress.info(before := Path("a.bp").read_bytes())["floor"] == "whole"
    result = command("rekey a.bp --in-place -k key --new-key new")
    assert result.status == 1 and "--drop-recipients" in result.err and Path("a.bp").read_bytes() == before
    succeeds(command, "rekey a.bp --in-place -k key --new-key new --drop-recipients")
    assert command("decrypt a.bp -k friend -o b.jpg").status == 1


def test_a_rekey_s_dry_run_names_the_files_and_who_would_lose_them(command, photos, friend):
    succeeds(command, f"{BACK_UP} -r {friend}")
    before = contents(Path("store"))
    result = command("rekey store --in-place -k key --drop-recipients --dry-run")
    assert result.out.splitlines() == sorted(LIBRARY) and "6 files: lost a recipient" in result.err
    assert contents(Path("store")) == before


@pytest.mark.parametrize("naming", ["", "--plain-names"])
@pytest.mark.parametrize("how", ["edited", "stored again", "lost", "renamed"])
def test_a_favourite_keeps_its_floor_and_its_readers(command, photos, friend, naming, how):
    succeeds(command, f"{BACK_UP} -r {friend} {naming}", "rekey store --in-place -k key --min-rating 5 --floor whole")
    path = "best.jpg" if how == "renamed" else CAKE
    match how:
        case "edited":
            fill(photos, {CAKE: EDITED})
        case "lost":
            stored(command, CAKE).unlink()
        case "renamed":
            (photos / CAKE).rename(photos / path)
    succeeds(command, f"{BACK_UP} {'--force' if how == 'stored again' else '--mirror'}")
    succeeds(command, "compress store --in-place --quality 60")
    assert restored(command, key="friend")[path] == (photos / path).read_bytes()


def test_an_archive_has_a_floor_and_a_single_file_has_none(command, store):
    succeeds(command, "compress store --in-place --quality 1", "encrypt photos/Holiday/beach.jpg -k key -o a.bp")
    assert 50 <= min(qualities(command).values()) <= max(qualities(command).values()) < 100
    assert blindpress.info(Path("a.bp").read_bytes())["floor"] is None
    assert f"the worst quality is {min(qualities(command).values())}" in succeeds(command, "verify store -k key")


def test_a_lower_quality_or_floor_is_the_owner_s_word(command, photos):
    succeeds(command, f"{BACK_UP} --quality 30", "verify store -k key")
    assert floors(command)[CAKE] == "quality=30" and qualities(command)[CAKE] < 50
    succeeds(command, "encrypt photos -k key -o other --floor none", "compress other --in-place --quality 1")
    succeeds(command, "verify other -k key")


def test_a_total_ruins_no_picture_to_make_room_for_a_video(command, photos):
    succeeds(command, f"{BACK_UP} --floor none")
    total = sum(map(len, contents(Path("store")).values()))
    fill(photos, {"long.mp4": random.Random(0).randbytes(total - 7000)})
    succeeds(command, f"{BACK_UP} --floor none")
    before = contents(Path("store"))
    result = command(f"compress store --in-place --total {total}")
    assert result.status == 1 and "smallest allowed total" in result.err and contents(Path("store")) == before
    succeeds(command, f"compress store --in-place --total {total} --min-quality 0")
    assert min(qualities(command).values()) < 50


def test_two_totals_end_where_one_would(command):
    webps = {f"{n}.webp": picture(60 * n, format="webp", lossless=True) for n in range(3)}
    fill(Path("photos"), webps | {"a.jpg": picture(300)})
    succeeds(command, f"{BACK_UP} --floor none")
    size = sum(map(len, contents(Path("store")).values()))
    first, second = (f"--total {int(size * share)} --min-quality 0" for share in (0.93, 0.6))
    succeeds(command, f"compress store -o straight {second}", f"compress store --in-place {first}")
    assert not [name for name, data in files_in().items() if blindpress.info(data)["verbatim"]]
    succeeds(command, f"compress store --in-place {second}")
    worst = [
        min(blindpress.info(data)["quality"] or 100 for data in files_in(s).values()) for s in ("store", "straight")
    ]
    assert worst[0] == worst[1]


@pytest.mark.parametrize("target", ["--quality 90", "--max-error 0", "--psnr 50"])
def test_a_target_that_a_file_is_below_is_met(command, store, target):
    succeeds(command, "compress store --in-place --quality 60")
    before = contents(store)
    assert "6 skipped" in succeeds(command, f"compress store --in-place {target}") and contents(store) == before


def test_a_recipient_of_one_picture_is_told_of_its_next_version_and_of_nothing_else(command, photos, friend):
    fill(Path("album"), {"ours": b"first"})
    succeeds(command, f"encrypt album -k key -o store -r {friend}")
    fill(Path("album"), {"ours": b"second", "private": b"private"})
    succeeds(command, "encrypt album -k key -o store --update")
    assert set(listed(command, key="friend")) == {"ours"} and not verdicts(command, key="friend")
    assert restored(command, key="friend") == {"ours": b"second"}
