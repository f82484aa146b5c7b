import json
import subprocess
import sys
from pathlib import Path

import pytest
from archives import collection, container, contents, fill, scrambled, stored_whole

import blindpress
from blindpress.atomic import partial_name
from blindpress.cli import main

IN, OUT = Path("in"), Path("out")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compress(line):
    return main(["compress", *line.split()])


def quality(folder):
    return {name: blindpress.info(data)["psnr"] for name, data in contents(folder).items()}


@pytest.mark.parametrize(
    ("option", "target"), [("--bytes 1kB", {"max_bytes": 1000}), ("--bpp 1", {"bpp": 1}), ("--psnr 25", {"psnr": 25})]
)
def test_the_command_writes_what_the_library_gives(option, target):
    fill(IN, files := collection(9))
    assert compress(f"in -o out {option}") == 0
    assert contents(OUT) == {name: blindpress.compress(data, **target) for name, data in files.items()}


@pytest.mark.parametrize(
    "line",
    [
        "in -o out",
        "in -o - --bpp 1",
        "in --bpp 1",
        "in -o out --in-place --bpp 1",
        "in -o out --bpp 1 --psnr 30",
        "in -o out --bpp 1 --total 1MB",
        "in -o out --total lots",
        "in -o out --bpp nan",
        "in -o out --bpp 1 -k key",
        "in -o in --bpp 1 --force",
        "in/a.bp -o in/a.bp --bpp 1 --force",
        "-o out --bpp 1",
    ],
)
def test_wrong_usage_writes_nothing(line):
    fill(IN, {"a.bp": container()})
    assert compress(line) == 2
    assert contents(Path()) == {"in/a.bp": container()}


def test_one_file_below_its_floor_is_an_error_that_names_the_nearest_size(capsys):
    fill(IN, {"a.bp": container(floor=28)})
    assert compress("in/a.bp -o out --bytes 300") == 1
    error, hint = capsys.readouterr().err.splitlines()
    assert error == "error: in/a.bp: 300 B is below the owner's floor of 28 dB"
    assert not OUT.exists()
    assert compress("in/a.bp -o out --bytes " + "".join(hint.split()[6:8])) == 0


def test_in_a_folder_none_of_our_files_goes_missing(capsys):
    ours = {"ok.bp": container(), "floor.bp": container(floor=28), "cut.bp": container()[:-9]}
    ours |= {"video.bp": stored_whole(9000), "faces.bpmodel": stored_whole(9000, 1, bytes(8))}
    fill(IN, ours | {"plain.txt": b"a secret"})
    assert compress("in -o out --bytes 500 --json") == 1
    status = {Path(row["path"]).name: row["status"] for row in json.loads(capsys.readouterr().out)}
    assert {name for name in status if status[name] == "done"} == {"ok.bp", "faces.bpmodel"}
    assert status["plain.txt"] == "failed"
    shrunk = {"ok.bp": blindpress.compress(ours["ok.bp"], max_bytes=500)}
    assert contents(OUT) == ours | shrunk | {"floor.bp": blindpress.compress(ours["floor.bp"], psnr=28)}


def test_a_rerun_skips_what_is_done_and_only_force_replaces_the_rest(capsys):
    fill(IN, collection(3))
    assert compress("in -o out --bpp 1") == compress("in -o out --bpp 1") == 0
    assert "3 skipped" in capsys.readouterr().err
    first = contents(OUT)
    assert compress("in -o out --bpp 2") == 1
    assert contents(OUT) == first
    assert compress("in -o out --bpp 2 --force") == 0
    assert all(len(data) > len(first[name]) for name, data in contents(OUT).items())


KEYS = {
    "plain": b"AGE-SECRET-KEY-1QQQ\n",
    "post-quantum": b"# created: 2026\n# public key: age1pq1" + b"q" * 1950 + b"\nAGE-SECRET-KEY-PQ-1QQQ\n",
    "after long comments": b"# a note\n" * 2000 + b"AGE-SECRET-KEY-PQ-1QQQ\n",
    "UTF-16": "AGE-SECRET-KEY-1QQQ\r\n".encode("utf-16"),
    "locked by age": b"age-encryption.org/v1\n-> scrypt c2FsdA 18\nAAAA\n--- AAAA\n\x00\xff",
    "armoured": b"\r\n-----BEGIN AGE ENCRYPTED FILE-----\r\nYWdl\r\n-----END AGE ENCRYPTED FILE-----\r\n",
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize(
    "line", ["compress a.bp --bytes 1MB", "encrypt a -k key", "decrypt a.bp -k key", "rekey a.bp -k key"]
)
def test_force_never_replaces_a_key(command, kind, line):
    fill(Path(), {"a": b"notes", "other": KEYS[kind]})
    command("encrypt a -k key -o a.bp")
    result = command(f"{line} -o other --force")
    assert (result.status, Path("other").read_bytes()) == (1, KEYS[kind]) and "is a key" in result.err


@pytest.mark.parametrize("target", ["--bpp 1", "--psnr 25"])
def test_a_sidecar_has_no_pixels_and_so_misses_no_rate(target):
    fill(IN, {"a.bp": container(), "a.xmp.bp": stored_whole(900)})
    assert compress(f"in -o out {target}") == 0
    assert contents(OUT)["a.xmp.bp"] == stored_whole(900)


def test_in_place_a_mistyped_exclusion_changes_nothing(capsys):
    fill(IN, files := collection(3))
    assert compress("in --in-place --bpp 1 --exclude in/1") == 2
    assert contents(IN) == files


def test_a_dry_run_clears_nothing():
    fill(IN, files := {"a.bp": container(), partial_name(): b"left"})
    assert compress("in --in-place --bpp 1 --dry-run") == 0
    assert contents(IN) == files


def test_force_is_not_offered_for_what_it_would_not_replace(capsys):
    fill(Path(), {"a.bp": container()})
    Path("out").symlink_to("unmounted/a.bp")
    assert compress("a.bp -o out --bpp 1 --force") == 1
    assert "broken link" in capsys.readouterr().err


def test_a_file_that_has_a_hard_link_frees_nothing(capsys):
    fill(IN, {"a.bp": container()})
    Path("kept.bp").hardlink_to("in/a.bp")
    assert compress("in --in-place --psnr 22") == 0
    assert "freed 0 B" in capsys.readouterr().err


def test_in_place_keeps_a_link_a_link():
    fill(Path(), {"a.bp": container()})
    Path("link.bp").symlink_to("a.bp")
    assert compress("link.bp --in-place --psnr 22") == 0
    assert Path("link.bp").is_symlink()
    assert quality(Path()) == {"a.bp": 22, "link.bp": 22}


def test_in_place_a_total_counts_a_file_once_however_it_is_reached():
    fill(IN, files := collection(6))
    Path("in/link.bp").symlink_to("0/0000.png.bp")
    assert compress(f"in ./in/1 --in-place --total {sum(map(len, files.values()))}") == 0
    assert contents(IN) == files | {"link.bp": files["0/0000.png.bp"]}


@pytest.mark.parametrize(
    ("option", "cause"), [("--model key", "not a provider's model"), ("--scheduler nonsense://a", "scheduler")]
)
def test_a_wrong_model_or_scheduler_stops_the_run_before_any_work(option, cause, key, capsys):
    fill(IN, collection(2))
    key.save("key")
    assert compress(f"in -o out --bpp 1 {option}") == 1
    assert cause in capsys.readouterr().err and not OUT.exists()


def test_a_total_is_filled_keeps_floors_and_beats_an_equal_split():
    fill(IN, collection(200))
    assert compress("in -o equal --bytes 1200") == 0
    fill(IN, {"floor.bp": container(floor=30), "whole.bp": container(floor="whole"), "m.bpmodel": stored_whole(5000)})
    assert compress("in -o out --total 240kB --min-quality 0") == 0
    assert 0.99 * 240_000 <= sum(map(len, contents(OUT).values())) <= 240_000
    found = quality(OUT)
    assert (found["floor.bp"], found["whole.bp"], found["m.bpmodel"]) == (30, None, None)
    assert min(filter(None, found.values())) > min(quality(Path("equal")).values())


@pytest.mark.parametrize("target", ["--total 20kB --min-quality 0", "--psnr 26"])
def test_a_dry_run_writes_nothing_and_tells_what_the_run_does(capsys, target):
    fill(IN, files := collection(12))
    assert compress(f"in --in-place {target} --dry-run") == 0
    said = capsys.readouterr().out
    assert compress(f"in --in-place {target} --dry-run --json") == 0
    planned = {row["path"].removeprefix("in/"): row["bytes_out"] for row in json.loads(capsys.readouterr().out)}
    assert contents(IN) == files
    assert compress(f"in --in-place {target}") == 0
    assert {name: len(data) for name, data in contents(IN).items()} == planned
    freed = sum(map(len, files.values())) - sum(planned.values())
    assert float(said.split()[2]) == pytest.approx(freed / 1000, abs=0.1)
    assert said.split("quality: ")[1].partition("(")[2].startswith(f"{min(quality(IN).values()):g} dB")
    assert "12 files would stop being whole" in said


@pytest.mark.parametrize("target", ["--bytes 3kB", "--total 9kB --min-quality 0"])
def test_a_dry_run_notices_an_output_that_the_run_would_refuse(capsys, target):
    fill(IN, files := collection(3))
    fill(OUT, taken := {min(files): b"something else"})
    assert compress(f"in -o out {target} --dry-run") == 1
    assert "--force" in capsys.readouterr().err
    assert contents(OUT) == taken


def test_the_dictionaries_of_a_served_store_are_not_among_its_files():
    fill(IN, (files := collection(2)) | {".blindpress-dictionaries/faces.npy": b"atoms"})
    assert compress("in -o out --bytes 3kB") == 0
    assert contents(OUT).keys() == files.keys()


def test_a_total_codes_scrambled_files_and_keeps_to_its_plan(capsys):
    fill(
        IN, scrambled(3) | {"floor.bp": scrambled(1, floor=36)["0.bp"], "sealed.bp": container(layers=30, last=30_000)}
    )
    assert compress("in --total 16kB --dry-run --json") == 0
    planned = {row["path"].removeprefix("in/"): row["psnr"] for row in json.loads(capsys.readouterr().out)}
    assert compress("in --total 16kB --in-place") == 0
    assert quality(IN) == planned
    assert planned["floor.bp"] >= 36
    assert 0.97 * 16_000 <= sum(map(len, contents(IN).values())) <= 16_000


def test_a_total_that_cannot_be_met_changes_nothing(capsys):
    fill(IN, files := collection(12))
    assert compress("in --in-place --total 1kB") == 1
    assert "the smallest allowed total is" in capsys.readouterr().err
    assert contents(IN) == files


def test_dropping_layers_and_info_load_nothing_heavy():
    fill(IN, collection(2))
    script = """
import sys
from blindpress.atomic import partial_name
from blindpress.cli import main
assert main(["compress", "in", "-o", "out", "--total", "3kB", "--min-quality", "0"]) == 0
assert main(["info", "out"]) == 0
assert not {"numpy", "numba", "cryptography", "fsspec", "blindpress.owner"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_disk_that_really_fills_damages_nothing_and_a_rerun_finishes():
    private_mounts = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    OUT.mkdir()
    mount = "mount -t tmpfs -o size=64k none out"
    if subprocess.run(["env", *private_mounts, mount], capture_output=True).returncode:
        pytest.skip("a small disk needs unshare and mount")
    fill(IN, files := collection(30))
    command = '"$0" -m blindpress compress in -o out --bytes 1MB'
    script = f"{mount}; {command} && exit 1; cp -r out full; mount -o remount,size=1m out; {command}; cp -r out rerun"
    done = subprocess.run([*private_mounts, script, sys.executable], capture_output=True, text=True, check=True)
    assert "the disk is full" in done.stderr
    assert contents(Path("full")).items() < files.items()
    assert contents(Path("rerun")) == files


@pytest.mark.parametrize(("floor", "offered"), [(0, True), ("whole", False)])
def test_a_lower_min_quality_is_offered_only_if_it_would_help(capsys, floor, offered):
    fill(IN, {"a.bp": container(floor=floor)})
    assert compress("in -o out --total 100 --min-quality 20") == 1
    assert ("--min-quality" in capsys.readouterr().err) == offered
