"""What the coder has learned beforehand: the weights and chances that a tile starts with."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from blindpress.codec.entropy.rangecoder import CERTAIN
from blindpress.codec.models.builtin import builtin_model
from blindpress.codec.models.model import Model
from blindpress.codec.residual.digits import EXTRA_BITS, YOUTH
from blindpress.codec.residual.features import COARSE, WEIGHTS
from blindpress.codec.residual.lattice import PHASES, Ints, Shorts
from blindpress.codec.residual.prediction import CONTEXTS

WEIGHTS_SHAPE = 4, COARSE + 1, len(PHASES), WEIGHTS  # by role, digit and phase
CHANCES_SHAPE = 4, CONTEXTS, 2  # for all passes but the last; then for the last, by role, where 0 counts as 1


class Tables(NamedTuple):
    """No values of the right shapes can lead the coder astray."""

    weights: Shorts
    chances: Ints  # (4, CONTEXTS, 4), as `digits` keeps them

    @classmethod
    def of(cls, model: Model) -> Self:
        stored = model.array("residual.chances", np.uint16, *CHANCES_SHAPE).astype(np.int32)
        first = stored[..., 0].clip(1, CERTAIN - 2)
        second = stored[..., 1].clip(first + 1, CERTAIN - 1)
        chances = np.stack(np.broadcast_arrays(0, first, second, CERTAIN), -1).astype(np.int32) << EXTRA_BITS
        chances[..., 0] = YOUTH
        return cls(np.array(model.array("residual.weights", np.int16, *WEIGHTS_SHAPE)), chances)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """For a model."""
        chances = (self.chances[..., 1:3] >> EXTRA_BITS).astype(np.uint16)
        return {"residual.weights": self.weights, "residual.chances": chances}


def builtin_tables() -> Tables:
    return builtin_model(2).derived(Tables.of)
