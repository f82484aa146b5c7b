"""The dates and ratings in EXIF, XMP, IPTC, PNG's texts and DICOM's tags, and which date counts."""

import re
import struct
from bisect import bisect_right
from enum import IntEnum, auto

from blindpress.imagefiles.metadata import chunks, exif, ifd, iptc, tiff_tags
from blindpress.imagefiles.metadata.dating.dated import Dated, combined, of_text
from blindpress.imagefiles.metadata.pages import Page
from blindpress.imagefiles.window import Window

MOST_BYTES = 4 << 20  # that are read of one block of tags


class Rank(IntEnum):
    """The first counts. When a picture was taken comes before when it was scanned or saved."""

    EXIF_ORIGINAL = auto()
    XMP_ORIGINAL = auto()
    IPTC = auto()
    CONTAINER = auto()  # a format's own field for it
    MAKER = auto()  # a camera's own notes in a video
    MOVIE_HEADER = auto()
    EXIF_DIGITIZED = auto()
    XMP_CREATED = auto()


_EXIF_DATES = {36867: Rank.EXIF_ORIGINAL, 36868: Rank.EXIF_DIGITIZED}
_EXIF_RATING = 18246  # Windows writes it
_TAG_XMP = tiff_tags.FIELDS["xmp"][0]
_TAG_IPTC = tiff_tags.FIELDS["iptc"][0]
_TAG_PHOTOSHOP = 34377
_WANTED_TAGS = {*_EXIF_DATES, _EXIF_RATING, _TAG_XMP, _TAG_IPTC, _TAG_PHOTOSHOP, ifd.EXIF}
_TAG_BYTES = {ifd.SHORT: 2, ifd.LONG: 4, ifd.IFD: 4, 16: 8, 18: 8}  # of a value, by its type; others have 1

_XMP_BASIC = b"http://ns.adobe.com/xap/1.0/"
_XMP_DATES = (
    (b"http://ns.adobe.com/exif/1.0/", b"DateTimeOriginal", Rank.XMP_ORIGINAL),
    (b"http://ns.adobe.com/photoshop/1.0/", b"DateCreated", Rank.XMP_ORIGINAL),
    (_XMP_BASIC, b"CreateDate", Rank.XMP_CREATED),
)
_XMP_STARS = re.compile(rb"\s*(-1|[0-5])(\.\d*)?\s*")
_MOST_PREFIXES = 4  # that a packet is taken to give one namespace
_PERCENT_FOR_STARS = (1, 13, 38, 63, 88)  # where each of Windows's stars begins

_IPTC_DATE = (2, 55)
_IPTC_TIME = (2, 60)

# Elements of group 8: the date and the time of acquisition, content, study and series; and acquisition's in one.
_DICOM_DATES = ((0x22, 0x32), (0x23, 0x33), (0x20, 0x30), (0x21, 0x31), (0x2A, None))
_DICOM_LAST = (0x0008, 0x0033)
_DICOM_LONG_TYPES = (b"OB", b"OD", b"OF", b"OL", b"OV", b"OW", b"SQ", b"SV", b"UC", b"UN", b"UR", b"UT", b"UV")
_DICOM_UNDEFINED_LENGTH = 0xFFFFFFFF


class Clues:
    """Gathers what one file says. Whatever can't be read says nothing."""

    def __init__(self) -> None:
        self._found: list[tuple[Rank, Dated]] = []

    def verdict(self) -> Dated:
        return combined(dated for _, dated in sorted(self._found, key=lambda found: found[0]))

    def add(self, dated: Dated, rank: Rank = Rank.CONTAINER) -> None:
        self._found.append((rank, dated))

    def add_percent(self, percent: int) -> None:
        """A rating as Windows gives it to a video."""
        self.add(Dated(rating=bisect_right(_PERCENT_FOR_STARS, percent)))

    def add_page(self, page: Page) -> None:
        page = chunks.lifted(page)
        self.add_exif(page.exif)
        self.add_xmp(page.xmp)
        self.add_iptc(page.iptc)
        self.add(of_text(chunks.text(page, b"exif:DateTimeOriginal")), Rank.EXIF_ORIGINAL)  # ImageMagick's copy
        self.add(of_text(chunks.text(page, b"Creation Time"), convert_utc=True))
        if page.dicom:
            self.add_dicom(page.dicom[1:], implicit=page.dicom[0] == 0, big_endian=page.dicom[0] == 2)

    def add_exif(self, data: bytes) -> None:
        self.add_tiff(Window.of_bytes(data.removeprefix(exif.PREFIX)))

    def add_tiff(self, file: Window) -> None:
        tags = _tags(file)
        for code, rank in _EXIF_DATES.items():
            self.add(of_text(tags.get(code, b"")), rank)
        stars = tags.get(_EXIF_RATING, b"").strip(b"\0")  # so the order of its bytes doesn't matter
        if _EXIF_RATING in tags and int.from_bytes(stars) <= 5:
            self.add(Dated(rating=int.from_bytes(stars)))
        self.add_xmp(tags.get(_TAG_XMP, b""))
        self.add_iptc(tags.get(_TAG_IPTC) or iptc.records(tags.get(_TAG_PHOTOSHOP, b"")))

    def add_xmp(self, packet: bytes) -> None:
        if not packet:
            return
        # A pantry holds the properties of other files, which were placed in this one.
        before, _, rest = packet.partition(b":Pantry>")
        packet = before + b">" + rest.rpartition(b":Pantry>")[2]
        for namespace, name, rank in _XMP_DATES:
            self.add(combined(map(of_text, _xmp_values(packet, namespace, name))), rank)
        ratings = map(_XMP_STARS.fullmatch, _xmp_values(packet, _XMP_BASIC, b"Rating"))
        self.add(combined(Dated(rating=int(stars[1])) for stars in ratings if stars))

    def add_iptc(self, records: bytes) -> None:
        found = dict(iptc.datasets(records))
        day = found.get(_IPTC_DATE, b"")
        if day.isdigit():  # Zeros stand for a day or a month that is not known.
            day = day[:4] + b"".join(part.replace(b"00", b"01") for part in (day[4:6], day[6:8]))
        self.add(of_text(day + b" " + found.get(_IPTC_TIME, b"")), Rank.IPTC)

    def add_dicom(self, dataset: bytes, *, implicit: bool, big_endian: bool) -> None:
        found = _dicom_elements(dataset, implicit=implicit, order=">" if big_endian else "<")
        for date, time in _DICOM_DATES:
            clock = found.get(time, b"") if time else b""
            if len(clock) == 2:  # The standard allows an hour alone.
                clock += b"00"
            self.add(of_text(found.get(date, b"") + b" " + clock))


def _xmp_values(packet: bytes, namespace: bytes, name: bytes) -> list[bytes]:
    """A simple property's, as an attribute or an element. Unlike an XML parser, this reads a malformed packet too."""
    declared = re.findall(rb"xmlns:([\w.-]{1,40})\s*=\s*[\"']%b[\"']" % re.escape(namespace), packet)
    prefixes = list(dict.fromkeys(declared))[:_MOST_PREFIXES]
    pattern = rb"[<\s]%b:%b(?:\s*=\s*[\"']|(?:\s[^<>]{0,200})?>)([^\"'<]{0,60})"
    return [value for prefix in prefixes for value in re.findall(pattern % (re.escape(prefix), name), packet)]


def _tags(file: Window) -> dict[int, bytes]:
    """The wanted tags of the first directory and of its EXIF directory, with nothing else read.

    Olympus's and Panasonic's RAW files differ from a TIFF only in the number after the byte order.
    """
    header = file[:16]
    if len(header) < 16 or header[:2] not in (b"II", b"MM"):
        return {}
    order = "<" if header[:2] == b"II" else ">"
    big = b"+" in header[2:4]
    (first,) = struct.unpack_from(order + ("8xQ" if big else "4xI"), header)
    tags = _directory(file, first, order, big=big)
    if ifd.EXIF in tags:
        tags |= _directory(file, _number(tags[ifd.EXIF][:8], order), order, big=big)
    return tags


def _directory(file: Window, offset: int, order: str, *, big: bool) -> dict[int, bytes]:
    entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))
    first = offset + (8 if big else 2)
    entries = file.part(first, first + entry.size * _number(file[offset:first], order))[:MOST_BYTES]
    whole = entries[: len(entries) - len(entries) % entry.size]
    wanted = {code: rest for code, *rest in entry.iter_unpack(whole) if code in _WANTED_TAGS}
    tags = {}
    for code, (kind, count, field) in wanted.items():
        length = min(count * _TAG_BYTES.get(kind, 1), MOST_BYTES)
        tags[code] = field[:length] if length <= len(field) else file.part(_number(field, order))[:length]
    return tags


def _number(data: bytes, order: str) -> int:
    return int.from_bytes(data, "little" if order == "<" else "big")


def _dicom_elements(dataset: bytes, *, implicit: bool, order: str) -> dict[int, bytes]:
    """The first ones of group 8, by number (PS3.5, 7.1). A listing must not depend on whether pydicom is installed."""
    found = {}
    at = 0
    while at + 12 <= len(dataset):
        group, element, kind, length = struct.unpack_from(order + "HH2sH", dataset, at)
        if (group, element) > _DICOM_LAST:
            break
        at += 8
        if implicit:
            length = _number(dataset[at - 4 : at], order)
        elif kind in _DICOM_LONG_TYPES:
            length = _number(dataset[at : at + 4], order)
            at += 4
        if length == _DICOM_UNDEFINED_LENGTH:  # a sequence, which ends at its delimiter
            length = len(dataset[at:].partition(struct.pack(order + "HH", 0xFFFE, 0xE0DD))[0]) + 8
        if group == 8:
            found[element] = dataset[at : at + length].strip(b" \0")
        at += length
    return found
