"""JPEG files that bend T.81, as some phones, scanners and webcams write them."""

import tracemalloc

import imagecodecs
import numpy as np
import pytest
import second_decoder
from image_files import pixels_of
from jpegs import before_restarts, by_cjpeg, by_pillow, decoded, with_late_height, with_size
from pictures import photograph, psnr
from vector_sets import BUILT_IN

import blindpress
from blindpress import imagefiles
from blindpress.errors import DamagedImageError

# Starts as Samsung's trailer does, and goes on with bytes that look like markers.
VIDEO = b"\0\0\1\n\x0e\0\0\0Image_UTC_Data\xff\x34\xff\xda\0\x08\1\1\0\0\x3f\0\xff\xc0\xff\xff\xff\xd8\xff"
QUIRKS = {
    "no end marker": lambda data: data[:-2],
    "a video for an end marker": lambda data: data[:-2] + VIDEO,
    "zeros for an end marker": lambda data: data[:-2] + bytes(500),
    "a height of 0": lambda data: with_late_height(data, 0),
    "a height of 65535": lambda data: with_late_height(data, 65535),
    "zeros before restarts": lambda data: before_restarts(data, bytes(12)),
    "fill bytes before restarts": lambda data: before_restarts(data, b"\xff\xff"),
    "a segment of length 0": lambda data: data[:2] + b"\xff\xe5\0\0" + data[2:],
    "several": lambda data: before_restarts(with_late_height(data, 0), b"\1\xff\0\xff")[:-2] + VIDEO,
}


@pytest.fixture
def encrypt(tmp_path, key):
    def run(data):
        (tmp_path / "source.jpg").write_bytes(data)
        return blindpress.encrypt(tmp_path / "source.jpg", key)

    return run


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("quirk", QUIRKS)
def test_an_irregular_jpeg_is_the_picture_of_its_regular_twin_and_costs_as_much(quirk, progressive, encrypt, key):
    twin = by_pillow(photograph(90, 128), quality=90, restart_marker_rows=2, progressive=progressive)
    data = QUIRKS[quirk](twin)
    blob = encrypt(data)
    assert blindpress.decrypt_file(blob, key) == data
    assert np.array_equal(blindpress.decrypt(blob, key), decoded(twin))
    assert psnr(decoded(twin), blindpress.decrypt(blindpress.compress(blob, psnr=35), key)) >= 35
    assert len(blob) < len(encrypt(twin)) + 200


def test_an_image_that_follows_one_with_no_end_marker_is_repacked_too(encrypt, key):
    first, second = by_pillow(photograph()), by_pillow(photograph(left=0), "L", restart_marker_rows=1)
    data = first[:-2] + QUIRKS["several"](second)
    assert blindpress.decrypt_file(blob := encrypt(data), key) == data
    assert len(blob) < len(encrypt(first + second)) + 200


def test_a_reader_written_from_the_format_page_undoes_the_edits(encrypt, key):
    data = QUIRKS["several"](QUIRKS["a segment of length 0"](by_pillow(photograph(40, 24), restart_marker_rows=1)))
    assert second_decoder.decode(encrypt(data), key.secret, BUILT_IN) == data


@pytest.mark.parametrize("quirk", ["no end marker", "a video for an end marker", "a height of 0"])
def test_kinds_of_jpeg_that_are_not_repacked_are_read_too(quirk):
    twin = imagecodecs.jpeg8_encode(photograph().astype(np.uint16) << 4, bitspersample=12)
    assert np.array_equal(pixels_of(QUIRKS[quirk](bytes(twin))), imagecodecs.jpeg8_decode(twin))


def test_components_that_share_a_name_are_all_waited_for(tmp_path):
    (tmp_path / "scans").write_text("0; 1; 2;")
    data = by_cjpeg(photograph(), "-scans", tmp_path / "scans")
    with pytest.raises(DamagedImageError, match="cut off"):
        imagefiles.read(data[: data.rindex(b"\xff\xda")].replace(b"\x22\0\2\x11\1\3\x11", b"\x22\0\1\x11\1\1\x11"))


@pytest.mark.parametrize("tail", [b"", bytes(50_000), VIDEO], ids=["nothing", "zeros", "video"])
@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}, {"progressive": True}], ids=str)
def test_a_jpeg_that_lacks_more_than_its_end_marker_is_still_called_cut_off(options, tail):
    data = by_pillow(photograph(48, 64), quality=90, **options)
    markers = [at for at in range(data.index(b"\xff\xda"), len(data) - 2) if data[at] == 0xFF and data[at + 1]]
    for end in [*markers, *range(700, len(data) - 150, 37)]:
        with pytest.raises(DamagedImageError):
            imagefiles.read(data[:end] + tail)


def test_a_jpeg_cut_at_a_restart_is_damaged_even_with_an_end_marker():
    data = by_pillow(photograph(), restart_marker_rows=1)
    with pytest.raises(DamagedImageError, match="cut off"):
        imagefiles.read(data[: data.index(b"\xff\xd3")] + b"\xff\xd9")


@pytest.mark.parametrize("progressive", [False, True])
def test_a_few_bytes_that_declare_a_huge_picture_take_no_memory(progressive):
    data = with_size(by_pillow(photograph(16, 16), progressive=progressive), 6000, 6000)
    tracemalloc.start()
    try:
        with pytest.raises(DamagedImageError, match="cut off"):
            imagefiles.read(data)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_blank_picture_in_the_fewest_bits_is_sound(progressive):
    blank = np.full((600, 800, 3), 128, np.uint8)
    assert np.array_equal(pixels_of(by_pillow(blank, optimize=True, progressive=progressive)), blank)
