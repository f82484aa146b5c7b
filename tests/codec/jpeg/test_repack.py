import numpy as np
import pytest
import scipy.fft
from jpegs import by_cjpeg, by_mozjpeg, by_pillow, decoded, mutated
from pictures import photograph

from blindpress.codec.jpeg.syntax.frame import ZIGZAG
from blindpress.codec.jpeg.syntax.reconstruction import Reconstruction
from blindpress.codec.jpeg.syntax.repack import put_together, take_apart
from blindpress.errors import Error, ImageError

PIXELS = 1 << 22


def rebuilt(images, reconstruction, size, known=b""):
    later = iter(images[1:])
    return put_together(images[:1], reconstruction, known, size, lambda _: next(later).blocks)


def repack(data, known=b""):
    images, reconstruction = take_apart(data, PIXELS, known)
    assert rebuilt(images, reconstruction, len(data), known) == data
    return images, reconstruction


def choices_of(data):
    (image,), reconstruction = repack(data)
    return Reconstruction.from_bytes(reconstruction, b"", image.layout.to_bytes(), len(data)).choices


@pytest.mark.parametrize("size", [(1, 1), (1, 70), (37, 53), (64, 48)])
@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"subsampling": "4:4:4", "quality": 100},
        {"subsampling": "4:2:2", "optimize": True},
        {"subsampling": "4:2:0", "quality": 5},
        {"restart_marker_blocks": 1},
        {"restart_marker_rows": 1},
        {"mode": "L"},
        {"mode": "CMYK"},
        {"keep_rgb": True, "subsampling": "4:4:4"},
        {"qtables": [[300] * 64]},
    ],
    ids=str,
)
def test_libjpeg_files_come_back(size, progressive, options):
    repack(by_pillow(photograph(*size), progressive=progressive, **options))


@pytest.mark.parametrize("options", [{}, {"interlace": True, "optimize_scans": True}, {"interlace": True, "Q": 98}])
def test_mozjpeg_files_come_back(options):
    repack(by_mozjpeg(photograph(90, 131), **options))


@pytest.mark.parametrize("sampling", ["1x2", "4x1", "4x2", "2x2,2x1,1x2", "1x1,2x2,1x1"])
@pytest.mark.parametrize("script", ["0 1 2;", "0; 1 2;", "0: 0 0 0 1; 1 2: 0 0 0 0; 0: 1 9 0 2; 0: 1 9 2 1;"])
def test_rare_subsamplings_and_scan_orders_come_back(sampling, script, tmp_path):
    (tmp_path / "scans").write_text(script)
    repack(by_cjpeg(photograph(37, 53), "-sample", sampling, "-scans", tmp_path / "scans", "-restart", "3B"))


@pytest.mark.parametrize("progressive", [False, True])
def test_the_coefficients_are_those_that_libjpeg_decodes(progressive):
    data = by_pillow(photograph(40, 56), "L", quality=90, progressive=progressive)
    (image,), _ = repack(data)
    natural = np.zeros((35, 64))
    natural[:, ZIGZAG] = image.blocks * np.array(image.layout.steps[0])
    pixels = scipy.fft.idctn(natural.reshape(5, 7, 8, 8), axes=(2, 3), norm="ortho").swapaxes(1, 2).reshape(40, 56)
    assert np.abs(np.clip(pixels + 128, 0, 255) - decoded(data)[..., 0]).max() < 1


def test_the_longest_end_of_band_run_comes_back():
    choices = choices_of(by_pillow(np.full((1500, 1500), 90, np.uint8), progressive=True))
    assert max(scan.longest_run for scan in choices) == 32767


def test_runs_that_libjpeg_ends_when_its_buffer_is_full_come_back():
    # Large coefficients or none, so the last scan has nothing but correction bits.
    stripes = np.tile(np.array([0, 255, 255, 255, 0, 255, 0, 0], np.uint8), (512, 32))
    stripes[:64] = 0
    assert any(scan.breaks for scan in choices_of(by_pillow(stripes, progressive=True, quality=95)))


def test_padding_with_zeros_comes_back():
    data = by_pillow(np.full((8, 8), 128, np.uint8))
    assert data[-3:] == b"\x2b\xff\xd9"  # 00 for the DC, 1010 for the end of the block, and 11
    assert choices_of(data[:-3] + b"\x28\xff\xd9")[0].padding == b"\3"


@pytest.mark.parametrize("ending", [b"", b"\0\0\xff\xff\xd9", b"\xff\xd0\xff\xd9", b"\xff\xd9ftyp\xff\xd8\xff\xe0\0"])
def test_whatever_follows_the_last_scan_comes_back(ending):
    repack(by_pillow(photograph(24, 24))[:-2] + ending)


def test_an_appended_image_is_repacked_too():
    images, reconstruction = repack(
        by_pillow(photograph(64, 64)) + b"gap" + by_pillow(photograph(32, 48), "L") + b"end"
    )
    assert [image.layout.frame.width for image in images] == [64, 48]
    assert len(reconstruction) < 100


def test_an_appended_image_that_is_larger_than_the_first_is_kept_as_bytes():
    images, _ = repack(by_pillow(photograph(16, 16)) + by_pillow(photograph(32, 48)))
    assert len(images) == 1


def test_the_usual_markers_take_few_bytes():
    assert len(repack(by_pillow(photograph(64, 64)))[1]) < 50


def test_metadata_is_not_stored_twice():
    profile = np.random.default_rng(0).bytes(100_000)
    _, reconstruction = repack(by_pillow(photograph(16, 16), icc_profile=profile), known=b"other fields" + profile)
    assert len(reconstruction) < 100


def test_a_file_that_would_come_back_changed_is_refused():
    data = by_pillow(photograph(24, 24), restart_marker_blocks=1)
    with pytest.raises(ImageError, match="come back exactly"):
        take_apart(data.replace(b"\xff\xd0", b"\xff\xd5"), PIXELS, b"")


@pytest.mark.parametrize(("marker", "cause"), [(b"\xff\xc9", "arithmetic"), (b"\xff\xc3", "lossless")])
def test_other_kinds_of_jpeg_are_refused(marker, cause):
    with pytest.raises(ImageError, match=cause):
        take_apart(by_pillow(photograph(8, 8)).replace(b"\xff\xc0", marker), PIXELS, b"")


def test_a_frame_larger_than_the_picture_is_refused_before_it_is_allocated():
    data = by_pillow(photograph(8, 8)).replace(b"\x08\0\x08\0\x08\3", b"\x08\xff\xff\xff\xff\3")
    with pytest.raises(ImageError, match="larger"):
        take_apart(data, 64, b"")


def seeds():
    pixels = photograph(24, 40)
    yield by_pillow(pixels, restart_marker_blocks=2)
    yield by_pillow(pixels, progressive=True, quality=92)
    yield by_pillow(pixels, "L", progressive=True, restart_marker_rows=1) + by_pillow(pixels[:8], optimize=True)


def test_a_damaged_jpeg_is_refused_or_comes_back():
    rng, kept = np.random.default_rng(1), 0
    for seed in seeds():
        for _ in range(400):
            data = mutated(seed, rng)
            try:
                images, reconstruction = take_apart(data, 4096, b"")
            except ImageError:
                continue
            assert rebuilt(images, reconstruction, len(data)) == data
            kept += 1
    assert 100 < kept < 1100


def test_any_reconstruction_and_coefficients_give_the_stated_size_or_an_error():
    rng, refused = np.random.default_rng(2), 0
    for seed in seeds():
        (first, *_), stored = take_apart(seed, PIXELS, b"")
        layout = first.layout.to_bytes()
        reconstruction = Reconstruction.from_bytes(stored, b"", layout, len(seed))

        def noise(layout):
            return rng.integers(-32768, 32768, (layout.frame.starts[-1], 64), np.int16) >> rng.integers(16)

        for _ in range(200):
            choices = [
                type(h)(h.size, int(rng.integers(32768)), rng.bytes(rng.integers(9)), rng.bytes(3))
                for h in reconstruction.choices
            ]
            skeleton = mutated(reconstruction.skeleton, rng)
            size = len(seed) + len(skeleton) - len(reconstruction.skeleton)
            image = type(first)(first.layout, noise(first.layout)) if rng.random() < 0.5 else first
            try:
                forged = Reconstruction(reconstruction.images, skeleton, choices).to_bytes([], b"", layout)
                assert len(put_together([image], forged, b"", size, noise)) == size
            except Error:
                refused += 1
    assert refused > 300
