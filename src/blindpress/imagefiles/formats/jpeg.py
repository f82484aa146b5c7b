"""JPEG, with the further images that cameras and phones append to one."""

import struct
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from blindpress.codec.jpeg.syntax.markers import FRAMES, LS_FRAME, SCAN, START, Segment, segments
from blindpress.codec.jpeg.syntax.outline import END_MARKER, Outline, outline_of
from blindpress.errors import DamagedImageError, ImageError
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, check_size, cut_off, with_white
from blindpress.imagefiles.metadata import chunks, exif, ifd, iptc
from blindpress.imagefiles.metadata.pages import Alpha, Coding, Colour, Page

APP0, APP1, APP2, _APP13, _APP14, APP15, _COMMENT = 0xE0, 0xE1, 0xE2, 0xED, 0xEE, 0xEF, 0xFE
_HUFFMAN_FRAMES = {0xC0, 0xC1, 0xC2, 0xC3}
_LOSSLESS_FRAMES = {0xC3, LS_FRAME}
_KNOWN_FRAMES = _HUFFMAN_FRAMES | {0xC9, 0xCA, LS_FRAME}
XMP, ICC, INDEX, PHOTOSHOP = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", b"MPF\0", b"Photoshop 3.0\0"
_AUXILIARY = (b"hdr-gain-map", b"HDRGainMap", b"urn:iso:std:iso:ts:21496", b"AuxiliaryImageType")
_IMAGE_LIST, _PREVIEW = 0xB002, 1  # the tag, and the class of its entries for "large thumbnails"
SEGMENT_BYTES = 65533
LONGEST_SIDE = 65_500  # libjpeg's limit
_QUANTISERS = 0xDB
_QUANTISERS_FROM = 32_000  # bytes. In a smaller file, a copy of its quantisers would cost too large a share.
_MOST_FINAL_ZEROS = 64  # A longer run, with no end marker, is space that was allocated and never written.
_PLACES_IN_ZIGZAG = np.argsort(sorted(range(64), key=lambda n: (d := n // 8 + n % 8, n if d % 2 else -n)))
# Filler that libjpeg decodes as more blocks wherever a scan stopped. It has every restart marker, in case one is due.
_MORE_DATA = b"".join(bytes([*range(1, 255), 0xFF, restart]) for restart in range(0xD0, 0xD8))


@dataclass(frozen=True)
class _Header:
    """The segments of one image, as far as its first scan."""

    start: int
    segments: list[Segment]
    frame: Segment

    @property
    def layout(self) -> tuple[int, int, int, int]:
        """Bits, height, width and channels."""
        return struct.unpack_from(">BHHB", self.frame.body)

    def contents(self, marker: int, prefix: bytes = b"") -> list[bytes]:
        return [s.body[len(prefix) :] for s in self.segments if s.marker == marker and s.body.startswith(prefix)]

    def content(self, marker: int, prefix: bytes = b"") -> bytes:
        return next(iter(self.contents(marker, prefix)), b"")


def read(data: bytes) -> Document:
    first = _header(data, 0)
    headers = [first, *_further_views(data, first)]
    if first.layout[3] not in (1, 3, 4) or any(header.frame.marker == LS_FRAME for header in headers):
        raise ImageError("it is a kind of JPEG that libjpeg doesn't read")
    outlines = [outline_of(data, header.start) for header in headers]
    check_size(max(outline.height for outline in outlines), *first.layout[2:], frames=len(headers))
    frames = [_frame(_pixels(data, outline), header) for outline, header in zip(outlines, headers, strict=True)]
    if len(frames) == 1 and outlines[0].end >= _QUANTISERS_FROM:
        return Document([frames[0].changed(quantisers=_quantisers(first))])
    return Document(frames)


def write(frames: list[ImageFrame]) -> bytes:
    (frame,) = frames
    return saved(frame, quality=95, subsampling=0)


def has_room_for(page: Page) -> bool:
    """For its sides, for each kind of tags in one segment, and for its colours."""
    tags = exif.PREFIX + _fitted_exif(page), XMP + page.xmp, PHOTOSHOP + iptc.resource(page.iptc)
    fits = max(page.height, page.width) <= LONGEST_SIDE and max(map(len, tags)) <= SEGMENT_BYTES
    return fits and not chunks.find(page, b"gAMA")


def saved(frame: ImageFrame, image: Any = None, **options: Any) -> bytes:
    """With the frame's tags. A Pillow `image` stands in for its pixels."""
    from blindpress.imagefiles.formats import pillow

    extra = b""
    if frame.page.iptc:
        content = PHOTOSHOP + iptc.resource(frame.page.iptc)
        if len(content) > SEGMENT_BYTES:
            raise ValueError("its IPTC data is too long")
        extra = segment(_APP13, content)
    comment = chunks.text(frame.page, b"Comment")[:SEGMENT_BYTES]
    return pillow.saved(
        frame.changed(exif=_fitted_exif(frame.page)), "JPEG", image, extra=extra, comment=comment, **options
    )


def _fitted_exif(page: Page) -> bytes:
    return page.exif if len(exif.PREFIX + page.exif) <= SEGMENT_BYTES else exif.without_padding(page.exif)


def segment(marker: int, body: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def is_tag(segment: Segment) -> bool:
    """Whether it is an application's or a comment, which the picture decodes without."""
    return APP0 <= segment.marker <= APP15 or segment.marker == _COMMENT


def tags_of(data: bytes, start: int = 0) -> list[bytes]:
    """The bodies of those segments, in the image at `start`."""
    return [each.body for each in _header(data, start).segments if is_tag(each)]


def decoded_as_stored(stream: bytes) -> Pixels:
    """A frame of a DICOM file, in JPEG or JPEG-LS. Its tags name the colours, so none are converted."""
    header = _header(stream, 0)
    if header.frame.marker == LS_FRAME:
        check_size(*header.layout[1:])
        pixels = imagecodecs.jpegls_decode(stream)
        planar = header.layout[3] > 1 and header.segments[-1].body[0] == 1  # its scans hold one channel each
        return np.moveaxis(pixels, 0, 2) if planar and pixels.shape != header.layout[1:] else pixels
    space = "RGB" if header.layout[3] == 3 else None
    return _pixels(stream, outline_of(stream), colorspace=space, outcolorspace=space)


def is_lossy(stream: bytes) -> bool:
    """Whether a frame of a DICOM file has lost detail."""
    header = _header(stream, 0)
    if header.frame.marker == LS_FRAME:
        return header.segments[-1].body[-3] > 0  # NEAR, the error that its scan allows (ITU-T T.87, C.2.3)
    return header.frame.marker not in _LOSSLESS_FRAMES


def is_ycbcr(stream: bytes) -> bool | None:
    """Whether a DICOM frame's own markers say YCbCr or RGB; None if neither. They override the DICOM tags."""
    header = _header(stream, 0)
    if header.frame.body[6::3].upper() == b"RGB":
        return False
    transformed = any(header.content(_APP14, b"Adobe")[6:7]) or header.contents(APP0, b"JFIF\0")
    return True if transformed and header.layout[3] == 3 and header.frame.marker not in _LOSSLESS_FRAMES else None


def _header(data: bytes, start: int) -> _Header:
    found = []
    for each in segments(data, start):
        found.append(each)
        if each.marker == SCAN:
            frames = [one for one in found if one.marker in FRAMES]
            if len(frames) != 1 or frames[0].marker not in _KNOWN_FRAMES:
                raise ImageError("it is a kind of JPEG that libjpeg doesn't read")
            return _Header(start, found, frames[0])
    raise cut_off()


def _further_views(data: bytes, first: _Header) -> list[_Header]:
    """The other views of a stereo or multi-angle MPO. Previews, gain maps and depth maps are not among them."""
    views = []
    for start in listed_images(data, previews=False):
        if data.startswith(START, start):  # editors drop the further images, and leave the list
            header = _header(data, start)
            text = b"".join(header.contents(APP1) + header.contents(APP2))
            if header.layout == first.layout and not any(sign in text for sign in _AUXILIARY):
                views.append(header)
    return views


def listed_images(data: bytes, *, previews: bool = True) -> list[int]:
    """Where the further images start, by the first one's index (CIPA DC-007)."""
    for marker, position, content, _ in _header(data, 0).segments:
        if marker == APP2 and content.startswith(INDEX):
            directory, order = exif.parsed(content[len(INDEX) :])
            entries = directory[_IMAGE_LIST].values.tobytes() if ifd.number(directory, _IMAGE_LIST, -1) >= 0 else b""
            further = np.frombuffer(entries, order + "u4", len(entries) // 16 * 4).reshape(-1, 4)[1:].tolist()
            offsets = {offset for kind, _, offset, _ in further if previews or kind >> 16 & 0xFF != _PREVIEW}
            return sorted(position + len(INDEX) + offset for offset in offsets)
    return []


def _frame(pixels: Pixels, header: _Header) -> ImageFrame:
    bits, _, _, channels = header.layout
    white = (1 << bits) - 1
    tags = exif.without_thumbnail(header.content(APP1, exif.PREFIX))
    frame = with_white(
        np.subtract(white, pixels, out=pixels) if channels == 4 else pixels,  # JPEG stores inks inverted
        white,
        orientation=exif.orientation(tags),
        icc=b"".join(part[2:] for part in sorted(header.contents(APP2, ICC))),
        exif=tags,
        coding=Coding.LOSSLESS if header.frame.marker in _LOSSLESS_FRAMES else None,
        xmp=header.content(APP1, XMP),
        iptc=iptc.records(b"".join(header.contents(_APP13, PHOTOSHOP))),
        chunks=_resolution(header.content(APP0, b"JFIF\0")) + _comment(header.content(_COMMENT)),
    )
    return frame.changed(colour=Colour.CMYK, alpha=Alpha.NONE) if channels == 4 else frame


def check_declared_size(outline: Outline) -> None:
    """Call this before libjpeg allocates the picture. Huffman codes take at least a bit for each block."""
    _, _, width, channels = struct.unpack_from(">BHHB", outline.frame.body)
    check_size(outline.height, width, channels)
    across, down = zip(*(divmod(factors, 16) for factors in outline.frame.body[7::3]), strict=True)
    blocks = outline.height * width * int(np.dot(across, down)) // (64 * max(across) * max(down))
    if outline.frame.marker in _HUFFMAN_FRAMES and 8 * sum(scan.end - scan.start for scan in outline.scans) < blocks:
        raise _ends_early()


def _pixels(data: bytes, outline: Outline, **colours: Any) -> Pixels:
    """libjpeg fills a cut-off scan with grey, and says nothing. So a suspect file is decoded again with filler added.

    That changes the picture only if blocks were missing.
    """
    check_declared_size(outline)
    bits = outline.frame.body[0]
    image = outline.repaired(data)[outline.start :]
    pixels = imagecodecs.jpeg8_decode(image, **colours)
    ends_in_grey = np.all(np.atleast_3d(pixels)[-1, -1] >> bits - 2 == 2) and np.ptp(pixels[-1, -1]) <= 1
    if ends_in_grey or not outline.has_end_marker:
        end = outline.scans[-1].end - outline.start
        if not outline.has_end_marker:
            end = min(end, len(image[:end].rstrip(b"\0")) + _MOST_FINAL_ZEROS)
        if not np.array_equal(pixels, imagecodecs.jpeg8_decode(image[:end] + _MORE_DATA + END_MARKER, **colours)):
            raise _ends_early()
    return pixels


def _ends_early() -> DamagedImageError:
    return DamagedImageError("the image is cut off: its data ends before its last row")


def _quantisers(header: _Header) -> bytes:
    """As a page has them; empty unless they have 8 bits and come before the first scan."""
    rest, tables = b"".join(header.contents(_QUANTISERS)), {}
    for at in range(0, len(rest) - 64, 65):
        tables[rest[at]] = np.frombuffer(rest, np.uint8, 64, at + 1)[_PLACES_IN_ZIGZAG].tobytes()
    sampling, numbers = header.frame.body[7::3], (header.frame.body[8::3] * 2)[:2]
    if max(tables, default=16) > 3 or not numbers or not set(numbers) <= tables.keys():
        return b""
    subsampling = 0 if len(set(sampling)) == 1 else 1 if sampling == b"\x21\x11\x11" else 2
    return bytes([subsampling]) + b"".join(tables[number] for number in numbers)


def _resolution(jfif: bytes) -> bytes:
    """72 dots an inch is what programs write when they know nothing."""
    unit, across, down = struct.unpack_from(">2xBHH", jfif.ljust(7, b"\0"))
    scale = {1: 1, 2: 2.54}.get(unit, 0)
    return b"" if across == down == 72 else chunks.resolution(across * scale, down * scale)


def _comment(text: bytes) -> bytes:
    text = text.replace(b"\0", b"")
    return chunks.pack([(b"tEXt", b"Comment\0" + text)]) if text else b""
