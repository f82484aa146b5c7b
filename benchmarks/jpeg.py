"""JPEG sources, beside Lepton, JPEG XL and JPEG 2000: python -m benchmarks.jpeg [size] [cameras]"""

import io
import sys
import tempfile
from pathlib import Path

import imagecodecs
import lepton_jpeg_python as lepton
import numpy as np
import pyvips
from PIL import Image

import blindpress
from benchmarks import DATA
from benchmarks.budget import command
from benchmarks.peers import best_time, kodak, psnr
from benchmarks.tables import publish
from blindpress.format.container import Index
from blindpress.owner.opening import read_preamble
from blindpress.owner.preamble import Kind
from blindpress.studies.peers import decoded, jpeg2000

KEY = blindpress.Key.generate()
QUALITIES = (75, 85, 95)


def libjpeg_turbo(pixels, quality, subsampled, progressive):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality, subsampling=2 * subsampled, progressive=progressive)
    return file.getvalue()


def mozjpeg(pixels, quality, subsampled, progressive):
    options = {"trellis_quant": True, "optimize_coding": True, "quant_table": 3, "keep": "none"}
    options |= {"subsample_mode": "on" if subsampled else "off", "interlace": progressive}
    return pyvips.Image.new_from_array(pixels).jpegsave_buffer(Q=quality, optimize_scans=progressive, **options)


def sources(pictures):
    """In each group, the pictures take turns at 4:2:0 and 4:4:4, baseline and progressive."""
    for encoder in (libjpeg_turbo, mozjpeg):
        for turn, quality in enumerate(QUALITIES):
            files = [encoder(pixels, quality, n % 2 == 0, n % 4 > 1) for n, pixels in enumerate(pictures, turn)]
            yield f"Kodak, {encoder.__name__.replace('_', '-')}, quality {quality}", files


def repacked(data):
    return imagecodecs.jpegxl_encode_jpeg(data, numthreads=1)


def measure(data, path):
    path.write_bytes(data)
    blob = blindpress.encrypt(path, KEY, tune="psnr", threads=1)
    assert blindpress.decrypt_file(blob, KEY, threads=1) == data
    source, index = blindpress.decrypt(blob, KEY), Index.parse(blob)
    try:
        peer = len(repacked(data))
    except imagecodecs.JpegxlError:  # It refuses CMYK.
        peer = len(data)
    # The worst size to ask for is one byte short of the next layer.
    sizes = np.array([index.size_with(count + 1) for count in range(len(index.marks))])
    fill = min((sizes[:-1] / (sizes[1:] - 1))[sizes[1:] > len(data) / 10])
    gains = [np.nan, np.nan]
    if source.ndim == 2 or source.shape[2:] == (3,):
        for n, share in enumerate((2, 4)):
            small = blindpress.compress(blob, max_bytes=len(data) // share)
            theirs = decoded(jpeg2000(source, 8 * len(small) / index.header.shape.pixels))
            gains[n] = psnr(source, blindpress.decrypt(small, KEY, threads=1)) - psnr(source, theirs)
    return read_preamble(io.BytesIO(blob), KEY).kind == Kind.JPEG, len(data), len(blob), peer, fill, *gains


def size(work):
    others = "Files from other programs", [path.read_bytes() for path in sorted((DATA / "formats" / "jpeg").iterdir())]
    groups = {name: [measure(data, work / "a.jpg") for data in files] for name, files in [*sources(kodak()), others]}
    groups["All"] = [row for rows in groups.values() for row in rows]
    rows = []
    for name, measured in groups.items():
        taken, source, ours, peer, fill, half, quarter = np.transpose(measured)
        shares = (f"{each.sum() / source.sum():.3f}" for each in (ours, peer))
        gains = (f"{np.nanmean(each):+.2f} dB" for each in (half, quarter))
        rows.append([name, f"{taken.sum():.0f} of {len(taken)}", *shares, f"{fill.min():.0%}", *gains])
    rows.append(["Target", "95%", "0.90", "", "85%", "0 dB", "-0.5 dB"])
    header = ["Sources", "Repacked", "Whole file", "JPEG XL", "Least fill", "At a half", "At a quarter"]
    publish("jpeg-size", header, rows)


def beside_lepton(path, work):
    """The bytes of the source, ours, Lepton's and JPEG XL's; our times and Lepton's; and our peak memory."""
    data, blob = path.read_bytes(), blindpress.encrypt(path, KEY, threads=1)
    theirs = lepton.compress_bytes(data)
    assert blindpress.decrypt_file(blob, KEY, threads=1) == data
    jobs = (
        lambda: blindpress.encrypt(path, KEY, threads=1),
        lambda: lepton.compress_bytes(data),
        lambda: blindpress.decrypt_file(blob, KEY, threads=1),
        lambda: lepton.decompress_bytes(theirs),
    )
    steps = ("encrypt", path, "-o", work / "a.bp"), ("decrypt", work / "a.bp", "-o", work / "b.jpg")
    memory = max(command(*step, "-k", work / "key", "--threads", 1, "--force")[2] for step in steps)
    return *map(len, (data, blob, theirs, repacked(data))), *map(best_time, jobs), memory


def cameras(work):
    KEY.save(work / "key")
    paths = sorted((DATA / "camera" / "test").glob("*.jpg"))
    measured = {f"`{path.stem}`": beside_lepton(path, work) for path in paths}
    measured["All"] = *np.sum(list(measured.values()), 0)[:-1], max(each[-1] for each in measured.values())
    rows = []
    for name, (source, ours, theirs, jpeg_xl, *seconds, memory) in measured.items():
        shares = (f"{ours / each:.3f}" for each in (source, theirs, jpeg_xl))
        times = (f"{own:.2f} s, {own / peer:.1f}×" for own, peer in (seconds[:2], seconds[2:]))
        rows.append([name, f"{source / 1e6:.1f}", *shares, *times, f"{memory:.0f}"])
    rows.append(["Target", "", "", "1.01", "", "4.3×", "2.1×", 600])
    header = ["File", "MB", "Over the source", "Over Lepton", "Over JPEG XL", "`encrypt`", "`decrypt`", "Memory, MB"]
    publish("jpeg-cameras", header, rows)


def main(*parts):
    with tempfile.TemporaryDirectory() as work:
        for part in (size, cameras):
            if not parts or part.__name__ in parts:
                part(Path(work))


if __name__ == "__main__":
    main(*sys.argv[1:])
