"""What a TIFF's directories say of it, with no pixel decoded."""

import math
import re
from dataclasses import replace
from itertools import chain, islice

from blindpress.errors import DamagedImageError, ImageError
from blindpress.imagefiles.formats.tiff.writer import COMPRESSORS, is_tiled
from blindpress.imagefiles.frame import check_size, cut_off
from blindpress.imagefiles.metadata import ifd, slides
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, number
from blindpress.imagefiles.metadata.pages import BULK_BYTES

Span = tuple[int, int]

_SENSOR_DATA = (32803, 34892)
_CANON_RAW = b"CR\2\0"
_MOST_REBUILT_SAMPLES = 1 << 30  # so that the file stays under 4 GB, however badly they compress
_REDUCED = 1  # the bit of SUBFILE_TYPE that marks a thumbnail or an overview
_LONGEST_TILE_SIDE = 8192  # that is written
_SPARE_BYTES = 64  # the most that writers leave unused beside a page
POINTERS = {tags.STRIP_OFFSETS, tags.STRIP_LENGTHS, tags.TILE_OFFSETS, tags.TILE_LENGTHS, tags.SUB_IFDS}
_PLAIN_COMPRESSIONS = (1, 5, 8, 32946, 32773)  # those of a TIFF that is rebuilt unasked
_NO_OFFSETS = {tags.DEPTH, 50838}  # private tags that are known to hold other numbers; the second is ImageJ's
_MOST_EXPANSION = {1: 1, 5: 2731, 8: 1032, 32946: 1032, 32773: 64}  # of each compression
_HEADER = rb"(?:II\*\0|MM\0\*)...."


class TiffSurvey:
    """Raises ImageError unless the file's pages are its picture, and are most of what it holds."""

    def __init__(self, data: bytes | bytearray, *, check_stray: bool = True) -> None:
        self.structure = structure = ifd.Structure(data)
        self.directories = list(structure.directories(structure.first))
        if not self.directories:
            raise cut_off()
        self.sub_images = [self.below(structure, directory) for directory in self.directories]
        if data[8:12] == _CANON_RAW or _is_camera_raw(self.directories, list(chain(*self.sub_images))):
            raise ImageError("it is a camera RAW file, or another TIFF whose full image is not one of its pages")
        self.pages = {index: own for index, own in enumerate(self.directories) if not is_reduced(own)}
        if _is_one_slide(self.directories):
            self.pages = {0: self.directories[0]}
        self._page_ids = set(map(id, self.pages.values()))
        height, width, channels = map(max, zip(*map(size_of, self.pages.values()), strict=True))
        check_size(height, width, channels, len(self.pages))
        self._samples = len(self.pages) * height * width * channels
        self.subfiles = [*self.directories, *chain(*self.sub_images)]
        self.strips = [strips_of(directory, len(data)) for directory in self.subfiles]
        for index, page in self.pages.items():
            _check_supply(page, self.strips[index])
        self._stray = _stray_bytes(data, [*structure.spans, *chain(*self.strips)], self.directories[0])
        first_page = sum(end - start for start, end in self.strips[0])
        if check_stray and self._stray > max(first_page // 2, 4096) + _SPARE_BYTES * len(self.directories):
            raise ImageError("it is a TIFF with much data outside its pages")

    @staticmethod
    def below(structure: ifd.Structure, directory: Directory) -> list[Directory]:
        """Thumbnails, the levels of a pyramid, or a RAW file's sensor data. Writers list them, chain them, or do both.

        One that can't be read has no tags.
        """
        offsets = directory[tags.SUB_IFDS].values.tolist() if tags.SUB_IFDS in directory else []
        try:
            return [
                own for at in offsets for own in islice(structure.directories(at), None if len(offsets) == 1 else 1)
            ]
        except DamagedImageError:  # In some RAW files the tag points at the samples themselves.
            return [{}]

    def is_page(self, directory: Directory) -> bool:
        return id(directory) in self._page_ids

    def can_be_laid_out(self) -> bool:
        """Whether the writer can give every tag and sample back, if it is handed the thumbnails' strips."""
        listed = sum(own[tags.SUB_IFDS].values.size for own in self.subfiles if tags.SUB_IFDS in own)
        return (
            self.can_be_moved()
            and not self.structure.big
            and not self._stray
            and listed == len(self.subfiles) - len(self.directories)
            and all(map(_is_carried_whole, self.subfiles))
            and all(map(is_plain, self.pages.values()))
        )

    def can_be_moved(self) -> bool:
        """Whether its directories and strips still mean the same at other offsets."""
        others = (spans for own, spans in zip(self.subfiles, self.strips, strict=True) if not self.is_page(own))
        return (
            self.structure.complete
            and (self.structure.big or self._samples < _MOST_REBUILT_SAMPLES)
            and sum(end - start for start, end in chain(*others)) <= len(self.structure.data)
            and not any(map(_may_hold_offsets, self.subfiles))
            and not any(tags.SUB_IFDS in own for own in chain(*self.sub_images))
        )


def is_reduced(directory: Directory) -> bool:
    return bool(number(directory, tags.SUBFILE_TYPE) & _REDUCED)


def size_of(directory: Directory) -> tuple[int, int, int]:
    if number(directory, tags.SAMPLE_FORMAT, 1) not in (1, 2):
        raise ImageError("its samples are not integers")
    if (bits := number(directory, tags.BITS, 1)) > 16:
        raise ImageError(f"its samples have {bits} bits")
    if number(directory, tags.DEPTH, 1) != 1:
        raise ImageError("it is a TIFF with a volume in one page")
    channels = number(directory, tags.CHANNELS, 1)
    check_size(number(directory, tags.TILE_HEIGHT, 1), number(directory, tags.TILE_WIDTH, 1), channels)
    return number(directory, tags.HEIGHT), number(directory, tags.WIDTH), channels


def strips_of(directory: Directory, length: int) -> list[Span]:
    """Where a page's pixels lie. tifffile would leave the missing ones black."""
    tiled = tags.TILE_OFFSETS in directory
    codes = (tags.TILE_OFFSETS, tags.TILE_LENGTHS) if tiled else (tags.STRIP_OFFSETS, tags.STRIP_LENGTHS)
    at = number(directory, tags.JPEG_OFFSET)  # Old-style JPEG keeps its tables there, or all of its data.
    stream = [(at, min(at + number(directory, tags.JPEG_LENGTH), length))] if 0 < at < length else []
    if not all(code in directory for code in codes):
        if stream and is_reduced(directory):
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


def carried(directory: Directory) -> Directory:
    """The tags that are small, and still mean the same in another file."""
    return {
        code: replace(tag, children=carried(tag.children)) if tag.children else tag
        for code, tag in directory.items()
        if tag.children is not None
        or code in tags.OF_ANY_SIZE
        or (tag.kind < ifd.IFD and tag.values.nbytes <= BULK_BYTES and code not in tags.WITH_OFFSETS)
    }


def is_plain(directory: Directory) -> bool:
    """Whether it is a page in strips, of the usual kind."""
    height, width, channels = size_of(directory)
    lengths = directory.get(tags.STRIP_LENGTHS, ifd.Tag.of(ifd.LONG, [])).values
    is_compressed = number(directory, tags.COMPRESSION, 1) != 1
    strips = math.ceil(height / (number(directory, tags.ROWS_PER_STRIP) or height or 1))
    size = height * width * channels * number(directory, tags.BITS) // 8
    return (
        can_be_stored(directory)
        and len(lengths) == strips
        and (is_compressed or lengths.sum() == size)
        and number(directory, tags.COMPRESSION, 1) in _PLAIN_COMPRESSIONS
        and (number(directory, tags.PLANAR, 1) == 1 or number(directory, tags.CHANNELS, 1) == 1)
        and not {tags.TILE_WIDTH, tags.TILE_OFFSETS} & directory.keys()
    )


def can_be_stored(directory: Directory) -> bool:
    """Whether the writer can store a page's pixels as these tags say."""
    encoding = (directory[code] for code in tags.OF_THE_ENCODING & directory.keys() - POINTERS)
    is_compressed = number(directory, tags.COMPRESSION, 1) != 1
    tile = [number(directory, code) for code in (tags.TILE_HEIGHT, tags.TILE_WIDTH)]
    return (
        all(tag.kind in (ifd.SHORT, ifd.LONG) and tag.values.size for tag in encoding)
        and all(directory[code].values.size == 1 for code in tags.SINGLE & directory.keys())  # else readers disagree
        and number(directory, tags.BITS) in (8, 16)
        and number(directory, tags.PHOTOMETRIC, -1) in tags.COLOURS
        and number(directory, tags.COMPRESSION, 1) in COMPRESSORS
        and number(directory, tags.PREDICTOR, 1) in ((1, 2) if is_compressed else (1,))
        and number(directory, tags.FILL_ORDER, 1) == 1
        and is_tiled(directory) == (tags.TILE_OFFSETS in directory)
        and (not is_tiled(directory) or 0 < min(tile) <= max(tile) <= _LONGEST_TILE_SIDE)
    )


def _may_hold_offsets(directory: Directory) -> bool:
    """Whether a tag may hold one that the writer doesn't know of."""
    for code, tag in directory.items():
        if tag.children is not None:
            if tags.WITH_OFFSETS & tag.children.keys():
                return True
        elif code not in POINTERS | tags.OF_ANY_SIZE | _NO_OFFSETS:
            is_private_number = code >= 32768 and tag.kind in (ifd.LONG, ifd.LONG8)
            if is_private_number or code in tags.WITH_OFFSETS or tag.kind in (ifd.IFD, ifd.IFD8):
                return True
    return False


def _is_carried_whole(directory: Directory) -> bool:
    own = {code: tag for code, tag in directory.items() if code != tags.SUB_IFDS}
    private_numbers = {code for code, tag in own.items() if code >= 32768 and tag.kind == ifd.LONG and not tag.children}
    return _count(carried(own)) == _count(own) and private_numbers <= tags.OF_ANY_SIZE


def _check_supply(page: Directory, strips: list[Span]) -> None:
    """Before the page is allocated: whether its strips could hold as many pixels as it declares."""
    height, width, channels = size_of(page)
    expansion = _MOST_EXPANSION.get(number(page, tags.COMPRESSION, 1))
    channels = 1 if number(page, tags.PHOTOMETRIC) == tags.YCBCR else channels
    needed = height * width * channels * number(page, tags.BITS, 1) // 8
    if expansion and needed > 2 * expansion * sum(end - start for start, end in strips):
        raise cut_off()


def _is_one_slide(directories: list[Directory]) -> bool:
    """Aperio doesn't mark a slide's levels and thumbnail as reduced. A stack has several pages of the full size."""
    first = directories[0]
    if tags.TILE_OFFSETS not in first or tags.DESCRIPTION not in first:
        return False
    sizes = [(number(own, tags.HEIGHT), number(own, tags.WIDTH)) for own in directories]
    return first[tags.DESCRIPTION].values.tobytes().startswith(slides.APERIO) and sizes.count(sizes[0]) == 1


def _count(directory: Directory) -> int:
    return sum(1 + _count(tag.children or {}) for tag in directory.values())


def _is_camera_raw(directories: list[Directory], sub_images: list[Directory]) -> bool:
    widest = max(number(directory, tags.WIDTH) for directory in directories)
    return (
        is_reduced(directories[0])
        or any(not is_reduced(d) or number(d, tags.WIDTH) > widest for d in sub_images)
        or any(tags.DNG_VERSION in d or number(d, tags.PHOTOMETRIC) in _SENSOR_DATA for d in directories + sub_images)
    )


def _stray_bytes(data: bytes | bytearray, spans: list[Span], first: Directory) -> int:
    """How many bytes, other than zeros, belong to no span and may mean something.

    These don't: the byte with which libtiff pads to an even offset, the header that Pillow repeats before each page,
    and the unused copies of the first page's short values that tifffile leaves beside later ones.
    """
    values = sorted({tag.values.tobytes() for tag in first.values() if 4 < tag.values.nbytes <= _SPARE_BYTES}, key=len)
    leftovers = re.compile(b"|".join([_HEADER, *map(re.escape, values[::-1][:_SPARE_BYTES])]), re.DOTALL)
    stray = reached = 0
    for start, end in [*sorted(spans), (len(data), len(data))]:
        if start > (reached := reached + reached % 2):
            gap = bytes(data[reached:start])
            gap = leftovers.sub(b"", gap) if len(gap) <= _SPARE_BYTES else gap
            stray += len(gap) - gap.count(0)
        reached = max(reached, end)
    return stray
