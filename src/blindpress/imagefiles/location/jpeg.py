"""The location in a JPEG, and in the images that are appended to it."""

import re

from blindpress.codec.jpeg.syntax.markers import START, segments
from blindpress.codec.jpeg.syntax.outline import outline_of
from blindpress.errors import DamagedImageError
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.location import tags
from blindpress.imagefiles.metadata import exif

_APPLICATIONS = range(0xE0, 0xF0)
_HARMLESS = {  # how the segments start that only say how to show the picture, by their markers
    0xE0: (b"JFIF\0",),
    0xE2: (jpeg.ICC, jpeg.INDEX, b"urn:iso:std:iso:ts:21496"),
    0xEA: (b"AROT\0",),
    0xEE: (b"Adobe",),
}
_NEXT_IMAGE = re.compile(rb"\0*+(?=\xff\xd8\xff)")


def clean_file(file: bytearray) -> list[memoryview]:
    """Whatever follows the last image is cut off: it may be a video, or a maker's record of the network."""
    data, view = bytes(file), memoryview(file)
    images, listed = [(0, _clean_image(view, data, 0))], jpeg.listed_images(data)
    while True:
        end = images[-1][1]
        starts = [start for start in listed if start >= end and data.startswith(START, start)][:1]
        if not (starts := [found.end()] if (found := _NEXT_IMAGE.match(data, end)) else starts):
            break
        try:
            images.append((starts[0], _clean_image(view, data, starts[0])))
        except DamagedImageError:
            break
    tags.wipe_outside(view[:end], images)
    return [view[:end]]


def clean_stream(stream: memoryview) -> None:
    """A JPEG inside another file. It may be no more than tables."""
    if stream[: len(START)] == START:
        _clean_segments(stream, bytes(stream), 0, len(stream))


def _clean_image(view: memoryview, data: bytes, start: int) -> int:
    """Returns its end."""
    end = outline_of(data, start).end
    _clean_segments(view, data, start, end)
    return end


def _clean_segments(view: memoryview, data: bytes, start: int, end: int) -> None:
    resources = []
    for segment in segments(data, start):
        body, content = segment.body, view[segment.start : segment.start + len(segment.body)]
        if segment.marker not in _APPLICATIONS or body.startswith(_HARMLESS.get(segment.marker, ())):
            pass
        elif body.startswith(exif.PREFIX):
            tags.clean_exif(content)
        elif body.startswith(jpeg.XMP):
            tags.clean_xmp(content[len(jpeg.XMP) :])
        elif body.startswith(jpeg.PHOTOSHOP):
            resources.append(content[len(jpeg.PHOTOSHOP) :])
        else:
            tags.wipe(content)
        if segment.end >= end:
            break
    tags.in_pieces(tags.clean_photoshop, resources)
