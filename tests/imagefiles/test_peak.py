"""The peak of a deep picture's PSNR."""

import numpy as np
import pytest
from image_files import dicom
from pictures import photograph, psnr

import blindpress
from blindpress import imagefiles

DIM = photograph(160, 240, grey=True).astype(np.int16) * 2 + 70


@pytest.mark.parametrize("outliers", [[32767], [-32768], [32767, -32768] * 20], ids=["hot", "dead", "forty"])
def test_a_few_outliers_do_not_ruin_a_shrunk_picture(outliers, key):
    spoilt = DIM.copy()
    spoilt.ravel()[np.random.default_rng(0).choice(DIM.size, len(outliers), replace=False)] = outliers
    shrunk = blindpress.decrypt(blindpress.compress(blindpress.encrypt(spoilt, key), psnr=40), key)
    assert psnr(spoilt, shrunk, int(np.ptp(DIM))) >= 40


@pytest.mark.parametrize(("size", "left_out"), [(4, 0), (10, 5), (100, 20), (1100, 1220)])
def test_the_peak_leaves_out_the_documented_number_at_each_end(size, left_out):
    pixels = np.random.default_rng(0).normal(0, 3000, (size, size)).astype(np.int16)
    ordered = np.sort(pixels, axis=None).tolist()
    assert imagefiles.from_array(pixels).peak == ordered[-1 - left_out] - ordered[left_out]


def test_padding_hides_no_outlier():
    pixels = DIM.copy()
    pixels[:80], pixels[100, 100] = -2000, 30000
    assert 255 < imagefiles.read(dicom(pixels, PixelPaddingValue=-2000)).peak <= np.ptp(DIM)
