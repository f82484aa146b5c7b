"""Keyed transforms against their specification in docs/format/keyed.md, followed in plain Python."""

import cmath
import hashlib
import math

import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

import blindpress
from blindpress import sparse
from blindpress.sparse import keyed

SEED = bytes(range(32))
KINDS = ["gram-schmidt", "complex-gram-schmidt", "permutation", "phase", "signs"]


def stream(kind, size, length):
    return hashlib.shake_256(b"blindpress " + kind.encode() + b"\0" + size.to_bytes(8, "little") + SEED).digest(length)


def words(kind, size, count):
    data = stream(kind, size, 8 * count)
    return [int.from_bytes(data[start : start + 8], "little") for start in range(0, len(data), 8)]


def uniform(kind, size, count):
    return [(word // 4096 + 0.5) / 2**52 for word in words(kind, size, count)]


def test_stored_files_keep_their_keys():
    assert sparse.keyed_permutation(SEED, 10).tolist() == [1, 9, 6, 2, 3, 8, 5, 4, 0, 7]
    assert sparse.keyed_signs(SEED, 10).tolist() == [-1, -1, 1, 1, -1, 1, -1, 1, 1, -1]
    order = sparse.keyed_permutation(SEED, 1_000_000).astype("<u4")
    assert hashlib.sha256(order).hexdigest()[:16] == "d9fdc016f3143d09"
    np.testing.assert_allclose(
        sparse.keyed_transform(SEED, 64).matrix[[0, 9, 63], [0, 40, 63]],
        [-0.085417185494, 0.197684236104, -0.193365798788],
        atol=1e-11,
    )


def test_permutation_signs_and_phases_follow_the_specification():
    assert sparse.keyed_permutation(SEED, 999).tolist() == sorted(
        range(999), key=words("permutation", 999, 999).__getitem__
    )
    bits = int.from_bytes(stream("signs", 99, 13), "little")
    assert sparse.keyed_signs(SEED, 99).tolist() == [(-1) ** (bits >> i & 1) for i in range(99)]
    phases = [cmath.exp(2j * math.pi * u) for u in uniform("phase", 9, 9)]
    np.testing.assert_allclose(sparse.keyed_transform(SEED, 9, "phase").matrix, np.diag(phases), atol=1e-14)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_gram_schmidt_follows_the_specification(kind):
    u = uniform(kind, 16, 512)
    values = [cmath.rect(math.sqrt(-2 * math.log(a)), 2 * math.pi * b) for a, b in zip(u[::2], u[1::2], strict=True)]
    basis = []
    for column in np.reshape(values if "complex" in kind else np.real(values), (16, 16)).T:
        for earlier in basis:
            column = column - np.vdot(earlier, column) * earlier
        basis.append(column / np.linalg.norm(column))
    np.testing.assert_allclose(sparse.keyed_transform(SEED, 16, kind).matrix, np.transpose(basis), atol=1e-12)


def test_equal_words_keep_their_order(monkeypatch):
    monkeypatch.setattr(keyed, "_words", lambda *_: np.arange(200, dtype=np.uint64) % 2)
    assert sparse.keyed_permutation(SEED, 200).tolist() == [*range(0, 200, 2), *range(1, 200, 2)]


@pytest.mark.parametrize("kind", KINDS)
def test_a_transform_is_unitary_and_only_its_own_seed_undoes_it(kind):
    transform, rows = sparse.keyed_transform(SEED, 40, kind), np.random.default_rng(0).normal(size=(3, 5, 40))
    np.testing.assert_allclose(transform.matrix.conj().T @ transform.matrix, np.eye(40), atol=1e-13)
    np.testing.assert_allclose(transform.apply(rows), rows @ transform.matrix.T, atol=1e-13)
    np.testing.assert_allclose(transform.invert(transform.apply(rows)), rows, atol=1e-13)
    assert np.std(sparse.keyed_transform(b"other", 40, kind).invert(transform.apply(rows)) - rows) > 1
    assert transform.apply(rows.astype(np.float32)).real.dtype == np.float32


@pytest.mark.parametrize("limits", [{"max_atoms": 8}, {"max_error": 4.0}])
@pytest.mark.parametrize("rule", ["classic", "ols"])
@pytest.mark.parametrize("kind", KINDS)
def test_omp_on_scrambled_signals_gives_the_plain_codes(kind, rule, limits):
    signals, atoms = np.random.default_rng(1).normal(size=(2, 256, 64))
    transform = sparse.keyed_transform(SEED, 64, kind)
    plain = sparse.omp(signals, atoms, rule=rule, **limits)
    scrambled = sparse.omp(transform.apply(signals), transform.apply(atoms), rule=rule, **limits)
    assert np.array_equal(scrambled.indptr, plain.indptr)
    assert np.array_equal(scrambled.indices, plain.indices)
    assert np.abs(scrambled.data - plain.data).max() < 1e-9


def test_omp_on_scrambled_signals_agrees_with_scikit_learn_on_plain_ones():
    signals, atoms = np.random.default_rng(2).normal(size=(2, 256, 64))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    transform = sparse.keyed_transform(SEED, 64)
    codes = sparse.omp(transform.apply(signals), transform.apply(atoms), 8).toarray()
    assert np.abs(codes - orthogonal_mp(atoms.T, signals.T, n_nonzero_coefs=8).T).max() < 1e-9


@pytest.mark.parametrize(("name", "value"), [("seed", 7), ("seed", b""), ("size", 0), ("size", 2.0), ("kind", "dct")])
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(blindpress.Error, match=name):
        sparse.keyed_transform(**{"seed": SEED, "size": 4, name: value})


def test_rows_of_another_length_are_refused():
    with pytest.raises(blindpress.Error, match="rows has shape"):
        sparse.keyed_transform(SEED, 4, "permutation").apply(np.ones(5))
