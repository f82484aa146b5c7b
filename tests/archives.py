"""Most of these files have random layers: a provider can't tell them from sealed ones, and they cost nothing."""

import random
from itertools import pairwise

import blindpress
from blindpress import sparse
from blindpress.format import ladder
from blindpress.format.container import join
from blindpress.format.floors import WHOLE_FLOOR, Floor
from blindpress.format.header import Header
from blindpress.format.marks import WHOLE, WHOLE_GRADE, Grade
from blindpress.format.shape import Shape


def layer_sizes(pixels):
    return [end - start for start, end in pairwise((0, *ladder.truncation_points(pixels, overhead=0)))]


def container(seed=0, *, size=(64, 96), layers=12, lowest=20, floor=0, last=3000, version=1):
    """A whole file. Its first layer promises `lowest` dB, each further one 1 dB more, and its floor is in dB too."""
    draw, shape = random.Random(seed), Shape(1, *size, 3, 8)
    header = Header("sealed", shape, b"\1", Floor.parse(floor), (b"\1" + draw.randbytes(16),), version=version)
    lengths = [*layer_sizes(shape.pixels)[: layers - 1], last]
    marks = [*range(2 * lowest, 2 * (lowest + layers - 1), 2), WHOLE]
    return join(header, map(Grade, marks), [draw.randbytes(length) for length in lengths])


def stored_whole(length, seed=0, model_id=b""):
    """As a video is stored or, with an id, a model."""
    draw = random.Random(seed)
    return join(
        Header("sealed", Shape(), model_id, WHOLE_FLOOR, (b"\1" + draw.randbytes(16),)),
        [WHOLE_GRADE],
        [draw.randbytes(length)],
    )


def collection(count):
    """Images of unlike difficulty, by name."""
    return {f"{n % 3}/{n:04}.png.bp": container(n, lowest=15 + n % 9, layers=14 + n % 5) for n in range(count)}


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def contents(folder):
    """Every file below `folder`, hidden ones too."""
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def scrambled(count, **options):
    """Real files that a provider has yet to code, by name."""
    from pictures import photograph  # Benchmarks import this module without tests/ on their path.

    key, model = blindpress.Key.generate(), blindpress.model_from("unitary", sparse.overcomplete_dct((8, 8), 256))
    images = {f"{number}.bp": photograph(top=30 * number, left=50 * number) for number in range(count)}
    return {name: blindpress.encrypt(image, key, model=model, **options) for name, image in images.items()}
