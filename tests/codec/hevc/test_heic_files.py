"""HEIC files, from `encrypt` to their own bytes."""

import io

import numpy as np
import pillow_heif
import pytest
from heics import by_x265, decoded, layout
from pictures import photograph, psnr
from PIL import Image

import blindpress
from blindpress.codec.hevc import stream
from blindpress.codec.hevc.syntax import trees
from blindpress.format.container import Index
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind

RGB = photograph(301, 435, top=40, left=80)


def kind_of(blob, key):
    file = io.BytesIO(blob)
    return read_preamble(file, key, Index.read(file)).kind


def exif_with(tags):
    exif = Image.Exif()
    exif.update(tags)
    return exif.tobytes()


def two_views():
    file = pillow_heif.HeifFile()
    for left in (0, 30):
        file.add_from_pillow(Image.fromarray(photograph(256, 384, left=left)))
    file.save(saved := io.BytesIO(), quality=60, primary_index=1)
    return saved.getvalue()


SOURCES = {
    "two views": two_views,
    "an odd size": lambda: by_x265(RGB),
    "a grid": lambda: by_x265(RGB[:300, :434], tile_size=128),
    "grey": lambda: by_x265(RGB[..., 0]),
    "alpha": lambda: by_x265(np.dstack([RGB, np.full_like(RGB[..., 0], 200)])),
    "a thumbnail": lambda: by_x265(RGB, thumbnails=[96]),
    "a trailer": lambda: by_x265(RGB) + bytes(range(40)),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_heic_comes_back_and_grows_less_than_with_its_bytes_kept(name, key, encrypt_bytes):
    data = SOURCES[name]()
    blob = encrypt_bytes(data)
    assert kind_of(blob, key) == Kind.HEIC
    assert blindpress.decrypt_file(blob, key) == data
    assert len(blob) < 1.2 * len(data)


def test_its_layers_can_be_shrunk_and_previewed(key, encrypt_bytes):
    data = by_x265(RGB, quality=75)
    blob = encrypt_bytes(data)
    shrunk = blindpress.compress(blob, quality=60)
    assert len(shrunk) < 0.5 * len(data)
    assert psnr(decoded(data)[0], blindpress.decrypt(shrunk, key)) > 30
    assert blindpress.decrypt(blob, key, fit=100).shape == (69, 100, 3)


def test_a_heic_that_must_stay_whole_is_smaller_than_its_source(key, encrypt_bytes):
    data = by_x265(photograph(512, 640), quality=75)
    blob = encrypt_bytes(data, floor="whole")
    assert len(blob) < len(data)
    assert blindpress.decrypt_file(blob, key) == data
    assert blindpress.decrypt(blob, key, fit=32).shape == (26, 32, 3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_guide_is_turned_back_as_the_camera_coded_it(orientation):
    grey = RGB[:99, :131, 1]
    data = by_x265(grey, quality=95, exif=exif_with({274: orientation}))
    found = layout(data)
    assert decoded(data).shape[1:3] == (grey.shape if orientation < 5 else grey.shape[::-1])
    given = stream.given(found.slices[0], decoded(data))
    assert psnr(grey, given.guide[:99, :131] / 4) > 45


@pytest.mark.parametrize(("matrix", "full_range"), [(1, 0), (1, 1), (6, 0), (9, 1)])
def test_the_guide_has_the_colours_that_the_file_states(matrix, full_range):
    data = by_x265(RGB[:96, :128], quality=95, matrix_coefficients=matrix, full_range_flag=full_range)
    found = layout(data)
    red, blue = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}[matrix]
    luma = decoded(data)[0] @ [red, 1 - red - blue, blue]
    given = stream.given(found.slices[0], decoded(data))
    assert np.abs(given.guide[:96, :128] / 4 - (luma if full_range else 16 + luma * 219 / 255)).max() < 0.14


def test_metadata_is_stored_once(encrypt_bytes):
    note = np.random.default_rng(0).bytes(50_000)
    plain = encrypt_bytes(by_x265(RGB))
    assert len(encrypt_bytes(by_x265(RGB, exif=exif_with({37500: note})))) < len(plain) + 1.02 * len(note)


def test_the_stream_is_the_same_on_any_number_of_threads():
    data = SOURCES["a grid"]()
    found = layout(data)
    guide = decoded(data)
    one, four = (stream.encode(data, found.slices, guide, b"", [], threads) for threads in (1, 4))
    assert one == four


def ten_bits():
    file = io.BytesIO()
    pillow_heif.encode("RGB;16", (435, 301), (RGB.astype("<u2") * 257).tobytes(), file, quality=60)
    return file.getvalue()


UNUSUAL = {
    "ten bits": ten_bits,
    "full chroma": lambda: by_x265(RGB, chroma=444),
    "lossless": lambda: by_x265(RGB[:128, :128], quality=-1),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_what_phones_do_not_write_keeps_its_bytes(name, key, encrypt_bytes):
    data = UNUSUAL[name]()
    blob = encrypt_bytes(data)
    assert kind_of(blob, key) == Kind.KEPT_BYTES
    assert blindpress.decrypt_file(blob, key) == data


def test_a_damaged_tile_comes_back_and_does_not_spoil_the_others():
    sound = SOURCES["a grid"]()
    found = layout(sound)
    middle = found.slices[5].span[len(found.slices[5].span) // 2]
    data = sound[:middle] + bytes(8) + sound[middle + 8 :]
    coded = stream.encode(data, found.slices, decoded(sound), b"", [], 1)
    assert stream.decode(coded, decoded(sound), b"", len(data), 1) == data
    assert len(coded) < 0.7 * len(data)


def test_a_heic_that_would_not_come_back_keeps_its_bytes(key, encrypt_bytes, monkeypatch):
    decode = stream.Learner.decode

    def with_a_wrong_level(*arguments):
        elements = decode(*arguments)
        elements.levels[0, 0] += 2
        return elements

    monkeypatch.setattr(stream.Learner, "decode", with_a_wrong_level)
    data = by_x265(RGB)
    blob = encrypt_bytes(data)
    assert kind_of(blob, key) == Kind.KEPT_BYTES
    assert blindpress.decrypt_file(blob, key) == data


def test_another_guide_gives_an_error_and_not_other_bytes():
    data = by_x265(RGB)
    found = layout(data)
    coded = stream.encode(data, found.slices, decoded(data), b"", [], 1)
    with pytest.raises(blindpress.Error, match="doesn't come back"):
        stream.decode(coded, decoded(data) ^ 1, b"", len(data), 1)


def test_every_slice_of_the_phones_is_written_back_the_same(data):
    for path in sorted(data.glob("camera/*/*.heic")):
        source = path.read_bytes()
        slices = layout(source).slices
        assert sum(len(each.span) for each in slices) > 0.45 * len(source)
        for each in slices:
            coded = source[each.span.start : each.span.stop]
            assert trees.write(trees.read(coded, each.tools), each.tools, len(coded)) == coded, path.name


@pytest.mark.slow
def test_every_heic_in_the_data_comes_back(data, key):
    paths = sorted(data.glob("**/*.hei[cf]"))
    assert len(paths) >= 15
    for path in paths:
        blob = blindpress.encrypt(path, key)
        assert blindpress.decrypt_file(blob, key) == path.read_bytes(), path.name
        assert "camera" not in path.parts or kind_of(blob, key) == Kind.HEIC, path.name
