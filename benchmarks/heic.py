"""Phones' HEICs: their size, how good their layers are, and time beside libheif's: python -m benchmarks.heic

With the name of another folder of the data, such as camera/phones, it only prints that folder's table.
"""

import io
import sys
from functools import partial

import numpy as np
import pillow_heif

import blindpress
from benchmarks import DATA
from benchmarks.peers import best_time
from benchmarks.photographs import KEY, Photograph
from benchmarks.tables import publish

COLUMNS = {  # with the digits to show
    "Whole": 3,
    "`--floor whole`": 3,
    "Largest lossy size": 2,
    "Its score": 0,
    "Time to encrypt": 0,
    "Time to restore": 1,
}
# Of the mean: what must hold, and the goal.
TARGETS = {
    "Whole": (1.08, 1.0),
    "`--floor whole`": (0.96, 0.89),
    "Its score": (75, 83),
    "Time to encrypt": (25, 12),
    "Time to restore": (12, 5),
}
WORST = {"Whole": 1.13, "Its score": 70}


def by_libheif(data):
    return np.asarray(pillow_heif.open_heif(io.BytesIO(data)))


def measure(path):
    data = path.read_bytes()
    encrypt = partial(blindpress.encrypt, path, KEY, threads=1)
    blob = encrypt()
    guarded = encrypt(floor="whole")
    restore = partial(blindpress.decrypt_file, blob, KEY, threads=1)
    assert restore() == data == blindpress.decrypt_file(guarded, KEY, threads=1)
    lossy = blindpress.compress(blob, max_bytes=len(blob) - 1)
    score = Photograph(path).judge(blindpress.decrypt(lossy, KEY, threads=1))
    peer = best_time(partial(by_libheif, data))
    sizes = [len(each) / len(data) for each in (blob, guarded, lossy)]
    return [*sizes, float(score), best_time(encrypt, repeats=1) / peer, best_time(restore, repeats=1) / peer]


def shown(figures):
    return [f"{figure:.{digits}f}" for figure, digits in zip(figures, COLUMNS.values(), strict=True)]


def main(folder="camera/test"):
    pillow_heif.options.DECODE_THREADS = 1
    measured = {f"`{path.name}`": measure(path) for path in sorted((DATA / folder).glob("*.heic"))}
    measured["Mean"] = np.mean(list(measured.values()), 0)
    rows = [[name, *shown(figures)] for name, figures in measured.items()]
    if folder == "camera/test":
        publish("heic", ["File", *COLUMNS], rows)
    else:
        print(*(" | ".join(row) for row in [["File", *COLUMNS], *rows]), sep="\n")
    print(f"Targets for the mean: {TARGETS}. For the worst: {WORST}")


if __name__ == "__main__":
    main(*sys.argv[1:])
