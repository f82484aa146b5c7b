import io
import zlib

import numpy as np
import pytest
import pyvips
import tifffile
from image_files import (
    SRGB,
    XMP,
    builtin_profile,
    by_vips,
    camera_tags,
    chunk,
    converted,
    dicom,
    noise,
    opened,
    png,
    saved,
    tiff,
    tiff_pages,
)
from pictures import photograph, psnr
from PIL import Image, ImageCms, IptcImagePlugin, PngImagePlugin

import blindpress
from blindpress import imagefiles
from blindpress.errors import Error, UsageError

RGB = photograph(40, 56)
TURNED_XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def tagged(format):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", TURNED_XMP.decode(), zip=True)
    tags = camera_tags(6)
    if format == "TIFF":
        tags[700] = TURNED_XMP
        return saved(RGB, format, exif=tags.tobytes(), icc_profile=SRGB)
    return saved(RGB, format, exif=tags, xmp=TURNED_XMP, pnginfo=text, icc_profile=SRGB, quality=95)


@pytest.mark.parametrize("source", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("format", ["png", "jpeg", "tiff", "webp", "avif"])
def test_a_chosen_format_keeps_exif_xmp_and_the_profile(source, format):
    result = opened(converted(tagged(source), format))
    tags = result.getexif()
    assert result.format == format.upper() and result.info["icc_profile"] == SRGB
    assert result.info["xmp"] == TURNED_XMP.replace(b"6", b"1") and tags.get(274, 1) == 1
    assert (tags[271], tags.get_ifd(0x8769)[36867], tags.get_ifd(0x8825)[1]) == ("Maker", "2019:06:01 12:00:00", "N")
    assert psnr(np.rot90(RGB, -1), result) > 30


@pytest.mark.parametrize("format", ["png", "jpeg", "tiff"])
def test_the_resolution_is_kept_and_turns_with_the_picture(format):
    source = saved(RGB, "JPEG", dpi=(200, 100), exif=camera_tags(8))
    assert np.round(np.array(opened(converted(source, format)).info["dpi"], float)).tolist() == [100, 200]


@pytest.mark.parametrize("format", ["jpeg", "tiff"])
def test_iptc_captions_are_kept(format):
    caption = b"\x1c\x02\x78\0\x07Harbour"
    resource = b"Photoshop 3.0\08BIM\x04\x04\0\0" + len(caption).to_bytes(4) + caption
    source = saved(RGB, "JPEG", extra=b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource)
    assert IptcImagePlugin.getiptcinfo(opened(converted(source, format)))[2, 120] == b"Harbour"


@pytest.mark.parametrize(
    ("array", "format"),
    [
        (noise(5, 7), "png"),
        (noise(5, 7, 2, dtype=np.uint16), "png"),
        (noise(5, 7, dtype=np.int16), "tiff"),
        (noise(5, 7, 3, dtype=np.int8), "tiff"),
        (noise(5, 7, 9), "tiff"),
        (noise(1, 1_000_001), "tiff"),
    ],
    ids=range(6),
)
def test_the_default_format_holds_everything(array, format):
    picture = imagefiles.from_array(array)
    data, name = imagefiles.write(picture.samples, picture.metadata, whole=False)
    assert name == format
    np.testing.assert_array_equal(tiff_pages(data)[0] if name == "tiff" else by_vips(data), array, strict=True)


@pytest.mark.parametrize("format", ["png", "tiff", "webp", "bmp", "pnm"])
@pytest.mark.parametrize("pixels", [RGB, RGB[..., 1]], ids=["colour", "grey"])
def test_the_lossless_formats_lose_nothing(format, pixels):
    result = opened(converted(png(pixels), format))
    assert np.array_equal(result.convert("RGB"), Image.fromarray(pixels).convert("RGB"))


@pytest.mark.parametrize(
    ("source", "format", "reason"),
    [
        (tiff(RGB, RGB), "png", "2 frames"),
        (tiff(noise(5, 5, 6), photometric="minisblack", planarconfig="contig"), "jpeg", "6 channels"),
        (saved(RGB, "PNG", icc_profile=SRGB), "bmp", "profile"),
        (saved(RGB, "WEBP", xmp=XMP * 1000), "jpeg", "too long"),
        (png(noise(1, 20000)), "webp", "can't be written"),
        (png(RGB), "dicom", "only a DICOM"),
        (png(RGB), "heic", "doesn't write"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_would_lose_something_is_refused(source, format, reason):
    with pytest.raises(Error, match=reason):
        converted(source, format)


def test_an_unknown_format_is_a_usage_error():
    with pytest.raises(UsageError):
        converted(png(RGB), "docx")


def test_alpha_is_laid_on_white_where_it_cannot_be_held():
    pixels = noise(9, 9, 4)
    expected = Image.alpha_composite(Image.new("RGBA", (9, 9), "white"), Image.fromarray(pixels)).convert("RGB")
    assert np.abs(np.asarray(opened(converted(png(pixels), "bmp")), int) - expected).max() <= 1


def test_premultiplied_alpha_is_undone_for_png():
    source = tiff(np.uint8([[[50, 20, 0, 102]]]), photometric="rgb", extrasamples=["assocalpha"])
    assert by_vips(converted(source, "png")).ravel().tolist() == [125, 50, 0, 102]


def test_sixteen_bits_are_rounded_to_eight_where_they_cannot_be_held():
    pixels = noise(9, 9, 3, dtype=np.uint16)
    assert np.array_equal(opened(converted(png(pixels), "bmp")), np.round(pixels / 257))


def test_white_is_zero_keeps_its_look():
    assert np.array_equal(opened(converted(tiff(RGB[..., 0], photometric="miniswhite"), "png")), 255 - RGB[..., 0])


def test_a_dicom_is_stretched_to_be_seen_and_keeps_its_polarity():
    source = dicom(np.int16([[-1000, -490, 1550]]), "MONOCHROME1")
    assert np.asarray(opened(converted(source, "bmp"))).tolist() == [[255, 204, 0]]
    assert tiff_pages(converted(source, "tiff"))[0].tolist() == [[-1000, -490, 1550]]


def test_cmyk_goes_through_its_profile_to_a_format_without_inks():
    profile, inks = builtin_profile("cmyk"), Image.fromarray(RGB).convert("CMYK")
    source = saved(inks, "TIFF", icc_profile=profile)
    expected = ImageCms.profileToProfile(inks, io.BytesIO(profile), io.BytesIO(SRGB), outputMode="RGB")
    assert psnr(expected, opened(converted(source, "png"))) > 50
    assert psnr(inks, opened(converted(source, "jpeg"))) > 35


@pytest.mark.parametrize("space", ["labq", "labs"], ids=["8 bits", "16 bits"])
def test_lab_stays_lab_and_looks_the_same_in_other_formats(space):
    colours = photograph(40, 56)
    source = pyvips.Image.new_from_array(colours, interpretation="srgb").colourspace(space).tiffsave_buffer()
    for whole in (True, False):
        with tifffile.TiffFile(io.BytesIO(converted(source, whole=whole))) as file:
            assert file.pages[0].photometric == 8 and file.asarray().tobytes() == tiff_pages(source)[0].tobytes()
    assert psnr(colours, np.asarray(opened(converted(source, "png")))) > 33


def test_grey_in_lab_is_smooth_for_the_coder():
    almost_grey = np.int8([[[50, -1, 1], [50, 1, -1]]]).view(np.uint8)
    assert np.ptp(imagefiles.read(tiff(almost_grey, photometric="cielab")).samples[..., 1:]) == 2


def test_pages_of_any_mix_keep_their_depth_channels_and_quality(key, tmp_path):
    colour = photograph(40, 56)
    pages = [colour[:30, :20, 0], colour.astype(np.uint16) * 257, np.dstack([colour, colour[..., 1]])]
    (name := tmp_path / "pages.tif").write_bytes(tiff(*pages))
    blob = blindpress.encrypt(name, key)
    for least, kept in ((np.inf, blob), (20, blindpress.compress(blob, psnr=20))):
        back = tiff_pages(blindpress.decrypt_file(kept, key))
        assert [(page.shape, page.dtype) for page in back] == [(page.shape, page.dtype) for page in pages]
        assert all(np.array_equal(*pair) or psnr(*pair) >= least for pair in zip(pages, back, strict=True))
    assert len(kept) < len(blob) and blindpress.decrypt(kept, key).shape == (3, 40, 56, 4)


def test_tags_that_imagemagick_keeps_in_a_png_s_text_reach_other_formats():
    def raw(kind, value):
        return chunk(
            b"zTXt",
            b"Raw profile type %b\0\0" % kind
            + zlib.compress(b"\n%b\n%8d\n%b\n" % (kind, len(value), value.hex("\n", -36).encode())),
        )

    caption = b"\x1c\x02\x78\0\x04Pier"
    source = png(noise(4, 6, 3), raw(b"APP1", camera_tags(6).tobytes()) + raw(b"xmp", XMP) + raw(b"iptc", caption))
    after = opened(converted(source, "jpeg"))
    assert (after.size, after.getexif()[271], after.getexif()[274], after.info["xmp"]) == ((6, 4), "Maker", 1, XMP)
    assert IptcImagePlugin.getiptcinfo(after) == {(2, 120): b"Pier"}
