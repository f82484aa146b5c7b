"""The schemes as their papers write them, and models of one's own."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.fft
from pictures import photograph, psnr

import blindpress
from blindpress import compress, decrypt, encrypt, scramble, sparse, unscramble
from blindpress.errors import UsageError
from blindpress.owner.schemes import scheme_named
from blindpress.owner.schemes.research import patch_order

GREY, SECRET = photograph(32, 48, grey=True), b"a secret"
BLOCKS = GREY.reshape(4, 8, 6, 8).swapaxes(1, 2).reshape(-1, 8, 8).astype(float)
ROWS = BLOCKS.reshape(-1, 64)
M = scipy.fft.dct(np.eye(8), axis=0, norm="ortho")


def test_the_manuals_example_runs():
    page = (Path(__file__).resolve().parents[2] / "docs" / "scrambled.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})


def test_unitary_turns_and_permutes_the_patches():
    turned = ROWS @ sparse.keyed_transform(SECRET, 64).matrix.T
    signals = scramble(GREY, "unitary", SECRET)
    assert not np.allclose(signals, turned)
    np.testing.assert_allclose(signals[signals[:, 0].argsort()], turned[turned[:, 0].argsort()], atol=1e-9)


def test_projection_multiplies_each_patch_from_both_sides():
    a = sparse.keyed_transform(SECRET, 8).matrix
    np.testing.assert_allclose(scramble(GREY, "projection", SECRET), (a @ BLOCKS @ a.T).reshape(-1, 64), atol=1e-9)


@pytest.mark.parametrize(("variant", "matrices"), [("shared", 1), ("each", len(BLOCKS))])
def test_dct_sign_by_blocks_is_equation_3(variant, matrices):
    b = sparse.keyed_signs(SECRET, 64 * matrices).reshape(-1, 8, 8)
    expected = M.T @ (M @ BLOCKS @ M.T * b) @ M
    np.testing.assert_allclose(scramble(GREY, "dct-sign", SECRET, variant=variant), expected.reshape(-1, 64), atol=1e-9)


def test_dct_sign_of_the_whole_image_changes_only_signs():
    scrambled = scramble(GREY, "dct-sign", SECRET).reshape(4, 6, 8, 8).swapaxes(1, 2).reshape(GREY.shape)
    expected = scipy.fft.dctn(GREY, norm="ortho") * sparse.keyed_signs(SECRET, GREY.size).reshape(GREY.shape)
    np.testing.assert_allclose(scipy.fft.dctn(scrambled, norm="ortho"), expected, atol=1e-9)


def test_only_the_secret_unscrambles(model):
    picture, options = photograph(21, 30), {"variant": model.settings["variant"]}
    signals = scramble(picture, model.scheme, SECRET, patch=6, **options)
    np.testing.assert_allclose(unscramble(signals, picture.shape, model.scheme, SECRET, **options), picture, atol=1e-9)
    assert psnr(picture, unscramble(signals, picture.shape, model.scheme, b"another", **options)) < 35


def test_a_file_holds_the_patches_less_their_means_turned_as_its_dictionary_is(key):
    dictionary = sparse.overcomplete_dct((8, 8), 256)
    model = blindpress.model_from("unitary", dictionary)
    blob = encrypt(GREY, key, model)
    np.testing.assert_allclose(blindpress.plain_vectors(model)[1:], dictionary[1:], atol=1e-3)
    seen = blindpress.read_signals(blob) @ blindpress.scrambled_vectors(blindpress.embedded_model(blob))[1:].T
    plain = (ROWS - ROWS.mean(1, keepdims=True))[patch_order(blob, key, model)[:, 0]]
    np.testing.assert_allclose(seen, plain @ dictionary[1:].T, atol=0.2)


def test_the_codes_are_omps_on_the_plain_patches(key):
    dictionary = np.random.default_rng(0).standard_normal((100, 64))
    model = blindpress.model_from("unitary", dictionary)
    blob = encrypt(GREY, key, model)
    codes = blindpress.read_codes(compress(blob, atoms=1), model)
    plain = (ROWS - ROWS.mean(1, keepdims=True))[patch_order(blob, key, model)[:, 0]]
    atoms = dictionary - dictionary.mean(1, keepdims=True)
    products = (plain @ (atoms / np.linalg.norm(atoms, axis=1, keepdims=True)).T)[codes.signals]
    assert len(products) > 12
    np.testing.assert_array_equal(codes.indices, np.abs(products).argmax(1))
    np.testing.assert_allclose(codes.values, products[range(len(products)), codes.indices], rtol=0.25)


def test_ones_own_codebooks_give_the_quantizers_indices(key):
    plain = ROWS - ROWS.mean(1, keepdims=True)
    quantizer = sparse.train_quantizer(plain, [5, 4, 3])
    model = blindpress.model_from("projection", *quantizer.codebooks)
    blob = encrypt(GREY, key, model)
    codes = blindpress.read_codes(compress(blob, max_bytes=2000), model)
    expected = quantizer.encode(plain[patch_order(blob, key, model)[:, 0]]) + np.array([0, 5, 9])
    np.testing.assert_array_equal(codes.indices.reshape(3, -1).T, expected)


def test_the_papers_20_layers_are_fixed_and_need_more_bytes(options, trained, key):
    paper = scheme_named("projection").learn(options(method="paper", sizes=None))
    assert list(paper.arrays["codewords.sizes"]) == [256] * 5 + [128] * 5 + [32] * 5 + [16] * 5
    blobs = [encrypt(photograph(grey=True), key, model) for model in (paper, trained("projection"))]
    assert set(np.bincount(blindpress.read_codes(compress(blobs[0], bpp=8), paper).signals)) == {20}
    fixed, chosen = (len(compress(blob, psnr=30)) for blob in blobs)
    assert chosen < 0.85 * fixed


@pytest.mark.parametrize("method", ["rate", "online", "ksvd", "mod"])
def test_a_seed_repeats_the_atoms_but_never_the_secret(method, options, key):
    small = options(method=method, sizes=(12,), patch=4)
    first, second = (scheme_named("unitary").learn(small) for _ in range(2))
    assert blindpress.plain_vectors(first).shape == (12, 16)
    np.testing.assert_allclose(blindpress.plain_vectors(first), blindpress.plain_vectors(second), atol=1e-3)
    assert np.abs(blindpress.scrambled_vectors(first) - blindpress.scrambled_vectors(second)).mean() > 0.1
    assert psnr(GREY, decrypt(compress(encrypt(GREY, key, first), psnr=26), key, first)) >= 26


@pytest.mark.parametrize(
    ("scheme", "choices", "cause"),
    [
        ("unitary", {"method": "paper"}, "method"),
        ("unitary", {"sizes": (8, 8)}, "one size"),
        ("unitary", {"sizes": (5000,)}, "number of atoms"),
        ("unitary", {"patch": 1}, "patch"),
        ("projection", {"method": "rate", "sizes": (8, 8)}, "too many"),
        ("projection", {"variant": "each"}, "variant"),
    ],
)
def test_a_bad_choice_is_named(scheme, choices, cause, options):
    with pytest.raises(UsageError, match=cause):
        scheme_named(scheme).learn(options(**choices))


@pytest.mark.parametrize("scheme", ["unitary", "projection"])
def test_a_tiny_image_trains_and_a_flat_one_is_refused(scheme, options, key):
    model = scheme_named(scheme).learn(type(options())([GREY[None, :9, :9, None]]))
    assert psnr(GREY, decrypt(compress(encrypt(GREY, key, model), psnr=25), key, model)) >= 25
    with pytest.raises(UsageError, match="flat"):
        scheme_named(scheme).learn(type(options())([np.zeros((1, 32, 32, 1), np.uint8)]))


@pytest.mark.parametrize(
    "call",
    [
        lambda: scramble(GREY, "sealed", SECRET),
        lambda: scramble(GREY[0], "unitary", SECRET),
        lambda: scramble(GREY * np.nan, "unitary", SECRET),
        lambda: unscramble(ROWS, (32, 64), "unitary", SECRET),
        lambda: blindpress.model_from("unitary"),
        lambda: blindpress.model_from("unitary", np.ones((4, 63))),
        lambda: blindpress.model_from("unitary", np.ones((0, 64))),
        lambda: blindpress.model_from("projection", ROWS, np.ones((4, 16))),
    ],
)
def test_bad_arrays_are_refused(call):
    with pytest.raises(UsageError):
        call()
