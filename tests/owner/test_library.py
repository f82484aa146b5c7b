import io
import multiprocessing
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pictures import photograph, psnr
from PIL import Image

import blindpress
from blindpress import Key, compress, decrypt, decrypt_file, encrypt, info
from blindpress.crypto.sealing import SEGMENT_BYTES
from blindpress.errors import DamagedImageError, LimitError, UsageError
from blindpress.format.container import split, truncate

PICTURE = photograph()


@pytest.fixture(scope="module")
def whole(key):
    return encrypt(PICTURE, key)


def test_nothing_is_lost_until_a_file_is_shrunk(key, whole):
    assert info(whole)["psnr"] is None
    assert np.array_equal(decrypt(whole, key), PICTURE)


def test_every_shrink_keeps_its_promise(key, whole):
    shrinks = [truncate(whole, count) for count in range(1, info(whole)["layers"])]
    measured = [psnr(PICTURE, decrypt(small, key)) for small in shrinks]
    assert all(quality >= info(small)["psnr"] for quality, small in zip(measured, shrinks, strict=True))
    assert measured == sorted(measured)


def test_two_encryptions_share_nothing_but_their_sizes(key, whole):
    (first, layers), (second, others) = split(whole), split(encrypt(PICTURE, key))
    assert first.lengths == second.lengths
    assert np.mean(np.frombuffer(b"".join(layers), "u1") == np.frombuffer(b"".join(others), "u1")) < 0.01


def test_a_wrong_key_opens_nothing(whole):
    with pytest.raises(blindpress.WrongKeyError):
        decrypt(whole, Key.generate())


def test_a_cut_below_the_floor_is_detected_unless_it_is_a_preview(key):
    floored = encrypt(PICTURE, key, floor=32)
    with pytest.raises(blindpress.DamagedError, match="floor"):
        decrypt(truncate(floored, 2), key)
    preview = decrypt(floored, key, max_bytes=len(truncate(floored, 2)))
    assert np.array_equal(decrypt(truncate(floored, 2), key, preview=True), preview)


def test_salvage_gives_the_layers_before_the_damage(key, whole):
    index, _ = split(whole)
    fifth = index.offset + sum(index.lengths[:4]) + 9
    flipped = bytearray(whole)
    flipped[fifth] ^= 1
    for damaged in (flipped, whole[:fifth]):
        with pytest.raises(blindpress.DamagedError):
            decrypt(damaged, key)
        assert np.array_equal(decrypt(damaged, key, salvage=True), decrypt(truncate(whole, 4), key))


def test_each_recipient_decrypts_and_nobody_else(key):
    others = [Key.generate(), Key.generate()]
    for owner in (key, None):
        blob = encrypt(PICTURE, owner, recipients=[others[0].recipient, str(others[1].recipient)])
        assert all(np.array_equal(decrypt(blob, reader), PICTURE) for reader in filter(None, [owner, *others]))
        with pytest.raises(blindpress.WrongKeyError):
            decrypt(blob, Key.generate())


def test_too_many_recipients_and_none_are_refused(key):
    with pytest.raises(LimitError):
        encrypt(PICTURE, key, recipients=[Key.generate().recipient for _ in range(64)])
    with pytest.raises(UsageError):
        encrypt(PICTURE, None)


def test_rekey_changes_the_readers_and_not_the_picture(key, whole):
    small, new = compress(whole, bpp=1), Key.generate()
    moved = blindpress.rekey(small, key, None, recipients=[new.recipient])
    assert np.array_equal(decrypt(moved, new), decrypt(small, key))
    with pytest.raises(blindpress.WrongKeyError):
        decrypt(moved, key)


@pytest.mark.parametrize("size", [0, 1, *range(SEGMENT_BYTES - 15, SEGMENT_BYTES - 11), 2 * SEGMENT_BYTES + 5])
@pytest.mark.parametrize("noise", [True, False])
def test_any_file_is_stored_whole(tmp_path, key, size, noise):
    content = random.Random(size).randbytes(size) if noise else bytes(size)
    (tmp_path / "file").write_bytes(content)
    blob = encrypt(tmp_path / "file", key)
    assert len(blob) <= (size if noise else size // 100) + 100
    assert decrypt_file(blindpress.rekey(blob, key, key), key) == content


def test_float_samples_are_stored_whole(key):
    array = np.random.default_rng(0).random((9, 7), np.float32)
    back = decrypt(encrypt(array, key), key)
    assert back.dtype == array.dtype
    assert np.array_equal(back, array)


def test_a_cut_off_image_raises(tmp_path, key):
    Image.fromarray(PICTURE).save(file := io.BytesIO(), "png")
    (tmp_path / "cut.png").write_bytes(file.getvalue()[:5000])
    with pytest.raises(DamagedImageError):
        encrypt(tmp_path / "cut.png", key)


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.bmp", "a.gif"])
def test_a_source_keeps_its_bytes_and_grows_by_a_quarter_at_most(tmp_path, key, name):
    Image.fromarray(PICTURE).save(path := tmp_path / name)
    blob = encrypt(path, key, keep_bytes=True)
    assert decrypt_file(blob, key) == path.read_bytes()
    assert len(blob) <= 1.25 * path.stat().st_size + 200
    assert info(blob)["layers"] > 3 or name == "a.webp"  # A quarter of so few bytes gives no good picture.


def test_bulky_metadata_is_not_kept_twice_at_the_cost_of_that_bound(tmp_path, key):
    profile = random.Random(0).randbytes(30_000)
    Image.fromarray(PICTURE).save(path := tmp_path / "a.webp", icc_profile=profile)
    blob = encrypt(path, key)
    assert len(blob) <= 1.25 * path.stat().st_size + 200
    assert decrypt_file(blob, key, format="webp") == path.read_bytes()
    assert Image.open(io.BytesIO(decrypt_file(blob, key, format="tiff"))).info["icc_profile"] == profile


@pytest.mark.parametrize(
    "call",
    [
        lambda key: encrypt(np.zeros(5, "u1"), key),
        lambda key: encrypt(np.zeros((0, 5), "u1"), key),
        lambda key: encrypt([[1, 2], [3]], key),
        lambda key: encrypt(None, key),
        lambda key: encrypt("no such file", key),
        lambda key: encrypt(PICTURE, "key"),
        lambda key: encrypt(PICTURE, key, model=3),
        lambda key: encrypt(PICTURE, key, floor="high"),
        lambda key: encrypt(PICTURE, key, threads=0),
        lambda key: decrypt("file.bp", key),
        lambda key: decrypt(b"", key),
        lambda key: compress(None, bpp=1),
        lambda key: Key(b"short"),
    ],
)
def test_every_error_is_ours(key, call):
    with pytest.raises(blindpress.Error):
        call(key)


def _round_trip(key):
    picture = photograph(700, 1100)
    blob = encrypt(picture, key, threads=2)
    return np.array_equal(decrypt(blob, key, threads=2), picture), decrypt(blob, key, bpp=0.3).tobytes()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system can't fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_and_forks_give_the_same_results(key):
    expected = _round_trip(key)
    assert expected[0]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(_round_trip, [key] * 2)) == [expected] * 2
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(_round_trip(key) != expected))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_a_pillow_image_whose_array_would_lose_its_colours_is_refused(key, mode):
    with pytest.raises(blindpress.Error, match=f"mode {mode}"):
        blindpress.encrypt(Image.new(mode, (4, 4)), key)


@pytest.mark.parametrize(
    "call",
    [
        lambda key: blindpress.encrypt(np.ma.masked_equal(np.eye(3, dtype=int), 0), key),
        lambda key: blindpress.encrypt("a\0b", key),
        lambda key: blindpress.encrypt([[0]], key, recipients=5),
        lambda key: blindpress.encrypt([[0]], key, floor=True),
        lambda key: blindpress.encrypt([[0]], key, floor=np.array([30, 40])),
        lambda key: blindpress.decrypt_file(blindpress.encrypt([[0.5]], key), key, format=5),
        lambda key: blindpress.Key.load(None),
        lambda key: blindpress.Key.parse(key.to_text().encode()),
        lambda key: blindpress.Recipient.parse(None),
        lambda key: blindpress.load_model(None, key),
        lambda key: blindpress.register_opener("my.key"),
        lambda key: blindpress.register_opener(None),
        lambda key: key.save(None),
        lambda key: key.to_text(b"sesame"),
    ],
)
def test_an_argument_of_the_wrong_kind_gets_our_error(key, call):
    with pytest.raises(blindpress.Error) as error:
        call(key)
    assert error.value.hint
