"""What a provider can do to a store, and that `verify` names each of these."""

import io
import os
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest
from archives import contents, fill
from libraries import LIBRARY, files_in, listed, records_in, restored, rows, stored, succeeds, verdicts

import blindpress
from blindpress import Key
from blindpress.archive import packing, records
from blindpress.archive.facts import Facts
from blindpress.archive.identity import Identity
from blindpress.batch.place import OpenFile
from blindpress.crypto.sealing import Readers
from blindpress.owner import stored as storing
from blindpress.owner.opening import read_preamble

CAKE, CANDLES, FILM = "Anna's birthday/cake.jpg", "Anna's birthday/candles.jpg", "Holiday/film.mp4"
UPDATE = "encrypt photos -k key -o store --update"
both_depths = pytest.mark.parametrize("depth", ["", "--quick"])


@pytest.fixture(params=["", "--plain-names"])
def edited(request, command, photos):
    """A store with three runs, and the copy `old` from before the second, which changed the film."""
    succeeds(command, f"{UPDATE} {request.param}")
    shutil.copytree("store", "old")
    for change in ({FILM: b"the new cut"}, {"later.txt": b"later"}):
        fill(photos, change)
        succeeds(command, UPDATE)
    return Path("store")


def nothing_wrong_is_restored(command):
    now = contents(Path("photos"))
    back = restored(command, "--exclude '*.png'", status=1)
    assert back.items() <= now.items()
    return back


def forged(place, key, readers, data=b"forged", **changes):
    """With all that the true file seals of itself, as only one of its readers could know it."""
    with place.open("rb") as file:
        label = replace(read_preamble(file, key), metadata=b"", **changes)
    return b"".join(storing.store(io.BytesIO(data), label, readers))


@both_depths
def test_deleted_and_swapped_files_are_named(command, edited, depth):
    cake, candles = stored(command, CAKE), stored(command, CANDLES)
    stored(command, FILM).unlink()
    data = cake.read_bytes()
    cake.write_bytes(candles.read_bytes())
    candles.write_bytes(data)
    assert verdicts(command, depth) == {CAKE: "replaced", CANDLES: "replaced", FILM: "missing"}
    assert "later.txt" in nothing_wrong_is_restored(command)
    assert "nothing to accept" in succeeds(command, "accept store -k key")
    assert f"the loss of {FILM}" in succeeds(command, "accept store -k key --force")
    assert not verdicts(command, depth)
    assert restored(command)[CAKE] == LIBRARY[CAKE] and FILM not in listed(command)


@both_depths
def test_a_file_that_is_put_back_to_an_older_version_is_named(command, edited, depth):
    stored(command, FILM).write_bytes(stored(command, FILM, "old").read_bytes())
    assert verdicts(command, depth) == {FILM: "replaced"}
    nothing_wrong_is_restored(command)


def test_an_earlier_version_that_is_deleted_is_named(command, edited):
    Path("store", rows(command("ls store -k key --history --json --include '*.mp4'"))[0]["stored"]).unlink()
    assert "an earlier Holiday/film.mp4" in command("verify store -k key --quick").err


def test_a_file_that_is_put_back_to_before_its_floor_was_raised_is_named(command, store):
    before = (place := stored(command, CAKE)).read_bytes()
    succeeds(command, "rekey store --in-place -k key --min-rating 5 --floor whole")
    place.write_bytes(blindpress.compress(before, psnr=25))
    assert verdicts(command, "--quick") == {CAKE: "resealed"}


def test_a_pruned_version_that_comes_back_is_not_adopted(command, store, photos):
    old = (place := stored(command, FILM)).read_bytes()
    (photos / FILM).unlink()
    succeeds(command, f"{UPDATE} --mirror", "prune store -k key --older-than 0")
    place.write_bytes(old)
    succeeds(command, UPDATE)
    assert FILM not in restored(command) and verdicts(command) == {place.name: "unrecorded"}
    succeeds(command, "prune store -k key --older-than 1y", "verify store -k key")


@both_depths
@pytest.mark.parametrize("stranger", ["public key", "junk", "other key", "second copy", "other archive", "archive"])
def test_a_stranger_s_file_is_named_and_never_adopted(command, store, key, friend, depth, stranger):
    film, added = stored(command, FILM), store / "0123456789abcdef01234567.bp"
    fill(Path("theirs"), {FILM: b"another film"})
    if stranger == "archive":
        succeeds(command, f"encrypt theirs -k friend -r {key.recipient} -o {(added := store / 'inner')}")
    else:
        succeeds(command, "encrypt theirs -k key -o elsewhere")
        made = {
            "public key": forged(film, key, Readers(None, (key.recipient,))),
            "junk": b"junk",
            "other key": forged(film, key, Readers(Key.generate())),
            "second copy": film.read_bytes(),
            "other archive": stored(command, FILM, "elsewhere").read_bytes(),
        }
        added.write_bytes(made[stranger])
    succeeds(command, UPDATE, "prune store -k key --older-than 0")
    assert verdicts(command, depth) == {added.name: "not made by you"}
    assert nothing_wrong_is_restored(command)[FILM] == LIBRARY[FILM]


def test_a_recipient_can_neither_replace_a_file_with_their_own_nor_add_one(command, photos, key, friend):
    succeeds(command, f"{UPDATE} -r {friend}")
    film, theirs = stored(command, FILM), Key.load("friend")
    with film.open("rb") as file:
        identity = Identity.parse(read_preamble(file, theirs).identity)
    readers = Readers(theirs, (key.recipient,))
    new = identity._replace(file=bytes(range(12)), made=time.time_ns()).sealed(b"planted", readers)
    Path("store/planted.bp").write_bytes(forged(film, theirs, readers, name=b"planted", identity=new))
    film.write_bytes(forged(film, theirs, readers))
    command(f"{UPDATE} -r {friend}")
    assert verdicts(command) == {FILM: "resealed", "planted.bp": "not made by you"}
    nothing_wrong_is_restored(command)
    assert command("rekey store --in-place -k key").status == 1
    nothing_wrong_is_restored(command)


def test_a_recipient_cannot_write_a_record(command, photos, key, friend):
    succeeds(command, f"{UPDATE} -r {friend}")
    last = records.unseal(records_in()[-1].read_bytes(), theirs := Key.load("friend"))
    facts = last.facts()
    emptied = packing.pack(Facts(facts.files).add(*(each.until(1) for each in facts.versions.values())))
    record = replace(
        last, name=f"00000009-{'0' * 16}", parents=(last.name,), packed=emptied, recipients=(key.recipient,)
    )
    Path(f"store/_catalogue/{record.name}.bprecord").write_bytes(records.seal(record, theirs, theirs))
    assert list(verdicts(command)) == [f"{record.name}.bprecord"]
    assert set(listed(command)) == set(LIBRARY)


@both_depths
@pytest.mark.parametrize("which", [0, 2, -1])
@pytest.mark.parametrize("how", ["dropped", "changed", "swapped"])
def test_a_record_that_is_dropped_or_changed_is_named(command, edited, machine, depth, which, how):
    record = records_in()[which]
    if how == "dropped":
        record.unlink()
    else:
        record.write_bytes(record.read_bytes()[:-1] + b"?" if how == "changed" else records_in()[1].read_bytes())
    assert record.name in verdicts(command, depth)
    nothing_wrong_is_restored(command)
    machine("new")
    assert verdicts(command, depth)
    assert restored(command, "--salvage", status=int((which, how) != (-1, "dropped")))[FILM] == b"the new cut"
    succeeds(command, "accept store -k key", "verify store -k key --source photos")
    machine("newer")
    succeeds(command, "verify store -k key --source photos")


@both_depths
def test_a_store_that_is_put_back_is_named_until_that_is_accepted(command, edited, machine, depth):
    shutil.rmtree("store")
    shutil.copytree("old", "store")
    result = command(f"verify store -k key {depth}")
    assert result.status == 1 and "put back" in result.err
    assert not nothing_wrong_is_restored(command)
    assert command("prune store -k key --older-than 0").status == command("ls store -k key").status == 1
    assert "put back" in command(UPDATE).err
    assert restored(command, "--salvage", status=1)["later.txt"] == b"later", "the backup went on"
    assert "put back" in command(f"verify store -k key {depth}").err
    succeeds(command, "accept store -k key", f"verify store -k key {depth}")


def test_a_new_machine_shows_how_new_the_catalogue_is(command, store, machine):
    machine("new")
    assert f"has 2 records, and the newest is of {time.strftime('%Y-')}" in succeeds(command, "verify store -k key")


@pytest.mark.parametrize("writer", ["-k key", "-k friend -r {owner}"])
def test_a_store_that_gives_way_to_another_is_named(command, store, key, friend, writer):
    shutil.rmtree("store")
    succeeds(command, f"encrypt photos/Holiday -o other {writer.format(owner=key.recipient)}")
    Path("other").rename("store")
    assert verdicts(command) == {"_catalogue": "damaged"}
    assert not restored(command, status=1)
    succeeds(command, "accept store -k key", "verify store -k key")


def test_a_backup_into_a_store_that_was_emptied_does_not_hide_the_loss(command, store):
    shutil.rmtree("store")
    result = command(UPDATE)
    assert result.status == 1 and "which has gone" in result.err and not store.exists()
    succeeds(command, f"{UPDATE} --new", UPDATE, "decrypt store -k key -o back", "verify store -k key")


def test_a_lost_catalogue_is_rebuilt_from_the_files(command, edited, machine):
    before = {path: (row["date"], row["rating"], row["stored"]) for path, row in listed(command).items()}
    files = files_in()
    shutil.rmtree("store/_catalogue")
    machine("new")
    assert verdicts(command) == {"_catalogue": "missing"}
    assert "catalogue of store is missing" in succeeds(command, "decrypt store -k key -o back")
    assert Path("back", FILM).read_bytes() == b"the new cut"
    assert command(UPDATE).status == 1
    succeeds(command, "accept store -k key", UPDATE, "verify store -k key --source photos")
    assert {path: (row["date"], row["rating"], row["stored"]) for path, row in listed(command).items()} == before
    assert files_in() == files


@pytest.mark.parametrize("target", ["--psnr 28", "--total 15kB"])
def test_an_honest_shrink_passes_and_is_reported(command, store, target):
    succeeds(command, f"compress store -o small {target}", f"compress store --in-place {target}")
    for name in ("store", "small"):
        assert "4 files: shrunk" in succeeds(command, f"verify {name} -k key --quick", f"verify {name} -k key")
    assert set(verdicts(command, "--require whole").values()) == {"shrunk"}


def test_a_quick_check_reads_only_headers_and_so_misses_a_flipped_bit(command, photos, monkeypatch):
    fill(photos, {"long.mp4": os.urandom(3 << 20)})
    succeeds(command, UPDATE)
    data = bytearray((place := stored(command, "long.mp4")).read_bytes())
    data[-99] ^= 1
    place.write_bytes(data)
    assert verdicts(command) == {"long.mp4": "damaged"}
    sizes, read = [], OpenFile.read
    monkeypatch.setattr(OpenFile, "read", lambda *given: sizes.append(len(got := read(*given))) or got)
    assert not verdicts(command, "--quick")
    assert max(sizes) <= 7168
