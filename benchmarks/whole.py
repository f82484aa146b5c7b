"""Whole files and those nearly so: `python -m benchmarks.whole [lossless] [growth] [parts]`."""

import sys
from functools import partial

import imagecodecs
import numpy as np

import blindpress
from benchmarks import DATA, peers
from benchmarks.peers import best_time
from benchmarks.photographs import KEY
from benchmarks.tables import publish
from blindpress.format.container import Index

BOUNDS = (1, 4)
ALLOWANCE = 200  # bytes that any file may grow by: its header and a seal
# The files of each row, as patterns under the data's folder. A file is in the first row that matches it.
KINDS = {
    "JPEG from cameras": ["camera/test/*.jpg"],
    "Other JPEG": ["formats/jpeg/*"],
    "HEIC from phones": ["camera/test/*.heic"],
    "Other HEIC": ["formats/heic/[rt]*"],
    "WebP": ["formats/webp/*"],
    "AVIF": ["formats/avif/*"],
    "GIF": ["formats/gif/*"],
    "PNG of a screenshot or a two-tone scan": ["other/screenshot*", "other/scan_brochure*"],
    "PNG of a photograph or a medical image": ["kodak/*", "other/*", "formats/png/photo*"],
    "PNG of a few hundred bytes": ["formats/png/*"],
    "DICOM in JPEG 2000": ["formats/dicom/*j2k*"],
    "DICOM, uncompressed": ["formats/dicom/*"],
    "TIFF": ["formats/tiff/*", "failing/*thumb*.tif", "failing/stack.tif"],
    "BMP and PNM": ["formats/bmp/*", "formats/pnm/*"],
}


def sets() -> dict[str, list[np.ndarray]]:
    kodak, faces = peers.kodak(), sorted((DATA / "yaleb" / "test").rglob("*.png"))[::4]
    others = {name: [peers.read(DATA / "other" / f"{name}.png")] for name in ("mr_12bit", "xray_10bit")}
    return {
        "Kodak": kodak,
        "Kodak in grey": [np.rint(image @ [0.299, 0.587, 0.114]).astype(np.uint8) for image in kodak],
        "Faces": list(map(peers.read, faces)),
        "A grey scan": [peers.read(DATA / "other" / "scan_page_grey.png")],
        "An MR slice": others["mr_12bit"],
        "An X-ray": others["xray_10bit"],
    }


def lossless() -> None:
    rows = []
    for name, images in sets().items():
        blobs = [blindpress.encrypt(image, KEY, floor="none") for image in images]
        assert all(
            np.array_equal(blindpress.decrypt(blob, KEY), image) for blob, image in zip(blobs, images, strict=True)
        )
        ours = sum(map(len, blobs))
        shares = [ours / sum(len(code(image)) for image in images) for code in peers.LOSSLESS.values()]
        for bound in BOUNDS:
            theirs = sum(len(imagecodecs.jpegls_encode(image, level=bound)) for image in images)
            shares.append(sum(len(blindpress.compress(blob, max_error=bound)) for blob in blobs) / theirs)
        rate = 8 * ours / sum(image.shape[0] * image.shape[1] for image in images)
        rows.append([name, f"{rate:.2f}", *(f"{share:.3f}" for share in shares), f"{min(map(_least_fill, blobs)):.0%}"])
    bounded = (f"`max_error={bound}`" for bound in BOUNDS)
    publish("whole-lossless", ["Images", "bpp", *peers.LOSSLESS, *bounded, "Least fill"], rows)


def _least_fill(blob: bytes) -> float:
    """From 0.1 bpp or 1.2 kB, whichever is more. The worst size to ask for is one byte short of a layer."""
    index = Index.parse(blob)
    sizes = np.array(index.sizes)
    return min((sizes[:-1] / (sizes[1:] - 1))[sizes[1:] > max(index.header.shape.pixels / 80, 1200)])


def growth() -> None:
    rows, seen = [], set()
    for name, patterns in KINDS.items():
        paths = sorted({path for pattern in patterns for path in DATA.glob(pattern)} - seen)
        seen.update(paths)
        sizes = []
        for path in paths:
            blob, guarded = (blindpress.encrypt(path, KEY, floor=floor) for floor in (None, "whole"))
            sizes.append(np.array([len(blob), Index.parse(blob).as_verbatim().size, len(guarded)]) - ALLOWANCE)
        shares = np.transpose(sizes).clip(0) / [path.stat().st_size for path in paths]
        rows.append([name, len(paths), *(f"{each.min():.2f} to {each.max():.2f}" for each in shares)])
    publish("whole-growth", ["Source", "Files", "Whole", "After a shrink that loses nothing", "`--floor whole`"], rows)


def parts() -> None:
    wide = [image if len(image) == 512 else image.swapaxes(0, 1) for image in peers.kodak()]
    mosaic = np.vstack([np.hstack([wide[(row + 7 * n) % 24] for n in range(16)]) for row in range(19)])
    region = np.s_[3 * 768 : 4 * 768, 5 * 768 : 6 * 768]
    cases = [
        ("One frame of 24", np.stack(wide), {"frames": 7}),
        ("One tile of 120 megapixels", mosaic, {"region": region}),
    ]
    rows = []
    for name, image, part in cases:
        decode = partial(blindpress.decrypt, blindpress.encrypt(image, KEY), KEY, threads=1, **part)
        pixels = decode()
        assert np.array_equal(pixels, image[next(iter(part.values()))])
        alone = best_time(partial(blindpress.decrypt, blindpress.encrypt(pixels, KEY), KEY, threads=1))
        rows.append(
            [name, f"{1000 * (seconds := best_time(decode)):.0f}", f"{1000 * alone:.0f}", f"{seconds / alone:.1f}"]
        )
    publish("whole-parts", ["Part", "ms", "Stored alone, ms", "Ratio (target 3)"], rows)


if __name__ == "__main__":
    for each in (lossless, growth, parts):
        if each.__name__ in sys.argv or len(sys.argv) == 1:
            each()
