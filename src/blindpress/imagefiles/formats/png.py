"""PNG. libpng sees the pixels only; every other chunk passes through here unchanged."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import imagecodecs
import numpy as np

from blindpress.errors import DamagedError, DamagedImageError, ImageError
from blindpress.format.deflate import inflate
from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import Document, ImageFrame, animated, check_size, cut_off
from blindpress.imagefiles.metadata import chunks, exif
from blindpress.imagefiles.metadata.chunks import Chunk
from blindpress.imagefiles.metadata.pages import BULK_BYTES

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PALETTE = 3
_CHANNELS = {0: 1, 2: 3, _PALETTE: 1, 4: 2, 6: 4}  # by the type of colour
PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"}
_OF_THE_ENCODING = {b"PLTE", b"tRNS", b"bKGD", b"hIST", b"sBIT"}  # void once a palette or a depth is expanded
_OF_ANY_SIZE = {b"iCCP", b"eXIf", b"iTXt", b"tEXt", b"zTXt"}
# A chunk whose last letter is a capital may depend on the bytes of IDAT. These are known not to.
PORTABLE = _OF_THE_ENCODING | {b"iCCP", b"cHRM", b"gAMA", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"sPLT", b"tIME"}
PORTABLE |= {b"pCAL", b"sCAL", b"sTER"}


def read(data: bytes) -> Document:
    places = list(spans(data))
    view = memoryview(data)
    found: list[Chunk] = [(name, view[start + 8 : end - 4]) for name, start, end in places]
    names = [name for name, _ in found]
    if b"acTL" in names:
        raise animated()
    if unknown := [name for name in names if name[:1].isupper() and name not in PIXEL_CHUNKS]:
        raise ImageError(f"it is a PNG with the private chunk {unknown[0].decode()}")
    width, height, depth, kind, _, _, interlaced = struct.unpack(">IIBBBBB", found[0][1])
    check_size(height, width)
    bare = b"".join([_SIGNATURE, *(view[start:end] for name, start, end in places if name in PIXEL_CHUNKS)])
    try:
        pixels = imagecodecs.png_decode(bare)
    except (imagecodecs.PngError, MemoryError):
        _check_supply([own for name, own in found if name == b"IDAT"], height * width * depth * _CHANNELS[kind] // 8)
        raise

    expanded = depth < 8 or kind == _PALETTE or b"tRNS" in names
    first, count = names.index(b"IDAT"), names.count(b"IDAT")
    others = [*found[1:first], chunks.PIXELS, *(chunk for chunk in found[first:-1] if chunk[0] != b"IDAT")]
    kept = [chunk for chunk in others if _carried(*chunk) and not (expanded and chunk[0] in _OF_THE_ENCODING)]
    kept = kept[: chunks.MOST_CHUNKS]
    in_one_run = names[first : first + count] == [b"IDAT"] * count
    rebuildable = not expanded and not interlaced and kept == others and in_one_run and places[-1][1] + 12 == len(data)
    tags = bytes(dict(reversed(kept)).get(b"eXIf", b"")).removeprefix(exif.PREFIX)
    packed = chunks.pack(kept[:-1] if kept[-1] == chunks.PIXELS else kept)
    return Document([ImageFrame.of(pixels, chunks=packed, orientation=exif.orientation(tags))], rebuildable)


def write(frames: list[ImageFrame]) -> bytes:
    (frame,) = frames
    pixels = frame.pixels.ravel().reshape(frame.pixels.shape)  # the encoder checks even the strides that don't matter
    room: Any = np.empty((pixels.nbytes + len(pixels)) * 5 // 4 + 1024, np.uint8)  # imagecodecs allots too little
    # On photographs, Paeth's filter with run lengths is three times as fast as the usual search, and as small.
    png = imagecodecs.PNG
    bare = imagecodecs.png_encode(pixels, level=1, strategy=png.STRATEGY.RLE, filter=png.FILTER.PAETH, out=room)
    view, others = memoryview(bare), chunks.lowered(frame.page)
    place = others.index(chunks.PIXELS) if chunks.PIXELS in others else len(others)
    before, after = ([framed(*c) for c in part if c != chunks.PIXELS] for part in (others[:place], others[place:]))
    return b"".join([view[:33], *before, view[33:-12], *after, view[-12:]])  # IHDR ends at 33, and IEND has 12 bytes


rebuild = write


def spans(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, start and end, as far as IEND."""
    view, start, name = memoryview(data), len(_SIGNATURE), b""
    while name != b"IEND":
        name, end = data[start + 4 : start + 8], start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise cut_off()
        if not name.isalpha() or zlib.crc32(view[start + 4 : end - 4]) != int.from_bytes(data[end - 4 : end]):
            raise DamagedImageError(f"the image is corrupt: the chunk at byte {start} fails its check")
        yield name, start, end
        start = end


def _check_supply(pieces: list[Buffer], needed: int) -> None:
    """Whether a decoder failed for lack of data, which can be told with little memory, rather than for lack of that."""
    supplied = 0
    with suppress(DamagedError):  # The stream is broken there.
        for piece in inflate(pieces, 2**63, "its pixels", wbits=zlib.MAX_WBITS, padded=True):
            supplied += len(piece)
            if supplied >= needed:
                return
    raise DamagedImageError("the image is cut off or corrupt: its data ends before its pixels do")


def _carried(name: bytes, data: Buffer) -> bool:
    portable = name[3:].islower() or name in PORTABLE or name == b"IDAT"
    return portable and (len(data) <= BULK_BYTES or name in _OF_ANY_SIZE)


def framed(name: bytes, data: Buffer) -> bytes:
    return len(data).to_bytes(4) + name + data + zlib.crc32(data, zlib.crc32(name)).to_bytes(4)
