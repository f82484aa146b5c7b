"""The JPEG that a shrunk picture from a lossy source is restored as: the most faithful one that is small enough.

Even at quality 100, a JPEG scores 1 to 2 points of SSIMULACRA2 under its samples. Its YCbCr is rounded to 8 bits,
which puts bands into the smooth areas that shrinking leaves. So each block is dithered with the DCT's highest basis
function, which costs one coefficient. Where little was lost, the source's own steps are best: they round
many coefficients back to just what they were.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from blindpress.compiled import bare_kernel
from blindpress.imagefiles.formats import jpeg, pillow
from blindpress.imagefiles.frame import ImageFrame, Pixels
from blindpress.imagefiles.metadata.pages import Colour

Steps = NDArray[np.integer]  # (2, 8, 8): the quantisers of luma and of chroma

_DITHER = np.array([3, 4])  # the coefficient, for luma and for chroma: about half a level either way
_WAVE = np.cos((2 * np.arange(8) + 1) * 7 * np.pi / 16) / 2
_PATTERNS = (_DITHER[:, None, None] * np.outer(_WAVE, _WAVE)).astype(np.float32)
_FREQUENCIES = np.hypot(*np.indices((8, 8)))
_SHARP_CHROMA = 1.5  # the mean square that halving the chroma may lose
_PROGRESSIVE_GAIN = 1.12  # at most, over a sequential file


class _Setting(NamedTuple):
    steps: Steps
    subsampling: int  # as Pillow counts: 0 is 4:4:4, 1 is 4:2:2 and 2 is 4:2:0
    dithers: bool


def jpeg_of(frame: ImageFrame, most_bytes: int, nearly_whole: bool = False) -> bytes:
    """If nothing is as small as `most_bytes`, as when the tags alone are larger, this is the most faithful one."""
    image, first = lru_cache(1)(partial(_image, frame)), b""
    for steps, subsampling, dithers in _settings(frame, nearly_whole):
        tables = steps.reshape(2, 64).copy()
        tables[:, -1] = _DITHER if dithers else tables[:, -1]
        options = {"qtables": tables.tolist(), "subsampling": subsampling}
        save = partial(jpeg.saved, frame, image(subsampling, dithers), **options)
        data = save()
        if len(data) < max(1.9 * frame.page.height * frame.page.width, 60_000):  # Pillow can optimise no larger file.
            data = save(optimize=True)
            if most_bytes < len(data) <= most_bytes * _PROGRESSIVE_GAIN:
                data = save(progressive=True)
        if len(data) <= most_bytes:
            return data
        first = first or data
    return first


def _settings(frame: ImageFrame, nearly_whole: bool) -> Iterator[_Setting]:
    """The most faithful first."""

    def rising(slope: float, first: float = 1) -> Steps:
        return np.stack([(first + slope * _FREQUENCIES).round().clip(1, 255).astype(int)] * 2)

    own = np.frombuffer(frame.page.quantisers, np.uint8)
    is_rgb = dithers = frame.page.colour == Colour.RGB  # Grey and inks are not converted, so nothing rounds them.
    usual = 2 if is_rgb and _chroma_loss(frame.pixels) <= _SHARP_CHROMA else 0
    fine, plain = [_Setting(rising(slope), usual, dithers) for slope in (0.35, 0.7, 1.2)], []
    if len(own) == 129 and own[0] <= 2 and own[1:].all():
        fine.append(_Setting(own[1:].reshape(2, 8, 8), int(own[0]) * is_rgb, dithers))
        plain = [fine[-1]._replace(dithers=False)]
    fine.sort(key=lambda setting: setting.steps[0, :3, :3].sum())  # Shrinking leaves mostly luma's low frequencies.
    yield from plain + fine if nearly_whole else fine + plain
    yield from (_Setting(rising(slope, max(slope / 2, 1)), 2 * is_rgb, False) for slope in 1.2 * 1.5 ** np.arange(12))


def _chroma_loss(pixels: Pixels) -> float:
    """From a sample of its squares of 2 by 2."""
    step = 2 * (int((pixels.size / 2e5) ** 0.5) // 2 + 1)
    corners = [pixels[y : len(pixels) - 1 + y : step, x : pixels.shape[1] - 1 + x : step] for y, x in np.ndindex(2, 2)]
    chroma = np.array(corners, np.float32) @ np.array([[-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32).T
    return float(chroma.var(axis=0).mean()) if chroma.size else np.inf


def _image(frame: ImageFrame, subsampling: int, dithers: bool) -> Image.Image:
    if frame.page.colour != Colour.RGB:
        return pillow.image_of(frame)
    planes = np.empty(frame.pixels.shape, np.uint8)
    _to_ycbcr(
        np.ascontiguousarray(frame.pixels), int(subsampling > 1), int(subsampling > 0), _PATTERNS * dithers, planes
    )
    return Image.frombuffer("YCbCr", (frame.page.width, frame.page.height), planes)


@bare_kernel
def _to_ycbcr(rgb: Pixels, down: int, across: int, patterns: NDArray[np.float32], out: Pixels) -> None:
    """Chroma is halved so many times `down` and `across`, and repeated, so that libjpeg has nothing to round."""
    height, width, _ = rgb.shape
    for top in range(0, height, 1 + down):
        for left in range(0, width, 1 + across):
            bottom, right = min(top + 1 + down, height), min(left + 1 + across, width)
            blue = red = 0.0
            for y in range(top, bottom):
                for x in range(left, right):
                    luma = 0.299 * rgb[y, x, 0] + 0.587 * rgb[y, x, 1] + 0.114 * rgb[y, x, 2]
                    out[y, x, 0] = min(int(luma + patterns[0, y & 7, x & 7] + 0.5), 255)
                    blue, red = blue + rgb[y, x, 2] - luma, red + rgb[y, x, 0] - luma
            share = 1 / ((bottom - top) * (right - left))
            offset = 128.5 + patterns[1, top >> down & 7, left >> across & 7]
            cb, cr = (
                min(int(blue * share * (1 / 1.772) + offset), 255),
                min(int(red * share * (1 / 1.402) + offset), 255),
            )
            for y in range(top, bottom):
                for x in range(left, right):
                    out[y, x, 1], out[y, x, 2] = cb, cr
