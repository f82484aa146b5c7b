"""OMP and matching pursuit against slow, obvious twins and against scikit-learn."""

import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from pictures import photograph
from scipy.sparse import csr_array
from sklearn.linear_model import orthogonal_mp

import blindpress
from blindpress import sparse

DTYPES = [np.float32, np.float64, np.complex64, np.complex128]
RULES = ["classic", "ols"]


def problem(dtype=np.float64, count=20, length=24, n_atoms=70, seed=0):
    random = np.random.default_rng(seed)

    def draw(*shape):
        values = random.normal(size=shape)
        return values + 1j * random.normal(size=shape) if np.dtype(dtype).kind == "c" else values

    atoms = draw(n_atoms, length) * random.uniform(0.1, 10, (n_atoms, 1))
    return draw(count, length).astype(dtype), atoms.astype(dtype)


def close(dtype):
    return {"atol": 1000 * np.finfo(dtype).eps, "rtol": 1000 * np.finfo(dtype).eps}


def fit(signal, atoms, chosen):
    code = np.zeros(len(atoms), np.result_type(signal, np.float64))
    code[chosen] = np.linalg.lstsq(atoms[chosen].T.astype(code.dtype), signal)[0]
    return code


def slow_omp(signal, atoms, count, rule, prices=None, min_gain=0):
    """The atoms in order, by trying each one."""
    chosen, price = [], np.ones(len(atoms)) if prices is None else prices.first
    for _ in range(count):
        residual = signal - fit(signal, atoms, chosen) @ atoms
        left = [np.linalg.norm(signal - fit(signal, atoms, [*chosen, j]) @ atoms) for j in range(len(atoms))]
        gains = np.linalg.norm(residual) ** 2 - np.square(left)
        scores = gains if rule == "ols" else np.abs(atoms.conj() @ residual / np.linalg.norm(atoms, axis=1)) ** 2
        cost = price if prices is None else np.maximum(price, prices.least)
        best = int(np.argmax(scores / cost))
        if gains[best] < min_gain * cost[best]:
            break
        chosen.append(best)
        price = price if prices is None else prices.decay * price + prices.after[best]
    return chosen


def errors(signals, codes, atoms):
    return np.linalg.norm(signals - codes @ atoms.astype(np.result_type(atoms, np.float64)), axis=1)


def same(left, right):
    return all(np.array_equal(getattr(left, name), getattr(right, name)) for name in ("indptr", "indices", "data"))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_omp_agrees_with_trying_every_atom(dtype, rule):
    signals, atoms = problem(dtype, count=9)
    codes, path = sparse.omp(signals, atoms, 5, rule=rule), sparse.omp_path(signals, atoms, 5, rule=rule)
    assert isinstance(codes, csr_array)
    assert codes.dtype == dtype
    for signal, code, order in zip(signals, codes.toarray(), path.atoms, strict=True):
        chosen = slow_omp(signal, atoms, 5, rule)
        assert order.tolist() == chosen
        np.testing.assert_allclose(code, fit(signal, atoms, chosen), **close(dtype))


@pytest.mark.parametrize("limits", [{"max_atoms": 7}, {"max_error": 2.0}])
def test_the_classic_rule_agrees_with_scikit_learn(limits):
    signals, atoms = problem(count=200)
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    theirs = {"n_nonzero_coefs": 7} if "max_atoms" in limits else {"tol": 4.0}
    expected = orthogonal_mp(atoms.T, signals.T, **theirs).T
    np.testing.assert_allclose(sparse.omp(signals, atoms, **limits).toarray(), expected, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_matching_pursuit_agrees_with_the_textbook(dtype):
    signals, atoms = problem(dtype, length=6, n_atoms=12)
    norms = np.linalg.norm(atoms, axis=1)
    expected = np.zeros((len(signals), len(atoms)), dtype)
    for signal, code in zip(signals, expected, strict=True):
        for _ in range(20):
            correlations = atoms.conj() @ (signal - code @ atoms) / norms
            j = np.argmax(np.abs(correlations))
            code[j] += correlations[j] / norms[j]
    codes = sparse.matching_pursuit(signals, atoms, 20)
    assert codes.nnz < expected.size  # Some steps returned to an atom.
    np.testing.assert_allclose(codes.toarray(), expected, atol=1e-12)


@pytest.mark.parametrize("solver", [sparse.omp, sparse.matching_pursuit])
@pytest.mark.parametrize("bound", [2.0, 0.1, 1e-3])
def test_the_true_residual_meets_the_bound_in_float32(solver, bound):
    signals, atoms = problem(np.float32, count=2000)
    assert errors(signals, solver(signals, atoms, max_error=bound), atoms).max() <= bound + 1e-6


def test_each_signal_stops_at_the_first_of_its_own_limits():
    signals, atoms = problem(count=9000)
    counts, bounds = np.arange(9000) % 9, np.linspace(6, 1, 9000)
    left = np.array([errors(signals, sparse.omp(signals, atoms, count), atoms) for count in range(9)])
    expected = np.minimum(counts, (left > bounds).sum(axis=0))
    assert np.array_equal(np.diff(sparse.omp(signals, atoms, counts, bounds).indptr), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_results_do_not_depend_on_threads_batches_or_preparation(dtype):
    signals, atoms = problem(dtype, count=9000, n_atoms=150)
    whole, prepared = sparse.omp(signals, atoms, 6, 3.0, "ols", threads=1), sparse.Dictionary(atoms)
    assert same(whole, sparse.omp(signals, atoms, 6, 3.0, "ols", threads=3))
    for span in (slice(0, 1), slice(7, 9), slice(100, 149), slice(8190, 9000)):
        for dictionary in (atoms, prepared, pickle.loads(pickle.dumps(prepared))):
            assert same(whole[span], sparse.omp(signals[span], dictionary, 6, 3.0, "ols"))


def test_codes_of_single_signals_are_sound_and_independent():
    first, second = (sparse.omp(signal, np.eye(3), 2) for signal in ([1, 0, 5], [0, 2, 0]))
    first.check_format()
    assert first.has_canonical_format
    assert (first + second).toarray().tolist() == [[1, 2, 5]]
    assert sparse.omp(np.empty((0, 3)), np.eye(3), 2).shape == (0, 3)


def test_a_prepared_dictionary_ignores_later_changes_to_its_source():
    atoms = np.eye(2)
    prepared = sparse.Dictionary(atoms)
    atoms[:] = 7
    assert sparse.omp([1, 2], prepared, 2).toarray().tolist() == [[1, 2]]


def test_ols_in_float32_stays_sound_among_coherent_atoms():
    patches = photograph(256, 256, grey=True).reshape(16, 16, 16, 16).swapaxes(1, 2).reshape(-1, 256).astype(float)
    atoms = sparse.overcomplete_dct((16, 16), 1024)
    single, double = (sparse.omp(patches.astype(dtype), atoms, 40, rule="ols") for dtype in (np.float32, np.float64))
    assert errors(patches, single, atoms).sum() < 1.01 * errors(patches, double, atoms).sum()


@pytest.mark.parametrize("count", [16, 32])
@pytest.mark.parametrize("rule", RULES)
def test_float32_is_as_good_as_float64_among_nearly_parallel_atoms(rule, count):
    patches = photograph(160, 256, grey=True).reshape(20, 8, 32, 8).swapaxes(1, 2).reshape(-1, 64).astype(float)
    atoms, signals = patches[::5], patches[1::5]
    single, double = (sparse.omp(signals.astype(dtype), atoms, count, rule=rule) for dtype in "fd")
    assert single.dtype == np.float32
    assert errors(signals, single, atoms).sum() < 1.01 * errors(signals, double, atoms).sum()
    alone = sparse.omp(signals[7].astype(np.float32), atoms, count, rule=rule)
    assert (alone != single[7:8]).nnz == 0


@pytest.mark.parametrize("bound", [1, 0.1, 0.02])
@pytest.mark.parametrize("rule", RULES)
def test_float32_meets_a_bound_far_below_the_signal(rule, bound):
    patches, atoms = photograph(256, 256, grey=True).reshape(-1, 64), sparse.overcomplete_dct((8, 8), 256)
    codes = sparse.omp(patches.astype(np.float32), atoms, max_error=bound, rule=rule)
    assert errors(patches.astype(float), codes, atoms).max() < bound + 1e-3


@pytest.mark.parametrize("rule", RULES)
def test_an_exactly_sparse_signal_takes_no_atoms_for_rounding(rule):
    _, atoms = problem(np.float32, length=60)
    assert sparse.omp(atoms[3] * 2 + atoms[40], atoms, 10, rule=rule).indices.tolist() == [3, 40]


def test_memory_does_not_grow_with_the_number_of_signals():
    signals = np.broadcast_to(np.arange(64, dtype=np.uint8), (300_000, 64))  # 154 MB as float64
    sparse.omp(signals[:100], np.eye(64), 1)
    tracemalloc.start()
    codes = sparse.omp(signals, np.eye(64), max_error=290, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert codes.nnz == 300_000
    assert peak < 30e6


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_the_path_holds_every_earlier_solution(dtype, rule):
    signals, atoms = problem(dtype, count=60)
    path = sparse.omp_path(signals, atoms, 8, 3.5, rule)
    assert path.counts.min() < path.counts.max() == path.atoms.shape[1]
    assert np.array_equal(path.atoms >= 0, np.arange(path.atoms.shape[1]) < path.counts[:, None])
    for count in range(path.counts.max() + 1):
        codes = sparse.omp(signals, atoms, count, 3.5, rule)
        np.testing.assert_allclose(path.codes(count).toarray(), codes.toarray(), **close(dtype))
        np.testing.assert_allclose(path.residuals[:, count], errors(signals, codes, atoms), **close(dtype))
    looser = sparse.omp(signals, atoms, 8, 4.5, rule)
    np.testing.assert_allclose(path.codes(max_error=4.5).toarray(), looser.toarray(), **close(dtype))


def test_z_is_the_signal_in_the_gram_schmidt_basis():
    signals, atoms = problem(np.complex128)
    path = sparse.omp_path(signals, atoms, 6)
    rounded = path.z.round(1)
    coefficients = sparse.path_coefficients(path.dictionary, path.atoms, rounded)
    for i, chosen in enumerate(path.atoms):
        q, r = np.linalg.qr(atoms[chosen].T)
        basis = q * np.sign(r.diagonal())
        np.testing.assert_allclose(path.z[i], basis.conj().T @ signals[i])
        np.testing.assert_allclose(coefficients[i] @ atoms[chosen], basis @ rounded[i])


def test_coefficients_of_a_made_up_path_are_finite_or_refused():
    dictionary = sparse.Dictionary([[2, 0], [0, 1], [0, 0]])
    coefficients = sparse.path_coefficients(dictionary, [[0, 0, 1], [2, -9, 1]], np.ones((2, 3)))
    assert coefficients.tolist() == [[0.5, 0, 1], [0, 0, 0]]
    with pytest.raises(blindpress.Error, match="atoms holds 3"):
        sparse.path_coefficients(dictionary, [[3]], [[1.0]])


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_priced_atoms_are_picked_by_gain_for_their_price(dtype, rule):
    signals, atoms = problem(dtype, count=10)
    random = np.random.default_rng(1)
    prices = sparse.Prices(random.uniform(1, 9, 70), random.normal(2, 2, (70, 70)), decay=0.7, least=2)
    gains = np.linspace(0.1, 3, 10)
    path = sparse.omp_path(signals, atoms, 6, rule=rule, prices=prices, min_gain=gains)
    assert path.counts.min() < path.counts.max()
    for signal, gain, order, count in zip(signals, gains, path.atoms, path.counts, strict=True):
        assert order[:count].tolist() == slow_omp(signal, atoms, 6, rule, prices, gain)


def test_min_gain_alone_is_a_limit():
    assert sparse.omp_path([1, 3, 2], np.eye(3), min_gain=2).atoms.tolist() == [[1, 2]]


@pytest.mark.recompiles
def test_kernels_for_the_generic_target_pick_the_same_atoms():
    script = (
        "import numpy as np; from blindpress import sparse; r = np.random.default_rng(0);"
        "print(sparse.omp(r.normal(size=(50, 24)), r.normal(size=(70, 24)), 5, rule='ols').indices.tolist())"
    )
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    printed = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    random = np.random.default_rng(0)
    here = sparse.omp(random.normal(size=(50, 24)), random.normal(size=(70, 24)), 5, rule="ols")
    assert printed.stdout.strip() == str(here.indices.tolist())
