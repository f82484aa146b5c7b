"""Tiled and pyramid TIFFs keep their structure when they are shrunk, and `keep_pixels` codes them as samples."""

import io
import random
from dataclasses import replace

import imagecodecs
import numpy as np
import openslide
import pydicom
import pytest
import pyvips
import tifffile
from image_files import by_vips, dataset_of, dicom, noise, tiff, tiff_tags
from pictures import photograph
from PIL import Image

import blindpress
from blindpress import imagefiles
from blindpress.errors import Error, UsageError
from blindpress.imagefiles.formats.tiff.layout import Role, entries_in
from blindpress.imagefiles.metadata import pages

RGB = photograph(200, 264)
DEEP = (np.moveaxis(RGB[:72, :88], 2, 0).astype(np.uint16) * 9) + (noise(3, 72, 88) & 7)
APERIO = "Aperio Image Library v12.0.0\r\n"
LABEL = np.kron(noise(4, 4, 3), np.ones((8, 8, 1), np.uint8))


def reduced(pixels, factor):
    return np.asarray(Image.fromarray(pixels).convert("I" if pixels.ndim == 2 else "RGB").reduce(factor), pixels.dtype)


def written(*subfiles, **options):
    with tifffile.TiffWriter(out := io.BytesIO(), **options) as writer:
        for pixels, own in subfiles:
            writer.write(pixels, **own)
    return out.getvalue()


def slide():
    """As Aperio's scanners write it: only the label is marked as reduced."""
    jpeg = {"compression": "jpeg", "compressionargs": {"level": 95}, "metadata": None}
    summary = APERIO + "264x200 [0,0 264x200] (64x64) JPEG/RGB Q=95|AppMag = 20|MPP = 0.5"
    return written(
        (RGB, jpeg | {"tile": (64, 64), "description": summary}),
        (reduced(RGB, 8), jpeg | {"description": APERIO + "264x200 -> 33x25"}),
        (reduced(RGB, 4), jpeg | {"tile": (64, 64), "description": APERIO + "264x200 -> 66x50"}),
        (LABEL, {"compression": "zlib", "subfiletype": 1, "description": APERIO + "label 32x32", "metadata": None}),
    )


def ome(**options):
    """Three channels, each with a level below it."""
    own = {"photometric": "minisblack", "compression": "zlib", "tile": (32, 48)} | options
    level = np.stack([reduced(channel, 2) for channel in DEEP])
    return written((DEEP, own | {"subifds": 1}), (level, own | {"subfiletype": 1}), ome=True, bigtiff=True)


def levels_last():
    own = {"photometric": "minisblack", "compression": "lzw", "tile": (32, 32), "metadata": None}
    levels = ((reduced(channel, 2), own | {"subfiletype": 1}) for channel in DEEP)
    return written(*((channel, own) for channel in DEEP), *levels)


def libvips_pyramid(**options):
    image = pyvips.Image.new_from_array(RGB, interpretation="srgb")
    return image.tiffsave_buffer(tile=True, tile_width=64, tile_height=64, pyramid=True, **options)


PYRAMIDS = {
    "slide": slide,
    "OME": ome,
    "OME in strips": lambda: ome(tile=None),
    "levels after all pages": levels_last,
    "libvips, JPEG": lambda: libvips_pyramid(compression="jpeg"),
    "libvips, SubIFDs": lambda: libvips_pyramid(compression="deflate", subifd=True),
}


def subfiles_of(data):
    """The shape, tiles and number of SubIFDs of each, and its pixels."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        found = [each for page in file.pages for each in (page, *(page.pages or ()))]
        return [((each.shape, each.tile, len(each.subifds or ())), each.asarray()) for each in found]


def shrunk(source, fit=None, **options):
    """What is written for a file that is no longer whole, if the coder gave the samples back unchanged."""
    picture = imagefiles.read(source)
    rendition = imagefiles.rendition_of(picture.metadata, picture.samples.shape, fit=fit)
    options |= {"whole": False, "source_bytes": len(source), "rendition": rendition}
    return imagefiles.write(picture.samples, picture.metadata, **options)[0]


def opened_slide(tmp_path, data):
    (tmp_path / "a.svs").write_bytes(data)
    return openslide.OpenSlide(tmp_path / "a.svs")


@pytest.mark.parametrize("name", PYRAMIDS)
def test_a_shrunk_pyramid_has_its_tiles_and_levels(name):
    source = PYRAMIDS[name]()
    for (structure, pixels), (expected, theirs) in zip(subfiles_of(shrunk(source)), subfiles_of(source), strict=True):
        assert structure == expected
        assert np.abs(pixels.astype(int) - theirs).mean() < 0.25 * theirs.std()


def test_a_shrunk_slide_opens_in_openslide_and_is_no_larger(tmp_path, encrypt_bytes, key):
    source = slide()
    restored = blindpress.decrypt_file(blindpress.compress(encrypt_bytes(source), psnr=28), key)
    assert restored != source and len(restored) <= len(source)
    with opened_slide(tmp_path, restored) as ours:
        assert ours.level_dimensions == ((264, 200), (66, 50)) and ours.properties["openslide.mpp-x"] == "0.5"
        assert np.array_equal(np.asarray(ours.associated_images["label"])[..., :3], LABEL)
        assert ours.associated_images["thumbnail"].size == (33, 25)
        error = np.asarray(ours.read_region((0, 0), 0, (264, 200)))[..., :3] - RGB.astype(int)
    assert np.sqrt(np.mean(error**2)) < 255 * 10 ** (-27 / 20)


def test_a_smaller_slide_has_its_true_scale_and_no_label(tmp_path):
    with opened_slide(tmp_path, shrunk(slide(), fit=132)) as ours:
        assert ours.level_dimensions == ((132, 100), (66, 50)) and "label" not in ours.associated_images
        assert [float(ours.properties[f"openslide.{name}"]) for name in ("mpp-x", "objective-power")] == [1, 10]
        assert "132x100 [0,0 132x100] (64x64)" in ours.properties["openslide.comment"]
    assert b"MPP = 2" in shrunk(slide(), fit=66, format="png")


def test_a_slide_is_written_with_no_further_loss_under_a_bound_or_a_named_format():
    samples = imagefiles.read(slide()).samples
    for options in ({"max_error": 4}, {"format": "tiff"}):
        assert np.array_equal(subfiles_of(shrunk(slide(), **options))[0][1], samples[0])


def test_a_forged_layout_is_refused_or_gives_a_file_of_a_modest_size():
    picture = imagefiles.read(levels_last())
    described = pages.decode(picture.metadata, picture.samples.shape)
    generator = random.Random(0)
    sizes = []
    for _ in range(60):
        layout = bytearray(described.pages[0].layout)
        layout[generator.randrange(len(layout))] = generator.choice([0, 1, 2, 127, 255])
        forged = replace(described, pages=[replace(described.pages[0], layout=bytes(layout)), *described.pages[1:]])
        try:
            sizes.append(
                len(imagefiles.write(picture.samples, pages.encode(forged, picture.samples.shape), whole=False)[0])
            )
        except Error:
            sizes.append(0)
    assert 0 in sizes and 0 < max(sizes) < 1 << 20


def rebuilt(source):
    picture = imagefiles.read(source)
    assert imagefiles.wrapper_of(source, picture) is None
    wrapper = imagefiles.wrapper_of(source, picture, keep_pixels=True)
    return wrapper and imagefiles.rewrapped(picture.samples, picture.metadata, wrapper.data)


TIFFS = PYRAMIDS | {
    "Zstandard, big-endian": lambda: tiff(DEEP[0], compression="zstd", predictor=True, tile=(16, 32), byteorder=">"),
    "planes": lambda: tiff(DEEP, compression="lzw", tile=(32, 32), photometric="rgb", planarconfig="separate"),
    "JPEG 2000": lambda: tiff(DEEP[0], compression="jpeg2000", tile=(32, 32)),
}


@pytest.mark.parametrize("name", TIFFS)
def test_a_tiff_comes_back_with_the_same_pixels_tags_and_structure(name):
    source = TIFFS[name]()
    back = rebuilt(source)
    assert back[:4] == source[:4]
    for (structure, pixels), (expected, theirs) in zip(subfiles_of(back), subfiles_of(source), strict=True):
        assert structure == expected and np.array_equal(pixels, theirs)
    # A page in JPEG or JPEG 2000 comes back in Deflate.
    changed = {259, 262, 317, 347, 530, 532} if "JPEG" in name or name == "slide" else set()
    for ours, theirs in zip(tiff_tags(back)[1], tiff_tags(source)[1], strict=True):
        assert {code for code in ours | theirs if ours.get(code) != theirs.get(code)} <= changed
    if name in PYRAMIDS:  # libvips reads neither Zstandard nor planes of tiles.
        assert np.array_equal(np.atleast_3d(by_vips(back)), imagefiles.read(source).samples[0])


def test_a_rebuilt_slide_opens_in_openslide(tmp_path):
    with opened_slide(tmp_path, rebuilt(slide())) as ours:
        assert ours.level_count == 2 and set(ours.associated_images) == {"label", "thumbnail"}
        pixels = np.asarray(ours.read_region((0, 0), 0, (264, 200)))[..., :3]
    assert np.array_equal(pixels, subfiles_of(slide())[0][1])


def compressed_dicom(pixels, photometric, syntax, encode, **tags):
    streams = [bytes(encode(frame)) for frame in pixels]
    return dicom(pixels, photometric, syntax=syntax, streams=streams, **tags)


def rle(pixels, photometric):
    dataset = dataset_of(dicom(pixels, photometric))
    dataset.compress(pydicom.uid.RLELossless, generate_instance_uid=False, encoding_plugin="pydicom")
    dataset.save_as(out := io.BytesIO())
    return out.getvalue()


def j2k(frame):
    return imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True)


SIGNED = DEEP.astype(np.int16) - 1000
DICOMS = {
    "JPEG 2000": (SIGNED, lambda: compressed_dicom(SIGNED, "MONOCHROME2", pydicom.uid.JPEG2000Lossless, j2k)),
    "JPEG-LS": (
        DEEP,
        lambda: compressed_dicom(DEEP, "MONOCHROME1", pydicom.uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    ),
    "RLE": (RGB[:9, :9], lambda: rle(RGB[:9, :9].copy(), "RGB")),
    "deflated": (DEEP, lambda: dicom(DEEP, syntax=pydicom.uid.DeflatedExplicitVRLittleEndian)),
}


@pytest.mark.parametrize("name", DICOMS)
def test_a_dicom_file_comes_back_uncompressed_with_the_same_pixels_and_tags(name):
    pixels, build = DICOMS[name]
    ours, theirs = dataset_of(rebuilt(build())), dataset_of(build())
    assert np.array_equal(ours.pixel_array, pixels)
    assert ours.file_meta.TransferSyntaxUID == pydicom.uid.ExplicitVRLittleEndian
    del ours.PixelData, theirs.PixelData
    assert ours == theirs


def test_a_lossy_dicom_file_still_says_so():
    source = compressed_dicom(np.stack([RGB, RGB]), "YBR_FULL", pydicom.uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode)
    ours = dataset_of(rebuilt(source))
    assert (ours.LossyImageCompression, ours.PhotometricInterpretation) == ("01", "RGB")
    assert np.array_equal(ours.pixel_array, imagefiles.read(source).samples)


@pytest.mark.parametrize(
    "source",
    [
        rle(RGB[:8, :8].copy(), "YBR_FULL"),
        tiff(RGB, compression="lzw", tile=(16, 16), extratags=[(65000, "I", 1, 8, True)]),
        tiff(RGB[..., 0], compression="lzw", tile=(16, 16), colormap=noise(3, 256, dtype=np.uint16)),
    ],
    ids=["YBR", "a private offset", "a palette"],
)
def test_a_file_that_would_change_keeps_its_bytes(source):
    assert rebuilt(source) is None


@pytest.mark.parametrize("name", ["DICOM", "TIFF"])
def test_keep_pixels_gives_every_bound(name, encrypt_bytes, key):
    source = DICOMS["JPEG-LS"][1]() if name == "DICOM" else ome()
    whole = encrypt_bytes(source, floor="error=4", keep_pixels=True)
    assert blindpress.decrypt_file(whole, key) == rebuilt(source)
    small = blindpress.compress(whole, max_error=4)
    assert len(small) < 0.7 * len(source)
    restored = blindpress.decrypt_file(small, key)
    if name == "DICOM":
        assert "no stored value off by more than 4" in dataset_of(restored).DerivationDescription
    pixels = dataset_of(restored).pixel_array if name == "DICOM" else tifffile.imread(io.BytesIO(restored))
    assert 0 < np.abs(pixels.astype(int) - DEEP).max() <= 4
    with pytest.raises(UsageError, match="not both"):
        encrypt_bytes(source, keep_pixels=True, keep_bytes=True)


SQUARE = RGB[:192, :192]
TAG = np.full((24, 24, 3), 240, np.uint8)
TAG[8:16, 4:20] = 10
MARKED = reduced(SQUARE, 8).copy()
MARKED[4:8, 4:8] = 255 - MARKED[4:8, 4:8] // 128 * 255


def series_of(data):
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        return [(series.kind, series.axes, series.asarray()) for series in file.series]


@pytest.mark.parametrize(
    "label", [TAG, MARKED, noise(96, 96, 3), SQUARE[::-8, ::8]], ids=["tag", "mark", "noise", "flip"]
)
@pytest.mark.parametrize("tile", [None, (64, 64)])
@pytest.mark.parametrize("is_ome", [False, True])
def test_a_label_with_the_pages_proportions_stays_as_it_is(label, tile, is_ome):
    own = {} if is_ome else {"metadata": None}
    source = written((SQUARE, own | {"tile": tile}), (label, own | {"subfiletype": 1}), ome=is_ome)
    assert np.array_equal(subfiles_of(shrunk(source))[1][1], label)


def test_a_label_among_a_pyramids_subifds_stays_as_it_is():
    level = {"subfiletype": 1, "tile": (32, 32)}
    source = written((SQUARE, {"subifds": 2, "tile": (64, 64)}), (reduced(SQUARE, 2), level), (TAG, level))
    assert roles_in(source) == [Role.PAGE, Role.LEVEL, Role.COPY]
    assert np.array_equal(subfiles_of(shrunk(source))[2][1], TAG)


def roles_in(source):
    picture = imagefiles.read(source)
    return [entry.role for entry in entries_in(pages.decode(picture.metadata, picture.samples.shape).pages[0].layout)]


@pytest.mark.parametrize("name", PYRAMIDS)
def test_a_pyramids_levels_are_not_stored(name):
    assert roles_in(PYRAMIDS[name]()).count(Role.COPY) == (name == "slide")


@pytest.mark.parametrize("method", ["slices", "NEAREST", "BOX", "BILINEAR", "LANCZOS"])
@pytest.mark.parametrize("factor", [2, 4])
def test_a_level_is_known_however_it_was_reduced(method, factor):
    page = RGB[:199, :263]
    level = page[::factor, ::factor]
    if method != "slices":
        level = np.asarray(Image.fromarray(page).resize((263 // factor, 199 // factor), Image.Resampling[method]))
    source = written((page, {}), (level, {"subfiletype": 1, "compression": "jpeg", "compressionargs": {"level": 60}}))
    assert roles_in(source) == [Role.PAGE, Role.LEVEL]


@pytest.mark.parametrize("last", [SQUARE[::-1], RGB], ids=["a copy", "a level"])
def test_an_ome_file_in_strips_keeps_every_series(last):
    source = written((SQUARE, {}), (SQUARE[::8, ::8], {"subfiletype": 1}), (last, {}), ome=True)
    found = series_of(shrunk(source))
    assert [(kind, pixels.shape) for kind, _, pixels in found] == [("ome", each.shape) for each in (SQUARE, TAG, last)]
    assert np.array_equal(found[2][2], last)


@pytest.mark.parametrize("options", [{}, {"tile": (64, 64)}, {"tile": (64, 64), "compression": "jpeg"}], ids=str)
def test_planes_stay_planes(options):
    planes = np.moveaxis(RGB, 2, 0)
    own = options | {"photometric": "rgb", "planarconfig": "separate"}
    source = written((planes, own | {"subifds": 1}), (planes[:, ::2, ::2], own | {"subfiletype": 1}), ome=True)
    back = shrunk(source)
    assert [structure for structure, _ in subfiles_of(back)] == [structure for structure, _ in subfiles_of(source)]
    ((kind, axes, pixels),) = series_of(back)
    assert (kind, axes) == ("ome", "SYX")
    assert (
        np.abs(pixels.astype(int) - planes).mean() < 4 if "compression" in options else np.array_equal(pixels, planes)
    )


def test_ome_xml_that_would_be_untrue_is_left_out(monkeypatch):
    turned = written((RGB, {"extratags": [(274, "H", 1, 6, True)]}), ome=True)
    ((kind, _, pixels),) = series_of(shrunk(turned))
    assert kind != "ome" and np.array_equal(pixels, np.rot90(RGB, -1))
    monkeypatch.setattr("blindpress.imagefiles.formats.tiff.layout._MOST_COPIED", 100)
    back = shrunk(written((SQUARE, {}), (TAG, {"subfiletype": 1}), (RGB, {}), ome=True))
    assert b"<OME" not in back and [pixels.shape for _, pixels in subfiles_of(back)] == [SQUARE.shape, RGB.shape]
