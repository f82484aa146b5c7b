"""A TIFF apart from its pages' samples: where they lie if they are uncompressed, or else the file without them."""

import math
from collections.abc import Callable

import numpy as np

from blindpress.format import limits
from blindpress.imagefiles.formats.tiff.survey import TiffSurvey, can_be_stored, size_of, strips_of
from blindpress.imagefiles.formats.tiff.writer import COMPRESSORS, DEFLATE, Subfile, laid_out, strips_for
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata import ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, number
from blindpress.imagefiles.runs import SampleMap, SampleRun

_SPARE_SAMPLES = 1 << 28  # by which tiles may pass four times their pages' size


def sample_map(data: bytes, dimensions: tuple[int, ...]) -> SampleMap | None:
    survey = TiffSurvey(data)
    if not all(map(_is_raw, survey.pages.values())):
        return None
    runs = [run for frame, directory in enumerate(survey.pages.values()) for run in _runs(directory, frame, len(data))]
    return SampleMap(runs, big_endian=survey.structure.order == ">")


def emptied(data: bytes, *, keep_pixels: bool = False) -> bytes | None:
    """The file laid out anew with no strips in its pages, if `refilled` can give all of its tags and samples back.

    Thumbnails and the levels of a pyramid keep their strips as they are. With `keep_pixels` it may have tiles or
    planes, or be a BigTIFF, and a compression that the writer lacks, such as JPEG, gives way to Deflate.
    """
    survey = TiffSurvey(data)
    structure = survey.structure
    if not (survey.can_be_moved() if keep_pixels else survey.can_be_laid_out()):
        return None
    if sum(end - start for start, end in structure.spans) > limits.METADATA_BYTES:
        return None
    subfiles = _subfiles(data, survey.directories, survey.sub_images, survey.is_page)
    for page in (subfiles[index] for index in survey.pages):
        page.directory = _losslessly(page.directory)
        if not can_be_stored(page.directory):
            return None
    return laid_out(subfiles, structure.order, big=structure.big)


def refilled(data: bytes, frames: list[ImageFrame]) -> bytes:
    """What `emptied` gave, with the pages' strips made from `frames`. Raises ValueError if it is anything else."""
    structure = ifd.Structure(data)
    directories = list(structure.directories(structure.first))
    sub_images = [TiffSurvey.below(structure, directory) for directory in directories]
    subfiles = _subfiles(data, directories, sub_images, _is_empty)
    copied = sum(len(strip) for subfile in subfiles for each in (subfile, *subfile.below) for strip in each.strips)
    if copied + sum(end - start for start, end in structure.spans) > 2 * len(data):
        raise ValueError("its parts overlap")
    pages = [subfile for subfile in subfiles if _is_empty(subfile.directory)]
    for page, frame in zip(pages, frames, strict=True):
        if size_of(page.directory) != frame.pixels.shape or not can_be_stored(page.directory):
            raise ValueError("a page doesn't fit its samples")
    if (
        sum(_padding(page.directory) for page in pages)
        > 3 * sum(frame.pixels.size for frame in frames) + _SPARE_SAMPLES
    ):
        raise ValueError("its tiles are far larger than its pages")
    for page, frame in zip(pages, frames, strict=True):
        page.strips = strips_for(frame, page.directory, structure.order)
    return laid_out(subfiles, structure.order, big=structure.big)


def _losslessly(page: Directory) -> Directory:
    """Its tags, if the writer has its compression; or else those for the same samples in Deflate."""
    if number(page, tags.COMPRESSION, 1) in COMPRESSORS:
        return page
    changed = {code: tag for code, tag in page.items() if code not in tags.OF_JPEG}
    changed[tags.COMPRESSION] = ifd.Tag.of(ifd.SHORT, [DEFLATE])
    changed[tags.PREDICTOR] = ifd.Tag.of(ifd.SHORT, [2])
    if number(page, tags.PHOTOMETRIC) == tags.YCBCR:  # The decoder has made it RGB.
        changed[tags.PHOTOMETRIC] = ifd.Tag.of(ifd.SHORT, [2])
    return changed


def _is_empty(directory: Directory) -> bool:
    return not any(
        code in directory and directory[code].values.size for code in (tags.STRIP_OFFSETS, tags.TILE_OFFSETS)
    )


def _padding(page: Directory) -> int:
    """How many samples its tiles have beyond its own."""
    height, width, channels = size_of(page)
    rows, columns = (number(page, code) or 1 for code in (tags.TILE_HEIGHT, tags.TILE_WIDTH))
    return ((height + -height % rows) * (width + -width % columns) - height * width) * channels


def _subfiles(
    data: bytes, directories: list[Directory], sub_images: list[list[Directory]], is_page: Callable[[Directory], bool]
) -> list[Subfile]:
    def subfile(directory: Directory, below: list[Subfile]) -> Subfile:
        spans = [] if is_page(directory) else strips_of(directory, len(data))
        return Subfile(directory, [memoryview(data)[start:end] for start, end in spans], below)

    return [
        subfile(own, [subfile(each, []) for each in below]) for own, below in zip(directories, sub_images, strict=True)
    ]


def _is_raw(directory: Directory) -> bool:
    return (
        all(number(directory, code, 1) == 1 for code in (tags.COMPRESSION, tags.PREDICTOR, tags.FILL_ORDER))
        and number(directory, tags.BITS) in (8, 16)
        and number(directory, tags.PHOTOMETRIC, 1) in tags.COLOURS
    )


def _runs(directory: Directory, frame: int, length: int) -> list[SampleRun]:
    """One for each tile or strip of each plane; strips that follow each other with no gap make one."""
    height, width, channels = size_of(directory)
    planes = channels if number(directory, tags.PLANAR, 1) == 2 else 1
    size, tiled = number(directory, tags.BITS) // 8, tags.TILE_OFFSETS in directory
    rows = number(directory, tags.TILE_HEIGHT if tiled else tags.ROWS_PER_STRIP) or height
    columns = number(directory, tags.TILE_WIDTH) or width
    pixel = size * channels // planes
    corners = np.ndindex(planes, math.ceil(height / rows), math.ceil(width / columns))
    runs: list[SampleRun] = []
    for (plane, down, across), (start, _) in zip(corners, strips_of(directory, length), strict=False):
        top, left = down * rows, across * columns
        tall, wide, offset = min(rows, height - top), min(columns, width - left), start
        if down and not tiled and start == runs[-1].offset + runs[-1].counts[1] * columns * pixel:
            before = runs.pop()
            offset, top, tall = before.offset, before.first[1], before.counts[1] + tall
        counts, strides = (1, tall, wide, channels // planes), (0, columns * pixel, pixel, size)
        runs.append(SampleRun(offset, size, (frame, top, left, plane), counts, strides))
    return runs
