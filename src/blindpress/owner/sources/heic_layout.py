"""Where a HEIC's HEVC slices lie in the file, and in its picture (ISO/IEC 23008-12, and 14496-15 for "hvcC").

Only an encoder needs this. A mistake here would make a file larger, but it would still come back.
"""

import struct
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from blindpress.codec.hevc import record, stream
from blindpress.codec.hevc.guide import Framing, Place
from blindpress.codec.hevc.model.state import FULL_GUIDE, NO_GUIDE, THUMBNAIL_GUIDE
from blindpress.codec.hevc.stream import Located
from blindpress.codec.hevc.syntax import headers
from blindpress.codec.hevc.syntax.headers import Colours
from blindpress.codec.hevc.syntax.tools import UnusualError, require
from blindpress.errors import DamagedError
from blindpress.format.wire import Reader
from blindpress.imagefiles import heif
from blindpress.imagefiles.heif import Heif, Item

_MOST_NOTES = 16
_MOST_SLICES = record.MOST_GAPS // 2  # The other gaps are for quotations.
_MOST_UNITS = 512  # in one item
_SHARES = {1: 1, 9: 2}  # for the matrices of BT.709 and BT.2020. Any other is taken for BT.601's


class Layout(NamedTuple):
    slices: list[Located]  # in the file's order
    notes: list[range]  # where it has metadata

    @property
    def picture_bytes(self) -> int:
        """Of the frames' slices."""
        return sum(len(each.span) for each in self.slices if each.place.strength != NO_GUIDE)

    def slices_given(self, only_thumbnail: bool) -> list[Located]:
        """The slices, when the frames' guide is a thumbnail, or is more."""
        strength = THUMBNAIL_GUIDE if only_thumbnail else FULL_GUIDE
        places = [each.place._replace(strength=min(each.place.strength, strength)) for each in self.slices]
        return [each._replace(place=place) for each, place in zip(self.slices, places, strict=True)]


def layout_of(data: bytes, frames: int, pixels: int) -> Layout:
    """Of a file that was read as so many frames, and pixels in all. Raises an ImageError unless it is a usual one."""
    file = heif.parse(data)
    try:
        return _layout(file, data, frames, pixels)
    except (DamagedError, struct.error) as error:
        raise UnusualError("the HEIC's properties are cut short") from error


def _layout(file: Heif, data: bytes, frames: int, pixels: int) -> Layout:
    places: dict[Item, tuple[Place, Colours | None]] = {}
    for frame, picture in enumerate(_pictures(file)[:frames]):
        xs, ys, transposed = _shown(picture)
        framing = Framing(int(transposed), reversed_columns=int(xs.step < 0), reversed_rows=int(ys.step < 0))
        for tile, left, top in _tiles(file, picture):
            place = Place(FULL_GUIDE, frame, left - min(xs[0], xs[-1]), top - min(ys[0], ys[-1]), framing)
            places.setdefault(tile, (place, _stated_colours(picture) or _stated_colours(tile)))
    for item in file.items.values():
        if item.type == b"hvc1":
            places.setdefault(item, (Place(NO_GUIDE, 0, 0, 0, Framing()), None))

    found = []
    room = stream.most_samples(pixels)
    for item, (corner, colours) in places.items():
        try:
            slices = list(_slices(data, item))
        except UnusualError:
            require(corner.strength == NO_GUIDE, "its picture is not one that phones write")
            continue
        for span, each in slices:
            matrix, full_range = colours or each.colours
            framing = corner.framing._replace(full_range=int(full_range), shares=_SHARES.get(matrix, 0))
            place = corner._replace(left=corner.left + each.left, top=corner.top + each.top, framing=framing)
            room -= each.tools.width * each.tools.height
            if room >= 0 and max(abs(place.left), abs(place.top)) <= record.FARTHEST:
                found.append(Located(span, each.tools, each.scaling, place))
    require(0 < len(found) <= _MOST_SLICES, "it has no slices, or too many")
    found.sort(key=lambda each: each.span.start)
    require(all(one.span.stop <= other.span.start for one, other in pairwise(found)), "its items overlap")
    return Layout(found, list(islice(_notes(file, data), _MOST_NOTES)))


def _pictures(file: Heif) -> list[Item]:
    """In the order of their frames: the primary one, and then any that is not a part or a companion of another."""
    parts = {part for item in file.items.values() for part in file.linked_from(item, b"dimg")}
    others = [
        item
        for item in sorted(file.items.values(), key=lambda item: item.number)
        if item.type in (b"hvc1", b"grid") and item not in parts and item is not file.primary
        if not (file.linked_from(item, b"thmb") or file.linked_from(item, b"auxl"))
    ]
    return [file.primary, *others]


def _size(item: Item) -> tuple[int, int]:
    width, height = struct.unpack_from(">II", item.property(b"ispe") or b"", 4)
    require(min(width, height) > 0 and max(width, height) <= record.FARTHEST, "it has no valid size")
    return width, height


def _tiles(file: Heif, picture: Item) -> Iterator[tuple[Item, int, int]]:
    """Each with its corner."""
    if picture.type != b"grid":
        yield picture, 0, 0
        return
    columns = struct.unpack_from("4B", file.content(picture))[3] + 1
    for number, tile in enumerate(file.linked_from(picture, b"dimg")):
        width, height = _size(tile)
        yield tile, number % columns * width, number // columns * height


def _shown(item: Item) -> tuple[range, range, bool]:
    """The x and the y of the coded picture that are shown, each in its order; and whether they are swapped."""
    columns, rows = map(range, _size(item))
    transposed = False
    for name, content, _ in item.properties:
        if name == b"irot":
            for _ in range(Reader(content).byte() & 3):  # anticlockwise
                columns, rows = rows, columns[::-1]
                transposed = not transposed
        elif name == b"imir" and Reader(content).byte() & 1:
            columns = columns[::-1]
        elif name == b"imir":
            rows = rows[::-1]
        elif name == b"clap":
            fields = struct.unpack_from(">4IiIiI", content)
            require(all(fields[1::2]), "its crop is unsound")
            width, height, across, down = (fields[at] / fields[at + 1] for at in range(0, 8, 2))
            columns = _cropped(columns, width, across)
            rows = _cropped(rows, height, down)
    return (rows, columns, True) if transposed else (columns, rows, False)


def _cropped(places: range, length: float, shift: float) -> range:
    start = max(int(shift + (len(places) - length) / 2), 0)
    kept = places[start : start + round(length)]
    require(kept, "its crop is unsound")
    return kept


def _stated_colours(item: Item) -> Colours | None:
    for name, content, _ in item.properties:
        if name == b"colr" and content.startswith(b"nclx"):
            matrix, flags = struct.unpack_from(">HB", content, 8)
            return Colours(matrix, flags >= 0x80)
    return None


def _slices(data: bytes, item: Item) -> Iterator[tuple[range, headers.Slice]]:
    require(item.type == b"hvc1" and item.spans, "its picture is not HEVC")
    configuration = Reader(item.property(b"hvcC") or b"")
    length_bytes = (configuration.take(22)[21] & 3) + 1
    units: list[memoryview] = []
    for _ in range(configuration.byte()):
        for _ in range(int.from_bytes(configuration.take(3)[1:])):
            require(len(units) < _MOST_UNITS, "it has too many parameter sets")
            units.append(configuration.take(int.from_bytes(configuration.take(2))))
    spans = [range(0)] * len(units)
    for extent in item.spans or ():
        while extent:
            length = int.from_bytes(data[extent.start : extent.start + length_bytes])
            require(0 < length <= len(extent) - length_bytes and len(units) < _MOST_UNITS, "a unit is unsound")
            spans.append(extent[length_bytes : length_bytes + length])
            units.append(memoryview(data)[spans[-1].start : spans[-1].stop])
            extent = extent[length_bytes + length :]
    for each in headers.slices_of(units):
        require(spans[each.unit][each.start :], "a slice has no data")
        yield spans[each.unit][each.start :], each


def _notes(file: Heif, data: bytes) -> Iterator[range]:
    """The primary picture's colour profile, and every Exif and XMP item."""
    for item in [file.primary, *file.linked_from(file.primary, b"dimg")[:1]]:
        for name, content, _ in item.properties:
            if name == b"colr":
                yield range(data.find(content), data.find(content) + len(content))
    for item in file.items.values():
        if item.type in (b"Exif", b"mime"):
            yield from item.spans or ()
