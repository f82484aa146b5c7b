"""The codecs that ours are compared with, through Pillow."""

import io
from typing import Any

import numpy as np
from PIL import Image

from blindpress.sparse.arrays import Array


def jpeg(pixels: Array, quality: int, **options: Any) -> bytes:
    return _saved(pixels, "JPEG", quality=quality, optimize=True, **options)


def jpeg2000(pixels: Array, bpp: float | None) -> bytes:
    """A bare codestream of about `bpp`; lossless for None."""
    options: dict[str, Any] = {"no_jp2": True, "mct": int(pixels.ndim == 3), "irreversible": bpp is not None}
    if bpp is not None:
        raw_bpp = 8 * pixels.nbytes / (pixels.shape[0] * pixels.shape[1])
        options |= {"quality_mode": "rates", "quality_layers": [raw_bpp / bpp]}
    return _saved(pixels, "JPEG2000", **options)


def avif(pixels: Array, quality: int) -> bytes:
    subsampling = "4:4:4" if pixels.ndim == 3 else "4:0:0"
    options = {"speed": 6, "subsampling": subsampling, "max_threads": 1, "advanced": {"tune": "psnr"}}
    return _saved(pixels, "AVIF", quality=quality, **options)


def decoded(data: bytes) -> Array:
    with Image.open(io.BytesIO(data)) as image:
        return np.asarray(image)


def _saved(pixels: Array, format: str, **options: Any) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()
