"""Tags that mark a place in the stored picture, such as a face, turned with it."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress

from blindpress.codec.jpeg.syntax.edits import Edit, edited
from blindpress.imagefiles.metadata import exif, ifd, orientations, xmp
from blindpress.imagefiles.metadata.orientations import PROBE, turned_point

SUBJECT_AREA, SUBJECT_LOCATION = 37396, 41492

# The Metadata Working Group's regions, which Apple and most galleries write, and ACDSee's copy of their form.
_REGIONS = r"(http://www\.metadataworkinggroup\.com/schemas/regions/|http://ns\.acdsee\.com/regions/)"
_AREA = re.compile(rf"{_REGIONS} (ALG|DLY)?Area( |$)")
_SIZE = re.compile(rf"{_REGIONS} AppliedToDimensions( |$)")
_FIELDS = re.compile(r"\S+/sType/(Area|Dimensions)#? [xywh]( |$)")
_RECTANGLE = re.compile(r"https?://ns\.microsoft\.com/photo/1\.2/t/Region# Rectangle( |$)")
_IPTC = r"http://iptc\.org/std/Iptc4xmpExt/2008-02-29/"
_BOUNDARY = re.compile(rf"{_IPTC} RegionBoundary( |$)")
_BOUNDARY_FIELDS = re.compile(rf"{_IPTC} rb(X|Y|W|H|Unit)( |$)")
_ORIENTATION = re.compile(r"http://ns\.adobe\.com/tiff/1\.0/ Orientation( |$)")
_IN_STORED_PIXELS = re.compile(
    r"http://ns\.adobe\.com/(tiff|exif)/1\.0/ (Image(Width|Length)|Pixel[XY]Dimension|Subject(Area|Location))( |$)"
)


def turned_exif(tags: bytes, orientation: int, height: int, width: int) -> bytes:
    """The subject's centre, and its size if that is a rectangle's. `height` and `width` are the stored picture's."""
    out = bytearray(tags)
    directory = ifd.children(exif.parsed(out)[0], ifd.EXIF)
    for code in (SUBJECT_AREA, SUBJECT_LOCATION):
        if code not in directory or directory[code].kind != ifd.SHORT or directory[code].values.size < 2:
            continue
        values = directory[code].values
        x, y = turned_point(min(values[0] / width, 1), min(values[1] / height, 1), orientation)
        across, down = (height, width) if orientation > 4 else (width, height)
        values[:2] = min(round(x * across), 0xFFFF), min(round(y * down), 0xFFFF)
        if values.size == 4 and orientation > 4:
            values[2:] = values[:1:-1].copy()
    return bytes(out)


def turned_xmp(packet: bytes, orientation: int) -> bytes:
    """Copies of EXIF's sizes go, rather than be kept true a second time."""
    if orientation == 1:
        return packet
    edits = list[Edit]()
    for fields in _structures(packet, _AREA, _FIELDS) + _structures(packet, _SIZE, _FIELDS):
        with suppress(ValueError):  # What is no number is left as it is.
            edits += list(_turned_area(fields, orientation))
    for fields in _structures(packet, _BOUNDARY, _BOUNDARY_FIELDS):
        with suppress(ValueError):
            edits += list(_turned_boundary(fields, orientation))
    for value in xmp.values(packet, _RECTANGLE):
        with suppress(ValueError):
            left, top, width, height = map(float, value.text.split(b","))
            numbers = _turned_rectangle(left, top, width, height, orientation)
            edits.append(value.changed(b", ".join(map(_text, numbers))))
    return xmp.without(edited(packet, xmp.outermost(edits)), _IN_STORED_PIXELS)


def upright_sidecar(sidecar: bytes, orientation: int | None = None) -> bytes:
    """An XMP sidecar, for its picture once that has been turned upright from this `orientation`.

    By default that is the sidecar's own. Where the two differ, the sidecar goes on to say the turn that is left.
    """
    stated = [value for value in xmp.values(sidecar, _ORIENTATION) if re.fullmatch(rb"[1-8]", value.text)]
    if not stated:
        return turned_xmp(sidecar, orientation or 1)
    wanted = int(stated[0].text)
    done = orientation or wanted
    left = orientations.that_gives(orientations.turned(PROBE, wanted), stored=orientations.turned(PROBE, done))
    return turned_xmp(edited(sidecar, xmp.outermost(value.changed(b"%d" % left) for value in stated)), done)


def _structures(packet: bytes, names: re.Pattern[str], fields: re.Pattern[str]) -> list[list[xmp.Value]]:
    """The values of these fields in each structure of this name."""
    values = xmp.values(packet, fields)
    starts = [value.start for value in values]
    structures = xmp.outermost(cut for _, cut in xmp.Properties(packet, names).cuts)
    return [values[bisect_left(starts, each.start) : bisect_left(starts, each.end)] for each in structures]


def _turned_area(values: list[xmp.Value], orientation: int) -> Iterator[Edit]:
    """Its x and y are those of its centre."""
    fields = {value.name: value for value in values}
    if fields.keys() >= {"x", "y"}:
        yield from _turned_corner(fields["x"], fields["y"], orientation)
    if fields.keys() >= {"w", "h"} and orientation > 4:
        yield fields["w"].changed(fields["h"].text)
        yield fields["h"].changed(fields["w"].text)


def _turned_boundary(values: list[xmp.Value], orientation: int) -> Iterator[Edit]:
    """A rectangle from its top left, a circle's centre or a polygon's corners, unless they are in pixels."""
    fields = {value.name: value for value in values}
    if "rbUnit" not in fields or fields["rbUnit"].text != b"relative":
        return
    if fields.keys() >= {"rbX", "rbY", "rbW", "rbH"}:
        sides = [fields[name] for name in ("rbX", "rbY", "rbW", "rbH")]
        left, top, width, height = (float(side.text) for side in sides)
        for side, number in zip(sides, _turned_rectangle(left, top, width, height, orientation), strict=True):
            yield side.changed(_text(number))
        return
    across = [value for value in values if value.name == "rbX"]
    down = [value for value in values if value.name == "rbY"]
    for x, y in zip(across, down, strict=True):
        yield from _turned_corner(x, y, orientation)


def _turned_corner(x: xmp.Value, y: xmp.Value, orientation: int) -> Iterator[Edit]:
    across, down = turned_point(float(x.text), float(y.text), orientation)
    yield x.changed(_text(across))
    yield y.changed(_text(down))


def _turned_rectangle(left: float, top: float, width: float, height: float, orientation: int) -> tuple[float, ...]:
    x, y = turned_point(left + width / 2, top + height / 2, orientation)
    if orientation > 4:
        width, height = height, width
    return x - width / 2, y - height / 2, width, height


def _text(number: float) -> bytes:
    return (b"%.6f" % number).rstrip(b"0").removesuffix(b".")
