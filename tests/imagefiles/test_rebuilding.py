"""Only a file whose every sample, chunk and tag comes back may be called rebuildable."""

import contextlib
import io
import struct

import numpy as np
import pytest
import pyvips
import tifffile
from image_files import (
    SRGB,
    XMP,
    by_vips,
    camera_tags,
    chunk,
    converted,
    noise,
    opened,
    pixels_of,
    png,
    png_chunks,
    saved,
    tiff,
    tiff_pages,
    tiff_tags,
)
from PIL import Image

from blindpress import imagefiles

RGB = noise(20, 30, 3)


def test_a_plain_png_costs_one_byte_of_metadata():
    assert len(imagefiles.read(png(noise(192, 168))).metadata) == 1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_a_png_is_rebuilt_with_its_chunks_in_their_places(channels, dtype):
    pixels = noise(33, 17, channels, dtype=dtype)
    before = chunk(b"gAMA", bytes([0, 0, 177, 143])) + chunk(b"eXIf", camera_tags(6).tobytes()[6:])
    source = png(pixels, before + chunk(b"prVt", b"\0ours"), chunk(b"tEXt", b"Title\0caf\xe9"))
    rebuilt = converted(source, whole=True)
    assert imagefiles.read(source).rebuildable
    assert png_chunks(rebuilt) == png_chunks(source)
    assert np.array_equal(np.atleast_3d(by_vips(rebuilt)), pixels)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(png(RGB) + b"more", id="trailing bytes"),
        pytest.param(png(RGB)[:-12] + chunk(b"IEND", b"more"), id="bytes in IEND"),
        pytest.param(png(RGB, chunk(b"iDOT", bytes(28))), id="a chunk that depends on IDAT"),
        pytest.param(png(RGB, chunk(b"mkTs", noise(100_000).tobytes())), id="a bulky chunk"),
        pytest.param(png(RGB, chunk(b"tRNS", bytes(6))), id="a colour key"),
        pytest.param(saved(Image.fromarray(RGB).quantize(), "PNG"), id="a palette"),
        pytest.param(saved(RGB[..., 0] > 99, "PNG"), id="one bit"),
        pytest.param(pyvips.Image.new_from_array(RGB).pngsave_buffer(interlace=True), id="interlaced"),
        pytest.param(tiff(RGB) + b"more", id="TIFF with trailing bytes"),
        pytest.param(tiff(RGB, bigtiff=True), id="BigTIFF"),
        pytest.param(tiff(RGB, tile=(16, 16)), id="tiles"),
        pytest.param(tiff(RGB, compression="zstd"), id="another compression"),
        pytest.param(tiff(RGB, extratags=[(65000, "I", 1, 8, True)]), id="a tag that may be an offset"),
        pytest.param(tiff(RGB, extratags=[(37724, "B", 10**5, noise(10**5).tobytes(), True)]), id="a bulky tag"),
        pytest.param(saved(RGB, "TIFF", compression="jpeg"), id="JPEG in TIFF"),
    ],
)
def test_a_file_with_more_than_we_carry_keeps_its_bytes_and_still_shrinks(source):
    picture, expected = imagefiles.read(source), by_vips(source) if b"(\xb5/\xfd" not in source else RGB
    assert not picture.rebuildable and len(picture.metadata) < 500
    assert np.array_equal(by_vips(converted(source)), expected)


@pytest.mark.parametrize(
    "source",
    [
        tiff(noise(20, 30, 3, dtype=np.uint16), byteorder=">", compression="lzw", predictor=True, rowsperstrip=7),
        tiff(noise(20, 30, dtype=np.int16), compression="zlib", predictor=True, resolution=(300, 150)),
        tiff(RGB, RGB[:9, :5, 0], compression="packbits", description="pages", metadata=None),
        tiff(noise(9, 9, 4), photometric="separated", iccprofile=SRGB, extratags=[(33550, "d", 2, (0.5, 2), True)]),
        tiff(noise(9, 9, 5), photometric="minisblack", planarconfig="contig"),
        tiff(noise(9, 9), photometric="miniswhite"),
        saved(RGB, "TIFF", exif=camera_tags(6).tobytes(), icc_profile=SRGB),
        saved(RGB, "TIFF", compression="tiff_lzw", tiffinfo={700: XMP}),
        tiff(noise(5, 9, 9, dtype=np.uint16), photometric="minisblack", compression="zlib"),
        tiff(noise(5, 9, 9, 3), photometric="rgb", compression="lzw", resolution=(300, 150), byteorder=">"),
        saved(RGB, "TIFF", compression="tiff_lzw", save_all=True, append_images=[Image.fromarray(~RGB)] * 3),
    ],
    ids=range(11),
)
def test_a_plain_tiff_is_rebuilt_with_the_same_tags_and_samples(source):
    rebuilt = converted(source, whole=True)
    assert imagefiles.read(source).rebuildable
    assert tiff_tags(rebuilt) == tiff_tags(source)
    for ours, theirs in zip(tiff_pages(rebuilt), tiff_pages(source), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits", None])
def test_libtiff_reads_what_we_rebuild(compression):
    assert np.array_equal(opened(converted(tiff(RGB, compression=compression), whole=True)), RGB)


@pytest.mark.parametrize("shape", [(1, 1), (3000, 1), (1, 3000), (2000, 2), (3, 129), (300, 300)])
@pytest.mark.parametrize("pattern", ["noise", "short runs"])
def test_rebuilding_has_room_for_pixels_that_do_not_compress(shape, pattern):
    pixels = noise(*shape) if pattern == "noise" else np.resize(np.uint8([1, 2, 2]), shape)
    for source in (png(pixels), *(saved(pixels, "TIFF", compression=name) for name in ("tiff_lzw", "packbits"))):
        assert imagefiles.read(source).rebuildable
        assert np.array_equal(opened(converted(source, whole=True)), pixels)


def test_a_planar_tiff_stays_planar():
    source = tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate")
    assert np.array_equal(pixels_of(source), RGB)
    assert np.array_equal(tifffile.imread(io.BytesIO(converted(source))), np.moveaxis(RGB, 2, 0))


def test_a_tiff_that_readers_may_lay_out_differently_keeps_its_bytes():
    planar_once, planar_twice = (struct.pack("<HHI", 284, 3, count) for count in (1, 2))
    with contextlib.suppress(
        imagefiles.ImageError
    ):  # Some releases of tifffile refuse it, and then it is stored verbatim.
        assert not imagefiles.read(tiff(RGB).replace(planar_once, planar_twice)).rebuildable


def test_a_tiff_whose_pages_loop_is_not_followed_for_ever():
    source = bytearray(tiff(RGB))
    (count,) = struct.unpack_from("<H", source, 8)
    struct.pack_into("<I", source, 10 + 12 * count, 8)
    with pytest.raises(imagefiles.DamagedImageError):
        imagefiles.read(bytes(source))


def test_a_rebuilt_stack_has_its_pages_end_to_end_as_imagej_needs():
    stack = noise(3, 5, 7)
    source = tiff(*stack, description="ImageJ=1.54f\nimages=3\n", metadata=None)
    assert stack.tobytes() in converted(source, whole=True)


def test_the_byte_with_which_libtiff_pads_is_not_taken_for_data():
    pixels = np.arange(30, dtype=np.uint8).reshape(5, 6)
    source = bytearray(saved(pixels, "TIFF", compression="packbits"))
    tags = opened(source).tag_v2
    end = tags[273][0] + tags[279][0]
    source[end] = 0x90
    assert end % 2 and imagefiles.read(bytes(source)).rebuildable
