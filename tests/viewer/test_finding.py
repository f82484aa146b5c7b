"""What the handlers answer, with no browser: searches, earlier versions, albums and scans."""

import base64
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from archives import fill
from image_files import dicom, saved
from libraries import picture, succeeds
from pictures import photograph
from PIL import Image
from viewing import folder_of

from blindpress import imagefiles
from blindpress.batch import locate
from blindpress.jobs.owner.model_cache import ModelCache
from blindpress.viewer.handlers import Browsing

SUMMER = {
    "2022/Łódź/a.jpg": picture(0, "2022:07:02 10:00:00"),
    "2022/b2.jpg": picture(30, "2022:07:14 10:00:00"),
    "2022/c.jpg": picture(60, "2022:07:22 10:00:00"),
    "4 July/d.jpg": picture(90, "2021:02:07 10:00:00"),
}


@pytest.fixture
def browse(command, key):
    return lambda files=None: Browsing(locate(folder_of(command, files) if files else "own"), ModelCache(key, None))


def listing(browsing, search="", **fields):
    return browsing.answer("listing", fields | ({"q": browsing.answer("seal", {"search": search})} if search else {}))


def names(browsing, search="", **fields):
    return [row["name"] for row in listing(browsing, search, **fields)["first"]]


def album(browsing, name):
    return next(each for each in browsing.answer("albums", {}) if each["name"] == name)


def shown(browsing, name, path="exact", **fields):
    (row,) = listing(browsing, name)["first"]
    address = browsing.answer(path, {"id": row["id"], "side": "500"} | fields)
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))), int)[..., 0]


def test_the_handlers_need_no_web_framework():
    code = "import sys, blindpress.viewer.handlers; sys.exit(bool({'fastapi', 'starlette'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_date_is_found_however_it_is_written(browse):
    browsing = browse(SUMMER)
    for search in "July 14, 2022", "14/07/2022", "7/14/2022", "14.7.2022", "14th of july", "2022-07-14", "14 jul 2022":
        assert names(browsing, search) == ["b2.jpg"], search
    assert names(browsing, "2 july 2022") == names(browsing, "lodz") == names(browsing, "LODZ july") == ["a.jpg"]
    assert names(browsing, "july 2022") == names(browsing, "2022-07") == ["c.jpg", "b2.jpg", "a.jpg"]
    assert names(browsing, "4 july") == names(browsing, "2021") == ["d.jpg"]


def test_a_search_says_where_else_it_finds_something(browse, command):
    browse(SUMMER)
    Path("files/2022/c.jpg").unlink()
    succeeds(command, "encrypt files -k key -o own --mirror")
    browsing = browse()
    assert listing(browsing, "c.jpg")["elsewhere"] == {"earlier": 1}
    assert listing(browsing, "july 2022", album=album(browsing, "Łódź")["id"])["elsewhere"]["outside"] == 1


def test_earlier_tells_deleted_replaced_and_renamed_apart(browse, command):
    before = browse(SUMMER)
    old_album, old_id = album(before, "Łódź")["id"], listing(before, "a.jpg")["first"][0]["id"]
    Path("files/2022/Łódź").rename("files/2022/Poland")
    Path("files/2022/c.jpg").unlink()
    Path("files/2022/b2.jpg").write_bytes(picture(30, "2022:07:14 10:00:00", stars=3))
    fill(Path("files"), {f"more/{n}.txt": b"%d" % n for n in range(3)})
    succeeds(command, "encrypt files -k key -o own --mirror")
    browsing = browse()
    fates = {row["name"]: row["fate"] for row in listing(browsing, earlier="true")["first"]}
    assert fates == {"c.jpg": "deleted", "b2.jpg": "replaced"}
    assert names(browsing, earlier="true", fate="renamed") == ["a.jpg"]
    assert listing(browsing, album=old_album)["movedTo"] == album(browsing, "Poland")["id"]
    assert listing(browsing, locate=old_id)["positions"] == {old_id: names(browsing).index("a.jpg")}


def test_an_albums_card_and_its_page_count_alike(browse):
    card = album(browsing := browse(SUMMER), "2022")
    assert card["count"] == len(names(browsing, album=card["id"])) == 3


def test_a_series_is_in_the_order_of_its_numbers(browse):
    assert names(browse({f"IM{n}.txt": b"%d" % n for n in (1, 2, 10, 11)})) == [f"IM{n}.txt" for n in (1, 2, 10, 11)]


def test_a_scan_is_shown_in_its_window_and_a_hot_pixel_blackens_nothing(browse):
    ramp = np.tile(np.arange(0, 2000, 20, dtype=np.uint16), (60, 1))
    hot = ramp.copy()
    hot[0, 0] = 65535
    window = {"WindowCenter": [0, 500], "WindowWidth": [401, 9], "RescaleIntercept": -1000, "RescaleSlope": 1}
    browsing = browse({"ct.dcm": dicom(ramp, **window), "hot.png": saved(hot, "png")})
    assert shown(browsing, "ct.dcm")[30, [0, 40, 50, 60, 99]] == pytest.approx([0, 0, 128, 255, 255], abs=2)
    assert shown(browsing, "hot.png")[30, [1, 50, 99]] == pytest.approx([3, 128, 255], abs=12)
    part = shown(browsing, "hot.png", "region", x="40", y="10", w="20", h="20")
    assert np.array_equal(part, shown(browsing, "hot.png")[10:30, 40:60])


def test_a_compressed_loop_is_decoded_once_for_all_of_its_frames(browse, monkeypatch):
    frames = np.stack([photograph(32, 32, grey=True, left=40 * n) for n in range(4)])
    streams = [saved(frame, "JPEG2000", no_jp2=True) for frame in frames]
    browsing = browse({"loop.dcm": dicom(frames, syntax="1.2.840.10008.1.2.4.90", streams=streams)})
    reads = []
    monkeypatch.setattr(imagefiles, "read", lambda data, read=imagefiles.read: reads.append(1) or read(data))
    assert all(np.array_equal(shown(browsing, "loop", frame=str(n)), frames[n]) for n in range(4))
    assert len(reads) == 1


def test_a_small_copy_is_never_larger_than_its_original(browse):
    stripes = np.tile(np.uint8([[0, 0, 255], [255, 255, 0]]), (300, 200, 1))
    files = {
        "rough.jpg": saved(photograph(400, 600, top=0, left=0), "jpeg", quality=50),
        "flat.png": saved(stripes, "png"),
    }
    browsing = browse(files)
    for row in listing(browsing)["first"]:
        assert len(browsing.saved(row["id"], "small")[1]) <= len(files[row["name"]])


def test_a_picture_stands_for_its_companions_and_clutter_is_hidden(browse, monkeypatch):
    files = {"IMG_1.jpg": picture(), "IMG_1.mov": b"video", "IMG_1.AAE": b"edits", "@eaDir/x.jpg": picture(50)}
    with monkeypatch.context() as patch:  # as release 0.2.0 backed up
        patch.setattr("blindpress.archive.clutter._SYSTEM_NAMES", frozenset())
        browsing = browse(files | {".DS_Store": b"folders"})
    assert len(browsing.library.current) == 5
    (row,) = listing(browsing)["first"]
    assert (row["name"], row["live"]) == ("IMG_1.jpg", True)
    assert {each["name"] for each in browsing.answer("facts", {"id": row["id"]})["companions"]} == {
        "IMG_1.mov",
        "IMG_1.AAE",
    }
    assert len(browsing.ids({})) == 3 and names(browsing, ".aae") == ["IMG_1.AAE"]
