"""When a picture was taken, and how it is rated: from EXIF, XMP or DICOM's tags."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from blindpress.errors import Error
from blindpress.imagefiles.metadata import chunks, exif, ifd, tiff_tags
from blindpress.imagefiles.metadata.pages import decode

_EXIF_DATES = (36867, 36868)  # DateTimeOriginal, DateTimeDigitized
_EXIF_RATING = 18246  # Windows writes it
_XMP_BASIC = b"http://ns.adobe.com/xap/1.0/"
_XMP_DATES = (
    (b"http://ns.adobe.com/exif/1.0/", b"DateTimeOriginal"),
    (b"http://ns.adobe.com/photoshop/1.0/", b"DateCreated"),
    (_XMP_BASIC, b"CreateDate"),
)
# The dates of acquisition, content and study: little-endian with an explicit or an implicit type, or big-endian.
_DICOM_DATE = rb"(?:\x08\0TAG\0(?:DA\x08\0|\x08\0\0\0)|\0\x08\0TAGDA\0\x08)(\d{8})"
_DICOM_DATES = [re.compile(_DICOM_DATE.replace(b"TAG", tag)) for tag in (rb"\x22", rb"\x23", rb"\x20")]
_DATE = re.compile(rb"\s*(\d{4})(?:[-:/]?(\d\d)(?:[-:/]?(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d))?)?)?)?")


class Dating(NamedTuple):
    taken: datetime | None = None  # on the camera's clock
    rating: int | None = None  # from -1, which is rejected, to 5


def of_metadata(metadata: bytes, dimensions: tuple[int, ...]) -> Dating:
    """From what is sealed beside an image's samples."""
    try:
        page = chunks.lifted(decode(metadata, dimensions).pages[0])
    except Error:
        return Dating()
    return _dating(page.exif, page.xmp, page.dicom)


def of_start(start: bytes) -> Dating:
    """From the first bytes of an image that is not coded, such as a camera's RAW file, or of an XMP sidecar."""
    tags = start if start.startswith((b"II*\0", b"MM\0*")) else start.partition(exif.PREFIX)[2]
    return _dating(tags, start, b"")


def _dating(tags: bytes, xmp: bytes, dicom: bytes) -> Dating:
    directory = exif.parsed(tags)[0] if tags else {}
    if not xmp and (packet := directory.get(tiff_tags.FIELDS["xmp"][0])):
        xmp = packet.values.tobytes()
    dates = (_date(text) for text in _date_texts(directory, xmp, dicom))
    stars = re.fullmatch(rb"\s*(-1|[0-5])(\.\d*)?\s*", _property(xmp, _XMP_BASIC, b"Rating"))
    in_exif = ifd.number(directory, _EXIF_RATING, -1)
    return Dating(next(filter(None, dates), None), int(stars[1]) if stars else in_exif if 0 <= in_exif <= 5 else None)


def _date_texts(directory: ifd.Directory, xmp: bytes, dicom: bytes) -> Iterator[bytes]:
    tags = directory | ifd.children(directory, ifd.EXIF)
    yield from (tags[code].values.tobytes() for code in _EXIF_DATES if code in tags)
    yield from (_property(xmp, *name) for name in _XMP_DATES)
    yield from (found[1] for pattern in _DICOM_DATES if (found := pattern.search(dicom)))


def _date(text: bytes) -> datetime | None:
    """None for the zeros or blanks of a camera whose clock was never set."""
    if found := _DATE.match(text):
        year, month, day, *clock = found.groups()
        with suppress(ValueError):
            hour, minute, second = (int(part or 0) for part in clock)
            return datetime(int(year), int(month or 1), int(day or 1), hour, minute, second)
    return None


def _property(xmp: bytes, namespace: bytes, name: bytes) -> bytes:
    """A simple value, as an attribute or as an element, under whichever prefix the packet gives its namespace."""
    prefix = re.search(rb"xmlns:([\w.-]{1,40})\s*=\s*[\"']%b[\"']" % re.escape(namespace), xmp)
    found = prefix and re.search(
        rb"[<\s]%b:%b(?:\s*=\s*[\"']|(?:\s[^<>]{0,200})?>)([^\"'<]{0,60})" % (re.escape(prefix[1]), name), xmp
    )
    return found[1] if found else b""
