"""A TIFF apart from its pages' samples: where they lie if they are uncompressed, or else the file without them."""

import math

import numpy as np

from blindpress.format import limits
from blindpress.imagefiles.formats.tiff.survey import TiffSurvey, is_plain, is_reduced, size_of, strips_of
from blindpress.imagefiles.formats.tiff.writer import Subfile, laid_out, strips_for
from blindpress.imagefiles.frame import ImageFrame
from blindpress.imagefiles.metadata import ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, number
from blindpress.imagefiles.runs import SampleMap, SampleRun


def sample_map(data: bytes, dimensions: tuple[int, ...]) -> SampleMap | None:
    survey = TiffSurvey(data)
    if not all(map(_is_raw, survey.pages.values())):
        return None
    runs = [run for frame, directory in enumerate(survey.pages.values()) for run in _runs(directory, frame, len(data))]
    return SampleMap(runs, big_endian=survey.structure.order == ">")


def emptied(data: bytes) -> bytes | None:
    """The file laid out anew with no strips in its full pages, if `refilled` can give all of its tags and samples back.

    Thumbnails and the levels of a pyramid keep their strips as they are.
    """
    survey = TiffSurvey(data)
    if (
        not survey.can_be_laid_out()
        or sum(end - start for start, end in survey.structure.spans) > limits.METADATA_BYTES
    ):
        return None
    return laid_out(_subfiles(data, survey.directories, survey.sub_images), survey.structure.order)


def refilled(data: bytes, frames: list[ImageFrame]) -> bytes:
    """What `emptied` gave, with the full pages' strips made from `frames`. Raises ValueError if it is anything else."""
    structure = ifd.Structure(data)
    directories = list(structure.directories(structure.first))
    subfiles = _subfiles(data, directories, [TiffSurvey.below(structure, directory) for directory in directories])
    full = [subfile for subfile in subfiles if not is_reduced(subfile.directory)]
    copied = sum(len(strip) for subfile in subfiles for each in (subfile, *subfile.below) for strip in each.strips)
    if structure.big or copied + sum(end - start for start, end in structure.spans) > 2 * len(data):
        raise ValueError("its parts overlap")
    for subfile, frame in zip(full, frames, strict=True):
        if size_of(subfile.directory) != frame.pixels.shape or not is_plain(subfile.directory, emptied=True):
            raise ValueError("a page doesn't fit its samples")
        subfile.strips = strips_for(frame, subfile.directory, structure.order)
    return laid_out(subfiles, structure.order)


def _subfiles(data: bytes, directories: list[Directory], sub_images: list[list[Directory]]) -> list[Subfile]:
    def subfile(directory: Directory, below: list[Subfile]) -> Subfile:
        spans = strips_of(directory, len(data)) if is_reduced(directory) else []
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
