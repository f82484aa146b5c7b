"""Runs that meet an earlier one's files, or another that is under way."""

import os
import random
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from archives import contents, fill
from image_files import png
from pictures import photograph

import blindpress
from blindpress import Key, sparse
from blindpress.atomic import partial_name
from blindpress.batch.disk import DiskPlace
from blindpress.format.container import Index


@pytest.fixture
def store(command):
    fill(Path("photos"), {"a.png": png(photograph()), "b.txt": b"notes"})
    Key.generate().save("new")
    assert command("encrypt photos -k key -o store --plain-names").status == 0
    return Path("store")


@pytest.fixture
def meanwhile(command, monkeypatch):
    """Runs a command just before the next file is written."""
    create, lines = DiskPlace.create, []

    def interrupted(place, **options):
        if lines:
            assert command(lines.pop()).status == 0
        return create(place, **options)

    monkeypatch.setattr(DiskPlace, "create", interrupted)
    return lines.append


def test_a_paused_shrink_does_not_undo_a_change_of_key(command, store, meanwhile):
    meanwhile("rekey store --in-place -k key --new-key new")
    assert command("compress store --in-place --psnr 30 --threads 1").status == 0
    assert command("verify store -k new").status == 0
    assert blindpress.info((store / "a.png.bp").read_bytes())["psnr"] < 35


def test_a_paused_rekey_does_not_undo_an_update(command, store, meanwhile):
    fill(Path("photos"), {"a.png": png(photograph(left=0))})
    meanwhile("encrypt photos -k key -o store --update")
    assert command("rekey store --in-place -k key --new-key new --threads 1").status == 0
    assert command("verify store -k new --source photos").status == 0


def test_a_paused_update_does_not_undo_a_change_of_key(command, store, meanwhile):
    fill(Path("photos"), {"b.txt": b"other notes"})
    meanwhile("rekey store --in-place -k key --new-key new")
    assert command("encrypt photos -k key -o store --update --threads 1").status == 1
    assert command("verify store/b.txt.bp -k new").status == 0
    assert command("rekey store --in-place -k key --new-key new").status == 0  # for the copy that it had set aside
    assert command("verify store -k new").status == 0


def test_a_rekey_in_place_first_clears_what_a_killed_one_left(command, store, monkeypatch):
    left, seen, create = store / partial_name(), [], DiskPlace.create
    left.write_bytes(b"it fills the disk")
    monkeypatch.setattr(DiskPlace, "create", lambda place, **rest: seen.append(left.exists()) or create(place, **rest))
    assert command("rekey store --in-place -k key").status == 0
    assert seen and not any(seen)


def test_a_rekey_in_place_follows_a_link_and_names_a_hard_one(command, store):
    Path("links").mkdir()
    for name in ("one.bp", "two.bp"):
        Path("links", name).symlink_to("../store/a.png.bp")
    result = command("rekey links --in-place -k key --new-key new")
    assert (result.status, Path("links/one.bp").is_symlink()) == (0, True) and "old keys" not in result.err
    assert command("verify store/a.png.bp -k new").status == 0
    Path("hard.bp").hardlink_to("store/b.txt.bp")
    assert "1 file: a hard link" in command("rekey store --in-place -k key --new-key new").err


def test_a_rekey_in_place_refuses_an_exclusion_that_matches_nothing(command, store):
    before = contents(store)
    assert command("rekey store --in-place -k key --new-key new --exclude '*.png'").status == 2
    assert contents(store) == before


def test_an_exclusion_may_match_either_the_copies_or_their_sources(command, store):
    assert "matches nothing" not in command("verify store -k key --source photos --exclude '*.txt'").err
    assert "matches nothing" not in command("decrypt store -k key -o back").err
    assert command("verify store -k key --source photos --exclude '*.tmp'").err.count("matches nothing") == 1


@pytest.mark.parametrize(
    ("option", "cause"),
    [("--keep-bytes", "lacks its own bytes"), ("--floor 40", "lower floor"), ("-r {other}", "fewer recipients")],
)
def test_a_weaker_copy_than_was_asked_for_is_a_conflict(command, store, option, cause):
    line = f"encrypt photos -k key -o store {option.format(other=Key.load('new').recipient)}"
    result = command(line)
    assert result.status == 1 and cause in result.err
    assert command(f"{line} --force").status == command(line).status == 0


def test_a_scrambled_copy_does_not_pass_for_a_sealed_one(command, store, key):
    blindpress.save_model(blindpress.model_from("unitary", sparse.overcomplete_dct((8, 8), 64)), "model", key)
    assert [command("encrypt photos -k key -o mixed --model model --plain-names").status for _ in range(2)] == [0, 0]
    result = command("encrypt photos -k key -o mixed --update")
    assert result.status == 1 and "only scrambled" in result.err
    assert command("encrypt photos -k key -o mixed --force").status == 0
    assert blindpress.info(Path("mixed/a.png.bp").read_bytes())["scheme"] == "sealed"
    result = command(f"encrypt photos -k key -o mixed --model model --force -r {Key.load('new').recipient}")
    assert result.status == 1 and ".bpmodel has fewer recipients" in result.err


def test_a_copy_for_a_classical_key_does_not_pass_for_a_post_quantum_one(command, store, key):
    command(f"encrypt photos -r {key.recipient} -o theirs")
    result = command(f"encrypt photos -r {Key.generate(post_quantum=True).recipient} -o theirs")
    assert result.status == 1 and result.err.count("not post-quantum") == 2


@pytest.mark.parametrize("keyed", [True, False])
def test_an_update_notices_a_change_in_a_store_that_gives_no_time(command, key, tmp_path, keyed):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        line = f"encrypt http://127.0.0.1:{server.server_port}/video -o store/ --update --plain-names "
        line += "-k key" if keyed else f"-r {key.recipient}"
        try:
            for seed in (1, 2):
                Path("video").write_bytes(data := random.Random(seed).randbytes(999))
                assert command(line).status == 0
                assert blindpress.decrypt_file(Path("store/video.bp").read_bytes(), key) == data
            assert "1 skipped" in command(line).err
        finally:
            server.shutdown()


def test_an_update_notices_a_change_within_one_tick_of_a_coarse_clock(command, key):
    for data in (b"first", b"again"):
        Path("notes").write_bytes(data)
        os.utime("notes", (2**32, 2**32))
        assert command("encrypt notes -k key -o store/ --update --plain-names").status == 0
    assert blindpress.decrypt_file(Path("store/notes.bp").read_bytes(), key) == b"again"


@pytest.mark.parametrize("option", ["", "--force"])
def test_sealed_names_that_are_one_on_the_disk_never_replace_each_other(command, option):
    fill(Path("photos"), {"Day/x": b"one", "day/x": b"two"})
    command("encrypt photos -k key -o store --hide-names")
    Path("back/Day").mkdir(parents=True)
    Path("back/day").symlink_to("Day")
    result = command(f"decrypt store -k key -o back {option}")
    assert result.status == 0 and "takes its own name for another file's" in result.err
    assert sorted(contents(Path("back/Day")).values()) == [b"one", b"two"]


def test_a_preview_needs_only_the_bytes_that_it_reads(command, store, key):
    blob = (store / "a.png.bp").read_bytes()
    sizes = Index.parse(blob).sizes
    for size in (sizes[9], sizes[9] + 100):  # The first leaves out the end of the tenth layer.
        Path("start.bp").write_bytes(blob[:size])
        assert command(f"decrypt start.bp -k key -o {size}.png --bytes {size}").status == 0
    assert command(f"decrypt store/a.png.bp -k key -o two.png --bytes {size}").status == 0
    assert Path(f"{size}.png").read_bytes() == Path("two.png").read_bytes()
    for option in ("", "--preview", "--bytes 9000"):
        assert "cut short" in command(f"decrypt start.bp -k key -o three.png {option}").err


def test_a_preview_of_a_folder_by_rate_keeps_its_sidecars(command, store):
    assert command("decrypt store -k key -o back --bpp 1").status == 0
    assert Path("back/b.txt").read_bytes() == b"notes"
