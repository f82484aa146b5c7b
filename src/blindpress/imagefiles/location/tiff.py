"""The location in a TIFF's pages and thumbnails."""

from collections.abc import Iterator
from itertools import chain

from blindpress.imagefiles.formats.tiff.survey import TiffSurvey
from blindpress.imagefiles.location import jpeg, tags
from blindpress.imagefiles.metadata import ifd, tiff_tags

_JPEG = (6, 7)  # compressions, whose strips may have EXIF of their own
_TABLES = {519: 64, 520: 16 + 17, 521: 16 + 256}  # tags that point to old-style JPEG's tables, and their longest


def clean_file(file: bytearray) -> list[bytearray]:
    view = memoryview(file)
    tags.clean_directories(TiffSurvey(file).structure)
    survey = TiffSurvey(file, check_stray=False)
    for directory, spans in zip(survey.subfiles, survey.strips, strict=True):
        for start, end in set(spans) if ifd.number(directory, tiff_tags.COMPRESSION) in _JPEG else ():
            jpeg.clean_stream(view[start:end])
    tags.wipe_outside(view, chain(survey.structure.spans, *survey.strips, _tables(survey)))
    return [file]


def _tables(survey: TiffSurvey) -> Iterator[tags.Span]:
    for directory in survey.subfiles:
        for code in _TABLES.keys() & directory.keys():
            yield from ((start, start + _TABLES[code]) for start in directory[code].values.tolist())
