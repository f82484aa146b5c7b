"""Frames, regions and smaller sizes. NumPy's indexing and Pillow's Lanczos filter give the expected values."""

import io
from random import Random

import numpy as np
import pytest
import tifffile
from image_files import by_vips, camera_tags, dicom, noise, opened, png, roughened, saved, tiff
from pictures import photograph, psnr
from PIL import Image, ImageOps

from blindpress import imagefiles
from blindpress.errors import Error, UsageError

RGB = photograph(101, 139)


def decoded(samples, rendition, scale=None):
    """Stands in for the decoder: the rendition's window, as the means of squares."""
    scale = scale or rendition.scale
    padding = [(0, 0), (0, -samples.shape[1] % scale), (0, -samples.shape[2] % scale), (0, 0)]
    padded = np.pad(samples[list(rendition.frames)], padding, "edge")
    count, height, width, channels = padded.shape
    means = padded.reshape(count, height // scale, scale, width // scale, scale, channels).mean((2, 4))
    rows, columns = (slice(side.start // scale, -(-side.stop // scale)) for side in (rendition.rows, rendition.columns))
    return means[:, rows, columns].round().astype(samples.dtype)


def rendered(picture, samples=None, scale=None, **wanted):
    rendition = imagefiles.rendition_of(picture.metadata, picture.samples.shape, **wanted)
    window = decoded(picture.samples if samples is None else samples, rendition, scale)
    return imagefiles.to_array(window, picture.metadata, whole=samples is None, rendition=rendition)


def written(source, fit, format=None):
    picture = imagefiles.read(source)
    rendition = imagefiles.rendition_of(picture.metadata, picture.samples.shape, fit=fit)
    return imagefiles.write(
        decoded(picture.samples, rendition), picture.metadata, whole=True, rendition=rendition, format=format
    )


def lanczos(pixels, height, width):
    planes = [Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(np.atleast_3d(pixels), 2, 0)]
    return np.dstack([plane.resize((width, height), Image.Resampling.LANCZOS) for plane in planes])


def mixed_pages():
    alpha = np.dstack([noise(9, 14, 3), noise(9, 14, seed=1) // 128 * 255])
    pages = [noise(12, 17, 3, dtype=np.uint16), noise(5, 20), alpha, *(noise(7, 11, 3, seed=n) for n in range(5))]
    with tifffile.TiffWriter(out := io.BytesIO()) as writer:
        for orientation, page in enumerate(pages, 1):
            writer.write(page, metadata=None, extratags=[(274, "H", 1, orientation, True)])
    return imagefiles.read(out.getvalue())


STACKS = {
    "pages that differ": mixed_pages,
    "a volume": lambda: imagefiles.from_array(noise(4, 13, 9, 1, dtype=np.int16).astype(">i4")),
    "padded DICOM": lambda: imagefiles.read(dicom(noise(3, 9, 12, dtype=np.int16) // 9000 * 50, PixelPaddingValue=50)),
}


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("name", STACKS)
def test_a_part_is_what_numpy_takes_from_the_whole_array(name, whole):
    picture, rng = STACKS[name](), Random(name)
    samples = None if whole else roughened(picture.samples)
    everything = imagefiles.to_array(picture.samples if whole else samples, picture.metadata, whole=whole)

    def some(length):
        while True:
            ends = [rng.choice([None, rng.randint(-length - 2, length + 2)]) for _ in range(2)]
            if range(length)[(wanted := slice(*ends, rng.choice([None, None, 2, -1, -3])))]:
                return wanted

    count, height, width = everything.shape[:3]
    for _ in range(80):
        frames = rng.choice([rng.randrange(-count, count), some(count), rng.choices(range(-count, count), k=3)])
        rows, columns = some(height), some(width)
        part = rendered(picture, samples, frames=frames, region=(rows, columns))
        np.testing.assert_array_equal(part, everything[frames, rows, columns], strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_of_a_turned_photograph_needs_only_its_own_samples(orientation):
    picture = imagefiles.read(source := saved(RGB, "PNG", exif=camera_tags(orientation)))
    rendition = imagefiles.rendition_of(picture.metadata, picture.samples.shape, region=np.s_[10:30, 5:50])
    expected = np.asarray(ImageOps.exif_transpose(opened(source)))[10:30, 5:50]
    assert decoded(picture.samples, rendition).size == expected.size
    assert np.array_equal(rendered(picture, region=np.s_[10:30, 5:50]), expected)
    assert np.array_equal(
        imagefiles.to_array(picture.samples, picture.metadata, whole=True, rendition=rendition), expected
    )


def test_a_still_picture_is_a_stack_of_one():
    picture = imagefiles.from_array(RGB)
    assert rendered(picture, frames=0).shape == RGB.shape and rendered(picture, frames=[0]).shape == (1, *RGB.shape)


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ({"frames": 1}, "no frame 1: the picture has 1"),
        ({"frames": []}, "doesn't name frames"),
        ({"frames": [True]}, "doesn't name frames"),
        ({"frames": "0"}, "doesn't name frames"),
        ({"frames": slice(3, 5)}, "none of the picture's 1 frames"),
        ({"region": (0, 0, 5, 5)}, "not a region"),
        ({"region": slice(0, 5)}, "not a region"),
        ({"region": np.s_[0:5, 200:300]}, "none of the picture's 139 columns"),
        ({"region": np.s_[0:5.5, :]}, "not a slice of rows"),
        ({"region": np.s_[::2, :], "fit": 10}, "steps"),
        *(({"fit": fit}, "not a size to fit") for fit in (0, -1, 2.5, True, "9")),
    ],
)
def test_a_rendition_that_makes_no_sense_is_refused(wanted, said):
    with pytest.raises(UsageError, match=said):
        imagefiles.rendition_of(b"", (1, *RGB.shape), **wanted)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("channels", [1, 3, 7])
def test_resizing_is_the_lanczos_filter(channels, dtype):
    array = noise(37, 53, channels, dtype=dtype)
    for fit, height in ((52, 36), (30, 21), (7, 5), (1, 1)):
        expected = lanczos(array, height, fit).clip(array.min(), array.max())
        assert np.abs(rendered(imagefiles.from_array(array), scale=1, fit=fit) - expected).max() < 0.6


@pytest.mark.parametrize(("fit", "scale"), [(500, 1), (139, 1), (70, 1), (69, 2), (34, 4), (17, 8), (3, 8)])
def test_the_longer_side_is_exactly_the_fit_and_never_larger_than_it_was(fit, scale):
    picture = imagefiles.read(saved(RGB, "PNG", exif=camera_tags(6)))
    assert imagefiles.rendition_of(picture.metadata, picture.samples.shape, fit=fit).scale == scale
    side = min(fit, 139)
    expected = lanczos(np.rot90(RGB, -1), side, round(side * 101 / 139))
    assert psnr(expected, rendered(picture, fit=fit)) > 30


def test_the_rounded_up_edge_does_not_shift_the_picture():
    ramp = np.tile(np.arange(0, 129 * 500, 500, dtype=np.uint16), (17, 1))
    fitted = rendered(imagefiles.from_array(ramp), fit=16)
    assert np.abs(fitted - lanczos(ramp, 2, 16)[..., 0])[:, 3:-3].max() < 150  # a shift of the last cell gives 2,800


def test_a_fitted_region_is_that_region_made_smaller():
    array = photograph(200, 300)
    assert (
        psnr(
            lanczos(array[33:153, 51:211], 30, 40),
            rendered(imagefiles.from_array(array), region=np.s_[33:153, 51:211], fit=40),
        )
        > 30
    )


def test_hidden_colours_leave_no_fringe_and_masked_alpha_stays_exact():
    array = np.zeros((90, 120, 4), np.uint8)
    array[:, :61], array[:, 61:] = (200, 0, 0, 255), (0, 255, 0, 0)
    picture = imagefiles.from_array(array)
    fitted = rendered(picture, fit=80)
    assert np.abs(fitted[fitted[..., 3] > 0][:, :3] - np.array([200, 0, 0])).max() <= 1
    rough = rendered(picture, roughened(picture.samples), fit=24)
    assert (rough[:, :12, 3] == 255).all() and (rough[:, 13:, 3] == 0).all() and 0 < rough[5, 12, 3] < 255


def test_padding_keeps_its_value_and_does_not_ring():
    pixels = np.full((64, 64), -2000, np.int16)
    pixels[:, 32:], pixels[::2, 32:] = 100, 140
    fitted = rendered(imagefiles.read(dicom(pixels, PixelPaddingValue=-2000)), fit=20)
    assert (fitted[:, :10] == -2000).all() and (np.abs(fitted[:, 10:] - 120) <= 12).all()


def test_smaller_pages_shrink_in_proportion_but_fill_the_screen():
    picture = imagefiles.read(source := tiff(RGB, RGB[:50, :70, 0], metadata=None))
    with tifffile.TiffFile(io.BytesIO(written(source, 28)[0])) as file:
        assert [page.shape for page in file.pages] == [(20, 28, 3), (10, 14)]
    shown = imagefiles.for_screen(
        picture.samples[1:], picture.metadata, whole=True, side=28, frame=1, dimensions=picture.samples.shape
    )
    assert psnr(lanczos(RGB[:50, :70, 0], 20, 28), by_vips(shown)) > 45


def test_a_resized_picture_keeps_its_size_on_paper_and_its_tags_count_its_pixels():
    tags = camera_tags(6)
    tags.update({282: 300, 283: 300})
    tags.get_ifd(0x8769).update({40962: 128, 40963: 96, 37396: (64, 48, 32, 16)})
    xmp = b'<d xmlns:e="http://ns.adobe.com/exif/1.0/" e:PixelXDimension="128" e:FNumber="2/1"/>'
    image = opened(written(saved(photograph(), "JPEG", exif=tags, dpi=(300, 300), xmp=xmp), 32, "jpeg")[0])
    camera = image.getexif().get_ifd(0x8769)
    assert image.size == (24, 32) == (camera[40962], camera[40963])
    assert image.info["dpi"] == (75, 75) and image.getexif()[282] == 75 and camera[37396] == (12, 16, 4, 8)
    assert b"PixelXDimension" not in image.info["xmp"] and b"FNumber" in image.info["xmp"]


def test_a_resized_map_covers_the_same_ground_and_readers_take_its_new_shape():
    geo = [(33550, "d", 3, (10, 10, 0), True), (33922, "d", 6, (8, 4, 0, 500, 700, 0), True)]
    data, _ = written(tiff(photograph(), extratags=geo), 64)
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        assert file.asarray().shape == (48, 64, 3) and not file.pages[0].description
        assert [file.pages[0].tags[code].value for code in (33550, 33922)] == [(20, 20, 0), (4, 2, 0, 500, 700, 0)]


def test_a_dicom_file_is_never_written_at_another_size():
    source = dicom(noise(40, 40, dtype=np.uint16), PixelSpacing=[0.5, 0.5])
    assert written(source, 20)[1] == "png" and written(source, 40)[1] == "dicom"
    with pytest.raises(Error, match="can't be resized"):
        written(source, 20, "dicom")


@pytest.mark.parametrize(
    ("source", "visual"),
    [
        (png(RGB), True),
        (png(noise(4, 4, 4, dtype=np.uint16)), True),
        (png(noise(4, 4)), False),
        (dicom(RGB, "RGB"), False),
        (tiff(noise(4, 4, 4), photometric="separated"), False),
        (tiff(noise(4, 4, 5), photometric="rgb", planarconfig="contig"), False),
    ],
    ids=range(6),
)
def test_only_colour_pictures_are_tuned_for_the_eye(source, visual):
    assert imagefiles.read(source).visual == visual
