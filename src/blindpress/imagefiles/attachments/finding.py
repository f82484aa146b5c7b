"""Finding the parts of a JPEG, HEIC or AVIF file that are not its picture."""

import re
from contextlib import suppress
from itertools import islice

from blindpress.codec.jpeg.syntax.markers import START
from blindpress.codec.jpeg.syntax.outline import outline_of
from blindpress.errors import DamagedImageError, ImageError
from blindpress.format import attachments, limits
from blindpress.format.attachments import GAIN_MAP, VIDEO, Attachment
from blindpress.imagefiles import heif
from blindpress.imagefiles.attachments.parts import ATTACHABLE, Found, Part, announced_in, named_in
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.metadata import boxes, xmp

_PARTS = {GAIN_MAP: Part.GAIN_MAP, VIDEO: Part.VIDEO}
_GAIN_MAP_SIGNS = re.compile(rb"hdr-gain-map|hdrgainmap|urn:iso:std:iso:ts:21496", re.IGNORECASE)
_VIDEO_LENGTH = re.compile(r"\S+/(container/item|camera)/? (Length|MicroVideoOffset)( |$)")
_VIDEO_START = re.compile(rb"ftyp(?<=\0\0\0.ftyp)", re.DOTALL)
_AFTER_A_VIDEO = (b"ftyp", b"sefd")  # another video, or Samsung's trailer
_SAMSUNGS_END = b"SEFT"
_MOST_TRIES = 16  # of the images that a JPEG lists, and of the places where a video seems to start
_TURNS = (b"irot", b"imir")


def in_jpeg(data: bytes) -> Found:
    tags = jpeg.tags_of(data)
    packet = next((each.removeprefix(jpeg.XMP) for each in tags if each.startswith(jpeg.XMP)), b"")
    parts = announced_in(packet) & ~ATTACHABLE
    first = outline_of(data)
    end = first.end
    full_size = set(jpeg.listed_images(data, previews=False))
    others = [range(end)]
    found: list[Attachment] = []
    for image in _appended_images(data, end):
        own_tags = b"".join(jpeg.tags_of(data, image.start))
        if not found and _GAIN_MAP_SIGNS.search(own_tags):
            found.append(Attachment(GAIN_MAP, (image,), data[image.start : image.stop]))
            continue
        others.append(image)
        named = named_in(own_tags)
        is_view = outline_of(data, image.start).frame.body[:6] == first.frame.body[:6]
        parts |= Part.FURTHER_PICTURES if image.start in full_size and not named and not is_view else named
    found += _videos(data, end, packet)
    return _checked(parts | _in_samsungs_trailer(data, end), found, others)


def in_heif(data: bytes) -> Found:
    file = heif.parse(data)
    packet = _xmp_of(file, file.primary)
    parts = announced_in(packet) & ~ATTACHABLE
    for item in file.items.values():
        parts |= named_in(item.property(b"auxC") or b"")
    if any(group.type == b"ster" for group in file.groups):
        parts |= Part.SPATIAL

    found = []
    tiles: list[heif.Item] = []
    gain_map, parameters = _gain_map_in(file)
    if gain_map:
        parts |= Part.GAIN_MAP
        tiles = file.linked_from(gain_map, b"dimg") if gain_map.type == b"grid" else [gain_map]
        found += _cut_gain_map(file, gain_map, tiles, parameters)
    own = {tile.number for tile in tiles}
    others = [span for item in file.items.values() if item.number not in own for span in item.spans or ()]
    others.append(next(range(start, end) for name, start, _, end in boxes.spans(data) if name == b"meta"))
    end = max(span.stop for span in others)
    found += _videos(data, end, packet)
    return _checked(parts | _in_samsungs_trailer(data, end), found, others)


def _checked(parts: Part, found: list[Attachment], others: list[range]) -> Found:
    """An attachment leaves zeros behind, so it may share no byte with anything else."""
    kept: list[Attachment] = []
    for each in found:
        parts |= _PARTS[each.role]
        spans = [*each.spans, *(span for earlier in kept for span in earlier.spans)]
        if not attachments.overlap([*spans, *_merged(others)]):
            kept.append(each)
    return Found(parts, kept)


def _merged(spans: list[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


def _appended_images(data: bytes, end: int) -> list[range]:
    """Those that the first image lists, and one that follows it directly: editors leave the list's offsets wrong."""
    images = []
    for start in sorted({end, *jpeg.listed_images(data)})[:_MOST_TRIES]:
        if start >= end and data.startswith(START, start):
            with suppress(ImageError):
                jpeg.tags_of(data, start)
                end = outline_of(data, start).end
                images.append(range(start, end))
    return images


def _videos(data: bytes, start: int, packet: bytes) -> list[Attachment]:
    """The first MP4 file from `start` on. Makers point to it in several ways, and it is found without them."""
    stated = {value.text for value in xmp.values(packet, _VIDEO_LENGTH)}
    for found in islice(_VIDEO_START.finditer(data, start), _MOST_TRIES):
        begin = found.start() - 4
        length = _video_length(memoryview(data)[begin:])
        if length and b"%d" % (len(data) - begin) in stated and not data.endswith(_SAMSUNGS_END):
            length = len(data) - begin  # with whatever its maker keeps after its boxes
        if length:
            return [Attachment(VIDEO, (range(begin, begin + length),), data[begin : begin + length])]
    return []


def _video_length(data: memoryview) -> int:
    """Of the boxes at the start of `data`, if they make a video."""
    names = set[bytes]()
    length = 0
    with suppress(DamagedImageError):  # What follows a video may look like a box.
        for name, _, _, end in boxes.spans(data):
            if names and name in _AFTER_A_VIDEO:
                break
            names.add(name)
            length = end
    return length if {b"moov", b"mdat"} <= names else 0


def _in_samsungs_trailer(data: bytes, start: int) -> Part:
    return named_in(data[start:]) if data.endswith(_SAMSUNGS_END) else Part.NONE


def _gain_map_in(file: heif.Heif) -> tuple[heif.Item | None, bytes]:
    """The primary picture's, with ISO 21496-1's parameters or else its XMP."""
    for item in file.items.values():
        inputs = file.linked_from(item, b"dimg") if item.type == b"tmap" else []
        if len(inputs) == 2 and inputs[0] is file.primary and file.content(item).startswith(bytes(3)):
            return inputs[1], file.content(item)[1:]  # after the item's own version
    for item in file.linked_to(file.primary, b"auxl"):
        if _GAIN_MAP_SIGNS.search(item.property(b"auxC") or b""):
            return item, _xmp_of(file, item)
    return None, b""


def _cut_gain_map(file: heif.Heif, item: heif.Item, tiles: list[heif.Item], parameters: bytes) -> list[Attachment]:
    spans = tuple(span for tile in tiles for span in tile.spans or () if span)
    if not spans or len(spans) > limits.ATTACHMENT_SPANS or len(tiles) >= heif.MOST_TILES or attachments.overlap(spans):
        return []
    properties = [each for each in item.properties if each.name != b"auxC"]
    if not any(each.name in _TURNS for each in properties):
        properties += [each for each in file.primary.properties if each.name in _TURNS]
    head = heif.head_of_picture(file, item, properties)
    return [Attachment(GAIN_MAP, spans, b"".join(map(file.content, tiles)), head, parameters)]


def _xmp_of(file: heif.Heif, item: heif.Item) -> bytes:
    return next((file.content(each) for each in file.linked_to(item, b"cdsc") if each.type == b"mime"), b"")
