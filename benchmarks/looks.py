"""Bytes at equal looks beside AVIF, and how true `quality` is: `python -m benchmarks.looks [size] [pictures]`."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import blindpress
from benchmarks.peers import bytes_at, mean_ratio, pillow
from benchmarks.photographs import CAMERA, GROUPS, KEY, Photograph, avif, bare
from benchmarks.tables import DOCS, publish

SCORES = (30, 50, 70, 80)
PROMISED = (60, 70, 80)
_ASKED = (5, 20, 35, 50, *PROMISED, 86)  # of `compress`, for our curve
_AVIF_QUALITIES = (4, 14, 26, 39, 52, 64, 76, 86, 94)
_CENTRE = 1536  # pixels a side: what Butteraugli sees
_CROP = 384, 256
# The top left of each crop, as shares of the width and the height.
_CROPS = {
    "pixel_6_pro_02.jpg": (0.06, 0.2),
    "oppo_r7_plus.jpg": (0.33, 0.4),
    "nokia_lumia_800.jpg": (0.4, 0.55),
    "kodak_pixpro_az521.jpg": (0.7, 0.22),
    "img_2682.heic": (0.6, 0.52),
}


def butteraugli(original: np.ndarray, decoded: np.ndarray) -> float:
    """The 3-norm, of their centres. Less is better."""
    top, left = (max(side - _CENTRE, 0) // 2 for side in original.shape[:2])
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{n}.ppm") for n in range(2)]
        for path, pixels in zip(paths, (original, decoded), strict=True):
            Image.fromarray(pixels[top : top + _CENTRE, left : left + _CENTRE]).save(path)
        done = subprocess.run(["butteraugli_main", *paths, "--pnorm", "3"], capture_output=True, check=True)
    return float(done.stdout.split()[-1])


def avif_curve(photograph: Photograph) -> list[tuple[int, float, float]]:
    """Bytes, SSIMULACRA2 and Butteraugli."""
    points = []
    for quality in _AVIF_QUALITIES:
        decoded = pillow.decoded(data := avif(photograph.pixels, quality))
        points.append((len(data), photograph.judge(decoded), butteraugli(photograph.pixels, decoded)))
        if points[-1][1] > SCORES[-1]:
            break
    return points


def measure(photograph: Photograph) -> list[float]:
    """Our bytes over AVIF's at SCORES; the same by Butteraugli, for each tuning; and the scores over PROMISED."""
    theirs, blob, for_psnr = avif_curve(photograph), photograph.encrypted(), photograph.encrypted("psnr")
    by_butteraugli = [(size, -distance) for size, _, distance in theirs]
    ours, others = {}, []
    for asked in _ASKED:
        decoded = blindpress.decrypt(small := blindpress.compress(blob, quality=asked), KEY)
        ours[asked] = len(small), min(photograph.judge(decoded), 95)
        if asked in (50, 70):
            other = blindpress.compress(for_psnr, max_bytes=len(small))
            for file, picture in (small, decoded), (other, blindpress.decrypt(other, KEY)):
                others.append(len(file) / bytes_at(by_butteraugli, -butteraugli(photograph.pixels, picture)))
    ratios = [bytes_at(list(ours.values()), score) / bytes_at([each[:2] for each in theirs], score) for score in SCORES]
    row = [*ratios, mean_ratio(others[::2]), mean_ratio(others[1::2]), *(ours[each][1] - each for each in PROMISED)]
    print(photograph.path.name, *np.round(row, 2), flush=True)
    return row


def size() -> None:
    sizes, qualities = [], []
    for (name, paths), target in zip(GROUPS.items(), ("1.00", "0.92", "1.00"), strict=True):
        ratios, distances, excess = np.split(np.array([measure(Photograph(path)) for path in paths]), [4, 6], 1)
        overall, worst = f"**{mean_ratio(ratios):.3f}**", f"{max(map(mean_ratio, ratios)):.2f}"
        at_each, by_distance = ([f"{mean_ratio(column):.2f}" for column in each.T] for each in (ratios, distances))
        sizes.append([name, *at_each, overall, target, worst, *by_distance])
        qualities.append([name, *(f"{each:+.1f}" for each in (excess.mean(), excess.min(), excess.max()))])
        qualities[-1].insert(1, f"{abs(excess).mean():.1f}")
    header = ["Sources", *map(str, SCORES), "All", "Target", "Worst", "By Butteraugli", 'And with `tune="psnr"`']
    publish("looks-size", header, sizes)
    publish("looks-quality", ["Sources", "Mean distance", "Mean", "Lowest", "Highest"], qualities)


def pictures() -> None:
    _sheet([list(_beside_avif(name, corner)) for name, corner in _CROPS.items()]).save(
        DOCS / "crops.jpg", quality=95, subsampling=0
    )
    photograph, corner = Photograph(CAMERA / "oppo_r7_plus.jpg"), (0.3, 0.4)
    blob, source = photograph.encrypted(), len(bare(photograph.path.read_bytes()))
    row = []
    for quality in (50, 70, 90):
        small = blindpress.compress(blob, quality=quality)
        label = f"--quality {quality}: {len(small) / source:.0%} of the JPEG"
        row.append(_labelled(blindpress.decrypt(small, KEY), corner, label))
    _sheet([row]).save(DOCS / "qualities.jpg", quality=95, subsampling=0)


def _beside_avif(name: str, corner: tuple[float, float]) -> Iterator[Image.Image]:
    """The source, ours at a tenth of it, and the largest AVIF that is no larger than a tenth."""
    photograph = Photograph(CAMERA / name)
    pixels, source, low, high = photograph.pixels, photograph.path.stat().st_size, 0, 80
    yield _labelled(pixels, corner, f"source: {source / 1000:,.0f} kB")
    small = blindpress.compress(photograph.encrypted(), max_bytes=source // 10)
    yield _labelled(blindpress.decrypt(small, KEY), corner, f"blindpress: {len(small) / 1000:.0f} kB")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if len(avif(pixels, middle)) <= source // 10 else (low, middle)
    yield _labelled(pillow.decoded(data := avif(pixels, low)), corner, f"AVIF: {len(data) / 1000:.0f} kB")


def _labelled(pixels: np.ndarray, corner: tuple[float, float], label: str) -> Image.Image:
    left, top = (round(share * side) for share, side in zip(corner, pixels.shape[1::-1], strict=True))
    crop = Image.fromarray(pixels[top : top + _CROP[1], left : left + _CROP[0]])
    ImageDraw.Draw(crop).text((5, 3), label, "white", font_size=15, stroke_width=2, stroke_fill="black")
    return crop


def _sheet(rows: list[list[Image.Image]]) -> Image.Image:
    width, height = (side + 4 for side in _CROP)
    sheet = Image.new("RGB", (width * len(rows[0]) - 4, height * len(rows) - 4), "white")
    for y, x in np.ndindex(len(rows), len(rows[0])):
        sheet.paste(rows[y][x], (x * width, y * height))
    return sheet


if __name__ == "__main__":
    for part in (size, pictures):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
