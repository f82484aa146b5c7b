"""`blindpress.Archive`."""

import io
import os
import pickle
import random
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest
from archives import contents, fill
from libraries import LIBRARY, flip
from pictures import photograph
from PIL import Image

import blindpress
from blindpress import Archive
from blindpress.batch.disk import DiskPlace
from blindpress.batch.place import OpenFile

CAKE, CANDLES, FILM = "Anna's birthday/cake.jpg", "Anna's birthday/candles.jpg", "Holiday/film.mp4"


@pytest.fixture
def archive(photos, key):
    archive = Archive("store", key)
    assert archive.backup(photos).ok
    return archive


def test_each_call_reports_every_path_and_its_progress(archive, photos):
    fill(photos, {FILM: b"the new cut"})
    seen = []
    report = archive.backup("photos", progress=seen.append)
    assert not report.ok and {each.path: each.status for each in report} == dict.fromkeys(LIBRARY, "skipped") | {
        FILM: "failed"
    }
    assert [(each.done, each.total) for each in seen] == [(n, 6) for n in range(1, 7)] and seen[-1].share == 1
    calls = [
        lambda **told: archive.backup(Path("photos"), update=True, **told),
        lambda **told: archive.restore("back", **told),
        lambda **told: archive.verify(source="photos", **told),
        lambda **told: archive.prune(timedelta(0), **told),
        lambda **told: archive.tidy(quality=70, max_rating=3, **told),
        lambda **told: archive.rekey(floor=20, min_rating=5, **told),
        lambda **told: archive.remove(include=FILM, **told),
    ]
    for call in calls:
        seen.clear()
        report = call(progress=seen.append)
        assert report.ok and len(report) and [each.outcome for each in seen] == list(report)
    assert Path("back", FILM).read_bytes() == b"the new cut"
    assert archive.verify().worst[0] >= 70


@pytest.mark.parametrize("before", ["2020", 2020, date(2020, 1, 1)])
def test_a_selection_is_keywords(archive, before):
    assert [entry.path for entry in archive.listing(before=before)] == [CAKE, CANDLES]
    (entry,) = archive.listing(before=before, min_rating=5, include="*.jpg")
    assert (entry.date.year, entry.rating, entry.size) == (2019, 5, len(LIBRARY[CAKE]))
    assert archive.place_of(entry.file).exists()


def test_a_picture_is_read_as_an_array_and_a_preview_fetches_only_its_start(archive, photos, monkeypatch):
    Image.fromarray(photograph(600, 800)).save(photos / "large.jpg", quality=95)
    archive.backup(photos)
    assert np.array_equal(archive.read(CAKE), Image.open(io.BytesIO(LIBRARY[CAKE])))
    sizes = []
    read = OpenFile.read
    monkeypatch.setattr(OpenFile, "read", lambda *given: sizes.append(len(got := read(*given))) or got)
    assert pickle.loads(pickle.dumps(archive)).read("large.jpg", fit=64).shape == (48, 64, 3)
    assert sum(sizes) < (photos / "large.jpg").stat().st_size / 3
    with pytest.raises(blindpress.StoreError, match="lists no"):
        archive.read("nothing.jpg")


@pytest.mark.parametrize("deflates", [False, True])
def test_a_video_is_a_seekable_file(archive, photos, deflates):
    rng = random.Random(0)
    video = b"".join(b"%09d" % n for n in range(400_000)) if deflates else rng.randbytes(3_500_000)
    archive.backup(fill(photos, {"long.mp4": video}))
    with archive.open("long.mp4") as file:
        assert file.seek(0, os.SEEK_END) == len(video)
        for start in [len(video) - 5, 2**20 - 200, 0, *(rng.randrange(len(video)) for _ in range(20))]:
            file.seek(start)
            assert file.read(70_000) == video[start : start + 70_000]
    assert archive.open(CAKE).read() == LIBRARY[CAKE]


def test_no_byte_of_a_damaged_video_is_given_out(archive, photos):
    archive.backup(fill(photos, {"long.mp4": random.Random(0).randbytes(3_000_000)}))
    (entry,) = archive.listing(include="long.mp4")
    flip(Path("store", entry.file.stored))
    with archive.open("long.mp4") as file, pytest.raises(blindpress.DamagedError):
        file.read()


def test_one_file_still_begins_an_archive_and_a_writer_needs_no_key(photos, key):
    assert Archive("sent", None).backup(photos / FILM, recipients=[key.recipient]).ok
    assert Archive("sent", key).accept().ok and Archive("sent", key).restore("back").ok
    assert contents(Path("back")) == {"film.mp4": LIBRARY[FILM]}


def test_a_policy_is_set_from_text_and_read_back(archive):
    archive.set_policy('budget = "1GB"')
    assert archive.policy().budget == 10**9 and archive.tidy().budget == 10**9


def test_an_empty_include_never_stands_for_everything(archive, friend):
    before = contents(Path("store"))
    for call in (
        lambda: archive.rekey("out", recipients=[friend], include=[]),
        lambda: archive.tidy(quality=50, include=()),
        lambda: archive.remove(include=iter([]), max_rating=5),
        lambda: archive.restore("out", include=set()),
    ):
        with pytest.raises(blindpress.UsageError, match="include is empty"):
            call()
    assert contents(Path("store")) == before and not Path("out").exists()


def test_include_may_be_a_path_or_none(archive):
    assert [entry.path for entry in archive.listing(include=Path(FILM))] == [FILM]
    assert {entry.path for entry in archive.listing(include=None, exclude=None)} == set(LIBRARY)


def test_nothing_is_recorded_in_a_store_that_will_not_replace_files(archive, monkeypatch):
    archive.remove(include=FILM)
    before = contents(Path("store"))
    create = DiskPlace.create

    def add_only(place, *, overwrite=False, **options):
        if overwrite:
            raise place.failure("write", PermissionError())
        return create(place, **options)

    monkeypatch.setattr(DiskPlace, "create", add_only)
    for call in (
        lambda: archive.rekey(new_key=blindpress.Key.generate()),
        lambda: archive.prune(timedelta(0)),
        lambda: archive.tidy(quality=50),
    ):
        with pytest.raises(blindpress.StoreError, match="nothing was changed"):
            call()
    assert contents(Path("store")) == before


def test_a_secret_key_in_the_wrong_place_is_not_shown(archive, key):
    secret = key.to_text()
    for call in (
        lambda: Archive(secret, key).listing(),
        lambda: archive.backup(secret),
        lambda: archive.restore(secret),
        lambda: archive.remove(include=secret),
        lambda: archive.open(secret),
        lambda: archive.set_policy(Path(secret)),
    ):
        with pytest.raises(blindpress.WrongKeyError) as refusal:
            call()
        assert secret.split()[-1] not in str(refusal.value)


def test_a_policy_can_be_set_as_it_was_read(archive):
    archive.set_policy(archive.policy())
    archive.set_policy('budget = "5GB"')
    archive.set_policy(archive.policy())
    for wrong in ({"budget": "1GB"}, "policy.toml", replace(archive.policy(), budget=10**9)):
        with pytest.raises(blindpress.UsageError) as refusal:
            archive.set_policy(wrong)
        assert "not TOML" not in str(refusal.value)
    assert archive.policy().budget == 5 * 10**9


def test_reading_what_is_no_picture_points_to_open(archive):
    with pytest.raises(blindpress.ImageError) as refusal:
        archive.read(FILM)
    assert "Archive.open" in refusal.value.hint
    with pytest.raises(blindpress.MissingError):
        archive.read("absent")
