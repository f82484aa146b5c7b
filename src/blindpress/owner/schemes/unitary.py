"""Nakachi and Kiya, section 5.2: each patch y becomes Q y, and the dictionary D becomes Q D."""

from blindpress.codec.patchwise.coder import Array
from blindpress.owner.schemes.scrambled import Scrambled, Variant
from blindpress.sparse.keyed import keyed_transform


def _turn(secret: bytes, side: int) -> Array:
    return keyed_transform(secret, side * side).matrix


SCHEME = Scrambled("unitary", "atoms", {"gram-schmidt": Variant(_turn)}, published_shuffled=True)
