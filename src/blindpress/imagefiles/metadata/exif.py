"""EXIF and XMP. EXIF is changed in place, since makers' notes hold offsets that nobody else can move."""

import re
import struct

from blindpress.errors import DamagedImageError, LimitError
from blindpress.imagefiles.metadata import ifd

PREFIX = b"Exif\0\0"
ORIENTATION = 274

_THUMBNAIL, _THUMBNAIL_LENGTH = 513, 514
_ACROSS_AND_DOWN = ((256, 257), (282, 283), (40962, 40963))  # sizes and resolutions
_XMP_ORIENTATION = re.compile(rb"""(tiff:Orientation\s*(?:=\s*["']|>)\s*)[2-8]""")


def parsed(exif: bytes | bytearray) -> tuple[ifd.Directory, str]:
    """The first directory and the byte order; no tags if `exif` can't be read."""
    try:
        structure = ifd.Structure(exif)
        return {} if structure.big else structure.directory(structure.first)[0], structure.order
    except DamagedImageError:
        return {}, "<"


def orientation(exif: bytes) -> int:
    value = ifd.number(parsed(exif)[0], ORIENTATION) if exif else 1
    return value if 1 <= value <= 8 else 1


def without_thumbnail(exif: bytes | None) -> bytes:
    """The thumbnail is often larger than a whole preview. Zeros take its place, and deflate to nothing."""
    exif = (exif or b"").removeprefix(PREFIX)
    try:
        structure = ifd.Structure(exif)
        link = structure.directory(structure.first)[1]
        in_use = list(structure.spans)
        (following,) = struct.unpack_from(structure.order + "I", exif, link)
        thumbnail = structure.directory(following)[0] if following else {}
    except (DamagedImageError, struct.error):
        return exif
    start = ifd.number(thumbnail, _THUMBNAIL)
    end = min(start + ifd.number(thumbnail, _THUMBNAIL_LENGTH), len(exif))
    out = bytearray(exif)
    out[link : link + 4] = bytes(4)
    if 0 <= start < end and not any(begin < end and start < stop for begin, stop in in_use):
        out[start:end] = bytes(end - start) if end < len(exif) else b""
    return bytes(out)


def without_padding(exif: bytes) -> bytes:
    """Some phones follow their tags with more zeros than a JPEG has room for."""
    try:
        structure = ifd.Structure(exif)
        list(structure.directories(structure.first))
    except (DamagedImageError, LimitError):
        return exif
    return exif[: max(len(exif.rstrip(b"\0")), *(end for _, end in structure.spans))]


def upright_exif(exif: bytes, *, transposed: bool) -> bytes:
    """The tags of a picture that has been turned upright."""
    directory, order = parsed(exif)
    out = bytearray(exif)
    if tag := directory.get(ORIENTATION):
        struct.pack_into(order + "HIHH", out, tag.position + 2, ifd.SHORT, 1, 1, 0)
    tags = directory | ifd.children(directory, ifd.EXIF)
    for across, down in _ACROSS_AND_DOWN:
        if transposed and across in tags and down in tags:
            one, other = (slice(tags[code].position + 2, tags[code].position + 12) for code in (across, down))
            out[one], out[other] = out[other], out[one]
    return bytes(out)


def upright_xmp(xmp: bytes) -> bytes:
    return _XMP_ORIENTATION.sub(rb"\g<1>1", xmp)
