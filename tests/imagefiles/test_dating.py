"""Dates and ratings are those that the owner's other programs show."""

import io
import json
import random
import struct
import time
import zlib
from datetime import datetime

import imagecodecs
import pydicom
import pytest
from image_files import HEIC, chunk, dicom, noise, png, saved, tiff
from PIL import Image
from videos import box, exiftool, handler, keyed, movie, text_data, user_text

from blindpress import imagefiles
from blindpress.imagefiles.metadata import dating
from blindpress.imagefiles.metadata.dating import Dated

PIXELS = noise(16, 16, 3)
TAKEN = datetime(2019, 3, 5, 10, 11, 12)
IN_UTC = datetime(2019, 3, 5, 1, 11, 12)  # the same moment, since these tests run on Japan's clock
DAY = Dated(datetime(2019, 3, 5), day_only=True)
TEXT = "2019:03:05 10:11:12"
XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")


@pytest.fixture(autouse=True)
def _in_japan(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def dated(data):
    return dating.of_file(io.BytesIO(data))


def sealed(data):
    picture = imagefiles.read(data)
    return dating.of_sealed(picture.metadata, picture.samples.shape)


def tags(text=TEXT, code=36867, rating=None):
    found = Image.Exif()
    found.get_ifd(0x8769)[code] = text
    found[271] = "Maker"
    if rating is not None:
        found[18246] = rating
    return found.tobytes()


def xmp(properties="", inside=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/" '
        f'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/" {properties}>{inside}</rdf:Description>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def jpeg(*segments, **options):
    data = saved(PIXELS, "jpeg", **options)
    framed = (bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body for marker, body in segments)
    return data[:2] + b"".join(framed) + data[2:]


def iptc(day, clock=b""):
    records = b"".join(b"\x1c\2%c\0%c%b" % (number, len(text), text) for number, text in ((55, day), (60, clock)))
    return 0xED, b"Photoshop 3.0\08BIM\4\4\0\0" + len(records).to_bytes(4) + records


def riff(name, content):
    return name + len(content).to_bytes(4, "little") + content + bytes(len(content) % 2)


def raf(preview):
    return b"FUJIFILMCCD-RAW 0201".ljust(84, b"\0") + struct.pack(">II", 160, len(preview)).ljust(76, b"\0") + preview


def little_tiff(magic, code, kind, value):
    """One tag."""
    return b"II" + magic + struct.pack("<IHHHIII", 8, 1, code, kind, len(value), 26, 0) + value


STARS = xmp('xmp:Rating="4"')
CANON = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
ORIGINAL = little_tiff(b"*\0", 36867, 2, TEXT.encode() + b"\0")
APPLE = keyed({"com.apple.quicktime.make": "Apple", "com.apple.quicktime.creationdate": "2019-03-05T10:11:12-0800"})
STILLS = {
    "jpeg": jpeg(exif=tags(), xmp=STARS),
    "late tags.jpg": jpeg(*[(0xE5, bytes(60000))] * 5, exif=tags(), xmp=STARS),
    "iptc.jpg": jpeg(iptc(b"20190305", b"101112+0100"), xmp=STARS),
    "png": png(PIXELS, after=chunk(b"eXIf", tags()[6:]) + chunk(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + STARS)),
    "webp": saved(PIXELS, "webp", exif=tags(), xmp=STARS),
    "avif": saved(PIXELS, "avif", exif=tags(), xmp=STARS),
    "big.tif": tiff(PIXELS, bigtiff=True, extratags=[(36867, "s", 0, TEXT), (700, "B", len(STARS), STARS)]),
    "jp2": saved(PIXELS, "jpeg2000") + box(b"uuid", b"JpgTiffExif->JP2", tags()[6:]) + box(b"uuid", XMP_BOX, STARS),
    "jxl": bytes(imagecodecs.jpegxl_encode(PIXELS, usecontainer=True))
    + box(b"Exif", bytes(4), tags()[6:])
    + box(b"xml ", STARS),
}
OTHERS = {
    "orf": b"MMOR" + tags(rating=4)[10:],
    "rw2": little_tiff(b"U\0", 46, 7, STILLS["jpeg"]),
    "raf": raf(STILLS["jpeg"]),
    "cr3": movie(box(b"uuid", CANON, box(b"CMT2", ORIGINAL)), brand=b"crx ", after=box(b"uuid", XMP_BOX, STARS)),
    "mov": movie(APPLE, box(b"udta", box(b"XMP_", STARS)), created=datetime(2020, 1, 1), brand=b"qt  "),
    "avi": riff(
        b"RIFF",
        b"AVI " + riff(b"LIST", b"hdrl" + riff(b"IDIT", b"TUE MAR 05 10:11:12 2019\n\0")) + riff(b"_PMX", STARS),
    ),
    "xmp": xmp('xmp:Rating="4"', "<exif:DateTimeOriginal>2019-03-05T10:11:12.5+01:00</exif:DateTimeOriginal>"),
}
FILES = STILLS | OTHERS


@pytest.mark.parametrize("name", FILES)
def test_a_date_and_a_rating_are_found_in_each_kind_of_file(name):
    assert dated(FILES[name]) == Dated(TAKEN, 4)


@pytest.mark.parametrize("name", STILLS)
def test_sealed_metadata_says_what_its_file_says(name):
    assert sealed(STILLS[name]) == Dated(TAKEN, 4)


def test_exiftool_reads_the_built_files_alike(tmp_path):
    for name, data in FILES.items():
        (tmp_path / f"a.{name}").write_bytes(data)
    said = exiftool("-DateTimeOriginal", "-CreationDate", "-Rating", tmp_path)
    found = [(each.get("DateTimeOriginal", each.get("CreationDate"))[:19], each["Rating"]) for each in said]
    assert found == [(TEXT, 4)] * len(FILES)


def test_what_exiftool_writes_is_read(tmp_path):
    files = {"a.heic": HEIC, "a.mp4": movie(), "a.mov": movie(brand=b"qt  ")}
    files |= {f"a.{format}": saved(PIXELS, format) for format in ("jpeg", "png", "gif", "tiff", "webp", "avif")}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    exiftool(f"-DateTimeOriginal={TEXT}", "-Rating=3", "-overwrite_original", *tmp_path.iterdir())
    assert {name: dated((tmp_path / name).read_bytes()) for name in files} == dict.fromkeys(files, Dated(TAKEN, 3))
    (tmp_path / "b.mp4").write_bytes(movie())
    exiftool("-Microsoft:SharedUserRating=75", f"-ItemList:ContentCreateDate={TEXT}+02:00", tmp_path / "b.mp4")
    assert dated((tmp_path / "b.mp4").read_bytes()) == Dated(TAKEN, 4)


def test_cameras_dates_are_those_that_exiftool_reads(data):
    said = exiftool("-r", "-EXIF:DateTimeOriginal", data / "camera/phones", data / "camera/test", data / "formats")
    expected = {each["SourceFile"]: each["DateTimeOriginal"] for each in said if "DateTimeOriginal" in each}
    assert len(expected) > 15
    for path, text in expected.items():
        with open(path, "rb") as file:  # noqa: PTH123
            assert f"{dating.of_file(file).taken:%Y:%m:%d %H:%M:%S}" == text[:19], path


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2019:03:05 24:11:12", Dated(TAKEN.replace(hour=0))),
        ("2019:03:05 10:11:60", Dated(TAKEN.replace(second=59))),
        ("2019: 3: 5 10:11:12", Dated(TAKEN)),
        ("2019-03-05T10:11:12Z", Dated(TAKEN)),
        ("2019.03.05 10.11.12", Dated(TAKEN)),
        ("2019:03:05:10:11:12", Dated(TAKEN)),
        ("2019/03/05 10:11", Dated(TAKEN.replace(second=0))),
        ("2019:03:05 10:11:12 PM", Dated(TAKEN.replace(hour=22))),
        ("2019:03:05   :  :  ", DAY),
        ("2019:03:05 99:99:99", DAY),
        ("0000:00:00 00:00:00", Dated()),
        ("    :  :     :  :  ", Dated()),
        ("1970:01:01 00:00:00", Dated()),
        ("2019:02:30 10:11:12", Dated()),
        ("1551748272000", Dated()),
    ],
)
def test_odd_dates_are_read_as_they_were_meant(text, expected):
    assert dated(jpeg(exif=tags(text))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Tue, 05 Mar 2019 10:11:12 +0100",
        "5 Mar 2019 01:11:12 GMT",
        "Tue 05 Mar 2019 10:11:12 AM CET",
        "Tue Mar  5 10:11:12 2019",
        "March 5, 2019 at 10:11:12 AM",
        "2019-03-05T10:11:12",
        TEXT,
    ],
)
def test_a_png_s_creation_time_is_its_date(text):
    data = png(PIXELS, chunk(b"zTXt", b"Creation Time\0\0" + zlib.compress(text.encode())))
    assert dated(data) == sealed(data) == Dated(TAKEN)


def test_when_a_scan_was_taken_counts_before_when_it_was_scanned():
    scanned = tags("2021:01:01 09:00:00", code=36868)
    assert dated(jpeg(exif=scanned)).taken == datetime(2021, 1, 1, 9)
    assert dated(jpeg(iptc(b"20190305"), exif=scanned)) == DAY
    assert dated(jpeg(iptc(b"19870000"), exif=scanned)) == Dated(datetime(1987, 1, 1), day_only=True)
    assert dated(jpeg(exif=scanned, xmp=xmp('photoshop:DateCreated="2019-03-05"'))) == DAY
    assert dated(jpeg(iptc(b"20190305"), exif=tags(code=36868))) == Dated(TAKEN)


def test_the_highest_of_a_file_s_own_ratings_counts():
    assert dated(jpeg(exif=tags(rating=5), xmp=xmp('xmp:Rating="0"'))).rating == 5
    assert dated(jpeg(exif=tags(rating=1), xmp=STARS)).rating == 4
    placed = '<xmpMM:Pantry><rdf:li xmp:Rating="5" exif:DateTimeOriginal="2001"/></xmpMM:Pantry>'
    assert dated(xmp('xmp:Rating="-1"', placed)) == Dated(rating=-1)


@pytest.mark.parametrize("syntax", ["1.2.840.10008.1.2", "1.2.840.10008.1.2.1", "1.2.840.10008.1.2.1.99"])
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_dicom_file_has_its_time(syntax):
    language = pydicom.Dataset()
    language.CodeValue = "en"
    earlier = pydicom.Dataset()
    earlier.AcquisitionDate = "20010101"
    for fields, expected in [
        ({"StudyDate": "20190304", "AcquisitionDate": "20190305", "AcquisitionTime": "101112.25"}, Dated(TAKEN)),
        ({"StudyDate": "2019.03.05", "StudyTime": "10:11:12", "ContentDate": ""}, Dated(TAKEN)),
        ({"AcquisitionDateTime": "20190305101112.5+0100", "LanguageCodeSequence": [language]}, Dated(TAKEN)),
        ({"ContentDate": "20190305", "SourceImageSequence": [earlier]}, DAY),
    ]:
        data = dicom(PIXELS[..., 0].copy(), syntax=pydicom.uid.UID(syntax), **fields)
        assert dated(data) == sealed(data) == expected


def test_a_video_s_header_is_in_utc():
    assert dated(movie(created=IN_UTC)) == dated(movie(created=IN_UTC, brand=b"3gp4")) == Dated(TAKEN)
    assert dated(movie()) == dated(movie(created=datetime(1970, 1, 1))) == Dated()
    samsung = keyed({"com.samsung.android.utc_offset": "-0130"})
    assert dated(movie(samsung, created=datetime(2019, 3, 5, 11, 41, 12))) == Dated(TAKEN)
    since_2001 = int((IN_UTC - datetime(2001, 1, 1)).total_seconds()) * 10**9
    assert dated(b"\x1a\x45\xdf\xa3\x80\x44\x61\x88" + since_2001.to_bytes(8)) == Dated(TAKEN)


def test_a_video_s_local_time_counts_before_its_header():
    listed = box(b"meta", bytes(4), handler(b"mdir"), box(b"ilst", box(b"\xa9day", text_data("2019-03-05T01:11:12Z"))))
    for note in (listed, user_text(b"\xa9day", "2019-03-05T10:11:12+0100"), box(b"CNTH", box(b"CNDA", STILLS["jpeg"]))):
        assert dated(movie(box(b"udta", note), created=datetime(2020, 1, 1))) == Dated(TAKEN)


def test_sidecars_are_read():
    fields = {"creationTime": {"timestamp": "1700000000"}, "photoTakenTime": {"timestamp": "1551748272"}}
    assert dated(json.dumps(fields).encode()) == Dated(TAKEN)
    assert dated(json.dumps(fields | {"favorited": True}).encode()) == Dated(TAKEN, 5)
    assert dated(b'{"photoTakenTime": {"timestamp": "-315651600"}}').taken == datetime(1960, 1, 1)
    for odd in ("null", "[]", '{"timestamp": "0"}', '{"timestamp": 1e999}', '{"timestamp": 1e18}', "[" * 9999):
        assert dated(b'{"photoTakenTime": %b}' % odd.encode()) == Dated()
    assert dated(OTHERS["xmp"].decode().encode("utf-16")) == Dated(TAKEN, 4)


class Counting(io.BytesIO):
    count = 0

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        return data


def test_little_of_a_large_file_is_read():
    bulk = bytes(8 << 20)
    late = b"II*\0" + (8 + len(bulk)).to_bytes(4, "little") + bulk + struct.pack("<HHHIII", 1, 36867, 2, 20, 8, 0)
    for data in (
        movie(APPLE, box(b"trak", bulk), media=bulk),
        STILLS["jpeg"] + bulk,
        png(PIXELS, after=chunk(b"IDAT", bulk) + chunk(b"eXIf", tags()[6:])),
        late[:8] + TEXT.encode() + late[27:],
    ):
        file = Counting(data)
        assert dating.of_file(file) == Dated(TAKEN, 4 if data.startswith(b"\xff") else None)
        assert file.count < 200_000


def test_damage_raises_nothing_and_gives_no_impossible_answer():
    generator = random.Random(0)
    for data in (*FILES.values(), HEIC, dicom(PIXELS[..., 0].copy(), StudyDate="20190305")):
        for _ in range(150 if len(data) < 10_000 else 0):
            damaged = bytearray(data[: generator.choice([len(data), generator.randrange(len(data)) + 1])])
            for _ in range(3):
                damaged[generator.randrange(len(damaged))] = generator.choice([0, 1, 255, generator.randrange(256)])
            found = dated(damaged)
            assert found.rating in (None, *range(-1, 6)) and 1800 <= (found.taken or TAKEN).year < 2200


@pytest.mark.parametrize(
    "name",
    [
        "IMG_20190305_101112.jpg",
        "Holiday 2001-01-01/20190305_101112(1).mp4",
        "VID_20190305_101112_345.mp4",
        "IMG20190305101112.jpg",
        "PXL_20190305_011112345.MP.jpg",
        "signal-2019-03-05-101112.jpg",
        "signal-2019-03-05-10-11-12-345.jpg",
        "photo_2019-03-05_10-11-12.jpg",
        "2019-03-05 10.11.12.jpg",
        "Screenshot_20190305-101112_Maps.png",
        "Screenshot 2019-03-05 101112.png",
        "Screenshot from 2019-03-05 10-11-12.png",
        "Screen Shot 2019-03-05 at 10.11.12 AM.png",
        "Bildschirmfoto 2019-03-05 um 10.11.12.png",
        "WhatsApp Image 2019-03-05 at 10.11.12 (2).jpeg",
        "00000IMG_00000_BURST20190305101112_COVER.jpg",
        "FB_IMG_1551748272345.jpg",
    ],
)
def test_a_name_gives_its_time(name):
    assert dating.of_name(name) == Dated(TAKEN)


def test_a_name_may_give_an_afternoon_or_only_a_day():
    assert dating.of_name("Screenshot 2019-03-05 at 1.11.12\u202fPM.png") == Dated(TAKEN.replace(hour=13))
    for name in ("IMG-20190305-WA0003.jpg", "WP_20190305_004.jpg", "2019-03-05 Beach.jpg", "20190305_Beach.jpg"):
        assert dating.of_name(name) == DAY, name


@pytest.mark.parametrize(
    "name",
    [
        "IMG_2019.jpg",
        "DSC20190305.jpg",
        "IMG_20190305.jpg",
        "20190305.jpg",
        "P1190305.JPG",
        "1551748272345.jpg",
        "20190305-1011-4212-8000-0123456789ab.jpg",
        "20190305_1234567890123456_1234567890_n.jpg",
        "20190305_ab12cd34ef_o.jpg",
        "201903051011123456.jpg",
        "1.2.840.113619.2.55.20190305.101112.dcm",
        "2019-13-05.jpg",
        "2019-03-05/a.jpg",
    ],
)
def test_a_counter_is_no_date(name):
    assert dating.of_name(name) == Dated()


LONG = "Screenshot_20220207_102421_com.snapchat.android"


@pytest.mark.parametrize(
    "folder",
    [
        {"a.jpg": "a.jpg.json", "a(1).jpg": "a.jpg(1).json", "a-edited.jpg": "a.jpg.json", "b.jpg": None},
        {"a.jpg": "a.jpg.supplemental-metadata.json", "a(2).jpg": "a.jpg.supplemental-metadata(2).json"},
        {"a.jpg": "a.jpg.json", "a(1).jpg": None, "b(1).jpg": "b(1).jpg.json", "c.jpg": "c.json"},
        {"Screenshot_2017-07-05-10-05-26.png": "Screenshot_2017-07-05-10-05-26.png.supplementa.json"},
        {f"{LONG}.jpg": f"{LONG[:-1]}.json", f"{LONG}(1).jpg": f"{LONG[:-1]}(1).json"},
    ],
)
def test_takeout_s_sidecars_are_matched(folder):
    there = set(folder.values())
    assert {name: next(filter(there.__contains__, dating.takeout_sidecars(name)), None) for name in folder} == folder
