"""The scrambled schemes on arrays: as their papers publish them, and with one's own atoms or codewords."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from blindpress.codec.models.model import Model
from blindpress.codec.patchwise import learner_named
from blindpress.codec.patchwise.coder import Array, checked_side
from blindpress.codec.patchwise.patches import Tiling
from blindpress.crypto.keys import Key
from blindpress.crypto.sealing import seal_of
from blindpress.errors import UsageError
from blindpress.format.container import split
from blindpress.format.header import SCRAMBLED
from blindpress.format.shape import Shape
from blindpress.format.wire import Buffer, view_of
from blindpress.owner.schemes import scheme_named
from blindpress.owner.schemes.scrambled import Scrambled, unseal
from blindpress.provider.arrays import scrambled_vectors
from blindpress.sparse.arrays import as_numbers, as_rows, one_of

_ALL = slice(None)


def scrambled_scheme(name: str) -> Scrambled:
    scheme = scheme_named(one_of(name, "scheme", SCRAMBLED))
    assert isinstance(scheme, Scrambled)
    return scheme


def scramble(image: ArrayLike, scheme: str, secret: bytes, *, patch: int = 8, variant: str | None = None) -> Array:
    """An image (height, width[, channels]) as the paper scrambles it: a float64 row for each patch and channel.

    The patches keep their means, only `unitary` permutes them, and one `secret` serves for every image. So this gives
    away more than a file does.
    """
    found, pixels = scrambled_scheme(scheme), _real(as_numbers(image, "image"), "image")
    tiling, transform = _tiling(pixels.shape, patch), found.variant(variant)
    mixing, picture = transform.mixing(tiling, secret), tiling.pad(pixels.reshape(tiling.shape.dimensions))
    patches = mixing.within(tiling.cut(mixing.across(picture), _ALL), _ALL)[_order(found, tiling, secret)]
    return patches.reshape(-1, patch * patch) @ transform.turn(secret, patch).T


def unscramble(
    signals: ArrayLike, shape: tuple[int, ...], scheme: str, secret: bytes, *, variant: str | None = None
) -> Array:
    """The image of this `shape`, as float64, from the rows that `scramble` gave or from approximations of them."""
    found, rows = scrambled_scheme(scheme), _real(as_rows(signals, "signals"), "signals")
    tiling, transform = _tiling(shape, _side(rows, "signals")), found.variant(variant)
    if rows.size != np.prod(tiling.grid):
        raise UsageError(
            f"{len(rows)} signals don't make an image of shape {shape}", "give the shape that was scrambled"
        )
    mixing, patches = transform.mixing(tiling, secret), np.empty((tiling.grid[0], *tiling.grid[2:]))
    patches[_order(found, tiling, secret)] = (rows @ transform.turn(secret, tiling.side)).reshape(patches.shape)
    picture = tiling.paste(lambda band: mixing.within(patches[band], band), np.float64)
    return tiling.crop(mixing.across(picture)).reshape(shape)


def model_from(scheme: str, *tables: ArrayLike, variant: str | None = None) -> Model:
    """A model with a new secret, of one's own dictionary (`unitary`) or codebooks (the others), one for each layer.

    Each row is a square patch, in the levels of an 8-bit image. Files take the mean out of every patch, so it is taken
    out of these too.
    """
    found = scrambled_scheme(scheme)
    if not tables:
        raise UsageError("there is nothing to make a model of", "give a dictionary, or a codebook for each layer")
    side = _side(as_rows(tables[0], "tables"), "tables")
    checked = [_real(as_rows(table, "tables", side * side), "tables") for table in tables]
    return found.with_secret(learner_named(found.stage).adopt(checked), variant)


def plain_vectors(model: Model) -> Array:
    """The rows of `scrambled_vectors`, as they were before Q turned them."""
    return scrambled_vectors(model) @ scrambled_scheme(model.scheme).keyed(model)[0]


def patch_order(blob: Buffer, key: Key, model: Model) -> Array:
    """For each patch of a scrambled file and each frame, its number: along the rows, frame after frame."""
    index, layers = split(view_of(blob))
    tiling = Tiling.of(index.header.shape, len(scrambled_scheme(index.header.scheme).keyed(model)[0]))
    return tiling.order(unseal(index, layers[0], seal_of(index.header, key)).seed.key(b"order"))


def _order(scheme: Scrambled, tiling: Tiling, secret: bytes) -> Array | slice:
    return tiling.order(secret).ravel() if scheme.published_shuffled else _ALL


def _real(values: Array, name: str) -> Array:
    if values.dtype.kind == "c" or not values.size or not np.isfinite(values).all():
        raise UsageError(f"{name} must hold real, finite numbers", f"change {name}")
    return values.astype(np.float64)


def _side(rows: Array, name: str) -> int:
    side = round(rows.shape[1] ** 0.5)
    if side * side != rows.shape[1]:
        raise UsageError(f"{name} has rows of length {rows.shape[1]}", "each row must be a square patch")
    return checked_side(side)


def _tiling(shape: Sequence[int], side: int) -> Tiling:
    if len(shape) not in (2, 3) or min(shape) < 1:
        raise UsageError(f"{tuple(shape)} is not an image's shape", "give (height, width) or (height, width, channels)")
    return Tiling(Shape(1, shape[0], shape[1], (*shape, 1)[2]), checked_side(side))
