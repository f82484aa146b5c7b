"""The sealed stream: `planes`, `exact`, `examples`, `atoms` and `codewords`, and their models."""

import io
from dataclasses import replace
from random import Random

from blindpress.format.wire import Reader
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind, Preamble
from fuzz import Parts, forging
from tests.vector_sets import Vector


def seeds_with(*kinds: Kind) -> list[Vector]:
    coded = [seed for seed in forging.SEEDS if (h := forging.header_of(seed)).shape.pixels and not h.scrambled]
    return [seed for seed in coded if read_preamble(io.BytesIO(seed.blob), forging.KEY).kind in kinds]


SEEDS = seeds_with(Kind.SAMPLES)


def forged(seed: Vector, rng: Random) -> Parts:
    """With a changed stream, shape or model, or several of these."""
    index, contents = forging.opened(seed.blob)
    preamble = Preamble.read(reader := Reader(b"".join(contents)), index.header.version)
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


check = forging.decrypt_and_encrypt
