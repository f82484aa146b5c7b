"""A gain map, from any phone's form to Ultra HDR's: an upright JPEG with its parameters in XMP and as ISO 21496-1.

A sample v of the map, from 0 to 1, brightens the picture by low + (high - low) * v ** (1 / gamma) stops.
"""

import io
import math
import re
import struct
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from blindpress.codec.jpeg.syntax.markers import START, segments
from blindpress.errors import DamagedImageError, ImageError
from blindpress.format.attachments import Attachment
from blindpress.imagefiles import convert, formats
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.frame import Pixels
from blindpress.imagefiles.metadata import exif, ifd, orientations, xmp
from blindpress.imagefiles.metadata.pages import Page

ISO = b"urn:iso:std:iso:ts:21496:-1\0"
NAMESPACE = "http://ns.adobe.com/hdr-gain-map/1.0/"

_THREE_CHANNELS, _IN_BASE_COLOURS, _ONE_DENOMINATOR = 0x80, 0x40, 0x08  # ISO 21496-1's flags
_DENOMINATOR = 1_000_000
_ADOBES = re.compile(re.escape(NAMESPACE))
_APPLES = re.compile(r"http://ns\.apple\.com/HDRGainMap/")
_MAKERS_NOTE, _APPLES_NOTE = 37500, b"Apple iOS\0"
_APPLES_DIRECTORY = 14  # where it starts in that note
_HEADROOM, _GAIN = 33, 48  # its tags
_QUALITY = 90


class Channel(NamedTuple):
    """In ISO 21496-1's order, and with the defaults of Ultra HDR's XMP."""

    low: float = 0
    high: float = 0
    gamma: float = 1
    base_offset: float = 1 / 64
    alternate_offset: float = 1 / 64


_CHANNEL_IN_XMP = ("GainMapMin", "GainMapMax", "Gamma", "OffsetSDR", "OffsetHDR")


@dataclass(frozen=True)
class Parameters:
    base_headroom: float  # in stops: on a screen with no more, the map does nothing
    alternate_headroom: float  # and with this much, it applies in full
    channels: tuple[Channel, ...]  # one, or three
    in_base_colours: bool = True  # otherwise it applies in the colours of its own profile


def as_jpeg(attachment: Attachment, page: Page) -> bytes:
    """For the picture that has this page, once that is upright. Raises ImageError if the map can't be read."""
    file = attachment.file
    is_jpeg = file.startswith(START)
    stated = _stated_in(file) if is_jpeg else attachment.parameters
    levels = None
    if stated.startswith(bytes(2)):
        parameters = _from_iso(stated)
    elif xmp.values(stated, _ADOBES):
        parameters = _from_xmp(stated)
    else:
        stops = _apples_stops(stated, page.exif)
        parameters = Parameters(0, stops, (Channel(high=stops, base_offset=0, alternate_offset=0),))
        levels = _apples_levels(stops)
    if not is_jpeg or levels is not None or page.orientation != 1:
        file = _coded_again(file, page.orientation if is_jpeg else None, levels)
    if not any(each.startswith(jpeg.ICC) for each in jpeg.tags_of(file)):
        parameters = replace(parameters, in_base_colours=True)
    return _with_parameters(file, parameters)


def is_hinted_by(tags: bytes) -> bool:
    """Whether this EXIF is that of an iPhone which writes gain maps. Nothing in the picture's own tags says more."""
    return _HEADROOM in _apples_numbers(tags)


def _stated_in(file: bytes) -> bytes:
    """ISO's form comes first, as in every reader that knows both."""
    tags = jpeg.tags_of(file)
    stated = (each.removeprefix(prefix) for prefix in (ISO, jpeg.XMP) for each in tags if each.startswith(prefix))
    return next(stated, b"")


def _from_iso(data: bytes) -> Parameters:
    """After two versions and the flags come fractions: the two headrooms, and each channel's five."""
    flags = int.from_bytes(data[4:5])
    count = 2 + 5 * (3 if flags & _THREE_CHANNELS else 1)
    words = np.frombuffer(data[5 : 5 + len(data[5:]) // 4 * 4], ">u4")
    if flags & _ONE_DENOMINATOR:
        above, below = words[1 : 1 + count], words[:1].repeat(count)
    else:
        above, below = words[: 2 * count : 2], words[1 : 2 * count : 2]
    if len(above) < count or len(below) < count or not below.all():
        raise _unsound()
    signed = np.array([False, False] + [True, True, False, True, True] * (count // 5))
    base, alternate, *rest = (np.where(signed, above.view(">i4"), above) / below).tolist()
    channels = tuple(Channel(*rest[at : at + 5]) for at in range(0, len(rest), 5))
    return Parameters(base, alternate, channels, bool(flags & _IN_BASE_COLOURS))


def _from_xmp(packet: bytes) -> Parameters:
    texts: dict[str, list[bytes]] = {}
    for value in xmp.values(packet, _ADOBES):
        texts.setdefault(value.name, []).append(value.text)

    def numbers(name: str, default: float) -> list[float]:
        found = [_number(text) for text in texts.get(name, ())] or [default]
        return found if len(found) == 3 else found[:1] * 3

    if "GainMapMax" not in texts:
        raise _unsound()
    columns = [numbers(name, default) for name, default in zip(_CHANNEL_IN_XMP, Channel(), strict=True)]
    channels = tuple(Channel(*row) for row in zip(*columns, strict=True))
    least = numbers("HDRCapacityMin", 0)[0]
    most = numbers("HDRCapacityMax", max(channel.high for channel in channels))[0]
    if texts.get("BaseRenditionIsHDR") == [b"True"]:
        raise _unsound()  # Ultra HDR has no such pictures.
    return Parameters(least, most, channels[:1] if len(set(channels)) == 1 else channels)


def _apples_stops(packet: bytes, tags: bytes) -> float:
    """The headroom, as Apple's "Applying Apple HDR effect to your photos" gives it. Newer phones state it."""
    for value in xmp.values(packet, _APPLES):
        if value.name == "HDRGainMapHeadroom" and _number(value.text) > 1:
            return math.log2(_number(value.text))
    numbers = _apples_numbers(tags)
    if _HEADROOM not in numbers:
        raise _unsound()
    gain = numbers.get(_GAIN, 0)  # The first phones with gain maps wrote none.
    if numbers[_HEADROOM] < 1:
        stops = 1.8 - 20 * gain if gain <= 0.01 else 1.601 - 0.101 * gain
    else:
        stops = 3 - 70 * gain if gain <= 0.01 else 2.303 - 0.303 * gain
    return min(max(stops, 0.01), 16)


def _apples_numbers(tags: bytes) -> dict[int, float]:
    """The signed fractions in Apple's maker's note, whose offsets count from its own start."""
    note = ifd.children(exif.parsed(tags)[0], ifd.EXIF).get(_MAKERS_NOTE)
    data = note.values.tobytes() if note else b""
    if not data.startswith(_APPLES_NOTE):
        return {}
    directory, _ = exif.parsed(ifd.header(">", _APPLES_DIRECTORY) + data[8:])
    fractions = {code: tag.values.tolist() for code, tag in directory.items() if tag.kind == ifd.SIGNED_RATIONAL}
    return {code: each[0] / each[1] for code, each in fractions.items() if len(each) == 2 and each[1]}


def _apples_levels(stops: float) -> Pixels:
    """Apple's samples are shares of the headroom under Rec. 709's curve, where Ultra HDR's are shares of its stops."""
    coded = np.arange(256) / 255
    linear = np.where(coded < 0.081, coded / 4.5, ((coded + 0.099) / 1.099) ** (1 / 0.45))
    return np.round(255 * np.log2(1 + (2**stops - 1) * linear) / stops).astype(np.uint8)


def _coded_again(file: bytes, orientation: int | None, levels: Pixels | None) -> bytes:
    """Turned by this `orientation`, or else by its own."""
    source = formats.recognise(file[:4096])
    if source is None or source.name not in ("jpeg", "heic", "avif"):
        raise _unsound()
    (frame,) = convert.fitted(source.module.read(file).frames[:1], formats.BY_NAME["jpeg"])
    pixels = orientations.turned(frame.pixels, orientation or frame.page.orientation)
    if levels is not None:
        pixels = levels[pixels]
    sample = pixels[::4, ::4]
    is_grey = int((sample.max(axis=2) - sample.min(axis=2)).max()) <= 1
    image = Image.fromarray(np.ascontiguousarray(pixels[..., pixels.shape[2] // 2] if is_grey else pixels))
    out = io.BytesIO()
    image.save(out, "JPEG", quality=_QUALITY, icc_profile=frame.page.icc)
    return out.getvalue()


def _with_parameters(file: bytes, parameters: Parameters) -> bytes:
    """In place of all its other tags, but those that give its colours."""
    kept = []
    for segment in segments(file):
        if not jpeg.is_tag(segment):
            break
        if segment.body.startswith((jpeg.ICC, b"Adobe")):
            kept.append(jpeg.segment(segment.marker, segment.body))
    in_xmp = jpeg.segment(jpeg.APP1, jpeg.XMP + _to_xmp(parameters))
    in_iso = jpeg.segment(jpeg.APP2, ISO + _to_iso(parameters))
    return b"".join([START, in_xmp, in_iso, *kept, file[segment.start - 4 :]])


def _to_iso(parameters: Parameters) -> bytes:
    flags = _IN_BASE_COLOURS if parameters.in_base_colours else 0
    if len(parameters.channels) == 3:
        flags |= _THREE_CHANNELS
    numbers = [parameters.base_headroom, parameters.alternate_headroom]
    numbers += [number for channel in parameters.channels for number in channel]
    if not all(abs(number) < 2000 for number in numbers):
        raise _unsound()
    fractions = (struct.pack(">iI", round(number * _DENOMINATOR), _DENOMINATOR) for number in numbers)
    return bytes([0, 0, 0, 0, flags]) + b"".join(fractions)


def _to_xmp(parameters: Parameters) -> bytes:
    """A value that differs between the channels is a list."""
    attributes = {
        "Version": "1.0",
        "BaseRenditionIsHDR": "False",
        "HDRCapacityMin": f"{parameters.base_headroom:.6f}",
        "HDRCapacityMax": f"{parameters.alternate_headroom:.6f}",
    }
    elements = ""
    for name, numbers in zip(_CHANNEL_IN_XMP, zip(*parameters.channels, strict=True), strict=True):
        if len(set(numbers)) == 1:
            attributes[name] = f"{numbers[0]:.6f}"
        else:
            listed = "".join(f"<rdf:li>{number:.6f}</rdf:li>" for number in numbers)
            elements += f"<hdrgm:{name}><rdf:Seq>{listed}</rdf:Seq></hdrgm:{name}>"
    named = {f"hdrgm:{name}": text for name, text in attributes.items()}
    return xmp.with_description(b"", {"xmlns:hdrgm": NAMESPACE} | named, elements)


def _number(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        raise _unsound() from None


def _unsound() -> ImageError:
    return DamagedImageError("its gain map has no parameters that can be read")
