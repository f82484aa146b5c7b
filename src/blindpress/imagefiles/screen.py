"""A frame as a browser can show it."""

import io

import numpy as np
from PIL import Image

from blindpress.imagefiles import convert, formats, tones
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.frame import ImageFrame, scaled
from blindpress.imagefiles.metadata.pages import Colour

_BROWSER = formats.BY_NAME["webp"]  # holds just what a browser is sure to show: 8-bit RGB, alpha and a profile
_PROFILE_SPACES = {Colour.RGB: b"RGB ", Colour.CMYK: b"CMYK", Colour.GREY: b"GRAY", Colour.INVERTED_GREY: b"GRAY"}


def shown(frame: ImageFrame, levels: tuple[int, int] | None = None) -> ImageFrame:
    """In 8-bit RGB, with or without alpha; in sRGB, unless it has a profile. `levels` become black and white."""
    page = frame.page
    icc = page.icc if page.icc[16:20] == _PROFILE_SPACES.get(page.colour) else b""  # Browsers ignore any other.
    frame = frame.changed(frame.pixels[..., : page.colour.channels + bool(page.alpha)], icc=icc)
    if toned := tones.in_srgb(frame):
        frame = toned
    elif frame.page.channels == 1 and (levels or frame.pixels.itemsize > 1):  # A scan seldom fills its 16 bits.
        low, high = levels or (page.low, page.high)
        frame = frame.changed(scaled(frame.pixels, low, high, np.uint8), white=0, low=0, high=255)
    return convert.fitted([frame.changed(chunks=b"")], _BROWSER)[0]


def saved(frame: ImageFrame, *, quick: bool) -> bytes:
    """A PNG or, if it is to be `quick` and is opaque, a JPEG."""
    pixels, file = frame.pixels, io.BytesIO()
    if quick and max(pixels.shape) <= jpeg.LONGEST_SIDE and (pixels[..., 3:] == 255).all():
        Image.fromarray(pixels[..., :3]).save(file, "jpeg", quality=92, subsampling=0, icc_profile=frame.page.icc)
    else:
        Image.fromarray(pixels).save(file, "png", compress_level=1, icc_profile=frame.page.icc)
    return file.getvalue()
