"""Pictures that are large enough for a thumbnail, of samples and of a JPEG, in previews and in parts."""

from dataclasses import replace
from random import Random

from blindpress.format.header import DEPTHS
from blindpress.format.wire import Reader
from blindpress.owner.preamble import Kind, Preamble
from fuzz import Parts, forging
from fuzz.sealed import seeds_with

SEEDS = seeds_with(Kind.SAMPLES, Kind.JPEG, large=True)


def case(rng: Random) -> Parts:
    index, (first, *later) = forging.opened(rng.choice(SEEDS).blob)
    header, preamble = index.header, Preamble.read(reader := Reader(first), index.header.version)
    thumbnail, rest = bytes(reader.rest()), b"".join(later[: rng.choice([0, 0, 1, 127, 127])])
    if rng.random() < 0.3:
        sides = rng.sample([rng.choice([255, 256, 257, 263, 264]), rng.choice([2559, 2560, 2561, 2569, 3073])], 2)
        changes = [{"frames": 2}, {"channels": rng.choice([1, 2, 4])}, {"height": sides[0], "width": sides[1]}]
        changes.append(dict(zip(("bits", "signed"), rng.choice(DEPTHS[1:]), strict=True)))
        header = replace(header, shape=replace(header.shape, **rng.choice(changes)))
        preamble = replace(preamble, metadata=b"")
    if rng.random() < 0.6:
        thumbnail = forging.changed_stream(thumbnail, rng)
    elif rest:
        rest = forging.changed_stream(rest, rng)
    whole, filtered = bool(rest) and rng.random() < 0.3, rng.random() < 0.3
    return {"file": forging.sealed(header, preamble.to_bytes() + thumbnail, rest, 127, whole, filtered)}


check = forging.decrypt
