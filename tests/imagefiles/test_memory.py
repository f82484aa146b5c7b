"""The user's limit on pixels, and what happens when memory runs out."""

import io
import struct
import subprocess
import sys
import tracemalloc
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from image_files import chunk, dicom, pixels_of, png, saved, tiff
from jpegs import with_size
from pictures import photograph

import blindpress
from blindpress import imagefiles
from blindpress.errors import DamagedImageError, LimitError, UsageError

RGB = photograph(40, 56)
VARIABLE = "BLINDPRESS_MAX_PIXELS"


def test_a_picture_over_the_user_s_limit_is_stored_whole_and_never_decoded(command, monkeypatch):
    Path("a.png").write_bytes(png(RGB))
    monkeypatch.setenv(VARIABLE, "2239")
    monkeypatch.setattr(imagecodecs, "png_decode", lambda _: pytest.fail("it was decoded"))
    result = command("encrypt a.png -k key -o a.bp")
    assert result.status == 0 and "stored verbatim" in result.err and VARIABLE in result.err
    assert command("decrypt a.bp -k key -o b.png").status == 0 and Path("b.png").read_bytes() == png(RGB)


def test_an_encrypted_file_over_the_user_s_limit_is_refused(key, monkeypatch):
    blob = blindpress.encrypt(RGB, key)
    monkeypatch.setenv(VARIABLE, "2240")
    assert np.array_equal(blindpress.decrypt(blob, key), RGB)
    monkeypatch.setenv(VARIABLE, "2239")
    for use in (lambda: blindpress.decrypt(blob, key), lambda: blindpress.compress(blob, psnr=30)):
        with pytest.raises(LimitError, match=f"2,240 pixels .* {VARIABLE}"):
            use()


def test_the_user_cannot_raise_the_limit(monkeypatch):
    monkeypatch.setenv(VARIABLE, "9000000000")
    with pytest.raises(imagefiles.ImageError, match="500,000,000"):
        imagefiles.read(b"P5 30000 30000 255\n")


@pytest.mark.parametrize("value", ["50MP", "-1", "1e6"])
def test_a_limit_that_is_no_number_is_an_error_and_stores_nothing_whole(value, key, tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(png(RGB))
    monkeypatch.setenv(VARIABLE, value)
    for image in (RGB, tmp_path / "a.png"):
        with pytest.raises(UsageError, match=VARIABLE):
            blindpress.encrypt(image, key)


def test_a_jpeg_inside_a_tiff_is_not_allocated_at_the_size_that_it_declares():
    source = with_size(tiff(RGB, compression="jpeg"), 6000, 6000)
    tracemalloc.start()
    try:
        with pytest.raises(DamagedImageError):
            imagefiles.read(source)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def gif(screen, frame):
    return b"GIF89a%b\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0%b\0\2\2D\1\0;" % (
        screen.to_bytes(2, "little") * 2,
        frame.to_bytes(2, "little") * 2,
    )


def vast_tiff():
    source = bytearray(tiff(RGB, compression="zlib", metadata=None))
    with tifffile.TiffFile(io.BytesIO(source)) as file:
        for code in (256, 257, 278):
            struct.pack_into("<I", source, file.pages[0].tags[code].valueoffset, 22000)
    return bytes(source)


VAST = {
    "screen.gif": gif(22000, 1),
    "frame.gif": gif(1, 13000),
    "a.png": png(RGB)[:8]
    + chunk(b"IHDR", struct.pack(">IIBB3x", 22000, 22000, 16, 6))
    + chunk(b"IDAT", zlib.compress(bytes(99)))
    + chunk(b"IEND"),
    "a.bmp": saved(RGB, "BMP")[:18] + struct.pack("<ii", 22000, 22000) + saved(RGB, "BMP")[26:],
    "a.tif": vast_tiff(),
    "a.dcm": dicom(RGB, "RGB", Rows=22000, Columns=22000),
}


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
def test_a_small_file_that_declares_a_vast_picture_takes_little_memory_and_gets_a_copy(command):
    Path("in").mkdir()
    for name, source in VAST.items():
        Path("in", name).write_bytes(source)
    script = (
        "import resource, sys; from blindpress.cli import main;"
        "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30));"
        "sys.exit(main('encrypt in -k key -o store --threads 1'.split()))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "memory" not in result.stderr
    assert command("decrypt store -k key -o back").status == 0
    assert {path.name: path.read_bytes() for path in Path("back").iterdir()} == VAST


def failing(times, error, decode):
    errors = [error] * times

    def run(*arguments, **options):
        if errors:
            raise errors.pop()
        return decode(*arguments, **options)

    return run


def test_an_image_that_memory_cannot_hold_fails_and_is_coded_by_the_next_run(command, monkeypatch):
    Path("a.png").write_bytes(png(RGB))
    monkeypatch.setattr(imagecodecs, "png_decode", failing(1, MemoryError(), imagecodecs.png_decode))
    result = command("encrypt a.png -k key -o out/ --plain-names")
    assert result.status != 0 and "not enough memory" in result.err and not Path("out/a.png.bp").exists()
    assert command("encrypt a.png -k key -o out/ --plain-names").status == 0
    assert blindpress.info(Path("out/a.png.bp").read_bytes())["width"] == 56


def test_a_decoder_that_fails_once_does_not_make_an_image_damaged(monkeypatch):
    error = imagecodecs.Jpeg2kError("opj_decode or opj_end_decompress failed")
    monkeypatch.setattr(imagecodecs, "jpeg2k_decode", failing(1, error, imagecodecs.jpeg2k_decode))
    assert np.array_equal(pixels_of(saved(RGB, "JPEG2000")), RGB)


SQUEEZED = """
import resource, sys
from blindpress import imagefiles
small, large = (open(path, "rb").read() for path in sys.argv[1:])
imagefiles.read(small)
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (30 << 20), -1))
try:
    imagefiles.read(large)
except Exception as error:
    print(isinstance(error, MemoryError))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
@pytest.mark.parametrize(
    "encode",
    [
        lambda pixels: saved(pixels, "JPEG", progressive=True, subsampling=0),
        lambda pixels: saved(pixels, "WEBP", method=0),
        lambda pixels: bytes(imagecodecs.jpeg2k_encode(pixels)),
    ],
    ids=["jpeg", "webp", "jpeg2000"],
)
def test_a_decoder_that_really_runs_out_of_memory_is_not_taken_to_mean_damage(encode, tmp_path):
    (tmp_path / "small").write_bytes(encode(RGB))
    (tmp_path / "large").write_bytes(encode(np.full((2200, 2500, 3), 77, np.uint8)))
    arguments = [sys.executable, "-c", SQUEEZED, tmp_path / "small", tmp_path / "large"]
    assert subprocess.run(arguments, capture_output=True, check=True).stdout == b"True\n"
