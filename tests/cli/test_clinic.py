"""What the commands tell a clinic is true, and their hints work."""

import json
import re
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from image_files import dicom, noise, tiff
from pictures import photograph
from pydicom import uid

RGB = photograph(64, 80)
SCAN = RGB[..., 1].astype(np.uint16) * 8 + (noise(64, 80) & 7)


def in_folder(data):
    Path("scans").mkdir()
    Path("scans/a").write_bytes(data)


def test_the_hint_to_keep_pixels_works_on_the_same_store(command):
    in_folder(dicom(SCAN, syntax=uid.JPEGLSLossless, streams=[bytes(imagecodecs.jpegls_encode(SCAN))]))
    backup = "encrypt scans -k key -o store --floor error=4"
    options = re.search(r"again with (.*) to give", command(backup).err)[1]
    assert "only with --force" in command(f"{backup} --keep-pixels").err
    assert "verbatim" not in command(f"{backup} {options}").err
    assert "--force" not in command(f"{backup} --keep-pixels").err
    assert command("compress store -o thinner --max-error 4").status == 0
    assert "errors of at most 4" in command("decrypt thinner -k key -o back").err


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (dicom(RGB, "YBR_FULL"), "YBR"),
        (tiff(SCAN, compression="zlib", tile=(32, 32), extratags=[(65000, "I", 1, 8, True)]), "may be an offset"),
        (tiff(RGB[..., 0], colormap=noise(3, 256, dtype=np.uint16)), "palette"),
    ],
    ids=["YBR", "a private number", "a palette"],
)
def test_a_file_that_keeps_its_bytes_gets_the_reason_and_no_hint(command, source, reason):
    in_folder(source)
    said = command("encrypt scans -k key -o store --floor error=4").err
    assert "always keeps its bytes" in said and reason in said and "--keep-pixels" not in said


def test_encrypt_and_compress_say_that_the_floor_stays(command):
    in_folder(dicom(SCAN))
    Path("scans/notes.txt").write_text("no picture")
    assert "floor" not in command("encrypt scans -k key -o store").err
    for options in ("", "--force"):
        assert (
            "1 file: its floor stays whole" in command(f"encrypt scans -k key -o store --floor error=4 {options}").err
        )
    assert "held at the owner's floor, whole" in command("compress store --dry-run --max-error 4").err
    assert command("rekey store -k key --in-place --floor error=4").status == 0
    assert "floor stays" not in command("encrypt scans -k key -o store --floor error=4").err


def test_a_single_file_says_so_too(command):
    Path("a.dcm").write_bytes(dicom(SCAN))
    command("encrypt a.dcm -k key -o a.bp --floor error=1")
    assert "its floor stays error=1" in command("encrypt a.dcm -k key -o a.bp --update --floor error=4").err
    assert "held at the owner's floor, error=1" in command("compress a.bp --dry-run --max-error 4").err
    assert "floor" not in command("compress a.bp --dry-run --max-error 1").err


def test_the_stated_psnr_is_at_least_what_the_bound_gives(command):
    Path("a.tif").write_bytes(tiff(RGB, RGB[::8, ::8]))
    command("encrypt a.tif -k key -o a.bp")
    assert "(36 dB)" in command("compress a.bp -o b.bp --max-error 4").err  # 20 log(255 / 4) is 36.09.
    assert "36 dB or better, errors of at most 4" in command("decrypt b.bp -k key -o b.tif").err
    assert json.loads(command("info b.bp --json").out)[0]["psnr"] == 36
