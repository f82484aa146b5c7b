"""A preview's bytes beside a JPEG of that size, and its time beside an AVIF's: `python -m benchmarks.previews`."""

import io
from functools import partial

import numpy as np
from PIL import Image

import blindpress
from benchmarks.peers import best_time, bytes_at, mean_ratio, pillow
from benchmarks.photographs import GROUPS, KEY, Photograph, avif
from benchmarks.tables import publish
from training.ssimulacra import Judge

SIDES = {256: (1.3, 10), 800: ("", ""), 1600: (0.85, 6.5)}  # with the targets for bytes and for time
_JPEG_QUALITIES = (30, 50, 65, 78, 87, 93, 97)


def measure(photograph: Photograph, blob: bytes, side: int) -> tuple[float, ...]:
    """The score; the bytes, and those over JPEG's; and the seconds, and those over AVIF's."""
    start = blob[: blindpress.bytes_needed(blob, fit=side)]
    decode = partial(blindpress.decrypt, start, KEY, fit=side, threads=1)
    shown = decode()
    reference = np.asarray(Image.fromarray(photograph.pixels).resize(shown.shape[1::-1], Image.Resampling.LANCZOS))
    judge, jpegs = Judge(reference), [pillow.jpeg(reference, each, subsampling="4:4:4") for each in _JPEG_QUALITIES]
    score, peer = judge(shown), avif(reference, 70)
    theirs = bytes_at([(len(data), judge(pillow.decoded(data))) for data in jpegs], score)
    seconds = best_time(decode, 5)
    row = score, len(start), len(start) / theirs, seconds, seconds / best_time(partial(_decoded, peer), 5)
    print(photograph.path.name, side, *np.round(row, 3), flush=True)
    return row


def _decoded(data: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(data)))


def main() -> None:
    from PIL import AvifImagePlugin

    AvifImagePlugin.DEFAULT_MAX_THREADS, rows = 1, []
    for name in ("Camera JPEGs", "Decoded HEICs"):
        measured = []
        for photograph in map(Photograph, GROUPS[name]):
            blob = photograph.encrypted()
            measured.append([measure(photograph, blob, side) for side in SIDES])
        for (side, targets), figures in zip(SIDES.items(), np.transpose(measured, (1, 2, 0)), strict=True):
            score, size, share, seconds, ratio = figures
            scores = f"{score.mean():.0f} ({score.min():.0f})"
            in_bytes = f"{size.mean() / 1000:.0f}", f"{mean_ratio(share):.2f}", targets[0]
            rows.append([name, side, scores, *in_bytes, f"{1000 * seconds.mean():.0f}", f"{mean_ratio(ratio):.1f}"])
            rows[-1].append(targets[1])
    header = ["Sources", "`fit`", "Score (least)", "kB", "Over JPEG", "Target", "ms", "Over AVIF", "Target"]
    publish("previews", header, rows)


if __name__ == "__main__":
    main()
