"""One way to choose, in every command."""

import io
import os
import time
from datetime import datetime
from pathlib import Path

import pydicom
import pytest
from archives import fill
from libraries import LIBRARY, XMP, files_in, listed, picture, rated, restored, rows, stored, succeeds
from PIL import Image, PngImagePlugin

from blindpress.imagefiles.metadata import dating

CAKE, CANDLES, BEACH, SIDECAR, FILM, BANK = LIBRARY


@pytest.fixture
def dated(command, photos):
    for path, year in ((FILM, 2021), (BANK, 2024)):
        os.utime(photos / path, (datetime(year, 1, 1).timestamp(),) * 2)
    succeeds(command, "encrypt photos -k key -o store")


CHOICES = {
    "--include Holiday": {BEACH, SIDECAR, FILM},
    "--include '*.jpg' --include '*.png' --exclude 'Anna*'": {BEACH, SIDECAR, BANK},
    "--exclude 'Holiday/*.bp'": {CAKE, CANDLES, BANK},
    "--before 2021": {CAKE, CANDLES},
    "--after 2021 --before 2022-09": {FILM, BEACH, SIDECAR},
    "--after 2019-05-04T15:45:10 --before 2020": {CANDLES},
    "--min-rating 4": {CAKE, BEACH, SIDECAR},
    "--max-rating 2": {CANDLES, FILM, BANK},
    "--min-rating 5 --after 2020": set(),
}


def test_a_listing_has_each_date_rating_and_size(command, dated):
    now = listed(command)
    assert [now[BEACH][fact] for fact in ("date", "rating", "bytes")] == ["2022-08-01T09:00:00", 4, len(LIBRARY[BEACH])]
    assert (now[BANK]["date"], now[BANK]["rating"]) == ("2024-01-01T00:00:00", None)
    assert command("ls store -k key").out.splitlines()[0].split()[:3] == ["2019-05-04", "15:30", "*****"]
    for choice, expected in CHOICES.items():
        assert set(listed(command, choice)) == expected, choice


def test_every_command_chooses_alike(command, dated):
    expected = CHOICES[choice := "--min-rating 4"]
    assert set(restored(command, choice)) == expected
    assert {row["name"] for row in rows(command(f"verify store -k key --json {choice}"))} == expected
    succeeds(command, f"rekey store -k key -o some {choice}")
    assert set(listed(command, store="some")) == expected


def test_a_sidecar_s_new_rating_uploads_no_picture(command, store, photos):
    before = stored(command, CANDLES)
    fill(photos, {"Anna's birthday/candles.XMP": rated(-1), SIDECAR: rated(0)})
    succeeds(command, "encrypt photos -k key -o store --update")
    now = listed(command)
    assert (now[CANDLES]["rating"], now[BEACH]["rating"], stored(command, CANDLES)) == (-1, 2, before)


def test_a_time_with_a_zone_is_that_moment(command, dated, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        found = set(listed(command, "--after 2019-05-04T06:40Z --before 2019-05-04T16:00"))
    time.tzset()
    assert found == {CANDLES}


def test_stored_names_leave_out_a_file_that_an_unselected_path_shares(command, store, photos):
    fill(photos, {"Best/cake.jpg": LIBRARY[CAKE]})
    succeeds(command, "encrypt photos -k key -o store")
    result = command("ls store -k key --stored-names --include 'Anna*'")
    assert result.out == f"{stored(command, CANDLES).name}\n" and "shares: 1 path" in result.err
    assert command("ls store -k key --stored-names").out.split() == sorted(files_in())
    assert command("ls store -k key --stored-names --exclude Favourits")[:2] == (2, "")


@pytest.mark.parametrize("format", ["png", "webp", "tiff", "avif", "cut short"])
def test_a_date_and_a_rating_are_found_in_any_format(command, format):
    if format == "png":
        (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", rated(3).decode(), zip=True)
        data = picture(taken="2011:12:13 14:15:16", format=format, pnginfo=text)
    elif format == "tiff":
        tags = {700: rated(3), 36867: "2011:12:13 14:15:16"}
        Image.open(io.BytesIO(picture())).save(file := io.BytesIO(), "tiff", tiffinfo=tags)
        data = file.getvalue()
    else:
        data = picture(0, "2011:12:13 14:15:16", 3, format.replace("cut short", "jpeg"))
    fill(Path("photos"), {"a": data[:2000] if format == "cut short" else data})
    succeeds(command, "encrypt photos -k key -o store")
    assert [listed(command)["a"][fact] for fact in ("date", "rating")] == ["2011-12-13T14:15:16", 3]


@pytest.mark.parametrize(
    ("packet", "rating", "taken"),
    [
        (XMP.replace("xmp:Rating", "xap:Rating").replace("xmlns:xmp", "xmlns:xap").format("4.0"), 4, None),
        ("<d xmlns:xmp='http://ns.adobe.com/xap/1.0/'><xmp:Rating>\n 2 </xmp:Rating></d>", 2, None),
        ('<d xmlns:MicrosoftPhoto="http://ns.microsoft.com/photo/1.0/" MicrosoftPhoto:Rating="1"/>', None, None),
        (XMP.format('9" xmp:CreateDate="1987-06'), None, datetime(1987, 6, 1)),
        (XMP.format('1" xmp:CreateDate="2020-01-02T03:04:05.6+09:00'), 1, datetime(2020, 1, 2, 3, 4, 5)),
        (XMP.format('1" xmp:CreateDate="0000:00:00 00:00:00'), 1, None),
    ],
)
def test_xmp_is_read_as_its_writers_write_it(packet, rating, taken):
    dated = dating.of_file(io.BytesIO(packet.encode()))
    assert (dated.taken, dated.rating) == (taken, rating)


def test_cameras_dates_are_those_that_pillow_reads(data):
    texts = {
        path: Image.open(path).getexif().get_ifd(0x8769).get(0x9003, "") for path in data.glob("formats/jpeg/*.jpg")
    }
    dated = {path: text[:19] for path, text in texts.items() if text[:1] in ("1", "2")}
    assert dated
    taken = {path: dating.of_file(io.BytesIO(path.read_bytes())).taken for path in dated}
    assert {path: f"{time:%Y:%m:%d %H:%M:%S}" for path, time in taken.items()} == dated


def test_a_dicom_file_s_date_is_that_of_its_tags(command, data):
    found = {}
    for path in sorted(data.glob("formats/dicom/*.dcm"), key=os.path.getsize)[:6]:
        tags = pydicom.dcmread(path, force=True)
        if date := tags.get("AcquisitionDate") or tags.get("ContentDate") or tags.get("StudyDate"):
            found[path.name] = date
            fill(Path("scans"), {path.name: path.read_bytes()})
    succeeds(command, "encrypt scans -k key -o store")
    assert {path: row["date"][:10].replace("-", "") for path, row in listed(command).items()} == found != {}
