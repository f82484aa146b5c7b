"""The residual coder by itself, with pictures, bases and streams that no photograph gives."""

from random import Random

import numpy as np

from blindpress.codec import residual
from fuzz import Parts, forging, must_work
from fuzz.mutating import choices_for
from tests.pictures import photograph

_TYPES = (np.uint8, np.int8, np.uint16, np.int16)
_SIDES = (1, 2, 3, 5, 8, 17)


def case(rng: Random) -> Parts:
    return {"choices": rng.randbytes(16)}


def check(parts: Parts) -> None:
    rng, tables = choices_for(parts), residual.builtin_tables()
    shape = rng.choice(_SIDES), rng.choice([*_SIDES, 127, 128, 129, 131]), rng.choice([1, 1, 2, 3, 3, 4, 7, 16])
    dtype = rng.choice(_TYPES)
    pixels, base = _picture(shape, dtype, rng), _picture(shape, dtype, rng)
    with must_work():
        coded = residual.encode(pixels, base, tables)
        assert np.array_equal(residual.decode(coded.stream, base, tables, whole=True), pixels)
        end, bound = rng.choice([*zip(coded.ends[:, -1], residual.bounds_of(8 * pixels.itemsize), strict=True)])
        cut = rng.choice([end, rng.randint(end, len(coded.stream))])
        errors = residual.decode(coded.stream[:cut], base, tables) - pixels.astype(np.int64)
        assert np.abs(errors).max() <= bound and np.square(errors).sum() == coded.errors_at(cut)
    changed = forging.changed_stream(coded.stream, rng)
    residual.decode(changed, rng.choice([base, pixels]), tables, whole=rng.random() < 0.2)


def _picture(shape: tuple[int, int, int], dtype: type, rng: Random) -> np.ndarray:
    limits, numbers = np.iinfo(dtype), np.random.default_rng(rng.getrandbits(32))
    match rng.randrange(5):
        case 0:
            values = numbers.integers(limits.min, limits.max + 1, shape)
        case 1:
            values = numbers.choice([limits.min, limits.max], shape)
        case 2:
            values = np.full(shape, rng.choice([limits.min, 0, limits.max]))
        case _:
            smooth = photograph(*shape[:2], grey=True)[..., None].astype(int) * rng.choice([1, 1, 257]) + limits.min
            values = smooth + numbers.integers(0, rng.choice([1, 3, 30]), shape)
    return values.clip(limits.min, limits.max).astype(dtype)
