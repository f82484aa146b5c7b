"""Photographs as phones write them, with gain maps and videos, built from the formats' own descriptions."""

import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image

from tests.pictures import photograph

XMP = b"http://ns.adobe.com/xap/1.0/\0"
NAMESPACES = {
    "GCamera": "http://ns.google.com/photos/1.0/camera/",
    "GDepth": "http://ns.google.com/photos/1.0/depthmap/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
    "HDRGainMap": "http://ns.apple.com/HDRGainMap/1.0/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}
APPLES_MAP = b"urn:com:apple:photo:2020:aux:hdrgainmap"
SAMSUNGS_MAP = b"urn:com:samsung:photo:2024:aux:hdrgainmap"
DEPTH_MAP = b"urn:mpeg:hevc:2015:auxid:2"


def packet(attributes="", elements=""):
    spaces = "".join(f' xmlns:{k}="{v}"' for k, v in NAMESPACES.items() if f"{k}:" in attributes + elements)
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about=""{spaces} {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)


def video(size=20_000):
    frames = np.random.default_rng(5).bytes(size)
    return box(b"ftyp", b"mp42\0\0\0\0mp42") + box(b"mdat", frames) + box(b"moov", box(b"udta", b"Timbuktu"))


def gains(height=48, width=64):
    """A map that each turn and mirroring changes."""
    rows, columns = np.indices((height, width))
    return (20 + 150 * rows / height + 80 * columns / width).astype(np.uint8)


def jpeg(pixels, **options):
    Image.fromarray(pixels).save(out := io.BytesIO(), "JPEG", quality=92, **options)
    return out.getvalue()


def tags(orientation=1, apple=None, subject=None):
    """`apple` is the two numbers of the maker's note that give the headroom."""
    exif = Image.Exif()
    exif[274] = orientation
    if subject:
        exif.get_ifd(34665)[37396] = subject
    if apple:
        entries = b"".join(struct.pack(">HHII", code, 10, 1, 44 + 8 * n) for n, code in enumerate((33, 48)))
        numbers = b"".join(struct.pack(">ii", round(1000 * number), 1000) for number in apple)
        exif.get_ifd(34665)[37500] = b"Apple iOS\0\0\1MM\0\2" + entries + bytes(4) + numbers
    return exif.tobytes()


def ultra_hdr(orientation=1, attributes="", height=192, width=256):
    """Its map goes up to two stops."""
    first = photograph(height, width)
    parameters = 'hdrgm:Version="1.0" hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2" hdrgm:Gamma="1.5"'
    second = jpeg(gains(height // 4, width // 4), xmp=packet(parameters))
    return with_image(jpeg(first, exif=tags(orientation), xmp=packet(f'hdrgm:Version="1.0" {attributes}')), second)


def with_image(first, second):
    """Listed in a multi-picture index."""
    at = first.index(b"\xff\xdb\0C")
    size = len(first) + 74
    index = b"MPF\0MM\0*" + struct.pack(">IHHHII4x", 8, 1, 0xB002, 7, 32, 26)
    index += struct.pack(">3I4x3I4x", 0x30000, size, 0, 0, len(second), size - at - 8) + bytes(8)
    return first[:at] + b"\xff\xe2" + (2 + len(index)).to_bytes(2) + index + first[at:] + second


def motion_photo(with_map=False):
    attributes = 'GCamera:MotionPhoto="1" GCamera:MotionPhotoPresentationTimestampUs="750000" dc:format="kept"'
    return (ultra_hdr(1, attributes) if with_map else jpeg(photograph(192, 256), xmp=packet(attributes))) + video()


def samsungs_motion_photo():
    """With no XMP: a trailer names its blocks, and ends with their directory."""
    block = b"\0\0\x30\x0a" + struct.pack("<I", 16) + b"MotionPhoto_Data" + video()
    directory = b"SEFH" + struct.pack("<II4sII", 106, 1, b"\0\0\x30\x0a", len(block), len(block))
    return jpeg(photograph(192, 256)) + block + directory + struct.pack("<I", len(directory)) + b"SEFT"


def iso_parameters(stops):
    fractions = [(0, 1), (round(100 * stops), 100), (0, 1), (round(100 * stops), 100), (1, 1), (0, 1), (0, 1)]
    return b"\0\0\0\0\x40" + b"".join(struct.pack(">II", *each) for each in fractions)


def plain_heic(*pictures, **options):
    file = pillow_heif.HeifFile()
    for pixels in pictures:
        file.add_from_pillow(Image.fromarray(pixels))
    file.save(out := io.BytesIO(), quality=80, enc_params={"preset": "ultrafast"}, **options)
    return out.getvalue()


def _content(data, name):
    at = data.index(name)
    return data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at])]


def heic(*, auxiliary=(), about_map=None, iso=None, turns=0, exif=None, iptc=None, trailer=b"", height=192, width=256):
    """`auxiliary` names its further pictures, of which the first has the XMP `about_map`, or the parameters `iso`."""
    items, links = [], []  # each item's type, content and properties

    def add(type, content, properties=(), link=None, targets=(1,)):
        items.append((type, content, properties))
        if link:
            links.append(box(link, struct.pack(f">{2 + len(targets)}H", len(items), len(targets), *targets)))

    def coded(pixels):
        file = plain_heic(pixels)
        return _content(file, b"mdat"), [box(name, _content(file, name)) for name in (b"hvcC", b"ispe")]

    content, properties = coded(photograph(height, width))
    add(b"hvc1", content, [*properties, box(b"irot", bytes([turns]))])
    for name in auxiliary:
        content, properties = coded(gains(height // 2, width // 2))
        add(b"hvc1", content, [*properties, box(b"auxC", bytes(4), name, b"\0")], b"auxl")
    if about_map:
        add(b"mime", about_map, link=b"cdsc", targets=[2])
    if iso:
        add(b"tmap", b"\0" + iso, items[0][2][1:], b"dimg", [1, 2])
    if exif:
        add(b"Exif", struct.pack(">I", 6) + exif, link=b"cdsc")
    if iptc:
        add(b"iptc", iptc, link=b"cdsc")

    start = box(b"ftyp", b"heic\0\0\0\0mif1heic")
    entries, places, uses, listed = [], [], [], []
    offset = len(start) + 8
    for number, (type, content, properties) in enumerate(items, 1):
        ending = b"application/rdf+xml\0" if type == b"mime" else b""
        entries.append(box(b"infe", struct.pack(">B2xBH2x4sx", 2, number > 1, number, type), ending))
        places.append(struct.pack(">H2xHII", number, 1, offset, len(content)))
        uses.append(
            struct.pack(">HB", number, len(properties)) + bytes(len(listed) + n + 1 for n in range(len(properties)))
        )
        listed += properties
        offset += len(content)
    count = struct.pack(">4xH", len(items))
    meta = box(
        b"meta",
        bytes(4),
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", struct.pack(">4xH", 1)),
        box(b"iinf", count, *entries),
        box(b"iloc", struct.pack(">4xBxH", 0x44, len(items)), *places),
        box(b"iref", bytes(4), *links),
        box(b"iprp", box(b"ipco", *listed), box(b"ipma", struct.pack(">4xI", len(items)), *uses)),
    )
    return start + box(b"mdat", *(content for _, content, _ in items)) + meta + trailer


def hdr_of(data):
    """In linear light, by libultrahdr."""
    return imagecodecs.ultrahdr_decode(data)[..., :3].astype(np.float32)


def stops_of(data):
    """By how much libultrahdr brightens each pixel's green, and where that is bright enough to tell."""
    green = np.asarray(Image.open(io.BytesIO(data)))[..., 1] / 255
    linear = ((green + 0.055) / 1.055) ** 2.4
    return np.log2(np.maximum(hdr_of(data)[..., 1], 1e-4) / linear), green > 0.3
