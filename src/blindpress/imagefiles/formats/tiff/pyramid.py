"""Writing frames as their source had them: in tiles or planes, with a pyramid's levels, and with a slide's label."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import imagecodecs
import numpy as np

from blindpress.format.wire import Buffer
from blindpress.imagefiles.formats.tiff import writer
from blindpress.imagefiles.formats.tiff.layout import Entry, Role, Storage, entries_in
from blindpress.imagefiles.formats.tiff.writer import Subfile
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata import exif, ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, Tag, number
from blindpress.imagefiles.metadata.pages import Alpha, Colour, malformed

_QUALITIES = range(30, 96, 5)  # of JPEG
_USUAL_QUALITY = 75
_JPEG = 7
_BLOCK = 16  # TIFF wants a tile's sides to be multiples of it.
_LONGEST_JPEG_SIDE = 65_500
_SPARE_PIXELS = 1 << 26  # by which tiles and levels may pass four times the frames' own
_LARGEST_LEVEL = 0.75  # of a page that has been made smaller


@dataclass(frozen=True, eq=False)
class _Planned:
    entry: Entry
    frame: ImageFrame | None  # None for a copy


def write(frames: list[ImageFrame], most_bytes: int | None = None, *, is_resized: bool = False) -> bytes:
    """Lossless, unless `most_bytes` is given: what was lossy is then the best JPEG with which the file fits in that.

    A resized copy has only the levels below its size, and no label.
    """
    entries = [entry for entry in entries_in(frames[0].page.layout) if _stays(entry, frames, is_resized)]
    if not entries or not _is_affordable(entries, frames):
        return writer.write(frames)
    if [entry.page for entry in entries if entry.role == Role.PAGE] != list(range(len(frames))) or entries[0].is_below:
        raise malformed("layout")
    order = exif.parsed(frames[0].page.exif)[1]
    planned = [_Planned(entry, _drawn(entry, frames, is_resized)) for entry in entries]
    lossless = {each: _lossless(each, order) for each in planned if not (most_bytes and _suits_jpeg(each))}

    def at(quality: int) -> bytes:
        subfiles = [(each.entry, lossless.get(each) or _in_jpeg(each, quality)) for each in planned]
        return writer.laid_out(_nested(subfiles), order)

    if not most_bytes or len(lossless) == len(planned):
        return at(_USUAL_QUALITY)
    return _best_within(most_bytes, at)


def _best_within(most_bytes: int, at: Callable[[int], bytes]) -> bytes:
    """By bisection. Where nothing fits, the size is ignored."""
    qualities = list(_QUALITIES)
    best = None
    while qualities:
        middle = len(qualities) // 2
        data = at(qualities[middle])
        fits = len(data) <= most_bytes
        best = data if fits else best
        qualities = qualities[middle + 1 :] if fits else qualities[:middle]
    return best or at(_USUAL_QUALITY)


def _stays(entry: Entry, frames: list[ImageFrame], is_resized: bool) -> bool:
    if entry.role == Role.COPY:
        return not is_resized
    if entry.page >= len(frames) or (entry.role == Role.LEVEL and not all(entry.size)):
        raise malformed("layout")
    return entry.role == Role.PAGE or not is_resized or entry.size[1] <= _LARGEST_LEVEL * frames[entry.page].page.width


def _is_affordable(entries: list[Entry], frames: list[ImageFrame]) -> bool:
    """A few bytes of layout must not ask for much more work than the frames are."""
    pixels = 0
    for entry in (entry for entry in entries if entry.role != Role.COPY):
        full = frames[entry.page].pixels.shape[:2]
        size = full if entry.role == Role.PAGE else entry.size
        pixels += math.prod(side + tile for side, tile in zip(size, entry.tile, strict=True))
        pixels += math.prod(full) // 8  # for drawing it
    return pixels <= 4 * sum(frame.page.height * frame.page.width for frame in frames) + _SPARE_PIXELS


def _drawn(entry: Entry, frames: list[ImageFrame], is_resized: bool) -> ImageFrame | None:
    if entry.role != Role.LEVEL:
        return frames[entry.page] if entry.role == Role.PAGE else None
    from blindpress.imagefiles.resizing import resized

    frame = frames[entry.page]
    rows, columns = (np.linspace(0, old, new + 1) for old, new in zip(frame.pixels.shape, entry.size, strict=False))
    weighs = frame.page.alpha == Alpha.STRAIGHT and frame.pixels.dtype.kind == "u"
    pixels = resized(frame.pixels, rows, columns, frame.page.colour.channels if weighs else None)
    own, order = exif.parsed(entry.tags)
    if is_resized:  # It may compare the level with the page as that was.
        own.pop(tags.DESCRIPTION, None)
    return frame.changed(pixels, exif=ifd.header(order) + ifd.serialise(own, order), icc=b"", xmp=b"", iptc=b"")


def _suits_jpeg(planned: _Planned) -> bool:
    frame = planned.frame
    return (
        frame is not None
        and planned.entry.storage != Storage.LOSSLESS
        and frame.pixels.dtype == np.uint8
        and (frame.page.colour, frame.page.channels) in ((Colour.GREY, 1), (Colour.RGB, 3))
        and max(_tile(planned.entry) or frame.pixels.shape) <= _LONGEST_JPEG_SIDE
    )


def _tile(entry: Entry) -> tuple[int, ...]:
    return tuple(-(-side // _BLOCK) * _BLOCK for side in entry.tile) if all(entry.tile) else ()


def _directory(frame: ImageFrame, entry: Entry) -> Directory:
    directory = writer.directory_for(frame)
    if tile := _tile(entry):
        del directory[tags.ROWS_PER_STRIP]
        directory[tags.TILE_HEIGHT] = Tag.of(ifd.LONG, [tile[0]])
        directory[tags.TILE_WIDTH] = Tag.of(ifd.LONG, [tile[1]])
    own = exif.parsed(entry.tags)[0]
    if number(own, tags.PLANAR) == tags.IN_PLANES:
        directory[tags.PLANAR] = Tag.of(ifd.SHORT, [tags.IN_PLANES])
    if entry.role == Role.PAGE and tags.DESCRIPTION in own:
        directory[tags.DESCRIPTION] = own[tags.DESCRIPTION]
    return directory


def _lossless(planned: _Planned, order: str) -> Subfile:
    if planned.frame is None:
        return Subfile(exif.parsed(planned.entry.tags)[0], list(planned.entry.strips))
    directory = _directory(planned.frame, planned.entry)
    return Subfile(directory, writer.strips_for(planned.frame, directory, order))


def _in_jpeg(planned: _Planned, quality: int) -> Subfile:
    """Each tile is a whole JPEG, with its own tables (TIFF Technical Note 2)."""
    assert planned.frame is not None
    frame = planned.frame
    directory = _directory(frame, planned.entry)
    del directory[tags.PREDICTOR]
    directory[tags.COMPRESSION] = Tag.of(ifd.SHORT, [_JPEG])
    if tags.ROWS_PER_STRIP in directory:
        directory[tags.ROWS_PER_STRIP] = Tag.of(ifd.LONG, [frame.page.height])
    step = 2 if planned.entry.storage == Storage.SUBSAMPLED_JPEG else 1
    is_ycbcr = frame.page.channels == 3 and number(directory, tags.PLANAR) != tags.IN_PLANES  # A plane is a grey JPEG.
    if is_ycbcr:
        directory[tags.PHOTOMETRIC] = Tag.of(ifd.SHORT, [tags.YCBCR])
        directory[tags.SUBSAMPLING] = Tag.of(ifd.SHORT, [step, step])
        directory[tags.BLACK_AND_WHITE] = Tag.of(ifd.RATIONAL, [0, 1, 255, 1, *[128, 1, 255, 1] * 2])
    subsampling = (step, step) if is_ycbcr else None
    strips: list[Buffer] = [
        imagecodecs.jpeg8_encode(np.ascontiguousarray(part), quality, subsampling=subsampling, optimize=True)
        for part in writer.parts_of(frame.pixels, directory)
    ]
    return Subfile(directory, strips)


def _nested(subfiles: list[tuple[Entry, Subfile]]) -> list[Subfile]:
    top: list[Subfile] = []
    for entry, subfile in subfiles:
        own = Subfile(subfile.directory, subfile.strips)
        (top[-1].below if entry.is_below else top).append(own)
    return top
