"""The items of a HEIF file, which HEIC and AVIF are: where each lies, its properties, and how they are linked.

ISO/IEC 14496-12 (8.11) and 23008-12 (9.3) specify the boxes. Nothing here decodes a picture.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from blindpress.errors import DamagedError, DamagedImageError
from blindpress.format.wire import Reader
from blindpress.imagefiles.frame import cut_off
from blindpress.imagefiles.metadata import boxes, orientations

HIDDEN = 1  # among an item's flags
MOST_TILES = 4096  # of a picture that `head_of_picture` is given
_IN_FILE = 0  # the ways to find an item's content
_IN_IDAT = 1


class Property(NamedTuple):
    name: bytes
    content: bytes  # of its box
    essential: bool


@dataclass(frozen=True, eq=False)
class Item:
    number: int
    type: bytes  # such as b"hvc1", b"grid", b"Exif" or b"mime"
    spans: tuple[range, ...] | None  # of its content, in the file. None if it lies in another item or file
    properties: tuple[Property, ...]  # in the order in which they apply
    flags_at: int  # where in the file the last byte of its flags lies

    def property(self, name: bytes) -> bytes | None:
        """The content of its first property with this name, such as b"hvcC", b"ispe" or b"irot"."""
        return next((each.content for each in self.properties if each.name == name), None)


class Group(NamedTuple):
    type: bytes  # such as b"ster", for a stereo pair
    members: tuple[int, ...]  # the items' numbers


@dataclass(frozen=True)
class Heif:
    data: boxes.Sliceable
    items: dict[int, Item]  # by their numbers
    primary: Item
    links: dict[tuple[int, bytes], list[int]]  # from an item's number and a type of reference, to other items' numbers
    groups: list[Group]

    def content(self, item: Item) -> bytes:
        return b"".join(self.data[span.start : span.stop] for span in item.spans or ())

    def linked_from(self, item: Item, reference: bytes) -> list[Item]:
        """The items that this one refers to. With b"dimg", those are a grid's tiles, row by row."""
        return [self.items[number] for number in self.links.get((item.number, reference), ()) if number in self.items]

    def linked_to(self, item: Item, reference: bytes) -> list[Item]:
        """The items that refer to this one: b"auxl" for its auxiliary pictures, and b"cdsc" for its metadata."""
        return [each for each in self.items.values() if item.number in self.links.get((each.number, reference), ())]


def parse(data: boxes.Sliceable) -> Heif:
    """Only the "meta" box is read. Raises DamagedImageError if that is unsound, or an item is cut off."""
    try:
        return _parse(data)
    except (DamagedError, KeyError, IndexError, StopIteration) as error:
        raise DamagedImageError("the image is damaged (its boxes don't describe its parts)") from error


def own_length(data: boxes.Sliceable) -> int:
    """Without a video that some phones append as it is, and not in a box."""
    return next((start for name, start, _, _ in boxes.spans(data) if name == b"ftyp" and start), len(data))


class _Fields(Reader):
    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size))

    def version_and_flags(self) -> tuple[int, int]:
        return self.byte(), self.number(3)


def _parse(data: boxes.Sliceable) -> Heif:
    meta = next(range(content, end) for name, _, content, end in boxes.spans(data) if name == b"meta")
    parts = dict(_children(data, meta[4:]))

    def fields(name: bytes) -> _Fields:
        return _Fields(data[parts[name].start : parts[name].stop])

    places = dict(_places(fields(b"iloc"), range(len(data)), parts.get(b"idat", range(0))))
    properties = dict(_properties(fields(b"iprp").data)) if b"iprp" in parts else {}
    items = {}
    for number, type, flags_at in _entries(data, parts[b"iinf"]):
        items[number] = Item(number, type, places.get(number, ()), properties.get(number, ()), flags_at)
    primary = items[int.from_bytes(fields(b"pitm").data[4:])]
    links = _links(fields(b"iref")) if b"iref" in parts else {}
    groups = list(_groups(fields(b"grpl").data)) if b"grpl" in parts else []
    return Heif(data, items, primary, links, groups)


def _children(data: boxes.Sliceable, parent: range) -> Iterator[tuple[bytes, range]]:
    """The name of each box in this part of the file, and where its content lies."""
    for name, _, content, end in boxes.spans(data[parent.start : parent.stop]):
        yield name, parent[content:end]


def _entries(data: boxes.Sliceable, iinf: range) -> Iterator[tuple[int, bytes, int]]:
    """Each item's number and type, and where its flags end."""
    count_bytes = 4 if any(data[iinf.start : iinf.start + 1]) else 2
    for _, entry in _children(data, iinf[4 + count_bytes :]):
        fields = _Fields(data[entry.start : entry.stop])
        version, _ = fields.version_and_flags()
        number = fields.number(4 if version > 2 else 2)
        fields.take(2)  # its protection
        yield number, bytes(fields.take(4)) if version >= 2 else b"mime", entry[3]


def _places(iloc: _Fields, file: range, idat: range) -> Iterator[tuple[int, tuple[range, ...] | None]]:
    version, _ = iloc.version_and_flags()
    offset_bytes, length_bytes = divmod(iloc.byte(), 16)
    base_bytes, index_bytes = divmod(iloc.byte(), 16)
    number_bytes = 4 if version == 2 else 2
    for _ in range(iloc.number(number_bytes)):
        number = iloc.number(number_bytes)
        method = iloc.number(2) & 15 if version else _IN_FILE
        is_here = iloc.number(2) == 0 and method in (_IN_FILE, _IN_IDAT)
        base = iloc.number(base_bytes)
        count = iloc.number(2)
        if count > 1 and not length_bytes:
            raise DamagedError("an item has several extents, but no lengths")
        within = idat if method == _IN_IDAT else file
        spans = []
        for _ in range(count):
            iloc.take(index_bytes if version else 0)
            start = base + iloc.number(offset_bytes)
            length = iloc.number(length_bytes)  # 0 for all that follows
            if is_here and start + length > len(within):
                raise cut_off()
            spans.append(within[start : start + length] if length else within[start:])
        if sum(map(len, spans)) > len(file):
            raise cut_off()
        yield number, tuple(spans) if is_here else None


def _properties(iprp: memoryview) -> Iterator[tuple[int, tuple[Property, ...]]]:
    found = list(boxes.walk(iprp))
    listed = [(name, bytes(content)) for name, content in boxes.walk(dict(found)[b"ipco"])]
    for ipma in (_Fields(content) for name, content in found if name == b"ipma"):
        version, flags = ipma.version_and_flags()
        index_bytes = 2 if flags & 1 else 1
        for _ in range(ipma.number(4)):
            number = ipma.number(4 if version else 2)
            own = []
            for _ in range(ipma.byte()):
                essential, index = divmod(ipma.number(index_bytes), 1 << (8 * index_bytes - 1))
                if 0 < index <= len(listed):
                    own.append(Property(*listed[index - 1], bool(essential)))
            yield number, tuple(own)


def _links(iref: _Fields) -> dict[tuple[int, bytes], list[int]]:
    version, _ = iref.version_and_flags()
    number_bytes = 4 if version else 2
    links: dict[tuple[int, bytes], list[int]] = {}
    for reference, content in boxes.walk(iref.rest()):
        fields = _Fields(content)
        targets = links.setdefault((fields.number(number_bytes), reference), [])
        targets.extend(fields.number(number_bytes) for _ in range(fields.number(2)))
    return links


def _groups(grpl: memoryview) -> Iterator[Group]:
    for type, content in boxes.walk(grpl):
        fields = _Fields(content)
        fields.take(8)  # its version, flags and number
        yield Group(type, tuple(fields.number(4) for _ in range(fields.number(4))))


def orientation(item: Item) -> int:
    """Its rotations and mirrorings together, as EXIF would give them."""
    probe = orientations.PROBE
    for name, content, _ in item.properties:
        if name == b"irot" and content:
            probe = np.rot90(probe, content[0] & 3)
        elif name == b"imir" and content:
            probe = np.flip(probe, axis=content[0] & 1)
    return orientations.that_gives(probe)


def head_of_picture(file: Heif, item: Item, properties: Sequence[Property]) -> bytes:
    """The start of a file whose only picture is this item, with these properties. Its tiles' content is to follow."""
    tiles = file.linked_from(item, b"dimg") if item.type == b"grid" else []
    layout = file.content(item) if tiles else b""
    items = [replace(item, properties=tuple(properties)), *tiles]
    lengths = [sum(map(len, each.spans or ())) for each in items]
    brand = b"avif" if items[-1].type == b"av01" else b"heic"
    ftyp = _box(b"ftyp", brand, bytes(4), b"mif1", brand)
    mdat = (8 + sum(lengths)).to_bytes(4) + b"mdat"
    start = len(ftyp) + len(_meta(items, lengths, 0)) + len(mdat)
    return ftyp + _meta(items, lengths, start) + mdat + layout


def _meta(items: list[Item], lengths: list[int], start: int) -> bytes:
    """The first item is the primary one, and the others are its tiles. Their contents lie in order from `start`."""
    listed = list(dict.fromkeys(each[:2] for item in items for each in item.properties))
    indices = {each: index for index, each in enumerate(listed, 1)}
    entries, places, uses = [], [], []
    for number, (item, length) in enumerate(zip(items, lengths, strict=True), 1):
        entries.append(_box(b"infe", struct.pack(">B2xBH2x4sx", 2, HIDDEN if number > 1 else 0, number, item.type)))
        places.append(struct.pack(">H2xHII", number, 1, start, length))
        uses.append(struct.pack(">HB", number, len(item.properties)))
        uses += [(each.essential << 15 | indices[each[:2]]).to_bytes(2) for each in item.properties]
        start += length
    count = len(items)
    tiles = _box(b"dimg", struct.pack(f">{count + 1}H", 1, count - 1, *range(2, count + 1)))
    container = _box(b"ipco", *(_box(*each) for each in listed))
    return _box(
        b"meta",
        bytes(4),
        _box(b"hdlr", bytes(8), b"pict", bytes(13)),
        _box(b"pitm", struct.pack(">4xH", 1)),
        _box(b"iinf", struct.pack(">4xH", count), *entries),
        _box(b"iloc", struct.pack(">4xBxH", 0x44, count), *places),
        _box(b"iref", bytes(4), tiles) if count > 1 else b"",
        _box(b"iprp", container, _box(b"ipma", struct.pack(">II", 1, count), *uses)),
    )


def _box(name: bytes, *content: bytes) -> bytes:
    return (8 + sum(map(len, content))).to_bytes(4) + name + b"".join(content)
