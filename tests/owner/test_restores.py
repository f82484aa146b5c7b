"""What comes back, through the library and the commands: wrapped samples, and the JPEGs of shrunk lossy sources."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from image_files import SRGB, camera_tags, dataset_of, dicom, opened, saved, tiff, tiff_pages, tiff_tags, with_thumbnail
from pictures import photograph, psnr
from PIL import ImageOps

import blindpress
from blindpress import imagefiles

RGB = photograph()
STACK = np.stack([photograph(128, 160, grey=True, left=20 * n) for n in range(4)]).astype(np.uint16) * 3
STACK += np.random.default_rng(0).integers(0, 3, STACK.shape, np.uint16)
RAW = {
    "a.dcm": dicom(STACK, bits=12),
    "a.tif": tiff(STACK, photometric="minisblack", tile=(48, 48), bigtiff=True),
    "b.tif": with_thumbnail(*STACK),
    "a.bmp": saved(RGB, "BMP"),
    "a.ppm": saved(RGB, "PPM"),
}


def encrypted(source, key, folder, **options):
    (folder / "source").write_bytes(source)
    return blindpress.encrypt(folder / "source", key, **options)


@pytest.mark.parametrize("name", RAW)
def test_raw_samples_cost_what_their_array_does_and_come_back_byte_for_byte(name, key, tmp_path):
    blob = encrypted(RAW[name], key, tmp_path, keep_bytes=True)
    array = STACK[..., None] if name[2:] in ("dcm", "tif") else RGB
    assert blindpress.decrypt_file(blob, key) == RAW[name]
    assert np.array_equal(blindpress.decrypt(blob, key), array.squeeze())
    assert len(blob) < len(blindpress.encrypt(array, key)) + 800


def test_a_dicom_series_is_as_small_as_jpeg_ls_and_has_every_size(key, tmp_path):
    blob = encrypted(RAW["a.dcm"], key, tmp_path, floor="none")
    assert len(blob) - 400 < 1.03 * sum(len(imagecodecs.jpegls_encode(frame)) for frame in STACK)
    assert np.array_equal(blindpress.decrypt(blob, key, frames=2, region=np.s_[5:9, 7:99]), STACK[2, 5:9, 7:99])
    bounded = dataset_of(blindpress.decrypt_file(blindpress.compress(blob, max_error=2), key))
    assert 0 < np.abs(bounded.pixel_array - STACK.astype(int)).max() <= 2 and bounded.LossyImageCompression == "01"


def test_a_compressed_tiff_with_thumbnails_is_rebuilt_unless_its_bytes_are_kept(key, tmp_path):
    source = with_thumbnail(*STACK, compression="zlib", compressionargs={"level": 9})
    rebuilt = blindpress.decrypt_file(blob := encrypted(source, key, tmp_path), key)
    assert len(blob) < 0.85 * len(source) and tiff_tags(rebuilt) == tiff_tags(source)
    assert all(map(np.array_equal, tiff_pages(rebuilt), tiff_pages(source)))
    assert blindpress.decrypt_file(encrypted(source, key, tmp_path, keep_bytes=True), key) == source


def test_verify_tells_a_wrapped_file_from_one_with_another_thumbnail(command):
    sources = {"a.tif": with_thumbnail(*STACK, compression="zlib"), "b.tif": RAW["b.tif"]}
    Path("scans").mkdir()
    for name, source in sources.items():
        Path("scans", name).write_bytes(source)
    assert command("encrypt scans -k key -o store").status == 0
    assert command("verify store -k key --source scans").status == 0
    for name, source in sources.items():
        Path("scans", name).write_bytes(source.replace(b"small", b"SMALL"))
        assert command("verify store -k key --source scans").status == 1
        Path("scans", name).write_bytes(source)


def test_shrunk_lossy_sources_decrypt_to_jpegs_and_others_stay_lossless(command):
    large, tags = photograph(300, 400), {"exif": camera_tags(6).tobytes(), "icc_profile": SRGB}
    Path("photos").mkdir()
    for name, format in {"a.jpg": "JPEG", "b.webp": "WEBP", "c.png": "PNG"}.items():
        Path("photos", name).write_bytes(saved(large, format, quality=98, **tags))
    assert command("encrypt photos -k key -o store --tune psnr --floor none").status == 0
    assert command("compress store -o small --bpp 0.5").status == 0
    assert (
        command("decrypt small -k key -o back").status
        == command("decrypt small -k key -o exact --format png").status
        == 0
    )
    assert sorted(path.name for path in Path("back").iterdir()) == ["a.jpg", "b.webp.jpg", "c.png"]
    for name, source in (("a.jpg", "a.jpg"), ("b.webp.jpg", "b.webp")):
        image = opened(data := Path("back", name).read_bytes())
        assert imagefiles.format_of(data) == "jpeg" and len(data) <= Path("photos", source).stat().st_size
        assert psnr(opened(Path("exact", f"{source}.png").read_bytes()), ImageOps.exif_transpose(image)) > 38
        assert image.size == (300, 400) and image.info["icc_profile"] == SRGB
        assert image.getexif().get_ifd(0x8769)[36867] == "2019:06:01 12:00:00"
