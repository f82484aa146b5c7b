"""The location in HEIC, AVIF, JPEG 2000 and JPEG XL files, which are made of boxes. Unknown boxes are emptied."""

from collections.abc import Collection

from blindpress.errors import ImageError
from blindpress.format.wire import Buffer
from blindpress.imagefiles import heif
from blindpress.imagefiles.formats import jpeg2000, jpegxl
from blindpress.imagefiles.location import jpeg, tags
from blindpress.imagefiles.metadata import boxes

_HEIF = (b"ftyp", b"meta", b"mdat")
_HEIF_META = (b"hdlr", b"dinf", b"pitm", b"iloc", b"iinf", b"iref", b"iprp", b"idat", b"grpl", b"ipro")
_PICTURES = (b"hvc1", b"av01", b"grid", b"iovl", b"iden", b"tmap")  # and any item that has a size
_JPEG_2000 = (b"jP  ", b"ftyp", b"rreq", b"jp2h", b"jpch", b"jplh", b"jp2c", b"uuid")
# A packed JPEG's "jbrd" is not among these: it holds the JPEG's other segments. The picture decodes without it.
_JPEG_XL = (b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"jhgm", b"Exif", b"xml ", b"brob")


def clean_heif(file: bytearray) -> list[Buffer]:
    del file[heif.own_length(file) :]
    if any(name in (b"moov", b"mini") for name, _ in boxes.walk(file)):
        raise ImageError("it holds a video or an animation")
    view = _with_only(memoryview(file), _HEIF)
    _with_only(boxes.inside(view, b"meta")[4:], _HEIF_META)
    used = [(start, end if name != b"mdat" else content) for name, start, content, end in boxes.spans(view)]
    for item in heif.parse(view).items.values():
        if item.spans is None:
            raise ImageError("it is a kind of HEIF whose parts can't be found")
        if item.type in _ITEMS or not (item.type in _PICTURES or item.property(b"ispe")):
            pieces = [view[span.start : span.stop] for span in item.spans]
            tags.in_pieces(_ITEMS.get(item.type, tags.wipe), pieces)
        used += [(span.start, span.stop) for span in item.spans]
    tags.wipe_outside(view, used)
    return [view]


def clean_jpeg2000(file: bytearray) -> list[Buffer]:
    if file.startswith(jpeg2000.CODESTREAM):
        return [file]
    view = _with_only(memoryview(file), _JPEG_2000)
    for name, content in boxes.walk(view):
        if name == b"uuid" and content[:16] == jpeg2000.EXIF:
            tags.clean_exif(content[16:])
        elif name == b"uuid" and content[:16] == jpeg2000.XMP:
            tags.clean_xmp(content[16:])
        elif name == b"uuid":  # GeoJP2's, for one
            tags.wipe(content)
    return [view]


def clean_jpegxl(file: bytearray) -> list[Buffer]:
    if file.startswith(jpegxl.CODESTREAM):
        return [file]
    view, kept = _with_only(memoryview(file), _JPEG_XL), list[Buffer]()
    for name, start, inner, end in boxes.spans(view):
        if name not in (b"Exif", b"xml ", b"brob"):
            kept.append(view[start:end])
            continue
        name, content = jpegxl.unpacked(name, view[inner:end])
        if content:
            (_clean_boxed_exif if name == b"Exif" else tags.clean_xmp)(cleaned := memoryview(bytearray(content)))
            kept += [(8 + len(cleaned)).to_bytes(4), name, cleaned]
    return kept


def _with_only(data: memoryview, names: Collection[bytes]) -> memoryview:
    """Other boxes become free space. The result ends with the last box."""
    last = 0
    for name, start, content, last in boxes.spans(data):
        if name not in names:
            data[start + 4 : start + 8] = b"free"
            tags.wipe(data[content:last])
    tags.wipe(data[last:])
    return data[:last]


def _clean_boxed_exif(data: memoryview) -> None:
    """It starts with the number of bytes that come before its TIFF header."""
    start = 4 + int.from_bytes(data[:4])
    tags.clean_exif(data[start:] if start < len(data) else data)


# What cleans each type of item. One of any other type is wiped, unless it is a picture.
_ITEMS = {b"Exif": _clean_boxed_exif, b"mime": tags.clean_xmp, b"iptc": tags.clean_iptc, b"jpeg": jpeg.clean_stream}
