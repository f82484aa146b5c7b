"""`link`, read back by the commands. test_page.py reads it in a browser."""

from pathlib import Path

import numpy as np
import pytest
from albums import ALBUM, HOSTILE, PLACE, back_up, tagged
from archives import contents
from image_files import opened
from libraries import files_in, listed, restored, stored, succeeds, verdicts
from pictures import photograph, psnr
from viewing import flip

import blindpress
from blindpress.jobs.owner import link

LINK = "link store -k key -o site --url https://example.org/our%20album/"
SMALL = {name: ALBUM[name] for name in ("Holiday/beach.jpg", "Private/passport.jpg")}


@pytest.fixture(autouse=True)
def page(tmp_path, monkeypatch):
    (tmp_path / "page/js").mkdir(parents=True)
    (tmp_path / "page/index.html").write_text("the page")
    (tmp_path / "page/js/main.js").write_text("its code")
    monkeypatch.setattr(link, "READER", tmp_path / "page")


def linked(command, options="", status=0):
    """Its key is then in the file `guest`."""
    result = command(f"{LINK} {options}")
    assert result.status == status, result.err
    Path("guest").write_text(result.out.partition("#")[2])
    return result


def shared(command):
    return restored(command, store="site/store", key="guest")


def test_a_link_has_its_selection_shrunk_with_no_place_and_nothing_else(command):
    back_up(command)
    before = contents(Path("store"))
    result = linked(command, "--include Holiday")
    assert result.out.startswith("https://example.org/our%20album/index.html#AGE-SECRET-KEY-1")
    assert "Holiday/notes.txt: left out" in result.err and "beach.jpg.xmp" in result.err
    assert contents(Path("store")) == before and contents(Path("page")).items() < contents(Path("site")).items()
    files = shared(command)
    assert {name.removesuffix(".jpg") if ".heic" in name else name for name in files} == {
        "Holiday/beach.jpg", "Holiday/film.mp4", "Holiday/phone.heic", "Holiday/Walks/large.jpg",
        f"Holiday/Walks/{HOSTILE}.png",
    }  # fmt: skip
    assert not verdicts(command, store="site/store", key="guest")
    assert not [name for name, data in files.items() if PLACE in data]
    assert files["Holiday/film.mp4"][:4_000_000] == ALBUM["Holiday/film.mp4"][:4_000_000]
    beach = opened(files["Holiday/beach.jpg"])
    assert not beach.getexif().get_ifd(0x8825) and psnr(opened(ALBUM["Holiday/beach.jpg"]), beach) > 30
    row = listed(command, store="site/store", key="guest")["Holiday/beach.jpg"]
    assert (row["date"], row["rating"]) == (listed(command)["Holiday/beach.jpg"]["date"], 4)
    facts = blindpress.info(Path("site/store", row["stored"]))
    assert 80 <= facts["quality"] < 88 and facts["floor"] == "quality=50"
    assert len(files_in("site")) == 5 and not files_in("site/store").keys() & files_in().keys()
    assert not [name for name, data in contents(Path("site")).items() if b"beach" in data or "beach" in name]


def test_neither_key_opens_the_other_s_files(command):
    back_up(command, SMALL)
    linked(command, "--include Holiday")
    assert command("ls store -k guest").status == command("ls site/store -k key").status == 1


def test_whole_shares_the_originals_as_they_are(command):
    back_up(command)
    linked(command, "--whole --exclude Private --exclude '*.png'")
    assert shared(command) == {n: data for n, data in ALBUM.items() if "Private" not in n and ".png" not in n}


@pytest.mark.parametrize("option", ["", "--whole"])
def test_a_picture_that_was_shrunk_loses_little_more(command, key, option):
    back_up(command, SMALL)
    succeeds(command, "compress store --in-place --quality 60")
    linked(command, f"--include Holiday {option}")
    owners = blindpress.decrypt(stored(command, "Holiday/beach.jpg"), key)
    (file,) = Path("site/store").glob("*.bp")
    assert psnr(owners, blindpress.decrypt(file, blindpress.Key.load("guest"))) > (99 if option else 40)


def test_a_trained_model_s_files_are_coded_again_for_the_browser(command, key):
    pictures = [photograph(64, 64, left=left) for left in range(0, 320, 40)]
    blindpress.save_model(blindpress.train(pictures), "model", key)
    back_up(command, {"a.png": ALBUM[f"Holiday/Walks/{HOSTILE}.png"]}, "--model model")
    linked(command, "--whole")
    (file,) = Path("site/store").glob("*.bp*")
    assert np.array_equal(
        blindpress.decrypt(file, blindpress.Key.load("guest")), opened(Path("photos/a.png").read_bytes())
    )


def test_a_provider_can_shrink_a_link_with_no_key(command):
    back_up(command, {"a.jpg": tagged(0, "2022:08:01 09:00:00")})
    linked(command, "--quality 90")
    before = sum(map(len, files_in("site").values()))
    succeeds(command, "compress site/store --in-place --quality 55")
    assert sum(map(len, files_in("site").values())) < 0.7 * before and list(shared(command)) == ["a.jpg"]


def test_with_another_host_s_reader_only_encrypted_files_are_written(command, monkeypatch):
    monkeypatch.setattr(link, "READER", Path("absent"))
    back_up(command, SMALL)
    refused = command(LINK)
    assert refused.status == 1 and "make reader" in refused.err and not Path("site").exists()
    address = linked(command, "--reader https://mine.example/reader").out
    assert address.startswith("https://mine.example/reader/index.html?link=https://example.org/our%2520album#AGE-")
    assert all(name.startswith("store/") for name in contents(Path("site")))


def test_a_damaged_file_is_named_and_the_rest_is_shared(command):
    back_up(command, SMALL)
    flip(stored(command, "Private/passport.jpg"), 0.6)
    assert "passport.jpg" in linked(command, status=1).err
    assert list(shared(command)) == ["Holiday/beach.jpg"] and len(files_in("site")) == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"{LINK} --exclude Privat", "Privat"),
        (f"{LINK} --after 2090", "has no files"),
        (f"{LINK} --whole --quality 70", "contradict"),
        (f"{LINK} --quality 300", "quality"),
        (LINK.replace("https://", ""), "--url"),
        (f"{LINK} --reader https://example.org/#a", "--reader"),
        (LINK.replace("-o site", "-o store/site"), "inside the archive"),
        (LINK.replace("-o site", "-o photos"), "not an empty folder"),
    ],
)
def test_a_mistake_writes_nothing(command, line, words):
    back_up(command, SMALL)
    before = contents(Path())
    result = command(line)
    assert result.status and words in result.err and not result.out
    assert contents(Path()) == before
