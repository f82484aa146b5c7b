"""The default scheme beside its peers: `python -m benchmarks.sealed [size] [speed] [large]`."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import blindpress
from benchmarks import DATA, peers
from benchmarks.peers import RATES, best_time, mean_ratio, pillow, ratios
from benchmarks.tables import publish

KEY = blindpress.Key.generate()
CONTINUOUS_TONE = ("microscopy_ihc", "mr_12bit", "scan_page_grey", "xray_10bit")
GRAPHICS = ("screenshot_terminal", "scan_brochure")


def size() -> None:
    from benchmarks import curves  # It loads matplotlib, which would count in the peak memory of `large`.

    images = peers.kodak()
    blobs = [blindpress.encrypt(image, KEY, tune="psnr") for image in images]
    curves.compare(images, blobs, KEY)
    targets(images, blobs)
    others()


def targets(images: list[np.ndarray], blobs: list[bytes]) -> None:
    """How near a shrunk file comes to what was asked."""
    fills, excesses = [], []
    for image, blob in zip(images, blobs, strict=True):
        assert np.array_equal(blindpress.decrypt(blob, KEY), image)
        fills += [
            8 * len(blindpress.compress(blob, bpp=r)) / (r * image[..., 0].size) for r in np.geomspace(0.1, 2, 200)
        ]
        for target in range(28, 39):
            excesses.append(peers.psnr(image, blindpress.decrypt(blindpress.compress(blob, psnr=target), KEY)) - target)
    rows = [
        (
            "Share of a size that is filled, 0.1 to 2 bpp",
            *(f"{f(fills):.3f}" for f in (min, np.mean, max)),
            "0.85 to 1",
        ),
        ("dB above a PSNR, 28 to 38", *(f"{f(excesses):.2f}" for f in (min, np.mean, max)), "0 to 2"),
    ]
    publish("sealed-targets", ["What", "Least", "Mean", "Most", "Target"], rows)


def others() -> None:
    rows, lossy = [], {}
    for name in CONTINUOUS_TONE + GRAPHICS:
        image = peers.read(DATA / "other" / f"{name}.png")
        blob = blindpress.encrypt(image, KEY, tune="psnr")
        points = [(length, peers.psnr(image, decoded)) for length, decoded in peers.shrunk(blob, KEY, RATES)]
        lossy[name] = mean_ratio(ratios(points, peers.JPEG_2000.curve(image)))
        rows.append((name, f"{lossy[name]:.3f}", "1.15" if name in GRAPHICS else ""))
    rows.insert(4, ("mean of these four", f"{mean_ratio(lossy[name] for name in CONTINUOUS_TONE):.3f}", "0.95"))
    publish("sealed-other", ["Image", "Against JPEG 2000", "Target"], rows)


def times(image: np.ndarray) -> list[tuple[float, float]]:
    """Ours and OpenJPEG's, for each row of the table."""
    blob, lossless, lossy = blindpress.encrypt(image, KEY), pillow.jpeg2000(image, None), pillow.jpeg2000(image, 1)
    small = blindpress.compress(blob, bpp=1)
    pairs = [
        (lambda: blindpress.encrypt(image, KEY, threads=1), lambda: pillow.jpeg2000(image, None)),
        (lambda: blindpress.decrypt(blob, KEY, threads=1), lambda: pillow.decoded(lossless)),
        (lambda: blindpress.decrypt(small, KEY, threads=1), lambda: pillow.decoded(lossy)),
        (lambda: blindpress.compress(blob, bpp=1), lambda: pillow.jpeg2000(pillow.decoded(lossless), 1)),
    ]
    repeats = 3 if image.size < 10_000_000 else 1
    return [(best_time(ours, repeats), best_time(theirs, repeats)) for ours, theirs in pairs]


def speed() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
    sets = {"Kodak": peers.kodak(), "Decoded HEICs": map(peers.read, sorted((DATA / "camera" / "test").glob("*.heic")))}
    names = ["`encrypt`", "`decrypt`, whole", "`decrypt`, 1 bpp", "`compress` (OpenJPEG decodes and encodes)"]
    rows = []
    for pictures, images in sets.items():
        measured = np.array([times(image) for image in images])
        worsts = (measured[..., 0] / measured[..., 1]).max(0)
        for name, seconds, worst, target in zip(names, measured.mean(0), worsts, (1.5, 1.5, 3.5, 0.01), strict=True):
            spans = (f"{1000 * each:,.{int(each < 0.1)}f}" for each in seconds)
            rows.append((pictures, name, *spans, f"{seconds[0] / seconds[1]:.2g}", f"{worst:.2g}", target))
    publish("sealed-speed", ["Pictures", "Call", "ms", "OpenJPEG, ms", "Ratio", "Worst image", "Target"], rows)


def large() -> None:
    """Each in a process of its own, for the sake of its peak memory."""
    rows = []
    for megapixels, threads in [(12, 1), (12, 2), (120, 2)]:
        command = [sys.executable, "-m", "benchmarks.sealed", "one", str(megapixels), str(threads)]
        rows.append((megapixels, threads, *subprocess.check_output(command, text=True).split()))
    publish("sealed-large", ["Megapixels", "Threads", "`encrypt`, ms a megapixel", "`decrypt`", "Peak, MB"], rows)


def one_large(megapixels: int, threads: int) -> None:
    """A mosaic of the Kodak images."""
    parts = [image if len(image) == 512 else image.swapaxes(0, 1) for image in peers.kodak()]
    blindpress.decrypt(blindpress.encrypt(np.tile(parts[0], (2, 1, 1)), KEY), KEY)
    height = round((megapixels * 750_000) ** 0.5)
    image = np.empty((height, height * 4 // 3, 3), np.uint8)
    for n, (y, x) in enumerate(np.ndindex(-(-height // 512), -(-image.shape[1] // 768))):
        place = image[512 * y : 512 * y + 512, 768 * x : 768 * x + 768]
        place[...] = parts[n % len(parts)][: len(place), : place.shape[1]]
    del parts
    start = time.perf_counter()
    blob = blindpress.encrypt(image, KEY, threads=threads)
    middle = time.perf_counter()
    decoded = blindpress.decrypt(blob, KEY, threads=threads)
    spans = middle - start, time.perf_counter() - middle
    assert all(map(np.array_equal, image, decoded))
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(*(round(1000 * span / megapixels) for span in spans), round(int(peak.split()[1]) * 1024 / 1e6))


def main(*parts: str) -> None:
    if parts[:1] == ("one",):
        return one_large(*map(int, parts[1:]))
    for part in (size, speed, large):
        if part.__name__ in parts or not parts:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
