"""An owner's folder, from the first run to the check before the sources are deleted."""

import io
import json
import os
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import files_in
from pictures import photograph
from PIL import Image

from blindpress import Key
from blindpress.crypto.sealing import Readers
from blindpress.owner import stored
from blindpress.owner.encrypt import encrypt_file
from blindpress.owner.preamble import Preamble


def saved(format, left=220):
    Image.fromarray(photograph(left=left)).save(file := io.BytesIO(), format)
    return file.getvalue()


SOURCES = {
    "2019/a.jpg": saved("jpeg"),
    "2019/b.bmp": saved("bmp"),
    "2019/notes.txt": b"a sidecar\n" * 9,
    "cut.jpg": saved("jpeg")[:1500],
    "empty": b"",
    os.fsdecode(b"caf\xe9 \x1b[31m\n.webp"): saved("webp"),
}


@pytest.fixture
def store(command):
    fill(Path("photos"), SOURCES)
    os.utime("photos/2019/a.jpg", ns=(0, 1_234_567_890_123_456_789))
    return command("encrypt photos -k key -o store --plain-names")


def statuses(result):
    return {Path(row["path"]).name: row["status"] for row in json.loads(result.out)}


def test_every_file_comes_back_with_its_name_bytes_and_time(command, store):
    assert store.status == 0
    assert set(files_in()) == {f"{name}.bp" for name in SOURCES}
    assert "cut.jpg: stored verbatim: " in store.err
    assert command("decrypt store -k key -o back").status == 0
    assert contents(Path("back")) == SOURCES
    assert Path("back/2019/a.jpg").stat().st_mtime_ns == 1_234_567_890_123_456_789


def test_a_shrunk_file_gets_a_fitting_format_and_a_notice(command, store):
    command("compress store -o small --psnr 25")
    said = command("decrypt small -k key -o back").err
    assert {"2019/a.jpg", "2019/b.bmp.png", "2019/notes.txt"} < set(contents(Path("back")))
    assert said.count("was shrunk") == 2
    assert "\x1b" not in said


def test_a_format_applies_to_images_alone(command, store):
    assert command("decrypt store -k key -o back --format jpeg").status == 0
    back = contents(Path("back"))
    assert back["2019/b.bmp.jpg"].startswith(b"\xff\xd8")
    assert all(back[name] == SOURCES[name] for name in ("2019/a.jpg", "2019/notes.txt"))


def test_two_files_never_decrypt_to_one_name(command):
    fill(Path("photos"), {"a.jpg": saved("jpeg"), "a.jpg.png": saved("png", left=0)})
    command("encrypt photos -k key -o store --plain-names")
    command("compress store -o small --psnr 25")
    result = command("decrypt small -k key -o back --force --json --format png")
    assert statuses(result) == {"a.jpg.bp": "done", "a.jpg.png.bp": "done"}
    converted, own = sorted(contents(Path("back")))
    assert own == "a.jpg.png" and converted.startswith("a.jpg.conflict-")
    result = command("decrypt small/a.jpg.bp small/a.jpg.png.bp -k key -o loose --force --json --format png")
    assert statuses(result) == {"a.jpg.bp": "failed", "a.jpg.png.bp": "done"}


def test_one_bad_file_does_not_stop_the_rest(command, store):
    Path("store/2019/b.bmp.bp").write_bytes(b"junk")
    assert command("decrypt store -k key -o back").status == 1
    assert set(contents(Path("back"))) == set(SOURCES) - {"2019/b.bmp"}


def test_a_second_decrypt_finishes_the_job_and_replaces_nothing(command, store):
    fill(Path("back"), {"empty": b"", "2019/notes.txt": b"edited"})
    found = statuses(command("decrypt store -k key -o back --json"))
    assert (found["empty.bp"], found["notes.txt.bp"], found["a.jpg.bp"]) == ("skipped", "failed", "done")
    assert Path("back/2019/notes.txt").read_bytes() == b"edited"


@pytest.mark.parametrize("option", ["", "--update", "--force"])
def test_a_second_run_adds_what_is_missing_and_never_undoes_a_shrink(command, store, option):
    command("compress store/2019/a.jpg.bp --in-place --psnr 25")
    shrunk = Path("store/2019/a.jpg.bp").read_bytes()
    Path("photos/empty").rename("photos/new")
    assert command(f"encrypt photos -k key -o store {option}").status == 0
    after = contents(Path("store"))
    assert after["2019/a.jpg.bp"] == shrunk
    assert {"new.bp", "empty.bp"} < set(after)


def test_a_changed_source_is_a_conflict_until_an_update_is_asked_for(command, store):
    before = files_in()
    Path("photos/2019/notes.txt").write_bytes(SOURCES["2019/notes.txt"].upper())
    os.utime("photos/2019/notes.txt", (5, 5))
    os.utime("photos/2019/b.bmp", (5, 5))  # as a copy of the folder would
    second = command("encrypt photos -k key -o store --json")
    assert (second.status, statuses(second)["notes.txt"], statuses(second)["b.bmp"]) == (1, "failed", "skipped")
    assert "conflict" in second.err
    assert files_in() == before
    command("encrypt photos -k key -o store --update")
    assert [name for name, data in before.items() if data != files_in()[name]] == ["2019/notes.txt.bp"]


def test_excluded_files_are_left_out_and_any_other_is_a_failure(command):
    fill(Path("photos"), {"a.txt": b"a", "b.tmp": b"b"})
    os.mkfifo("photos/pipe")
    assert command("encrypt photos -k key -o store --exclude '*.tmp'").status == 1
    assert command("encrypt photos -k key -o store --exclude '*.tmp' --exclude pipe").status == 0
    assert len(files_in()) == 1


def test_hidden_names_are_restored_and_a_second_run_adds_no_copies(command):
    fill(Path("photos"), SOURCES)
    for _ in range(2):
        assert command("encrypt photos -k key -o store --hide-names").status == 0
    hidden = files_in()
    assert [len(name) for name in hidden] == [27] * len(SOURCES)
    assert b"notes" not in b"".join(hidden.values())
    command("decrypt store -k key -o back")
    assert contents(Path("back")) == SOURCES
    assert command("verify store -k key --source photos").status == 0


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{here}/escaped", "link/escaped"])
def test_a_sealed_name_never_leaves_the_output(command, key, name):
    preamble = Preamble(name=name.format(here=Path.cwd()).encode())
    fill(Path("store"), {"x.bp": b"".join(stored.store(io.BytesIO(b"x"), preamble, Readers(key)))})
    Path("back").mkdir()
    Path("back/link").symlink_to(Path.cwd())
    assert command("decrypt store -k key -o back --force").status == 1
    assert not Path("escaped").exists()


def test_verify_writes_nothing_and_can_require_a_quality(command, store):
    command("compress store/2019/b.bmp.bp --in-place --psnr 30")
    before = contents(Path())
    asked = ["", "--source photos", "--require 30", "--require 35", "--require whole"]
    assert [command(f"verify store -k key {option}").status for option in asked] == [0, 0, 0, 1, 1]
    assert contents(Path()) == before


@pytest.mark.parametrize(
    "fault",
    [
        lambda: Path("store/empty.bp").unlink(),
        lambda: Path("photos/new").write_bytes(b"new"),
        lambda: Path("photos/2019/b.bmp").write_bytes(saved("bmp", left=0)),
        lambda: Path("photos/2019/notes.txt").write_bytes(SOURCES["2019/notes.txt"] + b"more"),
        lambda: Path("store/2019/a.jpg.bp").write_bytes(Path("store/2019/b.bmp.bp").read_bytes()),
    ],
)
@pytest.mark.parametrize("shrunk", [False, True])
def test_verify_finds_a_source_with_no_matching_copy(command, store, fault, shrunk):
    if shrunk:
        command("compress store --in-place --psnr 30")
    fault()
    result = command("verify store -k key --source photos")
    assert result.status == 1
    assert "no sound, matching copy" in result.err


def test_rekey_moves_a_folder_to_a_new_key_and_can_be_run_again(command, store):
    Key.generate().save("new")
    command("rekey store/2019 -k key --new-key new --in-place")
    assert command("rekey store -k key --new-key new --in-place").status == 0
    assert "doesn't open" in command("verify store -k key").err
    assert set(statuses(command("verify store/2019 -k key --json")).values()) == {"failed"}
    assert command("verify store -k new --source photos").status == 0


def test_names_as_long_as_a_disk_allows_come_back(command):
    sources = {"é" * 125 + f"{n}.jpg": saved("jpeg", left=n) for n in range(2)}
    fill(Path("photos"), sources)
    for line in ["encrypt photos -o store --plain-names"] * 2 + [
        "verify store --source photos",
        "decrypt store -o back",
    ]:
        assert command(f"{line} -k key").status == 0
    assert contents(Path("back")) == sources
    command("compress store --in-place --psnr 25")
    assert command("decrypt store -k key -o small --format png").status == 0
    assert len(list(Path("small").glob("éé*.png"))) == 2


@pytest.mark.parametrize("name", ["2019/b.bmp", "2019/notes.txt"])
def test_a_source_that_is_written_to_meanwhile_gets_no_copy(command, monkeypatch, name):
    def encrypt_and_edit(*arguments):
        made = encrypt_file(*arguments)
        fill(Path("photos"), {name: SOURCES[name][::-1]})
        return made

    os.utime(fill(Path("photos"), {name: SOURCES[name]}) / name, (5, 5))
    monkeypatch.setattr("blindpress.owner.encrypt.encrypt_file", encrypt_and_edit)
    result = command("encrypt photos -k key -o store")
    assert (result.status, files_in()) == (1, {})
    assert "changed while it was being read" in result.err


def test_a_misnamed_image_decrypted_to_its_own_name_keeps_its_bytes(command):
    fill(Path("photos"), {"download.jpg": saved("webp")})
    command("encrypt photos -k key -o store --plain-names")
    command("decrypt store/download.jpg.bp -k key -o copy.JPG")
    assert Path("copy.JPG").read_bytes() == saved("webp")


def test_verify_says_which_sources_have_only_a_shrunk_copy(command, store):
    command("compress store/2019/b.bmp.bp --in-place --psnr 30")
    said = command("verify store -k key --source photos").err
    assert said.count("was shrunk") == 1 and "b.bmp.bp: was shrunk" in said


def test_a_locked_key_can_come_through_a_pipe(command, store, key, monkeypatch):
    monkeypatch.setenv("BLINDPRESS_PASSPHRASE", "sesame")
    reading, writing = os.pipe()
    os.write(writing, key.to_text("sesame").encode())
    os.close(writing)
    assert command(f"verify store -k /dev/fd/{reading}").status == 0
    os.close(reading)


def test_decrypt_passes_over_models_and_nothing_that_is_only_named_like_one(command, key):
    sources = {"faces.bpmodel/a.txt": b"a", "b.bpmodel": b"b"}
    fill(Path("photos"), sources)
    command("encrypt photos -k key -o store")
    fill(Path("store"), {"mine": b"".join(stored.store(io.BytesIO(b"model"), Preamble(), Readers(key), bytes(8)))})
    assert command("decrypt store -k key -o back").status == 0
    assert contents(Path("back")) == sources


def test_an_empty_store_does_not_pass_for_verified(command):
    Path("unmounted").mkdir()
    assert command("verify unmounted -k key").status == 1


def test_the_key_among_the_sources_is_never_said_to_be_safe_to_delete(command):
    fill(Path("photos"), {"a.txt": b"a", "my.key": Path("key").read_bytes()})
    result = command("encrypt photos -k photos/my.key -o store")
    assert (result.status, len(files_in())) == (1, 1) and "it is the key" in result.err
    assert command("verify store -k photos/my.key --source photos").status == 1
