"""The location in EXIF, XMP, IPTC and Photoshop's resources. Each is overwritten in place, and keeps its length."""

import re
import struct
from collections.abc import Callable, Iterable, Sequence

from blindpress.errors import DamagedImageError
from blindpress.imagefiles.metadata import exif, ifd, iptc, tiff_tags, xmp

Span = tuple[int, int]

# The own name of an XMP property, or the keyword of a PNG's text, that gives a place or hides other data.
NAMES = (
    r"(?i:\S*(gps|latitude|longt?itude|altitude|location|makernote|earthpos)\S*"
    r"|city|state|(country|province|ciadr|geo(tag|pos|point|code|name))\S*|worldregion|coverage|place(name)?"
    r"|lat|long?|lng|thumbnails|data|hasextendedxmp)"
)
_PROPERTIES = re.compile(
    rf"(\S+ )?{NAMES}( |$)|{xmp.OF_A_VIDEO}"
    r"|\S*(w3\.org/2003/01/geo/|georss\.org|rs\.tdwg\.org/dwc/|sonyericsson\.com/cell/)"  # The last names a mast.
)
_LISTED_VIDEO = re.compile(  # among the files that Google's Container says are appended
    rb"""<rdf:li\b(?:(?!</?rdf:li\b).)*?:Mime\s*(?:=\s*["']|>)video/(?:(?!</?rdf:li\b).)*+</rdf:li>""", re.DOTALL
)
_PACKET_END = re.compile(rb"[\s\0]*+(<\?xpacket end=.{3}\s*\?>)?[\s\0]*+")

_MAKERS_NOTE, _PHOTOSHOP = 37500, 34377
_APPLES_NOTE = b"Apple iOS\0"  # It has no known field for a place, and says how bright an HDR picture is.
_GEOTIFF = {33550, 33920, 33922, 34264, 34735, 34736, 34737, 42112, 50844}
_OPAQUE = {_MAKERS_NOTE, 37724, 50740, 52545}  # and Photoshop's layers, DNG's private data, content credentials
_IPTC_PLACES = {26, 27, 90, 92, 95, 100, 101, 200, 201, 202}  # in record 2; the last three are a preview
_IPTC_RESOURCE, _UNUSED_RESOURCE = 0x404, 4999
_HIDING_RESOURCES = {0x409, 0x40C, 0x422, 0x423, 0x424, 0x425}  # thumbnails, copies of EXIF and XMP, IPTC's checksum


def clean_exif(data: memoryview) -> None:
    """The thumbnail goes too."""
    data = data[len(exif.PREFIX) :] if data[: len(exif.PREFIX)] == exif.PREFIX else data
    try:
        structure = ifd.Structure(data)
        link = structure.directory(structure.first)[1]
        wipe(data[link : link + (8 if structure.big else 4)])
        clean_directories(structure)
        structure = ifd.Structure(data)
        list(structure.directories(structure.first))
        wipe_outside(data, structure.spans)
    except DamagedImageError:
        data[:] = ifd.header("<").ljust(len(data), b"\0")[: len(data)]


def clean_directories(structure: ifd.Structure) -> None:
    """Take entries out of each directory that has been read. What they pointed to is left for the caller to wipe."""
    data, (count, size, link_size) = structure.data, ("Q", 20, 8) if structure.big else ("H", 12, 4)
    for offset, (directory, link) in structure.found.items():
        for code, clean in _NESTED.items():
            if code in directory:
                clean(directory[code].values.view("u1").data)
        kept = [data[tag.position : tag.position + size] for code, tag in directory.items() if _stays(code, tag)]
        entries = b"".join([struct.pack(structure.order + count, len(kept)), *kept, data[link : link + link_size]])
        place = data[offset : link + link_size]
        place[:] = entries.ljust(len(place), b"\0")[: len(place)]


def _stays(code: int, tag: ifd.Tag) -> bool:
    if code == _MAKERS_NOTE:
        return tag.values[: len(_APPLES_NOTE)].tobytes() == _APPLES_NOTE
    return code != ifd.GPS and code not in _GEOTIFF | _OPAQUE


def clean_xmp(data: memoryview) -> None:
    """Spaces take the place of what goes, which is everything if the packet can't be parsed."""
    packet = bytes(data)
    found = xmp.Properties(packet, _PROPERTIES)
    spans = [cut[:2] for cut in xmp.outermost(cut for _, cut in found.cuts)]
    spans += [video.span() for video in _LISTED_VIDEO.finditer(packet)]
    if not found.end or not _PACKET_END.fullmatch(packet, found.end):
        spans.append((found.end, len(packet)))
    for start, end in spans:
        data[start:end] = b" " * (end - start)


def clean_iptc(data: memoryview) -> None:
    found = ((name, value) for name, value in iptc.datasets(data) if name[0] != 2 or name[1] not in _IPTC_PLACES)
    kept = [bytes([0x1C, *name]) + len(value).to_bytes(2) + value for name, value in found]
    data[:] = b"".join(kept).ljust(len(data), b"\0")


def clean_photoshop(data: memoryview) -> None:
    """A resource is "8BIM", a number, a name and a length, and then its content; each is padded to an even length."""
    at = 0
    while bytes(data[at : at + 4]) == b"8BIM" and at + 12 <= len(data):
        number, start = int.from_bytes(data[at + 4 : at + 6]), at + 12 + (data[at + 6] & ~1)
        length = int.from_bytes(data[start - 4 : start])
        if number == _IPTC_RESOURCE:
            clean_iptc(data[start : start + length])
        elif number in _HIDING_RESOURCES:
            data[at + 4 : at + 6] = _UNUSED_RESOURCE.to_bytes(2)
            wipe(data[start : start + length])
        at = start + length + length % 2
    wipe(data[at:])


def in_pieces(clean: Callable[[memoryview], object], pieces: Sequence[memoryview]) -> None:
    """Clean what a file has cut into `pieces`."""
    joined = memoryview(bytearray().join(pieces))
    clean(joined)
    for piece in pieces:
        piece[:], joined = joined[: len(piece)], joined[len(piece) :]


def wipe(data: memoryview) -> None:
    data[:] = bytes(len(data))


def wipe_outside(data: memoryview, spans: Iterable[Span]) -> None:
    """An editor that removes a tag often leaves its value behind."""
    reached = 0
    for start, end in [*sorted(spans), (len(data), len(data))]:
        wipe(data[reached:start])
        reached = max(reached, end)


_NESTED = {tiff_tags.FIELDS["xmp"][0]: clean_xmp, tiff_tags.FIELDS["iptc"][0]: clean_iptc, _PHOTOSHOP: clean_photoshop}
