"""Reading TIFF. tifffile decodes the pixels; the tags pass through `ifd` unchanged."""

import io
import struct
from functools import partial
from itertools import islice
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from blindpress.codec.jpeg.syntax.outline import outline_of
from blindpress.errors import ImageError
from blindpress.imagefiles.formats import jpeg
from blindpress.imagefiles.formats.tiff.layout import layout_of
from blindpress.imagefiles.formats.tiff.survey import POINTERS, TiffSurvey, carried, size_of, strips_of
from blindpress.imagefiles.formats.tiff.writer import Subfile, laid_out, with_signs_flipped
from blindpress.imagefiles.frame import Document, ImageFrame, Pixels, cut_off, with_white
from blindpress.imagefiles.metadata import exif, ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, number
from blindpress.imagefiles.metadata.pages import Alpha, Colour

_RGB, _PALETTE, _YCBCR = 2, tags.PALETTED, tags.YCBCR
_OLD_JPEG, _JPEG = 6, 7


def read(data: bytes) -> Document:
    survey = TiffSurvey(data)
    structure, pages = survey.structure, survey.pages
    for index in (index for index, directory in pages.items() if number(directory, tags.COMPRESSION) == _JPEG):
        for start, end in set(survey.strips[index]):  # Each declares a size of its own, which libjpeg goes by.
            jpeg.check_declared_size(outline_of(data[start:end]))
    rebuildable = len(pages) == len(survey.subfiles) and survey.can_be_laid_out()
    # The flags for makers' dialects would have tifffile guess at the pages, rather than follow the links.
    with tifffile.TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False) as file:
        frames = _old_jpeg_frames(structure, pages)
        for index, page in enumerate(islice(file.pages, len(survey.directories))):
            if index in pages and index not in frames:
                frames[index] = _frame(page, pages[index])
    if len(frames) != len(pages):
        raise cut_off()
    first, *others = (_described(frames[index], pages[index], structure.order, rebuildable) for index in pages)
    layout = layout_of(survey, [frames[index].pixels for index in pages], partial(_pixels_of, structure))
    return Document([first.changed(layout=layout), *others], rebuildable)


def _pixels_of(structure: ifd.Structure, directory: Directory) -> Pixels | None:
    """Of a directory that is not a page, by reading it as a file of its own. None if it can't be read."""
    strips = [memoryview(structure.data)[start:end] for start, end in strips_of(directory, len(structure.data))]
    if sum(map(len, strips)) > len(structure.data):
        return None
    encoding = {code: tag for code, tag in directory.items() if code in tags.OF_THE_ENCODING - POINTERS}
    try:
        alone = laid_out([Subfile(encoding, list(strips))], structure.order, big=True)
        return read(alone).frames[0].pixels
    except MemoryError:
        raise
    except Exception:  # Each decoder has its own errors. The pages are sound without this picture.
        return None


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
    if page.bitspersample != bits or (height, width, planes * channels) != size_of(directory):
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
        if number(directory, tags.PHOTOMETRIC, _YCBCR) not in (1, _RGB, _YCBCR) or size_of(directory)[2] not in (1, 3):
            raise ImageError("it is a TIFF in old-style JPEG whose colours are not grey or RGB")
        if tag := directory.get(exif.ORIENTATION):
            fields = "HQH6x" if structure.big else "HIH2x"
            struct.pack_into(structure.order + fields, unturned, tag.position + 2, ifd.SHORT, 1, 1)
    return {
        index: ImageFrame.of(np.atleast_3d(imagecodecs.tiff_decode(unturned, index))[..., : size_of(directory)[2]])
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


def _described(frame: ImageFrame, directory: Directory, order: str, rebuildable: bool) -> ImageFrame:
    kept = {
        code: tag for code, tag in carried(directory).items() if code not in (tags.STRIP_OFFSETS, tags.STRIP_LENGTHS)
    }
    if not rebuildable:
        kept = tags.portable(kept, same_axes=number(kept, tags.PLANAR, 1) == 1 and tags.PALETTE not in kept)
    fields: dict[str, Any] = {
        name: kept.pop(code).values.tobytes()
        for name, (code, kind) in tags.FIELDS.items()
        if code in kept and kept[code].values.size and (kept[code].kind == kind or not rebuildable)
    }
    own = ifd.header(order) + ifd.serialise(kept, order) if kept else b""
    return frame.changed(exif=own, orientation=exif.orientation(own), **fields)
