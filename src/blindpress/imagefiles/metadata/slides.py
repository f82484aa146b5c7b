"""What a microscope's slide says of its size and its scale, in its TIFF description."""

import re
import struct
from fractions import Fraction

from blindpress.imagefiles.metadata import exif, ifd, tiff_tags

APERIO = b"Aperio"  # starts the description of an SVS file
_IN_XML = re.compile(rb"<\?xml.{0,2000}?(DPUfsImport|<scn\b|PerkinElmer-QPI)", re.DOTALL)  # Philips's, Leica's, Akoya's
_APERIOS_SIZES = re.compile(rb"(?<![(\d])(\d{1,9})x(\d{1,9})")  # but for a tile's, which is in brackets
_APERIOS_SCALES = re.compile(rb"(\|(MPP|AppMag) *= *)(\d{1,9}(?:\.\d{1,20})?)")


def rescaled(tags: bytes, across: Fraction, down: Fraction) -> bytes:
    """An EXIF structure, for a picture whose sides have been multiplied by these."""
    directory, order = exif.parsed(tags)
    description = directory.get(tiff_tags.DESCRIPTION)
    if description is None:
        return tags
    old = description.values.tobytes()
    if _IN_XML.match(old):  # They state the old size and scale in many places.
        new = bytes(8)
    elif old.startswith(APERIO):
        new = _aperios(old, across, down)
    else:
        return tags
    # The new text may be longer, so it goes at the end.
    out = bytearray(tags.replace(old, bytes(len(old))) + bytes(len(tags) % 2))
    struct.pack_into(order + "HII", out, description.position + 2, ifd.ASCII, len(new), len(out))
    return bytes(out + new)


def _aperios(text: bytes, across: Fraction, down: Fraction) -> bytes:
    """A summary with sizes, and then fields such as "|MPP = 0.5": micrometres per pixel."""

    def size(found: re.Match[bytes]) -> bytes:
        return b"%dx%d" % (round(int(found[1]) * across), round(int(found[2]) * down))

    def scale(found: re.Match[bytes]) -> bytes:
        factor = 1 / across if found[2] == b"MPP" else across
        return found[1] + b"%g" % (float(found[3]) * factor)

    summary, bar, fields = text.partition(b"|")
    return _APERIOS_SIZES.sub(size, summary) + _APERIOS_SCALES.sub(scale, bar + fields)
