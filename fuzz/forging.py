"""Makes changed files that pass every check of a seal or a CRC, so that the change reaches a decoder."""

from dataclasses import replace
from functools import cache
from itertools import pairwise
from random import Random
from typing import Any

import numpy as np

import blindpress
from blindpress.codec.models.model import Model
from blindpress.crypto.sealing import seal_of, sealed_length
from blindpress.format import ladder
from blindpress.format.container import ATTACHMENTS_LAYER, Index, join, split
from blindpress.format.floors import NO_FLOOR
from blindpress.format.header import DEPTHS, Header
from blindpress.format.marks import WHOLE_GRADE, Grade
from blindpress.format.shape import Shape
from fuzz import Parts, must_work
from fuzz.mutating import choices_for, mutated
from tests.pictures import psnr
from tests.vector_sets import SETS, Vector, vectors_in

KEY = blindpress.Key.load(SETS[-1] / "owner.key")
SEEDS = [each for each in vectors_in(SETS[-1]) if each.key == "owner.key" and not each.error and not each.options]
model_of = cache(lambda name: blindpress.load_model(SETS[-1] / name, KEY))
_SOUND_MODELS = {model_of(seed.model).id for seed in SEEDS if seed.model}


def header_of(seed: Vector) -> Header:
    return Index.parse(seed.blob).header


@cache
def opened(blob: bytes) -> tuple[Index, list[bytes]]:
    """The content of each layer of a `sealed` file."""
    index, layers = split(blob)
    seal = seal_of(index.header, KEY)
    return index, [seal.open(layer, index.seal_number(n), index.grades[n]) for n, layer in enumerate(layers)]


def sealed(header: Header, start: bytes, stream: bytes, count: int, whole: bool, filtered: bool = False) -> bytes:
    """A `sealed` file of at most `count` layers. The first has `start` besides its share of the `stream`."""
    grades, contents = layered(header.shape, stream, count, whole, ladder.TAG_BYTES)
    contents[0] = start + contents[0]
    header = replace(header, estimates=False, kept=None, floor=NO_FLOOR if header.shape.pixels else header.floor)
    return resealed(Index(header, tuple(grades), (), filtered and not whole), contents)


def resealed(index: Index, contents: list[bytes], attachments: bytes = b"") -> bytes:
    """With whatever this index says, but for its lengths."""
    announced = sealed_length(len(attachments)) if attachments else 0
    index = replace(index, header=replace(index.header, attachments=announced))
    seal = seal_of(index.header, KEY)
    layers = [seal.seal(content, index.seal_number(n), index.grades[n]) for n, content in enumerate(contents)]
    sealed = seal.seal(attachments, ATTACHMENTS_LAYER, WHOLE_GRADE) if attachments else b""
    return join(index.header, index.grades, layers, index.filtered, sealed)


def layered(shape: Shape, stream: bytes, count: int, whole: bool, overhead: int) -> tuple[list[Grade], list[bytes]]:
    cuts = [cut for cut in ladder.truncation_points(shape.pixels, overhead)[: count - 1] if cut < len(stream)]
    grades = [Grade(60)] * len(cuts) + [WHOLE_GRADE if whole else Grade(60)]
    return grades, [stream[start:end] for start, end in pairwise([0, *cuts, len(stream)])]


def changed_stream(stream: bytes, rng: Random) -> bytes:
    if rng.random() < 0.9:
        return mutated(stream, rng)
    rest = rng.choice([rng.randbytes(3000), bytes(3000), b"\xff" * 3000, rng.randbytes(2) * 1500])
    return stream[: rng.choice([0, 3, 9, 70, 150])] + rest


def changed_shape(shape: Shape, rng: Random) -> Shape:
    """Mostly small, since time grows with the size that is declared; now and then too large for the memory."""
    side = rng.choice([1, 2, 7, 8, 9, 31, 32, 33, rng.randint(1, 100), rng.randint(1, 100), 769, 1537])
    changes = [
        {"frames": rng.choice([1, 2, 3, 5])},
        {"channels": rng.choice([1, 2, 3, 4, 5, 16])},
        {"height": side},
        {"width": side},
        {"height": shape.width, "width": shape.height},
        dict(zip(("bits", "signed"), rng.choice(DEPTHS[1:]), strict=True)),
    ]
    if rng.random() < 0.001:
        return replace(shape, frames=1, height=22_000, width=22_000, channels=4)
    for change in rng.sample(changes, rng.choice([1, 1, 2, 3])):
        shape = replace(shape, **change)
    return shape if shape.pixels < 100_000 else replace(shape, height=9)


def changed_model(model: Model, rng: Random) -> Model:
    arrays, stages, settings = dict(model.arrays), list(model.stages), dict(model.settings)
    for name in rng.choices([name for name in arrays if not name.startswith("jpeg.")], k=rng.choice([1, 1, 2, 4])):
        arrays[name] = changed_array(arrays[name], rng)
    if rng.random() < 0.1:
        stages.insert(rng.randrange(len(stages)), rng.choice([stages.pop(0), "planes", "atoms", "examples", ""]))
    if settings and rng.random() < 0.1:
        settings[rng.choice([*settings])] = rng.choice([None, 1, [], {}, "each", "shared", "image"])
    return Model(model.scheme, tuple(stages), arrays, settings)


def changed_array(array: np.ndarray, rng: Random) -> np.ndarray:
    if array.dtype.kind == "f":
        extremes = [0, -1, 1e-30, 3e38, -3e38, np.inf, -np.inf, np.nan]
    else:
        extremes = [0, 1, 2, np.iinfo(array.dtype).min, np.iinfo(array.dtype).max, np.int8(-1).astype(array.dtype)]
    out = array.copy()
    match rng.randrange(8) if array.size else None:
        case 0:
            out.fill(rng.choice(extremes))
        case 1 | 2:
            out.flat[[rng.randrange(out.size) for _ in range(rng.choice([1, 1, 30]))]] = rng.choice(extremes)
        case 3:
            out[rng.randrange(len(out))] = rng.choice(extremes)
        case 4:
            noise = np.random.default_rng(rng.getrandbits(32)).bytes(array.nbytes)
            out = np.frombuffer(noise, array.dtype).reshape(array.shape)
        case 5 | 6:
            data = mutated(array.tobytes(), rng).ljust(array.nbytes, b"\0")
            out = np.frombuffer(data, array.dtype, array.size).reshape(array.shape)
        case 7:
            shape, axis = list(array.shape), rng.randrange(array.ndim)
            shape[axis] = rng.choice([0, 1, 4, 9, shape[axis] - 1, shape[axis] + 1, 2 * shape[axis]])
            out = np.resize(array, shape)
    return out


def with_model(seed: Vector, header: Header, rng: Random, chance: float) -> tuple[Header, Parts]:
    """The seed's model, perhaps changed, and a header that names it."""
    if not seed.model:
        return header, {}
    model = changed_model(model_of(seed.model), rng) if rng.random() < chance else model_of(seed.model)
    return replace(header, model_id=model.id), {"model": model.to_bytes()}


def decrypt(parts: Parts) -> np.ndarray | bytes:
    """In one of the ways that a user might."""
    rng, model = choices_for(parts), _model_in(parts)
    if rng.random() < 0.1:
        return blindpress.decrypt_file(parts["file"], KEY, model, threads=1)
    options = rng.choice([{"salvage": True}, {"max_bytes": 400}, *[{}] * 8]) if rng.random() < 0.6 else part(parts, rng)
    return blindpress.decrypt(parts["file"], KEY, model, threads=rng.choice([1] * 9 + [2]), **options)


def part(parts: Parts, rng: Random) -> dict[str, Any]:
    """Some of a size, a region and a frame."""
    shape = Index.parse(parts["file"]).header.shape
    starts = [rng.randrange(side or 1) for side in (shape.height, shape.width)]
    choices = {
        "fit": max(max(shape.height, shape.width) // rng.choice([1, 2, 3, 4, 8, 10, 99]), 1),
        "region": tuple(slice(start, start + rng.choice([1, 9, 900])) for start in starts),
        "frames": rng.choice([0, -1, [-1, 0]]),
    }
    return {name: choices[name] for name in rng.sample([*choices], rng.choice([1, 1, 2, 3]))}


def decrypt_and_encrypt(parts: Parts) -> None:
    """What a changed file decodes to is like no photograph, so now and then it is given to the encoder.

    A changed model may be refused, but must never lose a sample. With a sound one, the marks must hold too.
    """
    picture, model, rng = decrypt(parts), _model_in(parts), choices_for(parts)
    if rng.random() < 0.8 or not isinstance(picture, np.ndarray) or picture.size > 20_000:
        return
    blob = blindpress.encrypt(picture, KEY, model, tune=rng.choice(["psnr", "visual"]), threads=1)
    with must_work():
        assert np.array_equal(blindpress.decrypt(blob, KEY, model, threads=1), picture)
        if picture.dtype != bool and (model is None or model.id in _SOUND_MODELS):
            small = blindpress.compress(blob, psnr=rng.uniform(5, 45), threads=1)
            peak = max(int(picture.max()) - int(picture.min()), 255)
            reached = psnr(picture, blindpress.decrypt(small, KEY, model, threads=1), peak)
            assert reached >= (blindpress.info(small)["psnr"] or 0)
            bounded = blindpress.compress(blob, max_error=(bound := rng.choice([1, 4, 13, 400])))
            assert np.abs(blindpress.decrypt(bounded, KEY, model, threads=1) - picture.astype(int)).max() <= bound


def _model_in(parts: Parts) -> Model | None:
    return Model.from_bytes(parts["model"]) if "model" in parts else None
