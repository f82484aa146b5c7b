"""docs/format.md is enough: a reader written from it agrees with the package."""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
import pytest
import second_reader as second
from image_files import noise, png
from jpegs import by_pillow
from pictures import photograph

import blindpress


def secret(key):
    return second.secret_key(key.to_text())


def encrypted(folder, data, key, modified_ns=1_500_000_000_123_456_789, **options):
    (folder / "source").write_bytes(data)
    os.utime(folder / "source", ns=(0, modified_ns))
    return blindpress.encrypt(folder / "source", key, **options)


@pytest.mark.parametrize(("dtype", "code"), [(np.uint8, 1), (np.int8, 2), (np.uint16, 3), (np.int16, 4)])
def test_the_header_holds_the_public_facts(key, dtype, code):
    blob = blindpress.encrypt((photograph(40, 150) // 2).astype(dtype), key, floor=30.5)
    file = second.parse(blob)
    assert (file.scheme, file.sample_type, file.shape, file.floor) == (0, code, (1, 40, 150, 3), 61)
    assert (file.model_id, file.marks[-1], second.read(blob, secret(key)).kind) == (b"\2", 255, 0)


@pytest.mark.parametrize("tune", ["visual", "psnr"])
@pytest.mark.parametrize("size", [(96, 128), (200, 260)])
def test_both_readers_shrink_to_the_same_bytes(key, size, tune):
    blob = blindpress.encrypt(photograph(*size), key, tune=tune)
    grades = second.parse(blob).grades
    for count, grade in enumerate(grades[:-1], 1):
        small = second.shrink(blob, count)
        assert blindpress.compress(blob, max_bytes=len(small)) == small
        assert len(second.read(small, secret(key)).stream) == count
        facts = blindpress.info(small)
        assert facts["psnr"] == (grade.mark - 6 * second.parse(small).filtered) / 2
        assert grade.estimates[:1] in (b"", bytes([facts["quality"]])) and grade.bound in (None, facts["max_error"])
    assert len(grades) > 10 and any(grade.bound for grade in grades)


@pytest.mark.parametrize("with_owner", [True, False])
@pytest.mark.parametrize("others", [1, 3])
def test_every_slot_opens_the_same_content(key, tmp_path, with_owner, others):
    keys = [blindpress.Key.generate() for _ in range(others)]
    blob = encrypted(tmp_path, b"minutes", key if with_owner else None, recipients=[each.recipient for each in keys])
    file = second.parse(blob)
    assert [kind for kind, _ in file.slots] == [1] * with_owner + [2] * others
    assert bool(file.commitment) == (with_owner + others > 1)
    for each in keys + [key] * with_owner:
        assert second.read(blob, secret(each)).source == b"minutes"
    with pytest.raises(second.Rejected):
        second.read(blob, secret(blindpress.Key.generate()))


@pytest.mark.parametrize("length", [0, 1, *range(2**20 - 14, 2**20 - 11), 2**21 + 5])  # the preamble has 13 bytes
def test_a_verbatim_file_is_sealed_in_segments(key, tmp_path, length):
    data = noise(length).tobytes()
    blob = encrypted(tmp_path, data, key)
    content = second.read(blob, secret(key))
    assert (content.kind, content.source, content.time) == (1, data, 1_500_000_000_123_456_789)
    assert second.parse(blob).shape == ()


def test_text_is_deflated_and_a_time_may_be_before_1970(key, tmp_path):
    content = second.read(encrypted(tmp_path, b"sidecar " * 500, key, modified_ns=-5 * 10**9), secret(key))
    assert (content.kind, content.source, content.time) == (2, b"sidecar " * 500, -5 * 10**9)


def test_a_verbatim_array_is_an_npy_file(key):
    content = second.read(blindpress.encrypt(np.eye(3) / 3, key), secret(key))
    assert np.array_equal(np.load(io.BytesIO(content.source)), np.eye(3) / 3)
    assert content.time is None


def test_kept_bytes_are_the_last_layer(key, tmp_path):
    data = png(photograph(200, 260))
    content = second.read(blob := encrypted(tmp_path, data, key, keep_bytes=True), secret(key))
    assert content.source == data and second.read(second.verbatim(blob), secret(key)).source == data
    assert 0 < sum(map(len, content.stream[:-1])) <= len(content.stream[-1]) / 4


def test_a_jpeg_is_a_kind_of_its_own(key, tmp_path):
    blob = encrypted(tmp_path, by_pillow(photograph(), quality=90), key)
    assert second.read(blob, secret(key)).kind == 3


def test_a_hidden_name_is_in_the_preamble(key, command):
    Path("in/trip").mkdir(parents=True)
    Path("in/trip/café.txt").write_text("menu")
    assert command("encrypt in -k key -o out --hide-names").status == 0
    (stored,) = Path("out").glob("*.bp")
    assert second.read(stored.read_bytes(), secret(key)).name.startswith("trip/café.txt\0".encode())


def test_a_model_file_is_its_content_under_its_hash(key, tmp_path):
    model = blindpress.model_from("unitary", np.eye(16))
    blindpress.save_model(model, tmp_path / "model", key)
    blob = (tmp_path / "model").read_bytes()
    assert second.parse(blob).model_id == hashlib.sha256(second.read(blob, secret(key)).source).digest()[:8]


def test_a_file_below_its_floor_is_rejected_by_both(key):
    small = second.shrink(blindpress.encrypt(photograph(), key, floor=35), 1)
    with pytest.raises(second.Rejected):
        second.read(small, secret(key))
    with pytest.raises(blindpress.DamagedError):
        blindpress.decrypt(small, key)
