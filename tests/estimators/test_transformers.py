import pickle

import numpy as np
import pytest
from sklearn import decomposition
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

from blindpress.estimators import DictionaryLearner, ResidualQuantizer, SparseCoder

DIGITS, LABELS = load_digits(return_X_y=True)


@pytest.mark.parametrize("estimator", [SparseCoder(), DictionaryLearner(iterations=3), ResidualQuantizer()], ids=repr)
def test_scikit_learns_checks_pass(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_coder_can_stand_in_for_scikit_learns():
    signals, atoms = np.random.default_rng(0).normal(size=(2, 50, 40))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    expected = decomposition.SparseCoder(atoms).fit_transform(signals)
    coder = SparseCoder(atoms, sparse_output=True).fit(signals)
    np.testing.assert_allclose(coder.transform(signals).toarray(), expected, atol=1e-9)
    np.testing.assert_allclose(coder.inverse_transform(coder.transform(signals)), expected @ atoms, atol=1e-9)


def test_learned_codes_classify_digits_in_a_grid_search():
    pipeline = make_pipeline(DictionaryLearner(64, iterations=5, sparse_output=True, random_state=0), RidgeClassifier())
    search = GridSearchCV(pipeline, {"dictionarylearner__max_atoms": [1, 3]}, cv=2).fit(DIGITS, LABELS)
    assert search.best_score_ > 0.85


def test_codewords_classify_digits_in_a_pipeline():
    quantizer = ResidualQuantizer([40, 8], beam=2, random_state=0)
    pipeline = make_pipeline(quantizer, OneHotEncoder(handle_unknown="ignore"), RidgeClassifier())
    assert pipeline.fit(DIGITS[::2], LABELS[::2]).score(DIGITS[1::2], LABELS[1::2]) > 0.85
    assert np.std(quantizer.inverse_transform(quantizer.transform(DIGITS)) - DIGITS) < 0.5 * DIGITS.std()


def test_a_warm_start_goes_on_improving():
    seen = []
    learner = DictionaryLearner(32, method="ksvd", iterations=1, warm_start=True, callback=seen.append, random_state=0)
    for _ in range(3):
        learner.fit(DIGITS)
    assert seen[0].error > seen[1].error > seen[2].error


def error_of(estimator, signals):
    return np.std(estimator.inverse_transform(estimator.transform(signals)) - signals)


def test_scikit_learns_names_mean_what_ours_do():
    theirs = DictionaryLearner(n_components=20, transform_n_nonzero_coefs=3, max_iter=2, random_state=0).fit(DIGITS)
    ours = DictionaryLearner(20, max_atoms=3, iterations=2, random_state=0).fit(DIGITS)
    assert np.array_equal(theirs.transform(DIGITS), ours.transform(DIGITS))
    assert (theirs.n_components_, theirs.n_iter_) == (20, 2)
    coder = SparseCoder(ours.components_, transform_n_nonzero_coefs=2).fit(DIGITS)
    assert np.count_nonzero(coder.transform(DIGITS), axis=1).max() == 2
    assert DictionaryLearner(dict_init=ours.components_, max_iter=1).fit(DIGITS).n_components_ == 20
    assert ResidualQuantizer(n_clusters=7, max_iter=2).fit(DIGITS).quantizer_.sizes == (7,) * 5


@pytest.mark.parametrize("size", [20, 300])
def test_batches_teach_a_dictionary_nearly_as_well_as_all_at_once(size):
    options = {"n_components": 32, "transform_n_nonzero_coefs": 3, "random_state": 0}
    whole = DictionaryLearner(**options).fit(DIGITS[::2])
    learner = DictionaryLearner(**options)
    for batch in np.array_split(np.tile(DIGITS[::2], (8, 1)), 8 * 900 // size):
        learner = pickle.loads(pickle.dumps(learner.partial_fit(batch)))
    before = error_of(whole, DIGITS[1::2])
    assert error_of(learner, DIGITS[1::2]) < 1.08 * before
    assert error_of(whole.partial_fit(DIGITS[:size:2]), DIGITS[1::2]) < 1.01 * before  # It forgets nothing at once.


def test_batches_improve_codebooks():
    first, *later = np.array_split(np.random.default_rng(0).permutation(DIGITS[::2]), 9)
    quantizer = ResidualQuantizer([16, 16], random_state=0).partial_fit(first)
    before = error_of(quantizer, DIGITS[1::2])
    for batch in later:
        quantizer.partial_fit(batch)
    whole = ResidualQuantizer([16, 16], random_state=0).fit(DIGITS[::2])
    assert error_of(quantizer, DIGITS[1::2]) < min(0.95 * before, 1.08 * error_of(whole, DIGITS[1::2]))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (DictionaryLearner, "n_components", 0),
        (DictionaryLearner, "n_components", "many"),
        (DictionaryLearner, "n_atoms", 0),
        (DictionaryLearner, "dict_init", np.ones((4, 3))),
        (DictionaryLearner, "max_iter", 0),
        (DictionaryLearner, "iterations", 0),
        (DictionaryLearner, "transform_n_nonzero_coefs", -1),
        (SparseCoder, "transform_n_nonzero_coefs", 1000),
        (SparseCoder, "max_atoms", 1000),
        (ResidualQuantizer, "n_clusters", 0),
        (ResidualQuantizer, "max_iter", 0),
    ],
)
def test_an_error_names_the_parameter_that_was_passed(kind, name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        kind(**{name: value}).fit_transform(DIGITS[:40])


def test_an_error_in_a_batch_names_the_parameters_that_were_passed():
    with pytest.raises(ValueError, match="dict_init has 4 atoms, but n_components is 5"):
        DictionaryLearner(n_components=5, dict_init=DIGITS[:4]).partial_fit(DIGITS[:40])
