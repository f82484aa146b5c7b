"""BMP."""

import struct

from PIL import BmpImagePlugin

from blindpress.imagefiles.formats import pillow
from blindpress.imagefiles.frame import Document, ImageFrame
from blindpress.imagefiles.metadata import chunks

_FILE_HEADER = 14
_VERSION_5 = 124


def read(data: bytes) -> Document:
    image = pillow.opened(BmpImagePlugin.BmpImageFile, data)
    dots = chunks.resolution(*image.info.get("dpi", (0, 0)))
    return Document([pillow.frame_of(image).changed(icc=_profile(data), chunks=dots)])


def write(frames: list[ImageFrame]) -> bytes:
    return pillow.saved(frames[0], "BMP")


def _profile(data: bytes) -> bytes:
    """Pillow passes over it."""
    if data[_FILE_HEADER] != _VERSION_5:
        return b""
    space, start, length = struct.unpack_from("<56x4s52xII", data, _FILE_HEADER)
    return data[_FILE_HEADER + start :][:length] if space == b"DEBM" else b""
