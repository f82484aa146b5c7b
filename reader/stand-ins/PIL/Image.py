"""Saving a JPEG, by imagecodecs. That takes no quantisers, so the nearest of libjpeg's qualities is used."""

import struct
from collections.abc import Buffer
from typing import Any, BinaryIO

import imagecodecs
import numpy as np

_SPACES = {"L": ("GRAYSCALE", 1), "RGB": ("RGB", 3), "YCbCr": ("YCbCr", 3), "CMYK": ("CMYK", 4)}
_SUBSAMPLINGS = ("444", "422", "420")
_APP0, _APP1, _COMMENT = 0xE0, 0xE1, 0xFE
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_LOW_STEPS = 16 + 11 + 10 + 12 + 12 + 14 + 14 + 13 + 16  # the lowest 3 by 3 of T.81's table K.1, which is quality 50


class Image:
    def __init__(self, mode: str, pixels: Any) -> None:
        self._mode = mode
        self._pixels = pixels

    def save(self, out: BinaryIO, format: str, **options: Any) -> None:
        if format != "JPEG":
            raise ImportError(f"writing {format} needs Pillow")
        has_chroma = self._mode in ("RGB", "YCbCr")
        coded = imagecodecs.jpeg_encode(
            255 - self._pixels if self._mode == "CMYK" else self._pixels,  # Inks are stored inverted, as Adobe does.
            options.get("quality") or _quality_of(options["qtables"][0]),
            colorspace=_SPACES[self._mode][0],
            outcolorspace="YCbCr" if has_chroma else _SPACES[self._mode][0],
            subsampling=_SUBSAMPLINGS[options["subsampling"]] if has_chroma else None,
            optimize=True,
            iccprofile=options.get("icc_profile"),
        )
        rest = coded[4 + int.from_bytes(coded[4:6]) :] if coded[3] == _APP0 else coded[2:]
        out.write(coded[:2] + _tags(options) + rest)


def frombuffer(mode: str, size: tuple[int, int], data: Buffer, *_: Any) -> Image:
    width, height = size
    return Image(mode, np.frombuffer(data, np.uint8).reshape(height, width, _SPACES[mode][1]))


def _quality_of(luma: list[int]) -> int:
    """The inverse of libjpeg's `jpeg_quality_scaling`, for the low frequencies, which are most of a shrunk picture."""
    percent = 100 * np.reshape(luma, (8, 8))[:3, :3].sum() / _LOW_STEPS
    return max(round(100 - percent / 2 if percent <= 100 else 5000 / percent), 1)


def _tags(options: dict[str, Any]) -> bytes:
    xmp = options.get("xmp") and _XMP + options["xmp"]
    density = struct.pack(">BHH", 1, *map(round, options["dpi"])) if "dpi" in options else struct.pack(">BHH", 0, 1, 1)
    jfif = b"JFIF\0\1\1" + density + b"\0\0"
    bodies = [(_APP0, jfif), (_APP1, options.get("exif")), (_APP1, xmp), (_COMMENT, options.get("comment"))]
    if any(len(body or b"") > 0xFFFF - 2 for _, body in bodies):
        raise ValueError("its tags are too long")
    segments = [struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in bodies if body]
    return b"".join(segments) + options.get("extra", b"")
