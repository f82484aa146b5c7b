"""Faults that the fuzzer found, and their kin."""

import io
import resource

import numpy as np
import pytest
from image_files import XMP, camera_tags, noise, png, saved
from pictures import photograph

import blindpress
from blindpress import imagefiles
from blindpress.codec.patchwise.coder import Ledger
from blindpress.codec.view import View
from blindpress.crypto.sealing import Readers, new_seal
from blindpress.errors import LimitError
from blindpress.format.container import Index, join
from blindpress.format.floors import NO_FLOOR
from blindpress.format.header import Header
from blindpress.format.marks import Grade
from blindpress.format.shape import Shape
from blindpress.owner.decrypt import as_file
from blindpress.owner.opening import Opener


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


def test_the_most_channels_with_the_most_passes_come_back_from_several_tiles(key):
    volume = noise(2, 40, 40, 16, dtype=np.uint16)
    assert np.array_equal(blindpress.decrypt(blindpress.encrypt(volume, key, tune="visual"), key), volume)


def test_a_wrapped_file_that_is_read_whole_for_a_small_preview_gives_that_preview(key, tmp_path):
    (tmp_path / "a.bmp").write_bytes(saved(photograph(16, 16), "BMP"))
    index = Index.parse(blob := blindpress.encrypt(tmp_path / "a.bmp", key))
    opened = Opener(key, lambda _: None).recover(io.BytesIO(blob), index, index, View(side=4))
    assert imagefiles.read(b"".join(as_file(opened)[0])).samples.shape == (1, 4, 4, 3)


def test_a_region_of_a_preview_needs_only_the_start_of_the_file(key):
    blob, options = blindpress.encrypt(photograph(), key), {"fit": 20, "region": (slice(8, 72), slice(8, 72))}
    assert np.array_equal(blindpress.decrypt(blob[:-99], key, **options), blindpress.decrypt(blob, key, **options))


def test_kept_bytes_are_salvaged_past_a_damaged_layer(key, tmp_path):
    (tmp_path / "a.png").write_bytes(png(pixels := photograph(60, 80)))
    index = Index.parse(blob := bytearray(blindpress.encrypt(tmp_path / "a.png", key, keep_bytes=True)))
    blob[-index.lengths[-1] - 1] ^= 1
    with pytest.raises(blindpress.DamagedError):
        blindpress.decrypt(blob, key)
    assert np.array_equal(blindpress.decrypt(blob, key, salvage=True), pixels)
    assert blindpress.decrypt(blob[:-1], key, salvage=True).shape == pixels.shape
