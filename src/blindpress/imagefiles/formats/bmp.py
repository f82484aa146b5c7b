"""BMP."""

import re
import struct

from PIL import BmpImagePlugin

from blindpress.errors import ImageError
from blindpress.imagefiles.formats import pillow
from blindpress.imagefiles.frame import Document, ImageFrame
from blindpress.imagefiles.metadata import chunks
from blindpress.imagefiles.runs import SampleMap, SampleRun

_FILE_HEADER = 14
_VERSION_5 = 124
_MOST_PIXELS_PER_BYTE = 128  # in runs
_SPARE_PIXELS = 1 << 20  # Rows may end early.


def read(data: bytes) -> Document:
    image = pillow.opened(BmpImagePlugin.BmpImageFile, data)
    if image.width * image.height > _MOST_PIXELS_PER_BYTE * len(data) + _SPARE_PIXELS:
        raise ImageError("it is a BMP that declares far more pixels than it holds")
    dots = chunks.resolution(*image.info.get("dpi", (0, 0)))
    return Document([pillow.frame_of(image).changed(icc=_profile(data), chunks=dots)])


def write(frames: list[ImageFrame]) -> bytes:
    return pillow.saved(frames[0], "BMP")


def sample_map(data: bytes, dimensions: tuple[int, ...]) -> SampleMap | None:
    """Pillow names a pixel's bytes in order, as "BGR" or "XBGR" do."""
    _, height, width, channels = dimensions
    ((decoder, _, offset, layout),) = pillow.opened(BmpImagePlugin.BmpImageFile, data).tile
    if decoder != "raw" or not isinstance(layout, tuple) or not re.fullmatch("L|[RGBAX]{3,4}", layout[0]):
        return None
    order, stride, direction = layout
    start = offset + (height - 1) * stride * (direction < 0)
    counts, strides = (1, height, width, 1), (0, stride * direction, len(order), 0)
    places = [order.find(band) for band in ("L" if channels == 1 else "RGBA"[:channels])]
    return SampleMap([SampleRun(start + place, 1, (0, 0, 0, n), counts, strides) for n, place in enumerate(places)])


def _profile(data: bytes) -> bytes:
    """Pillow passes over it."""
    if data[_FILE_HEADER] != _VERSION_5:
        return b""
    space, start, length = struct.unpack_from("<56x4s52xII", data, _FILE_HEADER)
    return data[_FILE_HEADER + start :][:length] if space == b"DEBM" else b""
