"""`verify --source` on copies that another machine, or an earlier release, made."""

import io
import time
import zlib
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
from image_files import chunk, dicom, png, tiff
from pictures import photograph

from blindpress import imagefiles
from blindpress.imagefiles.metadata import colour_codes, exact_values, pages
from blindpress.jobs.owner.likeness import is_copy_of
from blindpress.owner.opening import Opener

RGB = photograph()
RGBA = np.dstack([RGB, np.where(RGB[..., 0] > 140, 255, 0).astype(np.uint8)])
P3 = bytes(imagecodecs.avif_encode(photograph(192, 256), level=98, speed=10, primaries=12, transfer=13))


@pytest.fixture
def store(command):
    """Encrypts a source into the folder `whole`, and shrinks it into `small`."""

    def run(data):
        Path("photos").mkdir()
        Path("photos/a").write_bytes(data)
        assert command("encrypt photos -k key -o whole --plain-names").status == 0
        assert command("compress whole -o small --psnr 28").status == 0
        assert Path("small/a.bp").stat().st_size < Path("whole/a.bp").stat().st_size

    return run


def statuses(command):
    return [command(f"verify {folder} -k key --source photos").status for folder in ("whole", "small")]


def described(picture, **fields):
    own = pages.decode(picture.metadata, picture.samples.shape)
    return pages.encode(replace(own, pages=[replace(own.pages[0], **fields)]), picture.samples.shape)


def test_a_copy_made_with_another_zlib_matches(store, command, monkeypatch):
    with monkeypatch.context() as patch:
        for module in (pages, exact_values):
            patch.setattr(module, "deflate", lambda data: zlib.compress(data, 1, -15))
        store(png(RGBA, chunk(b"tEXt", b"Title\0" + b"Harbour at dawn, " * 40)))
    assert statuses(command) == [0, 0]
    Path("photos/a").write_bytes(png(RGBA, chunk(b"tEXt", b"Title\0" + b"Harbour at dusk, " * 40)))
    assert all(statuses(command))


def test_a_copy_whose_profile_was_made_at_another_time_matches(store, command):
    store(P3)
    time.sleep(1.1)
    assert statuses(command) == [0, 0]


def test_a_made_profile_is_compared_by_its_colours():
    picture = imagefiles.read(P3)
    p3, wider = (colour_codes.fields_for(primaries, 13)["icc"] for primaries in (12, 9))
    by_another_lcms = p3[:8] + b"\4\x20" + p3[10:24] + (2024).to_bytes(2) + p3[26:]
    assert imagefiles.is_described_by(picture, described(picture, icc=by_another_lcms))
    for other in (wider, b"", b"no profile"):
        assert not imagefiles.is_described_by(picture, described(picture, icc=other))


def test_dicom_tags_are_compared_by_their_values():
    picture = imagefiles.read(dicom(RGB, "RGB"))
    stored = pages.decode(picture.metadata, picture.samples.shape).pages[0].dicom
    padded = stored.replace(b"PN\6\0Doe^Jo", b"PN\x08\0Doe^Jo  ")
    assert padded != stored and imagefiles.is_described_by(picture, described(picture, dicom=padded))
    assert not imagefiles.is_described_by(picture, described(picture, dicom=stored.replace(b"Doe", b"Roe")))


def test_masks_that_would_change_the_picture_do_not_match():
    picture = imagefiles.read(png(RGBA))
    assert not imagefiles.is_described_by(picture, described(picture, masks=exact_values.find(RGBA[::-1], 3, [0])))


def test_a_copy_that_was_marked_with_the_full_range_as_peak_matches_in_format_1(store, key, monkeypatch):
    pixels = photograph(grey=True).astype(np.uint16) * 2
    pixels[9, 9], read = 2000, imagefiles.read
    with monkeypatch.context() as patch:
        patch.setattr(imagefiles, "read", lambda data: replace(read(data), peak=float(np.ptp(pixels))))
        store(source := tiff(pixels))
    opened = Opener(key, lambda _: None).open(io.BytesIO(Path("small/a.bp").read_bytes()))
    in_format_1 = replace(opened, index=replace(opened.index, header=replace(opened.index.header, version=1)))
    assert is_copy_of(in_format_1, io.BytesIO(source)) and not is_copy_of(opened, io.BytesIO(source))
