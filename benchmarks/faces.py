"""A model trained on faces: its files beside JPEG 2000's, and what training and using it cost.

python -m benchmarks.faces [size | speed]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import blindpress
from benchmarks import DATA, peers
from benchmarks.tables import publish

TRAIN, TEST = (sorted((DATA / "yaleb" / part).glob("*.png")) for part in ("train", "test"))
QUALITIES = (32, 36, 40)
SIZES = (250, 400, 550, 700, 850, 1000, 1300, 1700, 2300)  # bytes; the first ones hold one layer more each
KEY = blindpress.Key.generate()


def main(part: str | None = None) -> None:
    if part != "speed":
        size()
    if part != "size":
        speed()


def size() -> None:
    strangers = sorted(set(map(person, TRAIN)))[::5]
    without = blindpress.train([path for path in TRAIN if person(path) not in strangers])
    cases = [
        ("Trained, on the same people", blindpress.train(TRAIN), TEST, "0.70, 0.85"),
        ("Trained, on people left out", without, [path for path in TEST if person(path) in strangers], "1.00, 1.00"),
        ("Built-in", None, TEST, ""),
    ]
    rows = []
    for name, model, paths, targets in cases:
        ours, whole = mean_curve(paths, model)
        theirs = jpeg2000_curve([peers.read(path) for path in paths])
        cells = [cell(ours, theirs, quality) for quality in QUALITIES]
        rows.append([name, len(paths), *cells, f"{whole:,.0f}", targets])
    header = ["Model", "Faces", *(f"{quality} dB" for quality in QUALITIES), "Whole", "Targets at 32, 36 dB"]
    publish("faces-size", header, rows)


def person(path: Path) -> str:
    return path.name.partition("_")[0]


def mean_curve(images: Sequence, model: blindpress.Model | None) -> tuple[list[peers.Point], float]:
    """Mean size and mean PSNR at each of SIZES, and the mean size of the whole files, which must lose nothing."""
    points, wholes = [], []
    for image in images:
        pixels, blob = peers.read(image) if isinstance(image, Path) else image, blindpress.encrypt(image, KEY, model)
        assert np.array_equal(blindpress.decrypt(blob, KEY, model), pixels)
        files = [blindpress.compress(blob, max_bytes=most) for most in SIZES]
        points.append([(len(file), peers.psnr(pixels, blindpress.decrypt(file, KEY, model))) for file in files])
        wholes.append(len(blob))
    return np.mean(points, 0).tolist(), np.mean(wholes)


def jpeg2000_curve(images: Sequence[np.ndarray]) -> list[peers.Point]:
    sizes = (300, 380, 460, 560, 700, 850, 1000, 1300, 1700, 2300)
    peer = peers.Peer("JPEG 2000", peers.JPEG_2000.code, [8 * size / images[0].size for size in sizes])
    return np.mean([peer.curve(image) for image in images], 0).tolist()


def cell(ours: list[peers.Point], theirs: list[peers.Point], quality: float) -> str:
    """If even the first layer is better than `quality`, that is the size that counts."""
    reached = max(quality, ours[0][1])
    size, peer = peers.bytes_at(ours, reached), peers.bytes_at(theirs, quality)
    return f"{size:.0f} / {peer:.0f} = **{size / peer:.2f}**" + (f" (gives {reached:.1f} dB)" * (reached > quality))


def speed() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        KEY.save(folder / "key")
        (folder / "many").mkdir()
        for copy in range(10):
            for path in TRAIN:
                moved = np.roll(Image.open(path), copy)  # Exact copies would count once.
                Image.fromarray(moved).save(folder / "many" / f"{copy}-{path.name}", compress_level=1)
        command(folder, TRAIN[:10], "warm")  # so that compiling is not timed
        rows = [
            [f"`train` on {len(TRAIN):,} faces", command(folder, [TRAIN[0].parent], "model"), "120 s, 2000 MB"],
            ["The same, ten times over", command(folder, [folder / "many"], "more"), "No more memory"],
            ["Model file", f"{(folder / 'model').stat().st_size / 1e6:.1f} MB", ""],
        ]
        for scheme in "unitary", "projection":
            command(folder, TRAIN[:10], f"warm-{scheme}", scheme)
            once = command(folder, [TRAIN[0].parent], scheme, scheme)
            more = command(folder, [folder / "many"], f"more-{scheme}", scheme)
            rows.append([f"`train --scheme {scheme}`; ten times over", f"{once}; {more}", "As above"])
        model = blindpress.load_model(folder / "model", KEY)
    encrypt, decrypt = (
        partial(call, key=KEY, model=model, threads=1) for call in (blindpress.encrypt, blindpress.decrypt)
    )
    blobs = [encrypt(path) for path in TEST[::10]]
    rows += [
        ["Encrypt a face, from its PNG file", typical(encrypt, TEST[::10]), "10 ms"],
        ["Decrypt it whole", typical(decrypt, blobs), "10 ms"],
        ["Decrypt it at 1 kB", typical(decrypt, [blindpress.compress(b, max_bytes=1000) for b in blobs]), "10 ms"],
    ]
    publish("faces-speed", ["", "Measured", "Target"], rows)


def command(folder: Path, inputs: Sequence[Path], model: str, scheme: str = "sealed") -> str:
    """The wall-clock time and peak memory of one run of `blindpress train`."""
    arguments = [sys.executable, "-m", "blindpress", "train", *inputs, "-k", folder / "key", "-o", folder / model]
    arguments += "--scheme", scheme
    start, process = time.perf_counter(), subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return f"{time.perf_counter() - start:.1f} s, {megabytes:.0f} MB"


def typical(call: Callable, inputs: Sequence) -> str:
    """The best of five calls for each input: their mean, and the slowest."""

    def seconds(given: object) -> float:
        start = time.perf_counter()
        call(given)
        return time.perf_counter() - start

    best = [1000 * min(seconds(given) for _ in range(5)) for given in inputs]
    return f"{np.mean(best):.1f} ms (slowest {max(best):.1f})"


if __name__ == "__main__":
    main(*sys.argv[1:])
