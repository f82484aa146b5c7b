"""The location in MP4, MOV and 3GP files. Only what is known to hold none stays, and zeros take the place of the rest.

So every frame keeps its offset, and the file is copied in pieces, with only its headers in memory.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from blindpress.errors import DamagedImageError, ImageError
from blindpress.format import limits
from blindpress.imagefiles.formats import jpeg2000
from blindpress.imagefiles.location import tags
from blindpress.imagefiles.location.tracks import Offsets, Track
from blindpress.imagefiles.metadata import boxes, quicktime
from blindpress.imagefiles.window import Window

SIGNATURE = re.compile(rb"....(ftyp|moov|mdat|wide|free|skip|pnot)", re.DOTALL)

Part = bytes | Window | int  # of the result: new bytes, some of the file's own, or so many zeros

_MOST_HEADER_BYTES = 2 * limits.METADATA_BYTES  # A day of video has about as many.
_MOST_BOXES = 1 << 18
_PIECE_BYTES = 1 << 20
_CANON_RAW = b"crx "
_CUT_OFF = "it is a video that is cut off, or was never finished"
_SPHERICAL = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")  # names the XML that says that a video is 360 degrees
# Camcorders' notes in H.264, and EXIF in Motion JPEG. Both may hold GPS, and come again with every frame.
_TAGS_IN_FRAMES = re.compile(rb"\x08\0\x20\x0c\x9a\x66MDPM|\xff\xe1..Exif\0\0", re.DOTALL)

_TAGS = {b"udta", b"meta", b"uuid"}
_TEXTS = {b"\xa9" + name for name in b"day nam des cmt ART aut cpy mak mod swr too enc".split()}
_TEXTS |= {b"date", b"name", b"titl", b"dscp", b"desc", b"auth", b"cprt", b"keyw"}
_SAMPLE_TABLE = set(b"stsd stts ctts cslg stss stps stsh sdtp stdp stsc stsz stco co64 sbgp sgpd subs padb".split())
# The boxes that stay in each box that holds others.
_STAYING = {
    b"moov": {b"mvhd", b"iods", b"trak", b"mvex", *_TAGS},
    b"trak": {b"tkhd", b"tapt", b"edts", b"tref", b"trgr", b"load", b"mdia", *_TAGS},
    b"mdia": {b"mdhd", b"elng", b"hdlr", b"minf"},
    b"minf": {b"vmhd", b"smhd", b"gmhd", b"nmhd", b"hdlr", b"dinf", b"stbl"},
    b"stbl": _SAMPLE_TABLE,
    b"udta": {b"meta", b"XMP_", b"tagc", *_TEXTS},
    b"moof": {b"mfhd", b"traf"},
    b"traf": {b"tfhd", b"tfdt", b"trun", b"sdtp", b"sbgp", b"sgpd", b"subs"},
}
_STAYING_AT_THE_TOP = {b"ftyp", b"styp", b"sidx", b"mfra", b"moov", b"moof", b"uuid"}
_STAYING_KEYS = re.compile(
    rb"(com\.apple\.quicktime\.|com\.android\.)?"
    rb"(make|manufacturer|model|software|version|encoder|creation_?(date|time)|date|title|displayname|description"
    rb"|comment|keywords|author|artist|copyright|rating\.user|content\.identifier|capture\.fps|video\.temporal_\w+"
    rb"|full-frame-rate-playback-intent|(live-photo|camera|spatial|cinematic-video)[\w.-]*)"
    rb"|com\.samsung\.android\.utc_offset"
)


def clean_file(file: Window) -> Iterator[bytes]:
    """Any error comes before the first piece. Whatever follows the last box is cut off."""
    return _pieces(list(_parts(file)))


def _parts(file: Window) -> Iterator[Part]:
    top = _top_boxes(file)
    movies = [file[content:end] for name, _, content, end in top if name == b"moov"]
    if len(movies) != 1:
        raise ImageError(_CUT_OFF if not movies else "it holds several videos")
    tracks = [Track.of(content) for name, content in boxes.walk(movies[0]) if name == b"trak"]
    dropped = {track.number for track in tracks if not track.stays}
    if len(dropped) == len(tracks):
        raise ImageError("it is a video whose frames and sound can't be found")
    is_fragmented = any(name == b"moof" for name, *_ in top)
    if is_fragmented and dropped:
        raise ImageError("it is a video in fragments, with a track of data or subtitles")
    media = np.array([(content, end) for name, _, content, end in top if name == b"mdat"], np.int64).reshape(-1, 2)
    used = media if is_fragmented else _used(tracks, media)
    _check_frames(file, tracks, media)
    for name, start, content, end in top:
        if name == b"mdat":
            yield file[start:content]
            yield from _media(file, content, end, used)
            continue
        kept = _cleaned(name, memoryview(file[content:end]), dropped) if _may_stay(name, file, content) else b""
        yield kept
        yield from _free_space(end - start - len(kept))


def _top_boxes(file: Window) -> list[tuple[bytes, int, int, int]]:
    if file[4:12] == b"ftyp" + _CANON_RAW:
        raise ImageError("it is a camera RAW file")
    top = []
    header_bytes = 0
    with suppress(DamagedImageError):  # A maker's trailer may look like a box that is cut off.
        for name, start, content, end in boxes.spans(file):
            top.append((name, start, content, end))
            header_bytes += end - start if _may_stay(name, file, content) else 0
            limits.check("boxes", len(top), _MOST_BOXES)
            limits.check("bytes of a video's headers", header_bytes, _MOST_HEADER_BYTES)
    if top and top[-1][0] == b"moof":
        raise ImageError(_CUT_OFF)
    return top


def _may_stay(name: bytes, file: Window, content: int) -> bool:
    """Of a box at the top, so that one that goes is never read."""
    return file[content : content + 16] == jpeg2000.XMP if name == b"uuid" else name in _STAYING_AT_THE_TOP


def _used(tracks: list[Track], media: Offsets) -> Offsets:
    """The start and the end of each stretch of the samples that stay, in order.

    Dashboard cameras put their GPS records between the chunks, where no track points.
    """
    if not len(media):
        raise ImageError(_CUT_OFF)
    first, last = media.T
    every_start = np.sort(np.concatenate([last, *(track.starts() for track in tracks)]))
    chunks = []
    for track in (track for track in tracks if track.stays):
        following = np.searchsorted(every_start, track.starts(), side="right").clip(max=len(every_start) - 1)
        chunks.append(np.column_stack([track.starts(), track.ends(every_start[following])]))
    spans = np.concatenate(chunks)
    spans = spans[spans[:, 0] < spans[:, 1]]
    if not len(spans):
        return spans
    starts, ends = spans[np.argsort(spans[:, 0])].T
    ends = np.maximum.accumulate(ends)
    after_gap = np.flatnonzero(starts[1:] > ends[:-1]) + 1
    used = np.column_stack([starts[np.r_[0, after_gap]], ends[np.r_[after_gap - 1, -1]]])
    holder = np.searchsorted(first, used[:, 0], side="right") - 1
    if (holder < 0).any() or (used[:, 1] > last[holder]).any():
        raise ImageError(_CUT_OFF)
    return used


def _check_frames(file: Window, tracks: list[Track], media: Offsets) -> None:
    """A video in fragments lists no chunks, so the start of its media is searched."""
    for track in (track for track in tracks if track.handler == b"vide"):
        starts = track.starts()[:1].tolist() or media[:1, 0].tolist()
        if any(_TAGS_IN_FRAMES.search(file[start : start + 4096]) for start in starts):
            raise ImageError("it is a video with a camera's tags inside its frames")


def _media(file: Window, start: int, end: int, used: Offsets) -> Iterator[Part]:
    first, last = np.searchsorted(used[:, 0], [start, end])
    for begin, stop in used[first:last].tolist():
        yield begin - start
        yield file.part(begin, stop)
        start = stop
    yield end - start


def _free_space(length: int) -> Iterator[Part]:
    if length and length < 8:  # Every box that goes leaves room for a header, unless its length was wrong.
        raise ImageError("it is a video whose boxes are damaged")
    if length >= 1 << 32:
        yield from ((1).to_bytes(4) + b"free" + length.to_bytes(8), length - 16)
    elif length:
        yield from (length.to_bytes(4) + b"free", length - 8)


def _pieces(parts: Iterable[Part]) -> Iterator[bytes]:
    for part in parts:
        length = part if isinstance(part, int) else len(part)
        for start in range(0, length, _PIECE_BYTES):
            end = min(start + _PIECE_BYTES, length)
            yield bytes(end - start) if isinstance(part, int) else part[start:end]


def _cleaned(name: bytes, content: memoryview, dropped: set[bytes]) -> bytes:
    """A box, without what may hold a place; or nothing. `dropped` has the numbers of the tracks that go."""
    if name == b"trak" and Track.of(content).number in dropped:
        return b""
    if name in _STAYING:
        inside = list(boxes.spans(content))
        kept = [_cleaned(own, content[at:end], dropped) for own, _, at, end in inside if own in _STAYING[name]]
        rest = len(content) - (inside[-1][3] if inside else 0)  # QuickTime may end a list with four zeros.
        return _box(name, *kept, bytes(rest if rest < 8 else 0))
    if name == b"tref":
        return _box(name, *(_box(own, links) for own, links in boxes.walk(content) if not _refers_to(links, dropped)))
    if name == b"meta":
        return _cleaned_items(content)
    if name == b"XMP_":
        return _box(name, _cleaned_xmp(content))
    if name == b"uuid":
        is_known = content[:16] in (jpeg2000.XMP, _SPHERICAL)
        return _box(name, content[:16], _cleaned_xmp(content[16:])) if is_known else b""
    return _box(name, content)


def _refers_to(links: memoryview, numbers: set[bytes]) -> bool:
    return any(bytes(links[at : at + 4]) in numbers for at in range(0, len(links), 4))


def _cleaned_xmp(packet: memoryview) -> memoryview:
    cleaned = memoryview(bytearray(packet))
    tags.clean_xmp(cleaned)
    return cleaned


def _cleaned_items(meta: memoryview) -> bytes:
    """A list of named values. Those with a key refer to it by its number, so they are numbered anew."""
    start = quicktime.boxes_start(meta)
    inside = dict(quicktime.entries(meta[start:]))
    if not {b"hdlr", b"ilst"} <= inside.keys():
        return b""
    listed = list(quicktime.entries(inside.get(b"keys", b"")[8:]))
    keys = {number.to_bytes(4): key for number, key in enumerate(listed, 1) if _STAYING_KEYS.fullmatch(key[1])}
    numbers = {old: new.to_bytes(4) for new, old in enumerate(keys, 1)}
    items = [
        _box(numbers.get(name, name), item)
        for name, item in quicktime.entries(inside[b"ilst"])
        if name in numbers or name in _TEXTS
    ]
    kept = [bytes(start), _box(b"hdlr", inside[b"hdlr"])]
    if b"keys" in inside:
        kept.append(_box(b"keys", len(keys).to_bytes(8), *(_box(*key) for key in keys.values())))
    cleaned = _box(b"meta", *kept, _box(b"ilst", *items))
    return cleaned if len(cleaned) == 8 + len(meta) or len(cleaned) <= len(meta) else b""  # as `_free_space` needs


def _box(name: bytes, *parts: bytes | memoryview) -> bytes:
    return b"".join([(8 + sum(map(len, parts))).to_bytes(4), name, *parts])
