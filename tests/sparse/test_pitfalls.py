"""Inputs that have broken other solvers."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array

import blindpress
from blindpress import sparse

pytestmark = pytest.mark.filterwarnings("error")

SIGNALS, ATOMS = np.random.default_rng(0).normal(size=(2, 60, 12))


@pytest.fixture(params=["classic", "ols", "plain"])
def solve(request):
    def run(*arguments, **options):
        if request.param == "plain":
            return sparse.matching_pursuit(*arguments, **options).toarray()
        return sparse.omp(*arguments, rule=request.param, **options).toarray()

    return run


def test_selection_uses_unit_atoms_and_codes_refer_to_those_given(solve):
    assert solve([1, 2], [[10, 0], [0, 1]], 1).tolist() == [[0, 2]]
    np.testing.assert_allclose(solve([1, 2], [[10, 0], [0, 1]], 2), [[0.1, 2]])


def test_the_bound_is_a_norm_and_not_its_square(solve):
    assert solve([3, 0.4], np.eye(2), max_error=0.25).tolist() == [[3, 0.4]]
    assert solve([3, 0.4], np.eye(2), max_error=0.4).tolist() == [[3, 0]]


def test_a_zero_signal_takes_no_atoms():
    assert sparse.omp(np.full(12, 1e-44, np.float32), ATOMS, 3).nnz == 0
    assert sparse.omp(np.zeros((2, 12)), ATOMS, 3).nnz == sparse.omp(np.zeros(12), ATOMS, max_error=0).nnz == 0


@pytest.mark.parametrize("scale", [1e-9, 1e-30, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_scale_does_not_change_the_support(solve, dtype, scale):
    expected = solve(SIGNALS.astype(dtype), ATOMS, 5) != 0
    assert np.array_equal(solve((SIGNALS * scale).astype(dtype), ATOMS, 5) != 0, expected)
    assert np.array_equal(solve(SIGNALS.astype(dtype), ATOMS * scale, 5) != 0, expected)


@pytest.mark.parametrize("rule", ["classic", "ols"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_duplicate_dependent_and_zero_atoms_are_harmless(dtype, rule):
    a, b, c = ATOMS[:3]
    atoms = np.array([0 * a, a, a, b, -2 * b, a + b, c, a - c], dtype)
    path = sparse.omp_path(SIGNALS.astype(dtype), atoms, 8, rule=rule)
    assert (path.counts == 3).all()
    assert all(len({*order} - {0}) == 3 for order in path.atoms)
    projection = SIGNALS @ np.linalg.pinv(ATOMS[:3]) @ ATOMS[:3]
    np.testing.assert_allclose(sparse.omp(SIGNALS.astype(dtype), atoms, 8, rule=rule) @ atoms, projection, atol=1e-4)


def test_a_bound_out_of_reach_ends_at_the_best_fit(solve):
    assert solve([1, 2], [[1, 0], [0, 0]], max_error=0.5).tolist() == [[1, 0]]
    assert solve([1, 2], [[0, 0]], max_error=0.5).tolist() == [[0]]


def with_last(values, last):
    changed = values.copy()
    changed[-1, -1] = last
    return changed


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_atoms", 61),
        ("max_atoms", -1),
        ("max_atoms", 2.5),
        ("max_atoms", [1, 2]),
        ("max_atoms", None),
        ("max_error", -1.0),
        ("max_error", np.nan),
        ("max_error", np.full(60, np.nan)),
        ("signals", with_last(SIGNALS, np.nan)),
        ("signals", with_last(SIGNALS, np.inf)),
        ("signals", np.full(12, 3e38, np.float32)),
        ("signals", SIGNALS.T),
        ("signals", SIGNALS[None]),
        ("signals", [[1, 2], [3]]),
        ("signals", "text"),
        ("signals", np.ma.masked_less(SIGNALS, 0)),
        ("signals", csr_array(SIGNALS)),
        ("dictionary", with_last(ATOMS, np.nan)),
        ("dictionary", ATOMS[:0]),
        ("rule", "best"),
        ("threads", 0),
    ],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(blindpress.Error, match=name) as caught:
        sparse.omp(**{"signals": SIGNALS, "dictionary": ATOMS, "max_atoms": 3, name: value})
    assert caught.value.hint


def layouts(values, path):
    np.save(path, values)
    frozen = values.copy()
    frozen.setflags(write=False)
    strided = np.repeat(values, 2, axis=1)[:, ::2]
    unaligned = np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(values.shape)
    return frozen, np.load(path, mmap_mode="r"), strided, np.asfortranarray(values), values.astype(">f8"), unaligned


@pytest.mark.parametrize(
    "call",
    [
        lambda signals, atoms: sparse.omp(signals, atoms, 4).toarray(),
        lambda signals, atoms: sparse.learn_dictionary(signals, 60, 2, "ksvd", iterations=1, initial=atoms),
        lambda signals, atoms: sparse.Quantizer([atoms]).encode(signals),
        lambda signals, _: sparse.train_quantizer(signals, [4, 4]).codebooks,
    ],
)
def test_any_layout_gives_the_same_result_and_is_left_unchanged(call, tmp_path):
    signals, atoms = SIGNALS.copy(), ATOMS.copy()
    expected = call(signals, atoms)
    others = zip(layouts(SIGNALS, tmp_path / "signals.npy"), layouts(ATOMS, tmp_path / "atoms.npy"), strict=True)
    for pair in [(signals, atoms), *others]:
        assert np.array_equal(call(*pair), expected)
        assert np.array_equal(pair, (SIGNALS, ATOMS))
    assert signals.flags.writeable
    assert atoms.flags.writeable


def test_float32_stays_float32(solve):
    single = SIGNALS.astype(np.float32)
    quantizer = sparse.train_quantizer(single, [4])
    assert solve(single, ATOMS, 2).dtype == np.float32
    assert sparse.learn_dictionary(single, 8, 2, iterations=1).dtype == np.float32
    assert quantizer.decode(quantizer.encode(single)).dtype == np.float32


def test_an_imaginary_part_is_never_dropped(solve):
    assert solve([1j, 2], np.eye(2), 2).tolist() == [[1j, 2]]
    assert solve([1, 2], 1j * np.eye(2), 2).tolist() == [[-1j, -2j]]
    with pytest.raises(blindpress.Error, match="complex"):
        sparse.train_quantizer(SIGNALS * 1j, [4])


@pytest.mark.parametrize("method", ["online", "ksvd", "mod"])
def test_an_atom_that_no_signal_uses_is_replaced(method):
    signals, initial = SIGNALS.copy(), ATOMS[:6].copy()
    signals[:, 0] = initial[:, 0] = 0
    initial[5] = np.eye(12)[0]
    learned = sparse.learn_dictionary(signals, 6, 2, method, iterations=2, initial=initial)
    np.testing.assert_allclose(np.linalg.norm(learned, axis=1), 1)
    assert not learned[:, 0].any()


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e14), (np.float64, 1e69)])
@pytest.mark.parametrize(
    "learn",
    [
        lambda signals, _: sparse.learn_dictionary(signals, 8, 2, "online", iterations=2),
        lambda signals, _: sparse.learn_dictionary(signals, 8, 2, "ksvd", iterations=2),
        lambda signals, unit: sparse.train_quantizer(signals, [4]).codebooks[0] / unit,
    ],
)
def test_learning_gives_the_same_on_any_scale_that_it_accepts(learn, dtype, scale):
    expected = learn(SIGNALS.astype(dtype), 1)
    for unit in (scale, 1 / scale):
        np.testing.assert_allclose(learn((SIGNALS * unit).astype(dtype), unit), expected, atol=1e-3)
        with pytest.raises(blindpress.Error, match="scale"):
            learn((SIGNALS * unit**1.5).astype(dtype), unit)


@pytest.mark.parametrize("beam", [1, 4])
def test_signals_far_from_the_origin_are_quantised_as_well_as_any(beam):
    def error(signals):
        quantizer = sparse.train_quantizer(signals, [8, 8])
        return np.std(signals - quantizer.decode(quantizer.encode(signals, beam)))

    far = (SIGNALS + 30_000).astype(np.float32)
    assert error(far) == pytest.approx(error(far - 30_000), rel=0.01)


@pytest.mark.parametrize("codebooks", [ATOMS, ATOMS.tolist(), [], 3])
def test_one_matrix_is_not_taken_for_layers_of_one_codeword(codebooks):
    with pytest.raises(blindpress.Error, match="a matrix for each layer"):
        sparse.Quantizer(codebooks)


def test_a_prepared_dictionary_and_its_atoms_stand_for_each_other():
    for call in (
        lambda atoms: sparse.learn_dictionary(SIGNALS, 60, 2, iterations=1, initial=atoms),
        sparse.keyed_transform(b"seed", 12).apply,
        lambda atoms: sparse.path_coefficients(atoms, [[0, 1]], [[1.0, 2.0]]),
    ):
        assert np.array_equal(call(sparse.Dictionary(ATOMS)), call(ATOMS))


@pytest.mark.parametrize(("answer", "passes"), [(np.True_, 1), (np.False_, 3), (17, 3)])
def test_a_numpy_comparison_stops_learning_and_a_count_does_not(answer, passes):
    seen = []
    sparse.learn_dictionary(SIGNALS, 8, 2, iterations=3, callback=lambda progress: seen.append(progress) or answer)
    assert len(seen) == passes


def test_a_dense_transform_of_a_whole_image_is_refused():
    with pytest.raises(blindpress.Error, match="limit"):
        sparse.keyed_transform(b"seed", 512 * 512)


def test_too_few_vectors_is_an_error_that_says_how_many_are_needed():
    with pytest.raises(blindpress.Error, match="at least 256 signals, and there are 10"):
        sparse.train_quantizer(SIGNALS[:10], [256])


def test_callers_threads_can_share_a_dictionary():
    shared = sparse.Dictionary(ATOMS)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda signal: sparse.omp(signal, shared, 4).toarray()[0], SIGNALS))
    assert np.array_equal(rows, sparse.omp(SIGNALS, ATOMS, 4).toarray())


def test_imports_wait_until_they_are_needed():
    script = """
import sys
from blindpress import sparse
sparse.keyed_transform(b"seed", 4)
assert not {"numba", "scipy"} & set(sys.modules)
[getattr(sparse, name) for name in sparse.__all__]
assert not {"sklearn", "scipy.sparse"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
