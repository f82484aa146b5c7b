"""Writing TIFF. The libraries can't write arbitrary tags and EXIF directories, so the file is laid out here."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, chain, zip_longest

import imagecodecs
import numpy as np

from blindpress.format.wire import Buffer
from blindpress.imagefiles.frame import ImageFrame, Pixels
from blindpress.imagefiles.metadata import chunks, exif, ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, Tag, number
from blindpress.imagefiles.metadata.pages import Colour

_DEFLATE = 8
_STRIP_BYTES = 256 << 10
_PHOTOMETRIC = {colour: number for number, colour in tags.COLOURS.items()}

# Each takes the bytes of a strip, as (rows, bytes).
COMPRESSORS: dict[int, Callable[[Pixels], bytes | bytearray]] = {
    1: lambda rows: rows.tobytes(),
    5: lambda rows: imagecodecs.lzw_encode(rows.tobytes()),
    _DEFLATE: lambda rows: zlib.compress(rows.tobytes(), 3),
    32946: lambda rows: zlib.compress(rows.tobytes(), 3),
    32773: lambda rows: b"".join(imagecodecs.packbits_encode(row.tobytes()) for row in rows),
}


@dataclass(eq=False)
class Subfile:
    """A page or a thumbnail."""

    directory: Directory
    strips: list[Buffer]  # or tiles
    below: list["Subfile"] = field(default_factory=list)  # its SubIFDs


def write(frames: list[ImageFrame]) -> bytes:
    return _from_frames([(frame, _own_tags(frame) | _encoding(frame)) for frame in frames])


def rebuild(frames: list[ImageFrame]) -> bytes:
    """The source again: its tags say how to store the pixels."""
    return _from_frames([(frame, exif.parsed(frame.page.exif)[0]) for frame in frames])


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
        tags.COMPRESSION: [_DEFLATE],
        tags.PHOTOMETRIC: [_PHOTOMETRIC[page.colour]],
        tags.CHANNELS: [page.channels],
        tags.PLANAR: [1],
        tags.PREDICTOR: [2],
        tags.EXTRA_SAMPLES: [int(page.alpha), *[0] * page.channels][: page.channels - page.colour.channels],
        tags.SAMPLE_FORMAT: [2] * page.channels if pixels.dtype.kind == "i" else [],
    }
    directory = {code: Tag.of(ifd.LONG, [value]) for code, value in sizes.items()}
    return directory | {code: Tag.of(ifd.SHORT, values) for code, values in codes.items() if values}


def laid_out(subfiles: list[Subfile], order: str) -> bytes:
    """The directories, then all the strips with no gap: ImageJ reads a stack from its first offset alone."""
    chains = [subfiles, *(subfile.below for subfile in subfiles)]
    everything = list(chain(*chains))
    places: dict[Subfile, int] = {}
    place = len(ifd.header(order))
    for subfile in everything:  # A directory's length doesn't depend on its offsets.
        places[subfile] = place
        place += len(ifd.serialise(_with_offsets(subfile, 0, {}), order))
    strips = [strip for subfile in everything for strip in subfile.strips]
    if place + sum(map(len, strips)) >= 2**32:
        raise ValueError("it would be over 4 GB")
    parts = [ifd.header(order)]
    for subfile, following in chain(*(zip_longest(linked, linked[1:]) for linked in chains)):
        directory = _with_offsets(subfile, place, places)
        parts.append(ifd.serialise(directory, order, places[subfile], places.get(following, 0)))
        place += sum(map(len, subfile.strips))
    return b"".join([*parts, *strips])


def _with_offsets(subfile: Subfile, start: int, places: dict[Subfile, int]) -> Directory:
    """Its tags, with its strips lying from `start` on."""
    directory, lengths = dict(subfile.directory), list(map(len, subfile.strips))
    tiled = tags.TILE_OFFSETS in directory
    directory[tags.TILE_LENGTHS if tiled else tags.STRIP_LENGTHS] = Tag.of(ifd.LONG, lengths)
    directory[tags.TILE_OFFSETS if tiled else tags.STRIP_OFFSETS] = Tag.of(
        ifd.LONG, list(accumulate(lengths, initial=start))[:-1]
    )
    if subfile.below:
        kind = ifd.IFD if directory[tags.SUB_IFDS].kind == ifd.IFD else ifd.LONG
        directory[tags.SUB_IFDS] = Tag.of(kind, [places.get(each, 0) for each in subfile.below])
    return directory


def _from_frames(pages: list[tuple[ImageFrame, Directory]]) -> bytes:
    order = exif.parsed(pages[0][0].page.exif)[1]
    for frame, directory in pages:
        for name, (code, kind) in tags.FIELDS.items():
            if data := getattr(frame.page, name):
                directory[code] = Tag.of(kind, data)
    return laid_out([Subfile(directory, strips_for(frame, directory, order)) for frame, directory in pages], order)


def strips_for(frame: ImageFrame, directory: Directory, order: str) -> list[Buffer]:
    pixels = with_signs_flipped(frame.pixels, frame.page.colour)
    compress = COMPRESSORS[number(directory, tags.COMPRESSION, 1)]
    rows = number(directory, tags.ROWS_PER_STRIP) or len(pixels)
    strips: list[Buffer] = []
    for top in range(0, len(pixels), rows):
        strip = pixels[top : top + rows]
        if number(directory, tags.PREDICTOR) == 2:
            strip = np.concatenate([strip[:, :1], np.diff(strip, axis=1)], axis=1)
        stored = np.ascontiguousarray(strip, order + strip.dtype.str[1:])
        strips.append(compress(stored.reshape(len(stored), -1).view(np.uint8)))
    return strips
