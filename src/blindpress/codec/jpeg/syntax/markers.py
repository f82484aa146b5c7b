"""The marker segments of a JPEG (ITU-T T.81, annex B), and what its scans depend on."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from blindpress.codec.jpeg.syntax.frame import Frame, Layout, require
from blindpress.errors import DamagedImageError

MOST_SCANS = 64  # each one may visit every block, however short it is
MOST_SEGMENTS = 4096
MOST_TABLE_BYTES = 4096  # in one segment; eight of the largest tables take about half
START = b"\xff\xd8"
END, SCAN, LS_FRAME = 0xD9, 0xDA, 0xF7
FRAMES = {*range(0xC0, 0xD0), LS_FRAME} - {0xC4, 0xC8, 0xCC}

_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")  # Stray bytes and restart markers between segments are passed over.
_AFTER_CODED_DATA = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_SEQUENTIAL, _PROGRESSIVE = (0xC0, 0xC1), 0xC2
_HUFFMAN, _STEPS, _RESTARTS, _JFIF, _ADOBE = 0xC4, 0xDB, 0xDD, 0xE0, 0xEE


class Segment(NamedTuple):
    marker: int
    start: int  # of the body
    body: bytes
    end: int  # of the body or, for a scan, of the coded data and stray bytes that follow it


def segments(data: bytes, start: int = 0) -> Iterator[Segment]:
    """Those of the image at `start`, as far as the end of the data or its end marker, which is then the last."""
    require(start >= 0 and data.startswith(START, start), "it has no start marker")
    end = start + len(START)
    while found := _MARKER.search(data, end):
        marker, start = found[0][1], found.end()
        if marker == END:
            yield Segment(END, start, b"", start)
            return
        end = start + max(int.from_bytes(data[start : start + 2]), 2)
        if end > len(data):
            raise DamagedImageError("the image is cut off")
        body = data[start + 2 : end]
        if marker == SCAN:
            end = found.start() if (found := _AFTER_CODED_DATA.search(data, end)) else len(data)
        yield Segment(marker, start + 2, body, end)


@dataclass(frozen=True)
class Scan:
    """What a scan's header says, with the tables then in force."""

    frame: Frame
    components: tuple[int, ...]
    tables: tuple[bytes, ...]  # DC, then AC, for each component: 16 counts and the symbols; empty if there is none
    first: int  # the band, in zigzag order
    last: int
    shift: int  # the lowest bit that it codes
    refines: bool  # earlier scans gave the higher bits
    interval: int  # units between restart markers, or 0
    start: int  # where its coded data starts
    end: int  # where the next marker does


class Walk:
    """Goes through one image's segments, and keeps the tables that they define."""

    def __init__(self, data: bytes, start: int = 0) -> None:
        self._segments = segments(data, start)
        self.end = len(data)  # of the image, once every scan has been passed
        self.notes: list[tuple[int, int]] = []  # where the bodies of application segments and comments lie
        self._steps: dict[int, tuple[int, ...]] = {}  # each component's quantiser, as it stood at its first scan
        self._frame: Frame | None = None
        self._progressive = False
        self._names = self._selectors = b""
        self._huffman: dict[int, bytes] = {}
        self._quantisers: dict[int, tuple[int, ...]] = {}
        self._interval = 0
        self._jfif = False
        self._adobe: int | None = None

    def layout(self) -> Layout:
        """Once every scan has been passed."""
        require(self._frame and len(self._steps) == len(self._names), "a component has no scan")
        assert self._frame is not None
        return Layout(self._frame, tuple(self._steps[n] for n in range(len(self._names))), self._has_luma())

    def _has_luma(self) -> bool:
        """T.81 doesn't say what the components are. This is how libjpeg tells."""
        if len(self._names) != 3:
            return len(self._names) == 4 and bool(self._adobe)
        return self._jfif or (self._names != b"RGB" if self._adobe is None else self._adobe != 0)

    def scans(self) -> Iterator[Scan]:
        count = 0
        for number, (marker, start, body, end) in enumerate(self._segments):
            require(number < MOST_SEGMENTS, "it has too many segments")
            if marker >= _JFIF:
                self.notes.append((start, end))
            require(marker not in (_HUFFMAN, _STEPS) or len(body) <= MOST_TABLE_BYTES, "it has too many tables")
            if marker == SCAN:
                count += 1
                require(count <= MOST_SCANS, "it has too many scans")
                yield self._scan(body, start + len(body), end)
            elif marker == END:
                self.end = end
            elif marker == _HUFFMAN:
                self._define_huffman(body)
            elif marker == _STEPS:
                self._define_quantisers(body)
            elif marker == _RESTARTS:
                self._interval = int.from_bytes(body[:2])
            elif marker == _JFIF and body.startswith(b"JFIF\0"):
                self._jfif = True
            elif marker == _ADOBE and body.startswith(b"Adobe") and len(body) >= 12:
                self._adobe = body[11]
            elif marker < 0xD0:
                self._define_frame(marker, body)

    def _define_frame(self, marker: int, body: bytes) -> None:
        require(marker in (*_SEQUENTIAL, _PROGRESSIVE), "it is arithmetic-coded, lossless or hierarchical")
        require(self._frame is None and len(body) > 6 and len(body) == 6 + 3 * body[5], "its frame is malformed")
        bits, height, width, count = struct.unpack_from(">BHHB", body)
        require(bits == 8, "its samples don't have 8 bits")
        sampling = tuple((byte & 15, byte >> 4) for byte in body[7::3]) if count > 1 else ((1, 1),)
        self._frame = Frame(height, width, sampling)
        self._names, self._selectors, self._progressive = body[6::3], body[8::3], marker == _PROGRESSIVE

    def _define_huffman(self, body: bytes) -> None:
        while body:
            counts, end = body[1:17], 17 + sum(body[1:17])
            codes = sum(count << (15 - n) for n, count in enumerate(counts))
            require(end <= min(len(body), 17 + 256) and codes <= 1 << 16, "a Huffman table is malformed")
            require(body[0] & 0xEC == 0, "a Huffman table is malformed")
            self._huffman[body[0]], body = body[1:end], body[end:]

    def _define_quantisers(self, body: bytes) -> None:
        while body:
            layout = struct.Struct(">64H" if body[0] >> 4 else "64B")
            require(len(body) > layout.size, "a quantisation table is cut short")
            self._quantisers[body[0] & 15], body = layout.unpack_from(body, 1), body[1 + layout.size :]

    def _scan(self, body: bytes, start: int, end: int) -> Scan:
        require(self._frame and body and 1 <= body[0] <= 4 and len(body) == 4 + 2 * body[0], "a scan is malformed")
        assert self._frame is not None
        components = tuple(self._names.find(name) for name in body[1:-3:2])
        require(min(components) >= 0 and len(set(components)) == len(components), "a scan's components are wrong")
        for component in components:
            require(self._selectors[component] in self._quantisers, "a quantisation table is missing")
            self._steps.setdefault(component, self._quantisers[self._selectors[component]])
        tables = tuple(self._huffman.get(n, b"") for byte in body[2:-3:2] for n in (byte >> 4, 16 + (byte & 15)))
        first, last, bits = body[-3:] if self._progressive else (0, 63, 0)
        band = last == 0 if first == 0 else first <= last < 64 and len(components) == 1
        require(not self._progressive or (band and bits & 15 < 14), "a scan's band is wrong")
        return Scan(self._frame, components, tables, first, last, bits & 15, bits > 15, self._interval, start, end)
