"""Rate-distortion curves: PSNR, measured on the decoded picture, against the size of the whole file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from blindpress import imagefiles
from blindpress.codec.models.model import Model
from blindpress.crypto.keys import Key
from blindpress.errors import TargetError
from blindpress.format.container import Index
from blindpress.owner.decrypt import decrypt
from blindpress.owner.encrypt import encrypt
from blindpress.provider.compress import compress
from blindpress.sparse.arrays import Array
from blindpress.studies import peers

Point = tuple[int, float]  # bytes, and the quality that they give
Measure = Callable[[Array, Array], float]  # of an image, and of what was decoded
Coder = Callable[[Array, float], tuple[int, Array]]  # at one setting: the bytes, and the decoded image

DEFAULT = "blindpress"
FOR_PSNR = "blindpress --tune psnr"
_RATES = (0.03, 0.05, 0.08, 0.12, 0.18, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3)  # bits per pixel


def peak_of(image: Array) -> int:
    return round(imagefiles.from_array(image).peak)


def psnr(image: Array, decoded: Array) -> float:
    error = np.mean(np.square(image.astype(np.float32) - decoded), dtype=float)
    return float(10 * np.log10(peak_of(image) ** 2 / max(error, 1e-10)))


@dataclass(frozen=True)
class Peer:
    name: str
    code: Coder
    settings: Sequence[float]  # from the smallest file up
    takes_deep_grey: bool = False

    def takes(self, image: Array) -> bool:
        if image.dtype == np.uint16:
            return self.takes_deep_grey and image.ndim == 2
        return bool(image.dtype == np.uint8 and image.shape[2:] in ((), (3,)))

    def curve(self, image: Array, measure: Measure = psnr) -> list[Point]:
        coded = (self.code(image, setting) for setting in self.settings)
        return [(size, measure(image, decoded)) for size, decoded in coded]


def _through_pillow(encode: Callable[..., bytes]) -> Coder:
    def code(image: Array, setting: float) -> tuple[int, Array]:
        data = encode(image, setting)
        return len(data), peers.decoded(data)

    return code


JPEG_2000 = Peer(
    "JPEG 2000",
    _through_pillow(peers.jpeg2000),
    (0.07, 0.12, 0.19, 0.28, 0.4, 0.56, 0.8, 1.12, 1.6, 2.2, 3.2),
    takes_deep_grey=True,
)
AVIF = Peer("AVIF", _through_pillow(peers.avif), (5, 17, 29, 41, 53, 65, 77, 87, 94))
PEERS = (JPEG_2000, AVIF)


def shrunk(
    blob: bytes, key: Key, rate: float, model: Model | None = None, threads: int | None = None
) -> tuple[bytes, Array]:
    """The file at this many bits per pixel, and what it decrypts to."""
    file = compress(blob, bpp=rate, model=model, threads=threads)
    return file, decrypt(file, key, model=model, threads=threads)


def curves_of(image: Array, models: Mapping[str, Model], threads: int | None = None) -> dict[str, list[Point]]:
    """By codec. A point that has lost nothing has no PSNR, and is left out."""
    key = Key.generate()
    blobs = {DEFAULT: encrypt(image, key, floor="none", threads=threads)}
    if imagefiles.from_array(image).visual:  # Other pictures are tuned for PSNR by default.
        blobs[FOR_PSNR] = encrypt(image, key, tune="psnr", floor="none", threads=threads)
    blobs |= {name: encrypt(image, key, model, floor="none", threads=threads) for name, model in models.items()}
    curves = {name: _own_curve(image, blob, key, models.get(name), threads) for name, blob in blobs.items()}
    curves |= {peer.name: peer.curve(image, _psnr_or_infinity) for peer in PEERS if peer.takes(image)}
    return {name: sorted({point for point in curve if point[1] < np.inf}) for name, curve in curves.items()}


def _own_curve(image: Array, blob: bytes, key: Key, model: Model | None, threads: int | None) -> list[Point]:
    points = []
    for rate in _RATES:
        try:
            file, decoded = shrunk(blob, key, rate, model, threads)
        except TargetError:  # No file is that small.
            continue
        if Index.parse(file).whole:
            break
        points.append((len(file), _psnr_or_infinity(image, decoded)))
    return points


def _psnr_or_infinity(image: Array, decoded: Array) -> float:
    return np.inf if np.array_equal(image, decoded) else psnr(image, decoded)


def bytes_at(curve: Sequence[Point], quality: float) -> float:
    """What a codec needs for this quality, by interpolating the logarithm of its size; NaN outside its curve."""
    sizes, qualities = np.transpose(sorted(curve))
    return float(np.exp(np.interp(quality, np.maximum.accumulate(qualities), np.log(sizes), left=np.nan, right=np.nan)))


def qualities_at(curve: Sequence[Point], sizes: Array) -> Array:
    """The other way round."""
    own_sizes, qualities = np.transpose(sorted(curve))
    return np.interp(np.log(sizes), np.log(own_sizes), qualities, left=np.nan, right=np.nan)


def ratios(points: Iterable[Point], curve: Sequence[Point]) -> list[float]:
    """The bytes of each point over those that the curve needs for the same quality."""
    return [size / bytes_at(curve, quality) for size, quality in points]


def mean_ratio(ratios: Iterable[float] | Array) -> float:
    """The geometric mean, without the points that a peer could not reach."""
    return float(np.exp(np.nanmean(np.log(np.array(list(ratios))))))
