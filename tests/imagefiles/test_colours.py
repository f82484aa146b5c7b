"""Files whose colours are named in an unusual place, or twice."""

import io
import struct

import imagecodecs
import numpy as np
import pydicom
import pytest
from image_files import SRGB, builtin_profile, converted, dataset_of, dicom, opened, pixels_of, saved
from pictures import photograph, psnr
from PIL import Image, ImageCms
from PIL.TiffImagePlugin import IFDRational

RGB, GREY = photograph(40, 56), photograph(40, 56, grey=True)
JPEG_BASELINE = pydicom.uid.JPEGBaseline8Bit


def jp2(pixels, profile):
    data = saved(pixels, "JPEG2000")
    header, colours = data.index(b"jp2h") - 4, data.index(b"colr") - 4
    size = int.from_bytes(data[header : header + 4]) - 4 + len(profile)
    box = struct.pack(">I4s3B", 11 + len(profile), b"colr", 2, 0, 0) + profile
    return data[:header] + size.to_bytes(4) + data[header + 4 : colours] + box + data[colours + 15 :]


@pytest.mark.parametrize(
    ("pixels", "profile"),
    [(RGB, builtin_profile("p3")), (GREY, imagecodecs.cms_profile("gray", gamma=1.0))],
    ids=["colour", "grey"],
)
def test_a_jpeg_2000_profile_is_kept_and_not_applied(pixels, profile):
    result = opened(converted(jp2(pixels, profile)))
    assert np.array_equal(result, pixels) and result.info["icc_profile"] == profile


def test_a_profile_inside_a_dicom_frame_is_not_applied():
    source = dicom(RGB, "RGB", syntax=pydicom.uid.JPEG2000Lossless, streams=[jp2(RGB, builtin_profile("p3"))])
    assert np.array_equal(pixels_of(source), RGB)


def without_first_segment(data):
    return data[:2] + data[4 + int.from_bytes(data[4:6]) :]


YCBCR = saved(RGB, "JPEG", quality=95, subsampling=0)
STREAMS = {
    "components named RGB": saved(RGB, "JPEG", quality=95, subsampling=0, keep_rgb=True),
    "JFIF": YCBCR,
    "Adobe's YCbCr": YCBCR[:2] + b"\xff\xee\0\x0eAdobe\0d\0\0\0\0\1" + without_first_segment(YCBCR)[2:],
}


@pytest.mark.parametrize("tag", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("stream", STREAMS)
def test_a_dicom_frame_s_own_word_on_its_colours_beats_the_tag(stream, tag):
    result = dataset_of(converted(dicom(RGB, tag, syntax=JPEG_BASELINE, streams=[STREAMS[stream]])))
    assert result.PhotometricInterpretation == "RGB" and psnr(RGB, result.pixel_array) > 35


def test_the_tag_names_the_colours_of_a_frame_that_says_nothing():
    silent = without_first_segment(YCBCR)
    as_rgb, as_ycbcr = (dicom(RGB, tag, syntax=JPEG_BASELINE, streams=[silent]) for tag in ("RGB", "YBR_FULL"))
    assert psnr(RGB, pixels_of(as_ycbcr)) > 35
    assert psnr(Image.fromarray(RGB).convert("YCbCr"), pixels_of(as_rgb)) > 35


def camera_tags(space, index=None, primaries=None):
    tags = Image.Exif()
    tags[0x8769] = {40961: space} | ({40965: {1: index}} if index else {})
    if primaries:
        tags[319] = tuple(IFDRational(value, 100) for value in primaries)
    return tags.tobytes()


def from_adobe_rgb(pixels):
    """To sRGB, by the two standards' own numbers."""
    light = (pixels / 255) ** (563 / 256) @ np.array([[1.39836, 0, 0], [-0.39836, 1, -0.04293], [0, 0, 1.04293]])
    light = light.clip(0, 1)
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


@pytest.mark.parametrize("format", [None, "jpeg", "tiff"])
@pytest.mark.parametrize(
    "tags",
    [camera_tags(0xFFFF, "R03"), camera_tags(2), camera_tags(0xFFFF, primaries=(64, 33, 21, 71, 15, 6))],
    ids=["DCF", "colour space 2", "primaries"],
)
def test_adobe_rgb_that_only_exif_names_becomes_a_profile(tags, format):
    result = opened(converted(saved(RGB, "JPEG", exif=tags), format))
    shown = ImageCms.profileToProfile(result, io.BytesIO(result.info["icc_profile"]), io.BytesIO(SRGB))
    assert psnr(from_adobe_rgb(np.asarray(result)), shown) > 48 > 35 > psnr(result, shown)


@pytest.mark.parametrize(
    ("tags", "own"),
    [(camera_tags(1, "R98"), None), (camera_tags(0xFFFF), None), (camera_tags(0xFFFF, "R03"), SRGB)],
    ids=["sRGB", "uncalibrated", "a profile of its own"],
)
def test_no_other_jpeg_gains_that_profile(tags, own):
    assert opened(converted(saved(RGB, "JPEG", exif=tags, icc_profile=own))).info.get("icc_profile") == own
