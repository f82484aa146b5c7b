"""AVIF. Its container is HEIC's, but libheif comes with no AV1 decoder, and Pillow's gives 8 bits only."""

import io

import imagecodecs
from PIL import AvifImagePlugin

from blindpress.errors import ImageError
from blindpress.owner.images import heic, pillow
from blindpress.owner.images.frame import Document, Frame, check_size, with_white


def read(data: bytes) -> Document:
    first, *others = heic.headers(data)
    if others:
        raise ImageError("it is an AVIF with several images")
    check_size(*first.size)
    # Pillow reports the container's rotation and mirroring as an EXIF orientation.
    orientation = pillow.fields_of(AvifImagePlugin.AvifImageFile(io.BytesIO(data)))["orientation"]
    fields = heic.fields_of(first) | {"orientation": orientation, "alpha": None}  # libavif undoes premultiplying
    pixels = imagecodecs.avif_decode(data, numthreads=1)
    return Document([with_white(pixels, (1 << first.info["bit_depth"]) - 1, **fields)])


def write(frames: list[Frame]) -> bytes:
    return pillow.saved(frames[0], "AVIF", quality=90, subsampling="4:4:4", speed=8)
