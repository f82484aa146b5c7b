"""Learners find a planted dictionary, and their updates match the textbook's."""

import numpy as np
import pytest

import blindpress
from blindpress import sparse

pytestmark = pytest.mark.filterwarnings("error")

METHODS = ["online", "ksvd", "mod"]


def planted(dtype=np.float32, count=1500):
    """Aharon, Elad and Bruckstein's experiment: three of 50 random atoms in 20 dimensions."""
    random = np.random.default_rng(0)
    atoms = random.normal(size=(50, 20)) + (1j * random.normal(size=(50, 20)) if np.dtype(dtype).kind == "c" else 0)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    codes = random.normal(size=(count, 50)) * random.permuted(np.tile(np.arange(50) < 3, (count, 1)), axis=1)
    return (codes @ atoms).astype(dtype), atoms


def alignment(left, right):
    return np.abs(left.conj() @ right.T)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("method", METHODS)
def test_planted_atoms_are_found(method, dtype):
    signals, atoms = planted(dtype)
    learned = sparse.learn_dictionary(signals, 50, 3, method, iterations=40)
    np.testing.assert_allclose(np.linalg.norm(learned, axis=1), 1, atol=1e-5)
    assert (alignment(atoms, learned).max(axis=1) > 0.99).mean() >= 0.8


def test_a_mod_pass_is_the_least_squares_dictionary():
    signals, _ = planted(np.complex128)
    start = signals[:30] + signals[30:60]
    expected = np.linalg.lstsq(sparse.omp(signals, start, 3, rule="ols").toarray(), signals)[0]
    learned = sparse.learn_dictionary(signals, 30, 3, "mod", iterations=1, initial=start)
    np.testing.assert_allclose(learned, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-6)


def test_a_ksvd_pass_is_near_the_one_with_exact_svds():
    signals, atoms = planted(np.complex128)
    start = atoms + np.random.default_rng(1).normal(0, 0.1, atoms.shape)
    expected = start / np.linalg.norm(start, axis=1, keepdims=True)
    codes = sparse.omp(signals, expected, 3, rule="ols").toarray()
    for j in range(50):
        users = np.flatnonzero(codes[:, j])
        codes[users, j] = 0
        left, values, right = np.linalg.svd(signals[users] - codes[users] @ expected, full_matrices=False)
        codes[users, j], expected[j] = left[:, 0] * values[0], right[0]
    learned = sparse.learn_dictionary(signals, 50, 3, "ksvd", iterations=1, initial=start)
    assert alignment(expected, learned).diagonal().min() > 0.9999


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_alone_decides_the_result(method):
    signals, _ = planted(count=9000)
    first, again, other = (
        sparse.learn_dictionary(signals, 50, 3, method, seed, iterations=2, threads=threads)
        for seed, threads in [(4, 1), (4, 3), (5, 1)]
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("method", METHODS)
def test_the_callback_sees_each_pass_and_can_stop(method):
    signals, seen = planted()[0], []

    def watch(progress):
        seen.append(progress)
        return progress.iteration == 4

    learned = sparse.learn_dictionary(signals, 50, 3, method, iterations=9, callback=watch)
    assert [(progress.iteration, progress.iterations) for progress in seen] == [(1, 9), (2, 9), (3, 9), (4, 9)]
    assert seen[-1].error < seen[0].error < signals.std()
    assert np.array_equal(seen[-1].dictionary, learned)
    assert not np.array_equal(seen[0].dictionary, learned)


@pytest.mark.parametrize("method", METHODS)
def test_a_warm_start_keeps_what_was_learned(method):
    signals, atoms = planted()
    learned = sparse.learn_dictionary(signals, 50, None, method, max_error=0.05, iterations=1, initial=atoms)
    assert np.median(alignment(atoms, learned).diagonal()) > 0.999


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("signals", [np.zeros((30, 5)), np.ones((30, 5)), np.eye(5)[:1]])
def test_poor_signals_still_give_unit_atoms(method, signals):
    learned = sparse.learn_dictionary(signals, 9, 2, method, iterations=3)
    np.testing.assert_allclose(np.linalg.norm(learned, axis=1), np.ones(9))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("signals", np.full((9, 4), np.nan)),
        ("signals", np.empty((0, 4))),
        ("n_atoms", 0),
        ("max_atoms", 5),
        ("method", "sgd"),
        ("seed", -1),
        ("iterations", 0),
        ("initial", np.eye(4)[:3]),
        ("initial", np.eye(4) * 1j),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(blindpress.Error, match=name):
        sparse.learn_dictionary(**{"signals": np.eye(4), "n_atoms": 4, "max_atoms": 1, name: value})


def test_the_overcomplete_dct_holds_separable_cosines():
    atoms = sparse.overcomplete_dct((8, 6), 256)
    down, across = np.cos(np.pi * 3 * np.arange(8) / 16), np.cos(np.pi * 5 * np.arange(6) / 16)
    expected = np.outer(down - down.mean(), across - across.mean()).ravel()
    np.testing.assert_allclose(atoms[3 * 16 + 5], expected / np.linalg.norm(expected), atol=1e-12)
    np.testing.assert_allclose(atoms[0], 48**-0.5)
    assert np.linalg.matrix_rank(atoms) == 48
    assert sparse.overcomplete_dct(10, 25).shape == (25, 10)
    with pytest.raises(blindpress.Error, match="n_atoms"):
        sparse.overcomplete_dct((8, 8), 200)
