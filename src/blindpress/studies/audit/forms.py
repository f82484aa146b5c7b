"""Each scheme in each of its forms, applied to a picture: what the provider holds, and the truth to score against."""

import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from blindpress.codec.models.model import Model
from blindpress.codec.patchwise import patches
from blindpress.codec.patchwise.transform import Transform
from blindpress.codec.samples import shape_of
from blindpress.crypto.keys import Key
from blindpress.format.container import split
from blindpress.format.header import SEALED
from blindpress.owner.encrypt import encrypt
from blindpress.owner.schemes import research
from blindpress.provider.arrays import embedded_model, read_signals, scrambled_vectors
from blindpress.sparse.arrays import Array
from blindpress.studies.grey import SIDE, grey_of, rows_of

PUBLISHED, FILES = "as published", "in files"
LENGTH = SIDE * SIDE
_VECTORS = 256


@dataclass(frozen=True)
class Held:
    """One picture under one form. Patches are arrays (patches, channels, LENGTH)."""

    signals: Array  # what the provider has
    vectors: Array  # the atoms or codewords that the provider has
    plain: Array  # the patches that went in, in reading order: whoever has the picture can compute them
    places: Array  # for each signal, the number of its patch: secret, and used only to score


@dataclass(frozen=True)
class Form:
    """A scheme under one key and one model."""

    scheme: str
    variant: str | None  # None if the scheme has only one
    used: str  # PUBLISHED or FILES
    hides_order: bool
    plain_vectors: Array
    apply: Callable[[Array], Held]


def forms_of(scheme: str, photograph: Array, threads: int | None) -> Iterator[Form]:
    """Under throwaway secrets. No leak depends on how good a model is, so its vectors are patches of `photograph`."""
    key = Key.generate()
    if scheme == SEALED:
        yield Form(scheme, None, FILES, True, np.eye(LENGTH), partial(_sealed, key, threads))
        return
    found, rows = research.scrambled_scheme(scheme), rows_of(grey_of(photograph))
    for name, variant in found.variants.items():
        model = research.model_from(scheme, rows[:: max(len(rows) // _VECTORS, 1)], variant=name)
        plain, secret = research.plain_vectors(model), secrets.token_bytes(32)
        label = name if len(found.variants) > 1 else None
        published = partial(_published, scheme, name, secret, plain @ variant.turn(secret, SIDE).T)
        yield Form(scheme, label, PUBLISHED, found.published_shuffled, plain, published)
        yield Form(scheme, label, FILES, True, plain, partial(_in_file, key, model, threads))


def _published(scheme: str, variant: str, secret: bytes, vectors: Array, picture: Array) -> Held:
    """The papers work in grey. Colour goes with it as two more channels: blue and red, less that grey."""
    grey = grey_of(picture)
    planes = np.dstack([grey, picture[..., ::2] - grey[..., None]]) if picture.ndim == 3 else grey
    plain = rows_of(grey)[:, None]
    signals = research.scramble(planes, scheme, secret, variant=variant).reshape(len(plain), -1, LENGTH)
    places = np.arange(len(plain))
    if research.scrambled_scheme(scheme).published_shuffled:
        places = _tiling(grey).order(secret)[:, 0]
    return Held(signals, vectors, plain, places)


def _in_file(key: Key, model: Model, threads: int | None, picture: Array) -> Held:
    file = encrypt(picture, key, model, threads=threads)
    unkeyed = Transform(_tiling(picture), lambda _: b"any order")
    plain = unkeyed.stored(unkeyed.split(np.atleast_3d(picture)[None]).signals)(slice(None))
    signals, vectors = read_signals(file).reshape(plain.shape), scrambled_vectors(embedded_model(file))
    return Held(signals, vectors, plain, research.patch_order(file, key, model)[:, 0])


def _sealed(key: Key, threads: int | None, picture: Array) -> Held:
    """The layers' bytes stand for patches. Random ones fill the last channel, since repeats would look like a leak."""
    plain = rows_of(grey_of(picture))[:, None]
    layers = b"".join(split(encrypt(picture, key, threads=threads))[1])
    filled = np.frombuffer(layers + secrets.token_bytes(-len(layers) % plain.size), np.uint8)
    signals = filled.reshape(-1, len(plain), LENGTH).swapaxes(0, 1).astype(np.float64)
    return Held(signals, np.eye(LENGTH), plain, np.arange(len(plain)))


def _tiling(picture: Array) -> patches.Tiling:
    return patches.Tiling(shape_of(np.atleast_3d(picture)[None]), SIDE)
