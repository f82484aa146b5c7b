"""The table of image formats. Each is a module, imported when its format is met, with these functions:

- `read(data) -> Document`
- `write(frames) -> bytes`, if the table says what it holds; the frames are upright, and within that
- `rebuild(frames) -> bytes`, if `read` may call a document rebuildable; the frames are as `read` gave them
- `sample_map(data, dimensions) -> SampleMap | None`, if some of its files hold their samples uncompressed
- `uncompressed(data, samples) -> bytes | None`, if a compressed file has such a twin, for `keep_pixels`
"""

import importlib
import re
from dataclasses import dataclass
from enum import Flag, auto
from types import ModuleType

from blindpress.format import marks


class Holds(Flag):
    """What a format that we write can hold, beyond one frame of 8-bit RGB."""

    NOTHING = 0
    GREY = auto()
    ALPHA = auto()
    DEPTH = auto()
    CMYK = auto()
    LAB = auto()
    PROFILE = auto()
    COLOUR_CODES = auto()  # PNG's cICP, the one way to say that a picture is HDR
    FRAMES = auto()
    MEASUREMENTS = auto()  # signs, inverted grey, premultiplied alpha and further channels


@dataclass(frozen=True)
class Format:
    number: int  # in the metadata
    name: str
    extensions: tuple[str, ...]
    signature: bytes  # a pattern for the start of a file
    holds: Holds = Holds.NOTHING  # if we don't write it
    floor: int = marks.NO_FLOOR
    is_lossy: bool = False  # unless a page's `coding` says otherwise

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"{__package__}.{self.name}")


_PNG = Holds.GREY | Holds.ALPHA | Holds.DEPTH | Holds.PROFILE | Holds.COLOUR_CODES
_JPEG = Holds.GREY | Holds.CMYK | Holds.PROFILE
_AVIF = Holds.GREY | Holds.ALPHA | Holds.PROFILE
_TIFF = ~Holds.COLOUR_CODES
_DICOM = _TIFF & ~Holds.ALPHA
_JPEG_2000 = rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51"

# The first match counts: a DICOM file may start like a TIFF, and an AVIF may carry HEIF's brand.
FORMATS = (
    Format(12, "dicom", (".dcm", ".dicom"), rb".{128}DICM", _DICOM, marks.WHOLE),
    Format(1, "png", (".png",), rb"\x89PNG\r\n\x1a\n", _PNG),
    Format(2, "jpeg", (".jpg", ".jpeg", ".jpe", ".mpo"), rb"\xff\xd8\xff", _JPEG, is_lossy=True),
    Format(3, "tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", _TIFF),
    Format(4, "webp", (".webp",), rb"RIFF....WEBP", Holds.ALPHA | Holds.PROFILE),
    Format(5, "bmp", (".bmp",), rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", Holds.GREY),
    Format(6, "gif", (".gif",), rb"GIF8[79]a"),
    Format(7, "pnm", (".pnm", ".pgm", ".ppm", ".pbm"), rb"P[1-6](\s|#[^\n]*+\n)++\d+\s", Holds.GREY | Holds.DEPTH),
    Format(8, "avif", (".avif",), rb"....ftyp(avi[fs]|mif1(....){1,6}avif)", _AVIF, is_lossy=True),
    Format(9, "heic", (".heic", ".heif", ".hif"), rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)", is_lossy=True),
    Format(10, "jpeg2000", (".jp2", ".j2k"), _JPEG_2000),
    Format(11, "jpegxl", (".jxl",), rb"\0\0\0\x0cJXL \r\n\x87\n|\xff\x0a"),
)
BY_NUMBER = {entry.number: entry for entry in FORMATS}
BY_NAME = {name.lstrip("."): entry for entry in FORMATS for name in (entry.name, *entry.extensions)}


def recognise(start: bytes) -> Format | None:
    return next((entry for entry in FORMATS if re.match(entry.signature, start, re.DOTALL)), None)
