"""Residual VQ against exhaustive and plain searches."""

import itertools
import pickle

import numpy as np
import pytest
from sklearn.cluster import KMeans

import blindpress
from blindpress import sparse

pytestmark = pytest.mark.filterwarnings("error")

SIGNALS = np.random.default_rng(0).normal(size=(9000, 10))


def books(*sizes, dtype=np.float64):
    random = np.random.default_rng(1)
    return [(random.normal(size=(size, 10)) * 0.6**layer).astype(dtype) for layer, size in enumerate(sizes)]


def slow_search(signal, codebooks, beam):
    candidates = [((), signal)]
    for book in codebooks:
        longer = [((*path, j), left - word) for path, left in candidates for j, word in enumerate(book)]
        candidates = sorted(longer, key=lambda candidate: candidate[1] @ candidate[1])[:beam]
    return list(candidates[0][0])


def error(quantizer, signals, **options):
    return np.mean((signals - quantizer.decode(quantizer.encode(signals, **options))) ** 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("beam", [1, 2, 7])
def test_encoding_agrees_with_a_plain_beam_search(beam, dtype):
    codebooks = books(3, 70, 1, 9, dtype=dtype)
    expected = [slow_search(signal, codebooks, beam) for signal in SIGNALS[:55]]
    assert sparse.Quantizer(codebooks).encode(SIGNALS[:55], beam).tolist() == expected


def test_a_wide_beam_finds_the_best_code():
    codebooks = books(4, 5, 3)
    sums = np.array([sum(words) for words in itertools.product(*codebooks)])
    best = sums[np.linalg.norm(SIGNALS[:50, None] - sums, axis=2).argmin(axis=1)]
    quantizer = sparse.Quantizer(codebooks)
    np.testing.assert_allclose(quantizer.decode(quantizer.encode(SIGNALS[:50], beam=100)), best)


@pytest.mark.parametrize("beam", [1, 3])
def test_the_first_layers_can_be_used_alone(beam):
    codebooks = books(6, 5, 4)
    quantizer = sparse.Quantizer(codebooks)
    codes = quantizer.encode(SIGNALS[:20], beam)
    expected = codebooks[0][codes[:, 0]] + codebooks[1][codes[:, 1]]
    assert np.array_equal(quantizer.decode(codes, layers=2), expected)
    assert np.array_equal(quantizer.decode(codes[:, :2].astype(np.uint8)), expected)
    shorter = sparse.Quantizer(codebooks[:2]).encode(SIGNALS[:20], beam)
    assert np.array_equal(quantizer.encode(SIGNALS[:20], beam, layers=2), shorter)
    assert not quantizer.decode(quantizer.encode(SIGNALS[:20], beam, layers=0)).any()


def test_training_is_as_good_as_scikit_learns_k_means():
    signals = SIGNALS[:3000] + 50
    theirs = KMeans(32, n_init=1, random_state=0).fit(signals).inertia_ / signals.size
    quantizer = sparse.train_quantizer(signals, [32, 5, 100])
    by_depth = [error(quantizer, signals, layers=layers) for layers in (1, 2, 3)]
    assert quantizer.sizes == (32, 5, 100)
    assert 1.02 * theirs > by_depth[0] > by_depth[1] > by_depth[2] > error(quantizer, signals, beam=8)


def test_results_do_not_depend_on_threads_or_batches():
    signals = SIGNALS.astype(np.float32)
    quantizer, again = (sparse.train_quantizer(signals, [20, 20], threads=threads) for threads in (1, 3))
    assert np.array_equal(quantizer.codebooks, again.codebooks)
    for beam in (1, 4):
        codes = quantizer.encode(signals, beam, threads=1)
        assert np.array_equal(codes, pickle.loads(pickle.dumps(again)).encode(signals, beam, threads=3))
        assert np.array_equal(codes[77:78], quantizer.encode(signals[77], beam))


@pytest.mark.parametrize("signals", [SIGNALS[:16], np.ones((40, 10)), np.tile(SIGNALS[:16], (30, 1))])
def test_as_many_codewords_as_distinct_signals_lose_nothing(signals):
    assert error(sparse.train_quantizer(signals, [16, 16]), signals) < 1e-20


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("codes", lambda quantizer: quantizer.decode([[0, 3]])),
        ("codes", lambda quantizer: quantizer.decode([[-1, 0]])),
        ("codes", lambda quantizer: quantizer.decode([[0, 0, 0]])),
        ("layers", lambda quantizer: quantizer.decode([[0]], layers=2)),
        ("beam", lambda quantizer: quantizer.encode(SIGNALS, beam=0)),
        ("signals", lambda quantizer: quantizer.encode(SIGNALS[:, :9])),
        ("signals", lambda quantizer: quantizer.encode(np.full(10, np.nan))),
        ("codebooks", lambda _: sparse.Quantizer([np.full((2, 2), np.inf)])),
        ("codebooks", lambda _: sparse.Quantizer([])),
        ("sizes", lambda _: sparse.train_quantizer(SIGNALS, 16)),
        ("sizes", lambda _: sparse.train_quantizer(SIGNALS, [16, 0])),
    ],
)
def test_a_bad_argument_is_named(name, call):
    with pytest.raises(blindpress.Error, match=name):
        call(sparse.Quantizer(books(4, 3)))
