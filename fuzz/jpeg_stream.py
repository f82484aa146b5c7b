"""A stored JPEG: its layouts and coefficients, and the reconstruction data that writes its bytes again."""

import contextlib
import zlib
from dataclasses import replace
from functools import cache
from random import Random

import blindpress
from blindpress import imagefiles
from blindpress.codec.jpeg.syntax import reconstruction, repack
from blindpress.format.wire import Reader, counted
from blindpress.owner.preamble import Kind, Preamble
from fuzz import Parts, forging
from fuzz.mutating import mutated
from fuzz.sealed import forged, seeds_with

SEEDS = seeds_with(Kind.JPEG)
WHOLE = [seed for seed in SEEDS if seed.bytes and not forging.header_of(seed).attachments]


def case(rng: Random) -> Parts:
    if rng.random() < 0.6:
        return forged(rng.choice(SEEDS), rng)
    blob = rng.choice(WHOLE).blob
    preamble, before, plain, after = _around_reconstruction(blob)
    changed = mutated(plain, rng, [at for at, byte in enumerate(plain) if byte == 0xFF])
    size = max(preamble.size + rng.choice([0, len(changed) - len(plain), rng.randint(-3, 3)]), 0)
    stream = before + counted(zlib.compress(changed, wbits=-15)) + after
    return {
        "file": forging.sealed(forging.opened(blob)[0].header, replace(preamble, size=size).to_bytes(), stream, 1, True)
    }


check = forging.decrypt


@cache
def _around_reconstruction(blob: bytes) -> tuple[Preamble, bytes, bytes, bytes]:
    """The reconstruction inflated, since a change to it as stored would seldom get past Deflate."""
    index, contents = forging.opened(blob)
    preamble = Preamble.read(reader := Reader(b"".join(contents)), index.header.version)
    source, known = blindpress.decrypt_file(blob, forging.KEY), imagefiles.plain_metadata(preamble.metadata)
    found, stored = repack.take_apart(source, index.header.shape.pixels, known)
    dictionary, stream = found[0].layout.to_bytes() + reconstruction.USUAL, bytes(reader.rest())
    plain = zlib.decompressobj(-15, dictionary).decompress(stored)
    for start in range(len(stream)):  # Another zlib may have deflated it to other bytes.
        with contextlib.suppress(blindpress.Error, zlib.error):
            if zlib.decompressobj(-15, dictionary).decompress((rest := Reader(stream[start:])).counted()) == plain:
                return preamble, stream[:start], plain, bytes(rest.rest())
    raise AssertionError("the stream doesn't hold the reconstruction")
