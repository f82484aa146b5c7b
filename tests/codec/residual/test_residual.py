import os
import subprocess
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import second_residual
from pictures import photograph
from scipy.ndimage import gaussian_filter

from blindpress.codec import residual
from blindpress.codec.models.model import Model
from blindpress.errors import ModelError

TABLES = residual.builtin_tables()
TYPES = (np.uint8, np.int8, np.uint16, np.int16)


def blurred(pixels, sigma=0.7):
    return np.rint(gaussian_filter(pixels.astype(float), (sigma, sigma, 0))).astype(pixels.dtype)


def random_case(seed):
    """Samples and a base, of any type, often tiny or at the ends of the type's range."""
    random = np.random.default_rng(seed)
    limits = np.iinfo(TYPES[seed % 4])
    height, width = random.choice([1, 2, 3, 4, 7, 18]), random.choice([1, 2, 3, 5, 30, 127, 128, 129, 131])
    shape = height, width, random.choice([1, 1, 2, 3, 3, 4, 5, 16] if height * width < 600 else [1, 3, 4])

    def picture():
        kind = random.integers(4)
        if kind == 0:
            return random.choice([limits.min, limits.max], shape)
        if kind == 1:
            return random.integers(limits.min, limits.max + 1, shape)
        level = random.choice([limits.min, limits.max, random.integers(limits.min, limits.max)])
        return level + (kind == 2) * random.normal(0, 4, shape).cumsum(1)

    pixels = picture().clip(limits.min, limits.max)
    noise = random.laplace(0, random.choice([0.3, 2, limits.max / 20]), shape)
    base = picture() if random.random() < 0.3 else pixels + noise
    return pixels.astype(limits.dtype), base.clip(limits.min, limits.max).astype(limits.dtype)


def random_arrays(random):
    return {
        name: random.integers(0, 1 << 16, array.shape).astype(array.dtype) for name, array in TABLES.arrays().items()
    }


def tables_of(arrays):
    return residual.Tables.of(Model("sealed", (), arrays))


def errors_of(pixels, decoded):
    return np.abs(pixels.astype(np.int64) - decoded)


@pytest.mark.parametrize("seeds", np.arange(160).reshape(8, -1))
def test_no_sample_is_ever_past_its_bound_and_errors_are_as_promised(seeds):
    for seed in seeds:
        pixels, base = random_case(seed)
        coded, bounds = residual.encode(pixels, base, TABLES), np.array(residual.bounds_of(8 * pixels.itemsize))
        assert coded.ends.shape == (len(bounds), 4 * pixels.shape[2]) and coded.ends[-1, -1] == len(coded.stream)
        assert (np.diff(coded.ends.ravel()) >= 0).all()
        some = np.random.default_rng(seed).integers(len(coded.stream) + 1, size=6)
        before = errors_of(pixels, base)
        for length in sorted({0, *some, *coded.ends[:, -1], *np.maximum(coded.ends[-3:, -1] - 1, 0)}):
            decoded = residual.decode(coded.stream[:length], base, TABLES)
            errors = errors_of(pixels, decoded)
            assert decoded.dtype == pixels.dtype and decoded.shape == pixels.shape
            assert (errors.max() <= bounds[coded.ends[:, -1] <= length]).all(), (seed, length)
            assert np.square(errors).sum() == coded.errors_at(length), (seed, length)
            assert (errors <= before).all(), (seed, length)
            before = errors
        assert not before.any()


def test_the_bounds_end_with_four_one_and_none():
    assert residual.bounds_of(8) == [121, 40, 13, 4, 1, 0]
    assert residual.bounds_of(16) == [29524, 9841, 3280, 1093, 364, 121, 40, 13, 4, 1, 0]


def test_the_error_is_exact_at_every_byte():
    pixels = photograph(9, 21)
    coded = residual.encode(pixels, base := blurred(pixels, 2), TABLES)
    lengths = range(len(coded.stream) + 2)
    measured = [np.square(errors_of(pixels, residual.decode(coded.stream[:n], base, TABLES))).sum() for n in lengths]
    assert coded.errors_at(lengths).tolist() == measured


def test_the_largest_tile_comes_back_from_views_and_ignores_what_follows():
    whole = photograph(770, 800)
    pixels, base = whole[1:769, 30:798, ::-1], blurred(whole)[1:769, 30:798, ::-1]
    pixels.flags.writeable = base.flags.writeable = False
    stream = residual.encode(pixels, base, TABLES).stream
    assert np.array_equal(residual.decode(memoryview(stream + b"\xff" * 9), base, TABLES), pixels)


def test_an_exact_base_costs_nothing_and_one_wrong_sample_little():
    pixels = photograph(192, 168)
    assert residual.encode(pixels, pixels, TABLES).stream == b""
    base = pixels.copy()
    base[100, 100, 0] ^= 1
    assert len(residual.encode(pixels, base, TABLES).stream) < 50


def test_a_cut_in_a_coarse_pass_refines_the_top_and_the_bottom_alike():
    pixels = np.random.default_rng(0).integers(60, 200, (64, 64, 1)).astype(np.uint8)
    coded = residual.encode(pixels, base := np.full_like(pixels, 130), TABLES)
    errors = errors_of(pixels, residual.decode(coded.stream[: coded.ends[-3, 1]], base, TABLES))
    assert errors[:32].mean() == pytest.approx(errors[32:].mean(), rel=0.1) and errors.max() > 4


@pytest.mark.parametrize("grey", [True, False])
def test_it_needs_fewer_bytes_than_jpeg_ls_at_each_bound_once_it_has_a_base(grey):
    pixels = photograph(256, 256, grey)
    base = imagecodecs.jpeg8_decode(imagecodecs.jpeg8_encode(pixels, level=80, subsampling="444"))
    coded = residual.encode(np.atleast_3d(pixels), np.atleast_3d(base), TABLES)
    for bound, length in zip((4, 1, 0), coded.ends[-3:, -1], strict=True):
        assert length < 0.88 * len(imagecodecs.jpegls_encode(pixels, level=bound))


@pytest.mark.parametrize("seed", range(1000, 1016))
def test_the_second_decoder_agrees_at_any_cut(seed):
    pixels, base = (each[:7] for each in random_case(seed))
    stream = residual.encode(pixels, base, TABLES).stream
    assert np.array_equal(second_residual.decode(stream, base, TABLES.arrays()), pixels)
    prefix = stream[: np.random.default_rng(seed).integers(len(stream) + 1)]
    assert np.array_equal(second_residual.decode(prefix, base, TABLES.arrays()), residual.decode(prefix, base, TABLES))


@pytest.mark.parametrize("shape", [(30, 140, 3), (600, 6, 1)])  # The second has enough runs for learning to ease off.
def test_the_second_decoder_reads_a_photograph(shape):
    pixels = np.atleast_3d(photograph(*shape[:2], grey=shape[2] == 1))
    stream = residual.encode(pixels, base := blurred(pixels), TABLES).stream
    assert np.array_equal(second_residual.decode(stream, base, TABLES.arrays()), pixels)


@pytest.mark.parametrize("seed", range(2000, 2016))
def test_any_stream_and_any_tables_give_the_specified_picture(seed):
    random = np.random.default_rng(seed)
    pixels, base = (each[:5] for each in random_case(seed))
    arrays = random_arrays(random) if seed & 4 else TABLES.arrays()
    stream = residual.encode(pixels, base, tables := tables_of(arrays)).stream
    assert np.array_equal(residual.decode(stream, base, tables), pixels)
    for hostile in random.bytes(400), b"\xff" * 400, bytes(400), stream[:12] + random.bytes(400):
        assert np.array_equal(residual.decode(hostile, base, tables), second_residual.decode(hostile, base, arrays))


@pytest.mark.parametrize("name", ["residual.weights", "residual.chances"])
def test_tables_of_another_shape_are_refused(name):
    with pytest.raises(ModelError, match=name):
        tables_of(TABLES.arrays() | {name: TABLES.arrays()[name][:3]})


@pytest.mark.recompiles
def test_no_index_leaves_its_array(tmp_path):
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], env=checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
