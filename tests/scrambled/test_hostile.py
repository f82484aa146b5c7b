"""The provider reads files from any owner, and the owner reads layers from any provider."""

import contextlib
from dataclasses import replace

import numpy as np
import pytest
from pictures import photograph

import blindpress
from blindpress import compress, decrypt, encrypt
from blindpress.format.container import join, split
from blindpress.format.marks import Grade
from blindpress.provider.ciphertext import MAC_BYTES, Ciphertext, join_layers, sealed_part, split_layers

PICTURE = photograph(40, 56)


def rewritten(blob, change):
    """With `change` made to the layers' contents, and CRCs that fit."""
    index, layers = split(blob)
    contents = change([bytearray(content) for content in split_layers(index, layers)])
    return join(index.header, index.grades, join_layers(sealed_part(layers[0]), contents, index.marks))


def spoiled(contents, random, within=None):
    for content in contents:
        for place in random.integers(within or len(content), size=random.integers(4)):
            length = len(content[place : place + random.choice([1, 1, 50])])
            content[place : place + length] = (
                random.choice([0, 255, random.integers(256)], length).astype("B").tobytes()
            )
    return contents


def test_any_flipped_bit_is_noticed(trained, key):
    model, random = trained("unitary"), np.random.default_rng(0)
    blob = encrypt(PICTURE, key, model, embed_model=False)
    for file in blob, compress(blob, max_bytes=500, model=model):
        for place in [*range(0, 120, 2), *random.integers(len(file), size=40), len(file) - 1]:
            damaged = bytearray(file)
            damaged[place] ^= 1 << random.integers(8)
            with pytest.raises(blindpress.Error):
                decrypt(damaged, key, model)


def test_a_provider_cannot_change_a_whole_file(coder_model, key):
    def change(contents):
        contents[0][2000] ^= 1
        return contents

    with pytest.raises(blindpress.DamagedError, match="changed"):
        decrypt(rewritten(encrypt(PICTURE, key, coder_model), change), key, coder_model)


def test_a_provider_cannot_put_its_own_layer_before_the_whole_one(coder_model, key):
    index, layers = split(encrypt(PICTURE, key, coder_model))
    (genuine,), marks = split_layers(index, layers), (0, 255)
    forged = bytes(genuine[:2000]) + bytes(64) + genuine[2064:]
    with pytest.raises(blindpress.DamagedError, match="changed"):
        decrypt(
            join(index.header, map(Grade, marks), join_layers(sealed_part(layers[0]), [forged, genuine], marks)),
            key,
            coder_model,
        )


def test_the_layers_before_a_damaged_one_can_be_salvaged(coder_model, key):
    coded = compress(encrypt(PICTURE, key, coder_model), max_bytes=700)
    damaged = coded[:-6] + bytes([coded[-6] ^ 1]) + coded[-5:]
    expected = decrypt(compress(coded, max_bytes=len(coded) - 1), key, coder_model)
    np.testing.assert_array_equal(decrypt(damaged, key, coder_model, salvage=True), expected)


def test_any_coded_layers_give_a_picture_or_our_error(coder_model, key):
    coded, random, pictures = compress(encrypt(PICTURE, key, coder_model), max_bytes=900), np.random.default_rng(1), 0
    for _ in range(100):
        with contextlib.suppress(blindpress.DamagedError):
            assert decrypt(rewritten(coded, lambda c: spoiled(c, random)), key, coder_model).shape == PICTURE.shape
            pictures += 1
    assert pictures > 50


def test_any_ciphertext_is_coded_within_its_target_or_refused(coder_model, key):
    blob, random, coded = encrypt(PICTURE, key, coder_model), np.random.default_rng(2), 0
    for within in [40, 200, None] * 25:
        with contextlib.suppress(blindpress.Error):
            assert len(compress(rewritten(blob, lambda c, n=within: spoiled(c, random, n)), max_bytes=500)) <= 500
            coded += 1
    assert coded > 25


@pytest.mark.parametrize("fill", ["zeros", "lowest", "highest", "random"])
def test_any_values_in_an_embedded_model_or_the_signals_are_safe(fill, coder_model, key):
    blob, shared = encrypt(PICTURE[:16, :16], key, coder_model), blindpress.provider_model(coder_model)
    index, layers = split(blob)
    text, random = Ciphertext.parse(index, split_layers(index, layers)[0]), np.random.default_rng(3)

    def filled(shape, dtype):
        if fill == "random":
            return np.frombuffer(random.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)
        limits = np.iinfo(dtype) if np.dtype(dtype).kind in "iu" else np.finfo(dtype)
        return np.full(shape, {"zeros": 0, "lowest": limits.min, "highest": limits.max}[fill], dtype)

    texts = [replace(text, signals=filled(text.signals.shape, np.int32))]
    for name, array in shared.arrays.items():
        arrays = {**shared.arrays, name: filled(array.shape, array.dtype)}
        texts.append(replace(text, model=replace(shared, arrays=arrays).to_bytes()))
    coded = 0
    for changed in texts:
        with contextlib.suppress(blindpress.ModelError):
            file = compress(rewritten(blob, lambda _, t=changed: [t.to_bytes() + bytes(MAC_BYTES)]), max_bytes=1500)
            assert len(file) <= 1500
            assert decrypt(file, key, coder_model).shape == (16, 16, 3)
            coded += 1
    assert coded >= 4
