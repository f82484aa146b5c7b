"""The sealed stream of samples, whole and in parts: every stage and its model, the post filter, and wrappers."""

import io
from dataclasses import replace
from random import Random

from blindpress.codec.stages import thumbnail
from blindpress.format.wire import Reader
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind, Preamble
from fuzz import Parts, forging
from tests.vector_sets import Vector


def seeds_with(*kinds: Kind, large: bool = False) -> list[Vector]:
    """Those that are `large` have a thumbnail, and are slow."""
    coded = [seed for seed in forging.SEEDS if (h := forging.header_of(seed)).shape.pixels and not h.scrambled]
    coded = [seed for seed in coded if thumbnail.has_one(forging.header_of(seed).shape) == large]
    return [seed for seed in coded if read_preamble(io.BytesIO(seed.blob), forging.KEY).kind in kinds]


SEEDS = seeds_with(Kind.SAMPLES, Kind.WRAPPER, Kind.REBUILT_WRAPPER)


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
    if rng.random() < 0.1:  # The stages that only version 1 has take any stream as well as one of their own.
        header = replace(header, version=1, model_id=header.model_id if seed.model else b"\1")
    whole, count = index.whole != (rng.random() < 0.2), rng.choice([1, 3, 127, 127])
    return {"file": forging.sealed(header, preamble.to_bytes(), stream, count, whole, rng.random() < 0.5), **parts}


def case(rng: Random) -> Parts:
    return forged(rng.choice(SEEDS), rng)


check = forging.decrypt_and_encrypt
