"""Ferdowsi et al., section 3.1: each square patch x becomes A x Aᵀ."""

import numpy as np

from blindpress.codec.patchwise.coder import Array
from blindpress.owner.schemes.scrambled import Scrambled, Variant
from blindpress.sparse.keyed import keyed_transform


def _turn(secret: bytes, side: int) -> Array:
    a = keyed_transform(secret, side).matrix
    return np.kron(a, a)


SCHEME = Scrambled("projection", "codewords", {"gram-schmidt": Variant(_turn)})
