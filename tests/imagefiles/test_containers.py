"""Ordinary pictures inside less usual TIFF and HEIF structures."""

import io
import struct
from itertools import pairwise

import numpy as np
import pillow_heif
import pytest
import tifffile
from image_files import by_vips, converted, pixels_of, saved, tiff_pages
from pictures import photograph, psnr
from PIL import Image, ImageOps

from blindpress import imagefiles
from blindpress.errors import ImageError

RGB, GREY = photograph(96, 128), photograph(96, 128, grey=True)


def with_sub_images(*sub_images, subfiletype=1):
    with tifffile.TiffWriter(out := io.BytesIO()) as writer:
        writer.write(RGB, subifds=len(sub_images), compression="lzw")
        for pixels in sub_images:
            writer.write(pixels, subfiletype=subfiletype)
    return out.getvalue()


def with_sub_images_chained(source):
    """The page lists only the first, and each points to the next."""
    tag = tifffile.TiffFile(io.BytesIO(source)).pages[0].tags[330]
    changed = bytearray(source)
    struct.pack_into("<II", changed, tag.offset + 4, 1, tag.value[0])
    for start, following in pairwise(tag.value):
        (tag_count,) = struct.unpack_from("<H", source, start)
        struct.pack_into("<I", changed, start + 2 + 12 * tag_count, following)
    return bytes(changed)


@pytest.mark.parametrize("chained", [False, True], ids=["listed", "chained"])
@pytest.mark.parametrize("levels", [[RGB[::8, ::8]], [RGB[::2, ::2], RGB[::4, ::4]]], ids=["thumbnail", "pyramid"])
def test_a_tiff_with_reduced_sub_images_is_its_page(levels, chained):
    source = with_sub_images(*levels)
    if chained:
        source = with_sub_images_chained(source)
    assert not imagefiles.read(source).rebuildable
    (page,) = tiff_pages(converted(source))
    assert np.array_equal(page, RGB)
    with tifffile.TiffFile(io.BytesIO(converted(source))) as shrunk:
        assert [level.shape for level in shrunk.pages[0].pages] == [level.shape for level in levels]


@pytest.mark.parametrize(
    "source",
    [with_sub_images(RGB[::2, ::2], subfiletype=0), with_sub_images(photograph(192, 256))],
    ids=["another picture", "a larger one"],
)
def test_any_other_sub_image_keeps_a_tiff_whole(source):
    with pytest.raises(ImageError, match="not one of its pages"):
        imagefiles.read(source)


def old_style_tiff(stream, pixels, orientation):
    """TIFF 6.0, section 22: a whole JPEG file, whose scan is also the one strip."""
    height, width, channels = np.atleast_3d(pixels).shape
    scan = stream.index(b"\xff\xda") + 8 + 2 * channels
    tags = {256: width, 257: height, 258: 8, 259: 6, 262: 6 if channels == 3 else 1, 273: 8 + scan, 274: orientation}
    tags |= {277: channels, 278: height, 279: len(stream) - scan, 512: 1, 513: 8, 514: len(stream)}
    entries = b"".join(struct.pack("<HHII", code, 4, 1, value) for code, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(stream)) + stream + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("pixels", [RGB, GREY], ids=["colour", "grey"])
def test_old_style_jpeg_in_a_tiff_is_read_and_turned_once(pixels, orientation):
    source = old_style_tiff(saved(pixels, "JPEG", quality=95), pixels, orientation)
    (stored := Image.fromarray(pixels)).getexif()[274] = orientation
    assert psnr(ImageOps.exif_transpose(stored), by_vips(converted(source))) > 32


def box(name, *parts):
    return struct.pack(">I4s", 8 + sum(map(len, parts)), name) + b"".join(parts)


def content(data, name):
    at = data.index(name)
    return data[at + 4 : at - 4 + int.from_bytes(data[at - 4 : at])]


def avif_grid(top, bottom):
    """Two tiles that are not flagged as hidden, as early versions of libavif wrote them."""
    files, (height, width, _) = [saved(tile, "AVIF", quality=90, speed=10) for tile in (top, bottom)], top.shape
    items = [struct.pack(">4B2H", 0, 0, 1, 0, width, 2 * height), *(content(file, b"mdat") for file in files)]
    places = [struct.pack(">4H2I", n + 1, 1, 0, 1, len(b"".join(items[:n])), len(items[n])) for n in range(3)]
    kinds = [box(b"infe", struct.pack(">B3xH2x4sx", 2, n + 1, b"av01" if n else b"grid")) for n in range(3)]
    sizes = [box(b"ispe", struct.pack(">4x2I", width, rows)) for rows in (2 * height, height)]
    shared = [box(name, content(files[0], name)) for name in (b"pixi", b"colr", b"av1C")]
    uses = bytes([0, 0, 0, 0, 0, 0, 0, 3, 0, 1, 3, 1, 3, 4, 0, 2, 4, 2, 3, 4, 0x85, 0, 3, 4, 2, 3, 4, 0x85])
    return box(b"ftyp", content(files[0], b"ftyp")) + box(
        b"meta",
        bytes(4),
        box(b"hdlr", content(files[0], b"hdlr")),
        box(b"pitm", struct.pack(">4xH", 1)),
        box(b"iloc", struct.pack(">B3xBxH", 1, 0x44, 3), *places),
        box(b"iinf", struct.pack(">4xH", 3), *kinds),
        box(b"iref", bytes(4), box(b"dimg", struct.pack(">4H", 1, 2, 2, 3))),
        box(b"iprp", box(b"ipco", *sizes, *shared), box(b"ipma", uses)),
        box(b"idat", *items),
    )


def heic(pixels, **options):
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(out := io.BytesIO(), quality=80, **options)
    return out.getvalue()


def test_an_avif_grid_is_one_picture():
    whole = photograph(128, 96)
    assert psnr(whole, pixels_of(avif_grid(whole[:64], whole[64:]))) > 35


def test_a_heic_grid_is_one_picture_even_if_its_tiles_are_not_hidden():
    hidden = heic(photograph(128, 128), tile_size=64)
    shown = hidden.replace(b"infe\2\0\0\1", b"infe\2\0\0\0")
    assert len(pillow_heif.open_heif(shown)) == 5
    assert np.array_equal(pixels_of(shown), pixels_of(hidden))
