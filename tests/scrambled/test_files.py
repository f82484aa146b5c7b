"""Encrypting, coding and decrypting in the scrambled schemes."""

import itertools
import tracemalloc

import httpx
import numpy as np
import pytest
from image_files import dicom, noise, pixels_of
from jpegs import by_pillow
from pictures import photograph, psnr
from servers import TOKEN, service

import blindpress
from blindpress import compress, decrypt, encrypt, info
from blindpress.format.container import Index, truncate

GREY = photograph(grey=True)
PICTURES = {
    "colour": photograph(45, 70),
    "grey": GREY,
    "one pixel": GREY[:1, :1],
    "one row": photograph(1, 500),
    "flat": np.full((40, 40, 3), 77, np.uint8),
    "stripes": np.tile(np.array([0, 255, 101, 100], np.uint8), (64, 16)),
    "a faint dot": np.pad(np.ones((3, 2), np.uint8), ((100, 153), (50, 204))),
    "noise": noise(24, 24, 3),
    "alpha": np.dstack([photograph(40, 40), 255 * np.tri(40, dtype=np.uint8)]),
    "16 channels": noise(9, 9, 16),
    "16-bit noise": noise(24, 24, 3, dtype=np.uint16),
    "12 bits in 16": GREY.astype(np.uint16) * 16,
    "narrow and high": GREY.astype(np.uint16) + 60_000,
    "signed": GREY.astype(np.int16) * 9 - 1024,
    "signed bytes": (GREY - 128).view(np.int8),
}


def quality(picture, blob, key, model):
    return psnr(picture, decrypt(blob, key, model), max(int(picture.max()) - int(picture.min()), 255))


@pytest.mark.parametrize("name", PICTURES)
def test_encrypting_loses_nothing(name, model, key):
    restored = decrypt(encrypt(PICTURES[name], key, model), key, model)
    assert restored.dtype == PICTURES[name].dtype
    np.testing.assert_array_equal(restored, PICTURES[name])


@pytest.mark.parametrize("kind", ["unitary", "dct-sign image"])
@pytest.mark.parametrize("name", PICTURES)
def test_every_mark_is_true_of_the_decrypted_picture(name, kind, trained, key):
    picture, model = PICTURES[name], trained(kind)
    coded = compress(encrypt(picture, key, model), psnr=40)
    marks = Index.parse(coded).marks
    assert marks[-1] >= 80
    assert marks[-1] < 255 or name == "one pixel"
    for count in {1, (len(marks) + 1) // 2, len(marks)} - ({1} if marks == (255,) else set()):
        assert quality(picture, truncate(coded, count), key, model) >= marks[count - 1] / 2


def test_the_worst_frame_meets_the_target(coder_model, key, tmp_path):
    frames = np.stack([np.zeros((48, 64)), noise(48, 64), GREY[:48, :64]]).astype(np.uint16) * 4
    (tmp_path / "scan.dcm").write_bytes(source := dicom(frames))
    blob = encrypt(tmp_path / "scan.dcm", key, coder_model, floor="none")
    assert blindpress.decrypt_file(blob, key, coder_model) == source
    restored = pixels_of(blindpress.decrypt_file(compress(blob, psnr=30), key, coder_model))
    assert 30 <= min(psnr(*pair, 1020) for pair in zip(frames, restored, strict=True)) <= 32


def test_a_jpeg_comes_back_byte_for_byte_until_it_is_coded(coder_model, key, tmp_path):
    (tmp_path / "a.jpg").write_bytes(source := by_pillow(photograph(), quality=95))
    blob = encrypt(tmp_path / "a.jpg", key, coder_model)
    assert blindpress.decrypt_file(blob, key) == source
    assert psnr(decrypt(blob, key), decrypt(compress(blob, psnr=30), key, coder_model)) >= 30


def test_sizes_are_filled_and_never_passed_and_quality_rises(model, key):
    blob, sizes = encrypt(photograph(), key, model), [300, 301, 450, 1000, 3000]
    files = [compress(blob, max_bytes=size) for size in sizes]
    assert all(0.95 * size <= len(file) <= size for file, size in zip(files, sizes, strict=True))
    assert all(a <= b for a, b in itertools.pairwise(info(file)["psnr"] for file in files))
    assert all(a < b for a, b in itertools.pairwise(quality(photograph(), file, key, model) for file in files[1:]))


@pytest.mark.parametrize("target", [28, 33.2, 38])
def test_a_psnr_is_met_within_2_db(target, coder_model, key):
    coded = compress(encrypt(photograph(), key, coder_model), psnr=target)
    assert target <= quality(photograph(), coded, key, coder_model) <= target + 2


def test_a_psnr_past_the_coder_leaves_the_file_whole(coder_model, key):
    blob = encrypt(GREY[:16, :16], key, coder_model)
    assert compress(blob, psnr=90) == blob


def test_shrinking_again_is_as_good_as_coding_to_that_size(coder_model, key):
    blob = encrypt(photograph(256, 384), key, coder_model)  # large enough for pursuit to look at a sample first
    coded = compress(blob, bpp=1)
    again = compress(coded, bpp=0.5)
    assert again == compress(compress(coded, bpp=0.7), bpp=0.5)
    assert again == compress(blob, max_bytes=len(again))


def test_threads_change_nothing(coder_model, key):
    blob = encrypt(picture := photograph(256, 384), key, coder_model, threads=3)
    coded = compress(blob, bpp=0.5, threads=1)
    assert coded == compress(blob, bpp=0.5, threads=3)
    np.testing.assert_array_equal(decrypt(blob, key, coder_model, threads=2), picture)
    np.testing.assert_array_equal(*(decrypt(coded, key, coder_model, threads=threads) for threads in (1, 3)))


def test_a_faint_dot_survives_the_largest_patches(key):
    model, dot = blindpress.model_from("unitary", np.eye(1024)[:8]), np.zeros((32, 32), np.uint8)
    dot[5, 7] = 1  # Q spreads it to about 1/32 everywhere, which is half a step.
    np.testing.assert_array_equal(decrypt(encrypt(dot, key, model), key, model), dot)


def test_only_flipping_a_whole_image_holds_it_as_floats(model, key):
    picture = photograph(1200, 1200)
    coded = compress(blob := encrypt(picture, key, model), bpp=0.1)
    floats = 8 * (model.settings["variant"] == "image")
    for step, given in (encrypt, picture), (decrypt, blob), (decrypt, coded):
        step(given, key, model)  # Compiling takes memory too.
        tracemalloc.start()
        step(given, key, model, threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < (8 + floats) * picture.size


@pytest.mark.parametrize("most", [1, 4])
def test_atoms_caps_each_patch(most, coder_model, key):
    codes = blindpress.read_codes(compress(encrypt(GREY, key, coder_model), atoms=most), coder_model)
    assert np.bincount(codes.signals).max() == most


@pytest.mark.parametrize("epsilon", [3, 10])
def test_a_patch_stops_at_epsilon(epsilon, coder_model, key):
    blob = encrypt(GREY, key, coder_model)
    coded = compress(blob, epsilon=epsilon)
    busy = np.flatnonzero(np.linalg.norm(blindpress.read_signals(blob), axis=1) > 8 * epsilon)
    assert set(blindpress.read_codes(coded, coder_model).signals) == set(busy)
    assert 0 <= quality(GREY, coded, key, coder_model) - 20 * np.log10(255 / epsilon) < 5


def test_the_floor_holds(coder_model, key):
    with pytest.raises(blindpress.TargetError, match="floor") as raised:
        compress(encrypt(photograph(), key, coder_model, floor=35), max_bytes=400)
    assert 35 <= quality(photograph(), raised.value.nearest, key, coder_model) <= 37


def test_a_size_below_the_first_layer_names_the_nearest(coder_model, key):
    blob = encrypt(GREY, key, coder_model)
    with pytest.raises(blindpress.TargetError, match="first layer") as raised:
        compress(blob, max_bytes=50)
    assert compress(blob, max_bytes=len(raised.value.nearest)) == raised.value.nearest


def test_no_two_files_share_their_order_or_signs(model, key):
    first, second = (blindpress.read_signals(encrypt(GREY, key, model)) for _ in range(2))
    assert np.mean((first == second).all(1)) < 0.1


def test_new_readers_open_whole_and_coded_files(coder_model, key):
    blob, other = encrypt(GREY, key, coder_model), blindpress.Key.generate()
    for file in blob, compress(blob, bpp=1):
        moved = blindpress.rekey(file, key, other)
        np.testing.assert_array_equal(decrypt(moved, other, coder_model), decrypt(file, key, coder_model))
        with pytest.raises(blindpress.WrongKeyError):
            decrypt(moved, key, coder_model)


def test_a_provider_can_be_given_the_model_once(coder_model, trained, key):
    shared = blindpress.provider_model(coder_model).to_bytes()
    blob = encrypt(GREY, key, coder_model, embed_model=False)
    assert len(blob) < len(encrypt(GREY, key, coder_model)) - len(shared) + 50
    assert coder_model.arrays["secret"].tobytes() not in shared
    assert psnr(GREY, decrypt(compress(blob, psnr=30, model=shared), key, coder_model)) >= 30
    for wrong, cause in (None, "embeds no model"), (trained("dct-sign each"), "not for"), (shared[:-9], "damaged"):
        with pytest.raises(blindpress.ModelError, match=cause):
            compress(blob, psnr=30, model=wrong)
    with pytest.raises(blindpress.ModelError, match="no secret"):
        encrypt(GREY, key, blindpress.Model.from_bytes(shared))


def test_share_writes_what_compress_needs(command, trained, key, tmp_path):
    blindpress.save_model(model := trained("unitary"), "model", key)
    (tmp_path / "a.bp").write_bytes(encrypt(GREY, key, model, embed_model=False))
    missing = command("compress a.bp -o b.bp --bpp 1")
    assert missing.status == 1
    assert "blindpress share" in missing.err
    assert command("share model -k key -o shared").status == 0
    assert command("share model -k key -o model --force").status == 1
    assert command("compress a.bp -o b.bp --psnr 30 --model shared").status == 0
    assert command("compress a.bp -o c.bp --total 1kB --min-quality 0 --model shared").status == 0
    assert psnr(GREY, decrypt((tmp_path / "b.bp").read_bytes(), key, model)) >= 30
    assert 850 <= (tmp_path / "c.bp").stat().st_size <= 1000


def test_the_service_codes_with_the_model_that_it_was_given(trained, key, tmp_path):
    (tmp_path / "shared").write_bytes(blindpress.provider_model(model := trained("projection")).to_bytes())
    (store := tmp_path / "store").mkdir()
    (store / "a.bp").write_bytes(encrypt(GREY, key, model, embed_model=False))
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with (
        service(store, "--model", str(tmp_path / "shared")) as (_, url),
        httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=300) as client,
    ):
        preview = client.get("/files/a.bp?psnr=30").raise_for_status().content
        client.patch("/files/a.bp?psnr=30").raise_for_status()
    assert preview == (store / "a.bp").read_bytes()
    assert psnr(GREY, decrypt(preview, key, model)) >= 30
