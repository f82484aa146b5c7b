"""Sparse coding, dictionary learning, residual vector quantisation and keyed transforms.

Rows are signals and rows are atoms. Names load at their first use, so that scrambling alone never imports Numba.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from blindpress.sparse.dct import overcomplete_dct
    from blindpress.sparse.dictionary import Dictionary
    from blindpress.sparse.keyed import KeyedTransform, keyed_permutation, keyed_signs, keyed_transform
    from blindpress.sparse.learning import Progress, learn_dictionary
    from blindpress.sparse.path import Path, omp_path, path_coefficients
    from blindpress.sparse.prices import Prices
    from blindpress.sparse.pursuit import matching_pursuit, omp
    from blindpress.sparse.quantizer import Quantizer, train_quantizer

__all__ = [
    "Dictionary",
    "KeyedTransform",
    "Path",
    "Prices",
    "Progress",
    "Quantizer",
    "keyed_permutation",
    "keyed_signs",
    "keyed_transform",
    "learn_dictionary",
    "matching_pursuit",
    "omp",
    "omp_path",
    "overcomplete_dct",
    "path_coefficients",
    "train_quantizer",
]

_MODULES = {
    "overcomplete_dct": "dct",
    "Dictionary": "dictionary",
    "KeyedTransform": "keyed",
    "keyed_permutation": "keyed",
    "keyed_signs": "keyed",
    "keyed_transform": "keyed",
    "Progress": "learning",
    "learn_dictionary": "learning",
    "Path": "path",
    "omp_path": "path",
    "path_coefficients": "path",
    "Prices": "prices",
    "matching_pursuit": "pursuit",
    "omp": "pursuit",
    "Quantizer": "quantizer",
    "train_quantizer": "quantizer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
