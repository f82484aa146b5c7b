"""The scrambled schemes: `unitary` beside JPEG EtC, and the improved codewords beside the paper's 20 layers.

python -m benchmarks.scrambled [size | faces | speed]
"""

import sys
import time
import timeit
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

import blindpress
from benchmarks import DATA, peers
from benchmarks.tables import publish
from blindpress.format.container import split, truncate
from blindpress.provider.ciphertext import split_layers
from blindpress.studies.papers import layered
from blindpress.studies.papers.study import Setup

KEY = blindpress.Key.generate()
RATES, QUALITIES = (0.1, 0.25, 0.5, 1, 2), (28, 30.3, 33, 35.6, 38)  # the targets that are checked
FACE_QUALITIES = (32, 36)
FACE_SCHEMES = (
    ("projection", None, layered.PROJECTION),
    ("dct-sign", "image", layered.WHOLE_IMAGE),
    ("dct-sign", "shared", layered.SHARED),
)


def main(part: str | None = None) -> None:
    for run in (speed, size, faces):
        if part in (None, run.__name__):
            run()


@cache
def unitary() -> tuple[blindpress.Model, float]:
    """The model, and the seconds that training took."""
    blindpress.train(peers.kodak()[0][:64, :64], "unitary")  # so that compiling is not timed
    start = time.perf_counter()
    return blindpress.train(DATA / "train", "unitary"), time.perf_counter() - start


def size() -> None:
    model, images = unitary()[0], peers.kodak()
    blobs = [blindpress.encrypt(image, KEY, model) for image in images]
    points = [
        [(length, peers.psnr(image, picture)) for length, picture in peers.shrunk(blob, KEY, model=model)]
        for image, blob in zip(images, blobs, strict=True)
    ]
    rows = []
    for peer, target in (peers.JPEG_ETC, "0.60"), (peers.JPEG_2000, ""):
        ratios = np.array([peers.ratios(ours, peer.curve(image)) for image, ours in zip(images, points, strict=True)])
        cells = (f"{peers.mean_ratio(column):.2f}" for column in ratios.T)
        rows.append([peer.name, *cells, f"**{peers.mean_ratio(ratios.ravel()):.3f}**", target])
    publish("unitary-size", ["Bytes, over those of", *(f"{rate} bpp" for rate in peers.RATES), "All", "Target"], rows)
    publish("unitary-targets", TARGET_HEADER, [["`unitary`", *targets_met(images, blobs, model, RATES)]])


TARGET_HEADER = [
    "",
    "Lossless",
    "Share of a size filled",
    "dB above a PSNR",
    "dB lost by coding to twice the size first",
]


def targets_met(images: Sequence[np.ndarray], blobs: Sequence[bytes], model, rates: Sequence[float]) -> list[str]:
    """A picture that is flat enough can pass a target with its first byte, or end before a size: those are left out."""
    lossless, filled, above, lost = 0, [], [], []
    for image, blob in zip(images, blobs, strict=True):

        def quality(file: bytes, image: np.ndarray = image) -> float:
            return peers.psnr(image, blindpress.decrypt(file, KEY, model))

        lossless += np.array_equal(blindpress.decrypt(blob, KEY, model), image)
        files = {rate: blindpress.compress(blob, bpp=rate) for rate in rates}
        qualities = [quality(file) for file in files.values()]
        assert qualities == sorted(qualities)
        pixels = image.shape[0] * image.shape[1]
        filled += [8 * len(files[rate]) / rate / pixels for rate, db in zip(rates, qualities, strict=True) if db < 50]
        for target in QUALITIES:
            file = blindpress.compress(blob, psnr=target)
            reached = quality(file)
            assert reached >= target
            above += [reached - target] * (len(split(file)[1]) > 1)
        lost.append(quality(files[0.5]) - quality(blindpress.compress(files[1], bpp=0.5)))
    ranges = (f"{min(values):.2f} to {max(values):.2f}" for values in (filled, above, lost))
    return [f"{lossless} of {len(images)}", *ranges]


def faces() -> None:
    paths = [sorted((DATA / "yaleb" / part).glob("*.png")) for part in ("train", "test")]
    train, test = (np.stack([peers.read(path) for path in part]) for part in paths)
    rows, checks = [], []
    for scheme, variant, published in FACE_SCHEMES:
        name, model = (
            f"`{scheme}`" + f", {variant}" * bool(variant),
            blindpress.train(paths[0], scheme, variant=variant),
        )
        blobs = [blindpress.encrypt(face, KEY, model, embed_model=False) for face in test]
        points = np.mean([layer_points(face, blob, model) for face, blob in zip(test, blobs, strict=True)], 0)
        paper = paper_curve(published, train, test)
        for quality in FACE_QUALITIES:
            fixed = peers.bytes_at(paper, quality)
            coded, whole = (peers.bytes_at(points[:, [column, 2]].tolist(), quality) for column in (0, 1))
            rows.append(
                [name, quality, *(f"{n:.0f}" for n in (fixed, coded)), f"**{coded / fixed:.2f}**", f"{whole:.0f}"]
            )
        some = test[::10]
        checks.append([name, *targets_met(some, [blindpress.encrypt(f, KEY, model) for f in some], model, RATES)])
    publish("codewords-size", ["", "dB", "The paper's", "Ours", "Ratio (target 0.85)", "Our whole file"], rows)
    publish("codewords-targets", TARGET_HEADER, checks)


def layer_points(face: np.ndarray, blob: bytes, model: blindpress.Model) -> list[tuple[int, int, float]]:
    """With each number of layers: the coded bytes, the file's bytes, and the PSNR."""
    coded = blindpress.compress(blob, max_bytes=2400, model=model)
    lengths = np.cumsum([len(content) for content in split_layers(*split(coded))])
    files = [truncate(coded, min(count, len(lengths))) for count in range(1, 14)]
    return [
        (lengths[min(n, len(lengths) - 1)], len(file), peers.psnr(face, blindpress.decrypt(file, KEY, model)))
        for n, file in enumerate(files)
    ]


def paper_curve(name: str, train: np.ndarray, test: np.ndarray) -> list[peers.Point]:
    coded = layered.Coded.of(name, train, test, Setup())
    points = []
    for layers, bpp in enumerate(coded.bpp()[:8], 1):
        decoded = np.rint(coded.decoded(layers, test.shape)).clip(0, 255)
        points.append(
            (bpp * test[0].size / 8, np.mean([peers.psnr(*pair) for pair in zip(test, decoded, strict=True)]))
        )
    return points


def speed() -> None:
    (model, training), images = unitary(), peers.kodak()
    encrypt, decrypt = (
        partial(call, key=KEY, model=model, threads=1) for call in (blindpress.encrypt, blindpress.decrypt)
    )
    blobs = [encrypt(image) for image in images]
    coded = [blindpress.compress(blob, bpp=1) for blob in blobs]
    rows = [
        ["`train`, all cores", f"{training:.0f} s", "120 s"],
        ["`encrypt`", milliseconds(encrypt, images), ""],
        ["`compress` to 1 bpp", milliseconds(partial(blindpress.compress, bpp=1, threads=1), blobs), "300 ms"],
        ["The same, all cores", milliseconds(partial(blindpress.compress, bpp=1), blobs), ""],
        ["`decrypt`, whole", milliseconds(decrypt, blobs), ""],
        ["`decrypt` at 1 bpp", milliseconds(decrypt, coded), ""],
    ]
    publish("unitary-speed", ["", "Measured", "Target"], rows)


def milliseconds(call: Callable, inputs: Sequence) -> str:
    """The best of three calls for each input: their mean, and the slowest."""
    best = [1000 * min(timeit.repeat(partial(call, given), number=1, repeat=3)) for given in inputs]
    return f"{np.mean(best):.0f} ms (slowest {max(best):.0f})"


if __name__ == "__main__":
    main(*sys.argv[1:])
