"""A shrunk lossy source comes back as a JPEG."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from image_files import HEIC, SRGB, XMP, camera_tags, noise, opened, pixels_of, png, saved, tiff
from pictures import photograph, psnr
from PIL import Image, ImageOps, JpegImagePlugin
from scipy.ndimage import uniform_filter

from blindpress import imagefiles

RGB = photograph()
LARGE = photograph(512, 768)


def restored(source, samples=None, fit=None, **options):
    picture = imagefiles.read(source)
    rendition = imagefiles.rendition_of(picture.metadata, picture.samples.shape, fit=fit)
    options = {"whole": False, "source_bytes": len(source), "coded_bytes": len(source) // 2} | options
    return imagefiles.write(
        picture.samples if samples is None else samples[None], picture.metadata, rendition=rendition, **options
    )


def lossless_heic():
    options = {"quality": -1, "chroma": 444, "matrix_coefficients": 0}
    pillow_heif.from_pillow(Image.fromarray(RGB[:32, :32])).save(out := io.BytesIO(), **options)
    return out.getvalue()


FORMATS = {
    "JPEG": (lambda: saved(RGB, "JPEG"), "jpeg"),
    "grey JPEG": (lambda: saved(RGB[..., 0], "JPEG"), "jpeg"),
    "CMYK JPEG": (lambda: saved(Image.fromarray(RGB).convert("CMYK"), "JPEG"), "jpeg"),
    "HEIC": (lambda: HEIC, "jpeg"),
    "AVIF": (lambda: saved(RGB, "AVIF"), "jpeg"),
    "lossy WebP": (lambda: saved(RGB, "WEBP", icc_profile=SRGB), "jpeg"),
    "lossy JPEG XL": (lambda: imagecodecs.jpegxl_encode(RGB, distance=1, lossless=False), "jpeg"),
    "packed JPEG": (lambda: imagecodecs.jpegxl_encode_jpeg(saved(RGB, "JPEG")), "jpeg"),
    "lossy JPEG 2000": (lambda: saved(RGB, "JPEG2000", irreversible=True), "jpeg"),
    "PNG": (lambda: png(RGB), "png"),
    "lossless JPEG": (lambda: imagecodecs.jpeg8_encode(RGB[..., 0].copy(), lossless=True), "png"),
    "lossless HEIC": (lossless_heic, "png"),
    "lossless WebP": (lambda: saved(RGB, "WEBP", lossless=True), "png"),
    "lossless JPEG XL": (lambda: imagecodecs.jpegxl_encode(RGB, lossless=True), "png"),
    "lossless JPEG 2000": (lambda: saved(RGB, "JPEG2000"), "png"),
    "JPEG in TIFF": (lambda: tiff(RGB, compression="jpeg"), "tiff"),
    "alpha": (lambda: saved(np.dstack([RGB, RGB[..., 0]]), "WEBP"), "png"),
    "10 bits": (
        lambda: imagecodecs.avif_encode(RGB.astype(np.uint16) * 4, level=60, bitspersample=10, speed=10),
        "png",
    ),
    "long tags": (lambda: saved(RGB, "WEBP", xmp=XMP + b" " * 70_000), "png"),
    "two views": (lambda: saved(RGB, "MPO", save_all=True, append_images=[Image.fromarray(~RGB)]), "jpeg"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_lossy_source_gives_a_jpeg_where_one_can_hold_it(name):
    build, expected = FORMATS[name]
    data, format = restored(source := bytes(build()))
    assert format == imagefiles.format_of(data) == expected
    if format == "jpeg":
        assert psnr(pixels_of(source), pixels_of(data) if name == "two views" else opened(data)) > 30


def test_a_format_that_is_asked_for_is_given_and_a_whole_file_is_a_jpeg_only_when_resized():
    source = saved(RGB, "WEBP")
    assert restored(source, format="png")[1] == restored(source, whole=True)[1] == "png"
    assert opened(restored(source, whole=True, fit=32)[0]).format == "JPEG"


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_it_is_upright_with_its_date_colours_and_words(orientation):
    tags = {"exif": camera_tags(orientation), "icc_profile": SRGB, "xmp": XMP, "comment": b"Dawn", "dpi": (300, 300)}
    image = opened(restored(source := saved(RGB[:95, :127], "JPEG", quality=95, **tags))[0])
    assert psnr(ImageOps.exif_transpose(opened(source)), image) > 36 and image.getexif()[274] == 1
    assert image.getexif().get_ifd(0x8769)[36867] == "2019:06:01 12:00:00"
    assert all(image.info[name] == tags[name] for name in ("icc_profile", "xmp", "comment", "dpi"))


@pytest.mark.parametrize("quality", [10, 50, 75, 100])
@pytest.mark.parametrize("pixels", [RGB, LARGE, noise(400, 400, 3)], ids=["small", "large", "noise"])
def test_it_is_no_larger_than_the_jpeg_that_it_came_from(pixels, quality):
    source = saved(pixels, "JPEG", quality=quality, progressive=pixels is LARGE)
    data, _ = restored(source)
    assert len(data) <= len(source) and psnr(opened(source), opened(data)) > psnr(pixels, opened(source)) - 2


@pytest.mark.parametrize(("orientation", "subsampling"), [(1, 0), (1, 1), (1, 2), (6, 0), (6, 2)])
def test_the_sources_own_steps_round_small_errors_away(orientation, subsampling):
    source = saved(LARGE, "JPEG", quality=70, subsampling=subsampling, exif=camera_tags(orientation))
    exact = np.asarray(opened(source))
    rough = np.clip(exact + np.random.default_rng(0).integers(-3, 4, (512, 768, 1)), 0, 255).astype(np.uint8)
    image = opened(restored(source, rough)[0])
    assert JpegImagePlugin.get_sampling(image) == subsampling
    assert psnr(ImageOps.exif_transpose(opened(source)), image) > psnr(exact, rough) + 3


def test_smooth_areas_keep_their_mean_colour():
    """Rounding to YCbCr shifts a flat colour by up to a level, which shows as bands."""
    sky = (np.indices((128, 128, 3))[1] // 32 * [1, 0, 0] + np.indices((128, 128, 3))[0] // 32 * [0, 0, 1] + 99).astype(
        "u1"
    )
    ours, plain = (
        restored(saved(sky, "JPEG"), sky, source_bytes=10**6)[0],
        saved(sky, "JPEG", quality=100, subsampling=0),
    )
    shifts = [uniform_filter(np.asarray(opened(data), float) - sky, (16, 16, 1)) for data in (ours, plain)]
    assert np.square(shifts[0]).mean() < np.square(shifts[1]).mean() / 2


def test_sharp_colours_are_not_halved():
    stripes = np.tile(np.uint8([[200, 30, 30], [30, 30, 200]]), (64, 32, 1))
    assert psnr(stripes, opened(restored(saved(stripes, "JPEG"), stripes, source_bytes=10**6)[0])) > 40
