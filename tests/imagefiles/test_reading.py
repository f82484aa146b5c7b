import base64
import io
import multiprocessing
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import tifffile
from image_files import (
    HEIC,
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
    pixels_of,
    png,
    png_chunks,
    saved,
    tiff,
    tiff_pages,
)
from pictures import photograph, psnr
from PIL import Image, ImageCms, ImageOps

from blindpress import imagefiles
from blindpress.errors import DamagedImageError, ImageError

RGB, GREY = photograph(40, 56), photograph(40, 56, grey=True)
RGBA = np.dstack([RGB, GREY])
DEEP = noise(40, 56, 3, dtype=np.uint16)
TWELVE_BITS = DEEP >> 4
# HEIC holds HALVES. So does P3_JXL, by cjxl with the codes for Display P3.
HALVES = np.repeat(np.uint8([[[0, 0, 0], [200, 120, 40]]] * 16), 16, axis=1)
P3_JXL = base64.b64decode("/wrDQUAmNwIIAgEAgABLGIsVANQXM8aYl3mBEACq1AMABsggGQdnY8AsYzAQAQ==")
# By avifenc --lossless --crop 12,2,10,6.
CROPPED_AVIF = base64.b64decode(
    "AAAAIGZ0eXBhdmlmAAAAAGF2aWZtaWYxbWlhZk1BMUEAAAEbbWV0YQAAAAAAAAAoaGRscgAAAAAAAAAAcGljdAAAAAAAAAAAAAAAAGxpYmF2aWYA"
    "AAAADnBpdG0AAAAAAAEAAAAeaWxvYwAAAABEAAABAAEAAAABAAABQwAAADAAAAAoaWluZgAAAAAAAQAAABppbmZlAgAAAAABAABhdjAxQ29sb3IA"
    "AAAAk2lwcnAAAABzaXBjbwAAABRpc3BlAAAAAAAAACAAAAAQAAAAEHBpeGkAAAAAAwgICAAAAAxhdjFDgSAAAAAAABNjb2xybmNseAABAA0AAIAA"
    "AAAoY2xhcAAAAAoAAAABAAAABgAAAAEAAAABAAAAAf////0AAAABAAAAGGlwbWEAAAAAAAAAAQABBQECgwSFAAAAOG1kYXQSAAoIOBD/7CAhoAQy"
    "IhAAAKko7y30g+PSMQjEpMq70alLnbO8ktuGhhxUbmgcY9Y="
)
FILES = {
    "png": png(RGB),
    "jpeg": saved(RGB, "JPEG"),
    "tiff": tiff(RGB, compression="lzw"),
    "webp": saved(RGB, "WEBP"),
    "bmp": saved(RGB, "BMP"),
    "gif": saved(RGB, "GIF"),
    "pnm": saved(RGB, "PPM"),
    "avif": saved(RGB, "AVIF", speed=10),
    "jpeg2000": saved(RGB, "JPEG2000"),
    "jpegxl": bytes(imagecodecs.jpegxl_encode(RGB, effort=1)),
    "dicom": dicom(RGB, "RGB"),
}
LOSSLESS = {
    "bmp, grey": (saved(GREY, "BMP"), GREY),
    "bmp, one bit": (saved(GREY > 99, "BMP"), (GREY > 99) * np.uint8(255)),
    "webp, alpha": (saved(RGBA, "WEBP", lossless=True, exact=True), RGBA),
    "pbm": (saved(GREY[:, :13] > 99, "PPM"), (GREY[:, :13] > 99) * np.uint8(255)),
    "pbm, plain": (b"P1 # c\n3 1\n10 1", np.uint8([[0, 255, 0]])),
    "pgm, plain": (b"P2\n# c\n2 1 15\n 5 #c\n15\n", np.uint8([[85, 255]])),
    "ppm, 12 bits": (b"P6 56 40 4095\n" + TWELVE_BITS.astype(">u2").tobytes(), TWELVE_BITS),
    "jp2, alpha": (saved(RGBA, "JPEG2000"), RGBA),
    "j2k, 12 bits": (imagecodecs.jpeg2k_encode(TWELVE_BITS, codecformat="j2k", bitspersample=12), TWELVE_BITS),
    "j2k, signed": (imagecodecs.jpeg2k_encode(DEEP[..., 0].astype("i2"), codecformat="j2k"), DEEP[..., 0].astype("i2")),
    "jxl, grey": (imagecodecs.jpegxl_encode(GREY, effort=1), GREY),
    "jxl, alpha": (imagecodecs.jpegxl_encode(RGBA, effort=1, usecontainer=True), RGBA),
    "jxl, 16 bits": (imagecodecs.jpegxl_encode(DEEP, effort=1), DEEP),
    "jxl, 12 bits": (imagecodecs.jpegxl_encode(TWELVE_BITS, effort=1, bitspersample=12), TWELVE_BITS),
    "avif, 12 bits": (imagecodecs.avif_encode(TWELVE_BITS, bitspersample=12, speed=10), TWELVE_BITS),
    "jpeg, 12 bits": (
        imagecodecs.jpeg8_encode(TWELVE_BITS[..., 0].copy(), lossless=True, bitspersample=12),
        TWELVE_BITS[..., 0],
    ),
    "tiff, 12 bits": (tiff(TWELVE_BITS[..., 0], bitspersample=12), TWELVE_BITS[..., 0]),
    "tiff, 4 bits": (tiff(GREY >> 4, bitspersample=4), (GREY >> 4) * 17),
}


@pytest.mark.parametrize("name", FILES)
def test_a_format_is_known_by_its_content(name):
    assert imagefiles.format_of(FILES[name][:4096])
    assert imagefiles.source_format(imagefiles.read(FILES[name]).metadata) == name
    assert imagefiles.format_named(imagefiles.extension(name).upper()) == name
    assert psnr(RGB, pixels_of(FILES[name])) > 27


@pytest.mark.parametrize(
    "start", [b"", b"BMW service log, 2019", b"P1 priorities\n", b"\0\0\0\x18ftypmp42", b"RIFF1234AVI "]
)
def test_other_files_are_not_taken_for_images(start):
    assert not imagefiles.format_of(start)
    with pytest.raises(ImageError) as caught:
        imagefiles.read(start)
    assert caught.type is ImageError


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_sample_is_read(name):
    data, expected = LOSSLESS[name]
    np.testing.assert_array_equal(pixels_of(bytes(data)), expected, strict=True)


@pytest.mark.parametrize("name", [name for name in LOSSLESS if "12 bits" in name])
def test_twelve_declared_bits_are_as_bright_in_a_16_bit_file(name):
    data, expected = LOSSLESS[name]
    assert np.array_equal(by_vips(converted(bytes(data), "png")), np.round(expected * (65535 / 4095)))


@pytest.mark.parametrize("name", FILES)
def test_a_cut_off_file_is_called_damaged(name):
    with pytest.raises(DamagedImageError):
        imagefiles.read(FILES[name][: len(FILES[name]) * 4 // 5])


def test_a_cut_off_jpeg_is_damaged_even_with_an_end_marker():
    with pytest.raises(DamagedImageError, match="cut off"):
        imagefiles.read(FILES["jpeg"][:-300] + b"\xff\xd9")
    assert (pixels_of(saved(np.full((30, 30, 3), 128, np.uint8), "JPEG")) == 128).all()


def frames(format, **options):
    return saved(RGB, format, save_all=True, append_images=[Image.fromarray(255 - RGB)], **options)


def with_size(data, after, layout, *size):
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.index(after) + len(after), *size)
    return bytes(changed)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        *((frames(format), "animation") for format in ("GIF", "PNG", "WEBP")),
        (frames("AVIF", speed=10), "animation"),
        (imagecodecs.jpegxl_encode(np.stack([RGB, RGB]), effort=1), "animation"),
        (imagecodecs.jpegxl_encode(RGB.astype("f4"), effort=1), "not integers"),
        (tiff(GREY.astype("f4")), "not integers"),
        (tiff(GREY.astype("u4")), "32 bits"),
        (tiff(RGB, photometric="ycbcr"), "colours"),
        (tiff(GREY.astype("u2"), GREY.astype("i2")), "signed"),
        (tiff(np.stack([GREY] * 9), truncate=True), "outside its pages"),
        (FILES["pnm"] * 2, "after its first image"),
        (FILES["png"][:8] + chunk(b"IHDR", struct.pack(">IIBB3x", 30000, 30000, 8, 2)) + FILES["png"][33:], "limit"),
        (with_size(FILES["jpeg"], b"\xff\xc0\0\x11\x08", ">HH", 30000, 30000), "limit"),
        (with_size(FILES["tiff"], b"\0\x01\x04\0\x01\0\0\0", "<I", 30_000_000), "limit"),
        (with_size(FILES["gif"], b"GIF87a", "<HH", 30000, 30000), "limit"),
        (with_size(FILES["bmp"], b"\x28\0\0\0", "<II", 30000, 30000), "limit"),
        (with_size(FILES["jpeg2000"], b"\xff\x51\0\x2f\0\0", ">II", 30000, 30000), "limit"),
        (b"P5 30000 30000 255\n", "limit"),
        (dicom(GREY, Rows=30000, Columns=30000), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_carried_says_why_and_is_not_called_damaged(data, reason):
    with pytest.raises(ImageError, match=reason) as caught:
        imagefiles.read(bytes(data))
    assert caught.type is ImageError


def test_a_long_stack_of_small_pages_is_read():
    stack = noise(1200, 8, 8)
    np.testing.assert_array_equal(imagefiles.read(tiff(stack, photometric="minisblack")).samples[..., 0], stack)


def test_a_tiff_thumbnail_after_the_page_is_not_a_page():
    with tifffile.TiffWriter(out := io.BytesIO()) as writer:
        writer.write(RGB)
        writer.write(RGB[::4, ::4], subfiletype=1)
    assert np.array_equal(pixels_of(out.getvalue()), RGB) and not imagefiles.read(out.getvalue()).rebuildable


def test_both_views_of_a_stereo_photograph_are_kept():
    left, right = tiff_pages(converted(frames("MPO")))
    assert psnr(RGB, left) > 27 and psnr(255 - RGB, right) > 27


def test_the_exif_thumbnail_stays_out_of_the_metadata():
    thumbnail = saved(noise(60, 80, 3), "JPEG")
    first = struct.pack("<HHHI4sI", 1, 271, 2, 4, b"Ace\0", 26)
    second = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, 56, 514, 4, 1, len(thumbnail), 0)
    source = saved(RGB, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail)
    assert len(imagefiles.read(source).metadata) < 100
    assert opened(converted(source)).getexif()[271] == "Ace"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_avif_is_turned_as_its_container_says(orientation):
    source = saved(RGB, "AVIF", speed=10, quality=95, exif=camera_tags(orientation))
    result = opened(converted(source))
    assert psnr(ImageOps.exif_transpose(opened(source)), result) > 35 and result.getexif().get(274, 1) == 1


def test_hdr_colours_are_named_in_the_png():
    source = bytes(imagecodecs.avif_encode(TWELVE_BITS, bitspersample=12, speed=10, primaries=9, transfer=16))
    assert (b"cICP", bytes([9, 16, 0, 1])) in png_chunks(converted(source))
    with pytest.raises(imagefiles.Error, match="HDR"):
        converted(source, "jpeg")


def test_a_heic_is_read_and_a_cut_off_one_is_damaged():
    assert psnr(HALVES, opened(converted(HEIC))) > 35
    with pytest.raises(DamagedImageError):
        imagefiles.read(HEIC[:-50])


@pytest.mark.parametrize(
    "source", [imagecodecs.avif_encode(RGB, speed=10, primaries=12, transfer=13), P3_JXL], ids=["avif", "jpegxl"]
)
def test_colour_codes_for_display_p3_become_a_profile(source):
    def in_srgb(profile):
        return ImageCms.profileToProfile(Image.fromarray(RGB), io.BytesIO(profile), io.BytesIO(SRGB))

    made = opened(converted(bytes(source))).info["icc_profile"]
    assert psnr(in_srgb(builtin_profile("p3")), in_srgb(made)) > 45 > psnr(RGB, in_srgb(made))


def test_profiles_that_pillow_passes_over_are_kept():
    blocks = b"".join(bytes([len(part)]) + part for part in (SRGB[i : i + 255] for i in range(0, len(SRGB), 255)))
    gif = FILES["gif"][:-1] + b"\x21\xff\x0bICCRGBG1012" + blocks + b"\0;"
    header = struct.pack("<IiiHH40x4s52xII4x", 124, 1, 1, 1, 24, b"DEBM", 128, len(SRGB))
    bmp = b"BM" + struct.pack("<I4xI", 142 + len(SRGB), 138) + header + b"abc\0" + SRGB
    assert [opened(converted(source)).info["icc_profile"] for source in (gif, bmp)] == [SRGB, SRGB]


def test_tags_in_jpeg_xl_and_jpeg_2000_boxes_are_kept():
    def box(name, content):
        return struct.pack(">I", len(content) + 8) + name + content

    tags = camera_tags().tobytes()[6:]
    jxl = bytes(LOSSLESS["jxl, alpha"][0]) + box(b"Exif", bytes(4) + tags)
    jxl += box(b"brob", b"xml " + imagecodecs.brotli_encode(XMP))
    jp2 = FILES["jpeg2000"] + box(b"uuid", b"JpgTiffExif->JP2" + tags)
    jp2 += box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + XMP)
    packed_jpeg = bytes(
        imagecodecs.jpegxl_encode_jpeg(saved(RGB, "JPEG", exif=camera_tags(), xmp=XMP, icc_profile=SRGB))
    )
    for source in (jxl, jp2, packed_jpeg):
        result = opened(converted(source))
        assert result.getexif()[271] == "Maker" and result.info["xmp"] == XMP


def read_all():
    return [converted(data) for data in FILES.values()]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forked_children_get_the_same_results():
    expected = read_all()
    with ThreadPoolExecutor(3) as pool:
        assert all(job.result() == expected for job in [pool.submit(read_all) for _ in range(3)])
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(read_all() != expected), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_png_loads_no_other_formats_library_and_a_missing_extra_says_how_to_get_it(tmp_path):
    (tmp_path / "a").write_bytes(FILES["png"])
    (tmp_path / "b").write_bytes(FILES["dicom"])
    script = """
import sys
sys.modules.update(dict.fromkeys(["pydicom", "PIL", "tifffile", "pillow_heif", "numba"]))
from blindpress import imagefiles
picture = imagefiles.read(open(sys.argv[1] + "/a", "rb").read())
imagefiles.write(picture.samples, picture.metadata, whole=False)
try:
    imagefiles.read(open(sys.argv[1] + "/b", "rb").read())
except imagefiles.Error as error:
    print(type(error).__name__, error.hint)
"""
    said = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True).stdout
    assert said.startswith("Error ") and "pip install" in said and "[dicom]" in said


def test_an_avif_is_cropped_as_viewers_crop_it():
    assert np.array_equal(pixels_of(CROPPED_AVIF), HALVES[2:8, 12:22])


def test_a_camera_s_preview_is_no_frame_even_at_the_picture_s_own_size():
    source = bytearray(frames("MPO"))
    entry = opened(source).mpinfo[0xB002][1]
    struct.pack_into("<I", source, source.index(struct.pack("<II", entry["Size"], entry["DataOffset"])) - 4, 0x010002)
    assert "Thumbnail" in opened(source).mpinfo[0xB002][1]["Attribute"]["MPType"]
    assert pixels_of(bytes(source)).shape == RGB.shape
