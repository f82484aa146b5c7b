"""Changes that a file's size, time or name would hide; and other programs' clutter."""

import cProfile
import io
import os
import pstats
import shutil
from pathlib import Path

import numpy as np
import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, picture, records_in, restored, stored, succeeds
from pictures import photograph
from PIL import Image

MIRROR = "encrypt photos -k key -o store --mirror"
UPDATE = "encrypt photos -k key -o store --update"
CAKE, FILM = "Anna's birthday/cake.jpg", "Holiday/film.mp4"
APPLE_DOUBLE = b"\0\5\26\7" + bytes(78)


def test_an_edit_that_keeps_the_size_and_the_time_is_stored(command, store, photos):
    before = (photos / FILM).stat()
    (photos / FILM).write_bytes(edited := LIBRARY[FILM][::-1])
    os.utime(photos / FILM, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "encrypt --update" in command("verify store -k key --source photos").err
    succeeds(command, UPDATE, "verify store -k key --source photos")
    assert restored(command)[FILM] == edited


def test_slices_of_one_size_and_time_can_be_renumbered(command):
    photos = fill(Path("photos"), {f"{n}.raw": b"slice %d" % n for n in range(5)})
    for path in photos.iterdir():
        os.utime(path, (10**9, 10**9))
    succeeds(command, MIRROR)
    for n in reversed(range(5)):
        (photos / f"{n}.raw").rename(photos / f"{n + 1}.raw")
    succeeds(command, MIRROR)
    assert restored(command) == contents(photos)


def test_adding_an_extension_is_a_rename(command, store, photos):
    fill(photos, {"IM0001": b"a scan"})
    succeeds(command, MIRROR)
    (photos / "IM0001").rename(photos / "IM0001.dcm")
    succeeds(command, MIRROR)
    assert set(listed(command)) == set(contents(photos))


def test_a_deeper_picture_with_equal_values_is_a_change(command):
    for kind in (np.uint8, np.uint16):
        Image.fromarray(photograph()[..., 0].astype(kind)).save(file := io.BytesIO(), "png")
        fill(Path("photos"), {"a.png": file.getvalue()})
        succeeds(command, UPDATE)
    assert np.asarray(Image.open(io.BytesIO(restored(command)["a.png"]))).dtype == np.uint16


def test_a_picture_leaves_though_another_has_its_name_and_an_extension(command, store, photos):
    fill(photos, {"g.jpg": picture(200)})
    succeeds(command, MIRROR)
    (photos / "g.jpg").unlink()
    fill(photos, {"g.jpg.jpg": picture(250)})
    succeeds(command, MIRROR)
    assert set(listed(command)) == set(contents(photos))


def test_a_renamed_restore_comes_back_in_the_format_that_its_name_says(command, photos):
    fill(photos, {"scan.bmp": picture(format="bmp")})
    succeeds(command, MIRROR, "compress store -o small --quality 60", "decrypt small -k key -o home")
    Path("home/scan.bmp.png").rename("home/scan.png")
    succeeds(command, "encrypt home -k key -o store --mirror")
    assert restored(command)["scan.png"].startswith(b"\x89PNG")


def test_sources_that_are_named_like_our_own_files_are_stored(command):
    files = {".0123456789abcdef.bp-partial": b"one", ".blindpress-dictionaries/a.npy": b"two", "_catalogue/a": b"3"}
    fill(Path("photos"), files)
    succeeds(command, MIRROR, "verify store -k key --source photos")
    assert restored(command) == files == contents(Path("photos"))


@pytest.mark.parametrize("naming", ["", "--plain-names"])
@pytest.mark.parametrize("first", [{"a/b": b"in a folder", "a/c/d": b"deeper"}, {"a": b"a file"}])
def test_a_folder_and_a_file_of_one_name_both_come_back(command, naming, first):
    second = {"a/b": b"in a folder"} if "a" in first else {"a": b"a file"}
    for files in (first, second):
        shutil.rmtree("photos", ignore_errors=True)
        fill(Path("photos"), files)
        succeeds(command, f"{UPDATE} {naming}")
    back = restored(command)
    assert second.items() < back.items() and sorted(back.values()) == sorted([*first.values(), *second.values()])
    succeeds(command, "encrypt back -k key -o store --mirror")
    assert restored(command) == back


def test_clutter_in_a_store_is_ignored(command, store):
    film = stored(command, FILM)
    record = records_in()[-1]
    clutter = {
        ".DS_Store": b"Bud1",
        "_catalogue/.DS_Store": b"Bud1",
        f"._{film.name}": APPLE_DOUBLE,
        f"_catalogue/._{record.name}": APPLE_DOUBLE,
        f"{film.stem} (Anna's conflicted copy 2027-01-04).bp": film.read_bytes(),
        f"_catalogue/{record.stem}.sync-conflict-20270104-101112-ABCDEFG.bprecord": record.read_bytes(),
        f"@eaDir/{film.name}/SYNOINDEX_MEDIA_INFO": b"22 serialization",
        ".stfolder/marker": b"",
    }
    fill(store, clutter)
    succeeds(command, "verify store -k key", "info store", "ls store -k key", "decrypt store -k key -o back", MIRROR)
    succeeds(command, "compress store -o small --quality 70", "compress store --in-place --total 1MB")
    succeeds(command, "rekey store --in-place -k key", "prune store -k key --older-than 0", "verify small -k key")
    assert contents(Path("back")).keys() == LIBRARY.keys()


def test_what_only_a_system_made_is_left_out_and_counted(command, photos):
    clutter = {".DS_Store": b"Bud1", "Holiday/Thumbs.db": b"x", "Holiday/._beach.jpg": APPLE_DOUBLE}
    fill(photos, clutter | {"Holiday/@eaDir/beach.jpg/SYNOPHOTO_THUMB_M.jpg": picture(200)})
    users = {"._named so.jpg": picture(250), "a (conflicted copy).txt": b"mine"}
    fill(photos, users)
    assert "4 files" in succeeds(command, MIRROR)
    assert set(listed(command)) == {*LIBRARY, *users}
    succeeds(command, "verify store -k key --source photos")


def test_identical_files_with_plain_names_cost_no_more_each_as_they_grow(command, monkeypatch):
    """It counts calls, which don't vary as times do."""

    def calls(number):
        line = f"encrypt photos{number} -k key -o store{number} --plain-names --update --threads 1"
        for data in (b"first", b"second"):
            fill(Path(f"photos{number}"), dict.fromkeys(map(str, range(number)), data))
            with cProfile.Profile() as profile:
                succeeds(command, line)
        for path in Path(f"photos{number}").iterdir():
            os.utime(path, (1, 1))
        with cProfile.Profile() as again:
            succeeds(command, line)
        return pstats.Stats(profile, again).total_calls

    _, few, more, most = map(calls, (1, 40, 80, 160))  # The first pays for imports.
    assert most - more < 2.1 * (more - few)


def test_a_summary_counts_no_record_as_a_file(command, store):
    assert f"compressed {len(files_in())} files:" in succeeds(command, "compress store -o small --quality 70")


def test_spaces_around_a_listed_name_are_no_error(command, store):
    Path("list").write_text(f"{stored(command, CAKE).name} \n \n")
    before = stored(command, CAKE).stat().st_size
    succeeds(command, "compress store --in-place --files-from list --quality 60")
    assert stored(command, CAKE).stat().st_size < before
