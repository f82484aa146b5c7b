import io
from dataclasses import replace

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
from jpegs import by_cjpeg, by_mozjpeg, by_pillow, decoded, mutated
from pictures import photograph, psnr

import blindpress
from blindpress import imagefiles
from blindpress.codec.jpeg import means, stream
from blindpress.codec.layering import Request
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.picture import grading
from blindpress.codec.samples import shape_of
from blindpress.codec.view import ALL
from blindpress.format.container import Index, shrunk
from blindpress.format.header import VERSION
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind


def graphic(height=120, width=160):
    """Saturated colours and hard edges, where clipping and the components' shared errors matter most."""
    image = PIL.Image.new("RGB", (width, height), "white")
    pen, rng = PIL.ImageDraw.Draw(image), np.random.default_rng(0)
    for _ in range(height * width // 1000):
        x, y, colour = rng.integers(width), rng.integers(height), tuple(255 * rng.integers(2, size=3))
        pen.rectangle([x, y, x + 30, y + 9], colour)
        pen.text((y, x % height), "blindpress", colour)
    return np.asarray(image)


def stereo():
    left, right = (PIL.Image.fromarray(photograph(64, 80, left=left)) for left in (220, 20))
    left.save(out := io.BytesIO(), "MPO", save_all=True, append_images=[right])
    return out.getvalue()


def inks():
    pixels = np.dstack([photograph(), photograph(grey=True, left=0)])
    return imagecodecs.jpeg8_encode(pixels, level=85, colorspace="CMYK", outcolorspace="YCCK")


SOURCES = {
    "4:2:0": lambda: by_pillow(photograph(101, 131)),
    "4:2:2": lambda: by_pillow(photograph(), subsampling="4:2:2", quality=97),
    "4:4:4 progressive": lambda: by_mozjpeg(photograph(), Q=92, interlace=True),
    "grey": lambda: by_pillow(photograph(grey=True)),
    "RGB": lambda: by_pillow(photograph(), keep_rgb=True, subsampling="4:4:4"),
    "CMYK": lambda: by_pillow(photograph(), "CMYK"),
    "YCCK": inks,
    "coarse": lambda: by_pillow(photograph(200, 200), quality=3),
    "graphic": lambda: by_pillow(graphic()),
    "graphic 4:4:4": lambda: by_pillow(graphic(), subsampling="4:4:4", quality=95),
    "flat": lambda: by_pillow(np.full((300, 300, 3), (250, 3, 77), np.uint8)),
    "noise": lambda: by_pillow(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8), quality=100),
    "one pixel": lambda: by_pillow(photograph(1, 1)),
    "narrow": lambda: by_pillow(photograph(300, 3), quality=95),
    "flat tiles": lambda: by_pillow(np.full((200, 900, 3), (10, 200, 77), np.uint8), quality=90, subsampling=0),
    "tiles": lambda: by_pillow(photograph(50, 1601)),
    "graphic tiles": lambda: by_pillow(graphic(900, 90)),
    "gain map and video": lambda: by_pillow(photograph()) + by_pillow(photograph(48, 64), "L") + bytes(range(256)),
    "stereo": stereo,
    "with a thumbnail": lambda: by_pillow(photograph(33, 322).repeat(8, 0).repeat(8, 1)[:257, :2570], quality=30),
}


def kind_of(blob, key):
    return read_preamble(io.BytesIO(blob), key).kind


@pytest.mark.parametrize("tune", ["psnr", "visual"])
@pytest.mark.parametrize("name", SOURCES)
def test_a_jpeg_comes_back_from_its_coefficients_and_every_mark_holds(name, tune, encrypt_bytes, key):
    data = SOURCES[name]()
    blob, source = encrypt_bytes(data, tune=tune), imagefiles.read(data).samples
    assert kind_of(blob, key) == Kind.JPEG
    assert blindpress.decrypt_file(blob, key) == data
    index = Index.parse(blob)
    for count, mark in enumerate(index.marks[:-1], 1):
        plain, filtered = (shrunk(blob, index, index.keeping(count).promising(least)) for least in (mark, 0))
        worst, filtered_worst = (
            min(map(psnr, source, blindpress.decrypt(small, key).reshape(source.shape))) for small in (plain, filtered)
        )
        assert mark / 2 <= worst and blindpress.info(filtered)["psnr"] <= filtered_worst
        assert worst < mark / 2 + 0.52 or worst > 60 or count == 1


@pytest.mark.parametrize("sampling", ["1x1", "2x2", "2x1", "1x2", "4x1", "4x2", "2x2,2x1,1x2", "1x1,2x2,1x1"])
@pytest.mark.parametrize("size", [(45, 67), (32, 4)])
def test_all_the_coefficients_draw_what_libjpeg_draws(sampling, size):
    data = by_cjpeg(graphic()[: size[0], : size[1]], "-sample", sampling)
    source = decoded(data)[None]
    coded = stream.encode(data, source, b"", Request(255, visual=True))
    drawn = stream.decode(coded.head + coded.stream, shape_of(source), VERSION, ALL, 1)
    assert np.abs(drawn - source.astype(int)).max() <= 3  # libjpeg rounds Y, Cb and Cr, and we don't


def test_a_photograph_gets_smaller_and_has_layers_all_the_way(encrypt_bytes):
    data = by_pillow(photograph(400, 600, top=0, left=0), quality=85)
    blob = encrypt_bytes(data)
    assert len(blob) < 0.85 * len(data)
    for size in np.linspace(len(data) / 10, len(blob), 40).astype(int).tolist():
        assert 0.85 * size <= len(blindpress.compress(blob, max_bytes=size)) <= size


def test_a_profile_is_stored_once(encrypt_bytes):
    profile = np.random.default_rng(0).bytes(70_000)
    assert len(encrypt_bytes(by_pillow(photograph(), icc_profile=profile))) < 75_000


UNUSUAL = {
    "a misnumbered restart": lambda: by_pillow(photograph(), restart_marker_rows=1).replace(b"\xff\xd1", b"\xff\xd5"),
    "arithmetic codes": lambda: by_cjpeg(photograph(), "-arithmetic"),
    "a factor of 3": lambda: by_cjpeg(photograph(), "-sample", "3x1"),
    "12 bits": lambda: imagecodecs.jpeg8_encode(photograph().astype(np.uint16) << 4, bitspersample=12),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_a_jpeg_that_cannot_be_repacked_keeps_its_bytes(name, encrypt_bytes, key):
    data = UNUSUAL[name]()
    blob = encrypt_bytes(data)
    assert kind_of(blob, key) == Kind.KEPT_BYTES
    assert blindpress.decrypt_file(blob, key) == data


def test_a_trained_model_works_on_a_jpeg(encrypt_bytes, key):
    planes = {name: array for name, array in builtin_model().arrays.items() if not name.startswith("jpeg")}
    model, data = replace(builtin_model(), arrays=planes, number=0), by_pillow(photograph())
    blob = encrypt_bytes(data, model=model)
    assert len(blob) < len(data)
    assert blindpress.decrypt_file(blob, key, model) == data


def test_neither_threads_nor_a_lack_of_room_for_journals_change_the_stream_or_its_marks(monkeypatch):
    data = SOURCES["tiles"]()
    plain = stream.encode(data, imagefiles.read(data).samples, b"", Request(255))
    monkeypatch.setattr(grading, "_JOURNAL_BYTES", 0)
    assert stream.encode(data, imagefiles.read(data).samples, b"", Request(255, threads=2)) == plain


def test_the_pyramid_of_means_is_reversible_and_gathers_a_flat_square_in_one_number():
    original = np.random.default_rng(0).integers(-2000, 2000, (37, 50), np.int32)
    means.merge(merged := original.copy())
    assert np.sum(merged**2.0) == pytest.approx(np.sum(original**2.0), rel=0.1)
    means.separate(merged)
    assert np.array_equal(merged, original)
    means.merge(flat := np.full((16, 16), 5, np.int32))
    assert flat[flat != 0].tolist() == [80]


def test_the_jpegs_from_other_programs_are_repacked(data, encrypt_bytes, key):
    for path in (data / "formats" / "jpeg").iterdir():
        blob = encrypt_bytes(path.read_bytes())
        assert kind_of(blob, key) == Kind.JPEG
        assert blindpress.decrypt_file(blob, key) == path.read_bytes()


@pytest.mark.parametrize("size", [(24, 40), (8, 800)])
def test_a_forged_stream_gives_a_picture_or_an_error(size):
    data = by_pillow(photograph(*size), progressive=True) + by_pillow(photograph(8, 8), "L")
    samples, rng, refused = imagefiles.read(data).samples, np.random.default_rng(0), 0
    coded = stream.encode(data, samples, b"", Request(255, visual=True))
    for _ in range(150):
        forged = mutated(coded.head + coded.stream, rng)
        try:
            assert (
                stream.decode(forged[: rng.integers(len(forged))], shape_of(samples), VERSION, ALL, 1).shape
                == samples.shape
            )
            assert len(stream.rebuild(forged, shape_of(samples), VERSION, b"", len(data), 1)) == len(data)
        except blindpress.errors.DamagedError:
            refused += 1
    assert refused > 50
