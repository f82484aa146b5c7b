"""JPEG, with the further images that cameras and phones append to one."""

import struct
from dataclasses import dataclass
from typing import Any

import imagecodecs
import numpy as np

from blindpress.errors import DamagedImageError, ImageError
from blindpress.owner.images import chunks, exif, ifd, iptc
from blindpress.owner.images.frame import Document, Frame, Pixels, check_size, cut_off, with_white
from blindpress.owner.images.metadata import Alpha, Colour

_APP0, _APP1, _APP2, _APP13, _COMMENT, _SCAN, _END = 0xE0, 0xE1, 0xE2, 0xED, 0xFE, 0xDA, b"\xff\xd9"
_LS_FRAME_HEADER = 0xF7
_FRAME_HEADERS = {0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, _LS_FRAME_HEADER}
_XMP, _ICC, _INDEX, _PHOTOSHOP = b"http://ns.adobe.com/xap/1.0/\0", b"ICC_PROFILE\0", b"MPF\0", b"Photoshop 3.0\0"
_AUXILIARY = (b"hdr-gain-map", b"HDRGainMap", b"urn:iso:std:iso:ts:21496", b"AuxiliaryImageType")
_IMAGE_LIST, _PREVIEW = 0xB002, 1  # the tag, and the class of its entries for "large thumbnails"
_SEGMENT_BYTES = 65533


@dataclass(frozen=True)
class _Header:
    """The segments of one image, as far as its first scan."""

    start: int
    scan: int
    segments: list[tuple[int, int, bytes]]  # marker, position and content
    layout: tuple[int, int, int, int]  # bits, height, width, channels

    def contents(self, marker: int, prefix: bytes = b"") -> list[bytes]:
        return [data[len(prefix) :] for code, _, data in self.segments if code == marker and data.startswith(prefix)]

    def content(self, marker: int, prefix: bytes = b"") -> bytes:
        return next(iter(self.contents(marker, prefix)), b"")


def read(data: bytes) -> Document:
    first = _header(data, 0)
    headers = [first, *_further_views(data, first)]
    check_size(*first.layout[1:], frames=len(headers))
    return Document([_frame(data, header) for header in headers])


def write(frames: list[Frame]) -> bytes:
    from blindpress.owner.images import pillow

    (frame,) = frames
    extra = b""
    if frame.page.iptc:
        content = _PHOTOSHOP + iptc.resource(frame.page.iptc)
        if len(content) > _SEGMENT_BYTES:
            raise ValueError("its IPTC data is too long")
        extra = bytes([0xFF, _APP13]) + (len(content) + 2).to_bytes(2) + content
    return pillow.saved(frame, "JPEG", quality=95, subsampling=0, extra=extra)


def decoded_as_stored(stream: bytes) -> Pixels:
    """A frame of a DICOM file, in JPEG or JPEG-LS. Its tags name the colours, so none are converted."""
    header = _header(stream, 0)
    check_size(*header.layout[1:])
    if header.contents(_LS_FRAME_HEADER):
        pixels = imagecodecs.jpegls_decode(stream)
        planar = header.layout[3] > 1 and stream[header.scan + 4] == 1  # its scans hold one channel each
        return np.moveaxis(pixels, 0, 2) if planar and pixels.shape != header.layout[1:] else pixels
    space = "RGB" if header.layout[3] == 3 else None
    return _pixels(stream, header, colorspace=space, outcolorspace=space)


def _header(data: bytes, start: int) -> _Header:
    segments, position = [], start + 2
    while True:
        position = data.find(b"\xff", position)  # as libjpeg does, pass over stray bytes
        if not 0 <= position <= len(data) - 4:
            raise cut_off()
        marker, length = struct.unpack_from(">xBH", data, position)
        if marker == _SCAN:
            break
        if marker in (0, 1, 0xFF) or 0xD0 <= marker <= 0xD9:
            position += 1
            continue
        segments.append((marker, position + 4, data[position + 4 : position + 2 + length]))
        position += 2 + length
    layouts = [struct.unpack_from(">BHHB", content) for marker, _, content in segments if marker in _FRAME_HEADERS]
    if len(layouts) != 1:
        raise ImageError("it is a kind of JPEG that libjpeg doesn't read")
    return _Header(start, position, segments, layouts[0])


def _further_views(data: bytes, first: _Header) -> list[_Header]:
    """The other views of a stereo or multi-angle MPO. Previews, gain maps and depth maps are not among them."""
    views = []
    for start in _listed_images(first):
        if data[start : start + 2] == b"\xff\xd8":  # editors drop the further images, and leave the list
            header = _header(data, start)
            text = b"".join(header.contents(_APP1) + header.contents(_APP2))
            if header.layout == first.layout and not any(sign in text for sign in _AUXILIARY):
                views.append(header)
    return views


def _listed_images(first: _Header) -> list[int]:
    for marker, position, content in first.segments:
        if marker == _APP2 and content.startswith(_INDEX):
            directory, order = exif.parsed(content[len(_INDEX) :])
            entries = directory[_IMAGE_LIST].values.tobytes() if ifd.number(directory, _IMAGE_LIST, -1) >= 0 else b""
            further = np.frombuffer(entries, order + "u4", len(entries) // 16 * 4).reshape(-1, 4)[1:].tolist()
            offsets = {offset for kind, _, offset, _ in further if kind >> 16 & 0xFF != _PREVIEW}
            return sorted(position + len(_INDEX) + offset for offset in offsets)
    return []


def _frame(data: bytes, header: _Header) -> Frame:
    bits, _, _, channels = header.layout
    if channels not in (1, 3, 4) or header.contents(_LS_FRAME_HEADER):
        raise ImageError("it is a kind of JPEG that libjpeg doesn't read")
    pixels, white = _pixels(data, header), (1 << bits) - 1
    tags = exif.without_thumbnail(header.content(_APP1, exif.PREFIX))
    frame = with_white(
        np.subtract(white, pixels, out=pixels) if channels == 4 else pixels,  # JPEG stores inks inverted
        white,
        orientation=exif.orientation(tags),
        icc=b"".join(part[2:] for part in sorted(header.contents(_APP2, _ICC))),
        exif=tags,
        xmp=header.content(_APP1, _XMP),
        iptc=iptc.records(b"".join(header.contents(_APP13, _PHOTOSHOP))),
        chunks=_resolution(header.content(_APP0, b"JFIF\0")) + _comment(header.content(_COMMENT)),
    )
    return frame.changed(colour=Colour.CMYK, alpha=Alpha.NONE) if channels == 4 else frame


def _pixels(data: bytes, header: _Header, **colours: Any) -> Pixels:
    end = data.find(_END, header.scan)
    if end < 0:
        raise cut_off()
    pixels = imagecodecs.jpeg8_decode(data[header.start :], **colours)
    # Where a scan runs out, libjpeg silently paints mid-grey. If that is what happened, more bytes change the picture.
    if np.all(np.atleast_3d(pixels)[-1, -1] >> header.layout[0] - 2 == 2) and np.ptp(pixels[-1, -1]) <= 1:
        longer = data[header.start : end] + bytes(range(1, 255)) + data[end:]
        if not np.array_equal(pixels, imagecodecs.jpeg8_decode(longer, **colours)):
            raise DamagedImageError("the image is cut off: its data ends before its last row")
    return pixels


def _resolution(jfif: bytes) -> bytes:
    """72 dots an inch is what programs write when they know nothing."""
    unit, across, down = struct.unpack_from(">2xBHH", jfif.ljust(7, b"\0"))
    scale = {1: 1, 2: 2.54}.get(unit, 0)
    return b"" if across == down == 72 else chunks.resolution(across * scale, down * scale)


def _comment(text: bytes) -> bytes:
    text = text.replace(b"\0", b"")
    return chunks.pack([(b"tEXt", b"Comment\0" + text)]) if text else b""
