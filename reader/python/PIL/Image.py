"""Saving a PNG for the screen, and a JPEG.

JPEG is by imagecodecs. That takes no quantisers, so the nearest of libjpeg's qualities is used.
"""

import struct
import zlib
from collections.abc import Buffer
from typing import Any, BinaryIO

import numpy as np

_SPACES = {"L": ("GRAYSCALE", 1), "RGB": ("RGB", 3), "YCbCr": ("YCbCr", 3), "CMYK": ("CMYK", 4)}
_PNG_COLOURS = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of channels
_SUBSAMPLINGS = ("444", "422", "420")
_APP0, _APP1, _COMMENT = 0xE0, 0xE1, 0xFE
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_LOW_STEPS = 16 + 11 + 10 + 12 + 12 + 14 + 14 + 13 + 16  # the lowest 3 by 3 of T.81's table K.1, which is quality 50


class Image:
    def __init__(self, mode: str, pixels: Any) -> None:
        self._mode = mode
        self._pixels = pixels

    def save(self, out: BinaryIO, format: str, **options: Any) -> None:
        savers = {"JPEG": self._jpeg, "PNG": self._png}
        if format.upper() not in savers:
            raise ImportError(f"writing {format} needs Pillow")
        out.write(savers[format.upper()](options))

    def _png(self, options: dict[str, Any]) -> bytes:
        """Not compressed: it only goes from the worker to the page."""
        height, width, channels = self._pixels.shape
        rows = np.zeros((height, 1 + width * channels), np.uint8)  # Each starts with its filter, which is none.
        rows[:, 1:] = self._pixels.reshape(height, -1)
        chunks = [(b"IHDR", struct.pack(">IIBBxxx", width, height, 8, _PNG_COLOURS[channels]))]
        if options.get("icc_profile"):
            chunks.append((b"iCCP", b"ICC\0\0" + zlib.compress(options["icc_profile"], 0)))
        chunks += [(b"IDAT", zlib.compress(rows, 0)), (b"IEND", b"")]
        parts = [b"\x89PNG\r\n\x1a\n"]
        for name, content in chunks:
            parts += [len(content).to_bytes(4), name, content, zlib.crc32(content, zlib.crc32(name)).to_bytes(4)]
        return b"".join(parts)

    def _jpeg(self, options: dict[str, Any]) -> bytes:
        import imagecodecs  # It comes with the second download.

        has_chroma = self._mode in ("RGB", "YCbCr")
        coded = imagecodecs.jpeg_encode(
            255 - self._pixels if self._mode == "CMYK" else self._pixels,  # Inks are stored inverted, as Adobe does.
            options.get("quality") or _quality_of(options["qtables"][0]),
            colorspace=_SPACES[self._mode][0],
            outcolorspace="YCbCr" if has_chroma else _SPACES[self._mode][0],
            subsampling=_SUBSAMPLINGS[options["subsampling"]] if has_chroma else None,
            optimize=True,
            iccprofile=options.get("icc_profile") or None,
        )
        rest = coded[4 + int.from_bytes(coded[4:6]) :] if coded[3] == _APP0 else coded[2:]
        return coded[:2] + _tags(options) + rest


def fromarray(pixels: Any) -> Image:
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    return Image(("L", "LA", "RGB", "RGBA")[pixels.shape[2] - 1], pixels)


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
