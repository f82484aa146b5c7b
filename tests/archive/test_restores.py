"""Restored files that come back in a backup."""

import io
import os
import shutil
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, picture, restored, succeeds
from PIL import Image

from blindpress import imagefiles

CAKE, PNG = "Anna's birthday/cake.jpg", "Screenshot bank.png"
MORE = {"Holiday/phone.webp": picture(210, format="webp", quality=100), "Holiday/scan.bmp": picture(260, format="bmp")}


@pytest.fixture(params=["", "--plain-names"])
def shrunk(request, command, photos):
    """A shrunk store, restored to `home`."""
    fill(photos, MORE)
    succeeds(
        command, f"encrypt photos -k key -o store --floor none {request.param}", "compress store --in-place --psnr 28"
    )
    succeeds(command, "decrypt store -k key -o home")
    return request.param


def restore_of(path, folder="home"):
    (found,) = (each for each in Path(folder, path).parent.glob(f"{Path(path).name}*") if each.suffix != ".xmp")
    return found


def edit(place):
    """As a tool that changes a file where it lies, and so leaves its marker."""
    data = bytearray(place.read_bytes())
    data[len(data) // 2] ^= 1
    place.write_bytes(data)


@pytest.mark.parametrize("option", ["", "--mirror", "--unshrink", "--force"])
def test_a_restored_library_uploads_nothing_and_restores_the_same_again(command, shrunk, option):
    paths = listed(command)
    pictures = {row["stored"] for path, row in paths.items() if not path.endswith((".mp4", ".xmp"))}
    before = {name: data for name, data in files_in().items() if name in pictures}
    for _ in range(2):
        succeeds(command, f"encrypt home -k key -o store {option}")
        assert before.items() <= files_in().items() and (option == "--force" or len(files_in()) == len(paths))
        assert listed(command).keys() == paths.keys()
        for place in Path("home").rglob("*"):
            os.utime(place)
    assert restored(command) == contents(Path("home"))
    succeeds(command, "verify store -k key --source home")


@pytest.mark.parametrize("shrunk", [""], indirect=True)
def test_a_restored_album_that_is_renamed_uploads_nothing(command, shrunk):
    before = files_in()
    Path("home/Holiday").rename("home/Spain")
    succeeds(command, "encrypt home -k key -o store --mirror")
    assert files_in() == before and {"Spain/phone.webp", "Spain/scan.bmp"} < set(listed(command))
    assert restored(command) == contents(Path("home"))


def test_a_restore_beside_its_own_source_gets_no_path(command, shrunk):
    shutil.copy(restore_of("Holiday/scan.bmp"), "photos/Holiday")
    succeeds(command, "encrypt photos -k key -o store --mirror")
    assert set(listed(command)) == {*LIBRARY, *MORE}


@pytest.mark.parametrize("how", ["in place", "saved anew"])
def test_an_edited_restore_is_the_next_version_and_the_next_restore_works(command, shrunk, how):
    place = restore_of("Holiday/scan.bmp")
    if how == "in place":
        edit(place)
    else:
        Image.open(place).rotate(180).save(place)
    assert "conflict" in command("encrypt home -k key -o store").err
    succeeds(command, "encrypt home -k key -o store --update")
    assert set(restored(command)) == set(contents(Path("home")))


def test_a_whole_original_outlives_an_edit_of_its_shrunk_restore(command, store):
    succeeds(command, "compress store -o small --psnr 28", "decrypt small -k key -o home")
    before = files_in()
    succeeds(command, "encrypt home -k key -o store --mirror")
    assert files_in() == before and restored(command)[CAKE] == LIBRARY[CAKE]
    edit(restore_of(CAKE))
    succeeds(command, "encrypt home -k key -o store --mirror")
    result = command("prune store -k key --older-than 0")
    assert result.status == 1 and "whole original" in result.err and before.items() < files_in().items()
    assert "deleted 1 file" in succeeds(command, "prune store -k key --older-than 0 --force")


def test_a_rebuilt_picture_is_known_though_its_bytes_differ(command, photos):
    fill(photos, {PNG: picture(160, format="png", compress_level=1)})
    succeeds(command, "encrypt photos -k key -o store", "decrypt store -k key -o home")
    before = files_in()
    assert Path("home", PNG).read_bytes() != (photos / PNG).read_bytes()
    Path("home/Screens").mkdir()
    Path("home", PNG).rename(f"home/Screens/{PNG}")
    succeeds(command, "encrypt home -k key -o store --mirror", "verify store -k key --source home")
    assert files_in() == before


def test_a_marker_outlasts_a_change_of_key(command, shrunk, friend):
    succeeds(command, "rekey store --in-place -k key --new-key friend")
    before = files_in()
    succeeds(command, "encrypt home -k friend -o store --mirror")
    assert files_in() == before


def test_a_shrunk_picture_never_replaces_a_file(command, shrunk):
    before = contents(Path("photos"))
    result = command("decrypt store -k key -o photos --force")
    assert result.status == 1 and "a shrunk picture replaces nothing" in result.err
    assert before.items() <= contents(Path("photos")).items()
    succeeds(command, "decrypt store -k key -o home --force")


def test_a_marker_does_not_lead_to_a_stored_name_and_a_copy_for_sending_has_none(command, shrunk):
    marker = imagefiles.marker_in(restore_of(CAKE).read_bytes())
    assert marker and not any(Path(name).stem in marker.hex() for name in files_in())
    for option in ("--no-location", "--fit 64"):
        assert [imagefiles.marker_in(data) for data in restored(command, f"{option} --include cake.jpg").values()] == [
            None
        ]


def test_a_shrunk_lossy_source_comes_back_as_a_jpeg_of_no_more_bytes(command, shrunk):
    back = contents(Path("home"))
    assert {CAKE, "Holiday/phone.webp.jpg", "Holiday/scan.bmp.png", PNG} < set(back)
    assert back[CAKE].startswith(b"\xff\xd8") and len(back[CAKE]) <= len(LIBRARY[CAKE])


def test_a_small_copy_of_a_whole_picture_replaces_nothing(command, store):
    assert command("decrypt store -k key -o photos --fit 64 --force").status == 1
    assert contents(Path("photos")) == LIBRARY


def test_a_copy_for_sending_has_no_location_or_is_not_written(command, photos):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "N", 2: (51.0, 30.0, 0.0)})
    fill(photos, {"home.jpg": picture(exif=exif)})
    succeeds(command, "encrypt photos -k key -o store")
    sent = restored(command, "--no-location", status=1)
    assert Image.open(photos / "home.jpg").getexif().get_ifd(0x8825)
    assert not Image.open(io.BytesIO(sent["home.jpg"])).getexif().get_ifd(0x8825)
    assert "Holiday/film.mp4" not in sent


@pytest.mark.parametrize("edits", [1, 2])
def test_an_edit_of_a_shrunk_restore_never_replaces_the_original(command, shrunk, edits):
    for number in range(edits):
        Image.open(io.BytesIO(restore_of(CAKE).read_bytes())).save(restore_of(CAKE), quality=80 + number)
        succeeds(command, "encrypt home -k key -o store --mirror")
    result = command("decrypt store -k key -o photos --include cake.jpg --force")
    assert result.status == 1 and "replaces nothing" in result.err
    assert Path("photos", CAKE).read_bytes() == LIBRARY[CAKE]


def test_an_original_keeps_its_name_beside_a_shrunk_restore_from_another_archive(command, shrunk):
    succeeds(command, "encrypt photos -k key -o second", "encrypt home -k key -o second --update")
    assert restored(command, store="second")[CAKE] == LIBRARY[CAKE]


def test_a_restore_whose_selection_is_mistyped_fails(command, store):
    result = command("decrypt store -k key -o back --include Holliday")
    assert result.status == 2 and "matches nothing" in result.err


def test_a_sidecar_that_cannot_be_cleaned_does_not_fail_a_restore_without_locations(command):
    fill(Path("phone"), {"IMG_1.JPG": picture(), "IMG_1.AAE": b'<?xml version="1.0"?><plist><dict/></plist>'})
    succeeds(command, "encrypt phone -k key -o store")
    assert list(restored(command, "--no-location")) == ["IMG_1.JPG"]
