import numpy as np
import pytest
from image_files import noise, roughened
from pictures import psnr

from blindpress import imagefiles
from blindpress.errors import ImageError, UsageError


def back(picture, samples=None):
    whole = samples is None
    return imagefiles.to_array(picture.samples if whole else samples, picture.metadata, whole=whole)


@pytest.mark.parametrize(
    "shape",
    [
        (5, 7),
        (5, 7, 1),
        (5, 7, 2),
        (1, 1, 3),
        (5, 7, 4),
        (2, 3, 16),
        (3, 5, 7, 1),
        (1, 5, 7, 1),
        (1, 5, 7, 3),
        (2, 5, 7, 4),
    ],
)
@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "<u2", ">u2", "<i2", ">i2", "u4", ">i4", "i8", "u8"])
def test_an_array_comes_back_with_its_shape_and_dtype(shape, dtype):
    array = (noise(*shape, dtype=np.int16) if "i" in dtype else noise(*shape, dtype=np.uint16)).astype(dtype)
    picture = imagefiles.from_array(array)
    assert picture.samples.flags.c_contiguous and picture.samples.dtype.isnative and picture.samples.itemsize <= 2
    assert back(picture).dtype == array.dtype
    np.testing.assert_array_equal(back(picture), array, strict=True)
    assert back(picture, roughened(picture.samples)).shape == shape


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (4, 5, 7, 3)])
def test_a_plain_array_is_not_copied_and_has_no_metadata(shape):
    array = noise(*shape)
    picture = imagefiles.from_array(array)
    assert picture.metadata == b"" and np.shares_memory(picture.samples, array)


def test_strided_and_read_only_arrays_are_read_and_left_unchanged():
    array = np.asfortranarray(noise(8, 9, 4))[::-1, ::2]
    array.flags.writeable = False
    assert np.array_equal(back(imagefiles.from_array(array)), array)


@pytest.mark.parametrize(
    "array",
    [
        np.zeros((4, 4)),
        np.zeros(4, np.uint8),
        np.zeros((2, 2, 2, 2, 2), np.uint8),
        np.zeros((0, 4), np.uint8),
        np.array([[0, 65536]]),
        np.array([[-1, 40000]]),
        np.broadcast_to(np.uint8(0), (30_000, 30_000)),
        [[1, 2], [3]],
    ],
)
def test_what_the_coder_cannot_carry_is_an_image_error(array):
    with pytest.raises(ImageError):
        imagefiles.from_array(array)


@pytest.mark.parametrize(("low", "high", "peak"), [(100, 4095, 3995), (-1000, 1000, 2000), (7, 9, 255)])
def test_a_deep_picture_has_its_own_range_as_peak_and_stays_in_it(low, high, peak):
    picture = imagefiles.from_array(np.tile(np.array([low, high], np.int16), (9, 9)))
    shrunk = back(picture, roughened(picture.samples))
    assert picture.peak == peak and (shrunk.min(), shrunk.max()) == (low, high)


def test_the_marks_of_a_bool_array_allow_for_thresholding():
    array = np.zeros((10, 10), bool)
    picture = imagefiles.from_array(array)
    barely_flipped = picture.samples.copy()
    barely_flipped[0, 0] = 128
    assert psnr(array, back(picture, barely_flipped), 1) >= psnr(picture.samples, barely_flipped, picture.peak)


def test_a_speckled_alpha_costs_little_and_its_areas_are_still_kept():
    array = noise(400, 400, 4)
    array[..., 3] = (array[..., 3] > 127) * 255
    array[:100, :, 3], array[300:, :, 3] = 0, 255
    picture = imagefiles.from_array(array)
    rough = roughened(picture.samples)
    shrunk = back(picture, rough)
    assert len(picture.metadata) < 400 * 400 // 16
    assert (shrunk[:100, :, 3] == 0).all() and (shrunk[300:, :, 3] == 255).all()
    assert (np.abs(shrunk.astype(int) - array) <= np.abs(rough[0].astype(int) - array)).all()


@pytest.mark.parametrize(("shape", "hint"), [((24, 512, 512), "array[..., None]"), ((2, 3, 40, 40), "np.moveaxis")])
def test_an_array_with_too_many_channels_is_refused_with_a_hint(shape, hint):
    with pytest.raises(UsageError, match=f"{shape[-1]} channels") as refusal:
        imagefiles.from_array(np.zeros(shape, np.uint16))
    assert hint in refusal.value.hint
