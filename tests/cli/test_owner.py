"""The owner's commands, on single files."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pictures import photograph, psnr
from PIL import Image

from blindpress import Key

PICTURE = photograph()


@pytest.fixture
def encrypted(command):
    Image.fromarray(PICTURE).save("a.png")
    assert command("encrypt a.png -k key -o a.png.bp").status == 0


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def test_the_main_job(command, encrypted):
    assert command("decrypt a.png.bp -k key -o whole.png").status == 0
    assert np.array_equal(pixels("whole.png"), PICTURE)
    assert command("compress a.png.bp -o small.bp --psnr 30").status == 0
    (facts,) = json.loads(command("info small.bp --json").out)
    said = command("decrypt small.bp -k key -o small.png").err
    assert f"shrunk, to quality {facts['quality']} ({facts['psnr']:g} dB or better)" in said
    assert 30 <= facts["psnr"] <= psnr(PICTURE, pixels("small.png"))
    assert Path("small.png").stat().st_mode & 0o777 == 0o600


def test_keygen_prints_the_public_key_and_never_overwrites(command, monkeypatch):
    monkeypatch.setenv("BLINDPRESS_PASSPHRASE", "open sesame")
    made = command("keygen -o new --passphrase")
    assert made.out.strip() == str(Key.load("new", "open sesame").recipient)
    assert "keep a copy" in made.err
    before = Path("new").read_bytes()
    assert command("keygen -o new").status == 1
    assert Path("new").read_bytes() == before
    assert command("encrypt key -k new -o sealed").status == 0


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("decrypt a.png.bp -k other -o out.png", 1, "key doesn't open"),
        ("decrypt flipped.bp -k key -o out.png", 1, "damaged"),
        ("decrypt cut.bp -k key -o out.png", 1, "cut short"),
        ("decrypt a.png -k key -o out.png", 1, "not a blindpress file"),
        ("decrypt a.png.bp -k absent -o out.png", 1, "absent"),
        ("decrypt a.png.bp -k key -o out.png --model absent", 1, "absent"),
        ("decrypt a.png.bp -k key -o out.png --format docx", 2, "docx"),
        ("compress a.png.bp -o out.png --bytes 10", 1, "first layer"),
        ("encrypt a.png -o out.png", 2, "nobody could decrypt"),
        ("encrypt a.png -k key -o out.png --floor high", 2, "not a floor"),
        ("encrypt a.png -k key -o out.png --scheduler tcp://127.0.0.1:1", 2, "your key"),
        ("encrypt a.png -k key", 2, "--output"),
    ],
)
def test_a_failure_is_one_line_and_a_hint_and_leaves_no_file(command, encrypted, line, status, cause):
    Key.generate().save("other")
    blob = Path("a.png.bp").read_bytes()
    Path("cut.bp").write_bytes(blob[:-1])
    Path("flipped.bp").write_bytes(blob[:-1] + bytes([blob[-1] ^ 1]))
    before = set(Path().iterdir())
    result = command(line)
    error, hint = result.err.splitlines()
    assert (result.status, error[:6], hint[:5]) == (status, "error:", "hint:")
    assert cause in error
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("line", ["encrypt a.png -k key", "decrypt a.png.bp -k key", "rekey a.png.bp -k key"])
def test_nothing_is_overwritten_without_force_and_a_key_or_an_input_never(command, encrypted, line):
    Key.generate().save("other")
    Path("taken").write_bytes(b"mine")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for output in ("taken", "key --force", "other --force", f"{line.split()[1]} --force"):
        assert command(f"{line} -o {output}").status != 0
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert command(f"{line} -o taken --force").status == 0
    assert Path("taken").read_bytes() != b"mine"


def test_a_failure_leaves_an_existing_output_untouched(command, encrypted):
    Path("cut.bp").write_bytes(Path("a.png.bp").read_bytes()[:-1])
    Path("out.png").write_bytes(b"mine")
    assert command("decrypt cut.bp -k key -o out.png --force").status == 1
    assert "replaces nothing" in command("decrypt cut.bp -k key -o out.png --force --salvage").err
    assert Path("out.png").read_bytes() == b"mine"
    assert "salvaged at" in command("decrypt cut.bp -k key -o new.png --salvage").err
    assert psnr(PICTURE, pixels("new.png")) > 35


def test_an_extension_picks_the_format(command, encrypted):
    command("decrypt a.png.bp -k key -o a.jpg")
    with Image.open("a.jpg") as image:
        assert image.format == "JPEG"


def test_a_whole_file_gets_its_original_name(command, encrypted):
    command("encrypt a.png -k key -o renamed")
    command("decrypt renamed -k key -o out/")
    assert [path.name for path in Path("out").iterdir()] == ["a.png"]


def test_a_public_key_encrypts(command, encrypted, key):
    other = Key.generate()
    other.save("other")
    Path("team").write_text(f"# the team\n{other.recipient}\n")
    assert command(f"encrypt a.png -r {key.recipient} -r team -o shared.bp").status == 0
    assert [command(f"verify shared.bp -k {name}").status for name in ("key", "other")] == [0, 0]


def test_compress_loads_no_key_code_and_no_numpy(encrypted):
    program = (
        "import sys; from blindpress.cli import main; main(['compress', 'a.png.bp', '-o', 'small.bp', '--bpp', '1']);"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert Path("small.bp").exists()
    assert not {"blindpress.owner", "cryptography", "numpy", "numba"} & set(loaded)


def test_kernels_run_with_nowhere_to_cache_them(tmp_path):
    program = (
        "import numba.core.caching as c, numpy; c.CacheImpl._locator_classes = [];"
        "from blindpress.codec.entropy import rangecoder as r; print(r.tell(r.encoder(64)) >= 0)"
    )
    environment = os.environ | {"HOME": str(tmp_path / "absent")}
    assert subprocess.check_output([sys.executable, "-c", program], text=True, env=environment) == "True\n"
