"""Time in a catalogue only goes forward."""

import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, listed, restored, rows, stored, succeeds

MIRROR = "encrypt photos -k key -o store --mirror"
PRUNE = "prune store -k key --older-than 90d"
FILM = "Holiday/film.mp4"
YEAR = 365


def test_a_dead_clock_writes_nothing(command, store, photos, clock):
    fill(photos, {FILM: b"spoilt"})
    before = contents(store)
    clock(-27 * YEAR)
    for line in (MIRROR, PRUNE, "accept store -k key", "rm store -k key --include film.mp4"):
        result = command(line)
        assert result.status == 1 and "clock" in result.err and contents(store) == before


def test_a_clock_that_is_a_little_behind_keeps_the_order(command, store, photos, clock):
    clock(-0.5)
    for data in (b"second", b"third"):
        fill(photos, {FILM: data})
        succeeds(command, MIRROR)
    versions = rows(command("ls store -k key --history --json --include film.mp4"))
    back = [restored(command, f"--as-of {each['added']} --include film.mp4")[FILM] for each in versions]
    assert back == [LIBRARY[FILM], b"second", b"third"]


def test_a_record_from_the_future_stops_backups_until_its_time_is_waived(command, store, photos, clock):
    def edit(data):
        fill(photos, {FILM: data})
        return command(MIRROR)

    clock(10 * YEAR)
    assert edit(b"second").status == 0
    clock(1)
    assert "accept" in edit(b"third").err
    assert "wrong clock" in succeeds(command, "accept store -k key")
    clock(2)
    assert edit(b"third").status == 0
    for days, data in [(0.5, LIBRARY[FILM]), (1.5, b"second"), (3, b"third")]:
        moment = datetime.fromtimestamp(time.time() + days * 86400, UTC).isoformat()
        assert restored(command, f"--as-of {moment}")[FILM] == data
    assert "deleted 0 files" in succeeds(command, PRUNE)
    clock(100)
    assert "deleted 2 files" in succeeds(command, PRUNE)


def test_a_clock_that_has_leapt_ahead_prunes_nothing(command, store, photos, clock):
    film = stored(command, FILM)
    (photos / FILM).unlink()
    succeeds(command, MIRROR)
    clock(10 * YEAR)
    assert command(PRUNE).status == 1
    fill(photos, {"new": b"new"})
    succeeds(command, MIRROR)
    assert command(PRUNE).status == 1 and film.exists()
    clock(10 * YEAR + 91)
    succeeds(command, PRUNE)
    assert not film.exists()


def test_a_time_before_the_archive_began_is_an_error(command, store):
    result = command("decrypt store -k key -o back --as-of 2001")
    assert result.status == 1 and "held nothing" in result.err and not Path("back").exists()


@pytest.fixture
def in_berlin(monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("this system can't change its time zone")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def test_the_hour_that_comes_twice_has_its_zone(command, in_berlin, monkeypatch):
    for hour, data in ((0, b"summer"), (1, b"winter")):
        moment = int(datetime(2030, 10, 27, hour, 30, tzinfo=UTC).timestamp())
        monkeypatch.setattr(time, "time_ns", lambda moment=moment: moment * 10**9)
        fill(Path("photos"), {"a": data})
        succeeds(command, MIRROR)
    times = [line.split()[0] for line in command("ls store -k key --history").out.splitlines()]
    assert [restored(command, f"--as-of {each}")["a"] for each in times] == [b"summer", b"winter"]
    assert listed(command)["a"]["added"].endswith("+01:00")
    assert "came twice" in command("ls store -k key --as-of 2030-10-27T02:45").err
