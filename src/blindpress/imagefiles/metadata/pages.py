"""What is sealed beside the samples. docs/format/metadata.md specifies the bytes."""

import zlib
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

from blindpress.errors import DamagedError
from blindpress.format import limits
from blindpress.format.deflate import RAW, inflate
from blindpress.format.wire import Buffer, Reader, counted, varint

BULK_BYTES = 64 << 10  # a chunk or tag of unknown use that is longer than this stays in the original file only
SAMPLE_OFFSET = 32768  # makes any sample's value positive

_REBUILDABLE, _DEFLATED = 0x40, 0x80
_NEXT_PAGE = 0
_FIRST_OPTIONAL = 32


class Colour(IntEnum):
    GREY = 0
    INVERTED_GREY = 1  # the lowest value is white
    RGB = 2
    CMYK = 3  # zero is no ink
    LAB = 4  # CIE's; a* and b* are zero at the middle of the type's range

    @property
    def channels(self) -> int:
        return (1, 1, 3, 4, 3)[self]


class Alpha(IntEnum):
    """What the channel after the colours is. The numbers are TIFF's."""

    NONE = 0
    PREMULTIPLIED = 1
    STRAIGHT = 2


class Coding(IntEnum):
    """Whether the source had lost detail already."""

    USUAL = 0  # as the table of formats says
    LOSSY = 1
    LOSSLESS = 2


@dataclass(frozen=True, slots=True)
class Page:
    """Describes one frame. A field's number is its place here: from 1, or from 32 if a reader may skip it."""

    height: int
    width: int
    channels: int
    colour: Colour
    alpha: Alpha
    orientation: int = 1  # as in EXIF
    white: int = 0  # the value of full brightness, if it is not the largest that the type holds
    low: int = -SAMPLE_OFFSET  # a lossy picture's colours are clipped to low..high
    high: int = 65535
    masks: bytes = b""  # of samples whose exact value is known; see `exact_values`
    dtype: bytes = b""  # NumPy's name for its type, if that is not the samples'
    channel_axis: int = 0  # 1 for an array of shape (H, W, 1)
    icc: bytes = b""
    exif: bytes = b""  # a TIFF structure; for a TIFF page, its own tags
    xmp: bytes = b""
    iptc: bytes = b""
    chunks: bytes = b""  # PNG's ancillary chunks
    dicom: bytes = b""
    frame_axis: int = 0  # 1 for an array of shape (1, H, W, C)
    coding: Coding = Coding.USUAL
    quantisers: bytes = b""  # a JPEG's: a byte for its subsampling, then 8 by 8 steps for luma and for chroma

    parts: int = 0  # what the source holds beside its picture; see `attachments.parts`
    turned_from: int = 1  # the orientation, if the samples were turned upright as they were read
    layout: bytes = b""  # a TIFF's tiles and levels; see `formats.tiff.layout`

    @property
    def upright_size(self) -> tuple[int, int]:
        """Height and width."""
        return (self.width, self.height) if self.orientation > 4 else (self.height, self.width)

    @classmethod
    def plain(cls, height: int, width: int, channels: int) -> "Page":
        """What these dimensions mean when nothing else is said."""
        colour = Colour.RGB if channels in (3, 4) else Colour.GREY
        return cls(height, width, channels, colour, Alpha.STRAIGHT if channels in (2, 4) else Alpha.NONE)


_REQUIRED_FIELDS = 21
_FIELDS: dict[int, tuple[str, Any]] = {
    **dict(enumerate(list(Page.__annotations__.items())[:_REQUIRED_FIELDS], 1)),
    **dict(enumerate(list(Page.__annotations__.items())[_REQUIRED_FIELDS:], _FIRST_OPTIONAL)),
}
_OFFSETS = {"low": SAMPLE_OFFSET, "high": SAMPLE_OFFSET}


@dataclass(frozen=True)
class Metadata:
    source: int  # the number of the format that was read; 0 for an array
    rebuildable: bool
    pages: list[Page]  # one for each frame

    def __post_init__(self) -> None:
        # Equal tags are stored once, but a written file repeats them on every page, and could be huge.
        repeated = sum(
            len(part) for page in self.pages for part in (page.icc, page.exif, page.xmp, page.iptc, page.chunks)
        )
        limits.check("bytes of metadata over all pages", repeated, 4 * limits.METADATA_BYTES)


def encode(metadata: Metadata, dimensions: tuple[int, ...]) -> bytes:
    """`dimensions` are those of the samples. Each page says only how it differs from the one before."""
    before = [Page.plain(*dimensions[1:]), *metadata.pages]
    changes = [_changes(page, previous) for page, previous in zip(metadata.pages, before, strict=False)]
    while changes and not changes[-1]:
        changes.pop()
    body = varint(_NEXT_PAGE).join(changes)
    limits.check("bytes of metadata", len(body), limits.METADATA_BYTES // 2)  # The preamble needs room too.
    if not body and not metadata.source:
        return b""
    head = metadata.source | _REBUILDABLE * metadata.rebuildable
    return min(bytes([head]) + body, bytes([head | _DEFLATED]) + deflate(body), key=len)


def source_of(data: Buffer) -> int:
    return data[0] & (_REBUILDABLE - 1) if data else 0


def plain_metadata(data: Buffer) -> bytes:
    """What follows the first byte, inflated."""
    if data and data[0] & _DEFLATED:
        return b"".join(inflate([data[1:]], limits.METADATA_BYTES, "the image's metadata"))
    return bytes(data[1:])


def decode(data: Buffer, dimensions: tuple[int, ...]) -> Metadata:
    reader = Reader(plain_metadata(data))
    frames, *size = dimensions
    pages = [Page.plain(*size)]
    while reader.remaining:
        if len(pages) > frames:
            raise malformed("pages")
        pages.append(_checked(replace(pages[-1], **_read_changes(reader)), *size))
    pages = pages[1:] + pages[-1:] * (frames + 1 - len(pages))
    return Metadata(source_of(data), not data or bool(data[0] & _REBUILDABLE), pages)


def malformed(part: str) -> DamagedError:
    return DamagedError(f"the image's metadata is malformed ({part})")


def deflate(data: Buffer) -> bytes:
    return zlib.compress(data, wbits=RAW)


def _changes(page: Page, previous: Page) -> bytes:
    return b"".join(
        varint(2 * number + 1) + counted(value)
        if kind is bytes
        else varint(2 * number) + varint(value + _OFFSETS.get(name, 0))
        for number, (name, kind) in _FIELDS.items()
        if (value := getattr(page, name)) != getattr(previous, name)
    )


def _read_changes(reader: Reader) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    last = 0
    while reader.remaining and (key := reader.varint()) != _NEXT_PAGE:
        number, is_string = divmod(key, 2)
        value = bytes(reader.counted()) if is_string else reader.varint()
        if not last < number < 2 * _FIRST_OPTIONAL:
            raise malformed("order of fields")
        last = number
        if number >= _FIRST_OPTIONAL and (number not in _FIELDS or is_string != (_FIELDS[number][1] is bytes)):
            continue
        if number not in _FIELDS:
            raise DamagedError(f"the image's metadata has a field ({number}) of a later release", "upgrade blindpress")
        name, kind = _FIELDS[number]
        if is_string != (kind is bytes) or (issubclass(kind, IntEnum) and value not in list(kind)):
            raise malformed(name)
        changes[name] = kind(value if isinstance(value, bytes) else value - _OFFSETS.get(name, 0))
    return changes


def _checked(page: Page, height: int, width: int, channels: int) -> Page:
    if not (
        1 <= page.height <= height
        and 1 <= page.width <= width
        and page.colour.channels + bool(page.alpha) <= page.channels <= channels
        and 1 <= page.orientation <= 8
        and 1 <= page.turned_from <= 8
        and page.low <= page.high <= 65535
        and page.white <= 65535
        and max(page.channel_axis, page.frame_axis) <= 1
    ):
        raise malformed("a page that doesn't fit the samples")
    return page
