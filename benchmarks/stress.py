"""How true `quality` is on pictures that are hard to judge: `python -m benchmarks.stress`."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import blindpress
from benchmarks import DATA
from benchmarks.tables import publish
from tests.hard_pictures import KINDS, as_jpeg
from training.ssimulacra import Judge

ASKED = (50, 60, 70, 80, 90)
MOST_UNDER = 10  # the target: no score is further below the quality that was asked for
_SEED = 2100  # The correction for the post filter was fitted to other seeds, and to other photographs.
_ROUNDS = 3


def excesses(pixels: np.ndarray, blob: bytes, key: blindpress.Key) -> Iterator[float]:
    """Each true score, less the quality that was asked for. A file that stays whole tells nothing."""
    judge = Judge(pixels)
    for asked in ASKED:
        small = blindpress.compress(blob, quality=asked)
        if blindpress.info(small)["quality"] is not None:
            yield judge(blindpress.decrypt(small, key)) - asked


def main(work: Path) -> None:
    key = blindpress.Key.generate()
    random = np.random.default_rng(_SEED)
    photographs = sorted((DATA / "kodak").glob("*.png"))
    rows = []
    for kind in KINDS:
        of_arrays: list[float] = []
        of_jpegs: list[float] = []
        for _ in range(_ROUNDS):
            pixels = kind(np.asarray(Image.open(random.choice(photographs))), random)
            of_arrays += excesses(pixels, blindpress.encrypt(pixels, key), key)
            pixels, file = as_jpeg(pixels, random)
            (work / "a.jpg").write_bytes(file)
            of_jpegs += excesses(pixels, blindpress.encrypt(work / "a.jpg", key), key)
        figures = [f"{summary(found):+.1f}" for found in (of_arrays, of_jpegs) for summary in (np.mean, min)]
        rows.append([kind.__name__.replace("_", " ").capitalize(), *figures])
        if min(of_arrays + of_jpegs) < -MOST_UNDER:
            print(f"{kind.__name__} misses the target")
    publish("stress", ["Pictures", "Arrays: mean", "Lowest", "JPEGs: mean", "Lowest"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
