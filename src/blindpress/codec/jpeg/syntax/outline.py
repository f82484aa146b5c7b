"""Where an image in a JPEG file ends, and what must change in it for a decoder to read it rightly.

Some phones leave the end marker out, and may go straight on with a video. Some scanners give the height only after the
first scan, in a DNL segment (T.81, B.2.5), which libjpeg passes over. Both are found here from the markers alone.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from blindpress.codec.jpeg.syntax.edits import Edit, edited
from blindpress.codec.jpeg.syntax.frame import require
from blindpress.codec.jpeg.syntax.markers import END, FRAMES, SCAN, Segment, segments
from blindpress.errors import DamagedImageError

END_MARKER = bytes([0xFF, END])

_PROGRESSIVE = (0xC2, 0xCA)
_LINES = b"\xff\xdc\0\4"  # starts a DNL segment


@dataclass(frozen=True)
class Outline:
    start: int
    end: int  # after its end marker, or where that should be
    frame: Segment
    scans: list[Segment]
    height: int
    has_end_marker: bool

    @property
    def repairs(self) -> list[Edit]:
        """They move no byte of the image."""
        at, height = self.frame.start + 1, self.height.to_bytes(2)
        repairs = [] if self.frame.body[1:3] == height else [Edit(at, at + 2, height)]
        return repairs if self.has_end_marker else [*repairs, Edit(self.end, self.end, END_MARKER)]

    def repaired(self, data: bytes) -> bytes:
        """`data` as far as the end of the image, which has its true height and an end marker."""
        return edited(memoryview(data)[: self.end], self.repairs)


def outline_of(data: bytes, start: int = 0) -> Outline:
    """Raises DamagedImageError if the data ends while scans are still due. The last scan may yet be cut short."""
    walk = segments(data, start)
    frame = next((segment for segment in walk if segment.marker in FRAMES), None)
    if frame is None or len(frame.body) < 6:
        raise DamagedImageError("the image is cut off")
    *others, last = _scans(walk, frame)
    scans = [segment for segment in (*others, last) if segment.marker == SCAN]
    require(scans, "it has no scan")
    height, after = int.from_bytes(frame.body[1:3]), scans[0].end
    end = last.end - len(END_MARKER) * (last.marker == END)
    if data.startswith(_LINES, after) and len(data) >= after + 6:
        lines = int.from_bytes(data[after + 4 : after + 6])
        height, end = min(height or lines, lines or height), max(end, after + 6)
    ended = data.startswith(END_MARKER, end)
    return Outline(start, end + len(END_MARKER) * ended, frame, scans, height, ended)


def _scans(walk: Iterator[Segment], frame: Segment) -> Iterator[Segment]:
    """The scans, up to the one that gives the last bit of the last coefficient, or else with the end marker."""
    due = Counter(product(frame.body[6::3], range(64)))  # Some files give all their components one name.
    for segment in walk:
        if segment.marker in (SCAN, END):
            yield segment
        if segment.marker == SCAN and len(segment.body) >= 4:
            first, last, bits = segment.body[-3:] if frame.marker in _PROGRESSIVE else (0, 63, 0)
            if bits & 15 == 0:
                due -= Counter(product(segment.body[1:-3:2], range(first, last + 1)))
        if segment.marker == END or (segment.marker == SCAN and not due):
            return
    raise DamagedImageError("the image is cut off")
