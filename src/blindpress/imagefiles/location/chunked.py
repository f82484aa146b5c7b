"""The location in PNG, WebP and GIF files, which are rows of chunks. Unknown chunks go."""

import re
from collections.abc import Iterator

from blindpress.format.wire import Buffer, Reader
from blindpress.imagefiles.formats import png, webp
from blindpress.imagefiles.location import tags
from blindpress.imagefiles.metadata import chunks

_PNG_CHUNKS = png.PORTABLE | png.PIXEL_CHUNKS | {b"pHYs", b"oFFs", b"acTL", b"fcTL", b"fdAT", b"CgBI"}
_PNG_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
# ImageMagick copies each tag to a text such as "exif:GPSLatitude", and whole blocks of them to a "raw profile".
_KEYWORDS = re.compile(rf"(.*[: ])?{tags.NAMES}|Raw profile type (?!ic[cm]).*|XML:com\.adobe\.xmp".encode(), re.DOTALL)
_RAW_PROFILES = {
    b"Raw profile type exif": tags.clean_exif,
    b"Raw profile type APP1": tags.clean_exif,
    b"Raw profile type xmp": tags.clean_xmp,
    b"Raw profile type iptc": tags.clean_iptc,
    b"Raw profile type 8bim": tags.clean_photoshop,
}
_WEBP_CHUNKS = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP")
_GIF_IMAGE, _GIF_EXTENSION, _GIF_APPLICATION = 0x2C, 0x21, 0xFF
_GIF_APPLICATIONS = (b"\x0bNETSCAPE2.0", b"\x0bANIMEXTS1.0", b"\x0bICCRGBG1012")


def clean_png(file: bytearray) -> list[Buffer]:
    view = memoryview(file)
    kept: list[Buffer] = [view[:8]]
    for name, start, end in png.spans(bytes(file)):
        content = view[start + 8 : end - 4]
        keyword = bytes(content[:80]).partition(b"\0")[0]
        if name == b"eXIf":
            tags.clean_exif(content)
            kept.append(png.framed(name, content))
        elif name == b"iTXt" and (packet := chunks.xmp_in(bytes(content))):
            tags.clean_xmp(cleaned := memoryview(bytearray(packet)))
            kept.append(png.framed(*chunks.xmp_chunk(bytes(cleaned))))
        elif name in _PNG_TEXTS and keyword in _RAW_PROFILES:
            kept.append(_cleaned_raw_profile(keyword, chunks.text_in(name, bytes(content))))
        elif name in _PNG_CHUNKS or (name in _PNG_TEXTS and not _KEYWORDS.fullmatch(keyword)):
            kept.append(view[start:end])
    return kept


def _cleaned_raw_profile(keyword: bytes, text: bytes) -> bytes:
    """Its chunk, or nothing if it can't be read."""
    profile = memoryview(bytearray(chunks.raw_profile_in(text)))
    if not profile:
        return b""
    clean = tags.clean_photoshop if bytes(profile[:4]) == b"8BIM" else _RAW_PROFILES[keyword]
    clean(profile)
    return png.framed(*chunks.raw_profile_chunk(keyword.rpartition(b" ")[2], bytes(profile)))


def clean_webp(file: bytearray) -> list[Buffer]:
    for name, content in webp.chunks(file):
        if name not in _WEBP_CHUNKS:
            {b"EXIF": tags.clean_exif, b"XMP ": tags.clean_xmp}.get(name, tags.wipe)(content)
    return [memoryview(file)[: 8 + int.from_bytes(file[4:8], "little")]]


def clean_gif(file: bytearray) -> list[Buffer]:
    """Its XMP goes as a whole."""
    blocks = _gif_blocks(Reader(file))
    return [b for b in blocks if b[:2] != bytes([_GIF_EXTENSION, _GIF_APPLICATION]) or b[2:14] in _GIF_APPLICATIONS]


def _gif_blocks(reader: Reader) -> Iterator[Buffer]:
    def pass_palette(flags: int) -> None:
        reader.take(6 << (flags & 7) if flags & 0x80 else 0)

    pass_palette(reader.take(13)[10])
    yield reader.data[: reader.position]
    while reader.remaining and (kind := reader.byte()) in (_GIF_IMAGE, _GIF_EXTENSION):
        start = reader.position - 1
        if kind == _GIF_IMAGE:
            pass_palette(reader.take(9)[8])
        reader.byte()  # the size of its codes, or an extension's label
        while reader.take(reader.byte()):
            pass
        yield reader.data[start : reader.position]
    yield b";"
