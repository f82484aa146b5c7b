"""The codecs that blindpress is measured against, and the measure: bytes at equal PSNR."""

import time
import timeit
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

import blindpress
from benchmarks import DATA
from blindpress.studies import curves
from blindpress.studies import peers as pillow
from blindpress.studies.curves import AVIF, JPEG_2000, Measure, Peer, Point, bytes_at, mean_ratio, peak_of, psnr, ratios

__all__ = ["AVIF", "JPEG_2000", "mean_ratio", "peak_of", "ratios"]  # The benchmarks take these from here too.

RATES = (0.25, 0.5, 1, 2)  # bpp


def read(path: Path) -> np.ndarray:
    """Grey or RGB samples; a bilevel image has 0 and 255."""
    with Image.open(path) as image:
        return np.asarray(image.convert({"1": "L", "P": "RGB", "RGBA": "RGB"}.get(image.mode, image.mode)))


def kodak() -> list[np.ndarray]:
    return [read(path) for path in sorted((DATA / "kodak").glob("*.png"))]


def _jpeg_xl(image: np.ndarray, distance: float) -> tuple[int, np.ndarray]:
    data = imagecodecs.jpegxl_encode(image, distance=distance, lossless=False, numthreads=1)
    return len(data), imagecodecs.jpegxl_decode(data, numthreads=1)


def _jpeg(subsampling: str, scrambled: bool) -> Callable[[np.ndarray, float], tuple[int, np.ndarray]]:
    def code(image: np.ndarray, quality: float) -> tuple[int, np.ndarray]:
        if not scrambled:
            return len(data := pillow.jpeg(image, int(quality), subsampling=subsampling)), pillow.decoded(data)
        order, negated = _block_scrambling(image.shape)
        data = pillow.jpeg(image.ravel()[order] ^ negated, int(quality), subsampling=subsampling)
        restored = np.empty_like(image)
        restored.ravel()[order] = pillow.decoded(data) ^ negated
        return len(data), restored

    return code


def _block_scrambling(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each sample of an RGB image whose sides 16 divides: where it comes from, and 255 if it is negated."""
    random, (rows, columns) = np.random.default_rng(0), (shape[0] // 16, shape[1] // 16)
    blocks = np.arange(np.prod(shape)).reshape(rows, 16, columns, 16, 3).swapaxes(1, 2).reshape(-1, 16, 16, 3)
    turned = [np.rot90(block[:: random.choice([1, -1])], random.integers(4)) for block in random.permutation(blocks)]
    order = np.array([block[..., random.permutation(3)] for block in turned])
    negated = np.kron(random.integers(2, size=(rows, columns, 1)), np.full((16, 16, 1), 255)).astype(np.uint8)
    return order.reshape(rows, columns, 16, 16, 3).swapaxes(1, 2).reshape(shape), negated


@dataclass(frozen=True)
class BetterOf:
    """Whichever of several peers needs fewer bytes."""

    name: str
    peers: Sequence[Peer]

    def curve(self, image: np.ndarray, measure: Measure = psnr) -> list[Point]:
        own = [peer.curve(image, measure) for peer in self.peers]
        qualities = sorted({quality for curve in own for _, quality in curve})
        return [(round(np.nanmin([bytes_at(curve, quality) for curve in own])), quality) for quality in qualities]


_JPEG_QUALITIES = (3, 6, 10, 17, 28, 45, 65, 80, 89, 94, 97, 99)
JPEG_XL = Peer("JPEG XL", _jpeg_xl, (20, 10, 5, 2.5, 1.3, 0.7, 0.35, 0.15))
JPEG = BetterOf("JPEG", [Peer(s, _jpeg(s, False), _JPEG_QUALITIES) for s in ("4:4:4", "4:2:0")])
JPEG_ETC = BetterOf("JPEG EtC", [Peer(s, _jpeg(s, True), _JPEG_QUALITIES) for s in ("4:4:4", "4:2:0")])

LOSSLESS: dict[str, Callable[[np.ndarray], bytes]] = {
    "JPEG 2000": lambda image: pillow.jpeg2000(image, None),
    "JPEG XL": lambda image: imagecodecs.jpegxl_encode(image, lossless=True, effort=7, numthreads=1),
    "JPEG-LS": imagecodecs.jpegls_encode,
    "PNG": imagecodecs.png_encode,
}


def shrunk(
    blob: bytes, key: blindpress.Key, rates: Iterable[float] = RATES, model=None
) -> list[tuple[int, np.ndarray]]:
    """The size of the whole file at each rate, and what it decrypts to."""
    return [(len(file), decoded) for file, decoded in (curves.shrunk(blob, key, rate, model) for rate in rates)]


def best_time(work: Callable[[], object], repeats: int = 3, timer: Callable[[], float] = time.process_time) -> float:
    """In seconds of this process's CPU time, which counts any threads that a peer starts."""
    return min(timeit.repeat(work, timer=timer, number=1, repeat=repeats))
