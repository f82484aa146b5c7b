"""Writing TIFF. The libraries can't write arbitrary tags and EXIF directories, so the file is laid out here."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, product, zip_longest

import imagecodecs
import numpy as np

from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import ImageFrame, Pixels
from blindpress.imagefiles.metadata import chunks, exif, ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, Tag, number
from blindpress.imagefiles.metadata.pages import Colour

DEFLATE = 8
_STRIP_BYTES = 256 << 10
_PHOTOMETRIC = {colour: number for number, colour in tags.COLOURS.items()}

# Each takes the bytes of a strip, as (rows, bytes).
COMPRESSORS: dict[int, Callable[[Pixels], bytes | bytearray]] = {
    1: lambda rows: rows.tobytes(),
    5: lambda rows: imagecodecs.lzw_encode(rows.tobytes()),
    DEFLATE: lambda rows: zlib.compress(rows.tobytes(), 3),
    32946: lambda rows: zlib.compress(rows.tobytes(), 3),
    32773: lambda rows: b"".join(imagecodecs.packbits_encode(row.tobytes()) for row in rows),
    34925: lambda rows: imagecodecs.lzma_encode(rows.tobytes(), 1),
    50000: lambda rows: imagecodecs.zstd_encode(rows.tobytes()),
}


@dataclass(eq=False)
class Subfile:
    """A page or a thumbnail."""

    directory: Directory
    strips: list[Buffer]  # or tiles
    below: list["Subfile"] = field(default_factory=list)  # its SubIFDs


def write(frames: list[ImageFrame]) -> bytes:
    return _from_frames([(frame, directory_for(frame)) for frame in frames])


def rebuild(frames: list[ImageFrame]) -> bytes:
    """The source again: its tags say how to store the pixels."""
    return _from_frames([(frame, exif.parsed(frame.page.exif)[0] | _fields(frame)) for frame in frames])


def directory_for(frame: ImageFrame) -> Directory:
    """Its own tags, and those for storing it in deflated strips."""
    return _own_tags(frame) | _encoding(frame) | _fields(frame)


def with_signs_flipped(pixels: Pixels, colour: Colour) -> Pixels:
    """To or from TIFF's form of Lab, where a* and b* are signed. As unsigned samples they would jump at grey."""
    if colour != Colour.LAB:
        return pixels
    pixels = pixels.astype(f"u{pixels.itemsize}")  # Programs differ in which they call such a file.
    pixels[..., 1:3] ^= 1 << 8 * pixels.itemsize - 1
    return pixels


def _own_tags(frame: ImageFrame) -> Directory:
    directory = {}
    if dots := chunks.dots_per_inch(frame.page):
        directory[tags.RESOLUTION_ACROSS] = Tag.of(ifd.RATIONAL, [dots[0], 1])
        directory[tags.RESOLUTION_DOWN] = Tag.of(ifd.RATIONAL, [dots[1], 1])
    directory |= exif.parsed(frame.page.exif)[0]
    return {code: tag for code, tag in directory.items() if code not in tags.OF_THE_ENCODING | tags.WITH_OFFSETS}


def _encoding(frame: ImageFrame) -> Directory:
    pixels, page = frame.pixels, frame.page
    sizes = {
        tags.WIDTH: page.width,
        tags.HEIGHT: page.height,
        tags.ROWS_PER_STRIP: _STRIP_BYTES // pixels[0].nbytes + 1,
    }
    codes = {
        tags.BITS: [8 * pixels.itemsize] * page.channels,
        tags.COMPRESSION: [DEFLATE],
        tags.PHOTOMETRIC: [_PHOTOMETRIC[page.colour]],
        tags.CHANNELS: [page.channels],
        tags.PLANAR: [1],
        tags.PREDICTOR: [2],
        tags.EXTRA_SAMPLES: [int(page.alpha), *[0] * page.channels][: page.channels - page.colour.channels],
        tags.SAMPLE_FORMAT: [2] * page.channels if pixels.dtype.kind == "i" else [],
    }
    directory = {code: Tag.of(ifd.LONG, [value]) for code, value in sizes.items()}
    return directory | {code: Tag.of(ifd.SHORT, values) for code, values in codes.items() if values}


def laid_out(subfiles: list[Subfile], order: str, *, big: bool = False) -> bytes:
    """The directories, then all the strips with no gap: ImageJ reads a stack from its first offset alone."""
    chains = [subfiles, *(subfile.below for subfile in subfiles)]
    everything = list(chain(*chains))
    places: dict[Subfile, int] = {}
    parts = [ifd.big_header(order) if big else ifd.header(order)]
    place = len(parts[0])
    for subfile in everything:  # A directory's length doesn't depend on its offsets.
        places[subfile] = place
        place += len(ifd.serialise(_with_offsets(subfile, 0, {}, big), order, big=big))
    strips = [strip for subfile in everything for strip in subfile.strips]
    if not big and place + sum(map(len, strips)) >= 2**32:
        raise ValueError("it would be over 4 GB")
    for subfile, following in chain(*(zip_longest(linked, linked[1:]) for linked in chains)):
        directory = _with_offsets(subfile, place, places, big)
        parts.append(ifd.serialise(directory, order, places[subfile], places.get(following, 0), big=big))
        place += sum(map(len, subfile.strips))
    return b"".join([*parts, *strips])


def _with_offsets(subfile: Subfile, start: int, places: dict[Subfile, int], big: bool) -> Directory:
    """Its tags, with its strips lying from `start` on."""
    directory = dict(subfile.directory)
    lengths = list(map(len, subfile.strips))
    offsets = list(accumulate(lengths, initial=start))[:-1]
    tiled = tags.TILE_OFFSETS in directory or is_tiled(directory)
    whole_number = ifd.LONG8 if big else ifd.LONG
    directory[tags.TILE_LENGTHS if tiled else tags.STRIP_LENGTHS] = Tag.of(whole_number, lengths)
    directory[tags.TILE_OFFSETS if tiled else tags.STRIP_OFFSETS] = Tag.of(whole_number, offsets)
    if subfile.below:
        is_plain_number = tags.SUB_IFDS in directory and directory[tags.SUB_IFDS].kind not in (ifd.IFD, ifd.IFD8)
        kind = whole_number if is_plain_number else ifd.IFD8 if big else ifd.IFD
        directory[tags.SUB_IFDS] = Tag.of(kind, [places.get(each, 0) for each in subfile.below])
    return directory


def is_tiled(directory: Directory) -> bool:
    return tags.TILE_WIDTH in directory and tags.STRIP_OFFSETS not in directory


def _fields(frame: ImageFrame) -> Directory:
    found = {code: (kind, getattr(frame.page, name)) for name, (code, kind) in tags.FIELDS.items()}
    return {code: Tag.of(kind, data) for code, (kind, data) in found.items() if data}


def _from_frames(pages: list[tuple[ImageFrame, Directory]]) -> bytes:
    order = exif.parsed(pages[0][0].page.exif)[1]
    return laid_out([Subfile(directory, strips_for(frame, directory, order)) for frame, directory in pages], order)


def strips_for(frame: ImageFrame, directory: Directory, order: str) -> list[Buffer]:
    """Or its tiles."""
    compress = COMPRESSORS[number(directory, tags.COMPRESSION, 1)]
    strips: list[Buffer] = []
    for part in parts_of(with_signs_flipped(frame.pixels, frame.page.colour), directory):
        if number(directory, tags.PREDICTOR) == 2:
            part = np.concatenate([part[:, :1], np.diff(part, axis=1)], axis=1)
        stored = np.ascontiguousarray(part, order + part.dtype.str[1:])
        strips.append(compress(stored.reshape(len(stored), -1).view(np.uint8)))
    return strips


def parts_of(pixels: Pixels, directory: Directory) -> Iterator[Pixels]:
    """The samples of each strip or tile, in the file's order. A tile at the edge repeats its last row and column."""
    height, width, channels = pixels.shape
    tiled = is_tiled(directory)
    rows = number(directory, tags.TILE_HEIGHT if tiled else tags.ROWS_PER_STRIP) or height
    columns = number(directory, tags.TILE_WIDTH) if tiled else width
    planes = np.split(pixels, channels, axis=2) if number(directory, tags.PLANAR) == 2 else [pixels]
    for plane, top, left in product(planes, range(0, height, rows), range(0, width, columns)):
        part = plane[top : top + rows, left : left + columns]
        if tiled and part.shape[:2] != (rows, columns):
            part = np.pad(part, [(0, rows - part.shape[0]), (0, columns - part.shape[1]), (0, 0)], "edge")
        yield part
