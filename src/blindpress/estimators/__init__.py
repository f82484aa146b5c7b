"""scikit-learn transformers over `blindpress.sparse`."""

from blindpress.extras import require

require("sklearn", "sklearn")

from blindpress.estimators.transformers import DictionaryLearner, ResidualQuantizer, SparseCoder  # noqa: E402

__all__ = ["DictionaryLearner", "ResidualQuantizer", "SparseCoder"]
