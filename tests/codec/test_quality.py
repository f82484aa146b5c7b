"""A quality that a floor can rest on, and marks that hold between the points where they are measured."""

import hard_pictures
import numpy as np
import pytest
from pictures import photograph, psnr
from PIL import Image

import blindpress
from blindpress.format.container import Index


@pytest.fixture
def true_score(tmp_path):
    reference = pytest.importorskip("ssimulacra2", reason="the ssimulacra2 package is missing")

    def score(source, picture):
        Image.fromarray(source).save(tmp_path / "source.png", compress_level=0)
        Image.fromarray(picture).save(tmp_path / "picture.png", compress_level=0)
        return reference.compute_ssimulacra2(tmp_path / "source.png", tmp_path / "picture.png")

    return score


def shrunk(blob, key, quality):
    return blindpress.decrypt(blindpress.compress(blob, quality=quality), key)


@pytest.mark.parametrize("as_jpeg", [False, True])
@pytest.mark.parametrize("kind", hard_pictures.KINDS)
def test_no_hard_picture_is_far_below_its_quality(kind, as_jpeg, key, encrypt_bytes, true_score):
    random = np.random.default_rng(5)
    pixels = kind(photograph(240, 320, top=60, left=140), random)
    if as_jpeg:
        pixels, file = hard_pictures.as_jpeg(pixels, random)
    blob = encrypt_bytes(file) if as_jpeg else blindpress.encrypt(pixels, key)
    for quality in (50, 70):
        assert true_score(pixels, shrunk(blob, key, quality)) >= quality - 10


def test_a_small_dark_grey_picture_does_not_get_its_quality_from_its_psnr(key, true_score):
    pixels = photograph(240, 256, grey=True) // 8
    assert true_score(pixels, shrunk(blindpress.encrypt(pixels, key), key, 70)) >= 65


def test_a_picture_that_lies_in_its_alpha_channel_is_judged_there(key, true_score):
    pixels = np.zeros((240, 256, 4), np.uint8)
    pixels[..., 3] = photograph(240, 256, grey=True)
    assert true_score(pixels[..., 3], shrunk(blindpress.encrypt(pixels, key), key, 70)[..., 3]) >= 65


@pytest.mark.parametrize(("dtype", "black"), [(np.uint16, 0), (np.uint16, 30_000), (np.int16, -1000)])
def test_deep_samples_are_judged_across_their_own_range(dtype, black, key, true_score):
    grey = photograph(240, 320, grey=True)
    blob = blindpress.encrypt((grey.astype(np.int32) * 16 + black).astype(dtype), key)
    picture = np.rint((shrunk(blob, key, 70).astype(float) - black) / 16).clip(0, 255).astype(np.uint8)
    assert 64 <= true_score(grey, picture) <= 80


@pytest.mark.parametrize("size", [(230, 301), (120, 161), (60, 99)])
@pytest.mark.parametrize("grey", [False, True])
def test_the_measure_agrees_with_the_reference(size, grey, true_score):
    from blindpress.codec.picture.ssimulacra import Reference, Viewing, score_of

    def by_rows(pixels):
        return np.pad(np.atleast_3d(pixels).swapaxes(1, 2), [(0, 0), (0, 0), (0, 32)]).copy()

    source = photograph(*size, grey=grey)
    picture = source // 8 * 8 + 4
    viewing = Viewing.of(np.atleast_3d(source)[None], 255)
    terms = Reference(by_rows(source), size[1], viewing, 0).terms(by_rows(picture))
    # The reference blurs zeros into two of the edges, which hides some of the error there.
    assert -4 <= score_of(viewing.distance(terms)) - true_score(source, picture) <= 1


@pytest.mark.parametrize("size", [(1, 1), (1, 900), (900, 2), (9, 17)])
def test_the_thinnest_pictures_get_a_quality(size, key):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    assert psnr(pixels, shrunk(blindpress.encrypt(pixels, key), key, 90)) > 25


@pytest.mark.parametrize("kind", [hard_pictures.text, hard_pictures.stars])
def test_a_large_picture_keeps_every_mark(kind, key):
    pixels = kind(photograph(1024, 1024), np.random.default_rng(0))
    blob = blindpress.encrypt(pixels, key, quality=70)
    index = Index.parse(blob)
    for size, mark in zip(index.sizes, index.marks, strict=True):
        strict = blindpress.compress(blindpress.compress(blob, max_bytes=size), psnr=mark / 2 or 0.1)
        assert mark == 0 or psnr(pixels, blindpress.decrypt(strict, key)) >= mark / 2
