"""Tags that measure a picture in pixels, kept true when it is resized. It keeps its size on paper and on a map."""

import re
import struct
from dataclasses import replace
from fractions import Fraction

import numpy as np

from blindpress.codec.jpeg.syntax.edits import edited
from blindpress.imagefiles.metadata import chunks, exif, ifd, regions, slides, tiff_tags, xmp
from blindpress.imagefiles.metadata.pages import Page

_WIDTHS, _HEIGHTS = (tiff_tags.WIDTH, 40962), (tiff_tags.HEIGHT, 40963)
_RESOLUTIONS = ((tiff_tags.RESOLUTION_ACROSS, tiff_tags.RESOLUTION_DOWN), (41486, 41487))  # on paper, and on the sensor
_UNKNOWN_RESOLUTION = 72  # what EXIF prescribes when there is none
_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION = 33550, 33922, 34264  # GeoTIFF's
_SHAPE_IN_TEXT = re.compile(rb'\{"shape": \[|shape=\(|<\?xml.{0,2000}?<OME|<OME', re.DOTALL)  # tifffile's and OME's
_COPIES_IN_XMP = re.compile(
    r"http://ns\.adobe\.com/(tiff|exif)/1\.0/ "
    r"(Image(Width|Length)|Pixel[XY]Dimension|(FocalPlane)?[XY]Resolution|Subject(Area|Location))( |$)"
)
# A panorama's place on its sphere, and the size of the picture in which regions were marked.
_SIZES_IN_XMP = re.compile(
    r"http://ns\.google\.com/photos/1\.0/panorama/ (CroppedArea|FullPano|LargestValidInteriorRect)"
    r"|http://ns\.adobe\.com/xap/1\.0/sType/Dimensions# [wh]( |$)"
)
_ACROSS = re.compile("Width|Left|^w$")
_CHUNKS_IN_PIXELS = (b"oFFs", b"sCAL")


def rescaled(page: Page, height: int, width: int) -> Page:
    """The tags of `page`, which were written for this `height` and `width`, for its own."""
    across, down = Fraction(page.width, width), Fraction(page.height, height)
    kept = [
        (name, _dots(bytes(data), across, down) if name == b"pHYs" and len(data) == 9 else data)
        for name, data in chunks.unpack(page.chunks)
        if name not in _CHUNKS_IN_PIXELS
    ]
    packet = _xmp(xmp.without(page.xmp, _COPIES_IN_XMP), across, down)
    tags = slides.rescaled(_exif(page, across, down), across, down)
    return replace(page, exif=tags, xmp=packet, chunks=chunks.pack(kept), quantisers=b"")


def _xmp(packet: bytes, across: Fraction, down: Fraction) -> bytes:
    edits = []
    for value in xmp.values(packet, _SIZES_IN_XMP):
        if re.fullmatch(rb"-?\d{1,9}", value.text):
            ratio = across if _ACROSS.search(value.name) else down
            edits.append(value.changed(b"%d" % round(int(value.text) * ratio)))
    return edited(packet, edits)


def _dots(data: bytes, across: Fraction, down: Fraction) -> bytes:
    *dots, unit = struct.unpack(">IIB", data)
    scaled = (max(round(value * ratio), 1) for value, ratio in zip(dots, (across, down), strict=True))
    return struct.pack(">IIB", *scaled, unit) if unit else data  # With no unit, it gives a pixel's shape.


def _exif(page: Page, across: Fraction, down: Fraction) -> bytes:
    """Changed in place: a tag's values are a view of the bytes that it was read from."""
    out = bytearray(page.exif)
    first, order = exif.parsed(out)
    tags = first | ifd.children(first, ifd.EXIF)
    for codes, side in ((_WIDTHS, page.width), (_HEIGHTS, page.height)):
        for position in (tags[code].position for code in codes if code in tags):
            struct.pack_into(order + "HII", out, position + 2, ifd.LONG, 1, side)
    for codes in _RESOLUTIONS:
        for tag, ratio in zip(map(tags.get, codes), (across, down), strict=True):
            if tag and tag.kind == ifd.RATIONAL and tag.values.size == 2 and tag.values.all():
                old = Fraction(*tag.values.tolist())
                if old != _UNKNOWN_RESOLUTION:
                    tag.values[:] = (old * ratio).limit_denominator(2**31 // int(old + 2) or 1).as_integer_ratio()
    x, y = float(across), float(down)
    factors = {
        (regions.SUBJECT_AREA, "u"): [x, y],
        (regions.SUBJECT_LOCATION, "u"): [x, y],
        (_PIXEL_SCALE, "f"): [1 / x, 1 / y, 1],
        (_TIE_POINTS, "f"): [x, y, 1, 1, 1, 1],
        (_TRANSFORMATION, "f"): [1 / x, 1 / y, 1, 1],
    }
    for (code, kind), pattern in factors.items():
        if code in tags and (values := tags[code].values).dtype.kind == kind:
            with np.errstate(all="ignore"):
                values[:] = values * np.resize(pattern, values.size)
    if (text := first.get(tiff_tags.DESCRIPTION)) and _SHAPE_IN_TEXT.match(text.values.tobytes()):
        text.values[:] = 0
    return bytes(out)
