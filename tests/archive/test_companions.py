"""Dates, ratings and companions, as an archive lists and chooses by them."""

import io
import json
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import listed, picture, rated, restored, succeeds
from PIL import Image
from videos import movie

BACK_UP = "encrypt photos -k key -o store"
TAKEN = "2019:05:04 15:30:00"
NOON = datetime(2015, 3, 14, 12, tzinfo=UTC)
LOCAL_NOON = NOON.astimezone().replace(tzinfo=None).isoformat()
TAKEOUT = json.dumps({"title": "a.jpg", "photoTakenTime": {"timestamp": str(int(NOON.timestamp()))}}).encode()
LIVE = {
    "IMG_0101.JPG": picture(0, TAKEN, stars=4),
    "IMG_0101.MOV": movie(created=datetime(2019, 5, 4, 13, 30)),
    "IMG_0101.AAE": b"<plist/>",
    "IMG_0102.JPG": picture(50, TAKEN),
    "IMG_0102.MOV": movie(created=datetime(2023, 1, 1), media=b"another year"),
}


def sidecar(date):
    return rated(0).replace(b'xmp:Rating="0"', b'xmp:CreateDate="%b"' % date.encode())


@pytest.mark.parametrize(
    ("files", "date"),
    [
        ({"a.jpg": picture(0, TAKEN), "a.jpg.xmp": sidecar("1987-06-05T04:03:02")}, "1987-06-05T04:03:02"),
        ({"a.jpg": picture(0, TAKEN), "a.jpg.supplemental-metadata.json": TAKEOUT}, LOCAL_NOON),
        ({"a.jpg": picture(), "a.jpg.json": TAKEOUT, "a.xmp": sidecar("1987-06-05T04:03:02")}, "1987-06-05T04:03:02"),
        ({"IMG-20170312-WA0003.jpg": picture()}, "2017-03-12T00:00:00"),
        (
            {"IMG_20170312_101112.jpg": picture(0, TAKEN), "IMG_20170312_101112.xmp": sidecar("2001-02-03T04:05:06")},
            "2001-02-03T04:05:06",
        ),
        ({"clip.mp4": movie(created=NOON.replace(tzinfo=None), media=os.urandom(3 << 20))}, LOCAL_NOON),
    ],
    ids=["sidecar", "takeout", "both", "name", "name last", "video"],
)
def test_a_date_is_the_first_of_sidecar_takeout_tags_and_name(command, machine, files, date):
    fill(Path("photos"), files)
    succeeds(command, BACK_UP)
    assert {row["date"] for row in listed(command).values()} == {date}
    for record in Path("store/_catalogue").iterdir():  # The files alone say the same.
        record.unlink()
    machine("new")
    assert {row["date"] for row in listed(command).values()} == {date}


def test_a_raw_file_s_sidecar_takes_no_stars_from_the_jpeg(command):
    fill(Path("photos"), {"IMG_1.jpg": picture(stars=5), "IMG_1.CR2": b"raw", "IMG_1.xmp": rated(0)})
    succeeds(command, BACK_UP)
    assert set(listed(command, "--min-rating 5")) == {"IMG_1.jpg", "IMG_1.xmp"}
    succeeds(command, "rm store -k key --min-rating 5")
    assert set(listed(command)) == {"IMG_1.CR2", "IMG_1.xmp"}


@pytest.mark.parametrize("choice", ["--min-rating 4", "--include IMG_0101.JPG", "--exclude 'IMG_0102.*'"])
def test_a_live_photo_s_video_and_edits_are_chosen_with_it(command, choice):
    fill(Path("photos"), LIVE)
    succeeds(command, BACK_UP)
    assert set(restored(command, choice)) == {"IMG_0101.JPG", "IMG_0101.MOV", "IMG_0101.AAE"}


def test_a_companion_is_left_out_with_its_picture_and_another_year_s_video_is_none(command):
    fill(Path("photos"), LIVE)
    succeeds(command, BACK_UP)
    assert set(listed(command, "--exclude '*.JPG'")) == {"IMG_0102.MOV"}
    assert set(listed(command, "--include '*.MOV'")) == {"IMG_0101.MOV", "IMG_0102.MOV"}


def test_a_glob_takes_an_extension_in_either_case_and_names_the_other_formats(command):
    fill(Path("photos"), {"Holiday/a.jpg": picture(), "Holiday/b.JPG": picture(9), "Holiday/c.HEIC": b"heic"})
    succeeds(command, BACK_UP)
    assert "c.HEIC" in succeeds(command, "decrypt store -k key -o sent --include 'Holiday/*.jpg'")
    assert sorted(contents(Path("sent/Holiday"))) == ["a.jpg", "b.JPG"]


def test_a_glob_that_starts_with_a_slash_catches_no_namesake(command):
    fill(Path("photos"), {"a": b"top", "x/a": b"below"})
    succeeds(command, BACK_UP)
    assert set(listed(command, "--include /a")) == {"a"}


def test_a_smaller_copy_has_no_location_unless_it_is_asked_for(command):
    exif = Image.Exif()
    exif.get_ifd(0x8825).update({1: "N", 2: (51.0, 30.0, 0.0)})
    fill(Path("photos"), {"a.jpg": picture(exif=exif), "a.xmp": rated(1)})
    succeeds(command, BACK_UP)

    def location(options):
        return Image.open(io.BytesIO(restored(command, options)["a.jpg"])).getexif().get_ifd(0x8825)

    assert not location("--fit 64") and not location("--fit 4000") and location("--fit 64 --keep-location")
    fill(Path("photos"), {"clip.mp4": movie()})
    assert "can be made smaller (clip.mp4" in succeeds(
        command, BACK_UP, "decrypt store -k key -o sent --fit 64 --keep-location"
    )


def test_a_sidecar_follows_a_shrunk_picture_s_name_and_turn(command):
    exif = Image.Exif()
    exif[0x0112] = 6
    turned = rated(3).replace(
        b"xmp:Rating", b'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6" xmp:Rating'
    )
    fill(Path("photos"), {"X.webp": picture(format="webp", exif=exif, quality=100), "X.webp.xmp": turned})
    succeeds(command, f"{BACK_UP} --quality 50")
    back = restored(command)
    assert set(back) == {"X.webp.jpg", "X.webp.jpg.xmp"} and b'tiff:Orientation="1"' in back["X.webp.jpg.xmp"]
    before = listed(command)
    succeeds(command, "encrypt back -k key -o store --mirror", "verify store -k key --source back")
    assert listed(command) == before
