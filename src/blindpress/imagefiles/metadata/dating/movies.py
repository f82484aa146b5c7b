"""The dates and ratings in MP4, MOV and 3GP files, and in Canon's CR3, which is built as they are."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice

from blindpress.imagefiles.metadata import quicktime
from blindpress.imagefiles.metadata.dating.clues import MOST_BYTES, Clues, Rank
from blindpress.imagefiles.metadata.dating.dated import Dated, of_text, of_unix_time
from blindpress.imagefiles.window import Window

_MOST_BOXES = 64  # that are read in one of the header's boxes
_NOTE_BYTES = 1 << 16  # that are read of a maker's note
_CANON = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_SECONDS_1904_TO_1970 = 2_082_844_800
_DAY = b"\xa9day"
_MAKERS_NOTES = (b"CNTH", b"NCDT", b"PANA", b"LEIC", b"MVTG", b"TAGS", b"PENT", b"OLYM")
_EXIF_DATE = re.compile(rb"[12]\d{3}:\d\d:\d\d \d\d:\d\d:\d\d")
_WINDOWS_RATING = re.compile(rb"WM/SharedUserRating.{10}(.)", re.DOTALL)  # after a count, a length and a type
_UTC_OFFSET = re.compile(rb"([-+])([01]\d):?(\d\d)")


def add_movie(clues: Clues, movie: Window) -> None:
    """From the content of a "moov" box."""
    items: dict[bytes, bytes] = {}
    header = b""
    for name, content in _header_boxes(movie):
        if name == b"mvhd":
            header = content[:12]
        elif name == b"meta":
            items |= quicktime.values(content[:MOST_BYTES])
        elif name in (_DAY, b"date"):
            items[_DAY] = content[4:100] if name == _DAY else content[:100]  # the first after a length and a language
        elif name == b"XMP_":
            clues.add_xmp(content[:MOST_BYTES])
        elif name in (b"CMT1", b"CMT2"):
            clues.add_tiff(content)
        elif name == b"Xtra" and (found := _WINDOWS_RATING.search(content[:_NOTE_BYTES])):
            clues.add_percent(found[1][0])
        elif name in _MAKERS_NOTES and (found := _EXIF_DATE.search(content[:_NOTE_BYTES])):
            clues.add(of_text(found[0]), Rank.MAKER)  # Cameras that write these put local time in the header too.
    clues.add(of_text(items.get(b"com.apple.quicktime.creationdate", b""), convert_utc=True))
    if len(items.get(_DAY, b"")) >= len("20190305"):  # A year alone is when a film or a song came out.
        clues.add(of_text(items[_DAY], convert_utc=True))
    clues.add(_created(header, items.get(b"com.samsung.android.utc_offset", b"")), Rank.MOVIE_HEADER)


def _header_boxes(movie: Window) -> Iterator[tuple[bytes, Window]]:
    """Its own boxes, and those in its user data and in Canon's box."""
    for name, content in islice(movie.boxes(), _MOST_BOXES):
        if name == b"udta":
            yield from islice(content.boxes(), _MOST_BOXES)
        elif name == b"uuid" and content[:16] == _CANON:
            yield from islice(content.part(16).boxes(), _MOST_BOXES)
        else:
            yield name, content


def _created(header: bytes, zone: bytes) -> Dated:
    """A movie header counts seconds in UTC since 1904, but some writers count from 1970."""
    seconds = int.from_bytes(header[4:12] if header.startswith(b"\1") else header[4:8])
    if seconds >= _SECONDS_1904_TO_1970:
        seconds -= _SECONDS_1904_TO_1970
    found = _UTC_OFFSET.fullmatch(zone)
    if found is None:
        return of_unix_time(seconds)
    offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
    return of_unix_time(seconds, -offset if found[1] == b"-" else offset)
