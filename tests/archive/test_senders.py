"""Writers that have only a public key."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, picture, restored, succeeds, verdicts

from blindpress.archive.sent import SentLog
from blindpress.jobs.owner.backup.ledgers import SenderLedger

CARD = {"DCIM/IMG_0001.JPG": picture(300, "2025:01:02 03:04:05", stars=3), "DCIM/MOV_0002.MP4": b"a video " * 99}
VIDEO = "DCIM/MOV_0002.MP4"


@pytest.fixture
def send(command, key):
    fill(Path("card"), CARD)
    return f"encrypt card -r {key.recipient} -o store"


@pytest.mark.parametrize("naming", ["", "--plain-names"])
def test_another_video_of_the_same_name_size_and_time_is_never_skipped(command, send, naming):
    assert "2 skipped" in succeeds(command, f"{send} {naming}", send)
    before = Path("card", VIDEO).stat()
    Path("card", VIDEO).write_bytes(other := b"another " * 99)
    os.utime(Path("card", VIDEO), ns=(0, before.st_mtime_ns))
    result = command(send)
    assert result.status == 1 and "conflict" in result.err
    for data in (other, CARD[VIDEO]):
        Path("card", VIDEO).write_bytes(data)
        succeeds(command, f"{send} --update")
        assert restored(command) == CARD | {VIDEO: data}
    succeeds(command, "accept store -k key", "verify store -k key --source card")
    assert len(command("ls store -k key --history").out.splitlines()) == 4


def test_an_update_from_a_camera_whose_clock_was_reset_is_still_the_later(command, send, monkeypatch):
    succeeds(command, send)
    Path("card", VIDEO).write_bytes(b"later")
    with monkeypatch.context() as patch:
        patch.setattr("time.time_ns", lambda: 10**9)
        succeeds(command, f"{send} --update")
    succeeds(command, "accept store -k key")
    assert restored(command)[VIDEO] == b"later"


def test_a_second_camera_s_file_of_the_same_name_is_kept_beside_the_first(command, send, machine):
    succeeds(command, send)
    machine("second camera")
    Path("card", VIDEO).write_bytes(b"another " * 99)
    succeeds(command, send, "accept store -k key", "prune store -k key --older-than 0")
    assert sorted(restored(command).values()) == sorted([*CARD.values(), b"another " * 99])


def test_with_plain_names_a_machine_that_has_sent_nothing_trusts_nothing(command, send, machine):
    succeeds(command, f"{send} --plain-names")
    machine("second camera")
    assert command(f"{send} --plain-names").err.count("conflict") == 2


def test_what_was_sent_is_not_yours_until_you_accept_it(command, store, send):
    succeeds(command, send, "encrypt photos -k key -o store --mirror", "prune store -k key --older-than 0")
    assert list(verdicts(command).values()) == ["not made by you"] * 2
    assert set(restored(command, status=1)) == set(listed(command)) == set(LIBRARY)
    assert succeeds(command, "accept store -k key --after 2025 --min-rating 3") == "accepted DCIM/IMG_0001.JPG\n"
    assert len(verdicts(command)) == 1
    succeeds(command, "accept store -k key", "encrypt photos -k key -o store --mirror", "verify store -k key")
    assert CARD.items() < restored(command).items()


def test_a_sent_file_that_the_owner_then_imports_is_not_uploaded_again(command, store, send, photos):
    succeeds(command, send, "accept store -k key")
    before = files_in()
    shutil.copytree("card/DCIM", photos / "2025", copy_function=shutil.copy)
    succeeds(command, "encrypt photos -k key -o store", "verify store -k key --source photos")
    assert files_in() == before


def test_a_sender_s_word_for_a_digest_is_not_taken(command, store, send, photos, monkeypatch):
    lie = hashlib.sha256(true := b"the true" * 99).digest()
    with monkeypatch.context() as patch:
        patch.setattr(SenderLedger, "sealed_digest", lambda *_: lie)
        succeeds(command, send, "accept store -k key")
    fill(photos, {VIDEO: true})
    succeeds(command, "encrypt photos -k key -o store --update")
    assert restored(command)[VIDEO] == true


def test_a_file_that_the_store_has_lost_is_sent_again(command, send):
    succeeds(command, send)
    next(Path("store").glob("*.bp")).unlink()
    assert "1 file, 1 skipped" in succeeds(command, send)
    assert restored(command) == CARD


def test_a_kill_before_the_journal_is_written_sends_nothing_twice(command, send, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SentLog, "append", lambda log, facts: log.facts.merge(facts))
        patch.setattr("blindpress.archive.journal.Journal.save", lambda _: None)
        succeeds(command, send)
    before = files_in()
    succeeds(command, send, send)
    assert files_in() == before


def test_a_rerun_for_another_recipient_is_a_conflict(command, send, friend):
    succeeds(command, send)
    line = f"encrypt card -r {friend} -o store"
    assert command(line).err.count("sealed for other recipients") == 2
    assert "2 skipped" in succeeds(command, f"{line} --force", line)


def test_a_provider_cannot_make_a_sender_show_its_names(command, send, machine):
    machine("camera")
    fill(Path("store"), {"planted.jpg.bp": b"x"})
    assert "unless you give --plain-names" in succeeds(command, send)
    state = contents(Path(os.environ["XDG_STATE_HOME"]))
    assert state and not any("MOV" in name for name in files_in())
    assert not any(word in data for data in state.values() for word in (b"MOV", b"MOV".hex().encode()))


def test_a_sender_cannot_mirror(command, send):
    assert command(f"{send} --mirror").status == 2
