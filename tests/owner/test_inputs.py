"""The library takes bytes, paths and binary files, and Pillow reads what it writes."""

import errno
import io
import tracemalloc

import numpy as np
import pytest
from image_files import SRGB, camera_tags, noise, saved, tiff
from pictures import photograph, psnr
from PIL import Image, ImageOps, ImageSequence

import blindpress

PICTURE = photograph(192, 256)
TAGS = camera_tags(6)
TAGS.get_ifd(0x8825)[2] = (51.0, 30.0, 0.0)
JPEG = saved(PICTURE, "JPEG", quality=90, exif=TAGS, icc_profile=SRGB)


class Counted(io.BytesIO):
    furthest = 0

    def read(self, size=-1):
        data = super().read(size)
        self.furthest = max(self.furthest, self.tell())
        return data


class Upload:
    """It can only be read, and once."""

    def __init__(self, data):
        self.read = io.BytesIO(data).read


@pytest.fixture(params=["bytes", "view", "path", "text", "file", "upload"])
def given(request, tmp_path):
    def given(data):
        (tmp_path / "a").write_bytes(data)
        file = io.BytesIO()
        file.write(data)
        forms = {"bytes": data, "view": memoryview(data), "path": tmp_path / "a", "text": str(tmp_path / "a")}
        return (forms | {"file": file, "upload": Upload(data)})[request.param]

    return given


@pytest.fixture(scope="module")
def blob(key):
    return blindpress.encrypt(JPEG, key)


@pytest.fixture
def pillow_opens(key, monkeypatch):
    Image.init()
    for table in "ID", "OPEN", "EXTENSION":
        monkeypatch.setattr(Image, table, getattr(Image, table).copy())
    blindpress.register_opener(key)


def test_every_call_takes_a_file_in_any_form(given, key):
    blob = blindpress.encrypt(given(JPEG), key)
    assert blindpress.decrypt_file(given(blob), key) == JPEG
    assert blindpress.decrypt(given(blob), key).shape == (256, 192, 3)
    assert blindpress.info(given(blob))["width"] == 256
    assert blindpress.compress(given(blob), quality=60) == blindpress.compress(blob, quality=60) != blob
    assert blindpress.decrypt_file(blindpress.rekey(given(blob), key, key), key) == JPEG


def test_a_wrong_argument_is_named(key, tmp_path):
    with pytest.raises(blindpress.UsageError, match="binary file"):
        blindpress.decrypt(io.StringIO("text"), key)
    with pytest.raises(blindpress.StoreError, match="can't read"):
        blindpress.info(tmp_path / "missing")
    with pytest.raises(blindpress.UsageError, match="binary file for out"):
        blindpress.encrypt(b"text", key, out="a.bp")


class Narrow(io.RawIOBase):
    """Takes 1,000 bytes at a time, until its disk is full."""

    def __init__(self, room):
        self.room = room
        self.data = b""

    def write(self, data):
        if len(self.data) >= self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.data += bytes(data[:1000])
        return len(data[:1000])


def test_an_unbuffered_file_gets_every_byte_or_the_call_fails(key):
    text = b"some words " * 2000
    sealed, back = Narrow(room=10**6), Narrow(room=10**6)
    blindpress.encrypt(text, key, out=sealed)
    blindpress.decrypt_file(sealed.data, key, out=back)
    assert back.data == text
    with pytest.raises(blindpress.StoreError, match="No space"):
        blindpress.decrypt_file(sealed.data, key, out=Narrow(room=21_000))


def test_a_file_that_is_closed_or_open_the_wrong_way_is_named(key, tmp_path):
    with (tmp_path / "a").open("wb") as writer, (tmp_path / "a").open("rb") as reader:
        with pytest.raises(blindpress.UsageError, match="not open to read"):
            blindpress.encrypt(writer, key)
        with pytest.raises(blindpress.UsageError, match="not open to write"):
            blindpress.encrypt(b"text", key, out=reader)
    with pytest.raises(blindpress.UsageError, match="closed"):
        blindpress.info(reader)
    with pytest.raises(blindpress.UsageError, match="closed"):
        blindpress.encrypt(b"text", key, out=writer)


@pytest.mark.parametrize("format", ["WEBP", "GIF", "PNG", "TIFF"])
def test_a_pillow_image_loses_no_frame_unawares(key, format):
    data = saved(PICTURE[:16, :16], format, save_all=True, append_images=[Image.fromarray(PICTURE[-16:, -16:])])
    image = Image.open(io.BytesIO(data))
    with pytest.raises(blindpress.UsageError, match="several frames"):
        blindpress.encrypt(image, key)
    first = blindpress.decrypt(blindpress.encrypt(image.copy(), key), key)
    assert np.array_equal(first[..., :3], image.convert("RGB"))


def test_a_cameras_jpeg_with_a_preview_is_one_picture(key):
    data = saved(PICTURE[:16, :16], "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))])
    image = Image.open(io.BytesIO(data))
    assert np.array_equal(blindpress.decrypt(blindpress.encrypt(image, key), key), image)


def test_a_pillow_image_with_a_palette_keeps_its_colours(key):
    image = Image.frombytes("P", (2, 1), bytes([1, 0]))
    image.putpalette([10, 20, 30, 40, 50, 60])
    assert blindpress.decrypt(blindpress.encrypt(image, key), key).tolist() == [[[40, 50, 60], [10, 20, 30]]]
    image.info["transparency"] = 0
    assert blindpress.decrypt(blindpress.encrypt(image, key), key).tolist() == [[[40, 50, 60, 255], [10, 20, 30, 0]]]


def test_a_pillow_image_that_is_cut_off_or_closed_is_named(key, tmp_path):
    with pytest.raises(blindpress.DamagedImageError):
        blindpress.encrypt(Image.open(io.BytesIO(JPEG[:-2000])), key)
    (tmp_path / "a.jpg").write_bytes(JPEG)
    with Image.open(tmp_path / "a.jpg") as image:
        pass
    with pytest.raises(blindpress.UsageError, match="closed"):
        blindpress.encrypt(image, key)


def test_the_facts_need_only_the_start_of_a_file(blob):
    assert len(blob) > 8192 and blindpress.info(blob[:8192]) == blindpress.info(blob)


def test_a_preview_reads_only_the_start_of_a_file(blob, key):
    file = Counted(blob)
    blindpress.decrypt(file, key, fit=32)
    assert file.furthest < 8192 < len(blob) and not file.closed


def test_a_video_streams_in_little_memory(key, tmp_path):
    (tmp_path / "video").write_bytes(noise(1 << 20).tobytes() * 48)
    blindpress.decrypt_file(blindpress.encrypt(b"warm", key), key)
    tracemalloc.start()
    with (tmp_path / "sealed").open("wb") as out:
        assert blindpress.encrypt(tmp_path / "video", key, out=out) == b""
    with (tmp_path / "back").open("wb") as out:
        blindpress.decrypt_file(tmp_path / "sealed", key, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20 and (tmp_path / "back").read_bytes() == (tmp_path / "video").read_bytes()


def test_a_thumbnail_is_a_small_file_with_no_location(blob, key):
    start = blob[: blindpress.bytes_needed(blob, fit=64)]
    data = blindpress.decrypt_file(start, key, fit=64)
    image = Image.open(io.BytesIO(data))
    assert (image.format, image.size) == ("JPEG", (48, 64)) and len(data) < len(JPEG) / 3
    assert not image.getexif().get_ifd(0x8825)
    kept = blindpress.decrypt_file(start, key, fit=64, keep_location=True)
    assert Image.open(io.BytesIO(kept)).getexif().get_ifd(0x8825)


def test_a_pillow_image_keeps_its_orientation_and_its_profile(key):
    image = Image.open(io.BytesIO(JPEG))
    upright = np.asarray(ImageOps.exif_transpose(image))
    for same in image, ImageOps.exif_transpose(image):
        blob = blindpress.encrypt(same, key)
        assert np.array_equal(blindpress.decrypt(blob, key), upright)
        assert Image.open(io.BytesIO(blindpress.decrypt_file(blob, key))).info["icc_profile"] == SRGB
    grey = blindpress.decrypt_file(blindpress.encrypt(image.convert("L"), key), key)
    assert "icc_profile" not in Image.open(io.BytesIO(grey)).info


def test_the_package_has_a_version():
    assert blindpress.__version__[0].isdigit()


def test_pillow_opens_a_file_upright_with_its_tags(pillow_opens, blob, tmp_path):
    (tmp_path / "a.bp").write_bytes(blob)
    with Image.open(tmp_path / "a.bp") as image:
        assert (image.size, image.mode, image.info["icc_profile"]) == ((192, 256), "RGB", SRGB)
        wanted = ImageOps.exif_transpose(Image.open(io.BytesIO(JPEG)))
        assert np.array_equal(ImageOps.exif_transpose(image), wanted)


def test_pillows_thumbnail_reads_only_a_preview(pillow_opens, blob):
    image = Image.open(file := Counted(blob))
    image.thumbnail((32, 32))
    wanted = ImageOps.exif_transpose(Image.open(io.BytesIO(JPEG))).resize((24, 32))
    assert psnr(np.asarray(wanted), np.asarray(image)) > 30 and file.furthest < 8192


@pytest.mark.parametrize(
    ("pixels", "mode"),
    [(noise(5, 7), "L"), (noise(5, 7, 2), "LA"), (noise(5, 7, 4), "RGBA"), (noise(5, 7, dtype=np.uint16), "I;16")],
)
def test_pillow_gets_the_samples_themselves(pillow_opens, key, pixels, mode):
    image = Image.open(io.BytesIO(blindpress.encrypt(pixels, key)))
    assert image.mode == mode and np.array_equal(image, pixels)


def test_pillow_goes_through_the_pages(pillow_opens, key):
    pages = PICTURE[:40, :50], PICTURE[:20, :30, 0]
    image = Image.open(io.BytesIO(blindpress.encrypt(tiff(*pages), key)))
    found = [np.array(page) for page in ImageSequence.Iterator(image)]
    assert len(found) == 2 and all(map(np.array_equal, found, pages))


def test_pillow_is_told_of_a_wrong_key(pillow_opens):
    with pytest.raises(blindpress.WrongKeyError):
        Image.open(io.BytesIO(blindpress.encrypt(PICTURE[:4, :4], blindpress.Key.generate())))
