"""JPEG XL. imagecodecs gives the pixels alone, so the size, depth and colours are read from the header here."""

from typing import Any

import imagecodecs

from blindpress.errors import ImageError
from blindpress.format import limits
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.frame import Document, animated, check_size, cut_off, with_white
from blindpress.imagefiles.metadata import boxes, chunks, colour_codes, exif
from blindpress.imagefiles.metadata.pages import Alpha, Coding

CODESTREAM = b"\xff\x0a"
_RATIOS = (None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_RGB, _GREY, _D65, _SRGB_PRIMARIES, _P3_PRIMARIES = 0, 1, 1, 1, 11

Field = tuple[int, int]  # a number of bits to read, and what to add to them


class _Bits:
    """The header's fields, as ISO/IEC 18181-1 codes them: the lowest bit first."""

    def __init__(self, data: bytes) -> None:
        self.value, self.left = int.from_bytes(data, "little"), 8 * len(data)

    def take(self, count: int = 1) -> int:
        if (left := self.left - count) < 0:
            raise cut_off()
        taken, self.value, self.left = self.value & (1 << count) - 1, self.value >> count, left
        return taken

    def number(self, *choices: Field) -> int:
        count, offset = choices[self.take(2)]
        return self.take(count) + offset

    def choice(self) -> int:
        return self.number((0, 0), (0, 1), (4, 2), (6, 18))


def read(data: bytes) -> Document:
    found = [(b"jxlc", memoryview(data))] if data.startswith(CODESTREAM) else list(boxes.walk(data))
    parts = [content[4:] if name == b"jxlp" else content for name, content in found if name in (b"jxlc", b"jxlp")]
    header = _Bits(b"".join(part[:256] for part in parts[:256])[2:256])
    check_size(*_size(header))
    if any(name == b"jbrd" for name, _ in found):  # a JPEG, packed with no loss
        frames = jpeg.read(bytes(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1))).frames
        return Document([frame.changed(coding=Coding.LOSSY) for frame in frames])
    bits, fields = (8, {"coding": Coding.LOSSY}) if header.take() else _description(header)
    extras = dict(unpacked(name, content) for name, content in found if name in (b"Exif", b"xml ", b"brob"))
    tags = extras.get(b"Exif", b"")
    tags = exif.without_thumbnail(tags[4 + int.from_bytes(tags[:4]) :])
    # The decoder turns the picture upright, and EXIF's word must be ignored.
    fields |= {"exif": exif.upright_exif(tags, transposed=False), "xmp": exif.upright_xmp(extras.get(b"xml ", b""))}
    frame = with_white(imagecodecs.jpegxl_decode(data, index=0, numthreads=1), (1 << bits) - 1, **fields)
    return Document([frame])


def unpacked(name: bytes, content: memoryview) -> tuple[bytes, bytes]:
    if name != b"brob":
        return name, bytes(content)
    name = bytes(content[:4])
    wanted = name in (b"Exif", b"xml ")
    return name, bytes(imagecodecs.brotli_decode(bytes(content[4:]), out=limits.METADATA_BYTES // 8)) if wanted else b""


def _size(header: _Bits) -> tuple[int, int]:
    small = header.take()

    def side() -> int:
        return 8 * (header.take(5) + 1) if small else header.number((9, 1), (13, 1), (18, 1), (30, 1))

    height, ratio = side(), _RATIOS[header.take(3)]
    return height, height * ratio[0] // ratio[1] if ratio else side()


def _description(header: _Bits) -> tuple[int, dict[str, Any]]:
    """The depth, and the fields of the page."""
    if header.take():
        header.take(3)  # the orientation
        if header.take():
            _size(header)  # for display
        if header.take():
            raise ImageError("it is a JPEG XL file with a preview frame")
        if header.take():
            raise animated()
    bits = _depth(header)
    header.take()  # whether 16-bit buffers are enough
    extra_channels = header.number((0, 0), (0, 1), (4, 2), (12, 1))
    if extra_channels > 1:
        raise ImageError("it is a JPEG XL file with channels other than colour and alpha")
    alpha = _alpha(header, bits) if extra_channels else None
    coding = Coding.LOSSY if header.take() else None  # whether it is in XYB, as only lossy files are
    return bits, {"alpha": alpha, "coding": coding} | ({} if header.take() else _colours(header))


def _depth(header: _Bits) -> int:
    if header.take() or (bits := header.number((0, 8), (0, 10), (0, 12), (6, 1))) > 16:
        raise ImageError("its samples are not integers of at most 16 bits")
    return bits


def _alpha(header: _Bits, bits: int) -> Alpha:
    if header.take():
        return Alpha.STRAIGHT
    if header.choice() != 0:
        raise ImageError("it is a JPEG XL file with channels other than colour and alpha")
    if _depth(header) > bits:
        raise ImageError("its channels differ in depth")
    header.number((0, 0), (0, 3), (0, 4), (3, 1))  # its subsampling
    header.take(8 * header.number((0, 0), (4, 0), (5, 16), (10, 48)))  # its name
    return Alpha.PREMULTIPLIED if header.take() else Alpha.STRAIGHT


def _colours(header: _Bits) -> dict[str, Any]:
    own_profile = ImageError("it is a JPEG XL file whose colour profile can't be read")
    if header.take() or (space := header.choice()) not in (_RGB, _GREY) or header.choice() != _D65:
        raise own_profile
    primaries = {1: 1, 9: 9, _P3_PRIMARIES: 12}.get(header.choice() if space == _RGB else _SRGB_PRIMARIES)
    if primaries is None:
        raise own_profile
    if not header.take():
        return colour_codes.fields_for(primaries, header.choice())
    if primaries != _SRGB_PRIMARIES:
        raise own_profile
    return {"chunks": chunks.pack([(b"gAMA", (header.take(24) // 100).to_bytes(4))])}
