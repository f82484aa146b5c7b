"""AVIF. Its container is HEIC's, but libheif comes with no AV1 decoder, and Pillow's gives 8 bits only."""

import io
import struct

import imagecodecs
from PIL import AvifImagePlugin

from blindpress.errors import ImageError
from blindpress.imagefiles import heif
from blindpress.imagefiles.formats import heic, pillow
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, check_size, with_white


def read(data: bytes) -> Document:
    first, *others = heic.headers(data)
    if others:
        raise ImageError("it is an AVIF with several images")
    check_size(*first.size)
    # Pillow reports the container's rotation and mirroring as an EXIF orientation.
    orientation = pillow.fields_of(AvifImagePlugin.AvifImageFile(io.BytesIO(data)))["orientation"]
    fields = heic.fields_of(first) | {"orientation": orientation, "alpha": None}  # libavif undoes premultiplying
    pixels = imagecodecs.avif_decode(data, numthreads=1)
    if first.size[0] * first.size[1] < pixels.shape[0] * pixels.shape[1]:
        pixels = _cropped(pixels, data)
    return Document([with_white(pixels, (1 << first.info["bit_depth"]) - 1, **fields)])


def write(frames: list[ImageFrame]) -> bytes:
    return pillow.saved(frames[0], "AVIF", quality=90, subsampling="4:4:4", speed=8)


def _cropped(pixels: Pixels, data: bytes) -> Pixels:
    """The clean aperture, which libavif leaves to its caller: a size, and the offset of its centre, as fractions."""
    numbers = struct.unpack(">4IiIiI", heif.parse(data).primary.property(b"clap") or b"")
    width, height, across, down = (above / below for above, below in zip(numbers[::2], numbers[1::2], strict=True))
    top, left = int(down + (pixels.shape[0] - height) / 2), int(across + (pixels.shape[1] - width) / 2)
    pixels = pixels[max(top, 0) :, max(left, 0) :][: round(height), : round(width)]
    check_size(*pixels.shape)
    return pixels
