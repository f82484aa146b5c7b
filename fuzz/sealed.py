"""The sealed stream: `planes`, `exact`, `examples`, `atoms` and `codewords`, and their models."""

from dataclasses import replace
from random import Random

import numpy as np

import blindpress
from blindpress.codec.model import Model
from blindpress.format.wire import Reader
from blindpress.owner.preamble import Ending, Preamble
from fuzz import Parts, forging
from fuzz.mutating import choices_for
from tests.pictures import photograph
from tests.vector_sets import Vector

PICTURE = photograph(24, 32)


def seeds_with(*endings: Ending) -> list[Vector]:
    coded = [seed for seed in forging.SEEDS if (h := forging.header_of(seed)).shape.pixels and not h.scrambled]
    return [seed for seed in coded if Preamble.read(Reader(forging.opened(seed.blob)[1][0])).ending in endings]


SEEDS = seeds_with(Ending.SAMPLES)


def forged(seed: Vector, rng: Random) -> Parts:
    """With a changed stream, shape or model, or several of these."""
    index, contents = forging.opened(seed.blob)
    preamble = Preamble.read(reader := Reader(b"".join(contents)))
    header, parts = forging.with_model(seed, index.header, rng, 0.5)
    stream = bytes(reader.rest())
    if rng.random() < 0.25:
        header = replace(header, shape=forging.changed_shape(header.shape, rng))
        preamble = replace(preamble, metadata=b"")
    if header == index.header or rng.random() < 0.5:
        stream = forging.changed_stream(stream, rng)
    whole = index.whole != (rng.random() < 0.1)
    return {"file": forging.sealed(header, preamble.to_bytes(), stream, rng.choice([1, 3, 127, 127]), whole), **parts}


def case(rng: Random) -> Parts:
    return forged(rng.choice(SEEDS), rng)


def check(parts: Parts) -> None:
    """Encrypting with a changed model may be refused, but must never lose a sample."""
    if "model" in parts and choices_for(parts).randrange(10) == 3:
        model = Model.from_bytes(parts["model"])
        blob = blindpress.encrypt(PICTURE, forging.KEY, model, threads=1)
        try:
            same = np.array_equal(blindpress.decrypt(blob, forging.KEY, model, threads=1), PICTURE)
        except blindpress.Error as error:
            raise AssertionError("what was encrypted can't be decrypted") from error
        assert same
    forging.decrypt(parts)
