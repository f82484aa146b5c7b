"""A file as its samples and its wrapper."""

import io
import struct
import zlib

import numpy as np
import pydicom
import pytest
import pyvips
import tifffile
from image_files import SRGB, builtin_profile, dataset_of, dicom, noise, png, saved, tiff, tiff_tags, with_thumbnail
from PIL import Image

from blindpress import imagefiles
from blindpress.errors import DamagedError
from blindpress.format.wire import counted, varint
from blindpress.imagefiles.formats.tiff.survey import TiffSurvey

RGB, DEEP = noise(37, 53, 3), noise(5, 37, 53, dtype=np.uint16)
SIGNED = (DEEP >> 4).astype(np.int16) - 2048


def with_pixel_data(source, data, syntax=None, **tags):
    dataset = dataset_of(source)
    dataset.update({"PixelData": data, **tags})
    dataset.file_meta.TransferSyntaxUID = syntax or dataset.file_meta.TransferSyntaxUID
    pydicom.dcmwrite(out := io.BytesIO(), dataset, enforce_file_format=True)
    return out.getvalue()


def top_down(bmp):
    return bmp[:22] + struct.pack("<i", -struct.unpack_from("<i", bmp, 22)[0]) + bmp[26:]


def with_alpha_mask(pixels):
    height, width, _ = pixels.shape
    header = struct.pack("<IiiHHI20x4I", 56, width, height, 1, 32, 3, 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    return b"BM" + struct.pack("<I4xI", 70 + pixels.size, 70) + header + pixels.tobytes()


RAW = {
    "DICOM": lambda: dicom(DEEP),
    "DICOM, an odd number of bytes": lambda: dicom(RGB, "RGB"),
    "DICOM, planar": lambda: dicom(np.stack([RGB, ~RGB]), "RGB", PlanarConfiguration=1),
    "DICOM, implicit": lambda: dicom(SIGNED, bits=12, syntax=pydicom.uid.ImplicitVRLittleEndian),
    "DICOM, big-endian": lambda: with_pixel_data(
        dicom(DEEP), DEEP.astype(">u2").tobytes(), pydicom.uid.ExplicitVRBigEndian
    ),
    "DICOM, signs not extended": lambda: with_pixel_data(dicom(SIGNED, bits=12), (SIGNED & 0xFFF).tobytes()),
    "DICOM, long tags": lambda: dicom(
        RGB, "RGB", ICCProfile=builtin_profile("cmyk"), EncapsulatedDocument=noise(99_000).tobytes()
    ),
    "TIFF": lambda: tiff(RGB, rowsperstrip=5, iccprofile=builtin_profile("cmyk")),
    "TIFF, a stack": lambda: tiff(DEEP, photometric="minisblack", byteorder=">"),
    "TIFF, tiles": lambda: tiff(RGB, tile=(16, 32), bigtiff=True),
    "TIFF, planes": lambda: tiff(DEEP, planarconfig="separate", photometric="minisblack", rowsperstrip=9),
    "TIFF, planes of tiles": lambda: tiff(
        np.moveaxis(RGB, 2, 0), planarconfig="separate", photometric="rgb", tile=(32, 16)
    ),
    "TIFF, pages that differ": lambda: tiff(RGB, DEEP[0, :20], RGB[:9, :9, 0], metadata=None),
    "TIFF, thumbnails": lambda: with_thumbnail(RGB, DEEP[0]),
    "TIFF, Lab": lambda: tiff(RGB, photometric="cielab"),
    "TIFF, a trailer": lambda: tiff(RGB) + b"more",
    "BMP": lambda: saved(RGB, "BMP"),
    "BMP, top down": lambda: top_down(saved(RGB, "BMP")),
    "BMP, grey": lambda: saved(RGB[..., 0], "BMP"),
    "BMP, a spare byte": lambda: saved(np.dstack([RGB, 0 * RGB[..., 0]]), "BMP"),
    "BMP, alpha": lambda: with_alpha_mask(noise(37, 53, 4)),
    "PPM": lambda: saved(RGB, "PPM"),
    "PGM, 12 bits": lambda: b"P5 # made here\n53 37\n4095\n" + (DEEP[0] >> 4).astype(">u2").tobytes() + b"\n",
}


def wrapped(source):
    picture = imagefiles.read(source)
    return picture, imagefiles.wrapper_of(source, picture)


def back(picture, wrapper):
    return imagefiles.rewrapped(picture.samples, picture.metadata, wrapper)


@pytest.mark.parametrize("name", RAW)
def test_an_uncompressed_file_comes_back_byte_for_byte_from_a_small_wrapper(name):
    picture, wrapper = wrapped(source := RAW[name]())
    assert wrapper.is_exact and back(picture, wrapper.data) == source
    assert len(wrapper.data) < 450  # Noise doesn't deflate, so neither samples nor tags are in it.


def test_the_bits_above_those_stored_cost_about_what_they_hold():
    flagged = (DEEP >> 4) | (noise(*DEEP.shape, dtype=np.uint16, seed=1) & 0x8000)
    picture, wrapper = wrapped(source := with_pixel_data(dicom(DEEP >> 4, bits=12), flagged.tobytes()))
    assert np.array_equal(picture.samples[..., 0], DEEP >> 4) and back(picture, wrapper.data) == source
    assert len(wrapper.data) < 2 * DEEP.size / 8


def shared_strips():
    source = bytearray(tiff(RGB[:8], rowsperstrip=4))
    with tifffile.TiffFile(io.BytesIO(source)) as file:
        at = file.pages[0].tags[273].valueoffset
    source[at + 4 : at + 8] = source[at : at + 4]
    return bytes(source)


@pytest.mark.parametrize(
    "source",
    [
        png(RGB),
        tiff(RGB, compression="lzw"),
        tiff(RGB, compression="lzw", tile=(16, 16)),
        with_thumbnail(RGB, compression="lzw") + b"more",
        with_thumbnail(RGB, compression="lzw", extratags=[(65000, "I", 1, 8, True)]),
        shared_strips(),
        saved(Image.fromarray(RGB).quantize(), "BMP"),
        saved(Image.fromarray(RGB).quantize(), "TIFF"),
        saved(RGB[..., 0] > 99, "PPM"),
        b"P2 2 2 1000\n1 2 3 4\n",
        dicom(RGB, "YBR_FULL"),
        dicom(DEEP, syntax=pydicom.uid.DeflatedExplicitVRLittleEndian),
    ],
    ids=range(12),
)
def test_other_files_have_no_wrapper(source):
    assert wrapped(source)[1] is None


@pytest.mark.parametrize("below", [False, True])
def test_a_compressed_tiff_is_rebuilt_with_its_thumbnails_which_cost_no_frame(below):
    source = with_thumbnail(RGB, DEEP[0], below=below, compression="lzw", predictor=True, iccprofile=SRGB)
    picture, wrapper = wrapped(source)
    rebuilt = back(picture, wrapper.data)
    assert not wrapper.is_exact and len(picture.samples) == 2 and len(wrapper.data) < 1200
    assert tiff_tags(rebuilt) == tiff_tags(source)
    with tifffile.TiffFile(io.BytesIO(source)) as theirs, tifffile.TiffFile(io.BytesIO(rebuilt)) as ours:
        before, after = (
            [each for page in file.pages for each in (page, *(page.pages or ()))] for file in (theirs, ours)
        )
        assert len(before) == len(after) == (6 if below else 4)
        assert all(np.array_equal(one.asarray(), other.asarray()) for one, other in zip(before, after, strict=True))
    assert np.array_equal(
        pyvips.Image.new_from_buffer(rebuilt, "", **{"subifd": 0} if below else {"page": 1}).numpy(), noise(4, 5, 3)
    )


def test_real_files_are_wrapped(data):
    names = ["failing/*.tif", "formats/dicom/[cmu][trs][_.][!m]*", "formats/bmp/*rgb24*", "formats/pnm/*.p[gp]m"]
    paths = [path for name in names for path in data.glob(name) if path.name != "old_style_jpeg.tif"]
    assert len(paths) >= 16
    for path in paths:
        picture, wrapper = wrapped(source := path.read_bytes())
        if path.name.startswith("thumb_"):
            assert tiff_tags(back(picture, wrapper.data)) == tiff_tags(source), path
        else:
            assert back(picture, wrapper.data) == source, path
        has_thumbnail = "thumb" in path.name or path.name == "mr_484_overlays.dcm"
        assert len(wrapper.data) < (5200 if has_thumbnail else 400), path


def test_a_stack_that_the_first_release_did_not_rebuild_is_still_described_by_its_metadata(monkeypatch):
    source = tiff(DEEP, photometric="minisblack", compression="zlib")
    with monkeypatch.context() as patch:
        patch.setattr(TiffSurvey, "can_be_laid_out", lambda _: False)
        earlier = imagefiles.read(source).metadata
    assert imagefiles.is_described_by(imagefiles.read(source), earlier)
    assert not imagefiles.is_described_by(imagefiles.read(source.replace(b"tifffile.py", b"tifffile.px")), earlier)


def by_the_specification(*runs, others=b"", first=16, corrections=b""):
    steps = np.diff(np.array(runs, object), axis=0, prepend=0).ravel().tolist()
    body = varint(len(runs)) + b"".join(varint(2 * step if step >= 0 else -2 * step - 1) for step in steps) + others
    return (
        bytes([first])
        + counted(zlib.compress(body, wbits=-15))
        + (corrections and zlib.compress(corrections, wbits=-15))
    )


PAIR = imagefiles.from_array(np.array([[0x0102, 0x0304]], np.uint16))
BACKWARDS = (5, 2, 0, 0, 0, 0, 1, 1, 2, 1, 0, 0, -3, 0)


def test_the_example_in_the_specification():
    assert back(PAIR, by_the_specification(BACKWARDS, others=b"\4ab-z", first=0x30)) == b"ab\3\4-\1\2z"
    corrected = by_the_specification(BACKWARDS, others=b"\4ab-z", first=0x30, corrections=b"\0\0\x80\0")
    assert back(PAIR, corrected) == b"ab\3\4-\x81\2z"


@pytest.mark.parametrize(
    "wrapper",
    [
        b"",
        by_the_specification(BACKWARDS, others=b"\4ab-z", first=0x90),
        by_the_specification(BACKWARDS, others=b"\4ab-z", corrections=b"\1"),
        by_the_specification(BACKWARDS, others=b"\0"),
        by_the_specification(BACKWARDS, BACKWARDS, others=b"\4ab-z"),
        by_the_specification(BACKWARDS, others=b"\4ab-z\0\x7f\0"),
        by_the_specification((1, *BACKWARDS[1:]), others=b"\4ab-z"),
        by_the_specification((*BACKWARDS[:12], 0, 0), others=b"\4ab-z"),
        by_the_specification((*BACKWARDS[:13], 2**61), others=b"\4ab-z"),
        by_the_specification((*BACKWARDS[:8], 2**40, *BACKWARDS[9:]), others=b"\4ab-z"),
        by_the_specification(others=b"\4ab-z", first=0x40),
    ],
    ids=range(11),
)
def test_a_wrapper_that_makes_no_sense_is_refused(wrapper):
    with pytest.raises(DamagedError):
        back(PAIR, wrapper)
