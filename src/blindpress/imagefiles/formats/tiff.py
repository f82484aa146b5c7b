"""Reading TIFF. tifffile decodes the pixels; the tags pass through `ifd` unchanged."""

import io
import math
import struct
from dataclasses import replace
from itertools import islice
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from blindpress.codec.jpeg.syntax.outline import outline_of
from blindpress.errors import DamagedImageError, ImageError
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.formats.tiff_writer import COMPRESSORS, rebuild, with_signs_flipped, write
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, check_size, cut_off, with_white
from blindpress.imagefiles.metadata import exif, ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, number
from blindpress.imagefiles.metadata.pages import BULK_BYTES, Alpha, Colour

__all__ = ["read", "rebuild", "write"]

_RGB, _PALETTE, _YCBCR = 2, 3, 6
_SENSOR_DATA = (32803, 34892)
_CANON_RAW = b"CR\2\0"
_OLD_JPEG, _JPEG = 6, 7
_MOST_REBUILT_SAMPLES = 1 << 30  # so that the file stays under 4 GB, however badly they compress
_REDUCED = 1  # the bit of SUBFILE_TYPE that marks a thumbnail or an overview
_SPARE_BYTES = 64  # for each page: tifffile leaves a few unused values after each directory of a stack


def read(data: bytes) -> Document:
    structure = ifd.Structure(data)
    directories = list(structure.directories(structure.first))
    if not directories:
        raise cut_off()
    if data[8:12] == _CANON_RAW or _is_raw(directories, sub_images := _sub_images(structure, directories)):
        raise ImageError("it is a camera RAW file, or another TIFF whose full image is not one of its pages")
    pages = {i: d for i, d in enumerate(directories) if not number(d, tags.SUBFILE_TYPE) & _REDUCED}
    height, width, channels = map(max, zip(*map(_size, pages.values()), strict=True))
    check_size(height, width, channels, len(pages))
    strips = [_strips(directory, len(data)) for directory in directories + sub_images]
    stray = _stray_bytes(data, structure.spans + [span for spans in strips for span in spans])
    if stray > max(sum(end - start for start, end in strips[0]) // 2, 4096) + _SPARE_BYTES * len(directories):
        raise ImageError("it is a TIFF with much data outside its pages")

    for index in (index for index, directory in pages.items() if number(directory, tags.COMPRESSION) == _JPEG):
        for start, end in set(strips[index]):  # Each declares a size of its own, which libjpeg goes by.
            jpeg.check_declared_size(outline_of(data[start:end]))

    carried = {index: _carried(directory) for index, directory in pages.items()}
    rebuildable = structure.complete and not structure.big and not stray and len(pages) == len(strips)
    rebuildable &= len(pages) * height * width * channels < _MOST_REBUILT_SAMPLES
    rebuildable &= all(_is_plain(pages[i]) and _count(carried[i]) == _count(pages[i]) for i in pages)
    # The flags for makers' dialects would have tifffile guess at the pages, rather than follow the links.
    with tifffile.TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False) as file:
        frames = _old_jpeg_frames(structure, pages)
        for index, page in enumerate(islice(file.pages, len(directories))):
            if index in pages and index not in frames:
                frames[index] = _frame(page, pages[index])
    if len(frames) != len(pages):
        raise cut_off()
    return Document([_described(frames[i], carried[i], structure.order, rebuildable) for i in pages], rebuildable)


def _sub_images(structure: ifd.Structure, directories: list[Directory]) -> list[Directory]:
    """Thumbnails, the levels of a pyramid, or a RAW file's sensor data. Writers list them, chain them, or do both.

    One that can't be read has no tags.
    """
    found: list[Directory] = []
    for directory in (directory for directory in directories if tags.SUB_IFDS in directory):
        offsets = directory[tags.SUB_IFDS].values.tolist()
        try:
            for offset in offsets:
                found += islice(structure.directories(offset), None if len(offsets) == 1 else 1)
        except DamagedImageError:  # In some RAW files the tag points at the samples themselves.
            return [{}]
    return found


def _is_raw(directories: list[Directory], sub_images: list[Directory]) -> bool:
    widest = max(number(directory, tags.WIDTH) for directory in directories)
    return (
        bool(number(directories[0], tags.SUBFILE_TYPE) & _REDUCED)
        or any(not number(d, tags.SUBFILE_TYPE) & _REDUCED or number(d, tags.WIDTH) > widest for d in sub_images)
        or any(tags.DNG_VERSION in d or number(d, tags.PHOTOMETRIC) in _SENSOR_DATA for d in directories + sub_images)
    )


def _size(directory: Directory) -> tuple[int, int, int]:
    if number(directory, tags.SAMPLE_FORMAT, 1) not in (1, 2):
        raise ImageError("its samples are not integers")
    if (bits := number(directory, tags.BITS, 1)) > 16:
        raise ImageError(f"its samples have {bits} bits")
    if number(directory, tags.DEPTH, 1) != 1:
        raise ImageError("it is a TIFF with a volume in one page")
    channels = number(directory, tags.CHANNELS, 1)
    check_size(number(directory, tags.TILE_HEIGHT, 1), number(directory, tags.TILE_WIDTH, 1), channels)
    return number(directory, tags.HEIGHT), number(directory, tags.WIDTH), channels


def _strips(directory: Directory, length: int) -> list[tuple[int, int]]:
    """Where a page's pixels lie. tifffile would leave the missing ones black."""
    tiled = tags.TILE_OFFSETS in directory
    codes = (tags.TILE_OFFSETS, tags.TILE_LENGTHS) if tiled else (tags.STRIP_OFFSETS, tags.STRIP_LENGTHS)
    at = number(directory, tags.JPEG_OFFSET)  # Old-style JPEG keeps its tables there, or all of its data.
    stream = [(at, min(at + number(directory, tags.JPEG_LENGTH), length))] if 0 < at < length else []
    if not all(code in directory for code in codes):
        if stream and number(directory, tags.SUBFILE_TYPE) & _REDUCED:
            return stream
        raise cut_off()
    starts, lengths = (directory[code].values.tolist() for code in codes)
    height, width = number(directory, tags.HEIGHT), number(directory, tags.WIDTH)
    rows = number(directory, tags.TILE_HEIGHT if tiled else tags.ROWS_PER_STRIP) or height
    needed = math.ceil(height / rows) * math.ceil(width / (number(directory, tags.TILE_WIDTH) or width))
    spans = [(start, start + size) for start, size in zip(starts, lengths, strict=True)]
    if len(spans) < needed or any(end > length for _, end in spans):
        raise cut_off()
    if not all(starts) or not all(lengths):
        raise ImageError("it is a TIFF with parts left out")
    return spans + stream


def _stray_bytes(data: bytes, spans: list[tuple[int, int]]) -> int:
    """How many bytes, other than zeros, belong to no span. libtiff pads to an even offset with any byte."""
    stray = reached = 0
    for start, end in [*sorted(spans), (len(data), len(data))]:
        if start > (reached := reached + reached % 2):
            stray += start - reached - data.count(0, reached, start)
        reached = max(reached, end)
    return stray


def _carried(directory: Directory) -> Directory:
    """The tags that are small, and still mean the same in another file."""
    return {
        code: replace(tag, children=_carried(tag.children)) if tag.children else tag
        for code, tag in directory.items()
        if tag.children is not None
        or code in tags.OF_ANY_SIZE
        or (tag.kind < ifd.IFD and tag.values.nbytes <= BULK_BYTES and code not in tags.WITH_OFFSETS)
    }


def _count(directory: Directory) -> int:
    return sum(1 + _count(tag.children or {}) for tag in directory.values())


def _is_plain(directory: Directory) -> bool:
    """Whether `rebuild` can lay the pixels out as these tags say."""
    height, width, channels = _size(directory)
    size = height * width * channels * number(directory, tags.BITS) // 8
    lengths = directory.get(tags.STRIP_LENGTHS, ifd.Tag.of(ifd.LONG, [])).values
    encoding = (tag for code, tag in directory.items() if code in tags.OF_THE_ENCODING)
    private_numbers = (c for c, tag in directory.items() if c >= 32768 and tag.kind == ifd.LONG and not tag.children)
    return (
        all(tag.kind in (ifd.SHORT, ifd.LONG) and tag.values.size for tag in encoding)
        and all(directory[code].values.size == 1 for code in tags.SINGLE & directory.keys())  # else readers disagree
        and len(lengths) == math.ceil(height / (number(directory, tags.ROWS_PER_STRIP) or height))
        and (number(directory, tags.COMPRESSION, 1) != 1 or lengths.sum() == size)
        and number(directory, tags.BITS) in (8, 16)
        and number(directory, tags.PHOTOMETRIC, -1) in tags.COLOURS
        and number(directory, tags.COMPRESSION, 1) in COMPRESSORS
        and number(directory, tags.PREDICTOR, 1) in ((1, 2) if number(directory, tags.COMPRESSION, 1) != 1 else (1,))
        and number(directory, tags.FILL_ORDER, 1) == 1
        and (number(directory, tags.PLANAR, 1) == 1 or number(directory, tags.CHANNELS, 1) == 1)
        and not {tags.TILE_WIDTH, tags.TILE_OFFSETS} & directory.keys()
        and set(private_numbers) <= tags.OF_ANY_SIZE  # any other may be an offset
    )


def _frame(page: Any, directory: Directory) -> ImageFrame:
    photometric, bits = number(directory, tags.PHOTOMETRIC, 1), number(directory, tags.BITS, 1)
    if photometric == _YCBCR and page.compression == _JPEG and page.planarconfig == 1:
        photometric = _RGB  # the decoder converts it
    planes, _, height, width, channels = page.shaped
    colour = Colour.GREY if photometric == _PALETTE else tags.COLOURS.get(photometric)
    if colour is None or colour.channels > planes * channels or number(directory, tags.INK_SET, 1) != 1:
        raise ImageError("its colours are not grey, RGB, CMYK, Lab or a palette")
    if colour == Colour.LAB and bits not in (8, 16):
        raise ImageError("its Lab samples are not of 8 or 16 bits")
    if page.bitspersample != bits or (height, width, planes * channels) != _size(directory):
        raise ImageError("it is a TIFF whose channels differ in depth")
    try:
        decoded = page.asarray(maxworkers=1, squeeze=False)
    except NotImplementedError as error:
        raise ImageError(f"it is a kind of TIFF that can't be read ({error})") from error
    pixels = np.moveaxis(decoded[:, 0], 0, 2).reshape(height, width, -1)
    pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
    if photometric == _PALETTE:
        return ImageFrame.of(_looked_up(pixels, directory))
    extra = number(directory, tags.EXTRA_SAMPLES) if pixels.shape[2] > colour.channels else 0
    alpha = Alpha(extra if extra in list(Alpha) else 0)
    return with_white(with_signs_flipped(pixels, colour), (1 << bits) - 1, colour=colour, alpha=alpha)


def _old_jpeg_frames(structure: ifd.Structure, pages: dict[int, Directory]) -> dict[int, ImageFrame]:
    """The pages in TIFF 6.0's own kind of JPEG, which tifffile doesn't read and libtiff does."""
    old = {index: page for index, page in pages.items() if number(page, tags.COMPRESSION) == _OLD_JPEG}
    unturned = bytearray(structure.data if old else b"")  # libtiff would flip the pixels as the orientation says.
    for directory in old.values():
        if number(directory, tags.PHOTOMETRIC, _YCBCR) not in (1, _RGB, _YCBCR) or _size(directory)[2] not in (1, 3):
            raise ImageError("it is a TIFF in old-style JPEG whose colours are not grey or RGB")
        if tag := directory.get(exif.ORIENTATION):
            fields = "HQH6x" if structure.big else "HIH2x"
            struct.pack_into(structure.order + fields, unturned, tag.position + 2, ifd.SHORT, 1, 1)
    return {
        index: ImageFrame.of(np.atleast_3d(imagecodecs.tiff_decode(unturned, index))[..., : _size(directory)[2]])
        for index, directory in old.items()
    }


def _looked_up(indices: Pixels, directory: Directory) -> Pixels:
    if indices.shape[2] != 1:
        raise ImageError("it is a TIFF with a palette and further channels")
    palette = directory[tags.PALETTE].values.reshape(3, -1).T.astype(np.uint16)
    coarse = palette >> 8
    if palette.max() < 256:  # some writers forget to scale it
        palette = palette.astype(np.uint8)
    elif np.all((palette == coarse * 257) | (palette == coarse * 256)):
        palette = coarse.astype(np.uint8)
    return palette[indices[..., 0]]


def _described(frame: ImageFrame, carried: Directory, order: str, rebuildable: bool) -> ImageFrame:
    kept = {code: tag for code, tag in carried.items() if code not in (tags.STRIP_OFFSETS, tags.STRIP_LENGTHS)}
    if not rebuildable:
        kept = tags.portable(kept, same_axes=number(kept, tags.PLANAR, 1) == 1 and tags.PALETTE not in kept)
    fields: dict[str, Any] = {
        name: kept.pop(code).values.tobytes()
        for name, (code, kind) in tags.FIELDS.items()
        if code in kept and kept[code].values.size and (kept[code].kind == kind or not rebuildable)
    }
    own = ifd.header(order) + ifd.serialise(kept, order) if kept else b""
    return frame.changed(exif=own, orientation=exif.orientation(own), **fields)
