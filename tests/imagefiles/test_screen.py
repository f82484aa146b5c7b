"""What the viewer shows. Expected colours come from the standards' own numbers, from lcms and from libvips."""

import struct

import imagecodecs
import numpy as np
import pytest
import pyvips
from image_files import SRGB, builtin_profile, by_vips, camera_tags, chunk, noise, opened, png, saved, tiff
from pictures import photograph, psnr
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from blindpress import imagefiles

RGB = photograph()


def on_screen(source, **options):
    picture = imagefiles.read(source)
    return imagefiles.for_screen(picture.samples, picture.metadata, whole=True, **options)


def shown(source, **options):
    return by_vips(on_screen(source, **options)).astype(int)


def srgb(light):
    return 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def in_pq(light):
    """A PNG of linear sRGB as HDR, by BT.2087's matrix and BT.2100's curve, with white at 203 nits."""
    wide = light @ np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]).T
    power = (wide * 203 / 10_000) ** 0.1593017578125
    signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    return png(np.round(signal * 65535).astype(np.uint16), chunk(b"cICP", b"\x09\x10\0\1"))


def test_an_ordinary_picture_in_hdr_looks_as_it_did():
    light = (RGB / 255) ** 2.2
    assert np.abs(shown(in_pq(light)) - srgb(light)).max() <= 1.5


def test_highlights_are_rolled_off_with_their_hue_and_the_rest_is_untouched():
    levels = np.array([0.02, 0.18, 0.5, 0.8, 1, 2, 4, 8])
    seen = shown(in_pq(levels[None, :, None].repeat(9, 0) * [1, 0.5, 0.25]))[0]
    assert np.abs(seen[:3, 0] - srgb(levels[:3])).max() <= 1
    assert (np.diff(seen[:, 0]) > 3).all() and np.abs(seen[-1] - srgb(np.array([1, 0.5, 0.25]))).max() <= 1


def test_hlg_has_its_grey_and_its_white_where_bt_2408_puts_them():
    signal = np.array([[0.38, 0.75]])[..., None].repeat(3, 2)
    seen = shown(png(np.round(signal * 65535).astype(np.uint16), chunk(b"cICP", b"\x09\x12\0\1")))
    assert np.abs(seen[0, :, 1] - srgb(np.array([26 / 203, 1]))).max() <= 1.5


def test_a_real_hdr_file_has_black_white_and_colour(data):
    seen = shown((data / "formats/avif/hdr_rec2020.avif").read_bytes())
    assert seen.min() < 10 and seen.max() == 255 and np.ptp(seen, axis=2).mean() > 30


@pytest.mark.parametrize(
    "pixels", [RGB, RGB[..., 0], np.dstack([RGB, RGB[..., 0]]), RGB[..., 0].astype(np.uint16) * 257]
)
def test_gamma_is_honoured(pixels):
    seen, stored = shown(png(pixels, chunk(b"gAMA", (100_000).to_bytes(4)))), np.atleast_3d(pixels)
    assert np.abs(seen[..., 0] - srgb(stored[..., 0] / np.iinfo(pixels.dtype).max)).max() <= 0.6
    assert np.array_equal(seen[..., 3:], stored[..., 3:])


def test_chromaticities_are_honoured_as_lcms_would():
    white, corners = (0.3457, 0.3585), (0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
    stated = chunk(b"cHRM", struct.pack(">8I", *(round(1e5 * value) for value in (*white, *corners))))
    primaries = [value for x, y in zip(corners[::2], corners[1::2], strict=True) for value in (x, y, 1)]
    profile = imagecodecs.cms_profile("rgb", whitepoint=(*white, 1), primaries=primaries, gamma=1.8)
    expected = imagecodecs.cms_transform(RGB, profile, SRGB, colorspace="rgb", outcolorspace="rgb", intent=1)
    assert (
        psnr(expected, shown(png(RGB, stated + chunk(b"gAMA", (55_556).to_bytes(4))))) > 45 > psnr(expected, RGB) + 20
    )


@pytest.mark.parametrize(
    "chunks",
    [
        chunk(b"gAMA", (45_455).to_bytes(4)),
        chunk(b"gAMA", (100_000).to_bytes(4)) + chunk(b"sRGB", b"\0"),
        chunk(b"gAMA", bytes(4)) + chunk(b"cHRM", bytes(32)),
        chunk(b"cICP", b"\1\x0d\0\1") + chunk(b"gAMA", (100_000).to_bytes(4)),
    ],
    ids=range(4),
)
def test_srgb_and_chunks_that_make_no_sense_change_nothing(chunks):
    assert np.array_equal(shown(png(RGB, chunks)), RGB)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_is_shown_in_its_colours(format):
    inks = Image.fromarray(RGB).convert("CMYK")
    for profile in (None, SRGB):  # The second is not for inks, and is ignored.
        assert (
            psnr(RGB, shown(saved(inks, format, icc_profile=profile, **{"quality": 98} if format == "JPEG" else {})))
            > 35
        )
    source = saved(inks, format, icc_profile=builtin_profile("cmyk"))
    assert (
        psnr(pyvips.Image.new_from_buffer(source, "").icc_transform("srgb", intent="perceptual").numpy(), shown(source))
        > 35
    )


def test_any_frame_can_be_shown_at_full_size():
    frames = noise(3, 5, 5000, 3)
    assert np.array_equal(shown(tiff(*frames), frame=2), frames[2])


def test_a_quick_picture_is_a_jpeg_with_its_profile_unless_it_needs_alpha():
    image = opened(on_screen(saved(np.dstack([RGB, 255 | RGB[..., 0]]), "PNG", icc_profile=SRGB), quick=True))
    assert image.format == "JPEG" and image.info["icc_profile"] == SRGB and psnr(RGB, image) > 35
    assert opened(on_screen(png(noise(9, 9, 4)), quick=True)).format == "PNG"


def facts(source):
    picture = imagefiles.read(source)
    return imagefiles.facts_of(picture.metadata, picture.samples.shape)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_the_facts_of_a_photograph(format):
    tags = camera_tags(6)
    tags.update({271: "NIKON CORPORATION", 272: "NIKON D90", 270: "Harbour"})
    ratios = {33434: IFDRational(10, 1250), 33437: IFDRational(28, 10), 37386: IFDRational(35)}
    tags.get_ifd(0x8769).update({**ratios, 34855: 200, 42036: "35mm f/1.8"})
    expected = imagefiles.PictureFacts(
        96, 128, 1, "NIKON D90", "35mm f/1.8", "1/125 s, f/2.8, ISO 200, 35 mm", "Harbour"
    )
    assert facts(saved(RGB, format, exif=tags.tobytes())) == expected


def test_a_caption_comes_from_wherever_it_was_put_but_not_from_a_program():
    xmp = """<x xmlns:d="http://purl.org/dc/elements/1.1/"><d:title><a><li>Title</li></a></d:title><d:description><a>
    <li>Café &amp;\n<![CDATA[<b>]]></li><li>Kaffee</li></a></d:description></x>"""
    iptc = b"\x1c\2\x05\0\1T\x1c\2\x78\0\4Caf\xe9"
    assert facts(saved(RGB, "JPEG", xmp=xmp.encode())).caption == "Café & <b>"
    assert facts(tiff(RGB, extratags=[(33723, "B", len(iptc), iptc)])).caption == "Café"
    assert facts(png(RGB, chunk(b"tEXt", b"Title\0Caf\xe9"))).caption == "Café"
    assert facts(tiff(noise(2, 5, 7, 3))) == imagefiles.PictureFacts(7, 5, 2)
