"""The estimators. Data is checked by scikit-learn's rules.

Parameters have their names in `blindpress.sparse`, and scikit-learn's. Where both are set, scikit-learn's counts.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from blindpress import sparse
from blindpress.errors import Error
from blindpress.sparse.arrays import Array, as_rows, whole_number
from blindpress.sparse.dictionary import MAX_ATOMS
from blindpress.sparse.learning import OnlineState, coder_for
from blindpress.sparse.quantizer import USUAL_ITERATIONS, refined

_FLOATS = [np.float64, np.float32]
# scikit-learn's name for a parameter, and a pattern for what the errors of `blindpress.sparse` call it
_SPARSE_NAMES = {
    "n_components": "n_atoms",
    "transform_n_nonzero_coefs": "max_atoms",
    "max_iter": "iterations",
    "dict_init": "initial",
    "n_clusters": "each of sizes|sizes(?! must list|=)",
}


class _Transformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    def _signals(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, dtype=_FLOATS, reset=False)

    @contextmanager
    def _callers_names(self) -> Iterator[None]:
        """An error from within names the parameters as they were passed."""
        names = {rf"\b({own})\b": name for name, own in _SPARSE_NAMES.items() if getattr(self, name, None) is not None}
        names["^(signals|codes)"] = "X"
        try:
            yield
        except Error as error:
            for pattern, name in names.items():
                error.args = (re.sub(pattern, name, str(error)),)
                error.hint = error.hint and re.sub(pattern, name, error.hint)
            raise


class _Coder(_Transformer):
    """OMP over `components_`."""

    max_atoms: int | None
    transform_n_nonzero_coefs: int | None
    max_error: float | None
    rule: str
    sparse_output: bool
    threads: int | None
    dictionary_: sparse.Dictionary

    @property
    def components_(self) -> Array:
        """The atoms (n_atoms, n_features)."""
        return self.dictionary_.atoms

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def transform(self, X: ArrayLike) -> Any:
        """Codes (n_samples, n_atoms): dense, or a `csr_array` with `sparse_output`."""
        signals, limit = self._signals(X), self._max_atoms(len(self.components_))
        with self._callers_names():
            codes = sparse.omp(signals, self.dictionary_, limit, self.max_error, self.rule, threads=self.threads)
        return codes if self.sparse_output else codes.toarray()

    def inverse_transform(self, X: Any) -> Array:
        """Signals from their codes."""
        check_is_fitted(self)
        return check_array(X, accept_sparse=True, dtype=_FLOATS) @ self.components_

    def _max_atoms(self, n_atoms: int) -> int | None:
        """With no limit given, a tenth of the features, as in scikit-learn."""
        limit = _first_set(self.transform_n_nonzero_coefs, self.max_atoms)
        if limit is None and self.max_error is None:
            return min(n_atoms, max(1, self.n_features_in_ // 10))
        return limit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SparseCoder(_Coder):
    """OMP over a fixed `dictionary` (n_atoms, n_features); by default a twice overcomplete DCT."""

    def __init__(
        self,
        dictionary: ArrayLike | None = None,
        *,
        max_atoms: int | None = None,
        transform_n_nonzero_coefs: int | None = None,
        max_error: float | None = None,
        rule: str = "classic",
        sparse_output: bool = False,
        threads: int | None = None,
    ) -> None:
        self.dictionary, self.max_atoms, self.max_error = dictionary, max_atoms, max_error
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.rule, self.sparse_output, self.threads = rule, sparse_output, threads

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        length = validate_data(self, X, ensure_min_features=2 if self.dictionary is None else 1).shape[1]
        atoms = sparse.overcomplete_dct(length, 2 * length) if self.dictionary is None else self.dictionary
        self.dictionary_ = sparse.Dictionary(as_rows(atoms, "dictionary", length))
        return self


class DictionaryLearner(_Coder):
    """Learns `n_components` atoms, by default one for each feature, and codes by OMP.

    With `warm_start`, `fit` goes on from the atoms that it has.
    """

    def __init__(
        self,
        n_atoms: int | None = None,
        *,
        n_components: int | None = None,
        max_atoms: int | None = None,
        transform_n_nonzero_coefs: int | None = None,
        max_error: float | None = None,
        method: str = "online",
        rule: str = "ols",
        iterations: int | None = None,
        max_iter: int | None = None,
        dict_init: ArrayLike | None = None,
        warm_start: bool = False,
        callback: Callable[[sparse.Progress], object] | None = None,
        sparse_output: bool = False,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.n_atoms, self.max_atoms, self.max_error = n_atoms, max_atoms, max_error
        self.n_components = n_components
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.max_iter = max_iter
        self.dict_init = dict_init
        self.method, self.rule, self.iterations = method, rule, iterations
        self.warm_start, self.callback, self.random_state = warm_start, callback, random_state
        self.sparse_output, self.threads = sparse_output, threads

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        signals = validate_data(self, X, dtype=_FLOATS)

        def after_pass(progress: sparse.Progress) -> object:
            self.n_iter_ = progress.iteration
            return self.callback and self.callback(progress)

        with self._callers_names():
            n_atoms = self._n_atoms()
            atoms = sparse.learn_dictionary(
                signals,
                n_atoms,
                self._max_atoms(n_atoms),
                self.method,
                _seed(self.random_state),
                max_error=self.max_error,
                rule=self.rule,
                iterations=_first_set(self.max_iter, self.iterations),
                initial=self._initial(keep=self.warm_start),
                callback=after_pass,
                threads=self.threads,
            )
        self.dictionary_ = sparse.Dictionary(atoms)
        self.online_state_: OnlineState | None = None
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn online from one more batch, whatever the `method`."""
        signals = validate_data(self, X, dtype=_FLOATS, reset=not hasattr(self, "dictionary_"))
        state = getattr(self, "online_state_", None)
        with self._callers_names():
            if state is None:
                seed = _seed(self.random_state)
                state = OnlineState.starting(signals, self._n_atoms(), self._initial(keep=True), seed)
            limit = self._max_atoms(len(state.dictionary))
            state.learn(signals, coder_for(limit, self.max_error, self.rule, self.threads))
        self.online_state_ = state
        self.dictionary_ = sparse.Dictionary(state.dictionary)
        return self

    def _n_atoms(self) -> int:
        usual = self.n_features_in_ if self.dict_init is None else len(as_rows(self.dict_init, "dict_init"))
        return whole_number(_first_set(self.n_components, self.n_atoms, usual), "n_atoms", 1, MAX_ATOMS)

    def _initial(self, *, keep: bool) -> ArrayLike | None:
        return self.components_ if keep and hasattr(self, "dictionary_") else self.dict_init


class ResidualQuantizer(_Transformer):
    """Turns each sample into one codeword index for each of `sizes`.

    By default there are five layers of `n_clusters` codewords: 256, or one for each sample if there are fewer.
    """

    def __init__(
        self,
        sizes: Sequence[int] | None = None,
        *,
        n_clusters: int | None = None,
        max_iter: int = USUAL_ITERATIONS,
        beam: int = 1,
        random_state: Any = None,
        threads: int | None = None,
    ) -> None:
        self.sizes, self.beam, self.random_state, self.threads = sizes, beam, random_state, threads
        self.n_clusters = n_clusters
        self.max_iter = max_iter

    @property
    def _n_features_out(self) -> int:
        return len(self.quantizer_.sizes)

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        signals = validate_data(self, X, dtype=_FLOATS)
        sizes = [min(256, len(signals))] * 5 if self.sizes is None else self.sizes
        if self.n_clusters is not None:
            sizes = [self.n_clusters] * np.size(sizes)
        seed = _seed(self.random_state)
        with self._callers_names():
            self.quantizer_ = sparse.train_quantizer(
                signals, sizes, seed, iterations=self.max_iter, threads=self.threads
            )
        self.n_iter_ = self.max_iter
        self.weights_ = [np.full(size, len(signals) / size) for size in self.quantizer_.sizes]
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from one more batch. The first must have at least a sample for each codeword of a layer."""
        if not hasattr(self, "quantizer_"):
            return self.fit(X)
        with self._callers_names():
            self.quantizer_ = refined(self.quantizer_, self.weights_, self._signals(X), self.threads)
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Indices (n_samples, n_layers)."""
        signals = self._signals(X)
        with self._callers_names():
            return self.quantizer_.encode(signals, self.beam, threads=self.threads)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Signals from their indices, or from the first columns of them."""
        check_is_fitted(self)
        with self._callers_names():
            return self.quantizer_.decode(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags


def _first_set(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def _seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))
