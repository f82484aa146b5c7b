"""The coders of signals against plain references, and as stages of a sealed chain."""

import numpy as np
import pytest
from image_files import noise, png
from pictures import photograph, psnr

from blindpress import compress, decrypt, decrypt_file, encrypt, read_signals
from blindpress.codec.entropy import rangecoder
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.patchwise import basis, prices
from blindpress.codec.patchwise.coder import STEPS, Goal
from blindpress.codec.stages.chain import stage_named
from blindpress.format.container import Index, truncate
from blindpress.provider.ciphertext import coder_of


def test_the_integer_basis_is_gram_schmidts():
    random = np.random.default_rng(0)
    atoms = random.standard_normal((40, 64)) + 3 * random.standard_normal(64)
    dictionary = np.rint(2**15 * atoms / np.linalg.norm(atoms, axis=1, keepdims=True)).astype(np.int16)
    signal, path = (
        random.integers(-(2**20), 2**20, (1, 64), np.int32),
        (np.array([0, 40]), np.arange(40, dtype=np.int32)),
    )
    q, r = np.linalg.qr(dictionary.T.astype(float))
    expected = signal[0] / STEPS @ q * np.sign(r.diagonal())
    values = basis.analyse(dictionary, *path, signal)
    np.testing.assert_allclose(values / 256, expected, atol=1)
    np.testing.assert_allclose(basis.synthesise(dictionary, *path, values), signal / STEPS @ q @ q.T, atol=1)


def test_a_repeated_atom_adds_no_direction():
    dictionary, path = np.full((1, 64), 4096, np.int16), (np.array([0, 2]), np.zeros(2, np.int32))
    np.testing.assert_array_equal(basis.synthesise(dictionary, *path, np.array([2048, 9999])), np.ones((1, 64)))


def test_an_index_costs_what_its_price_says():
    random = np.random.default_rng(0)
    weights, traces = 0.4 * random.standard_normal((prices.RANK, 300)), 0.5 * random.standard_normal((301, prices.RANK))
    table = prices.Prices.from_bits(np.full(300, 10.0), weights, traces)
    memory, work = prices.first_memories(table, 1)[0], prices.work_space(table)
    prices.remember(table, memory, 7)
    shares = 2.0 ** -((prices.DECAY * traces[-1] + traces[7]) @ weights)
    atoms, encoder = random.choice(300, 2000, p=shares / shares.sum()), rangecoder.encoder(10_000)
    for atom in atoms:
        prices.code_atom(encoder, table, memory, work, atom)
    stream = rangecoder.finish(encoder)
    assert 8 * len(stream) == pytest.approx(-np.log2(shares[atoms] / shares.sum()).sum(), rel=0.01)
    decoder = rangecoder.decoder(stream)
    assert [prices.code_atom(decoder, table, memory, work, 0) for _ in atoms] == list(atoms)


def test_a_stream_cut_at_any_byte_leaves_the_error_that_was_recorded(coder_model, key):
    signals = read_signals(encrypt(photograph(32, 48), key, coder_model)).reshape(12, 2, 3, 64)
    coder, goal = coder_of(coder_model), Goal(255, lambda length, _: length > 400)
    curve = coder.encode((signals * STEPS).astype(np.int16), coder_model, goal, 1)
    for length in [*range(40), *range(40, len(curve.stream) + 1, 11)]:
        rebuilt = coder.rebuild(
            coder.read(curve.stream[:length], signals.shape, coder_model), signals.shape, coder_model
        )
        recorded = curve.errors[np.searchsorted(curve.lengths, length, "right") - 1]
        assert np.square(signals - rebuilt).sum((0, 2, 3)).max() == pytest.approx(recorded, rel=1e-3)


@pytest.fixture(scope="module", params=["atoms", "codewords"])
def sealed(request, options):
    arrays, settings = stage_named(request.param).learn(options())
    return Model("sealed", (request.param, "exact"), {**builtin_model().arrays, **arrays}, settings)


@pytest.mark.parametrize(
    "picture",
    [
        photograph(45, 70),
        photograph(1, 1),
        noise(9, 9, 16),
        noise(20, 20, dtype=np.uint16),
        np.zeros((300, 300), np.int8),
    ],
    ids=["colour", "one pixel", "16 channels", "16 bits", "flat"],
)
def test_sealed_is_lossless_when_whole(picture, sealed, key):
    np.testing.assert_array_equal(decrypt(encrypt(picture, key, sealed), key, sealed), picture)


@pytest.mark.parametrize("later", [(), ("planes",)])
def test_sealed_marks_are_true_and_reach_42_db(later, sealed, key):
    model = Model("sealed", (sealed.stages[0], *later, "exact"), sealed.arrays)
    blob = encrypt(picture := photograph(), key, model)
    marks = Index.parse(blob).marks[:-1]
    assert marks[-1] >= 84
    for count, mark in list(enumerate(marks, 1))[::3]:
        assert mark / 2 <= psnr(picture, decrypt(truncate(blob, count), key, model)) <= mark / 2 + 2
    np.testing.assert_array_equal(decrypt(blob, key, model), picture)
    assert len(compress(blob, bpp=1)) <= picture[..., 0].size / 8


def test_sealed_layers_may_stop_early_for_the_sources_bytes(sealed, key, tmp_path):
    (tmp_path / "a.png").write_bytes(source := png(picture := photograph()))
    blob = encrypt(tmp_path / "a.png", key, sealed, keep_bytes=True)
    assert decrypt_file(blob, key) == source
    assert 33 <= psnr(picture, decrypt(compress(blob, psnr=33), key, sealed)) <= 35
