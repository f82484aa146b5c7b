"""Each file hides the place "Timbuktu" and one latitude, in every way that its format allows."""

import io
import json
import shutil
import struct
import subprocess
import zlib
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from image_files import HEIC, SRGB, chunk, dicom, opened, pixels_of, png, saved, tiff
from pictures import photograph
from PIL import Image, ImageSequence
from PIL.TiffImagePlugin import IFDRational

from blindpress import imagefiles
from blindpress.errors import Error

RGB, PLACE, DATE = photograph(32, 48), b"Timbuktu", b"2019:06:01 12:00:00"
LATITUDE = 0x1A2B3C4D  # the numerator of its seconds
XMP = b"""<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:e="http://ns.adobe.com/exif/1.0/"
 xmlns:p="http://ns.adobe.com/photoshop/1.0/" xmlns:i="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"
 xmlns:d="http://www.dji.com/drone-dji/1.0/" e:GPSAreaInformation="Timbuktu" d:GpsLongtitude='Timbuktu'
 p:Opacity="Harbour">
<c:cellid xmlns:c="http://developer.sonyericsson.com/cell/1.0/">Timbuktu</c:cellid>
<p:City>Timbuktu</p:City><i:LocationShown><rdf:Bag><rdf:li i:Sublocation="Timbuktu"/></rdf:Bag></i:LocationShown>
</rdf:Description></rdf:RDF></x:xmpmeta>  <?xpacket end="w"?>"""
IPTC = b"\x1c\2\x5a\0\x08Timbuktu\x1c\2\x78\0\7Caption\x1c\2\x65\0\x08Timbuktu"
RESOURCES = b"8BIM\4\4\0\0" + len(IPTC).to_bytes(4) + IPTC + b"8BIM\4\x24\3abc\0\0\0\x08Timbuktu"
EXTENSION = b"0" * 32 + struct.pack(">II", len(PLACE), 0) + PLACE
VIDEO = b"\0\0\0\x10ftypmp42\0\0\0\0\0\0\0\x10\xa9xyzTimbuktu"


def tags(note=b"Nikon\0Timbuktu", endian="<"):
    exif = Image.Exif()
    exif.endian, exif[271], exif[274] = endian, "Maker", 6
    exif.get_ifd(0x8769).update({36867: DATE.decode(), 37500: note})
    exif.get_ifd(0x8825).update({1: "N", 2: (16, 46, IFDRational(LATITUDE, 10**7 + 1)), 28: PLACE})
    return exif.tobytes()


def segment(marker, content):
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


def box(name, content):
    return (8 + len(content)).to_bytes(4) + name + content


def with_thumbnail(exif):
    """The second directory's JPEG has tags of its own."""
    body, thumbnail = bytearray(exif[6:]), saved(RGB[:8, :8], "JPEG", exif=tags())
    struct.pack_into("<I", body, 10 + 12 * body[8], len(body))
    entries = struct.pack("<HHHIIHHIII", 2, 513, 4, 1, len(body) + 30, 514, 4, 1, len(thumbnail), 0)
    return exif[:6] + body + entries + thumbnail


def jpeg(pixels=RGB, **options):
    extra = segment(0xED, b"Photoshop 3.0\0" + RESOURCES[:45]) + segment(0xED, b"Photoshop 3.0\0" + RESOURCES[45:])
    extra += segment(0xEB, b"JP\0\1\0\0\0\1" + box(b"jumb", box(b"free", PLACE))) + segment(
        0xE1, b"http://ns.adobe.com/xmp/extension/\0" + EXTENSION
    )
    return saved(pixels, "JPEG", **{"exif": with_thumbnail(tags()), "xmp": XMP, "extra": extra} | options)


def stereo():
    other = Image.fromarray(~RGB)
    other.encoderinfo = {"exif": tags(endian=">"), "xmp": XMP}
    return saved(RGB, "MPO", save_all=True, append_images=[other], exif=tags(), xmp=XMP)


def heic():
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(out := io.BytesIO(), exif=tags(), xmp=XMP, quality=30)
    return out.getvalue() + box(b"mpvd", VIDEO)


def big_tiff():
    extra = [(700, "B", len(XMP), XMP), (33723, "B", len(IPTC), IPTC), (34377, "B", len(RESOURCES), RESOURCES)]
    extra += [(34737, "s", 0, "Timbuktu|"), (306, "s", 0, DATE.decode())]
    return tiff(RGB, ~RGB, bigtiff=True, byteorder=">", tile=(16, 16), extratags=extra) + PLACE


def tiff_with_a_jpeg():
    with tifffile.TiffWriter(out := io.BytesIO()) as writer:
        writer.write(RGB, datetime=DATE.decode(), extratags=[(700, "B", len(XMP), XMP)])
        writer.write(
            iter([jpeg()]), shape=RGB.shape, dtype="u1", compression="jpeg", subfiletype=1, photometric="ycbcr"
        )
    return out.getvalue()


def jpegxl():
    packed = box(b"brob", b"xml " + bytes(imagecodecs.brotli_encode(XMP)))
    bare = bytes(imagecodecs.jpegxl_encode(RGB, effort=1, usecontainer=True))
    return bare + box(b"Exif", bytes(4) + tags()[6:]) + packed + box(b"jumb", PLACE)


def jpeg2000():
    extras = [
        b"JpgTiffExif->JP2" + tags()[6:],
        bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + XMP,
        bytes(16) + PLACE,
    ]
    return bytes(imagecodecs.jpeg2k_encode(RGB)) + b"".join(box(b"uuid", each) for each in extras) + box(b"xml ", PLACE)


TEXTS = chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP)) + chunk(
    b"tEXt", b"exif:GPSLatitude\0" + PLACE
)
TEXTS += chunk(b"tEXt", b"Raw profile type iptc\0\niptc\n1\n" + PLACE) + chunk(b"caBX", PLACE)
FILES = {
    "JPEG": jpeg,
    "progressive JPEG with a gain map and a video": lambda: jpeg(progressive=True) + bytes(3) + jpeg(RGB[::2]) + VIDEO,
    "JPEG with no end marker": lambda: jpeg()[:-2],
    "MPO": stereo,
    "PNG": lambda: png(RGB, chunk(b"eXIf", tags()[6:]), TEXTS) + PLACE,
    "TIFF": lambda: saved(RGB, "TIFF", exif=tags()),
    "BigTIFF": big_tiff,
    "TIFF with a JPEG thumbnail": tiff_with_a_jpeg,
    "WebP": lambda: saved(RGB, "WEBP", exif=tags(), xmp=XMP) + PLACE,
    "AVIF": lambda: saved(RGB, "AVIF", exif=tags(endian=">"), xmp=XMP),
    "HEIC": heic,
    "JPEG XL": jpegxl,
    "JPEG 2000": jpeg2000,
}


def says_where(data):
    return PLACE in data or any(LATITUDE.to_bytes(4, order) in data for order in ("big", "little"))


@pytest.mark.parametrize("name", FILES)
def test_the_place_goes_and_the_picture_and_its_date_stay(name):
    cleaned = imagefiles.without_location(source := FILES[name]())
    assert says_where(source) and not says_where(cleaned)
    assert np.array_equal(pixels_of(cleaned), pixels_of(source))
    assert DATE in cleaned and (b"Harbour" in cleaned or name == "TIFF")
    assert (b"Caption" in cleaned) == (b"Caption" in source)
    assert imagefiles.without_location(cleaned) == cleaned


def test_exiftool_finds_no_place_in_built_or_real_files(tmp_path, data):
    if not shutil.which("exiftool"):
        pytest.skip("needs exiftool")
    real = [*data.glob("formats/jpeg/[cdg]*"), *data.glob("formats/[ah]*/i*"), data / "failing/old_style_jpeg.tif"]
    sources = [build() for build in FILES.values()] + [path.read_bytes() for path in real]
    for number, source in enumerate(sources):
        (tmp_path / f"{number}-before").write_bytes(source)
        (tmp_path / f"{number}-after").write_bytes(imagefiles.without_location(source))
    asked = ["exiftool", "-j", "-ee", "-a", "-G4", "-location:all", "-gps:all", "-DateTimeOriginal", "-Warning"]
    found = json.loads(subprocess.run([*asked, *sorted(tmp_path.iterdir())], capture_output=True).stdout)
    places = 0
    for after, before in zip(found[::2], found[1::2], strict=True):
        kept = {"SourceFile", "DateTimeOriginal"} | {key.split(":")[-1] for key in before if "Warning" in key}
        assert {key.split(":")[-1] for key in after} <= kept, after
        assert any("Date" in key for key in after) == any("Date" in key for key in before), after
        places += any("GPS" in key for key in before)
    assert places > len(FILES)
    assert np.array_equal(pixels_of(imagefiles.without_location(sources[-1])), pixels_of(sources[-1]))


def test_a_gain_map_stays_where_its_index_says_and_a_video_is_no_longer_listed():
    listing = b"""<x xmlns:rdf="r" xmlns:Item="i" xmlns:C="http://ns.google.com/photos/1.0/camera/" C:MotionPhoto="1">
    <rdf:li><Item Item:Mime="image/jpeg"/></rdf:li><rdf:li><Item Item:Mime="video/mp4"/></rdf:li></x>"""
    cleaned = imagefiles.without_location(jpeg(xmp=listing) + VIDEO)
    assert b"image/jpeg" in cleaned and b"video/mp4" not in cleaned and b"MotionPhoto" not in cleaned
    frames = [np.array(frame) for frame in ImageSequence.Iterator(opened(imagefiles.without_location(stereo())))]
    assert np.array_equal(frames, [np.array(frame) for frame in ImageSequence.Iterator(opened(stereo()))])


def test_a_png_s_raw_profiles_lose_the_place_and_keep_the_date_and_the_orientation():
    profiles = {b"exif": tags(), b"xmp": XMP, b"iptc": RESOURCES}
    texts = (b"Raw profile type %b\0\n%b\n%8d\n%b\n" % (n, n, len(v), v.hex().encode()) for n, v in profiles.items())
    image = opened(imagefiles.without_location(png(RGB, b"".join(chunk(b"tEXt", text) for text in texts))))
    exif, xmp, iptc = (bytes.fromhex(text.split(None, 2)[2]) for text in image.text.values())
    assert not says_where(exif + xmp + iptc) and b"Harbour" in xmp and b"Caption" in iptc
    assert image.getexif()[274] == 6 and image.getexif().get_ifd(0x8769)[36867] == DATE.decode()


def test_sidecars_lose_the_place_and_keep_the_rest():
    cleaned = imagefiles.without_location(b'<?xml version="1.0"?>\n' + XMP)
    assert not says_where(cleaned) and b"Harbour" in cleaned and ElementTree.fromstring(cleaned).tag.endswith("xmpmeta")
    kept = {"title": "a.jpg", "photoTakenTime": {"timestamp": "1436000000"}}
    takeout = json.dumps(kept | {"geoData": {"latitude": 16.7}, "geoDataExif": {"latitude": 16.7}}).encode()
    assert json.loads(imagefiles.without_location(takeout)) == kept
    with pytest.raises(Error, match="sidecar that can't be parsed"):
        imagefiles.without_location(XMP[:-60])


def test_colours_and_apples_note_on_brightness_stay():
    image = opened(imagefiles.without_location(jpeg(exif=tags(b"Apple iOS\0headroom"), icc_profile=SRGB)))
    assert image.info["icc_profile"] == SRGB and image.getexif().get_ifd(0x8769)[37500] == b"Apple iOS\0headroom"


@pytest.mark.parametrize(
    "broken", [{"exif": b"Exif\0\0XX" + PLACE * 3}, {"xmp": XMP.replace(b"<p:City>", b"&<p:City>")}]
)
def test_tags_that_cannot_be_parsed_go_as_a_whole(broken):
    cleaned = imagefiles.without_location(jpeg(**broken))
    assert not says_where(cleaned) and np.array_equal(opened(cleaned), opened(jpeg()))


def test_animations_are_cleaned_and_keep_their_frames():
    more = {"save_all": True, "append_images": [Image.fromarray(~RGB)], "loop": 0}
    gif = saved(RGB, "GIF", **more)[:-1] + b"\x21\xff\x0bMGKIPTC0000\x08Timbuktu\0;"
    for source in (gif, saved(RGB, "PNG", exif=tags(), **more), saved(RGB, "WEBP", exif=tags(), **more)):
        cleaned = imagefiles.without_location(source)
        assert says_where(source) and not says_where(cleaned) and opened(cleaned).n_frames == 2


@pytest.mark.parametrize(
    "source", [png(RGB, chunk(b"tEXt", b"Title\0Harbour")), HEIC, saved(RGB, "BMP"), tiff(RGB)], ids=range(4)
)
def test_a_file_with_no_place_is_unchanged(source):
    assert imagefiles.without_location(source) == source


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (b"RIFF\0\0\0\0AVI " + PLACE, "not an image"),
        (dicom(RGB, "RGB"), "DICOM"),
        (tiff(RGB, extratags=[(50706, "B", 4, b"\1\4\0\0")]), "camera RAW"),
        (HEIC + box(b"moov", PLACE), "video"),
        (jpeg()[:300], "cut off"),
        (png(RGB)[:-20], "cut off"),
    ],
    ids=range(6),
)
def test_what_cannot_be_cleaned_is_refused_with_the_reason(source, reason):
    with pytest.raises(Error, match=f"location can't be removed: .*{reason}"):
        imagefiles.without_location(source)
