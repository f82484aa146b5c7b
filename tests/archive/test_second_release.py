"""An archive of release 0.2.0 carries on."""

import shutil
import struct
from datetime import datetime
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import files_in, floors, listed, restored, stored, succeeds, verdicts
from videos import movie

import blindpress
from blindpress.archive import packing
from blindpress.archive.catalogue import Catalogue
from blindpress.archive.facts import Facts
from blindpress.archive.memory import state_file
from blindpress.archive.sent import SentLog
from blindpress.batch import locate
from blindpress.format.wire import counted
from blindpress.imagefiles.attachments.parts import Part

ARCHIVES = Path(__file__).parents[1] / "vectors/2/archives"
STARS = Path(__file__).parents[1] / "owner/stars-format-2.bp"
BACK_UP = "encrypt home -k owner -o store"


@pytest.fixture(params=["hidden", "plain"])
def home(request, command, machine):
    """Its owner's folder, on a machine that has no journal yet."""
    shutil.copytree(ARCHIVES / request.param, "store")
    for name in ("owner", "friend"):
        shutil.copy(ARCHIVES / f"{name}.key", name)
    succeeds(command, "decrypt store -k owner -o home")
    machine("upgraded")
    return Path("home")


@pytest.mark.parametrize("option", ["", "--update", "--mirror", "--mirror --force"])
def test_its_first_backup_uploads_nothing_and_removes_nothing(command, home, option):
    before = contents(Path("store"))
    (home / "notes.txt").unlink()
    succeeds(command, f"{BACK_UP} {option}", f"{BACK_UP} {option}", "verify store -k owner")
    assert files_in() == {name: data for name, data in before.items() if name.endswith(".bp")}
    assert "notes.txt" in listed(command, key="owner")


def test_its_later_backups_follow_the_folder_and_keep_its_readers(command, home):
    succeeds(command, BACK_UP)
    fill(home, {"notes.txt": b"the third draft"})
    (home / "2019/twin.xmp").unlink()
    succeeds(command, f"{BACK_UP} --mirror", "prune store -k owner --older-than 0", "verify store -k owner")
    assert restored(command, key="owner") == contents(home)
    assert restored(command, key="friend")["notes.txt"] == b"the third draft"


@pytest.mark.parametrize("cure", [BACK_UP, "accept store -k owner"])
def test_a_picture_that_was_ruined_fails_until_it_is_stored_again_or_accepted(command, home, cure):
    succeeds(command, "compress store --in-place --quality 1")
    assert verdicts(command, "--quick", key="owner") == {"renamed.jpg": "shrunk", "2019/twin.jpg": "shrunk"}
    succeeds(command, cure, "verify store -k owner")
    assert (restored(command, key="owner") == contents(home)) == (cure == BACK_UP)


def test_tidy_gives_its_files_a_policy_s_floor_and_readers(command, home, key):
    Path("policy.toml").write_text(f'floor = "quality=70"\nrecipients = ["{key.recipient}"]')
    succeeds(command, "policy store -k owner --set policy.toml", "tidy store -k owner", "verify store -k owner")
    assert restored(command) == contents(home) and floors(command)["renamed.jpg"] == "quality=70"
    assert "renamed.jpg" in restored(command, key="friend")


def test_the_dates_that_it_missed_are_read_from_its_files(command, key):
    fill(Path("home"), {"clip.mp4": movie(created=datetime(2015, 3, 14, 12))})
    succeeds(command, "encrypt home -k key -o store")
    date = listed(command)["clip.mp4"]["date"]
    catalogue = Catalogue(locate("store"), key)
    (file,) = catalogue.facts.files.values()
    catalogue.append(Facts().add(file._replace(taken=None, dated=False).revised()))
    assert listed(command)["clip.mp4"]["date"] == date != listed(command, "--quick")["clip.mp4"]["date"]
    assert set(restored(command, "--before 2016")) == {"clip.mp4"}
    succeeds(command, "encrypt home -k key -o store")
    assert listed(command, "--quick")["clip.mp4"]["date"] == date


def test_a_sender_s_log_is_still_read(command, key):
    """It had a line for each file: a hash of the path, and the file in layout 1."""
    fill(Path("card"), {"a": b"first"})
    line = f"encrypt card -r {key.recipient} -o store --update"
    succeeds(command, line)
    log = SentLog(locate("store"))
    (file,) = log.facts.files.values()
    packed = packing.pack(Facts().add(file))
    terms = packed[: packed.index(file.id) - 1]
    row = struct.pack(
        "<12s12s16s24xQQqqbBII", *file[:2], file.digest, file.size, file.stored_size, file.made, 0, 0, 0, 0, 0
    )
    facts = terms + counted(row) + counted(f"{file.stored}\0".encode()) + bytes(3)
    path = state_file(locate("store"), "sent")
    path.write_text(f"{path.read_text().split()[0]}\n{log.hashed('a')} {facts.hex()}")
    for journal in path.parent.glob(f"{path.stem}*.journal"):
        journal.unlink()
    assert "1 skipped" in succeeds(command, line)
    fill(Path("card"), {"a": b"second"})
    succeeds(command, line, "accept store -k key")
    assert restored(command) == {"a": b"second"}
    assert blindpress.decrypt_file(stored(command, "a"), key) == b"second"


@pytest.mark.parametrize("reason", ["overrated", "HDR gain map"])
def test_tidy_leaves_a_picture_that_shrinking_would_harm(command, monkeypatch, reason):
    if reason != "overrated":
        monkeypatch.setattr("blindpress.owner.losses.announced_in", lambda xmp: Part.GAIN_MAP)
    fill(Path("store"), {"stars.jpg.bp": STARS.read_bytes()})
    shutil.copy(ARCHIVES.parent / "owner.key", "owner")
    assert reason in succeeds(command, "accept store -k owner", "tidy store -k owner --quality 70")
    assert files_in() == {"stars.jpg.bp": STARS.read_bytes()}
