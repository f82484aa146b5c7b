"""The JPEGs that shrunk photographs are restored as, and raw samples in a wrapper: python -m benchmarks.restores"""

import io
import sys
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from ssimulacra2 import compute_ssimulacra2

import blindpress
from benchmarks import DATA
from benchmarks.tables import publish
from blindpress import imagefiles

KEY = blindpress.Key.generate()
SHARES = (0.1, 0.2, 0.4, 0.7)  # of the source's bytes
SIDE = 1024  # of the centre that is scored


def score(original, restored, work):
    """SSIMULACRA2 of their centres, by their samples: both have the same profile."""
    for name, pixels in (("original", original), ("restored", restored)):
        top, left = (max(side - SIDE, 0) // 2 for side in pixels.shape[:2])
        Image.fromarray(pixels[top : top + SIDE, left : left + SIDE]).save(work / f"{name}.png", compress_level=1)
    return compute_ssimulacra2(str(work / "original.png"), str(work / "restored.png"))


def restored(path, work):
    """For each share: the scores of the PNG and the JPEG, and their sizes over the source's."""
    blob, size = blindpress.encrypt(path, KEY), path.stat().st_size
    original = blindpress.decrypt(blob, KEY)
    for share in SHARES if path.suffix == ".jpg" else SHARES[:2]:
        small = blindpress.compress(blob, max_bytes=int(share * size))
        if blindpress.info(small)["psnr"] is not None:
            files = [blindpress.decrypt_file(small, KEY, format=format) for format in ("png", None)]
            scores = [score(original, np.asarray(Image.open(io.BytesIO(file))), work) for file in files]
            yield (path.suffix, share), (*scores, *(len(file) / size for file in files))


def jpegs(work):
    groups = {}
    for path in sorted((DATA / "camera" / "test").iterdir()):
        for group, figures in restored(path, work):
            groups.setdefault(group, []).append(figures)
    rows = []
    for (suffix, share), measured in sorted(groups.items(), key=lambda group: (group[0][0] != ".jpg", group[0])):
        exact, ours, png, jpeg = np.transpose(measured)
        lost = f"{(exact - ours).mean():.1f} ({(exact - ours).max():.1f})"
        sources = f"{len(measured)} {'JPEG' if suffix == '.jpg' else 'HEIC'}"
        rows.append(
            [sources, share, f"{exact.mean():.0f}", lost, f"{jpeg.mean():.2f} ({jpeg.max():.2f})", f"{png.mean():.1f}"]
        )
    header = ["Sources", "Shrunk to", "The PNG's score", "Points lost (most)", "JPEG's size (most)", "PNG's size"]
    publish("restores", header, rows)


def raw(work):
    """A file's tags are its sealed metadata."""
    paths = [path for path in sorted((DATA / "formats" / "dicom").iterdir()) if "j2k" not in path.name]
    for name in ("mr_12bit", "xray_10bit"):
        pixels = imagecodecs.png_decode((DATA / "other" / f"{name}.png").read_bytes())
        stack = np.stack(np.split(pixels[: len(pixels) // 4 * 4], 4))
        tifffile.imwrite(work / f"{name}.tif", stack, photometric="minisblack")
        paths.append(work / f"{name}.tif")
    rows = []
    for path in [*paths, DATA / "failing" / "stack.tif"]:
        blob, picture = blindpress.encrypt(path, KEY), imagefiles.read(data := path.read_bytes())
        assert blindpress.decrypt_file(blob, KEY) == data
        frames = (picture.samples.astype(int) - min(picture.samples.min(), 0)).astype(f"u{picture.samples.itemsize}")
        peer = sum(len(imagecodecs.jpegls_encode(np.ascontiguousarray(frame.squeeze()))) for frame in frames)
        size = "×".join(str(side) for side in picture.samples.shape if side > 1)
        rows.append(
            [
                f"`{path.name}`",
                size,
                f"{len(blob) / len(data):.2f}",
                f"{(len(blob) - len(picture.metadata)) / peer:.2f}",
            ]
        )
    publish("wrapped", ["File", "Samples", "Whole, over the source", "Without its tags, over JPEG-LS"], rows)


def main(*parts):
    with tempfile.TemporaryDirectory() as work:
        for part in (raw, jpegs):
            if not parts or part.__name__ in parts:
                part(Path(work))


if __name__ == "__main__":
    main(*sys.argv[1:])
