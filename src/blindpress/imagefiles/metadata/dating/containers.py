"""Where each kind of file keeps its dates and ratings. Only those parts of it are read."""

import json
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import imagecodecs

from blindpress.codec.jpeg.syntax import markers
from blindpress.errors import DamagedError, DamagedImageError, ImageError
from blindpress.imagefiles import heif
from blindpress.imagefiles.formats import jpeg, jpeg2000, jpegxl
from blindpress.imagefiles.metadata import chunks, exif, iptc
from blindpress.imagefiles.metadata.dating import movies
from blindpress.imagefiles.metadata.dating.clues import MOST_BYTES, Clues
from blindpress.imagefiles.metadata.dating.dated import Dated, of_text, of_unix_time
from blindpress.imagefiles.metadata.pages import Page
from blindpress.imagefiles.window import Window

_START_BYTES = 1 << 17  # which hold the tags of nearly every file that has them at its start
_MOST_CHUNKS = 1 << 16  # that are passed over
_MOST_BLOCKS = 16  # of tags, that are read
_PNG_CHUNKS = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")
_PNG_KEYWORDS = (b"XML:com.adobe.xmp\0", b"Raw profile type ", b"Creation Time\0", b"exif:DateTimeOriginal\0")
_MATROSKA_DATE = re.compile(rb"\x44\x61\x88(.{8})", re.DOTALL)
_SECONDS_1970_TO_2001 = 978_307_200
_DICOM_SYNTAX = re.compile(rb"\x02\0\x10\0UI..1\.2\.840\.10008\.1\.2([.\d]*)", re.DOTALL)


def clues_in(file: Window) -> Clues:
    """A damaged file gives what was found before the damage."""
    clues = Clues()
    start = file[:256]
    for signature, add in _KINDS:
        if re.match(signature, start, re.DOTALL):
            with suppress(ImageError, DamagedError, LookupError, ValueError, struct.error, zlib.error):
                add(clues, file)
            break
    return clues


def _add_jpeg(clues: Clues, file: Window) -> None:
    bodies, complete = _jpeg_segments(file[:_START_BYTES])
    if not complete:
        bodies, _ = _jpeg_segments(file[: 4 * MOST_BYTES])
    clues.add_exif(next((body for body in bodies if body.startswith(exif.PREFIX)), b""))
    clues.add_xmp(b"".join(body for body in bodies if body.startswith(jpeg.XMP)))
    resources = (body.removeprefix(jpeg.PHOTOSHOP) for body in bodies if body.startswith(jpeg.PHOTOSHOP))
    clues.add_iptc(iptc.records(b"".join(resources)))


def _jpeg_segments(start: bytes) -> tuple[list[bytes], bool]:
    """The bodies of those before the first scan, and whether `start` holds them all."""
    bodies: list[bytes] = []
    with suppress(DamagedImageError):
        for segment in islice(markers.segments(start), markers.MOST_SEGMENTS):
            if segment.marker == markers.SCAN:
                return bodies, True
            bodies.append(segment.body)
    return bodies, False


def _add_raf(clues: Clues, file: Window) -> None:
    """Fujifilm's RAW file has its tags in a JPEG, which its header points to."""
    start, length = struct.unpack(">II", file[84:92])
    _add_jpeg(clues, file.part(start, start + length))


def _add_rw2(clues: Clues, file: Window) -> None:
    """Panasonic's RAW file has some tags of its own, and the rest in a JPEG near its start."""
    clues.add_tiff(file)
    start = file[:_START_BYTES].find(markers.START + b"\xff")
    if start > 0:
        _add_jpeg(clues, file.part(start))


def _add_png(clues: Clues, file: Window) -> None:
    found = list(islice(_png_chunks(file), _MOST_BLOCKS))
    clues.add_page(replace(Page.plain(1, 1, 1), chunks=chunks.pack(found)))


def _png_chunks(file: Window) -> Iterator[chunks.Chunk]:
    """Those that may hold a date. They may come after the pixels."""
    at = 8
    for _ in range(_MOST_CHUNKS):
        header = file[at : at + 40]
        length, name = int.from_bytes(header[:4]), header[4:8]
        if name == b"IEND" or not name.isalpha():
            return
        if name == b"eXIf" or (name in _PNG_CHUNKS and header[8:].startswith(_PNG_KEYWORDS)):
            yield name, file.part(at + 8, at + 8 + length)[:MOST_BYTES]
        at += 12 + length


def _add_riff(clues: Clues, file: Window) -> None:
    """WebP and AVI."""
    found = dict(_riff_chunks(file.part(12)))
    for outer in (b"hdrl", b"INFO"):
        found |= _riff_chunks(found[outer]) if outer in found else ()

    def content(name: bytes) -> bytes:
        return found[name][:MOST_BYTES] if name in found else b""

    clues.add_exif(content(b"EXIF"))
    clues.add_xmp(content(b"XMP ") or content(b"_PMX"))
    clues.add(of_text(content(b"IDIT")))
    clues.add(of_text(content(b"ICRD")))


def _riff_chunks(rest: Window) -> Iterator[tuple[bytes, Window]]:
    """A list goes by the name of its type."""
    for _ in range(_MOST_CHUNKS):
        header = rest[:12]
        if len(header) < 8:
            return
        end = 8 + int.from_bytes(header[4:8], "little")
        yield (header[8:], rest.part(12, end)) if header.startswith(b"LIST") else (header[:4], rest.part(8, end))
        rest = rest.part(end + end % 2)


def _add_gif(clues: Clues, file: Window) -> None:
    """Its XMP is plain text, before or after its frames."""
    for part in (file[:_START_BYTES], file.part(_START_BYTES)[-_START_BYTES:]):
        clues.add_xmp(part.partition(b"XMP DataXMP")[2])


def _add_boxed(clues: Clues, file: Window) -> None:
    """HEIC, AVIF, JPEG 2000, JPEG XL, CR3 and videos."""
    wanted = (box for box in islice(file.boxes(), _MOST_CHUNKS) if box[0] in _BOXES)
    for name, content in islice(wanted, _MOST_BLOCKS):
        _BOXES[name](clues, content)


def _add_uuid(clues: Clues, content: Window) -> None:
    if content[:16] == jpeg2000.XMP:
        clues.add_xmp(content[16:MOST_BYTES])
    elif content[:16] == jpeg2000.EXIF:
        clues.add_exif(content[16:MOST_BYTES])


def _add_boxed_exif(clues: Clues, data: bytes) -> None:
    """It starts with the number of bytes that come before its TIFF header."""
    clues.add_exif(data[4 + int.from_bytes(data[:4]) :] or data)


def _add_brotli(clues: Clues, content: Window) -> None:
    with suppress(imagecodecs.BrotliError):
        name, data = jpegxl.unpacked(b"brob", memoryview(content[:MOST_BYTES]))
        if data:
            _BOXES[name](clues, Window.of_bytes(data))


def _add_items(clues: Clues, meta: Window) -> None:
    """A HEIF's EXIF and XMP. Some videos have a box of the same name, with no items."""
    if len(meta) > MOST_BYTES:
        return
    try:
        found = heif.parse(Window.of(meta.file))
    except DamagedImageError:
        return
    wanted = (item for item in found.items.values() if item.type in (b"Exif", b"mime"))
    for item in islice(wanted, _MOST_BLOCKS):
        if sum(map(len, item.spans or ())) > MOST_BYTES:
            continue
        if item.type == b"Exif":
            _add_boxed_exif(clues, found.content(item))
        else:
            clues.add_xmp(found.content(item))


def _add_matroska(clues: Clues, file: Window) -> None:
    """Its header counts nanoseconds in UTC since 2001."""
    found = _MATROSKA_DATE.search(file[:8192])
    if found and any(found[1]):
        clues.add(of_unix_time(int.from_bytes(found[1], signed=True) // 10**9 + _SECONDS_1970_TO_2001))


def _add_dicom(clues: Clues, file: Window) -> None:
    """The data set follows the file meta group, whose length comes first."""
    start = file[:_START_BYTES]
    found = _DICOM_SYNTAX.search(start)
    syntax = found[1] if found else b""
    dataset = start[144 + int.from_bytes(start[140:144], "little") :]
    if syntax == b".1.99":
        dataset = zlib.decompressobj(-zlib.MAX_WBITS).decompress(dataset, _START_BYTES)
    # Some files don't keep to the syntax that they name. An explicit type is two capital letters.
    implicit = not re.fullmatch(rb"[A-Z]{2}", dataset[4:6])
    clues.add_dicom(dataset, implicit=implicit, big_endian=syntax == b".2")


def _add_sidecar(clues: Clues, file: Window) -> None:
    packet = file[:MOST_BYTES]
    if packet.startswith((b"\xff\xfe", b"\xfe\xff")):
        packet = packet.decode("utf-16", errors="replace").encode()
    clues.add_xmp(packet)


def _add_takeout(clues: Clues, file: Window) -> None:
    """Google Photos has one star, for a favourite."""
    text = file[:_START_BYTES]
    if b'"photoTakenTime"' not in text:
        return
    with suppress(TypeError, OverflowError, RecursionError):
        fields = json.loads(text)
        if fields.get("favorited") is True:
            clues.add(Dated(rating=5))
        clues.add(of_unix_time(int(fields["photoTakenTime"]["timestamp"])))


_BOXES: dict[bytes, Callable[[Clues, Window], None]] = {
    b"moov": movies.add_movie,
    b"meta": _add_items,
    b"uuid": _add_uuid,
    b"Exif": lambda clues, content: _add_boxed_exif(clues, content[:MOST_BYTES]),
    b"xml ": _add_sidecar,
    b"brob": _add_brotli,
}
# By how a file starts. The first match counts: a DICOM file may start like a TIFF.
_KINDS: tuple[tuple[bytes, Callable[[Clues, Window], None]], ...] = (
    (rb".{128}DICM", _add_dicom),
    (rb"\xff\xd8\xff", _add_jpeg),
    (rb"\x89PNG", _add_png),
    (rb"II[*+]\0|MM\0[*+]|IIR[OS]|MMOR", Clues.add_tiff),
    (rb"IIU\0", _add_rw2),
    (rb"FUJIFILMCCD-RAW", _add_raf),
    (rb"RIFF....(WEBP|AVI )", _add_riff),
    (rb"GIF8", _add_gif),
    (rb"....(ftyp|jP  |JXL |moov|mdat|wide|free|skip|pnot)", _add_boxed),
    (rb"\x1a\x45\xdf\xa3", _add_matroska),
    (rb"(\xef\xbb\xbf)?\s*<|\xff\xfe<\0|\xfe\xff\0<", _add_sidecar),
    (rb"(\xef\xbb\xbf)?\s*\{", _add_takeout),
)
