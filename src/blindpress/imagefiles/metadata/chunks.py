"""PNG's ancillary chunks as the metadata holds them. They also carry other formats' resolution and colour codes."""

import struct
import zlib
from collections.abc import Iterable
from dataclasses import replace

from blindpress.errors import DamagedError
from blindpress.format import limits
from blindpress.format.deflate import inflate
from blindpress.format.wire import Buffer, Reader, counted
from blindpress.imagefiles.metadata import exif, iptc
from blindpress.imagefiles.metadata.pages import Page, malformed

Chunk = tuple[bytes, Buffer]

MOST_CHUNKS = 4096
PIXELS: Chunk = (b"IDAT", b"")  # marks where the pixels go, if not last
_XMP = b"XML:com.adobe.xmp\0"
_RAW = b"Raw profile type "  # starts the keyword of a text chunk in which ImageMagick, GIMP or ExifTool puts a profile
_RAW_FIELDS = {_RAW + field.encode(): field for field in ("exif", "xmp", "iptc", "icc")} | {_RAW + b"APP1": "exif"}
_INCHES_PER_METRE = 1 / 0.0254


def pack(chunks: Iterable[Chunk]) -> bytes:
    return b"".join(name + counted(data) for name, data in chunks)


def unpack(packed: bytes) -> list[Chunk]:
    reader = Reader(packed)
    chunks: list[Chunk] = []
    while reader.remaining:
        name = bytes(reader.take(4))
        chunks.append((name, bytes(reader.counted())))
        if len(chunks) > MOST_CHUNKS or not name.isalpha():
            raise malformed("chunks")
        if name[:1].isupper() and name != b"PLTE" and chunks[-1] != PIXELS:
            raise malformed("a critical chunk")
    return chunks


def find(page: Page, name: bytes) -> bytes:
    return bytes(dict(unpack(page.chunks)).get(name, b""))


def text(page: Page, keyword: bytes) -> bytes:
    """That of the first text chunk with this keyword."""
    for name, data in unpack(page.chunks):
        if name in (b"tEXt", b"zTXt", b"iTXt") and bytes(data).partition(b"\0")[0] == keyword:
            return text_in(name, bytes(data))
    return b""


def text_in(name: bytes, data: bytes) -> bytes:
    """What follows a text chunk's keyword, inflated."""
    rest = data.partition(b"\0")[2]
    if name == b"tEXt":
        return rest
    return _inflated(rest[1:]) if name == b"zTXt" else _international(rest)


def raw_profile_in(text: bytes) -> bytes:
    """From a name, a length and hexadecimal digits. Empty if the text is something else."""
    try:
        return bytes.fromhex(text.split(None, 2)[2].decode())
    except (ValueError, IndexError):
        return b""


def raw_profile_chunk(kind: bytes, profile: bytes) -> Chunk:
    """In the form that ImageMagick and ExifTool share."""
    text = b"\n%b\n%8d\n%b\n" % (kind, len(profile), profile.hex().encode())
    return b"zTXt", _RAW + kind + b"\0\0" + zlib.compress(text)


def resolution(across: float, down: float) -> bytes:
    """The chunk for so many dots per inch."""
    dots = [round(value * _INCHES_PER_METRE) for value in (across, down)]
    return pack([(b"pHYs", struct.pack(">IIB", *dots, 1))]) if all(0 < value < 2**31 for value in dots) else b""


def dots_per_inch(page: Page) -> tuple[int, int] | None:
    data = find(page, b"pHYs")
    if len(data) != 9 or data[8] != 1:
        return None
    across, down = (min(round(dots / _INCHES_PER_METRE), 65535) for dots in struct.unpack(">II", data[:8]))
    return across, down


def transposed(packed: bytes) -> bytes:
    return pack((n, b"".join((d[4:8], d[:4], d[8:])) if n == b"pHYs" else d) for n, d in unpack(packed))


def lifted(page: Page) -> Page:
    """`page`, with the profile, EXIF, XMP and IPTC moved out of its chunks into the fields that every writer reads."""
    fields: dict[str, bytes] = {}
    raw: dict[str, bytes] = {}
    rest: list[Chunk] = []
    for name, stored in unpack(page.chunks):
        data = bytes(stored)
        keyword, _, text = data.partition(b"\0")
        if name == b"iCCP" and "icc" not in fields:
            fields["icc"] = _inflated(text[1:])
        elif name == b"eXIf" and "exif" not in fields:
            fields["exif"] = data.removeprefix(exif.PREFIX)
        elif name == b"iTXt" and data.startswith(_XMP) and "xmp" not in fields:
            fields["xmp"] = xmp_in(data)
        elif name in (b"tEXt", b"zTXt") and (field := _RAW_FIELDS.get(keyword)) and field not in raw:
            raw[field] = _raw_profile(field, _inflated(text[1:]) if name == b"zTXt" else text)
            rest += [] if raw[field] else [(name, data)]
        else:
            rest.append((name, data))
    return replace(page, chunks=pack(rest), **{field: value for field, value in raw.items() if value} | fields)  # type: ignore[arg-type]


def lowered(page: Page) -> list[Chunk]:
    """All the chunks for a page."""
    chunks: list[Chunk] = []
    if page.icc:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(page.icc)))
    if page.exif:
        chunks.append((b"eXIf", page.exif))
    if page.xmp:
        chunks.append(xmp_chunk(page.xmp))
    if page.iptc:  # PNG has no chunk for it.
        chunks.append(raw_profile_chunk(b"iptc", page.iptc))
    return chunks + unpack(page.chunks)


def xmp_in(data: bytes) -> bytes:
    """The packet in an iTXt chunk; empty if it holds something else."""
    return _international(data[len(_XMP) :]) if data.startswith(_XMP) else b""


def xmp_chunk(packet: bytes) -> Chunk:
    return b"iTXt", _XMP + bytes(4) + packet


def _international(rest: bytes) -> bytes:
    """The text in an iTXt chunk, from what follows its keyword."""
    stored = rest[2:].split(b"\0", 2)[-1]
    return _inflated(stored) if rest.startswith(b"\1") else stored


def _raw_profile(field: str, text: bytes) -> bytes:
    """A field's value. Empty if the text is something else."""
    value = raw_profile_in(text)
    if field == "exif":  # Viewers never saw this orientation, and must not start to obey it.
        value = exif.upright_exif(value.removeprefix(exif.PREFIX), transposed=False)
        return value if exif.parsed(value)[0] else b""
    return (iptc.records(value) or value) if field == "iptc" else value


def _inflated(data: bytes) -> bytes:
    """Viewers ignore a chunk that doesn't inflate, and so do we."""
    try:
        return b"".join(inflate([data], limits.METADATA_BYTES, "a chunk", wbits=zlib.MAX_WBITS, padded=True))
    except DamagedError:
        return b""
