"""A frame as a browser can show it."""

import io

import numpy as np
from PIL import Image

from blindpress.imagefiles import convert, formats
from blindpress.imagefiles.frame import ImageFrame, scaled

_BROWSER = formats.BY_NAME["webp"]  # holds just what a browser is sure to show: 8-bit RGB, alpha and a profile


def png(frame: ImageFrame) -> bytes:
    page = frame.page
    pixels = frame.pixels[..., : page.colour.channels + bool(page.alpha)]
    if pixels.itemsize > 1 and pixels.shape[2] == 1:  # A scan or an X-ray seldom fills its 16 bits.
        frame = frame.changed(scaled(pixels, page.low, page.high, np.uint8), white=0, low=0, high=255)
    else:
        frame = frame.changed(pixels)
    (frame,) = convert.fitted([frame.changed(chunks=b"")], _BROWSER)
    image = Image.fromarray(frame.pixels)
    image.save(file := io.BytesIO(), "png", compress_level=1, icc_profile=frame.page.icc)
    return file.getvalue()
