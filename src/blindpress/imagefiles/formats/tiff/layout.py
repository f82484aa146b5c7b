"""A TIFF's tiles, planes, levels and labels, so that a shrunk copy is arranged alike. See docs/format/metadata.md."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from blindpress.format import limits
from blindpress.format.wire import Reader, counted, varint
from blindpress.imagefiles.formats.tiff.reductions import is_reduction
from blindpress.imagefiles.formats.tiff.survey import POINTERS, TiffSurvey, carried, strips_of
from blindpress.imagefiles.frame import Pixels
from blindpress.imagefiles.metadata import exif, ifd
from blindpress.imagefiles.metadata import tiff_tags as tags
from blindpress.imagefiles.metadata.ifd import Directory, Tag, number
from blindpress.imagefiles.metadata.pages import malformed

_MOST_COPIED = 16 << 20  # bytes, which is half of what the metadata may hold
_MOST_BYTES = _MOST_COPIED + (8 << 20)  # of a layout
_MOST_LEVELS = 32  # of one page. It bounds the work of comparing them with it.
_LOSSY = (6, 7, 33003, 33005)  # JPEG, and Aperio's JPEG 2000
_NO_LEVEL = 4 | 8  # the bits of SUBFILE_TYPE for a mask, and for Aperio's picture of the whole slide
_NAMES_OF_COPIES = (b"\nlabel", b"\nmacro", b"<imagetype>label", b"<imagetype>overview")

Decoder = Callable[[Directory], Pixels | None]  # gives None for a directory whose pixels can't be read


class Role(IntEnum):
    PAGE = 0  # a frame
    LEVEL = 1  # a frame at a smaller size, which is drawn anew
    COPY = 2  # another picture, such as a slide's label, which is kept as it is


class Storage(IntEnum):
    LOSSLESS = 0
    JPEG = 1
    SUBSAMPLED_JPEG = 2


@dataclass(frozen=True)
class Entry:
    """One of the file's directories."""

    role: Role
    is_below: bool = False  # whether it is a SubIFD of the last entry that is not
    page: int = 0  # the frame that a page or a level shows
    storage: Storage = Storage.LOSSLESS
    tile: tuple[int, int] = (0, 0)  # height and width; zeros for strips
    size: tuple[int, int] = (0, 0)  # of a level, upright
    tags: bytes = b""  # as a TIFF structure: a level's or a copy's own, or those that override a page's
    strips: tuple[bytes, ...] = ()  # of a copy; or its tiles


def layout_of(survey: TiffSurvey, frames: Sequence[Pixels], decode: Decoder) -> bytes:
    """Empty for a file that is only its pages, in the plain strips that a shrunk copy gets anyway."""
    pages = list(survey.pages.values())
    shown = _pages_shown(survey, frames, decode)
    copies = _copies_kept(survey, [own for own in survey.subfiles if id(own) not in shown])
    entries = []
    for directory, below in zip(survey.directories, survey.sub_images, strict=True):
        for own in (directory, *below):
            if id(own) in shown:
                entry = _drawn_entry(survey, own, shown[id(own)], pages[shown[id(own)]])
            elif id(own) in copies:
                entry = _copied_entry(survey, own)
            elif own is directory:
                break
            else:
                continue
            entries.append(replace(entry, is_below=own is not directory))
    if _is_ome(pages[0]) and not _keeps_ome_true(survey, entries):
        overrides = _planes(pages[0]) | {tags.DESCRIPTION: Tag.of(ifd.ASCII, b"\0")}
        entries[0] = replace(entries[0], tags=_structure(overrides, survey.structure.order))
    if all(entry.role == Role.PAGE and not any(entry.tile) and not entry.tags for entry in entries):
        return b""
    packed = b"".join(map(_packed, entries))
    return packed if len(packed) <= _MOST_BYTES else b""


def entries_in(layout: bytes) -> Iterator[Entry]:
    reader = Reader(layout)
    count = 0
    while reader.remaining:
        count = limits.check("directories", count + 1, 16 * limits.FRAMES)
        role, is_below, page, storage, *sides = (reader.varint() for _ in range(8))
        if role not in list(Role) or storage not in list(Storage) or is_below > 1:
            raise malformed("layout")
        yield Entry(
            role=Role(role),
            is_below=bool(is_below),
            page=page,
            storage=Storage(storage),
            tile=(sides[0], sides[1]),
            size=(sides[2], sides[3]),
            tags=bytes(reader.counted()),
            strips=tuple(bytes(reader.counted()) for _ in range(reader.varint())),
        )


def _packed(entry: Entry) -> bytes:
    numbers = (entry.role, entry.is_below, entry.page, entry.storage, *entry.tile, *entry.size)
    return b"".join(
        [*map(varint, numbers), counted(entry.tags), varint(len(entry.strips)), *map(counted, entry.strips)]
    )


def _pages_shown(survey: TiffSurvey, frames: Sequence[Pixels], decode: Decoder) -> dict[int, int]:
    """The number of the frame that each page and level shows, by the `id` of its directory."""
    shown = {id(page): frame for frame, page in enumerate(survey.pages.values())}
    tried: Counter[int] = Counter()
    for directory, frame in _likely_levels(survey):
        tried[frame] += 1
        pixels = decode(directory) if tried[frame] <= _MOST_LEVELS else None
        is_lossy = number(directory, tags.COMPRESSION) in _LOSSY
        if pixels is not None and is_reduction(pixels, frames[frame], is_lossy=is_lossy):
            shown[id(directory)] = frame
    return shown


def _likely_levels(survey: TiffSurvey) -> Iterator[tuple[Directory, int]]:
    """Each directory whose tags suit a level, and the frame that it would show.

    A SubIFD belongs to its parent. Other levels follow the order of the pages, so those of one size are matched to the
    pages that they fit, if there are as many.
    """
    pages = list(survey.pages.values())
    frame_of = {id(page): frame for frame, page in enumerate(pages)}
    by_shape = defaultdict(list)
    for directory, below in zip(survey.directories, survey.sub_images, strict=True):
        if survey.is_page(directory):
            yield from ((own, frame_of[id(directory)]) for own in below if _may_be_level(own) and _fits(own, directory))
        elif _may_be_level(directory):
            by_shape[_size(directory), number(directory, tags.CHANNELS, 1)].append(directory)
    for alike in list(by_shape.values())[:64]:  # No pyramid has more sizes.
        fitting = [frame for frame, page in enumerate(pages) if _fits(alike[0], page)]
        if len(fitting) in (1, len(alike)):
            yield from ((own, fitting[place % len(fitting)]) for place, own in enumerate(alike))


def _copies_kept(survey: TiffSurvey, copies: list[Directory]) -> set[int]:
    """The `id` of each that can be moved, from the smallest up, while there is room."""
    length = len(survey.structure.data)
    movable = [own for own in copies if not tags.WITH_OFFSETS & own.keys() and tags.WIDTH in carried(own)]
    sizes = {id(own): sum(end - start for start, end in strips_of(own, length)) for own in movable}
    room = min(_MOST_COPIED, length)  # Strips that overlap could add up to more than the file.
    kept = set()
    for copy in sorted(sizes, key=sizes.__getitem__):
        room -= sizes[copy]
        if room >= 0:
            kept.add(copy)
    return kept


def _is_ome(page: Directory) -> bool:
    return tags.DESCRIPTION in page and page[tags.DESCRIPTION].values.tobytes().rstrip(b"\0 \t\r\n").endswith(b"OME>")


def _keeps_ome_true(survey: TiffSurvey, entries: list[Entry]) -> bool:
    """OME-XML names directories by their numbers, and gives each one's sides, channels and type."""
    if sum(not entry.is_below for entry in entries) != len(survey.directories):
        return False
    return not any(
        _is_transposed(page) or number(page, tags.PHOTOMETRIC) == tags.PALETTED or number(page, tags.BITS, 1) == 1
        for page in survey.pages.values()
    )


def _is_transposed(page: Directory) -> bool:
    return 5 <= number(page, exif.ORIENTATION) <= 8


def _planes(directory: Directory) -> Directory:
    """The tag that says so, if each channel has strips or tiles of its own."""
    is_planar = number(directory, tags.PLANAR) == tags.IN_PLANES and number(directory, tags.CHANNELS, 1) > 1
    return {tags.PLANAR: Tag.of(ifd.SHORT, [tags.IN_PLANES])} if is_planar else {}


def _may_be_level(directory: Directory) -> bool:
    text = directory[tags.DESCRIPTION].values.tobytes().lower() if tags.DESCRIPTION in directory else b""
    is_named = any(name in b"\n" + text for name in _NAMES_OF_COPIES)
    return not is_named and not number(directory, tags.SUBFILE_TYPE) & _NO_LEVEL


def _fits(level: Directory, page: Directory) -> bool:
    """Whether it has the page's kind of samples, and its proportions but for rounding."""
    height, width = _size(level)
    full_height, full_width = _size(page)
    return (
        all(number(level, code, 1) == number(page, code, 1) for code in (tags.CHANNELS, tags.BITS))
        and 0 < height <= full_height
        and 0 < width <= full_width
        and abs(height * full_width - width * full_height) <= full_height + full_width
    )


def _size(directory: Directory) -> tuple[int, int]:
    return number(directory, tags.HEIGHT), number(directory, tags.WIDTH)


def _drawn_entry(survey: TiffSurvey, own: Directory, frame: int, page: Directory) -> Entry:
    storage = Storage.LOSSLESS
    if number(own, tags.COMPRESSION) in _LOSSY:
        is_subsampled = number(own, tags.PHOTOMETRIC) == tags.YCBCR and number(own, tags.SUBSAMPLING, 2) > 1
        storage = Storage.SUBSAMPLED_JPEG if is_subsampled else Storage.JPEG
    tile = (number(own, tags.TILE_HEIGHT), number(own, tags.TILE_WIDTH)) if tags.TILE_OFFSETS in own else (0, 0)
    entry = Entry(Role.PAGE, page=frame, storage=storage, tile=(max(tile[0], 0), max(tile[1], 0)))
    planes = _planes(own)
    if own is page:
        return replace(entry, tags=_structure(planes, survey.structure.order) if planes else b"")
    height, width = _size(own)
    size = (width, height) if _is_transposed(page) else (height, width)
    left_out = {exif.ORIENTATION, *(code for code, _ in tags.FIELDS.values())}
    kept = {code: tag for code, tag in tags.portable(carried(own), same_axes=False).items() if code not in left_out}
    return replace(entry, role=Role.LEVEL, size=size, tags=_structure(kept | planes, survey.structure.order))


def _copied_entry(survey: TiffSurvey, own: Directory) -> Entry:
    data = survey.structure.data
    kept = {code: tag for code, tag in carried(own).items() if code not in POINTERS}
    strips = tuple(bytes(data[start:end]) for start, end in strips_of(own, len(data)))
    return Entry(Role.COPY, tags=_structure(kept, survey.structure.order), strips=strips)


def _structure(directory: Directory, order: str) -> bytes:
    return ifd.header(order) + ifd.serialise(directory, order)
