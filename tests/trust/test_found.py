"""Faults that the fuzzer found, and their kin."""

import pytest
from image_files import XMP, camera_tags, saved
from pictures import photograph

from blindpress.errors import DamagedImageError
from blindpress.owner import images


@pytest.mark.parametrize("text", [b"application/rdf", b"\0\0Exif"])
def test_an_item_type_that_is_not_text_is_damage_and_no_crash(text):
    data = saved(photograph(8, 8), "AVIF", xmp=XMP, exif=camera_tags().tobytes())
    assert text in data and images.read(data)
    with pytest.raises(DamagedImageError):
        images.read(data.replace(text, text[:-1] + b"\xff", 1))
