"""The TIFF tags that we act on."""

from dataclasses import replace

from blindpress.imagefiles.metadata import exif, ifd
from blindpress.imagefiles.metadata.pages import Colour, Page

SUBFILE_TYPE, WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC, FILL_ORDER = 254, 256, 257, 258, 259, 262, 266
DESCRIPTION, STRIP_OFFSETS, CHANNELS, ROWS_PER_STRIP, STRIP_LENGTHS = 270, 273, 277, 278, 279
RESOLUTION_ACROSS, RESOLUTION_DOWN, PLANAR, PREDICTOR, PALETTE = 282, 283, 284, 317, 320
TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_LENGTHS, SUB_IFDS = 322, 323, 324, 325, 330
INK_SET, EXTRA_SAMPLES, SAMPLE_FORMAT, DEPTH, DNG_VERSION = 332, 338, 339, 32997, 50706
JPEG_OFFSET, JPEG_LENGTH = 513, 514
SUBSAMPLING, BLACK_AND_WHITE = 530, 532
PALETTED, YCBCR = 3, 6  # values of PHOTOMETRIC
IN_PLANES = 2  # a value of PLANAR
OF_JPEG = {347, 512, 529, SUBSAMPLING, 531, BLACK_AND_WHITE}  # its tables, and YCbCr

COLOURS = {0: Colour.INVERTED_GREY, 1: Colour.GREY, 2: Colour.RGB, 5: Colour.CMYK, 8: Colour.LAB}  # by PHOTOMETRIC
FIELDS = {"icc": (34675, ifd.UNDEFINED), "xmp": (700, ifd.BYTE), "iptc": (33723, ifd.UNDEFINED)}
OF_ANY_SIZE = {DESCRIPTION, STRIP_OFFSETS, STRIP_LENGTHS, *(code for code, _ in FIELDS.values())}
SINGLE = {WIDTH, HEIGHT, COMPRESSION, PHOTOMETRIC, FILL_ORDER, CHANNELS, ROWS_PER_STRIP, PLANAR, PREDICTOR}
WITH_OFFSETS = {288, 289, 400, *range(513, 522), 37500, 50740}  # free space, old JPEG, makers' notes
OF_THE_ENCODING = {
    *(WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC, FILL_ORDER, STRIP_OFFSETS, CHANNELS, ROWS_PER_STRIP),
    *(STRIP_LENGTHS, PLANAR, PREDICTOR, PALETTE, TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_LENGTHS, SUB_IFDS),
    *(INK_SET, EXTRA_SAMPLES, SAMPLE_FORMAT, DEPTH),
    *(280, 281, 292, 293, 340, 341),  # sample limits, fax options
    *OF_JPEG,
}


def portable(directory: ifd.Directory, *, same_axes: bool) -> ifd.Directory:
    """The tags that stay true when the pixels are stored in another way."""
    kept = {code: tag for code, tag in directory.items() if code not in OF_THE_ENCODING}
    if not same_axes and DESCRIPTION in kept and kept[DESCRIPTION].values.tobytes().startswith(b'{"shape": ['):
        del kept[DESCRIPTION]  # tifffile would force the pixels into the old shape
    return kept


def lifted(page: Page) -> Page:
    """A TIFF's `page`, with tags that suit any format: none about how its pixels were stored."""
    directory, order = exif.parsed(page.exif)
    fields = {name: directory.pop(code).values.tobytes() for name, (code, _) in FIELDS.items() if code in directory}
    kept = portable(directory, same_axes=page.orientation <= 4)
    return replace(page, exif=ifd.header(order) + ifd.serialise(kept, order) if kept else b"", **fields)  # type: ignore[arg-type]
