"""The bytes of the metadata, as docs/format/metadata.md gives them, and what forged ones can do."""

import contextlib
import random
import zlib

import imagecodecs
import numpy as np
import pytest
from image_files import SRGB, XMP, camera_tags, chunk, dicom, noise, png, saved, tiff

from blindpress import imagefiles
from blindpress.errors import DamagedError, Error, ImageError, LimitError

ROW = np.uint8([[[[10], [20], [30]]]])
RGBA = np.where(noise(9, 11, 4) > 99, np.uint8(255), np.uint8(0))
TAGS = {"exif": camera_tags(6).tobytes(), "icc_profile": SRGB[:200]}
SOURCES = [
    png(RGBA, chunk(b"eXIf", camera_tags(5).tobytes()[6:]) + chunk(b"iCCP", b"p\0\0" + zlib.compress(SRGB))),
    saved(RGBA[..., :3], "JPEG", xmp=XMP, dpi=(300, 300), **TAGS),
    saved(RGBA, "TIFF", **TAGS),
    tiff(noise(9, 11, 3, dtype=np.uint16), noise(4, 5, dtype=np.uint16), compression="lzw", predictor=True),
    dicom(noise(2, 5, 6, dtype=np.int16), PixelPaddingValue=7),
    b"P2 2 2 1000\n1 2 3 4\n",
    bytes(imagecodecs.jpegxl_encode(RGBA, effort=1, usecontainer=True)),
]


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 1, 1, 4])] = bytes([rng.choice([0, 1, 2, 3, 255, rng.randrange(256)])])
    return bytes(data)


def deflated(data):
    return zlib.compress(data, wbits=-15)


def test_the_example_in_the_specification():
    picture = imagefiles.from_array(np.array([[100, 1000]], ">u2"))
    assert picture.metadata == bytes.fromhex("40 10e48002 12e88702 17033e7532")


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        (b"\x02\x0c\x02", [[30, 20, 10]]),
        (b"\x82" + deflated(b"\x0c\x06"), [[10], [20], [30]]),
        (b"\x03\x04\x02", [[10, 20]]),
        (b"\x00\x10\x8f\x80\x02\x12\x99\x80\x02", [[15, 20, 25]]),
        (b"\x00\x15\x09\x00\x80\x80\x02\x00\x03" + deflated(b"\xa0"), [[0, 20, 0]]),
        (b"\x3f\x40\x07\x43\x02hi", [[10, 20, 30]]),
    ],
    ids=["mirrored", "deflated", "cropped", "clipped", "pinned", "a later release's optional fields"],
)
def test_metadata_written_from_the_specification_is_read(metadata, expected):
    assert imagefiles.to_array(ROW, metadata, whole=False).tolist() == expected


@pytest.mark.parametrize(
    "metadata",
    [
        pytest.param(b"\x01\x02\x02", id="taller than the samples"),
        pytest.param(b"\x01\x08\x02", id="RGB in one channel"),
        pytest.param(b"\x01\x0c\x09", id="orientation 9"),
        pytest.param(b"\x01\x0c\x02\x0c\x02", id="a field twice"),
        pytest.param(b"\x01\x00\x0c\x02", id="more pages than frames"),
        pytest.param(b"\x01\x3e\x00", id="an unknown field that matters"),
        pytest.param(b"\x00\x17\x02|O", id="a dtype of objects"),
        pytest.param(b"\x00\x15\x09\x01\x80\x80\x02\x00\x03" + deflated(b"\xa0"), id="a pin outside the channels"),
        pytest.param(b"\x81" + deflated(bytes(65 << 20)), id="a deflate bomb"),
    ],
)
def test_forged_metadata_is_damage(metadata):
    with pytest.raises(DamagedError):
        imagefiles.to_array(ROW, metadata, whole=False)


def test_a_profile_shared_by_many_pages_cannot_fill_the_memory():
    with pytest.raises(LimitError):
        imagefiles.write(np.zeros((60000, 1, 1, 1), np.uint8), b"\x03\x1b\x80\x80\x04" + bytes(1 << 16), whole=False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_changed_metadata_raises_only_our_errors(source, rounds=150):
    picture, rng = imagefiles.read(source), random.Random(rounds)
    plain = bytes([picture.metadata[0] & 0x7F]) + imagefiles.plain_metadata(picture.metadata)
    written = 0
    for _ in range(rounds):
        metadata, whole = mutated(plain, rng), rng.random() < 0.3
        with contextlib.suppress(Error):
            imagefiles.to_array(picture.samples, metadata, whole=whole)
            imagefiles.write(picture.samples, metadata, whole=whole, format=rng.choice([None, "png", "jpeg", "tiff"]))
            written += 1
    assert written


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", SOURCES, ids=range(len(SOURCES)))
def test_whatever_is_read_from_a_changed_file_can_be_written_again(source, rounds=150):
    rng = random.Random(rounds)
    for _ in range(rounds):
        try:
            picture = imagefiles.read(mutated(source, rng))
        except ImageError:
            continue
        assert imagefiles.write(picture.samples, picture.metadata, whole=False)[0]
        if picture.rebuildable:
            again = imagefiles.read(imagefiles.write(picture.samples, picture.metadata, whole=True)[0])
            assert again.metadata == picture.metadata and np.array_equal(again.samples, picture.samples)
