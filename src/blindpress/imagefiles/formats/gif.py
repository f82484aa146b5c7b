"""GIF."""

import struct

from PIL import GifImagePlugin

from blindpress.errors import ImageError
from blindpress.imagefiles.formats import pillow
from blindpress.imagefiles.frame import Document, check_size

_PROFILE = b"\x21\xff\x0bICCRGBG1012"
_MOST_PIXELS_PER_BYTE = 2731  # LZW's: a code of 12 bits stands for at most 4096
_SPARE_PIXELS = 1 << 20


def read(data: bytes) -> Document:
    screen_width, screen_height = struct.unpack_from("<HH", data, 6)
    _check_supply(screen_width, screen_height, len(data))
    image = pillow.opened(GifImagePlugin.GifImageFile, data)
    _check_supply(*image.size, len(data))  # Pillow widens the screen to hold the frame.
    return Document([pillow.frame_of(image).changed(icc=_profile(data))])


def _check_supply(width: int, height: int, length: int) -> None:
    """Pillow fills whatever a frame leaves blank, so a few bytes could take gigabytes."""
    check_size(max(height, 1), max(width, 1))
    if width * height > _MOST_PIXELS_PER_BYTE * length + _SPARE_PIXELS:
        raise ImageError("it is a GIF that declares far more pixels than it holds")


def _profile(data: bytes) -> bytes:
    """Pillow passes over it. It is in blocks, each after its length."""
    rest, blocks, position = data.partition(_PROFILE)[2], [], 0
    while position < len(rest) and (length := rest[position]):
        blocks.append(rest[position + 1 : position + 1 + length])
        position += 1 + length
    return b"".join(blocks)
