"""Real files of every format, through the commands. Other libraries than ours read the results, where there are any."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pydicom
import pytest
import pyvips
from image_files import png_chunks
from pictures import psnr
from PIL import Image, ImageSequence

import blindpress
from blindpress.cli import main

VERBATIM = {"gif/animated.gif", "webp/animated.webp", "tiff/float32.tif"}


def frames_of(path):
    """Upright, with 16-bit samples spread over their whole range."""
    if path.suffix == ".dcm":
        dataset = pydicom.dcmread(path)
        return list(dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel))
    if path.suffix in (".heic", ".heif"):
        images = sorted(
            pillow_heif.open_heif(path, convert_hdr_to_8bit=False), key=lambda image: not image.info["primary"]
        )
        return [np.array(image) for image in images]
    if path.name == "hdr_rec2020.avif":
        return [np.round(imagecodecs.avif_decode(path.read_bytes()) * (65535 / 1023)).astype(np.uint16)]
    if path.name == "rgb16.ppm":
        return [np.frombuffer(path.read_bytes()[-227 * 149 * 6 :], ">u2").reshape(227, 149, 3)]
    if path.suffix in (".avif", ".bmp", ".mpo", ".pbm", ".pgm", ".ppm"):
        modes = {"1": "L", "P": "RGB", "I": "I;16"}
        with Image.open(path) as file:
            return [np.array(frame.convert(modes.get(frame.mode))) for frame in ImageSequence.Iterator(file)]
    first = pyvips.Image.new_from_buffer(path.read_bytes(), "")
    pages = range(1, first.get_n_pages())
    others = [pyvips.Image.new_from_buffer(path.read_bytes(), "", page=page) for page in pages]
    return [image.autorot().numpy() for image in (first, *others)]


def profile_of(path):
    if path.suffix in (".heic", ".heif"):
        return pillow_heif.open_heif(path).info.get("icc_profile")
    return None if path.suffix == ".dcm" else Image.open(io.BytesIO(path.read_bytes())).info.get("icc_profile")


@pytest.fixture(scope="module")
def results(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    key, sealed, small = (str(folder / name) for name in ("key", "sealed", "small"))
    assert main(["keygen", "-o", key]) == 0
    assert main(["encrypt", str(data / "formats"), "-k", key, "-o", sealed, "--floor", "none", "--plain-names"]) == 0
    assert main(["compress", sealed, "-o", small, "--psnr", "30"]) == 0
    assert main(["decrypt", sealed, "-k", key, "-o", str(folder / "whole")]) == 0
    assert main(["decrypt", small, "-k", key, "-o", str(folder / "shrunk")]) == 0
    sources = {str(path.relative_to(data / "formats")): path for path in sorted((data / "formats").glob("*/*"))}
    assert len(sources) == 99
    return folder, sources


def test_every_file_comes_back_whole(results):
    folder, sources = results
    for name, source in sources.items():
        back = folder / "whole" / name
        if back.read_bytes() != source.read_bytes():
            assert name.startswith(("png/", "tiff/")), name
            assert all(map(np.array_equal, frames_of(source), frames_of(back))), name
            if name.startswith("png/"):
                assert png_chunks(back.read_bytes()) == png_chunks(source.read_bytes()), name
            else:
                before, after = (
                    {**Image.open(io.BytesIO(path.read_bytes())).tag_v2, 273: 0, 279: 0} for path in (source, back)
                )
                assert before == after, name


def test_every_file_shrinks_to_the_right_picture_or_has_a_reason_not_to(results):
    folder, sources = results
    for name, source in sources.items():
        described = blindpress.info((folder / "small" / f"{name}.bp").read_bytes())
        assert (not described["width"]) == (name in VERBATIM), name
        if described["psnr"] is None:
            # Layers before kept bytes stop at a quarter of those, and for a small file that may be under 30 dB.
            assert name in VERBATIM or source.stat().st_size < 100_000, name
            assert (folder / "shrunk" / name).read_bytes() == (folder / "whole" / name).read_bytes(), name
            continue
        (result,) = (folder / "shrunk").glob(f"{name}*")
        before, after = ([np.atleast_3d(frame) for frame in frames_of(path)] for path in (source, result))
        assert [(f.shape, f.dtype.str[1:]) for f in before] == [(f.shape, f.dtype.str[1:]) for f in after], name
        peak = (
            255
            if before[0].itemsize == 1
            else max(255, max(int(f.max()) for f in before) - min(int(f.min()) for f in before))
        )
        is_jpeg = result.read_bytes().startswith(b"\xff\xd8")  # The promise is for the samples, not for a JPEG of them.
        reached = min(psnr(*pair, peak) for pair in zip(before, after, strict=True))
        assert reached + is_jpeg >= described["psnr"] >= 30, name
        assert profile_of(result) == profile_of(source), name
