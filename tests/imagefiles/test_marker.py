import io

import numpy as np
import pydicom
import pytest
from image_files import by_vips, converted, dataset_of, dicom, noise, opened, png, saved

from blindpress import imagefiles

RGB = noise(9, 11, 3)


def big_endian():
    dataset = dataset_of(dicom(RGB, "RGB"))
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRBigEndian
    pydicom.dcmwrite(out := io.BytesIO(), dataset)
    return out.getvalue()


IMAGES = [converted(png(RGB), format) for format in ("png", "jpeg", "tiff")]
DICOMS = [converted(dicom(RGB, "RGB", syntax=s)) for s in (None, pydicom.uid.ImplicitVRLittleEndian)]
DICOMS.append(converted(big_endian()))


@pytest.mark.parametrize("marker", [b"\0", bytes(range(32)), b"blindpress restored\0".ljust(64, b"\1")])
@pytest.mark.parametrize("file", IMAGES + DICOMS, ids=range(6))
def test_a_marker_is_found_at_the_end_and_comes_out_again(file, marker):
    marked = imagefiles.with_marker(file, marker)
    assert imagefiles.marker_in(marked[-imagefiles.END_BYTES :]) == marker
    assert imagefiles.without_marker(marked) == (file, marker)
    assert imagefiles.marker_in(file) is None and imagefiles.without_marker(file) is None
    assert imagefiles.without_marker(marked + b"\0") is None


def test_readers_pass_over_a_marker():
    for file in IMAGES:
        marked = imagefiles.with_marker(file, bytes(32))
        opened(marked).verify()
        assert np.array_equal(by_vips(marked), by_vips(file))
    for file in DICOMS:
        marked = dataset_of(imagefiles.with_marker(file, bytes(32)))
        assert marked.pop("DataSetTrailingPadding").value.startswith(b"blindpress") and marked == dataset_of(file)


def test_other_formats_get_none():
    assert imagefiles.with_marker(file := saved(RGB, "PPM"), bytes(32)) == file
