"""The owner's decoding of a scrambled file, whether a provider coded it or not."""

from dataclasses import replace
from random import Random

from blindpress.codec.patchwise import patches
from blindpress.crypto.sealing import seal_of
from blindpress.format.container import join, split
from blindpress.format.marks import Grade
from blindpress.owner.schemes.scrambled import unseal
from blindpress.provider import ciphertext
from blindpress.provider.ciphertext import CRC_BYTES, MAC_BYTES
from fuzz import Parts, forging
from fuzz.mutating import mutated

SEEDS = [seed for seed in forging.SEEDS if forging.header_of(seed).scrambled]
SEEDS += [seed for seed in SEEDS if seed.picture] * 2  # Anyone can forge a coded file, with no key.


def case(rng: Random) -> Parts:
    seed = rng.choice(SEEDS)
    index, layers = split(seed.blob)
    secret, colours, preamble = unseal(index, layers[0], seal_of(index.header, forging.KEY))
    header, parts = forging.with_model(seed, index.header, rng, 0.3)
    stream = b"".join(ciphertext.split_layers(index, layers))
    if rng.random() < 0.2:
        header = replace(header, shape=forging.changed_shape(header.shape, rng))
        colours, preamble = rng.randbytes(patches.colour_bytes(header.shape.channels)), replace(preamble, metadata=b"")
    if header == index.header or rng.random() < 0.5:
        stream = forging.changed_stream(stream, rng)
    if index.whole:
        grades, contents = index.grades, [stream[:-MAC_BYTES] + secret.mac(stream[:-MAC_BYTES])]
    else:
        grades, contents = forging.layered(header.shape, stream, rng.choice([1, 127, 127]), False, CRC_BYTES)
    own = secret + colours + preamble.to_bytes()
    sealed = seal_of(header, forging.KEY).seal(mutated(own, rng) if rng.random() < 0.05 else own, 0, Grade(0))
    layers = ciphertext.join_layers(sealed, contents, [grade.mark for grade in grades])
    return {"file": join(header, grades, layers), **parts}


check = forging.decrypt_and_encrypt
