"""Inputs that broke other tools, through the real coder."""

import io

import numpy as np
import pytest
import tifffile
from image_files import (
    builtin_profile,
    by_vips,
    camera_tags,
    dataset_of,
    dicom,
    opened,
    png,
    saved,
    tiff,
    tiff_pages,
)
from pictures import photograph, psnr
from PIL import Image, ImageOps

import blindpress
from blindpress.cli import main
from blindpress.errors import DamagedImageError, TargetError
from blindpress.owner.decrypt import decrypt_file

KEY = blindpress.Key.generate()
RGB, GREY = photograph(), photograph(grey=True)
DISC = (np.hypot(*np.ogrid[-48:48, -64:64]) - 30).clip(0, 4)  # 0 inside, 4 outside, with a soft edge


@pytest.fixture
def encrypted(tmp_path):
    def encrypt(data):
        (tmp_path / "source").write_bytes(data)
        return blindpress.encrypt(tmp_path / "source", KEY, floor="none")

    return encrypt


@pytest.fixture
def shrunk(encrypted):
    def shrink(data, db=30):
        small = blindpress.compress(encrypted(data), psnr=db)
        assert blindpress.info(small)["psnr"] >= db
        return decrypt_file(small, KEY)

    return shrink


def deep(pixels, bits):
    return (pixels / 255 * (2**bits - 2) + np.random.default_rng(0).random(pixels.shape)).astype(np.uint16)


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["colour", "grey"])
@pytest.mark.parametrize("container", [png, tiff, lambda pixels: tiff(pixels, byteorder=">")], ids=["png", "II", "MM"])
def test_deep_samples_keep_every_bit_and_40_db_means_what_it_does_at_8_bits(encrypted, container, pixels, bits):
    samples = deep(pixels, bits)
    blob = encrypted(container(samples))
    result = by_vips(decrypt_file(blindpress.compress(blob, psnr=40), KEY))
    assert np.array_equal(by_vips(decrypt_file(blob, KEY)), samples)
    assert result.dtype == np.uint16 and result.max() < 2**bits
    assert 40 <= psnr(samples, result, int(np.ptp(samples))) < 46


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_shrunk_picture_is_upright_and_is_not_turned_twice(shrunk, format, orientation):
    tags = camera_tags(orientation)
    source = saved(RGB, format, exif=tags.tobytes(), **{"quality": 95} if format == "JPEG" else {})
    (stored := Image.fromarray(by_vips(source))).info["exif"] = tags.tobytes()
    result = shrunk(source)
    assert psnr(ImageOps.exif_transpose(stored), by_vips(result)) >= 30
    assert opened(result).getexif().get(274, 1) == 1 and opened(result).getexif()[271] == "Maker"


@pytest.mark.parametrize(("mode", "name"), [("RGB", "p3"), ("CMYK", "cmyk")])
def test_a_profile_gives_the_same_colours_after_shrinking(shrunk, mode, name):
    source = saved(Image.fromarray(RGB).convert(mode), "JPEG", quality=95, icc_profile=builtin_profile(name))
    result = opened(shrunk(source))
    assert result.mode == mode and result.info["icc_profile"] == builtin_profile(name)
    assert psnr(opened(source), result) >= 30


@pytest.mark.parametrize("mode", ["P", "LA", "RGBA"])
def test_fully_opaque_and_fully_clear_areas_stay_so(mode, tmp_path):
    image = Image.fromarray(np.dstack([RGB, np.round(255 - DISC * 63.75).astype(np.uint8)]))
    if mode == "P":
        image = Image.fromarray(RGB).quantize(255)
        image.putpalette([*image.getpalette(), 0, 0, 0])
        image.paste(255, mask=Image.fromarray(DISC > 2))
    source = saved(image, "PNG", transparency=255) if mode == "P" else saved(image.convert(mode), "PNG")
    (path := tmp_path / "a.png").write_bytes(source)
    before, after = by_vips(source), by_vips(decrypt_file(blindpress.encrypt(path, KEY, quality=40), KEY))
    assert 27 <= psnr(before, after) < 60
    for value in (0, 255):
        area = before[..., -1] == value
        assert area.sum() > 1000 and (after[..., -1][area] == value).all()


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_dicom_keeps_its_signs_polarity_frames_and_padding(shrunk, photometric):
    frames = np.stack([deep(GREY, 11), deep(GREY[::-1], 11), deep(GREY // 4, 11)]).astype(np.int16) - 1000
    peak = int(np.ptp(frames[:, DISC < 4]))
    frames[:, DISC == 4] = -2048
    result = dataset_of(shrunk(dicom(frames, photometric, bits=12, PixelPaddingValue=-2048), 35))
    assert result.PhotometricInterpretation == photometric and result.LossyImageCompression == "01"
    assert result.LossyImageCompressionRatio > 2 and result.pixel_array.dtype == np.int16
    assert np.array_equal(result.pixel_array == -2048, frames == -2048)
    assert min(psnr(before, after, peak) for before, after in zip(frames, result.pixel_array, strict=True)) >= 35


def test_every_page_of_a_tiff_is_kept_at_its_own_size_and_quality(shrunk):
    pages = [RGB, photograph(64, 80, grey=True, top=0), np.full((96, 100, 3), 200, np.uint8)]
    results = tiff_pages(shrunk(tiff(*pages)))
    assert [page.shape for page in results] == [page.shape for page in pages]
    assert min(map(psnr, pages, results)) >= 30


@pytest.mark.parametrize("step", [2, 1], ids=["small grey map", "full colour map"])
def test_a_phone_jpeg_with_a_gain_map_is_one_photograph(encrypted, shrunk, step):
    gain_map = Image.fromarray(GREY[::2, ::2] if step == 2 else 255 - RGB)
    gain_map.encoderinfo = {"xmp": b'<x xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/"/>'}
    source = saved(RGB, "MPO", save_all=True, append_images=[gain_map], quality=95)
    result = opened(shrunk(source))
    assert decrypt_file(encrypted(source), KEY) == source
    assert result.format == "JPEG" and psnr(opened(source), result) >= 29


@pytest.mark.parametrize(
    "pixels",
    [RGB[:1, :1], photograph(1, 500), photograph(500, 1, grey=True), RGB[:37, :53], np.full((90, 90), 77, np.uint8)],
    ids=["1x1", "1x500", "500x1", "37x53", "flat"],
)
def test_odd_sizes_and_flat_pictures_round_trip_and_shrink(encrypted, pixels):
    for blob in (blindpress.encrypt(pixels, KEY), encrypted(png(pixels))):
        assert np.array_equal(blindpress.decrypt(blob, KEY), pixels)
        small = blindpress.compress(blob, psnr=30)
        result = blindpress.decrypt(small, KEY)
        assert result.shape == pixels.shape and psnr(pixels, result) >= 30
        assert len(small) < len(blob) or len(blob) < 300


def through_the_command(folder, data, capsys):
    """Encrypts `data`, checks that it is stored verbatim and comes back, and gives the notice."""
    source, key, sealed, back = (str(folder / name) for name in ("photo", "key", "photo.bp", "back"))
    (folder / "photo").write_bytes(data)
    assert main(["keygen", "-o", key]) == 0
    capsys.readouterr()
    assert main(["encrypt", source, "-k", key, "-o", sealed]) == 0
    notice = " ".join(capsys.readouterr().err.split())
    assert main(["decrypt", sealed, "-k", key, "-o", back]) == 0 and (folder / "back").read_bytes() == data
    with pytest.raises(TargetError):
        blindpress.compress((folder / "photo.bp").read_bytes(), max_bytes=300)
    return notice


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_cut_off_file_raises_in_the_library_and_is_stored_whole_by_the_command(encrypted, tmp_path, capsys, format):
    data = saved(RGB, format)
    with pytest.raises(DamagedImageError):
        encrypted(data[: len(data) // 2])
    assert "is cut off" in through_the_command(tmp_path, data[: len(data) // 2], capsys)


@pytest.mark.parametrize("layout", ["DNG", "NEF", "ARW", "CR2"])
def test_a_camera_raw_file_is_never_taken_for_its_thumbnail(tmp_path, capsys, layout):
    with tifffile.TiffWriter(out := io.BytesIO()) as writer:
        version = [(50706, "B", 4, b"\1\4\0\0", True)] * (layout == "DNG")
        subifds = None if layout == "CR2" else 1
        writer.write(RGB[::4, ::4], subfiletype=int(layout in ("DNG", "NEF")), subifds=subifds, extratags=version)
        writer.write(deep(GREY, 14), photometric="cfa")
    assert "camera RAW" in through_the_command(tmp_path, out.getvalue(), capsys)
