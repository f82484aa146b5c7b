"""Faults that the fuzzer found, and their kin."""

import resource

import numpy as np
import pytest
from image_files import XMP, camera_tags, saved
from pictures import photograph

import blindpress
from blindpress import imagefiles
from blindpress.codec.patchwise.coder import Ledger
from blindpress.crypto.sealing import Readers, new_seal
from blindpress.errors import LimitError
from blindpress.format.container import join
from blindpress.format.floors import NO_FLOOR
from blindpress.format.header import Header
from blindpress.format.marks import Grade
from blindpress.format.shape import Shape


@pytest.mark.parametrize("text", [b"application/rdf", b"\0\0Exif"])
def test_an_item_type_that_is_not_text_is_passed_over_and_no_crash(text):
    data = saved(photograph(8, 8), "AVIF", xmp=XMP, exif=camera_tags().tobytes())
    changed = data.replace(text, text[:-1] + b"\xff", 1)
    assert changed != data and np.array_equal(imagefiles.read(changed).samples, imagefiles.read(data).samples)


def test_a_small_file_that_declares_a_huge_picture_ends_in_our_error(key):
    header = Header("sealed", Shape(1, 22_000, 22_000, 4, 16), b"\2", NO_FLOOR)
    header, seal = new_seal(header, Readers(key))
    blob = join(header, [Grade(60)], [seal.seal(bytes(99), 0, Grade(60))])
    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 10**9, before[1]))  # The picture alone takes 3.9 GB.
    try:
        for call in (blindpress.decrypt, blindpress.decrypt_file):
            with pytest.raises(LimitError, match="not enough memory"):
                call(blob, key, threads=1)
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def test_rounding_never_makes_a_coders_error_negative():
    ledger = Ledger(np.array([1.0]), (1, 1, 1, 16))
    ledger.record(np.array([5]), np.array([0]), np.array([1.0000001]))
    assert ledger.error == 0
