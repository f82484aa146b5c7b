"""The location in HEIC, AVIF, JPEG 2000 and JPEG XL files, which are made of boxes. Unknown boxes are emptied."""

from collections.abc import Collection, Iterator

from blindpress.errors import ImageError
from blindpress.format.wire import Buffer, Reader
from blindpress.imagefiles.formats import jpeg2000, jpegxl
from blindpress.imagefiles.frame import cut_off
from blindpress.imagefiles.location import jpeg, tags
from blindpress.imagefiles.metadata import boxes

_HEIF = (b"ftyp", b"meta", b"mdat")
_HEIF_META = (b"hdlr", b"dinf", b"pitm", b"iloc", b"iinf", b"iref", b"iprp", b"idat", b"grpl", b"ipro")
_JPEG_2000 = (b"jP  ", b"ftyp", b"rreq", b"jp2h", b"jpch", b"jplh", b"jp2c", b"uuid")
# A packed JPEG's "jbrd" is not among these: it holds the JPEG's other segments. The picture decodes without it.
_JPEG_XL = (b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"jhgm", b"Exif", b"xml ", b"brob")


def clean_heif(file: bytearray) -> list[Buffer]:
    if any(name in (b"moov", b"mini") for name, _ in boxes.walk(file)):
        raise ImageError("it holds a video or an animation")
    view = _with_only(memoryview(file), _HEIF)
    meta = dict(boxes.walk(_with_only(boxes.inside(view, b"meta")[4:], _HEIF_META)))
    types = {number: kind for number, _, kind in boxes.items(meta[b"iinf"])}
    used = [(start, end if name != b"mdat" else content) for name, start, content, end in boxes.spans(view)]
    for number, in_file, spans in _extents(meta[b"iloc"]):
        pieces = [(view if in_file else meta[b"idat"])[start:end] for start, end in spans]
        if sum(map(len, pieces)) > len(view):
            raise cut_off()
        if clean := _ITEMS.get(types.get(number, b"uri ")):
            tags.in_pieces(clean, pieces)
        used += spans if in_file else []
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


def _extents(locations: memoryview) -> Iterator[tuple[int, bool, list[tags.Span]]]:
    """Each item's number, whether it lies in the file or in "idat", and where (ISO/IEC 14496-12, 8.11.3)."""
    reader = Reader(locations)

    def number(size: int) -> int:
        return int.from_bytes(reader.take(size))

    version = reader.take(4)[0]
    (offset_size, length_size), (base_size, index_size) = divmod(reader.byte(), 16), divmod(reader.byte(), 16)
    for _ in range(number(4 if version == 2 else 2)):
        item, method = number(4 if version == 2 else 2), number(2 if version else 0) & 15
        elsewhere, base, spans = number(2), number(base_size), []
        if method > 1 or elsewhere or not length_size:
            raise ImageError("it is a kind of HEIF whose parts can't be found")
        for _ in range(number(2)):
            number(index_size if version else 0)
            start = base + number(offset_size)
            spans.append((start, start + (number(length_size) or 1 << 62)))
        yield item, method == 0, spans


def _clean_boxed_exif(data: memoryview) -> None:
    """It starts with the number of bytes that come before its TIFF header."""
    start = 4 + int.from_bytes(data[:4])
    tags.clean_exif(data[start:] if start < len(data) else data)


_ITEMS = {b"Exif": _clean_boxed_exif, b"mime": tags.clean_xmp, b"jpeg": jpeg.clean_stream, b"uri ": tags.wipe}
