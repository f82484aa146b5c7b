"""JPEG 2000, as a JP2 file or a bare codestream."""

import struct

import imagecodecs

from blindpress.errors import ImageError
from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import Document, Pixels, check_size, cut_off, with_white
from blindpress.imagefiles.metadata import boxes, exif
from blindpress.imagefiles.metadata.pages import Alpha, Coding, Colour

CODESTREAM = b"\xff\x4f\xff\x51"
_CODING_STYLE = b"\xff\x52"
XMP = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
EXIF = b"JpgTiffExif->JP2"
_CMYK, _SRGB, _GREY, _SYCC = 12, 16, 17, 18
_UNNAMED_SPACE = b"\1\0\0" + (0xFFFF).to_bytes(4)  # a colr box's method, precedence, approximation and space


def read(data: bytes) -> Document:
    found = [(b"jp2c", memoryview(data))] if data.startswith(CODESTREAM) else list(boxes.walk(data))
    streams = [content for name, content in found if name == b"jp2c"]
    if not streams:
        raise cut_off()
    if len(streams) > 1:
        raise ImageError("it is a JPEG 2000 file with several codestreams")
    bits = _bits(streams[0])
    header = dict(reversed(list(boxes.walk(dict(found).get(b"jp2h", b"")))))
    colours = bytes(header.get(b"colr", b""))
    space = int.from_bytes(colours[3:7]) if colours[:1] == b"\1" else _SRGB
    if space not in (_CMYK, _SRGB, _GREY, _SYCC):
        raise ImageError("its colours are not grey, RGB or CMYK")
    if b"pclr" in header:
        bits = header[b"pclr"][3] % 128 + 1
    icc = b"" if colours[:1] == b"\1" else colours[3:]
    extras = {bytes(content[:16]): content[16:] for name, content in found if name == b"uuid"}
    tags, xmp = exif.without_thumbnail(bytes(extras.get(EXIF, b""))), bytes(extras.get(XMP, b""))
    pixels = _decoded(data)
    frame = with_white(pixels, (1 << bits) - 1, icc=icc, exif=tags, xmp=xmp, orientation=exif.orientation(tags))
    frame = frame.changed(coding=Coding.LOSSY) if _is_irreversible(streams[0]) else frame
    if (space == _CMYK or icc[16:20] == b"CMYK") and frame.page.channels >= 4:
        frame = frame.changed(colour=Colour.CMYK, alpha=Alpha.NONE)
    return Document([frame])


def decoded_as_stored(stream: bytes) -> Pixels:
    """A frame of a DICOM file."""
    _bits(stream[max(stream.find(CODESTREAM), 0) :])
    return _decoded(stream)


def is_lossy(stream: bytes) -> bool:
    """Whether a frame of a DICOM file is sure to have lost detail."""
    return _is_irreversible(stream[max(stream.find(CODESTREAM), 0) :])


def _decoded(data: bytes) -> Pixels:
    """The samples as they are stored. imagecodecs would take them through the file's profile, so that is hidden."""
    hidden = bytearray(data)
    for name, header in () if data.startswith(CODESTREAM) else boxes.walk(hidden):
        for kind, colours in boxes.walk(header) if name == b"jp2h" else ():
            if kind == b"colr" and len(colours) >= 7 and colours[0] != 1:
                colours[:7] = _UNNAMED_SPACE
    return imagecodecs.jpeg2k_decode(hidden, planar=False, numthreads=1)


def _is_irreversible(codestream: Buffer) -> bool:
    """Whether the main header's coding style names the 9/7 wavelet (ITU-T T.800, A.6.1)."""
    at = 2
    while (marker := codestream[at : at + 2]) != _CODING_STYLE and marker[:1] == b"\xff":
        at += 2 + int.from_bytes(codestream[at + 2 : at + 4])
    return marker == _CODING_STYLE and codestream[at + 13 : at + 14] == b"\0"


def _bits(codestream: Buffer) -> int:
    """The depth that a codestream declares, if we can carry it."""
    right, bottom, left, top, channels = struct.unpack_from(">8x4I16xH", codestream)
    check_size(bottom - top, right - left, channels)
    depths = set(codestream[42 : 42 + 3 * channels : 3])
    if len(depths) > 1 or (bits := depths.pop() % 128 + 1) > 16:
        raise ImageError("its channels differ in depth, or have more than 16 bits")
    return bits
